"""A real scheduler and two worker processes, on loopback, give what one process gives."""

import os
import pickle
import signal
import threading
from pathlib import Path

import anndata
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from simulated import simulate

import denota
from denota.cells.cells import BLOCK_ROWS
from denota.cells.mapping import map_blocks
from denota.cells.mapping.workers import portable
from denota.io.reading import open_cells
from denota.model.runtime import Runtime

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
# Dask closes the sockets of a killed worker in its own time.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
LOOPBACK = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "silence_logs": 60}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    simulate(3 * BLOCK_ROWS + 100, genes=100, seed=1).write_h5ad(folder / "query.h5ad")
    denota.Annotator(steps=40).fit(simulate(genes=100), "cell_type").save(folder / "model.denota")
    denota.Denoiser().fit(simulate(genes=100)).save(folder / "denoiser.denota")
    return folder


@pytest.fixture
def killed(client, tmp_path):
    """Makes the first worker to finish a block die on the spot. Gives the file that shows that one did."""

    class Kill(distributed.WorkerPlugin):
        def __init__(self, mark):
            self.mark = mark

        def transition(self, key, start, finish, **_):
            if finish == "memory" and "apply" in str(key) and not Path(self.mark).exists():
                Path(self.mark).touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2)
    client.register_plugin(Kill(str(tmp_path / "killed")), name="kill")
    yield tmp_path / "killed"
    client.wait_for_workers(2)
    client.unregister_worker_plugin("kill")


def test_annotation_is_the_same_when_a_worker_is_killed(client, files, killed):
    model = denota.load(files / "model.denota")
    spread = model.predict_proba(files / "query.h5ad", client=client)
    assert killed.exists()
    assert_allclose(spread, model.predict_proba(files / "query.h5ad"), atol=1e-5)


def test_the_command_gives_the_same_files_through_a_scheduler(cli, client, files, tmp_path):
    command = ("annotate", files / "query.h5ad", "--model", files / "model.denota", "--no-report", "-o")
    assert cli(*command, tmp_path / "spread", "--scheduler", client.scheduler.address).status == 0
    assert cli(*command, tmp_path / "local").status == 0
    spread, local = (np.loadtxt(tmp_path / name / "cells.csv", str, delimiter=",") for name in ("spread", "local"))
    assert (spread[:, [0, 1, 2, 6]] == local[:, [0, 1, 2, 6]]).all()


def test_workers_write_their_own_parts_of_a_store_when_one_is_killed(cli, client, files, tmp_path, killed):
    command = ("denoise", files / "query.h5ad", "--model", files / "denoiser.denota", "--no-report", "-o")
    assert cli(*command, tmp_path / "spread.zarr", "--scheduler", client.scheduler.address).status == 0
    assert killed.exists()
    assert cli(*command, tmp_path / "local.h5ad").status == 0
    spread, local = anndata.read_zarr(tmp_path / "spread.zarr"), anndata.read_h5ad(tmp_path / "local.h5ad")
    assert_allclose(spread.layers["denoised"], local.layers["denoised"], rtol=1e-4, atol=1e-6)


def test_a_cluster_without_workers_is_an_error_before_any_training(cli, files, tmp_path):
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster, dask.config.set({"denota.worker-timeout": 0}):
        result = cli(
            "denoise", files / "query.h5ad", "-o", tmp_path / "x.h5ad", "--scheduler", cluster.scheduler_address
        )
    assert result.status == 2
    assert "has had no workers" in result.err and "Training" not in result.err
    assert not list(tmp_path.iterdir())


def test_workers_that_keep_dying_give_one_message():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        pytest.raises(denota.DenotaError, match="keep dying"),
    ):
        list(map_blocks(Die(), open_cells(simulate(20)), client=client))


def test_a_scheduler_that_goes_away_gives_one_message():
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        distributed.Client(cluster.scheduler_address, timeout=1, set_as_default=False) as client,
        pytest.raises(denota.DenotaError, match="went away"),
    ):
        threading.Timer(0.3, cluster.close).start()
        list(map_blocks(Die(), open_cells(simulate(20)), client=client))


class Die:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


class OnGPU(torch.Tensor):
    """Stands in for a tensor of a GPU that no machine has: plain pickle cannot carry it."""

    device = torch.device("cuda:99")

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    def __reduce_ex__(self, protocol):
        raise RuntimeError("Attempting to deserialize object on a CUDA device")


def test_the_job_of_a_caller_with_a_gpu_opens_on_a_worker_without_one(monkeypatch):
    monkeypatch.setattr(Runtime, "device", OnGPU.device)
    runtime = Runtime(device_name="cuda:99")
    assert not runtime.on_cpu
    packed = portable((torch.arange(3.0).as_subclass(OnGPU), runtime.device))
    tensor, device = pickle.loads(packed)
    assert (tensor.tolist(), tensor.device.type, device.type) == ([0, 1, 2], "cpu", "cpu")

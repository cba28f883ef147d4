"""Nothing that a user has is lost, and nothing unfinished looks complete."""

import signal
import subprocess
import sys

import pytest
from files import write_triplet
from simulated import simulate

import denota
from denota import DenotaError
from denota.workflows.run import Run

NAMES = ["cells.csv", "clusters.csv"]


def write(folder, *names, force=False, inputs=(), text="new"):
    with Run("test", folder, inputs, {}, 0, force, names=NAMES).writing() as stage:
        for name in names:
            (stage / name).write_text(text)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_earlier_result_is_replaced_only_by_force_and_then_wholly(tmp_path):
    write(tmp_path, *NAMES, text="old")
    with pytest.raises(DenotaError, match="`force=True`"):
        write(tmp_path, "cells.csv")
    write(tmp_path, "cells.csv", force=True)
    assert sorted(contents(tmp_path)) == ["cells.csv", "run.json"]
    assert (tmp_path / "cells.csv").read_text() == "new"


def test_force_spares_files_that_no_run_wrote(tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("figures/umap.pdf", "clusters.csv", "report.html"):
        (tmp_path / name).write_text("mine")
    write(tmp_path, "cells.csv", force=True)
    assert contents(tmp_path).items() >= {"figures/umap.pdf": b"mine", "clusters.csv": b"mine"}.items()
    assert (tmp_path / "report.html").read_text() == "mine"


def test_an_input_is_never_replaced(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "cells.csv").write_text("old")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    for source in ("in/cells.csv", "link/cells.csv", "in"):
        with pytest.raises(DenotaError, match="replace the input"):
            write(tmp_path / "in", "cells.csv", force=True, inputs=[tmp_path / source])
    for _ in range(2):
        write(tmp_path / "in" / "results", "cells.csv", force=True, inputs=[tmp_path / "in"])
    assert (tmp_path / "in" / "cells.csv").read_text() == "old"


def test_a_folder_is_never_replaced_by_a_file(tmp_path):
    write(tmp_path / "models", "cells.csv")
    with pytest.raises(DenotaError, match="is a folder"):
        Run("train", tmp_path / "models", [], {}, 0, force=True)
    with pytest.raises(IsADirectoryError):
        denota.Annotator(steps=1).fit(simulate(40), "cell_type").save(tmp_path / "models")
    assert "models/cells.csv" in contents(tmp_path)


def test_an_unwritable_output_is_found_before_the_reference_is_read(cli, tmp_path):
    (tmp_path / "file").touch()
    result = cli("train", tmp_path / "absent.h5ad", "--labels", "x", "-o", tmp_path / "file" / "m.denota")
    assert result.status == 2
    assert "Cannot write" in result.err


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    simulate(2000).write_h5ad(folder / "query.h5ad")
    denota.Annotator(steps=20).fit(simulate(), "cell_type").save(folder / "model.denota")
    return folder


@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))", 2),
        ("workflow.write_copy = lambda *_: os.kill(os.getpid(), signal.SIGTERM) or time.sleep(60)", 130),
        ("workflow.write_copy = lambda *_: os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
    ],
    ids=["full disk", "terminated", "killed"],
)
def test_a_run_that_dies_midway_leaves_the_earlier_result(earlier, tmp_path, mishap, status):
    write(tmp_path, "cells.csv", text="old")
    before = contents(tmp_path)
    script = f"import os, resource, signal, time, denota.cli, denota.workflows.annotate as workflow; {mishap}"
    arguments = ["annotate", "query.h5ad", "--model", "model.denota", "-o", tmp_path, "--h5ad", "--force"]
    done = subprocess.run(
        [sys.executable, "-c", f"{script}; denota.cli.run()", *arguments], cwd=earlier, capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    after = contents(tmp_path)
    hidden = [name for name in after if name.startswith(".denota-partial-")]
    assert bool(hidden) == (status == -signal.SIGKILL)
    assert {name: after[name] for name in after if name not in hidden} == before


@pytest.mark.parametrize("source", ["run", "run/outs", "run/outs/GSM1_", "run/outs/GSM1_features.tsv.gz"])
@pytest.mark.parametrize("name", ["GSM1_matrix.mtx.gz", "GSM1_barcodes.tsv.gz"])
def test_a_triplet_is_safe_however_it_is_named(tmp_path, source, name):
    folder = write_triplet(simulate(10), tmp_path / "run" / "outs", "GSM1_")
    write(folder, "cells.csv")
    with pytest.raises(DenotaError, match="replace the input"):
        Run("train", folder / name, [tmp_path / source], {}, 0, force=True)


def test_nothing_is_written_inside_an_input_store(tmp_path):
    (tmp_path / "in.zarr").mkdir()
    (tmp_path / "in.zarr" / ".zgroup").write_text("{}")
    with pytest.raises(DenotaError, match="replace the input"):
        Run("denoise", tmp_path / "in.zarr" / "layers" / "new.zarr", [tmp_path / "in.zarr"], {}, 0)

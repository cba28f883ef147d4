"""Nothing that a user has is lost, and nothing unfinished looks complete."""

import errno
import json
import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from files import write_triplet
from simulated import simulate

import denota
from denota import DenotaError
from denota.report.page import Page
from denota.workflows import run as run_module
from denota.workflows.run import Run

NAMES = ["cells.csv", "clusters.csv"]


def write(folder, *names, force=False, inputs=(), text="new", command="annotate"):
    with Run(command, folder, inputs, {}, 0, force, names=NAMES).writing() as stage:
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


def write_everything(folder, text, page=None):
    """Two tables, a report, and a model in another folder."""
    model = folder / "models" / "m.denota"
    run = Run("denoise", folder / "out", [], {}, 0, True, names=NAMES, extra_outputs=[model])
    with run.writing() as stage:
        for path in (run.staged(model), *(stage / name for name in NAMES)):
            path.write_text(text)
        run.report(page or (lambda: Page(text, ["A verdict."], [], "")))


@pytest.mark.parametrize("locked", [*NAMES, "run.json", "report.html", "report_figures", "m.denota"])
@pytest.mark.parametrize("side", ["leaving", "coming"])
def test_one_locked_output_leaves_all_as_they_were(tmp_path, monkeypatch, locked, side):
    write_everything(tmp_path, "old")
    before, replace = contents(tmp_path), os.replace

    def refuse(source, target):
        is_new = ".denota-partial-" in str(source)
        if Path(source).name == locked and is_new == (side == "coming") and ".denota-partial-" not in str(target):
            raise PermissionError(errno.EACCES, "Permission denied")
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(DenotaError, match=f"Cannot replace .*{locked}"):
        patch.setattr(os, "replace", refuse)
        write_everything(tmp_path, "new")
    assert contents(tmp_path) == before
    write_everything(tmp_path, "new")
    assert all(contents(tmp_path)[name] == b"new" for name in ("out/cells.csv", "models/m.denota"))
    assert sorted(contents(tmp_path)) == sorted(before)


def test_ctrl_c_does_not_come_between_two_outputs(tmp_path, monkeypatch):
    write(tmp_path, *NAMES, text="old")
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, *NAMES, force=True)
    assert sorted(contents(tmp_path)) == [*NAMES, "run.json"]
    assert {contents(tmp_path)[name] for name in NAMES} == {b"new"}


def test_a_disk_that_fills_during_the_report_changes_nothing(tmp_path):
    def page():
        try:
            raise OSError(errno.ENOSPC, "full")
        finally:
            raise AttributeError("as a library closes its file")

    write_everything(tmp_path, "old")
    before = contents(tmp_path)
    with pytest.raises(DenotaError, match="No space left"):
        write_everything(tmp_path, "new", page)
    assert contents(tmp_path) == before


def test_a_fault_in_the_report_does_not_cost_the_results(tmp_path):
    write_everything(tmp_path, "old")
    with pytest.raises(ZeroDivisionError):
        write_everything(tmp_path, "new", lambda: 1 / 0)
    assert contents(tmp_path)["out/cells.csv"] == b"new"
    assert "out/report.html" not in contents(tmp_path)


@pytest.mark.parametrize("force", [False, True])
def test_of_two_runs_to_one_output_the_second_is_refused_at_once(tmp_path, force):
    first, second, third = (Run("annotate", tmp_path, [], {}, 0, force, names=NAMES) for _ in range(3))
    with first.writing() as stage:
        with pytest.raises(DenotaError, match="Another run is writing"), second.writing():
            pytest.fail("it began its work")
        (stage / "cells.csv").write_text("first")
    with pytest.raises(DenotaError, match="after this run began"), third.writing():
        pytest.fail("it began its work")
    assert sorted(contents(tmp_path)) == ["cells.csv", "run.json"]


def test_without_locks_the_slower_of_two_runs_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(run_module, "claim", lambda path: nullcontext(True))
    slower = Run("annotate", tmp_path, [], {}, 0, True, names=NAMES)
    with pytest.raises(DenotaError, match="after this run began"), slower.writing() as stage:
        (stage / "cells.csv").write_text("slower")
        write(tmp_path, "cells.csv", text="faster")
    assert (tmp_path / "cells.csv").read_text() == "faster"


def write_file(command, path, force=False, meanwhile=lambda: None):
    run = Run(command, path, [], {}, 0, force)
    with run.writing() as stage:
        (stage / path.name).write_text(command)
        run.report(lambda: Page(command, ["A verdict."], [], ""))
        meanwhile()


def test_force_never_removes_the_results_of_another_command(tmp_path):
    write(tmp_path, *NAMES)
    write_file("train", tmp_path / "m.denota")
    before = contents(tmp_path)
    with pytest.raises(DenotaError, match="result of `denota annotate`"):
        Run("qc", tmp_path, [], {}, 0, True, names=["samples.csv"])
    with pytest.raises(DenotaError, match="result of `denota annotate`"):
        write_file("denoise", tmp_path / "cells.csv", force=True)
    with pytest.raises(DenotaError, match="result of `denota train`"):
        Run("denoise", tmp_path / "x.h5ad", [], {}, 0, True, extra_outputs=[tmp_path / "m.denota"])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("together", [False, True])
def test_outputs_of_one_stem_share_a_folder(tmp_path, together):
    def denoise(force=False):
        write_file("denoise", tmp_path / "x.h5ad", force)

    write_file("train", tmp_path / "x.denota", meanwhile=denoise if together else lambda: None)
    denoise(force=together)
    names = sorted(contents(tmp_path))
    write_file("train", tmp_path / "x.denota", force=True)
    denoise(force=True)
    assert sorted(contents(tmp_path)) == names and len(names) == 6
    assert json.loads((tmp_path / "x.run.json").read_text())["command"] == "train"
    assert json.loads((tmp_path / "x.h5ad.run.json").read_text())["command"] == "denoise"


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
        ("workflow.write_copy = lambda *_: os.kill(os.getpid(), signal.SIGHUP) or time.sleep(60)", 130),
        ("workflow.write_copy = lambda *_: os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
    ],
    ids=["full disk", "terminated", "hung up", "killed"],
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

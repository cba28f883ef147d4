"""What all commands share."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from simulated import simulate

import denota.workflows.train
from denota.cli import COMMANDS
from denota.workflows import CheckFailed


@pytest.fixture
def reference(tmp_path):
    adata = simulate(60)
    adata.obs["cell_type"] = ["\u03b3\u03b4 T", *adata.obs["cell_type"][1:]]
    adata.write_h5ad(tmp_path / "reference.h5ad")
    return tmp_path / "reference.h5ad"


def test_quiet_prints_only_the_warnings(cli, reference, tmp_path):
    command = ("train", reference, "--labels", "cell_type", "--set", "steps=5", "--no-report", "--force", "-o")
    quiet, usual = cli(*command, tmp_path / "m.denota", "--quiet"), cli(*command, tmp_path / "m.denota")
    warnings = [line for line in usual.err.splitlines() if line.startswith("Warning: ")]
    assert warnings and usual.out and len(usual.err.splitlines()) > len(warnings)
    assert (quiet.status, quiet.out, quiet.err.splitlines()) == (0, "", warnings)


def test_quiet_leaves_a_printed_result(cli, reference):
    assert cli("inspect", reference, "--quiet").out == cli("inspect", reference).out != ""


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_offers_quiet(cli, command):
    assert "--quiet" in cli(command, "--help").out


def test_a_failed_check_has_a_status_of_its_own(cli, monkeypatch):
    def fail(*_, **__):
        raise CheckFailed("It does not fit (`strict=True`).")

    monkeypatch.setattr(denota.workflows.train, "train", fail)
    result = cli("train", "reference.h5ad", "--labels", "cell_type", "-o", "m.denota")
    assert (result.status, result.err) == (3, "Error: It does not fit (--strict).\n")


def as_process(main, before="", **environment):
    script = f"import os, signal, denota.cli; {before}denota.cli.main = lambda: {main}; denota.cli.run()"
    return subprocess.run([sys.executable, "-c", script], env=os.environ | environment, capture_output=True)


def test_a_console_without_greek_still_gets_the_line():
    done = as_process(r"print('\u03b3\u03b4 T')", PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stdout.strip()) == (0, rb"\u03b3\u03b4 T")


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no hangup")
def test_a_run_under_nohup_outlives_its_terminal():
    done = as_process("signal.raise_signal(signal.SIGHUP)", "signal.signal(signal.SIGHUP, signal.SIG_IGN); ")
    assert done.returncode == 0


def test_inspect_takes_a_model_by_name_but_a_folder_of_that_name_first(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert json.loads(cli("inspect", "general", "--json").out)["kind"] == "annotator"
    Path("general").mkdir()
    simulate(20).write_h5ad("general/cells.h5ad")
    assert json.loads(cli("inspect", "general", "--json").out)["cells"] == 20

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

# Test inputs are small, and threads that share cores with other test workers only slow each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Some libraries raise that count again, and threads that spin while they wait would then starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout. A test that asks for it skips without it."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data is not here")
    return folder


@pytest.fixture
def cli(capsys):
    """Run `denota ARGUMENTS` in this process, giving its `status`, `out` and `err`."""
    from denota.cli import main

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
        captured = capsys.readouterr()
        return SimpleNamespace(status=status, out=captured.out, err=captured.err)

    return run

"""The `denota` command: arguments and exit statuses. A command imports its workflow only when it runs."""

import gc
import io
import math
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from typing import Annotated, NoReturn

from cyclopts import App, CycloptsError, Parameter

from denota import progress
from denota.errors import DenotaError, as_flags
from denota.version import __version__
from denota.workflows import CheckFailed

app = App(
    name="denota",
    help="Annotate cell types in single-cell RNA-seq data, denoise its counts, and compare conditions.",
    version=__version__,
    help_format="markdown",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
COMMANDS = {
    "demo": "Train, annotate, denoise and compare on the bundled example, offline.",
    "inspect": "Describe a data set as denota reads it, or a model.",
    "qc": "Find empty droplets, doublets and ambient RNA, by cell and by sample.",
    "train": "Train a model on a labelled reference, marker genes or mean profiles.",
    "annotate": "Assign a cell type to each cell of a query.",
    "denoise": "Estimate expected counts, and check by cross-validation whether that helped.",
    "compare": "Compare clusters and markers before and after denoising.",
    "contrast": "Test differential abundance and expression between two conditions.",
    "evaluate": "Measure how accurate each method is on labelled data.",
    "models": "List and fetch published models.",
}
PRINT_THEIR_RESULT = ("inspect", "models")
"""The commands whose standard output --quiet leaves alone."""
for name, summary in COMMANDS.items():
    app.command(f"denota.cli.{name}:{name}", name=name, help=summary)


@app.meta.default
def _launch(
    *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    quiet: Annotated[bool, Parameter(negative=(), help="Print only warnings and errors.")] = False,
) -> None:
    with ExitStack() as silence:
        if quiet:
            silence.enter_context(progress.quiet())
            if tokens and tokens[0] not in PRINT_THEIR_RESULT:
                silence.enter_context(redirect_stdout(io.StringIO()))
        app(tokens, exit_on_error=False, print_error=False)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake gives one message and exit status 2."""
    try:
        app.meta(arguments, exit_on_error=False, print_error=False)
    except (DenotaError, CycloptsError, OSError) as error:
        _exit(2, f"Error: {error}")
    except CheckFailed as failure:
        _exit(3, f"Error: {failure}")
    except KeyboardInterrupt:
        _exit(130, "Interrupted. Whatever was complete was kept, and nothing else.")


def _exit(status: int, message: str) -> NoReturn:
    with suppress(OSError):  # after a hangup there is no terminal
        print(as_flags(message), file=sys.stderr)
    sys.exit(status)


def run() -> None:
    """`main`, as a process of its own."""
    # After a scheduler's SIGTERM or a closed terminal's SIGHUP, unfinished output should go as it does after Ctrl-C.
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, signal.default_int_handler)
    # A console need not have every letter of a type's name. On stderr Python does this already.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _respect_cpu_quota()
    # By default torch's threads spin for milliseconds, on a core that the thread they wait for may need.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    # Imports make many lasting objects, and searching those for garbage, then and at exit, slows every command.
    gc.set_threshold(200_000)
    main()
    gc.freeze()


def _respect_cpu_quota() -> None:
    """In a container, libraries start a thread for each core of the host, and the quota then stalls them all."""
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        os.environ.setdefault("OMP_NUM_THREADS", str(min(math.ceil(quota / period), len(os.sched_getaffinity(0)))))

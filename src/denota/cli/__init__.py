"""The `denota` command: arguments and exit statuses. A command imports its workflow only when it runs."""

import gc
import math
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from denota.errors import DenotaError, as_flags
from denota.version import __version__

app = App(
    name="denota",
    help="Name the cells of single-cell RNA-seq data and denoise their counts.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
COMMANDS = {
    "demo": "Run the whole job on the bundled example, offline.",
    "inspect": "Say what denota sees in a data set or a model.",
    "train": "Train a model on a labelled reference.",
    "annotate": "Give each cell of a query a type.",
    "denoise": "Restore expected counts, and say whether that helped.",
    "compare": "Compare clusters and markers before and after denoising.",
    "evaluate": "Measure how accurate each method is on labelled data.",
}
for name, summary in COMMANDS.items():
    app.command(f"denota.cli.{name}:{name}", name=name, help=summary)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake gives one message and exit status 2."""
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except (DenotaError, CycloptsError, OSError) as error:
        print(f"Error: {as_flags(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted. Whatever was complete was kept, and nothing else.", file=sys.stderr)
        sys.exit(130)


def run() -> None:
    """`main`, as a process of its own."""
    # A scheduler ends a job with SIGTERM, and unfinished output should go as it does after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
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

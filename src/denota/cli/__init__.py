"""The `denota` command: arguments and exit statuses. A command imports its workflow only when it runs."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from denota.errors import DenotaError
from denota.version import __version__

app = App(
    name="denota",
    help="Name the cells of single-cell RNA-seq data and denoise their counts.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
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
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)

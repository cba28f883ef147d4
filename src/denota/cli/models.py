"""`denota models` and `denota models get`."""

import sys
import warnings

from cyclopts import App

from denota.errors import DenotaWarning

models = App(name="models", help="List and fetch published models. No other command uses the network.")


@models.default
def show() -> None:
    """List the built-in model and those that CellTypist publishes."""
    from denota.models import available

    with warnings.catch_warnings(record=True, action="always", category=DenotaWarning) as caught:
        table = available()
    for warning in caught:
        print(f"Warning: {warning.message}", file=sys.stderr)
    width = max(map(len, table.index))
    for name, on_disk, details in table.itertuples():
        shown = "".join(filter(str.isprintable, " ".join(details.split())))
        print(f"{name:{width}}  {'on disk' if on_disk else '':7}  {shown}")


@models.command
def get(name: str, /, *, force: bool = False) -> None:
    """Fetch a published model, after which --model NAME works.

    Parameters
    ----------
    name
        As `denota models` lists it.
    force
        Fetch it again, even if it is on disk.
    """
    from denota import models

    path = models.get(name, force=force)
    print(f"The model is {path}. Use it with --model {path.stem}.")

"""`denota inspect`."""

from json import dumps
from pathlib import Path

from denota.cli.shared import Reading


def inspect(file: Path, /, *more: Path, json: bool = False, options: Reading = None) -> None:
    """Describe a data set as denota reads it, or a model.

    Parameters
    ----------
    file
        A data file or folder of any format that denota reads, or a model.
    more
        Further samples.
    json
        Print one JSON object.
    """
    from denota.workflows.inspect import as_lines, inspect

    facts = inspect([file, *more], options)
    print(dumps(facts, indent=2) if json else "\n".join(as_lines(facts)))

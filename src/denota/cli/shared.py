"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from denota.errors import DenotaError
from denota.options import ReadOptions

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Reading = Annotated[ReadOptions | None, Parameter(name="*", group="Reading (detected from the file unless given)")]
Seed = Annotated[int, Parameter(help="The same seed gives the same result.")]
Device = Annotated[
    str, Parameter(help="For methods that use PyTorch: auto (CUDA where there is one), cpu, cuda, cuda:N or mps.")
]
Scheduler = Annotated[str | None, Parameter(help="The address of a dask scheduler whose workers share the work.")]
Sheet = Annotated[Path | None, Parameter(help="A table with a row for each sample. Its columns become cell metadata.")]
Force = Annotated[bool, Parameter(help="Replace the output of an earlier run.")]
NoReport = Annotated[bool, Parameter(help="Write no report.html and no figures.")]
Assignments = Annotated[list[str] | None, Parameter(name="--set", help="A setting of the method, as NAME=VALUE.")]


def parse_settings(assignments: list[str] | None) -> dict[str, str]:
    """The settings that `--set` gave."""
    settings = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise DenotaError(f"--set takes NAME=VALUE, not {assignment!r}.")
        if name in ("method", "seed", "device", "progress", "checkpoint"):
            raise DenotaError(f"--set is for the method's own settings, and {name!r} is not one.")
        settings[name.replace("-", "_")] = value
    return settings

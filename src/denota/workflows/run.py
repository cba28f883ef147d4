"""What every command shares: guarded outputs, lines for the user, and run.json."""

import json
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from denota.errors import as_flags
from denota.io.output.atomic import check_output, recorded_outputs, staging
from denota.version import __version__

if TYPE_CHECKING:
    from denota.report.page import Page


@dataclass
class Run:
    """One run of a command.

    `output` is a folder that receives the entries `names`, or, without `names`, one file (or one store).
    Making a `Run` checks that nothing would be lost by writing them.
    """

    command: str
    output: Path
    inputs: Sequence[Path]
    settings: dict[str, Any]
    seed: int
    force: bool = False
    names: Sequence[str] = ()
    """Every entry that the command may write in a folder, with any options."""
    beside: Sequence[str] = ()
    """Where the output is one file: what else may be written next to it, as `<stem>.<name>`."""
    extra_outputs: Sequence[Path] = ()
    """Other files that the command writes, such as a saved model."""
    decisions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._started, self._clock = datetime.now(UTC), time.perf_counter()
        self.folder = self.output if self.names else self.output.parent
        self.prefix = "" if self.names else f"{self.output.stem}."
        self._record = self.folder / f"{self.prefix}run.json"
        self._report = [self.folder / f"{self.prefix}{name}" for name in ("report.html", "report_figures")]
        results = [*(self.names or [self.output.name]), *(self.prefix + name for name in self.beside)]
        self._written: list[str] = []
        self._results = [self.folder / name for name in results]
        for path in [*self._results, self._record, *self._report, *self.extra_outputs]:
            check_output(path, inputs=self.inputs, force=self.force)

    def decide(self, lines: Iterable[str]) -> None:
        """Print and record choices made about the inputs."""
        self._tell(lines, self.decisions, "")

    def warn(self, lines: Iterable[str]) -> None:
        """Print and record reasons to distrust the result."""
        self._tell(lines, self.warnings, "Warning: ")

    def _tell(self, lines: Iterable[str], told: list[str], prefix: str) -> None:
        for line in map(as_flags, lines):
            if line not in told:
                told.append(line)
                print(prefix + line, file=sys.stderr)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """The folder in which to write the results. Enter it before slow work: that proves that it can be written."""
        earlier = recorded_outputs(self._record)
        with staging(self.folder) as stage:
            yield stage
            self._written = sorted(entry.name for entry in stage.iterdir())
            (stage / self._record.name).write_text(json.dumps(self.record(), indent=2, default=str))
        # What an earlier run left and this one did not replace would pass for part of this result.
        stale = [path for path in self._results if path.name in earlier and path.name not in self._written]
        for path in [*stale, *(self._report if earlier else [])]:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)

    def report(self, page: "Page") -> None:
        """Write report.html and its figures."""
        with staging(self.folder) as stage:
            page.write(stage / self._report[0].name, stage / self._report[1].name, self.record())

    def record(self) -> dict[str, Any]:
        """The contents of run.json."""
        return {
            "version": __version__,
            "command": self.command,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - self._clock, 2),
            "seed": self.seed,
            "settings": self.settings,
            "inputs": [str(path) for path in self.inputs],
            "outputs": self._written,
            "decisions": self.decisions,
            "warnings": self.warnings,
            "results": self.results,
            "libraries": {name: version(name) for name in ("torch", "anndata", "numpy", "scipy", "pandas")},
        }

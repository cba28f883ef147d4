"""What every command shares: guarded outputs, lines for the user, and run.json."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from denota.errors import DenotaError, as_flags
from denota.io.output.atomic import claim, hidden_folder, lack_of_space, replace_all
from denota.io.output.guards import FIGURES, RECORD, REPORT, EarlierRun, check_output
from denota.progress import say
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
    """Where the output is one file: what else may be written next to it, as `<prefix><name>`."""
    extra_outputs: Sequence[Path] = ()
    """Other files that the command writes, such as a saved model. Write each to `staged(path)`."""
    decisions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._started, self._clock = datetime.now(UTC), time.perf_counter()
        self.folder = self.output if self.names else self.output.parent
        self._inputs = [path.resolve() for path in self.inputs]
        self._written: list[str] = []
        self._staged: dict[Path, Path] = {}
        self._page: Callable[[], Page] | None = None
        self.prefix = self._choose_prefix()
        """What the names of run.json, the report and the files `beside` the output begin with."""
        self._check(self._destinations())
        self._found = {path: _stamp(path) for path in self._keystones()}

    def decide(self, lines: Iterable[str]) -> None:
        """Print and record choices made about the inputs."""
        for line in _add_new(lines, self.decisions):
            say(line)

    def warn(self, lines: Iterable[str]) -> None:
        """Print and record reasons to distrust the result."""
        for line in _add_new(lines, self.warnings):
            print(f"Warning: {line}", file=sys.stderr)

    def staged(self, path: Path) -> Path:
        """Where to write one of the `extra_outputs`, inside `writing`."""
        return self._staged[path]

    def report(self, page: Callable[[], "Page"]) -> None:
        """Inside `writing`: have `page` called when the results are complete, for report.html and its figures."""
        self._page = page

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """The folder in which to write the results. When the block ends, all outputs are replaced, or none.

        Enter it before slow work: that proves that the output can be written, and keeps other runs from it.
        """
        with ExitStack() as held:
            stage = held.enter_context(hidden_folder(self.folder))
            for path in self.extra_outputs:
                self._staged[path] = held.enter_context(hidden_folder(path.parent)) / path.name
            self._claim(held)
            yield stage
            fault = self._draw_report(stage)
            self._commit(stage)
        if fault is not None:
            raise fault

    def _named(self, name: str) -> Path:
        return self.folder / f"{self.prefix}{name}"

    def _choose_prefix(self) -> str:
        """The output's stem, or its whole name where the stem is another output's, as for x.denota and x.h5ad."""
        if self.names:
            return ""
        stem, whole = f"{self.output.stem}.", f"{self.output.name}."
        earlier = EarlierRun.read(self.folder / f"{stem}{RECORD}")
        taken = earlier is not None and self.output.name not in earlier.outputs
        return whole if taken or (self.folder / f"{whole}{RECORD}").exists() else stem

    def _destinations(self) -> list[Path]:
        results = [self.folder / name for name in self.names or [self.output.name]]
        return [*results, *map(self._named, (*self.beside, RECORD, REPORT, FIGURES)), *self.extra_outputs]

    def _keystones(self) -> list[Path]:
        """The files that any rival run would replace."""
        return [self._named(RECORD) if self.names else self.output, *self.extra_outputs]

    def _check(self, paths: Iterable[Path]) -> None:
        for path in paths:
            check_output(path, self.command, inputs=self._inputs, force=self.force)

    def _check_no_rival(self) -> None:
        for path, found in self._found.items():
            if _stamp(path) not in (found, None):
                raise DenotaError(f"{path} was written after this run began, and is kept. Choose another output.")

    def _claim(self, held: ExitStack) -> None:
        for path in self._keystones():
            if not held.enter_context(claim(path)):
                name = path if path in self.extra_outputs else self.output
                raise DenotaError(f"Another run is writing {name}. Wait for it, or choose another output.")
        self._check_no_rival()
        if self.names:
            return
        has_stem = held.enter_context(claim(self.folder / f"{self.output.stem}.{RECORD}"))
        self.prefix = self._choose_prefix() if has_stem else f"{self.output.name}."
        self._check(self._destinations())
        if self.prefix != f"{self.output.stem}.":
            say(f"Another output has the stem {self.output.stem!r}, so the files beside this one are {self.prefix}*.")

    def _draw_report(self, stage: Path) -> Exception | None:
        """Gives a fault in the drawing itself, which must not cost the user results that may have taken hours."""
        if self._page is None:
            return None
        with TemporaryDirectory(dir=stage) as name:
            draft = Path(name)
            try:
                self._page().write(draft / self._named(REPORT).name, draft / self._named(FIGURES).name, self.record())
            except Exception as error:
                if lack_of_space(error):
                    raise
                self.warn(["The report could not be drawn. The other results are complete."])
                return error
            for entry in list(draft.iterdir()):
                entry.replace(stage / entry.name)
        return None

    def _commit(self, stage: Path) -> None:
        record = self._named(RECORD)
        staged = {self.folder / entry.name: entry for entry in sorted(stage.iterdir())}
        staged |= {path: entry for path, entry in self._staged.items() if entry.exists()}
        self._written = sorted(path.name for path in staged if path.parent.samefile(self.folder))
        staged[record] = stage / record.name
        staged[record].write_text(json.dumps(self.record(), indent=2, default=str))
        self._check_no_rival()
        self._check(staged)
        # What an earlier run left and this one does not replace would pass for part of this result.
        stale = []
        if earlier := EarlierRun.read(record):
            theirs = [*earlier.outputs, self._named(REPORT).name, self._named(FIGURES).name]
            unwritten = (path for path in self._destinations() if path not in staged)
            stale = [path for path in unwritten if path.name in theirs and path not in self.extra_outputs]
        replace_all(staged, stale)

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


def _add_new(lines: Iterable[str], told: list[str]) -> list[str]:
    """Add to `told` the lines that it lacks, spelled for the command line, and give those."""
    known = set(told)
    new = [line for line in dict.fromkeys(map(as_flags, lines)) if line not in known]
    told += new
    return new


def _stamp(path: Path) -> tuple[int, int] | None:
    """Changes when `path` is replaced."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None

"""Inputs without their folders. A page is sent on, and folders name people and projects. run.json has the paths."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


class FileNames:
    def __init__(self, inputs: Sequence[str]) -> None:
        wholes = {given: Path(given).resolve() if _is_nameless(given) else Path(given) for given in inputs}
        ends = _distinct_ends(set(wholes.values()))
        self.inputs = list(dict.fromkeys(ends[whole] for whole in wholes.values()))
        self._short = {given: ends[whole] for given, whole in wholes.items() if len(Path(given).parts) > 1}
        self._short |= {str(whole.resolve()): ends[whole] for whole in wholes.values()}
        longest_first = sorted(self._short, key=len, reverse=True)
        self._paths = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def within(self, text: str) -> str:
        """`text` with each input under its short name."""
        return self._paths.sub(lambda path: self._short[path[0]], text)

    def setting(self, value: object) -> str:
        if isinstance(value, list | tuple):
            return ", ".join(map(self.setting, value))
        if isinstance(value, Path):
            return self._short.get(str(value), value.name)
        return self.within(str(value))


def _is_nameless(path: str) -> bool:
    return Path(path).name in ("", "..")


def _distinct_ends(paths: set[Path]) -> dict[Path, str]:
    """The last part of each path, and as many before it as tell it from the others: A/outs and B/outs."""
    ends: dict[Path, str] = {}
    for depth in range(1, 1 + max((len(path.parts) for path in paths), default=0)):
        tried = {path: str(Path(*path.parts[-depth:])) for path in paths - set(ends)}
        uses = Counter(tried.values())
        ends |= {path: end for path, end in tried.items() if uses[end] == 1}
    return ends

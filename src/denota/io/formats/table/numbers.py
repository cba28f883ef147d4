"""The numbers of a count table. Most are zero, so only the others are ever parsed."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TAB = ord("\t")
_ZERO = re.compile(r"0(?:[.,]0*)?(?:[eE][-+]?0+)?")
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"


class NotANumberError(ValueError):
    def __init__(self, position: int, text: str) -> None:
        self.position, self.text = position, text


class Numbers:
    """Parses batches of fields. What `1,234` and an empty field mean is settled when the whole table has been seen."""

    def __init__(self, sample: list[str], delimiter: str) -> None:
        common = Counter(sample).most_common(1)
        self._zero = np.frombuffer(
            f"\t{common[0][0] if common and _ZERO.fullmatch(common[0][0]) else 0}\t".encode(), "u1"
        )
        self._decimal = {".": delimiter == ",", ",": False}
        """Whether each mark is known to be a decimal one."""
        self._doubtful: dict[str, list[np.ndarray]] = {".": [], ",": []}
        self._values: list[np.ndarray] = []
        self._kept = self._fields = 0
        self._has_ungrouped = False
        """Whether a number of four digits or more was written without any mark."""
        self.has_zeros, self.first_blank = False, -1

    def parse(self, text: str) -> np.ndarray:
        """Take in fields that each have a tab before and after. Gives the positions of those that are not zero."""
        raw = text.encode()
        chars = np.frombuffer(raw, np.uint8)
        tabs = np.flatnonzero(chars == _TAB).astype(np.int32)
        is_zero, reach = np.zeros(len(chars), bool), max(0, len(chars) - len(self._zero) + 1)
        is_zero[:reach] = True
        for offset, char in enumerate(self._zero):
            is_zero[:reach] &= chars[offset : offset + reach] == char
        positions = np.flatnonzero(~is_zero.take(tabs[:-1]))
        # Arrow's strings are offsets into one buffer, so the fields become an array without being copied.
        bounds = np.column_stack([tabs[positions] + 1, tabs[positions + 1]]).ravel()
        spans = pa.StringArray.from_buffers(max(0, len(bounds) - 1), pa.py_buffer(bounds), pa.py_buffer(raw))
        values = self._convert(spans.take(np.arange(0, len(bounds), 2)), positions) if len(bounds) else np.zeros(0)
        kept = values != 0
        self.has_zeros |= len(positions) < len(tabs) - 1
        self._values.append(values[kept].astype(np.float32))
        self._kept, self._fields = self._kept + int(kept.sum()), self._fields + len(tabs) - 1
        return positions[kept]

    def _convert(self, fields: Any, positions: np.ndarray) -> np.ndarray:
        try:
            values = pc.cast(fields, pa.float64()).to_numpy()
            if np.isfinite(values).all() and (
                self._decimal["."] or not pc.any(pc.match_substring(fields, ".")).as_py()
            ):
                self.has_zeros |= not values.all()
                self._has_ungrouped |= values.max() >= 1000
                return values
        except pa.ArrowInvalid:
            pass
        return self._convert_formatted(fields, positions)

    def _convert_formatted(self, given: Any, positions: np.ndarray) -> np.ndarray:
        """Fields with spaces, decimal commas or marks between thousands, and empty ones."""
        fields = pc.replace_substring_regex(pc.utf8_trim_whitespace(given), r"[ '\x{a0}\x{202f}\x{2019}](\d{3})", r"\1")
        self._has_ungrouped |= bool(_fits(given, r"^ *\d{4}").any())
        doubtful = {}
        for mark, other in [(",", "."), (".", ",")]:
            grouped = _fits(fields, rf"^[1-9]\d{{0,2}}(([{mark}]\d{{3}}){{2,}}|([{mark}]\d{{3}})+[{other}]\d+)$")
            fields = pc.if_else(grouped, pc.replace_substring(fields, mark, ""), fields)
        for mark in ".,":
            doubtful[mark] = _fits(fields, rf"^[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
            self._decimal[mark] |= bool((_fits(fields, rf"[{mark}]") & ~doubtful[mark]).any())
        fields = pc.replace_substring(fields, ",", ".")
        blank = _fits(fields, "^$")
        if (bad := np.flatnonzero(~blank & ~_fits(fields, _PLAIN))).size:
            raise NotANumberError(int(positions[bad[0]]), given[bad[0]].as_py())
        if blank.any() and self.first_blank < 0:
            self.first_blank = self._fields + int(positions[blank.argmax()])
        values = pc.cast(pc.if_else(blank, "0", fields), pa.float64()).to_numpy()
        self.has_zeros |= not values[~blank].all()
        for mark, marked in doubtful.items():
            self._doubtful[mark] += [] if self._decimal[mark] else [self._kept + np.flatnonzero(marked[values != 0])]
        return values

    def finish(self) -> tuple[np.ndarray, list[str]]:
        """All values that are not zero, in order, and what was decided about them."""
        values, decisions = np.concatenate(self._values), []
        self._values.clear()
        for mark, other in [(",", "."), (".", ",")]:
            doubtful = np.concatenate([np.zeros(0, int), *self._doubtful[mark]])
            if self._decimal[mark] or not len(doubtful):
                continue
            # A table printed to three decimals has them on most of its values, and few counts reach a thousand.
            others = np.delete(values, doubtful)
            is_rare = len(doubtful) < len(others) or (self._decimal[other] and (others % 1).any())
            if is_rare and not self._has_ungrouped:
                example = f"{values[doubtful[0]]:.3f}".replace(".", mark)
                values[doubtful] = np.rint(values[doubtful].astype(np.float64) * 1000)
                decisions.append(
                    f"{example} is read as {values[doubtful[0]]:.0f}, as {mark!r} only ever marks thousands."
                )
        return values, decisions


def _fits(fields: Any, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(fields, pattern).to_numpy(zero_copy_only=False)

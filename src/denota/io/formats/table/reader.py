"""A table of counts as CSV, TSV, TXT or a workbook. It is read in batches of lines, and only non-zeros are kept."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.groups import as_number_name, as_text
from denota.cells.matrix import MemoryMatrix
from denota.cells.names import CELL_HEADING, GENE_HEADING, fov_key, share, spread
from denota.cells.source import Layer, Source, named
from denota.errors import DenotaError, listing
from denota.io.formats.table.layout import HEAD_LINES, REMARK, TOTAL, Layout, find_layout, is_position
from denota.io.formats.table.numbers import NotANumberError, Numbers
from denota.io.output.tables import unguard
from denota.io.streams import first_bytes
from denota.io.text import read_lines, split
from denota.options import ReadOptions

_OTHER_FORMAT = re.compile(r"(?i)\.(h5ad|h5|h5seurat|loom|rds|rda|mtx)(\.gz)?$")
_WHOLE = re.compile(r"^(\d+([.,]0+)?|\d{1,3}([., '\xa0\u202f]\d{3})+)$")
_DECIMAL = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


def read(path: Path, options: ReadOptions) -> Source:
    if named_as := _OTHER_FORMAT.search(path.name):
        raise DenotaError(f"{path} is not a .{named_as[1]} file: it begins {first_bytes(path, 40)!r}. Fetch it again.")
    batches = read_lines(path)
    head = _head(batches)
    layout = find_layout(head, path)
    body = _Body(path, layout)
    for lines in chain([head[layout.start :]], batches):
        body.add(lines)
    matrix, decisions = body.finish()
    headings = [layout.header[column] for column in body.described]
    if layout.descriptors:
        found = listing((layout.header[column] for column in layout.descriptors), 8)
        decisions.append(f"the columns {found} hold IDs or positions, by their values, and are kept as metadata.")
    obs, corner = _row_names(body.texts, headings)
    if (key := fov_key(headings)) and corner in key:
        obs, matrix, lines = _by_field_of_view(
            obs, [list(map(as_number_name, body.texts_of(headings.index(name)))) for name in key], key, matrix
        )
        corner, decisions = key[1], decisions + lines
    extra = {
        row[0] or f"row {number}": [row[column] for column in layout.values]
        for number, row in enumerate(layout.descriptions, 1)
    }
    var = named(unguard(layout.header[column] for column in layout.values), extra)
    layers = {"X": Layer(MemoryMatrix(matrix), var)}
    return Source(str(path), obs, layers, "unknown", corner.lstrip("# "), decisions=tuple(decisions))


def _head(batches: Iterator[list[str]]) -> list[str]:
    head: list[str] = []
    for lines in batches:
        head += lines
        if len(head) >= 2 * HEAD_LINES:  # some may be remarks
            break
    return head


class _Body:
    """The rows of a table so far."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self.layout, self.width = path, layout, len(layout.values)
        self.described = sorted(set(range(len(layout.header))) - set(layout.values))
        self.numbers = Numbers(layout.sample, layout.delimiter)
        self.texts: list[list[str]] = []
        self.line_numbers: list[int] = []
        self.seen, self.notes = layout.start, list[str]()
        self.columns: list[np.ndarray] = []
        self.lengths: list[np.ndarray] = []
        delimiter, leading = re.escape(layout.delimiter), layout.values[0]
        self.lead = re.compile(rf'(?:(?:"[^"]*"|[^"{delimiter}]*){delimiter}){{{leading}}}')
        self.plain = len(self.described) == leading

    def add(self, lines: list[str]) -> None:
        rows = []
        for number, line in enumerate(lines, self.seen + 1):
            texts, values = self._divide(line, number)
            if texts and TOTAL.fullmatch(texts[0]):
                self.notes.append(f"left out the row of totals on line {number:,}.")
            elif any(texts) or values.strip():
                self.texts.append(texts)
                self.line_numbers.append(number)
                rows.append(values)
        self.seen += len(lines)
        try:
            positions = self.numbers.parse("\t".join(["", *rows, ""]))
        except NotANumberError as fault:
            place = self._place((len(self.texts) - len(rows)) * self.width + fault.position)
            raise DenotaError(f"{place} holds {fault.text[:40]!r} where a count should be.") from None
        self.columns.append((positions % self.width).astype(np.int32))
        self.lengths.append(np.diff(np.searchsorted(positions, np.arange(len(rows) + 1) * self.width)))

    def _divide(self, line: str, number: int) -> tuple[list[str], str]:
        """The fields of a line that describe the row, and its values with tabs between them."""
        delimiter, expected = self.layout.delimiter, len(self.layout.header)
        if self.plain and (lead := self.lead.match(line)):
            values = line[lead.end() :].removesuffix(delimiter)
            if (
                values.count(delimiter) == self.width - 1
                and '"' not in values
                and (delimiter == "\t" or "\t" not in values)
            ):
                texts = split(lead[0][:-1], delimiter) if lead[0] else []
                if len(texts) == len(self.described):
                    return texts, values.replace(delimiter, "\t")
        fields = split(line, delimiter)
        if not any(fields) or (line.startswith(REMARK) and len(fields) != expected):
            return [], ""
        if len(fields) < expected or any(fields[expected:]):
            raise DenotaError(
                f"{self.path} is ragged or truncated: line {number:,}, which begins {fields[0][:40]!r}, has "
                f"{len(fields):,} fields where {expected:,} are expected."
            )
        values = "\t".join([fields[column] for column in self.layout.values])
        if values.count("\t") >= self.width:
            raise DenotaError(f"{self.path}, line {number:,}, has a tab inside a number.")
        return [fields[column] for column in self.described], values

    def texts_of(self, at: int) -> list[str]:
        return [row[at] for row in self.texts]

    def _place(self, position: int) -> str:
        row, column = divmod(position, self.width)
        heading = self.layout.header[self.layout.values[column]]
        return f"{self.path}, line {self.line_numbers[row]:,}, column {heading!r},"

    def finish(self) -> tuple[csr_matrix, list[str]]:
        if self.numbers.first_blank >= 0:
            if self.numbers.has_zeros:
                raise DenotaError(f"{self._place(self.numbers.first_blank)} is empty. If that means zero, write 0.")
            self.notes.append("empty fields are read as zeros, as the table has no others.")
        values, decisions = self.numbers.finish()
        indptr = np.cumsum(np.concatenate([[0], *self.lengths]))
        matrix = csr_matrix((values, np.concatenate(self.columns), indptr), shape=(len(self.texts), self.width))
        return matrix, self.notes + decisions


def _row_names(texts: list[list[str]], headings: list[str]) -> tuple[pd.DataFrame, str]:
    """The rows by name, with the other columns of text, and the heading of the names."""
    columns = [unguard(column) for column in zip(*texts, strict=True)]
    if not any(map(any, columns)):
        return named(range(len(texts))), ""

    def suitability(at: int) -> tuple[bool, ...]:
        names, heading = columns[at], headings[at].lstrip("# ")
        is_whole = share(_WHOLE, spread(names)) > 0.9
        is_text = not is_whole and not all(map(_DECIMAL.fullmatch, filter(None, names)))
        is_key = bool(CELL_HEADING.fullmatch(heading) or GENE_HEADING.fullmatch(heading)) and "sample" not in heading
        # CosMx numbers its cells anew in each field of view.
        varied = len(set(names)) > len(names) / 2 or heading in fov_key(headings)[1:]
        is_id = is_whole and varied and not is_position(heading)
        is_unique = len(set(names)) == len(names)
        return any(names) and (is_text or is_id), varied, is_text, is_id and is_key, is_id and is_unique

    chosen = max(range(len(columns)), key=suitability)
    usable = suitability(chosen)[0]
    others = {
        headings[at]: _typed(column)
        for at, column in enumerate(columns)
        if headings[at] and (at != chosen or not usable)
    }
    if not usable:  # only positions and the like, which name nothing
        return named(range(len(texts)), others), ""
    return named(columns[chosen], others), headings[chosen]


def _by_field_of_view(
    obs: pd.DataFrame, numbers: list[list[str]], key: tuple[str, ...], matrix: csr_matrix
) -> tuple[pd.DataFrame, csr_matrix, list[str]]:
    """CosMx's cells, named by both of their numbers. Cell 0 of a field of view has the transcripts that are in none."""
    obs = obs.assign(**{name: _typed(column).to_numpy() for name, column in zip(key, numbers, strict=True)})
    obs = obs.set_axis(named(map("_".join, zip(*numbers, strict=True))).index)
    lines = [f"a cell is named by its {key[0]} and its {key[1]}, as in {obs.index[-1]!r}."]
    if (is_cell := np.array(numbers[1]) != "0").all():
        return obs, matrix, lines
    lines.append(f"left out the {(~is_cell).sum():,} rows with {key[1]} 0, which hold the transcripts outside cells.")
    return obs[is_cell], matrix[is_cell], lines


def _typed(column: list[str]) -> pd.Series:
    texts = pd.Series([as_text(text) or None for text in column], dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce")
    # MERSCOPE's IDs have more digits than a number holds.
    return numbers if numbers.count() == texts.count() and not numbers.abs().max() > 2**53 else texts

"""Lines and fields of a delimited text file or a workbook."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import chain
from pathlib import Path

from denota.errors import DenotaError, listing
from denota.io.streams import first_bytes, is_zip, open_bytes, probe_expansion, zip_members

MAX_LINE = 64 * 2**20
"""Characters. A header of a million barcodes takes 20 million."""
DELIMITERS = "\t;,| "
"""In the order of preference: a file with tabs or semicolons may have commas and spaces inside its fields."""
_BATCH = 2**20
_QUOTED = re.compile(r'"[^"]*"')


def read_lines(path: Path) -> Iterator[list[str]]:
    """The lines of a file in batches, without their line ends. A workbook's rows come as lines with tabs."""
    if is_zip(path):
        yield from _sheet_lines(path)
        return
    with suppress(EOFError):  # which is reported below, with its line
        probe_expansion(path)
    number, rest = 1, ""
    with open_bytes(path) as file, io.TextIOWrapper(file, find_encoding(path)) as text:
        try:
            # No more is read than would take an unfinished line just past the limit.
            while piece := text.read(min(max(_BATCH, len(rest)), MAX_LINE + 1 - len(rest))):
                *lines, rest = (rest + piece).split("\n")
                if len(rest) > MAX_LINE:
                    raise DenotaError(f"{path}, line {number:,}, is past the limit of {MAX_LINE:,} characters a line.")
                if lines:
                    yield lines
                    number += len(lines)
        except EOFError:
            raise DenotaError(
                f"{path} is truncated: its compressed data breaks off after line {number - 1:,}."
            ) from None
        except UnicodeError:
            raise DenotaError(f"{path} changes its encoding after line {number - 1:,}. Save it as UTF-8.") from None
    if rest:
        yield [rest.removesuffix("\x1a")]


def find_encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    head = first_bytes(path, _BATCH).rstrip(bytes(range(128, 256)))  # the cut may fall inside a character
    match = from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None or "\0" in str(match):
        raise DenotaError(
            f"{path} is not a format that denota reads: .h5ad, zarr, 10x folder or .h5, Matrix Market, loom, .rds, "
            ".rda, .h5seurat, or a table as .xlsx or as text in UTF-8, UTF-16 or Windows-1252."
        )
    return match.encoding.replace("utf_8", "utf_8_sig")


def _sheet_lines(path: Path) -> Iterator[list[str]]:
    """The rows of the largest sheet. The others are usually a legend or notes."""
    from openpyxl import load_workbook

    if "xl/workbook.xml" not in zip_members(path):
        raise DenotaError(f"{path} is a zip file but not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV.")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions that openpyxl drops
        book = load_workbook(file, read_only=True, data_only=True)
        sheets = []
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # many programs state them wrongly
            sheets.append([[_cell_text(value) for value in row] for row in sheet.iter_rows(values_only=True)])
    rows = max(sheets, key=lambda rows: sum(len(row) - row.count("") for row in rows))
    alike = [sheet.title for sheet, other in zip(book.worksheets, sheets, strict=True) if _are_alike(rows, other)]
    if len(alike) > 1:
        raise DenotaError(f"{path} has several tables, in the sheets {listing(alike)}. Save each as a file of its own.")
    width = max(map(len, rows), default=0)
    yield ["\t".join(row + [""] * (width - len(row))) for row in rows]


def _are_alike(first: list[list[str]], second: list[list[str]]) -> bool:
    """Whether two sheets have one header, or one list of names and much the same width, as two samples' would."""
    if min(len(first), len(second)) < 5:
        return False
    same_names = [row[:1] for row in first[1:]] == [row[:1] for row in second[1:]]
    return (first[0] == second[0] and any(first[0])) or (same_names and len(second[-1]) > max(3, len(first[-1]) / 5))


def _cell_text(value: object) -> str:
    if isinstance(value, date):  # what Excel made of a gene's name
        return f"{value:%Y-%m-%d}"
    text = "" if value is None else " ".join(str(value).split())
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def find_delimiter(lines: list[str], delimiters: str = DELIMITERS) -> str:
    """The first of `delimiters` that divides most of the lines."""
    bare = [_QUOTED.sub("_", line) for line in lines[:200] if line.strip() and not line.startswith(("#", "sep="))]
    shares = Counter({delimiter: sum(delimiter in line.strip(" ") for line in bare) for delimiter in delimiters})
    return next((delimiter for delimiter in delimiters if shares[delimiter] > 0.6 * len(bare)), None) or max(
        delimiters, key=shares.__getitem__
    )


def split(line: str, delimiter: str) -> list[str]:
    """The fields of a line, without quotes or the spaces around them."""
    if '"' in line:
        fields = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    else:
        fields = line.split(None if delimiter == " " else delimiter)
    return [field.strip() for field in fields]


def _is_padded(lines: list[str], delimiter: str) -> bool:
    """Whether any field may begin or end with white space."""
    text = delimiter.join(["", *lines, ""])
    has_other_space = not text.replace(delimiter, "").isprintable()
    return has_other_space or f" {delimiter}" in text or f"{delimiter} " in text


def read_rows(path: Path, delimiters: str = DELIMITERS) -> list[list[str]]:
    """The fields of each row that has any. In a file that quotes its text, as R's do, a bare NA is an empty field."""
    lines = list(chain.from_iterable(read_lines(path)))
    delimiter = find_delimiter(lines, delimiters)
    if not any('"' in line for line in lines):
        # Lists of names have no spaces to strip, and are read for each of a study's samples.
        padded = delimiter == " " or _is_padded(lines, delimiter)
        rows = (split(line, delimiter) if padded else line.split(delimiter) for line in lines)
    else:
        if lines[0].startswith('"'):
            bare_na = re.compile(rf'("[^"]*")|(?<![^{delimiter}])NA(?![^{delimiter}])')
            lines = [bare_na.sub(lambda match: match[1] or '""', line) if "NA" in line else line for line in lines]
        # A quoted field may run over several lines.
        reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
        rows = ([field.strip() for field in row] for row in reader)
    return [row for row in rows if any(row)]

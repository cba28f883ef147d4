"""Marker lists from a file or a Python object."""

import json
import warnings
from collections.abc import Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from denota.annotation.sources.markers.lists import MarkerLists, words
from denota.annotation.sources.markers.nested import read_nested
from denota.annotation.sources.markers.tables import read_table
from denota.cells.groups import as_text
from denota.errors import DenotaError
from denota.io.output.tables import unguard
from denota.io.read_errors import blaming
from denota.io.text import read_lines, read_rows

MarkerSource: TypeAlias = Mapping[Any, Any] | pd.DataFrame | str | PathLike[str]


def read_markers(markers: MarkerSource, tissue: str | None = None) -> MarkerLists:
    if isinstance(markers, str | PathLike):
        path = Path(markers).expanduser()
        with blaming(path, "as a list of markers"):
            return _read_file(path, tissue)
    if isinstance(markers, pd.DataFrame):
        return read_table(_rows(markers), "The table of markers", tissue)
    if isinstance(markers, pd.Series):
        markers = markers.groupby(level=0, sort=False, observed=True).agg(list).to_dict()
    if not isinstance(markers, Mapping):
        raise DenotaError(f"`markers=` takes a dictionary, a DataFrame or a path, not a {type(markers).__name__}.")
    if getattr(getattr(markers.get("names"), "dtype", None), "names", None):  # scanpy's uns["rank_genes_groups"]
        kept = [key for key in ("names", "scores", "logfoldchanges", "pvals_adj") if key in markers]
        columns = {key: pd.DataFrame(markers[key]).melt(var_name="group", value_name=key) for key in kept}
        return read_markers(columns["names"].assign(**{key: columns[key][key] for key in kept}), tissue)
    return _untissued(read_nested(markers, "`markers=`"), tissue)


def _read_file(path: Path, tissue: str | None) -> MarkerLists:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if ".xlsx" in suffixes and (sheets := _alike_sheets(path)) is not None:
        return read_table(_rows(sheets), str(path), tissue)
    if not suffixes & {".json", ".yaml", ".yml", ".gmt"}:
        return read_table([unguard(row) for row in read_rows(path, "\t;,|")], str(path), tissue)
    lines = list(chain.from_iterable(read_lines(path)))
    if ".gmt" not in suffixes:
        return _untissued(read_nested(_parse("\n".join(lines), path, ".json" in suffixes), str(path)), tissue)
    lists = MarkerLists()
    for line in filter(str.strip, lines):
        name, *fields = line.split("\t")
        lists.add(name, fields[1:])  # after the description
    return _untissued(lists, tissue)


def _alike_sheets(path: Path) -> pd.DataFrame | None:
    """A workbook with a sheet for each type, as one table. The sheets' names yield to a column of types."""
    with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl drops
        sheets = pd.read_excel(path, sheet_name=None, dtype=object, keep_default_na=False, engine="openpyxl")
    tables = [sheet.assign(ident=name) for name, sheet in sheets.items() if not sheet.empty]
    if len(tables) < 2 or not all(table.columns.equals(tables[0].columns) for table in tables):
        return None
    return pd.concat(tables, ignore_index=True)


def _parse(text: str, path: Path, is_json: bool) -> object:
    import yaml

    try:
        # The base loader leaves every value as text, where YAML would make a boolean of the gene `No`.
        return json.loads(text) if is_json else yaml.load(text, yaml.BaseLoader)
    except (json.JSONDecodeError, yaml.YAMLError, RecursionError) as error:
        raise DenotaError(
            f"{path} is not valid {'JSON' if is_json else 'YAML'}: {' '.join(str(error).split())}"
        ) from None


def _untissued(lists: MarkerLists, tissue: str | None) -> MarkerLists:
    if tissue is not None:
        raise DenotaError("`tissue=` needs a table of markers with a column of tissues.")
    return lists


def _rows(frame: pd.DataFrame) -> list[list[str]]:
    """As a file would hold the frame. An index of row numbers says nothing."""
    if not pd.api.types.is_integer_dtype(frame.index) or frame.index.name:
        frame = frame.rename_axis([name or "" for name in frame.index.names]).reset_index(allow_duplicates=True)

    def text(value: object) -> str:
        if pd.api.types.is_list_like(value):
            return ",".join(words(value))
        return "" if pd.isna(value) else as_text(value).strip()

    return [[text(value) for value in row] for row in [list(frame.columns), *frame.to_numpy(object)]]

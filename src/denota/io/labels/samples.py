"""Telling which sample each row of a label table is of, where a barcode alone does not name one cell."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from denota.cells.cells import Cells
from denota.cells.groups import as_groups, groups_from_text
from denota.cells.names import heading_key, share, spread
from denota.errors import DenotaError, listing
from denota.io.labels.barcodes import find_cells
from denota.io.output.tables import unguard

SAMPLE_HEADING = re.compile(r"sample(id|name)?|origident")
_ORIGIN = re.compile(r"(sample|origident|plate|batch|library|lane|run|donor|patient)(id|name|barcode|number)?")
_WELL = re.compile(r"^([A-P]\d\d?|[ACGT]{6,10})$")


def with_samples(barcodes: list[str], table: pd.DataFrame, cells: Cells, path: Path) -> tuple[list[str], Cells]:
    """The names to join by: `barcodes`, behind their samples where that helps, and `cells` with the same samples.

    `table` has the rows' other columns, as text.
    """
    repeats = not (cells.obs.index.is_unique and pd.Index(barcodes).is_unique)
    in_order = barcodes == cells.obs.index.tolist()
    wells = share(_WELL, spread(barcodes)) > 0.9
    pairs = list(_counterparts(table, cells, in_order and repeats)) if repeats or wells else []
    if wells:
        _check_plates(pairs, cells, path)
    disordered = []
    if in_order:
        disordered = [given.name for given, own in pairs if repeats and _contradict(given, own)]
        if not disordered:
            return barcodes, cells
    named = [_cells_named(barcodes, given, own) for given, own in pairs] if repeats else []
    if any(named):
        given, own = pairs[named.index(max(named))]
        return _behind(given, barcodes), replace(cells, obs=own.to_frame("sample"))
    if disordered:
        raise DenotaError(
            f"Barcodes repeat in {cells.name}, and {path} lists them in another order of {disordered[0]!r}. "
            "Sort it alike."
        )
    for name in filter(lambda name: SAMPLE_HEADING.fullmatch(heading_key(name)), table):
        joined = _behind(unguard(table[name]), barcodes)
        plain, by_sample = ((find_cells(names, cells)[0] >= 0).sum() for names in (barcodes, joined))
        known = "sample" in cells.obs and table[name].isin(cells.obs["sample"].unique()).any()
        return joined if known or by_sample >= plain else barcodes, cells
    return barcodes, cells


def _counterparts(table: pd.DataFrame, cells: Cells, any_heading: bool) -> Iterator[tuple[pd.Series, pd.Series]]:
    """Columns of the table and of the data that may say the same: by their headings, or by their samples' names.

    Without `any_heading`, only those that say where the cells came from.
    """
    for heading, column in cells.obs.items():
        origin = _origin(heading)
        for name, texts in table.items():
            alike = origin == _origin(name) if origin else any_heading and heading_key(name) == heading_key(heading)
            if alike or (origin and _origin(name)):
                given = pd.Series(groups_from_text(unguard(texts)), name=name)
                # Read as the table is, so that `01` is the same sample on both sides.
                names = groups_from_text(pd.Series(as_groups(column), dtype=object).fillna("").tolist())
                own = pd.Series(names, cells.obs.index, name=heading)
                if alike or not all(map(str.isdigit, _common(given, own))):
                    yield given, own


def _origin(heading: object) -> str:
    """What a column says that the cells came from, such as `plate` for `Plate_ID`. Empty for other columns."""
    match = _ORIGIN.fullmatch(heading_key(heading))
    return match[1] if match else ""


def _common(given: pd.Series, own: pd.Series) -> pd.Index:
    return given.cat.categories.intersection(own.cat.categories)


def _check_plates(pairs: list[tuple[pd.Series, pd.Series]], cells: Cells, path: Path) -> None:
    """Every plate has the same wells, so their names are no sign that the table is of these cells."""
    matched = {_origin(given.name) for given, own in pairs if len(_common(given, own))}
    for given, own in pairs:
        origin = _origin(given.name)
        if origin in ("plate", "sample") and given.notna().any() and not matched & {"plate", origin}:
            raise DenotaError(
                f"{path} has wells of {listing(given.cat.categories)} (its column {given.name!r}), and {cells.name} "
                f"has those of {listing(own.cat.categories)}. If they are the same, name them alike."
            )


def _contradict(given: pd.Series, own: pd.Series) -> bool:
    """Whether, row by row, the table names another of the data's samples than the cell's own."""
    if not (_origin(given.name) or given.cat.categories.equals(own.cat.categories)):
        return False
    return bool((given.isin(own.cat.categories).to_numpy() & (given.to_numpy() != own.to_numpy())).any())


def _cells_named(barcodes: list[str], given: pd.Series, own: pd.Series) -> int:
    """How many cells the two columns find in the table, if they tell all barcodes apart on both sides."""
    if not _origin(given.name):
        return 0
    rows, cells = pd.Index(_behind(given, barcodes)), pd.Index(_behind(own, own.index.tolist()))
    return int(cells.isin(rows).sum()) if rows.is_unique and cells.is_unique else 0


def _behind(samples: Iterable[str], barcodes: list[str]) -> list[str]:
    return [f"{sample}_{barcode}" for sample, barcode in zip(samples, barcodes, strict=True)]

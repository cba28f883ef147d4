"""A sample sheet: a table with a row for each sample, whose columns become cell metadata."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.groups import as_groups, as_text
from denota.cells.names import heading_key
from denota.errors import DenotaError, listing
from denota.io.output.tables import unguard
from denota.io.read_errors import blaming
from denota.io.text import read_rows

Sheet: TypeAlias = str | PathLike[str] | pd.DataFrame

MOST_ROWS = 50_000
"""A longer table is one of cells."""
_NAMES_HEADING = re.compile(r"(sample|library|run|file)(id|name)?s?|origident|id|name")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null"}
_SUFFIXES = re.compile(r"(?i)(\.(h5ad|h5|loom|rds|zarr|mtx|csv|tsv|txt|tar|zip|gz))+$")


@dataclass(frozen=True, eq=False)
class Joined:
    cells: Cells
    """With the sheet's columns in `obs`, and a decision that says so."""
    columns: tuple[str, ...] = ()
    """The columns that came from the sheet."""
    key: str | None = None
    """The column of `obs` that names the sheet's rows. None for a file that is one sample."""


def sheet_files(sheet: Sheet | None) -> list[Path]:
    """The sheet, if it is a file, which no output may replace."""
    return [Path(sheet).expanduser()] if isinstance(sheet, str | PathLike) else []


class _Pairing(NamedTuple):
    """A column of the data and one of the sheet that hold the same samples' names."""

    evidence: tuple[int, ...]
    key: str | None
    heading: str


def join_sheet(cells: Cells, sheet: Sheet | None, sample: object = None) -> Joined:
    """Give each cell its sample's row. Samples are matched by name, first to those of the column `sample`."""
    return join_shared_sheet({cells.name: cells}, sheet, sample)[cells.name]


def join_shared_sheet(sets: Mapping[str, Cells], sheet: Sheet | None, sample: object = None) -> dict[str, Joined]:
    """As `join_sheet`, for data sets that each take their own rows. One that has no rows stays as it is."""
    if sheet is None:
        return {data: Joined(cells) for data, cells in sets.items()}
    name = "the sheet" if isinstance(sheet, pd.DataFrame) else str(sheet)
    candidates = {data: dict(_sample_columns(cells, data, sample)) for data, cells in sets.items()}
    every = [samples for columns in candidates.values() for samples in columns.values()]
    table = (_from_frame(sheet) if isinstance(sheet, pd.DataFrame) else _from_file(sheet, every)).drop_duplicates()
    joined: dict[str, Joined] = {}
    for owners, rows in _divided(table, list(sets)):
        keys, heading = _keys(rows, {data: candidates[data] for data in owners}, sample, name)
        samples = {data: candidates[data][key] for data, key in keys.items()}
        for data, own in samples.items():
            if lacking := own.isna().sum():
                raise DenotaError(f"{lacking:,} cells of {data} have no {keys[data]!r}, so {name} has no row for them.")
        names = pd.Index(dict.fromkeys(it for own in samples.values() for it in own.categories), dtype=object)
        places = rows.index[_rows(rows[heading], names, name, " or ".join(owners))]
        for data, own in samples.items():
            own_rows = table.index.get_indexer(places[names.get_indexer(own.categories)])
            joined[data] = _with_rows(sets[data], table, own_rows, own, keys[data], heading, name)
    for data in sets.keys() - joined.keys():
        line = f"{name} has no sample of {data}, which keeps only its own columns."
        joined[data] = Joined(replace(sets[data], decisions=(*sets[data].decisions, line)))
    return {data: joined[data] for data in sets}


def _divided(table: pd.DataFrame, sets: list[str]) -> list[tuple[list[str], pd.DataFrame]]:
    """Data sets, and the rows that are theirs. A column that names each row's data set lets samples' names recur."""
    known = {_loose(data): data for data in sets}
    for _, column in table.items() if len(known) == len(sets) > 1 else ():
        owners = pd.Series([known.get(_loose(PureWindowsPath(text).name)) for text in _texts(column)], table.index)
        if owners.notna().all() and owners.duplicated().any():
            return [([data], rows) for data, rows in table.groupby(owners)]
    return [(sets, table)]


def _with_rows(
    cells: Cells,
    table: pd.DataFrame,
    rows: np.ndarray,
    samples: pd.Categorical,
    key: str | None,
    heading: str,
    name: str,
) -> Joined:
    """`rows` has the position in `table` of each of the samples."""
    obs = cells.obs.copy(deep=False)
    lines: list[str] = []
    columns = [column for column in table if column != heading and column != key]
    for column in columns:
        values = _typed(table[column], name, lines).take(rows)
        values = (values.remove_unused_categories() if isinstance(values, pd.Categorical) else values)[samples.codes]
        if column in obs and not _agree(obs[column], values):
            obs[f"{column}_in_file"] = obs[column].array
            lines.append(f"The data's own column {column!r} differs from it, and is now '{column}_in_file'.")
        obs[column] = values
    line = f"{name}: joined {listing(columns, 12)} to {len(samples.categories):,} samples, by its column {heading!r}."
    return Joined(replace(cells, obs=obs, decisions=(*cells.decisions, " ".join([line, *lines]))), tuple(columns), key)


def _sample_columns(cells: Cells, data: str, sample: object) -> Iterator[tuple[str | None, pd.Categorical]]:
    """The columns that could name the samples, the likeliest first. A file's own name comes last, under None."""
    first = [name for name in (sample, "sample") if isinstance(name, str) and name in cells.obs]
    for name in dict.fromkeys([*first, *cells.obs]):
        column = cells.obs[name]
        is_measured = column.dtype.kind == "f" and (column.dropna() % 1 != 0).any()
        if name in first or (not is_measured and column.nunique() <= MOST_ROWS):
            yield name, as_groups(column)
    yield None, pd.Categorical.from_codes(np.zeros(cells.n_cells, int), [PureWindowsPath(data).name])


def _loose(name: str) -> str:
    """A name without what typing changes: its case, its punctuation, leading zeros and a file's suffix."""
    return " ".join(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", _SUFFIXES.sub("", name).lower()))


def _from_frame(sheet: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(sheet.index, pd.RangeIndex) and not set(sheet.index.names) & set(sheet.columns):
        is_filtered = sheet.index.name is None and sheet.index.dtype.kind == "i"
        sheet = sheet if is_filtered else sheet.reset_index()
    return _with_headings(sheet.reset_index(drop=True), [as_text(name) for name in sheet.columns], "the sheet")


def _from_file(sheet: Sheet, candidates: list[pd.Categorical]) -> pd.DataFrame:
    if not isinstance(sheet, str | PathLike):
        raise DenotaError(f"`sheet=` takes a path or a DataFrame, not a {type(sheet).__name__}.")
    with blaming(sheet, "as a sample sheet"):
        rows = [[as_text(field) for field in unguard(row)] for row in read_rows(Path(sheet).expanduser())]
    if len(rows) > MOST_ROWS:
        raise DenotaError(
            f"{sheet} has {len(rows):,} rows. A sheet has one for each sample, and at most {MOST_ROWS:,}."
        )
    known = {_loose(name) for samples in candidates for name in samples.categories}
    rows = _without_titles(rows, known)
    if len(rows) < 2:
        raise DenotaError(f"{sheet} needs a row of headings, then a row for each sample with its name and its facts.")
    header, *body = rows
    width = Counter(map(len, body)).most_common(1)[0][0]
    # R leaves out the heading of the row names.
    if width == len(header) + 1 and all(row[-1] for row in body):
        header = ["", *header]
    for row in body:
        if any(row[len(header) :]):
            raise DenotaError(
                f"{sheet}: the row that begins {row[0]!r} has more fields than there are headings. A value with a "
                "separator in it may lack its quotes."
            )
    fields = [(row + [""] * len(header))[: len(header)] for row in body if row != header]
    table = pd.DataFrame(fields, columns=range(len(header)), dtype=object)
    table = table[[at for at in table if header[at] or table[at].any()]]
    return _with_headings(table, [header[at].lstrip("# ") or f"column {at + 1}" for at in table], str(sheet))


def _without_titles(rows: list[list[str]], known: set[str]) -> list[list[str]]:
    """The header and the rows below it. `known` has the names that a sample's row may hold."""
    # Titles and notes fill one field, unless a separator in their text splits it.
    rows = [row for row in rows if sum(map(bool, row)) > 1 or _loose("".join(row)) in known]
    while len(rows) > 1 and rows[0][0].startswith("#") and (rows[1][0].startswith("#") or _is_heading(rows[1])):
        rows.pop(0)
    of_samples = (at for at, row in enumerate(rows) if at and not known.isdisjoint(map(_loose, filter(None, row))))
    above = rows[: next(of_samples, 1)]
    likeness = [(_is_heading(row), sum(map(bool, row))) for row in above]
    return rows[likeness.index(max(likeness)) :] if above else rows


def _is_heading(row: list[str]) -> bool:
    return any(_NAMES_HEADING.fullmatch(heading_key(field)) for field in row)


def _with_headings(table: pd.DataFrame, headings: list[str], name: str) -> pd.DataFrame:
    if repeated := [heading for heading, count in Counter(headings).items() if count > 1]:
        raise DenotaError(f"{name} has more than one column headed {listing(repeated)}. Give each a name of its own.")
    return table.set_axis(headings, axis=1)


def _texts(column: pd.Series) -> list[str]:
    return ["" if pd.isna(value) else as_text(value) for value in column]


def _keys(
    table: pd.DataFrame, candidates: dict[str, dict[str | None, pd.Categorical]], sample: object, name: str
) -> tuple[dict[str, str | None], str]:
    """The column of the sheet that names samples, and for each data set that has some of them, the column there."""
    pairings = {data: _pairings(table, columns, sample) for data, columns in candidates.items()}
    if not any(pairings.values()):
        data, columns = next(iter(candidates.items()))
        key, samples = next(iter(columns.items()))
        raise DenotaError(
            f"No column of {name} names the samples of {data}, such as {listing(samples.categories)}"
            f"{f' in its column {key!r}' if key else ''}. The sheet's first column has {listing(table.iloc[:, 0])}."
        )
    by_heading: dict[str, dict[str, _Pairing]] = {}
    for data, own in pairings.items():
        for pairing in own:
            by_heading.setdefault(pairing.heading, {}).setdefault(data, pairing)

    def support(heading: str) -> tuple[int, ...]:
        """The evidence, added up over the data sets. Whether rows are told apart, which is first, counts once."""
        evidence = np.array([pairing.evidence for pairing in by_heading[heading].values()])
        return (evidence[0, 0], *evidence[:, 1:].sum(axis=0))

    heading = max(by_heading, key=support)
    return {data: pairing.key for data, pairing in by_heading[heading].items()}, heading


def _pairings(table: pd.DataFrame, candidates: dict[str | None, pd.Categorical], sample: object) -> list[_Pairing]:
    """The likeliest first."""
    distinct = table
    if "sample" in candidates and (headed := [heading for heading in table if heading_key(heading) == "sample"]):
        distinct = distinct[headed]  # so that misspelt names are an error, and no other column stands in for them
    names = {heading: [_loose(text) for text in _texts(column) if text] for heading, column in distinct.items()}
    ranked = []
    for place, (key, samples) in enumerate(candidates.items()):
        own = set(map(_loose, samples.categories))
        for heading, given in names.items():
            shared = own.intersection(given)
            alike, of_samples = heading_key(heading) == heading_key(key), _is_heading([heading])
            # Numbers are also those of clusters and of ages, so they name samples only where a heading says so.
            numbered = key in (sample, "sample") and (of_samples or heading == table.columns[0])
            if shared and (alike or numbered or not all(map(str.isdigit, shared))):
                tells_rows_apart = len(set(given)) > len(given) / 2 and (of_samples or len(set(given)) == len(given))
                evidence = (tells_rows_apart, len(shared), -place, alike, of_samples, -table.columns.get_loc(heading))
                ranked.append(_Pairing(evidence, key, heading))
    return sorted(ranked, key=lambda it: it.evidence, reverse=True)


def _rows(column: pd.Series, samples: pd.Index, name: str, data: str) -> np.ndarray:
    """The row of each sample."""
    given = pd.Index(_texts(column))
    if (given == "").any():
        raise DenotaError(f"{name} has a row with nothing under {column.name!r}. Name its sample, or remove it.")
    if given.has_duplicates:
        raise DenotaError(f"{name} has different rows for one sample: {listing(given[given.duplicated()].unique())}.")
    rows = given.get_indexer(samples)
    spare = pd.Series({row: _loose(text) for row, text in enumerate(given) if text not in samples}, dtype=object)
    wanted = pd.Series({at: _loose(samples[at]) for at in np.flatnonzero(rows < 0)}, dtype=object)
    spare_rows = {text: row for row, text in spare.drop_duplicates(keep=False).items()}
    for at, text in wanted.drop_duplicates(keep=False).items():
        rows[at] = spare_rows.get(text, -1)
    faults = []
    if (rows < 0).any():
        faults.append(f"{name} has no row for these samples of {data}: {listing(samples[rows < 0], 20)}.")
    if len(unused := given.delete(rows[rows >= 0])):
        faults.append(f"{data} lacks these samples of {name}: {listing(unused, 20)}.")
    if faults:
        raise DenotaError(" ".join([*faults, "Each sample needs one row, under the same name."]))
    return rows


def _typed(column: pd.Series, name: str, lines: list[str]) -> pd.Categorical | np.ndarray:
    """Numbers where a column has nothing else, and otherwise groups. A choice about spelling is added to `lines`."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan) if column.hasnans else np.array(column.tolist())
    if isinstance(column.dtype, pd.CategoricalDtype):
        return as_groups(column)
    texts = pd.Series([None if text.lower() in _MISSING else text for text in _texts(column)], dtype=object)
    present = texts.dropna()
    plain = present.map(lambda text: unicodedata.normalize("NFKC", text))
    pointed, with_commas = (_numbers(plain, *signs) for signs in [(".", ","), (",", ".")])
    if pointed is not None and with_commas is not None and any("," in text for text in plain):
        lines.append(f"Its {column.name!r} is text, as the commas of {listing(plain, 2)} may or may not be decimal.")
    elif (numbers := with_commas if pointed is None else pointed) is not None:
        numbers = numbers.reindex(texts.index)
        return numbers.to_numpy(int if (numbers % 1 == 0).all() else float)
    by_word = present.groupby(plain.map(lambda text: text.casefold().rstrip(".")))
    commonest = by_word.transform(lambda spellings: spellings.value_counts().idxmax())
    if len(respelled := present[present != commonest].unique()):
        lines.append(f"In {column.name!r}, {listing(respelled)} joined the commoner spelling of the same word.")
    return as_groups(commonest.reindex(texts.index))


def _numbers(texts: pd.Series, decimal: str, thousands: str) -> pd.Series | None:
    """The numbers that `texts` are with these signs. None if they are names, as 007 is, or 1.10 beside 1.1."""
    whole = rf"0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{thousands} ]\d{{3}})+"
    number = re.compile(rf"[-+]?({whole})([{decimal}]\d+)?([eE][-+]?\d+)?")
    if texts.empty or not all(map(number.fullmatch, texts)):
        return None
    numbers = texts.map(lambda text: float(re.sub(f"[{thousands} ]", "", text).replace(decimal, ".")))
    zeros_dropped = texts.map(lambda text: re.sub(rf"[{decimal}]0+$", "", text))
    return numbers if numbers.nunique() == zeros_dropped.nunique() else None


def _agree(own: pd.Series, given: pd.Categorical | np.ndarray) -> bool:
    first, second = as_groups(own), as_groups(given)
    return first.categories.equals(second.categories) and np.array_equal(first.codes, second.codes)

"""Result tables as CSV, in which a name stays text in any spreadsheet.

pandas' `to_csv` takes 3.5 times as long, which adds an eighth to annotating 50,000 cells and more to denoising them.
"""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.samples import find_samples

# A name that already has apostrophes before such a sign gets one more, so that taking one off always gives it back.
_FORMULA = r"'* *[=+\-@\t\r]"
_GUARDED = re.compile(f"'{_FORMULA}")
_BATCH_VALUES, _THREADS = 500_000, 4


def write_table(table: pd.DataFrame, path: Path, *, index: bool = False) -> None:
    """Write a UTF-8 CSV, with `distinct` headings and missing values empty.

    Text that begins like a formula gets a leading apostrophe.
    """
    levels = [table.index.get_level_values(level) for level in range(table.index.nlevels)] if index else []
    columns = [_as_arrow(values) for values in [*levels, *(column for _, column in table.items())]]
    names = ["" if level.name is None else level.name for level in levels] + list(table.columns)
    height = max(1, _BATCH_VALUES // max(1, len(columns)))
    batches = [[column.slice(start, height) for column in columns] for start in range(0, len(table), height)]
    with path.open("wb") as file, ThreadPoolExecutor(_THREADS) as pool:
        file.write(",".join(_as_arrow(pd.Index(distinct(map(str, names)))).to_pylist()).encode() + b"\n")
        # Printing the numbers is nearly all of the work, and Arrow does it without the interpreter's lock.
        for start in range(0, len(batches) if columns else 0, _THREADS):
            file.writelines(pool.map(_lines, batches[start : start + _THREADS]))


def distinct(names: Iterable[str]) -> list[str]:
    """`names`, with a number after each repeat as R and pandas would add: `sample`, `sample.1`."""
    names = list(names)
    taken, repeats = set(names), dict[str, int]()
    for position, name in enumerate(names):
        if name in repeats:
            while names[position] in taken:
                repeats[name] += 1
                names[position] = f"{name}.{repeats[name]}"
            taken.add(names[position])
        else:
            repeats[name] = 0
    return names


def samples_of_repeats(cells: Cells) -> pd.Categorical | None:
    """Each cell's sample, if barcodes repeat and the data set has samples that tell them apart."""
    if cells.obs.index.is_unique:
        return None
    found = find_samples(cells)
    if found.column is None and "sample" in cells.obs:
        found = find_samples(cells, "sample")
    return None if found.column is None else found.groups


def with_sample(table: pd.DataFrame, cells: Cells, rows: np.ndarray | None = None) -> pd.DataFrame:
    """A table of `cells`, or of those at `rows`, with `sample` after its `barcode` where barcodes repeat."""
    samples = samples_of_repeats(cells)
    if samples is None:
        return table
    samples = samples if rows is None else samples[rows]
    if "sample" in table and table["sample"].to_numpy().dtype.kind != "f":  # of numbers, it is a gene or a type
        return table
    table = table.copy(deep=False)
    place = list(table.columns).index("barcode") + 1 if table.index.name != "barcode" and "barcode" in table else 0
    table.insert(place, "sample", samples, allow_duplicates=True)
    return table


def cell_names(cells: Cells) -> pd.Index:
    """A name of its own for each cell: its barcode, or, if those repeat, `SAMPLE_BARCODE` as in Seurat's `merge`."""
    names = cells.obs.index
    if (samples := samples_of_repeats(cells)) is not None:
        names = pd.Index(np.asarray(samples, object) + "_" + names.to_numpy(object), dtype=object)
    return names if names.is_unique else pd.Index(distinct(names), dtype=object)


def unguard(names: Iterable[str]) -> list[str]:
    """Names without the apostrophe that `write_table` put before them."""
    return [name[1:] if _GUARDED.match(name) else name for name in names]


def _as_arrow(values: pd.Series | pd.Index) -> Any:
    """Numbers as they are, and anything else as CSV fields. Arrow's own writer would quote every one."""
    import pyarrow as pa
    import pyarrow.compute as pc

    values = pd.Series(values).infer_objects()
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        return _as_arrow(values.cat.categories).take(pa.array(codes, mask=codes < 0))
    if values.dtype.kind in "iuf":
        return pa.array(values.astype("float32") if values.dtype == np.float16 else values, from_pandas=True)
    is_text = np.ones(len(values), bool)
    if pd.api.types.infer_dtype(values) != "string":
        is_text = np.array([not pd.api.types.is_number(value) for value in values], bool)
        values = values.astype(object).map(str, na_action="ignore")
    text = pa.array(values.to_numpy(object), pa.string(), from_pandas=True)
    is_formula = pc.and_(pc.match_substring_regex(text, f"^{_FORMULA}"), is_text)
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    # Semicolons and tabs too, or a spreadsheet that splits at those could find a formula behind one.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[,;"\t\r\n]'), quoted, text)


def _lines(columns: list[Any]) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    fields = [pc.cast(column, pa.string()) for column in columns]
    lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace")
    lines = pc.binary_join_element_wise(lines, "\n", "")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]

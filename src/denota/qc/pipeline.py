"""`qc`: a small state from a bounded sample of cells, then every measure of every barcode in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal
from warnings import warn

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, detected
from denota.cells.cells import Cells
from denota.cells.mapping import map_blocks
from denota.cells.samples import concatenate, find_samples
from denota.errors import DenotaWarning
from denota.io.reading import Data, open_cells, open_samples
from denota.io.sheet import Sheet, join_sheet
from denota.model.runtime import Runtime
from denota.options import ReadOptions
from denota.qc.ambient import Ambient, fit_ambient
from denota.qc.doublets import CALL, DoubletScorer, fit_doublets
from denota.qc.empty_droplets import find_empty_droplets
from denota.qc.mitochondria import mitochondrial_genes
from denota.threads import own_threads, pool

SAMPLED_CELLS = 5_000
"""The most cells that the doublet classifier learns from."""


@dataclass(frozen=True, eq=False)
class Quality:
    cells: pd.DataFrame
    """A row for each barcode."""
    ambient_genes: pd.Series
    """Each gene's share of the ambient RNA, largest first."""
    decisions: tuple[str, ...]
    warnings: tuple[str, ...]


def qc(
    data: Data | Sequence[str | PathLike[str]],
    *,
    sample: str | Literal[False] | None = None,
    sheet: Sheet | None = None,
    seed: int = 0,
    client: Any = None,
    progress: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Measure each barcode, and find empty droplets, doublets and ambient RNA. `data` is left as it is.

    Gives a row for each barcode, in order, with `counts`, `genes`, `mito_share`, `empty`, `doublet_score`, `doublet`
    and `ambient`, and with `sample` and the sheet's columns if there are any. `attrs["decisions"]` lists the choices
    made, and `denota.qc.by_sample` sums the table up.

    Parameters
    ----------
    data
        An AnnData, a file or folder in any format, or a list of paths.
    sample
        The column of samples, or False for none. By default the files, or a column that plainly names samples.
    sheet
        A table with a row for each sample, as a DataFrame or a path.
    client
        A dask client, whose workers read and measure the blocks.
    **reading
        The options of `denota.read`.
    """
    options = ReadOptions(**reading)
    if isinstance(data, list | tuple):
        data = concatenate(open_samples(data, options), "the data")
    cells = open_cells(data, options)  # type: ignore[arg-type]
    quality = assess(cells, sample=sample, sheet=sheet, seed=seed, client=client, progress=progress)
    for line in quality.warnings:
        warn(line, DenotaWarning, stacklevel=2)
    quality.cells.attrs["decisions"] = list(quality.decisions)
    return quality.cells


def assess(
    cells: Cells, *, sample: str | Literal[False] | None, sheet: Sheet | None, seed: int, client: Any, progress: bool
) -> Quality:
    Runtime(seed=seed)  # refuses a seed that is out of range
    joined = join_sheet(cells, sheet, sample)
    cells, samples = joined.cells, find_samples(joined.cells, sample)
    codes, mitochondrial = samples.codes, mitochondrial_genes(cells)
    with own_threads(), pool() as threads:
        droplets = find_empty_droplets(cells, codes, seed=seed, client=client)
        doublets = threads.submit(_fit_doublets, cells, codes, droplets.empty, seed)
        ambient = fit_ambient(cells, codes, droplets, seed=seed, client=client)
    measure = _Measure(codes, droplets.empty, mitochondrial.astype(np.float32), doublets.result(), ambient)
    blocks = map_blocks(measure, cells, client=client, side_by_side=True, description="Measuring", progress=progress)
    table = pd.concat([part for _, part in blocks]).set_axis(cells.obs.index.rename("barcode"))
    if cells.values == "whole":
        table["counts"] = table["counts"].round().astype(np.int64)
    if samples.column is not None:
        table.insert(0, "sample", samples.groups)
    for name in joined.columns:
        if name != samples.column:
            table[f"{name}_in_sheet" if name in table or name == "sample" else name] = cells.obs[name].array

    decisions, warnings = [*cells.decisions, *samples.decisions, *droplets.decisions, *ambient.decisions], []
    if not mitochondrial.any():
        decisions.append(f"{cells.name} has no gene that is known as mitochondrial, so `mito_share` is 0.")
    if cells.values == "normalised":
        warnings.append(
            f"{cells.name} holds normalised values, so `counts` is not the library size, empty droplets cannot be "
            "found, and doublets and ambient RNA are measured roughly. Give the raw counts if you have them."
        )
    warnings += [*measure.doublets.warnings, *ambient.warnings]
    genes = pd.Series(ambient.profiles.mean(axis=0), cells.gene_names, name="share").rename_axis("gene")
    return Quality(table, genes.sort_values(ascending=False, kind="stable"), tuple(decisions), tuple(warnings))


def _fit_doublets(cells: Cells, samples: np.ndarray, empty: np.ndarray, seed: int) -> DoubletScorer:
    real = np.flatnonzero(~empty)
    drawn = real[cells.subset(real).sample(SAMPLED_CELLS, seed)]
    return fit_doublets(cells.take(drawn), samples[drawn], seed=seed, depth_known=cells.values != "normalised")


@dataclass(frozen=True, eq=False)
class _Measure:
    """The second phase, as it runs in this process or on a worker."""

    samples: np.ndarray
    empty: np.ndarray
    mitochondrial: np.ndarray
    doublets: DoubletScorer
    ambient: Ambient

    def __call__(self, rows: range, counts: csr_matrix) -> pd.DataFrame:
        depths = cell_totals(counts)
        empty = self.empty[rows.start : rows.stop] | (depths == 0)
        scores, shares = np.zeros(len(rows), np.float32), (depths > 0).astype(np.float32)
        if not empty.all():
            cells, samples = counts[~empty] if empty.any() else counts, self.samples[rows.start : rows.stop][~empty]
            scores[~empty], shares[~empty] = self.doublets(cells, samples), self.ambient.shares(cells, samples)
        return pd.DataFrame(
            {
                "counts": depths,
                "genes": (np.diff(counts.indptr) if counts.data.all() else cell_totals(detected(counts))).astype(int),
                "mito_share": counts @ self.mitochondrial / np.where(depths > 0, depths, 1),
                "empty": empty,
                "doublet_score": scores,
                "doublet": scores > CALL,
                "ambient": shares,
            }
        )

"""`CalledCells`: the barcodes of a data set that hold cells, and the samples that they come from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.cells.samples import Samples, find_samples
from denota.errors import DenotaError
from denota.io.sheet import Sheet, join_sheet
from denota.qc.ambient import Ambient, fit_ambient
from denota.qc.empty_droplets import Droplets, find_empty_droplets

Batch: TypeAlias = str | Literal[False] | None
"""A column of samples. None has denota find them, and False or `"none"` says that there are none."""


@dataclass(frozen=True, eq=False)
class CalledCells:
    barcodes: Cells
    """The whole data set."""
    samples: Samples
    """Of every barcode."""
    droplets: Droplets
    cells: Cells
    """The barcodes that are not empty droplets."""
    batch: Batch
    """What the caller said about samples."""
    sheet_columns: tuple[str, ...]
    """The columns of `obs` that came from a sample sheet."""

    @classmethod
    def find(
        cls,
        barcodes: Cells,
        batch: Batch,
        seed: int,
        sheet: Sheet | None = None,
        *,
        client: Any = None,
        empty: np.ndarray | None = None,
        replicates: str | None = None,
    ) -> Self:
        """`empty` marks the empty droplets, if they are known. Where no samples are found, they are the `replicates`,
        or those that the `sheet` lists."""
        joined = join_sheet(barcodes, sheet, batch or replicates)
        barcodes = joined.cells
        samples = find_samples(barcodes, batch, parameter="batch")
        if batch is None and samples.column is None:
            column = replicates if replicates in barcodes.obs else joined.key
            samples = find_samples(barcodes, column, parameter="batch")
        if empty is None:
            droplets = find_empty_droplets(barcodes, samples.codes, seed=seed, client=client)
        else:
            line = f"{barcodes.name}: left out the {empty.sum():,} barcodes that are marked as empty droplets."
            droplets = Droplets(empty, decisions=(line,) if empty.any() else ())
        if droplets.empty.all():
            raise DenotaError(
                f"All {barcodes.n_cells:,} barcodes of {barcodes.name} are empty droplets, so the run may have failed. "
                "If you know which hold cells, give only those."
            )
        cells = barcodes.subset(np.flatnonzero(~droplets.empty)) if droplets.empty.any() else barcodes
        return cls(barcodes, samples, droplets, cells, batch, joined.columns)

    @property
    def is_cell(self) -> np.ndarray:
        return ~self.droplets.empty

    @property
    def is_filtered(self) -> bool:
        return self.cells is self.barcodes

    @property
    def ignores_samples(self) -> bool:
        return self.batch is not None and self.samples.column is None

    @property
    def sample_codes(self) -> np.ndarray:
        """Of `cells`, as positions in `samples.names`."""
        return self.samples.codes[self.is_cell]

    @property
    def decisions(self) -> tuple[str, ...]:
        return (*self.barcodes.decisions, *self.samples.decisions, *self.droplets.decisions)

    def ambient(self, expect: Callable[[np.ndarray, csr_matrix], np.ndarray], seed: int) -> Ambient:
        """`expect` gives the expected counts of the cells at some positions, from their counts."""
        return fit_ambient(self.barcodes, self.samples.codes, self.droplets, expect=expect, seed=seed)

    def over_barcodes(self, values: np.ndarray) -> np.ndarray:
        """A row for each barcode, from one for each cell. Empty droplets get zeros."""
        if self.is_filtered:
            return values
        spread = np.zeros((self.barcodes.n_cells, values.shape[1]), values.dtype)
        spread[self.is_cell] = values
        return spread

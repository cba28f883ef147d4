"""Telling cells from empty droplets, in a matrix that was not filtered."""

import numpy as np

from denota.cells.arithmetic import cell_totals
from denota.cells.cells import Cells

NEARLY_EMPTY = 30
"""A filtered matrix has hardly any barcodes with fewer counts, and an unfiltered one has them by the thousand."""
WHOLE_GENOME = 10_000
"""Cell Ranger lists every gene. On fewer, as in a panel, whole types can be nearly empty."""
LEAST_GAP = 8
"""How many times deeper than droplets the cells must be, for depth to tell them apart."""


def find_cells_among_droplets(cells: Cells) -> np.ndarray | None:
    """Whether each barcode holds a cell. None for a filtered matrix, or where depth does not divide the barcodes."""
    if cells.values == "normalised" or cells.n_cells < 1000 or cells.n_genes < WHOLE_GENOME:
        return None
    # A few runs of rows, since rows drawn singly would each cost a compressed file a chunk.
    probe = np.linspace(0, cells.n_cells - 10, 20).astype(int)[:, None] + np.arange(10)
    if (cell_totals(cells.take(probe.ravel())) < NEARLY_EMPTY).mean() < 0.25:
        return None
    depths = np.concatenate([cell_totals(block) for _, block in cells.blocks()])
    logs = np.log(depths[depths >= NEARLY_EMPTY / 3])
    if len(logs) < 100:
        return None
    # Two-means, from the deep end: droplets may outnumber cells a hundredfold.
    border = np.sort(logs)[-20] - np.log(10)
    for _ in range(20):
        if not (logs < border).any():
            return None
        droplets, real = np.median(logs[logs < border]), np.median(logs[logs >= border])
        border = (droplets + real) / 2
    return depths >= np.exp(border) if real - droplets > np.log(LEAST_GAP) else None

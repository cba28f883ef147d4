"""The cells of the other species, in a mixture of which one genome is read."""

import numpy as np

from denota.cells.cells import Cells
from denota.cells.genes.features import feature_kinds


def of_other_genome(cells: Cells) -> np.ndarray:
    """Whether each cell has more of its counts in the genomes that were set aside than in the one that is read.

    A mouse cell in a xenograft has a few counts in human genes, from reads that map to both, and they make a plausible
    human cell. This reads all cells of a mixture once, and nothing of other data.
    """
    if cells.parts:
        flags = np.concatenate([of_other_genome(part) for part in cells.parts])
        return flags if cells.rows is None else flags[cells.rows]
    if cells.options.genome is None or cells.columns is None or cells.source is None:
        return np.zeros(cells.n_cells, bool)
    sides = np.where(feature_kinds(cells.source.layers[cells.layer].var) == "", 1.0, 0.0)
    sides[cells.columns] = -1
    if not (sides > 0).any():
        return np.zeros(cells.n_cells, bool)
    rows = np.arange(cells.n_cells) if cells.rows is None else cells.rows
    return np.concatenate([cells.matrix.rows(rows[span.start : span.stop]) @ sides > 0 for span in cells.ranges()])

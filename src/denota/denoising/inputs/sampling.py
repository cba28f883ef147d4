"""The bounded sample of a data set that a denoiser is trained and judged on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, gene_totals
from denota.cells.cells import Cells
from denota.cells.interpretation import check_observed
from denota.cells.matrix import stack
from denota.denoising.contract import Block, TrainingCells
from denota.denoising.inputs.split import are_umis, as_molecules, split_molecules
from denota.errors import DenotaError

TEST_SHARE, TUNING_SHARE = 0.1, 0.12
# Training holds several copies of its sample, so deeply sequenced cells are fewer.
MOST_ENTRIES = 20_000_000
PROBE_CELLS = 500
# A small sample gets this many cells before the others get more, so that its batch effect can be measured.
LEAST_OF_A_SAMPLE = 300
FEWEST_CELLS, FEWEST_GENES, FEWEST_MOLECULES = 10, 5, 500


@dataclass(frozen=True, eq=False)
class Split:
    """Some cells in units of molecules, over the genes that they express."""

    whole: Block
    sample: TrainingCells
    test: csr_matrix
    """The molecules that are in neither part of `sample`."""
    genes: np.ndarray
    """Their columns in the data set."""
    umis: bool


def check_scale(cells: Cells) -> None:
    check_observed(cells)
    if cells.scale == "logged" and cells.values != "whole":
        raise DenotaError(
            f"{cells.name} holds logged values from which the counts cannot be recovered exactly. Denoising tells "
            "noise from signal by the counts. Give the raw counts, with `layer=` if they are in the same file."
        )


def has_umis(cells: Cells) -> bool:
    return cells.values == "whole" and are_umis(cells.take(cells.sample(PROBE_CELLS, seed=0)))


def draw_cells(cells: Cells, batches: np.ndarray, limit: int, seed: int) -> np.ndarray:
    """The ascending positions of at most `limit` cells that fit in memory together, with some of every sample."""
    probe = cells.take(cells.sample(PROBE_CELLS, seed=0))
    limit = min(limit, MOST_ENTRIES * probe.shape[0] // max(probe.nnz, 1))
    if cells.n_cells <= limit or batches.min() == batches.max():
        return cells.sample(limit, seed)
    order = np.random.default_rng(seed).permutation(cells.n_cells)
    places = pd.Series(order).groupby(batches[order]).cumcount().clip(upper=LEAST_OF_A_SAMPLE)
    return np.sort(order[np.argsort(places.to_numpy(), kind="stable")[:limit]])


def read_molecules(cells: Cells, index: np.ndarray, batches: np.ndarray, *, umis: bool) -> Block:
    counts = stack([block for _, block in cells.subset(index).blocks()])
    counts.sort_indices()  # or the split's draws would depend on the order in which a file stores a cell's genes
    return Block(counts if umis else as_molecules(counts), batches[index])


def is_enough(counts: csr_matrix) -> bool:
    """Whether there is anything to split and learn from."""
    depths = cell_totals(counts)
    return bool(
        (depths >= 2).sum() >= FEWEST_CELLS
        and np.count_nonzero(gene_totals(counts)) >= FEWEST_GENES
        and depths.sum() >= FEWEST_MOLECULES
    )


def split_cells(block: Block, n_batches: int, seed: int, *, umis: bool) -> Split:
    genes = np.flatnonzero(gene_totals(block.counts))
    whole = block if len(genes) == block.counts.shape[1] else block.with_counts(block.counts[:, genes])
    # A stream of its own: whoever thinned the input with the same seed must not get the same draws again.
    rng = np.random.default_rng([seed, *b"denota"])
    seen, test = split_molecules(whole.counts, 1 - TEST_SHARE, rng)
    training, tuning = split_molecules(seen, 1 - TUNING_SHARE / (1 - TEST_SHARE), rng)
    return Split(whole, TrainingCells(whole.with_counts(training), tuning, n_batches), test, genes, umis)

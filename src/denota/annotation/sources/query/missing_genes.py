"""The samples of a study that have not measured many of its genes.

They are told by their counts, so it does not matter whether denota joined their files or an outer join filled in zeros.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.networks.missing_genes import SURELY_SEEN
from denota.cells.arithmetic import cell_totals, gene_totals, group_sums

COMMON_GENES = 1000
"""A sample is judged on so many of the most expressed genes."""
LEAST_MISSING = 0.05
"""The loss of a smaller share of the genes changes little."""
FAINT, ZEROS_PER_FAINT = 0.1, 3
"""A sample of other cell types has many genes under this share of their level in the study, besides some that are
zero. One that has not measured them has this many times more zeros."""
LIKELY_SEEN = 3
"""A gene of which a sample should have this many molecules is seldom zero by chance."""
LEAST_SHARED = 0.15
"""The genes that all samples have measured can stand for the cells if they hold this share of the counts."""


@dataclass(frozen=True, eq=False)
class MissingGenes:
    samples: np.ndarray
    """Those that lack genes."""
    kept: np.ndarray
    """For each sample of the study, the share of a whole cell's counts that is in the genes that it has."""
    shared: np.ndarray
    """Whether each gene is one to compare cells by: those that no sample lacks, if they are enough, or else all."""

    @classmethod
    def find(cls, counts: csr_matrix, samples: np.ndarray, n_samples: int) -> Self | None:
        """None if no sample lacks many genes."""
        if n_samples == 1:
            return None
        totals = gene_totals(counts)
        common = np.argsort(-totals)[:COMMON_GENES]
        sums = group_sums(counts[:, common], samples, n_samples)
        depths = np.bincount(samples, cell_totals(counts), n_samples)
        expected = np.outer(depths, totals[common] / (depths @ (sums > 0)).clip(min=1))
        sure = expected >= SURELY_SEEN
        zeros, faint = ((sure & it).sum(axis=1) for it in (sums == 0, (sums > 0) & (sums < FAINT * expected)))
        lacking = np.flatnonzero(
            zeros > np.maximum(ZEROS_PER_FAINT * faint.clip(min=1), LEAST_MISSING * sure.sum(axis=1))
        )
        if not len(lacking):
            return None
        seen = np.array([np.bincount(counts[samples == it].indices, minlength=len(totals)) > 0 for it in lacking])
        levels = totals / (depths.sum() - depths[lacking] @ ~seen).clip(min=1)
        missing = ~seen & (np.outer(depths[lacking], levels) >= LIKELY_SEEN)
        kept, shared = np.ones(n_samples, np.float32), ~missing.any(axis=0)
        kept[lacking] = ~missing @ levels / levels.sum()
        return cls(lacking, kept, shared | (levels @ shared < LEAST_SHARED * levels.sum()))

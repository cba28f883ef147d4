"""All that the first phase of prediction learns from a sample of cells, and how it bears on any one cell."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import softmax
from denota.annotation.methods.default.calibration import Evidence
from denota.annotation.methods.default.networks.ensemble import roots_of
from denota.annotation.methods.default.platform_factors import ReferenceSummary
from denota.annotation.methods.default.query_space import QuerySpace
from denota.annotation.methods.default.refinement import Networks, Refinement, fit_refinement
from denota.cells.arithmetic import cell_totals, group_means

COMPANY_WEIGHT = 0.25
"""The say of a cell's neighbourhood. A boundary that cuts through like cells is in doubt on both its sides."""
RARE = 0.02
"""Below about this share of a query, a type has too few cells for the query's structure to speak for it."""


@dataclass(frozen=True, eq=False)
class Adaptation:
    space: QuerySpace
    refinement: Refinement
    company: np.ndarray
    """The mean probabilities (neighbourhoods, types) of each neighbourhood."""
    rarity: np.ndarray
    """Near 1 for a type that the networks seldom call with confidence, and near 0 for a common one."""
    boost: float
    """The log of how much refinement widens a typical cell's lead over its second type."""

    @classmethod
    def fit(
        cls, networks: Networks, counts: csr_matrix, reference: ReferenceSummary, shift: float | None = None
    ) -> tuple[Self, Evidence, np.ndarray]:
        """The state, with the evidence for the sample's own cells and their neighbourhoods."""
        roots = roots_of(counts)
        space = QuerySpace.fit(roots)
        positions, neighbourhoods = space.locate(roots)
        refinement, logits = fit_refinement(networks, counts, roots, positions, reference, shift)
        refined = refinement.combine(logits, positions)
        company = group_means(softmax(refined), neighbourhoods, len(space.centres))
        alone = softmax(logits)
        shares = np.bincount(alone.argmax(axis=1), alone.max(axis=1) ** 4, logits.shape[1]) / len(logits)
        rarity = (1 / (1 + (shares / RARE) ** 4)).astype(np.float32)
        state = cls(space, refinement, company, rarity, math.log(_lead(refined) / _lead(logits)))
        return state, state.evidence(logits, cell_totals(counts), positions, neighbourhoods), neighbourhoods

    def evidence(
        self, logits: np.ndarray, depths: np.ndarray, positions: np.ndarray, neighbourhoods: np.ndarray
    ) -> Evidence:
        """From the networks' logits for `roots * refinement.gene_scale`."""
        company = self.company[neighbourhoods] * (COMPANY_WEIGHT * self.refinement.shift)
        # The structure of a query would outvote a rare type, so a call of one stands as far as the networks are sure.
        alone = softmax(logits)
        standing = (alone.max(axis=1) * self.rarity[alone.argmax(axis=1)])[:, None]
        return Evidence(self.refinement.combine(logits, positions), depths, company + standing * (alone - company))


def _lead(logits: np.ndarray) -> float:
    return float(np.median(np.diff(np.sort(logits, axis=1)[:, -2:]))) + 0.1

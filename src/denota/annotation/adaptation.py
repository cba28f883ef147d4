"""All that the first phase of prediction learns from a sample of cells, and how it bears on any one cell."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.nn import functional

from denota.annotation.calibration import Evidence
from denota.annotation.query_space import QuerySpace
from denota.annotation.refinement import Networks, ReferenceSummary, Refinement, fit_refinement

COMPANY_WEIGHT = 0.25
"""The say of a cell's neighbourhood. A boundary that cuts through like cells is in doubt on both its sides."""
RARE = 0.02
"""Below about this share of a query, a type has too few cells for the query's structure to speak for it."""


@dataclass(frozen=True, eq=False)
class Adaptation:
    space: QuerySpace
    refinement: Refinement
    company: Tensor
    """The mean probabilities (neighbourhoods, types) of each neighbourhood."""
    rarity: Tensor
    """Near 1 for a type that the networks seldom call with confidence, and near 0 for a common one."""

    @classmethod
    def fit(
        cls, networks: Networks, counts: Tensor, roots: Tensor, reference: ReferenceSummary, shift: float | None = None
    ) -> tuple[Self, Evidence, Tensor]:
        """The state, with the evidence for the sample's own cells and their neighbourhoods."""
        space = QuerySpace.fit(roots)
        positions, neighbourhoods = space.locate(roots)
        refinement, logits = fit_refinement(networks, counts, roots, positions, reference, shift)
        company = space.pool(neighbourhoods, refinement.combine(logits, positions).softmax(1))
        sureness, calls = logits.softmax(1).max(1)
        shares = calls.bincount(sureness**4, logits.shape[1]) / len(logits)
        state = cls(space, refinement, functional.normalize(company, p=1), 1 / (1 + (shares / RARE) ** 4))
        return state, state.evidence(logits, counts.sum(1), positions, neighbourhoods), neighbourhoods

    def evidence(self, logits: Tensor, depths: Tensor, positions: Tensor, neighbourhoods: Tensor) -> Evidence:
        """From the networks' logits for `roots * refinement.gene_scale`."""
        company = self.company[neighbourhoods] * (COMPANY_WEIGHT * self.refinement.shift)
        # The structure of a query would outvote a rare type, so a call of one stands as far as the networks are sure.
        alone = logits.softmax(1)
        sureness, calls = alone.max(1, keepdim=True)
        reserved = company.lerp(alone, sureness * self.rarity[calls])
        return Evidence(self.refinement.combine(logits, positions), depths, reserved)

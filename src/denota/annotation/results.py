"""What annotation and training give, as tables. The report draws from these alone."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from denota.annotation.types.hierarchy import Hierarchy

LEAST_KAPPA = 0.4
"""Agreement under this is called poor or fair, on the usual scale of Cohen's kappa."""
FEWEST_JUDGED = 20


@dataclass(eq=False)
class Annotation:
    """Everything that denota says about a query. Parts that a method cannot give are None."""

    cells: pd.DataFrame
    """The columns of cells.csv, indexed by barcode."""
    probabilities: pd.DataFrame | None
    """Cells by types. Where that would be over 50 million values, there is `top_probabilities` instead."""
    genes: pd.DataFrame
    """What became of each model gene: `gene`, `matched`, `how`."""
    embedding: np.ndarray | None = None
    expected_accuracy: pd.DataFrame | None = None
    """By `type`: `cells` (held-out reference cells replayed), `recall`, `precision` and `calibrated`."""
    novel_groups: pd.DataFrame | None = None
    """`group`, `cells`, `nearest_type`, `markers` (comma-separated)."""
    clusters: pd.DataFrame | None = None
    """`cluster`, `cells`, `label`, `agreement`."""
    composition: pd.DataFrame | None = None
    """`group`, `label`, `cells`, `fraction`, `mean_confidence`; with levels, first `level` (`label` for the finest)."""
    marker_expression: pd.DataFrame | None = None
    """`source` (reference or query), `type`, `gene`, `marker_of`, `mean` (log1p of the mean), `detected` (0 to 1)."""
    top_probabilities: pd.DataFrame | None = None
    """`type_1`, `probability_1` and so on, for each cell's five likeliest types."""
    layout: np.ndarray | None = None
    """(cells, 2): a UMAP of `embedding`."""
    fits: bool | None = None
    """Whether the reference fits the query as a whole. None for a method that cannot tell."""
    verdict: str = ""
    """The same in a sentence."""
    hierarchy: Hierarchy | None = None
    metadata: list[str] = field(default_factory=list)
    """The columns of `cells` that are the query's own or the sample sheet's."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """Where the model came from."""
    params: dict[str, object] = field(default_factory=dict)
    """`method`, `seed`, `per_cell`, `sample` and `groupby`."""
    decisions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def levels(self) -> list[str]:
        """Coarsest first. `cells` has `label_<level>` and `confidence_<level>` for each."""
        return [] if self.hierarchy is None else list(self.hierarchy.levels)

    def summaries(self) -> dict[str, pd.DataFrame]:
        """The small tables that there are, by name."""
        expected = None if self.expected_accuracy is None else self.expected_accuracy.reset_index()
        tables = {name: getattr(self, name) for name in ("novel_groups", "clusters", "composition")}
        return {name: table for name, table in (tables | {"expected_accuracy": expected}).items() if table is not None}


@dataclass(eq=False)
class Audit:
    """How well a reference's own labels can be learned, judged on cells that the judging network did not train on."""

    types: pd.DataFrame
    """By `type`: `cells`, `recall`, `precision`, `calibrated`, `confounded_with`."""
    confusion: pd.DataFrame
    """Cell counts: given types as rows, predicted types as columns."""
    confusable: pd.DataFrame
    """Types that cannot be told apart: `type`, `other`, `mixed` (the share of the type called the other)."""
    suspects: pd.DataFrame
    """Cells whose label looks wrong: `barcode`, `label`, `suggested`, `confidence`. A model file holds none."""
    warnings: list[str] = field(default_factory=list)

    @property
    def kappa(self) -> float:
        """Cohen's kappa of the held-out cells' labels and calls: 0 by chance, and 1 if all agree."""
        shares = self.confusion.to_numpy() / max(1, self.confusion.to_numpy().sum())
        chance = shares.sum(axis=0) @ shares.sum(axis=1)
        return float((np.trace(shares) - chance) / (1 - chance)) if chance < 1 else 1.0

    @property
    def passed(self) -> bool:
        """Whether the labels can be learned at all, as far as there were cells to judge by."""
        return bool(self.confusion.to_numpy().sum() < FEWEST_JUDGED or self.kappa >= LEAST_KAPPA)

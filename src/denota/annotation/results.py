"""What annotation and training give, as tables. The report draws from these alone."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(eq=False)
class Annotation:
    """Everything that denota says about a query. Parts that a method cannot give are None."""

    cells: pd.DataFrame
    """The columns of cells.csv, indexed by barcode."""
    probabilities: pd.DataFrame
    """Cells by types."""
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
    """`group`, `label`, `cells`, `fraction`, `mean_confidence`."""
    marker_expression: pd.DataFrame | None = None
    """`source` (reference or query), `type`, `gene`, `marker_of`, `mean` (log1p of the mean), `detected` (0 to 1)."""
    params: dict[str, object] = field(default_factory=dict)
    """`method`, `seed`, `per_cell` and `groupby`."""
    decisions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def summaries(self) -> dict[str, pd.DataFrame]:
        """The small tables that there are, by name."""
        expected = None if self.expected_accuracy is None else self.expected_accuracy.reset_index()
        tables = {name: getattr(self, name) for name in ("novel_groups", "clusters", "composition")}
        return {name: table for name, table in (tables | {"expected_accuracy": expected}).items() if table is not None}


@dataclass(eq=False)
class Audit:
    """How well a reference's own labels can be learned, judged on cells that the judging network did not train on."""

    types: pd.DataFrame
    """By `type`: `cells`, `recall`, `precision`, `calibrated`."""
    confusion: pd.DataFrame
    """Cell counts: given types as rows, predicted types as columns."""
    confusable: pd.DataFrame
    """Types that cannot be told apart: `type`, `other`, `mixed` (the share of the type called the other)."""
    suspects: pd.DataFrame
    """Cells whose label looks wrong: `barcode`, `label`, `suggested`, `confidence`."""
    warnings: list[str] = field(default_factory=list)

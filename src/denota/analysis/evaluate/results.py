"""What `evaluate` gives, as tables. The report draws from these alone."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(eq=False)
class EmbeddedCells:
    """Test cells in one method's embedding. They come from one fold, as each fold's model has a space of its own."""

    values: np.ndarray
    """(cells, features)."""
    cells: pd.DataFrame
    """By `barcode`: `true` and `predicted`."""


@dataclass(eq=False)
class Evaluation:
    """How accurate each method is on cells that it did not train on. Only `failures` names a method that failed."""

    name: str
    """The data set."""
    design: str
    """How cells were divided into training and test cells, in a sentence."""
    summary: pd.DataFrame = field(repr=False)
    """By `method`, best first: `cells`, `accuracy` and `macro_f1` of the pooled predictions; `accuracy_sd` and
    `macro_f1_sd` over folds (NaN for one fold); `fit_seconds` and `predict_seconds` for the mean fold."""
    folds: pd.DataFrame = field(repr=False)
    """`method`, `fold`, `cells`, `accuracy`, `macro_f1`, `fit_seconds`, `predict_seconds`."""
    types: pd.DataFrame = field(repr=False)
    """`method`, `type`, `cells`, `recall`, `precision`, `f1`."""
    confusion: dict[str, pd.DataFrame] = field(repr=False)
    """For each method, cell counts with true types as rows and predicted types as columns."""
    mistakes: pd.DataFrame = field(repr=False)
    """Commonest first for each method: `method`, `true`, `predicted`, `cells`, `sentence`."""
    cells: pd.DataFrame = field(repr=False)
    """A row for each method and test cell: `method`, `fold`, `barcode`, `true`, `predicted`, `confidence`, and
    `scored`, which is False where no training cell had the cell's type."""
    unscored: pd.DataFrame = field(repr=False)
    """Types that the scores leave out, wholly or in part: `type`, `cells`, `reason`."""
    levels: pd.DataFrame | None = field(default=None, repr=False)
    """With a hierarchy, the scores at each level: `method`, `level`, `cells`, `accuracy`, `macro_f1`. Then `summary`
    also has `label_true` (the share whose `label` is the true type or its ancestor) and `label_finest` (the share
    whose `label` is a finest type), and `cells` has `label`, and `true_<level>` and `predicted_<level>`."""
    embeddings: dict[str, EmbeddedCells] = field(default_factory=dict, repr=False)
    """For the methods that embed."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why each method that could not run on the data could not."""
    decisions: list[str] = field(default_factory=list, repr=False)
    warnings: list[str] = field(default_factory=list, repr=False)

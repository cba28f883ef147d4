"""Both phases of prediction for one data set."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Block, CalibratedScorer, Method, Query, Replay, Scorer
from denota.cells.arithmetic import cell_totals
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch
from denota.cells.mapping import map_blocks
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.qc.empty_droplets import find_cells_among_droplets
from denota.threads import own_threads

SAMPLE_CELLS = 5_000
"""The most cells from which the first phase learns about a query."""
UNKNOWN = "Unknown"
STATUSES = ["ok", "ambiguous", "novel", "low_counts"]
SURE = 0.92
"""The least confidence of a cell whose status is `ok`."""
MOST_PLAUSIBLE = 4


@dataclass(frozen=True, eq=False)
class Prediction:
    """An entry for each cell in every array."""

    probabilities: np.ndarray
    ranking: np.ndarray
    """The likeliest types (cells, at most `MOST_PLAUSIBLE`), best first."""
    novelty: np.ndarray
    status: np.ndarray
    """Positions in `STATUSES`."""
    embedding: np.ndarray
    """(cells, 0) where there is none."""

    @classmethod
    def join(cls, parts: list["Prediction"]) -> "Prediction":
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))


class Outcome(NamedTuple):
    prediction: Prediction
    replay: Replay | None
    found: np.ndarray
    """The model's genes that the method took as measured."""


@dataclass(frozen=True, eq=False)
class _BlockPredictor:
    """The second phase, as it runs in this process or on a worker."""

    scorer: Scorer
    match: GeneMatch
    embed: bool

    def __call__(self, rows: range, counts: csr_matrix) -> Prediction:
        block = _block(counts, self.match)
        scores = self.scorer(block)
        ranking = np.argsort(-scores.probabilities, axis=1, kind="stable")[:, :MOST_PLAUSIBLE].astype(np.int32)
        status = np.where(scores.probabilities.max(axis=1) >= SURE, 0, 1).astype(np.int8)
        for name, flagged in [("novel", scores.novel), ("low_counts", scores.shallow)]:
            if flagged is not None:
                status[flagged] = STATUSES.index(name)
        status[cell_totals(block.counts) == 0] = STATUSES.index("low_counts")
        novelty = np.full(len(rows), np.nan, np.float32) if scores.novelty is None else scores.novelty
        embedding = scores.embedding if self.embed and scores.embedding is not None else np.zeros((len(rows), 0))
        return Prediction(scores.probabilities, ranking, novelty, status, embedding.astype(np.float32, copy=False))


def _block(counts: csr_matrix, match: GeneMatch) -> Block:
    return Block(match.project(counts), cell_totals(counts))


def predict_cells(
    method: Method,
    arrays: Arrays,
    settings: Any,
    cells: Cells,
    match: GeneMatch,
    runtime: Runtime,
    *,
    per_cell: bool,
    embed: bool,
    client: Any,
) -> Outcome:
    """Fit a state to a sample of `cells`, then score every block with it."""
    sample, side_by_side = None, method.abilities.side_by_side and runtime.accelerator is None
    real = None if per_cell else find_cells_among_droplets(cells)
    if method.abilities.adapts and not per_cell:
        drawn_from = cells if real is None else cells.subset(np.flatnonzero(real))
        sample = _block(drawn_from.take(drawn_from.sample(SAMPLE_CELLS, runtime.seed)), match)
    with own_threads(side_by_side):
        scorer = method.prepare(arrays, settings, Query(match.found, sample, cells.values != "normalised"), runtime)
    predictor = _BlockPredictor(scorer, match, embed)
    blocks = map_blocks(
        predictor,
        cells,
        client=client,
        side_by_side=side_by_side,
        description="Annotating",
        progress=runtime.progress,
    )
    prediction = Prediction.join([part for _, part in blocks])
    if real is not None:
        prediction.status[~real] = STATUSES.index("low_counts")
    if isinstance(scorer, CalibratedScorer):
        return Outcome(prediction, scorer.replay, scorer.found)
    return Outcome(prediction, None, match.found)

"""Both phases of prediction: a state from a sample of the study, then a pure function of each block."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Block, CalibratedScorer, Method, Query, Replay, Scorer
from denota.annotation.prediction import STATUSES, SURE
from denota.annotation.prediction.genes import StudyGenes
from denota.annotation.prediction.study import Study
from denota.annotation.sampling import stratified
from denota.annotation.types.hierarchy import Hierarchy
from denota.cells.arithmetic import cell_totals
from denota.cells.cells import BLOCK_ROWS
from denota.cells.genes.matching import GeneMatch, match_genes
from denota.cells.genomes import of_other_genome
from denota.cells.mapping import map_blocks
from denota.cells.matrix import as_slice
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.qc.doublets import CALL, DoubletScorer, fit_doublets
from denota.qc.empty_droplets import find_empty_droplets
from denota.threads import own_threads, pool

SAMPLE_CELLS, CELLS_A_SAMPLE, MOST_SAMPLE_CELLS = 5_000, 40, 10_000
"""The first phase learns about a study from so many cells: more where it has many samples, up to a limit."""
RANKED_TYPES = 5
SMALL_BLOCK_ROWS = 1024
"""A small query is cut finer, or one core would get all of it."""


@dataclass(frozen=True, eq=False)
class Trained:
    """What prediction needs of a model."""

    method: Method
    settings: Any
    runtime: Runtime
    arrays: Arrays
    genes: list[str]
    hierarchy: Hierarchy
    provenance: dict[str, Any]
    trusted: bool = True
    """False for a model that failed its audit. None of its cells is `ok`."""


@dataclass(frozen=True)
class Request:
    per_cell: bool = False
    embedding: bool = False
    probabilities: bool = True
    """Keep those of every type. Those of the likeliest few are always kept."""
    doublets: bool = True
    client: Any = None


@dataclass(frozen=True, eq=False)
class Prediction:
    """A row for each cell in every array. One that was not asked for has no columns."""

    probabilities: np.ndarray
    ranking: np.ndarray
    """The likeliest types (cells, at most `RANKED_TYPES`), best first."""
    chances: np.ndarray
    """Their probabilities."""
    ancestry: np.ndarray
    """The probability of each group on the `Hierarchy.paths` of the best type."""
    novelty: np.ndarray
    doublet_score: np.ndarray
    status: np.ndarray
    """Positions in `STATUSES`."""
    embedding: np.ndarray

    def arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def blank(self, n_cells: int) -> "Prediction":
        return Prediction(*(np.empty((n_cells, *array.shape[1:]), array.dtype) for array in self.arrays()))


class Outcome(NamedTuple):
    prediction: Prediction
    replay: Replay | None
    measured: np.ndarray
    """The model's genes that the method took as measured."""
    foreign: np.ndarray
    """Whether each cell is of another genome than the one read."""
    empty: np.ndarray
    """Whether each barcode is an empty droplet."""
    decisions: list[str]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class _BlockPredictor:
    """The second phase, as it runs in this process or on a worker."""

    scorer: Scorer
    doublets: DoubletScorer | None
    match: GeneMatch
    samples: np.ndarray | None
    hierarchy: Hierarchy
    keeps_probabilities: bool
    keeps_embedding: bool

    def __call__(self, rows: range, counts: csr_matrix) -> Prediction:
        block = _block(counts, self.match, None if self.samples is None else self.samples[rows.start : rows.stop])
        scores = self.scorer(block)
        ranking, chances = _likeliest(scores.probabilities)
        unscored, nothing = np.full(len(rows), np.nan, np.float32), np.zeros((len(rows), 0), np.float32)
        doublet_score = unscored if self.doublets is None else self.doublets(counts, block.samples)
        flags = [  # each overrides those before it
            ("ambiguous", chances[:, 0] < SURE),
            ("atypical", scores.atypical),
            ("doublet", doublet_score > CALL),
            ("novel", scores.novel),
            ("low_counts", scores.shallow),
            ("low_counts", (cell_totals(block.counts) if scores.shallow is None else block.totals) == 0),
        ]
        status = np.full(len(rows), STATUSES.index("ok"), np.int8)
        for name, flagged in flags:
            if flagged is not None:
                status[flagged] = STATUSES.index(name)
        embedding = scores.embedding if self.keeps_embedding and scores.embedding is not None else nothing
        return Prediction(
            scores.probabilities if self.keeps_probabilities else nothing,
            ranking,
            chances,
            self.hierarchy.confidences(scores.probabilities, ranking[:, 0]),
            unscored if scores.novelty is None else scores.novelty,
            doublet_score,
            status,
            embedding.astype(np.float32, copy=False),
        )


def _block(counts: csr_matrix, match: GeneMatch, samples: np.ndarray | None) -> Block:
    return Block(match.project(counts), cell_totals(counts), samples, counts)


def _likeliest(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few passes of argmax, since sorting hundreds of types would cost more than scoring them."""
    left, rows = probabilities.copy(), np.arange(len(probabilities))
    ranking = np.empty((len(left), min(RANKED_TYPES, left.shape[1])), np.int32)
    for rank in range(ranking.shape[1]):
        ranking[:, rank] = left.argmax(axis=1)
        left[rows, ranking[:, rank]] = -1
    return ranking, np.take_along_axis(probabilities, ranking, axis=1)


def predict_study(model: Trained, study: Study, genes: StudyGenes, request: Request) -> Outcome:
    """A method that adapts gets one first phase for the whole study, so its division into files does not matter."""
    cells, runtime, abilities = study.cells, model.runtime, model.method.abilities
    runtime.check_device()
    samples = study.samples.codes if len(study.samples) > 1 else None
    empty, decisions, sample = np.zeros(cells.n_cells, bool), [], None
    learn_doublets: Callable[[], DoubletScorer | None] = lambda: None  # noqa: E731
    foreign, warnings, has_depth = of_other_genome(cells), [], cells.values != "normalised"
    if not request.per_cell:
        droplets = find_empty_droplets(cells, samples, seed=runtime.seed, client=request.client)
        empty, decisions = droplets.empty, list(droplets.decisions)
    if not request.per_cell and (abilities.adapts or request.doublets):
        rows = _draw(study, np.flatnonzero(~empty & ~foreign), runtime.seed)
        counts, own_samples = cells.take(rows), None if samples is None else samples[rows]
        if abilities.adapts:
            sample = _block(counts, genes.joined, own_samples)
        if request.doublets:
            learn_doublets = cache(partial(fit_doublets, counts, own_samples, seed=runtime.seed, depth_known=has_depth))

    prediction, replays, measured = None, [], np.zeros(len(model.genes), bool)
    for found, members in _passes(study, genes, pooled=sample is not None):
        query = Query(found, sample, has_depth, len(study.samples), partial(match_genes, cells=cells))
        with own_threads(abilities.side_by_side), pool() as threads:
            learning = threads.submit(learn_doublets)
            scorer, doublets = model.method.prepare(model.arrays, model.settings, query, runtime), learning.result()
        measured |= scorer.found if isinstance(scorer, CalibratedScorer) else found
        replays.append(scorer.replay if isinstance(scorer, CalibratedScorer) else None)
        own_samples = None if samples is None else samples[members]
        predictor = _BlockPredictor(
            scorer, doublets, genes.joined, own_samples, model.hierarchy, request.probabilities, request.embedding
        )
        own = cells if len(members) == cells.n_cells else cells.subset(members)
        size = BLOCK_ROWS if own.n_cells > 2 * BLOCK_ROWS else SMALL_BLOCK_ROWS
        options = {"client": request.client, "side_by_side": abilities.side_by_side, "progress": runtime.progress}
        for span, part in map_blocks(predictor, own, size=size, description="Annotating", **options):
            prediction = prediction or part.blank(cells.n_cells)
            for whole, piece in zip(prediction.arrays(), part.arrays(), strict=True):
                whole[as_slice(members[span.start : span.stop])] = piece
    assert prediction is not None  # a data set has cells
    if not model.trusted:
        prediction.status[prediction.status == STATUSES.index("ok")] = STATUSES.index("ambiguous")
    if foreign.any():
        prediction.status[foreign] = STATUSES.index("novel")
        warnings.append(
            f"{(foreign & ~empty).sum():,} cells have most of their counts in another genome: they are novel."
        )
    prediction.status[empty] = STATUSES.index("low_counts")
    return Outcome(prediction, replays[0], measured, foreign & ~empty, empty, decisions, warnings)


def _draw(study: Study, usable: np.ndarray, seed: int) -> np.ndarray:
    """The cells of the first phase. Only the largest samples lose any."""
    limit = int(np.clip(CELLS_A_SAMPLE * len(study.samples), SAMPLE_CELLS, MOST_SAMPLE_CELLS))
    return usable[stratified(study.samples.codes[usable], limit, np.random.default_rng(seed))]


def _passes(study: Study, genes: StudyGenes, *, pooled: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """The genes found and the cells, for each first phase. Unless `pooled`, each list of genes gets its own."""
    if pooled or len(genes.matches) == 1:
        return [(genes.joined.found, np.arange(study.cells.n_cells))]
    lists = np.repeat(list(genes.files.values()), [cells.n_cells for cells in study.files.values()])
    return [(match.found, np.flatnonzero(lists == place)) for place, match in enumerate(genes.matches)]

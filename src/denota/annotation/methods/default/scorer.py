"""The two phases of the default method's prediction."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Block, Query, Replay, Scores
from denota.annotation.methods.default.adaptation import Adaptation
from denota.annotation.methods.default.calibration import Calibration, Evidence, thin_to
from denota.annotation.methods.default.networks.ensemble import Ensemble, roots_of
from denota.annotation.methods.default.networks.missing_genes import measured_genes
from denota.annotation.methods.default.novelty import NOVEL
from denota.annotation.methods.default.platform_factors import ReferenceSummary
from denota.annotation.methods.default.states import BroadNovelty
from denota.cells.arithmetic import cell_totals, detected
from denota.cells.matrix import spans
from denota.model.file import Arrays
from denota.model.runtime import Runtime

FEWEST_TO_REFINE = 30
CHUNK_ROWS = 1024
"""Few enough cells for their dense values to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class EnsembleScorer:
    ensemble: Ensemble
    embedding: tuple[np.ndarray, np.ndarray]
    """The centre and the axes that shorten the members' codes."""
    novelty: BroadNovelty
    found: np.ndarray
    """The model's genes that the query has measured."""
    fewest_genes: float
    calibration: Calibration
    adaptation: Adaptation | None = None
    replay: Replay | None = None

    def __call__(self, block: Block) -> Scores:
        counts = block.counts
        chunks = [self._score(counts[rows]) for rows in spans(counts.shape[0], CHUNK_ROWS)]
        probabilities, embedding, novelty = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
        return Scores(probabilities, embedding, novelty, novel=novelty > NOVEL, shallow=self.too_shallow(counts))

    def too_shallow(self, counts: csr_matrix) -> np.ndarray:
        return cell_totals(detected(counts)) < self.fewest_genes

    def _score(self, counts: csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots, depths = roots_of(counts), cell_totals(counts)
        if self.adaptation is None:
            logits, codes = self.ensemble.run(roots)
            evidence, neighbourhoods = Evidence(logits, depths), None
        else:
            positions, neighbourhoods = self.adaptation.space.locate(roots)
            logits, codes = self.ensemble.run(roots * self.adaptation.refinement.gene_scale)
            evidence = self.adaptation.evidence(logits, depths, positions, neighbourhoods)
        probabilities, (centre, axes) = self.calibration(evidence), self.embedding
        novelty = self.novelty(counts, roots, probabilities, neighbourhoods)
        return probabilities, codes @ axes - centre @ axes, novelty


def prepare_scorer(arrays: Arrays, settings: object, query: Query, runtime: Runtime) -> EnsembleScorer:
    """Fit all that depends on the query: refinement and neighbourhoods from its sample, then calibration."""
    if query.sample is not None:
        query = replace(query, found=measured_genes(query.sample.counts, arrays["type_means"], query.found))
    reference = ReferenceSummary(arrays["type_means"] * query.found, arrays["prior"], int(arrays["cells"]))
    scorer = EnsembleScorer(
        Ensemble.load(arrays, query.found, runtime.accelerator),
        (arrays["embedding.centre"], arrays["embedding.axes"]),
        BroadNovelty.load(arrays, query.found),
        query.found,
        fewest_genes=float(np.clip(arrays["fewest_genes"] * query.found.mean() / 4, 1, 10)),
        calibration=Calibration(*arrays["calibration"].tolist()),
    )
    proportions, depths = reference.prior**2, np.zeros(0)
    if query.sample is not None:
        sample = query.sample.counts[~scorer.too_shallow(query.sample.counts)]
        depths = cell_totals(sample) if query.has_depth else depths
        if sample.shape[0] >= FEWEST_TO_REFINE:
            scorer, proportions = _adapt(scorer, sample, reference)
    if "held_out.codes" not in arrays:
        return scorer
    counts = _held_out_counts(arrays, query.found, depths, np.random.default_rng(runtime.seed))
    return _calibrate(scorer, counts, arrays["held_out.codes"], arrays["held_out.folds"], reference, proportions)


def _adapt(
    scorer: EnsembleScorer, sample: csr_matrix, reference: ReferenceSummary
) -> tuple[EnsembleScorer, np.ndarray]:
    """The scorer that knows the query, and the query's proportions of types, none of them zero."""
    adaptation, evidence, neighbourhoods = Adaptation.fit(
        lambda roots: scorer.ensemble.run(roots)[0], sample, reference
    )
    probabilities = Calibration()(evidence)
    novelty = scorer.novelty.adapt(sample, probabilities, neighbourhoods, adaptation.space.centres)
    proportions = probabilities.mean(axis=0) + 0.1 / probabilities.shape[1]
    return replace(scorer, novelty=novelty, adaptation=adaptation), proportions


def _held_out_counts(arrays: Arrays, found: np.ndarray, depths: np.ndarray, rng: np.random.Generator) -> csr_matrix:
    """The model's reference cells, on the query's genes and at its depths."""
    values, genes, starts = (arrays[f"held_out.{name}"] for name in ("values", "genes", "starts"))
    counts = csr_matrix((values * found[genes], genes, starts), shape=(len(starts) - 1, len(found)), copy=True)
    if not len(depths):  # the query's are unknown, so half of the cells stand in for shallower ones
        depths = np.r_[np.geomspace(20, 2000, 50), np.full(50, np.inf)]
    return thin_to(counts, rng.choice(depths, counts.shape[0]), rng)


def _calibrate(
    scorer: EnsembleScorer,
    counts: csr_matrix,
    truth: np.ndarray,
    folds: np.ndarray,
    reference: ReferenceSummary,
    proportions: np.ndarray,
) -> EnsembleScorer:
    """Put the held-out cells through what the query goes through, and weigh their types as it has them."""

    def networks(roots: np.ndarray) -> np.ndarray:
        return scorer.ensemble.run_held_out(roots, folds)

    if scorer.adaptation is None or len(truth) < FEWEST_TO_REFINE:
        evidence, lacking = Evidence(networks(roots_of(counts)), cell_totals(counts)), 0.0
    else:
        replayed, evidence, _ = Adaptation.fit(networks, counts, reference, scorer.adaptation.refinement.shift)
        # A small query, or one of a single type, gains less from its structure, so there is less to take back.
        lacking = max(0.0, replayed.boost - scorer.adaptation.boost)
    weights = proportions[truth] / np.bincount(truth)[truth]
    weights *= weights.sum() / (weights @ weights)  # they now add up to the effective number of cells
    calibration = Calibration.fit(evidence, truth, weights)
    replay = Replay(truth, calibration(evidence).argmax(axis=1), weights)
    return replace(scorer, calibration=replace(calibration, level=calibration.level + lacking), replay=replay)

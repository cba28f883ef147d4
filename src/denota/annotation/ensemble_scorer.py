"""The two phases of the default method's prediction."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.annotation.calibration import Sharpness, thin_to
from denota.annotation.contract import Block, Query, Replay, Scores
from denota.annotation.ensemble import Ensemble, roots_of
from denota.annotation.novelty import NOVEL, Novelty
from denota.annotation.query_space import QuerySpace
from denota.annotation.refinement import ReferenceSummary, Refinement, fit_refinement
from denota.denoising.summaries import cell_totals
from denota.io.model_file import Arrays
from denota.nn.runtime import Runtime

FEWEST_TO_REFINE = 30
CHUNK_ROWS = 512
"""Few enough cells for their dense values to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class EnsembleScorer:
    ensemble: Ensemble
    embedding: tuple[Tensor, Tensor]
    """The centre and the axes that shorten the members' codes."""
    novelty: Novelty
    fewest_genes: float
    sharpness: Sharpness
    adapted: tuple[QuerySpace, Refinement] | None = None
    replay: Replay | None = None

    def __call__(self, block: Block) -> Scores:
        counts = block.counts
        chunks = [self._score(counts[start : start + CHUNK_ROWS]) for start in range(0, counts.shape[0], CHUNK_ROWS)]
        probabilities, embedding, novelty, detected = (torch.cat(parts).numpy() for parts in zip(*chunks, strict=True))
        return Scores(probabilities, embedding, novelty, novel=novelty > NOVEL, shallow=detected < self.fewest_genes)

    def _score(self, counts: csr_matrix) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        roots, dense, positions = roots_of(counts), torch.from_numpy(counts.toarray()), None
        if self.adapted is None:
            members, codes = self.ensemble.run(roots)
            logits = members.mean(0)
        else:
            space, refinement = self.adapted
            positions = space(roots)
            members, codes = self.ensemble.run(roots.mul_(refinement.gene_scale))
            logits = refinement.combine(members.mean(0), positions)
        centre, axes = self.embedding
        return (
            (logits * self.sharpness(dense.sum(1))).softmax(1),
            (codes - centre) @ axes,
            self.novelty(dense, logits.argmax(1), positions),
            dense.sign().sum(1),
        )


def prepare_scorer(arrays: Arrays, query: Query, runtime: Runtime) -> EnsembleScorer:
    """Fit all that depends on the query: refinement and neighbourhoods from its sample, then calibration."""
    ensemble = Ensemble.load(arrays, query.found, runtime.device)
    profiles = torch.from_numpy(arrays["type_means"] * query.found)
    reference = ReferenceSummary(profiles, torch.tensor(arrays["prior"]), int(arrays["cells"]))
    scorer = EnsembleScorer(
        ensemble,
        (torch.tensor(arrays["embedding.centre"]), torch.tensor(arrays["embedding.axes"])),
        Novelty.of_reference(profiles),
        fewest_genes=float(np.clip(arrays["fewest_genes"] * query.found.mean() / 4, 1, 5)),
        sharpness=Sharpness(*arrays["sharpness"].tolist()),
    )
    sample = None if query.sample is None else query.sample.counts
    if sample is not None:
        sample = sample[np.asarray((sample > 0).sum(1)).ravel() >= scorer.fewest_genes]
    proportions = None
    if sample is not None and sample.shape[0] >= FEWEST_TO_REFINE:
        roots = roots_of(sample)
        space = QuerySpace.fit(roots)
        positions = space(roots)
        refinement, logits = fit_refinement(lambda roots: ensemble.run(roots)[0].mean(0), roots, positions, reference)
        novelty = scorer.novelty.adapt(torch.from_numpy(sample.toarray()), positions, logits.softmax(1))
        scorer, proportions = replace(scorer, novelty=novelty, adapted=(space, refinement)), logits.softmax(1).mean(0)
    if "held_out.codes" not in arrays:
        return scorer
    depths = cell_totals(sample) if sample is not None and sample.shape[0] and query.has_depth else None
    return _calibrate(scorer, arrays, reference, depths, proportions, np.random.default_rng(runtime.seed))


def _calibrate(
    scorer: EnsembleScorer,
    arrays: Arrays,
    reference: ReferenceSummary,
    depths: np.ndarray | None,
    proportions: Tensor | None,
    rng: np.random.Generator,
) -> EnsembleScorer:
    """Put the held-out cells through what the query goes through, on its genes and at its depths."""
    truth, folds = (torch.tensor(arrays[f"held_out.{name}"]).long() for name in ("codes", "folds"))
    found = scorer.ensemble.measured.numpy()
    values, genes, starts = (arrays[f"held_out.{name}"] for name in ("values", "genes", "starts"))
    counts = csr_matrix((values * found[genes], genes, starts), shape=(len(truth), len(found)))
    if depths is None:  # the query's depths are unknown, so half of the cells stand in for shallower ones
        depths = np.r_[np.geomspace(20, 2000, 50), np.full(50, np.inf)]
    counts = thin_to(counts, rng.choice(depths, len(truth)), rng)

    def networks(roots: Tensor) -> Tensor:
        return scorer.ensemble.run(roots)[0][folds, torch.arange(len(folds))]

    roots = roots_of(counts)
    if scorer.adapted is None or len(truth) < FEWEST_TO_REFINE:
        logits = networks(roots)
    else:
        _, logits = fit_refinement(networks, roots, QuerySpace.fit(roots)(roots), reference, scorer.adapted[1].shift)
    proportions = reference.prior**2 if proportions is None else proportions + 0.1 / len(proportions)
    weights = (proportions / truth.bincount(minlength=len(proportions)))[truth]
    weights *= weights.sum() / weights.square().sum()
    sharpness = Sharpness.fit(logits, torch.from_numpy(cell_totals(counts)), truth, weights)
    return replace(scorer, sharpness=sharpness, replay=Replay(truth.numpy(), logits.argmax(1).numpy(), weights.numpy()))

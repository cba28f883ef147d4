"""The two phases of the default method's prediction."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.annotation.adaptation import Adaptation
from denota.annotation.calibration import Calibration, Evidence, thin_to
from denota.annotation.contract import Block, Query, Replay, Scores
from denota.annotation.ensemble import Ensemble, dense_and_roots
from denota.annotation.novelty import NOVEL, Novelty
from denota.annotation.refinement import ReferenceSummary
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
    calibration: Calibration
    adaptation: Adaptation | None = None
    replay: Replay | None = None

    def __call__(self, block: Block) -> Scores:
        counts = block.counts
        chunks = [self._score(counts[start : start + CHUNK_ROWS]) for start in range(0, counts.shape[0], CHUNK_ROWS)]
        probabilities, embedding, novelty = (torch.cat(parts).numpy() for parts in zip(*chunks, strict=True))
        return Scores(probabilities, embedding, novelty, novel=novelty > NOVEL, shallow=self.too_shallow(counts))

    def too_shallow(self, counts: csr_matrix) -> np.ndarray:
        return cell_totals(counts.sign()) < self.fewest_genes

    def _score(self, counts: csr_matrix) -> tuple[Tensor, Tensor, Tensor]:
        dense, roots = dense_and_roots(counts)
        if self.adaptation is None:
            members, codes = self.ensemble.run(roots)
            evidence, neighbourhoods = Evidence(members.mean(0), dense.sum(1)), None
        else:
            positions, neighbourhoods = self.adaptation.space.locate(roots)
            members, codes = self.ensemble.run(roots.mul_(self.adaptation.refinement.gene_scale))
            evidence = self.adaptation.evidence(members.mean(0), dense.sum(1), positions, neighbourhoods)
        probabilities, (centre, axes) = self.calibration(evidence), self.embedding
        return probabilities, (codes - centre) @ axes, self.novelty(dense, probabilities.argmax(1), neighbourhoods)


def prepare_scorer(arrays: Arrays, settings: object, query: Query, runtime: Runtime) -> EnsembleScorer:
    """Fit all that depends on the query: refinement and neighbourhoods from its sample, then calibration."""
    ensemble = Ensemble.load(arrays, query.found, runtime.device)
    profiles = torch.from_numpy(arrays["type_means"] * query.found)
    reference = ReferenceSummary(profiles, torch.tensor(arrays["prior"]), int(arrays["cells"]))
    scorer = EnsembleScorer(
        ensemble,
        (torch.tensor(arrays["embedding.centre"]), torch.tensor(arrays["embedding.axes"])),
        Novelty.of_reference(profiles),
        fewest_genes=float(np.clip(arrays["fewest_genes"] * query.found.mean() / 4, 1, 10)),
        calibration=Calibration(*arrays["calibration"].tolist()),
    )
    proportions, depths = reference.prior**2, np.zeros(0)
    if query.sample is not None:
        sample = query.sample.counts[~scorer.too_shallow(query.sample.counts)]
        depths = cell_totals(sample) if query.has_depth else depths
        if sample.shape[0] >= FEWEST_TO_REFINE:
            dense, roots = dense_and_roots(sample)
            state, evidence, near = Adaptation.fit(
                lambda roots: ensemble.run(roots)[0].mean(0), dense, roots, reference
            )
            probabilities = Calibration()(evidence)
            novelty = scorer.novelty.adapt(dense, probabilities, state.space, near)
            scorer = replace(scorer, novelty=novelty, adaptation=state)
            proportions = probabilities.mean(0) + 0.1 / len(proportions)
    if "held_out.codes" not in arrays:
        return scorer
    return _calibrate(scorer, arrays, reference, depths, proportions, np.random.default_rng(runtime.seed))


def _calibrate(
    scorer: EnsembleScorer,
    arrays: Arrays,
    reference: ReferenceSummary,
    depths: np.ndarray,
    proportions: Tensor,
    rng: np.random.Generator,
) -> EnsembleScorer:
    """Put the held-out cells through what the query goes through, on its genes and at its depths."""
    truth, folds = torch.tensor(arrays["held_out.codes"]).long(), arrays["held_out.folds"]
    found = scorer.ensemble.measured.numpy()
    values, genes, starts = (arrays[f"held_out.{name}"] for name in ("values", "genes", "starts"))
    counts = csr_matrix((values * found[genes], genes, starts), shape=(len(truth), len(found)))
    if not len(depths):  # the query's are unknown, so half of the cells stand in for shallower ones
        depths = np.r_[np.geomspace(20, 2000, 50), np.full(50, np.inf)]
    dense, roots = dense_and_roots(thin_to(counts, rng.choice(depths, len(truth)), rng))

    def networks(roots: Tensor) -> Tensor:
        return scorer.ensemble.run_held_out(roots, folds)

    if scorer.adaptation is None or len(truth) < FEWEST_TO_REFINE:
        evidence = Evidence(networks(roots), dense.sum(1))
    else:
        evidence = Adaptation.fit(networks, dense, roots, reference, scorer.adaptation.refinement.shift)[1]
    weights = (proportions / truth.bincount(minlength=len(proportions)))[truth]
    weights *= weights.sum() / weights.square().sum()  # they now add up to the effective number of cells
    calibration = Calibration.fit(evidence, truth, weights)
    replay = Replay(truth.numpy(), calibration(evidence).argmax(1).numpy(), weights.numpy())
    return replace(scorer, calibration=calibration, replay=replay)

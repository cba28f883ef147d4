"""A log-linear decoder for every gene, in which a gene follows the cells' code only as far as its counts warrant.

Each gene is a Poisson regression on the code with a normal prior, and the prior is estimated from all genes together.
A rare gene so gets a few strong directions and an abundant one all of them, in a few passes over the data.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from denota.threads import side_by_side

# How much more or less variable than the typical gene a gene can be.
GENE_SCALES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
# Counts vary more than Poisson ones, so part of what looks like a loading is noise.
SHRINK = 0.7
# Beyond about this many molecules, a gene has no more say in what is typical.
FULL_SAY = 3000.0
# With this many, its loadings are known well enough to count half in the distance between cells.
HALF_SAY = 300.0
# A gene's regression is finished when a further step promises less than this log-likelihood for each cell.
TOLERANCE, MAX_STEPS = 5e-5, 25
# Cells times genes: in the processor's cache at once, and in one thread's piece of work.
TILE_VALUES, JOB_VALUES = 200_000, 2_500_000
# A gene with fewer molecules is fitted against about this many cells, whose error is far below its own noise.
FEW_MOLECULES, SKETCH_CELLS = 400.0, 600


@dataclass(frozen=True, eq=False)
class GeneSums:
    """All that the regressions need of the counts."""

    codes: Tensor
    """(genes, dimensions): the codes of a gene's molecules, summed."""
    molecules: Tensor
    """(genes, 1)."""


def whitening(codes: Tensor, depths: Tensor) -> Tensor:
    """The axes (dimensions, kept) along which centred `codes` are uncorrelated and of unit variance, by molecule."""
    variances, axes = _eigh((codes.T * (depths / depths.sum())) @ codes)
    kept = variances > 1e-5 * variances[0]
    kept[0] = True
    return axes[:, kept] / variances[kept].clamp(min=1e-8).sqrt()


def shared_directions(training: GeneSums, tuning: GeneSums) -> tuple[Tensor, Tensor]:
    """The variances of a typical gene's loadings, largest first, and the directions of the code that they belong to.

    The code was computed from the training molecules, and so agrees with their noise too. Only what the tuning
    molecules repeat is counted.
    """
    weights = 1 / (training.molecules + FULL_SAY) / training.molecules.clamp(min=1)
    ratio = tuning.molecules.sum() / training.molecules.sum()
    agreement = (training.codes * weights).T @ tuning.codes / (ratio * (weights * training.molecules**2).sum())
    variances, directions = _eigh((agreement + agreement.T) / 2)
    # No variance is negative, so the most negative estimate shows how large one gets by chance. Those that are not
    # well above that go to nothing, and strong ones stay as they are.
    chance = 1.5 * variances[-1].clamp(max=0)
    return (variances - chance**2 / variances.clamp(min=1e-9)).clamp(min=1e-5), directions


def prior_variances(sums: GeneSums, variances: Tensor) -> Tensor:
    """Of each loading (genes, dimensions): `variances`, times a scale for each gene by empirical Bayes."""
    scales = variances.new_tensor(GENE_SCALES)[:, None]
    squares = sums.codes**2 / sums.molecules
    spreads = (1 + scale * sums.molecules * variances for scale in scales)
    likelihoods = torch.stack([-(squares / spread + spread.log()).sum(1) / 2 for spread in spreads]).softmax(0)
    gene_scales = torch.empty_like(likelihoods[0])
    for genes in sums.molecules.flatten().argsort(stable=True).chunk(5):
        chances = alike = likelihoods[:, genes]
        for _ in range(10):
            chances = alike * (chances.mean(1, keepdim=True) + 1e-4)
            chances /= chances.sum(0)
        gene_scales[genes] = (chances * scales).sum(0)
    return SHRINK * gene_scales[:, None] * variances


def fit_loadings(codes: Tensor, depths: Tensor, sums: GeneSums, prior: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
    """The most probable loadings (genes, dimensions), and each gene's mean of `exp(loadings @ code)` over molecules.

    `codes` are whitened.
    """
    shares, rare = depths / depths.sum(), sums.molecules.flatten() < FEW_MOLECULES
    loadings, means, tolerance = torch.empty_like(start), torch.empty_like(start[:, 0]), TOLERANCE * len(codes)

    def regress(job: tuple[Tensor, tuple[Tensor, Tensor]]) -> None:
        genes, cells = job
        own = GeneSums(sums.codes[genes], sums.molecules[genes])
        loadings[genes], means[genes] = _regress(*cells, own, prior[genes], start[genes], tolerance)

    kinds = (((~rare).nonzero()[:, 0], (codes, shares)), (rare.nonzero()[:, 0], _sketch(codes, shares)))
    # A job is whole regressions, so that no thread waits for another after each step.
    jobs = [
        (part, cells) for genes, cells in kinds for part in genes.split(JOB_VALUES // len(cells[0]) + 1) if len(part)
    ]
    side_by_side(regress, jobs)
    return loadings, means


def _sketch(codes: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """Fewer weighted cells with the same mean and covariance. Outlying cells, such as rare types, are all kept."""
    if len(codes) <= 2 * SKETCH_CELLS:
        return codes, shares
    chances = shares * (codes.square().mean(1) + 1).square()
    chances = (chances * (SKETCH_CELLS / chances.sum())).clamp(max=1)
    # Systematic sampling along the first direction, which needs no random numbers and covers it evenly.
    order = codes[:, 0].argsort(stable=True)
    kept = order[chances[order].cumsum(0).floor().diff(prepend=chances.new_zeros(1)) > 0]
    weights = shares[kept] / chances[kept]
    weights /= weights.sum()
    centred = codes[kept] - weights @ codes[kept]
    return centred @ _covariance_power(centred, weights, -0.5) @ _covariance_power(codes, shares, 0.5), weights


def _covariance_power(centred: Tensor, weights: Tensor, power: float) -> Tensor:
    variances, axes = _eigh((centred.T * weights) @ centred)
    return (axes * variances.clamp(min=1e-6) ** power) @ axes.T


def _regress(
    codes: Tensor, shares: Tensor, sums: GeneSums, prior: Tensor, start: Tensor, tolerance: float
) -> tuple[Tensor, Tensor]:
    """Each gene takes gradient steps of its own length (Barzilai and Borwein's) until it is done."""
    weighted = functional.pad(codes, (0, 1), value=1) * shares[:, None]
    # In tiles of cells and genes that fit the processor's cache.
    tiles = list(zip(codes.split(1024), weighted.split(1024), strict=True))

    def moments_of(loadings: Tensor) -> Tensor:
        binary = loadings / math.log(2)  # torch computes powers of 2 several times as fast as those of e
        return torch.stack([(binary @ code.T).clamp_(-43, 43).exp2_() @ weight for code, weight in tiles]).sum(0)

    def evaluate(genes: Tensor, loadings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        moments = torch.cat([moments_of(part) for part in loadings.split(TILE_VALUES // len(tiles[0][0]))])
        observed, molecules, mean = sums.codes[genes], sums.molecules[genes], moments[:, -1:]
        pull = loadings / prior[genes]
        objective = _dot(observed - pull / 2, loadings) - molecules * mean.log()
        return objective, observed - molecules * moments[:, :-1] / mean - pull, mean

    loadings, curvature = start.clone(), sums.molecules + 1 / prior
    objective, gradient, mean = evaluate(torch.arange(len(start), device=start.device), loadings)
    lengths = torch.ones_like(mean)
    for _ in range(MAX_STEPS):
        genes = (_dot(gradient, gradient / curvature) > tolerance).nonzero()[:, 0]
        if not len(genes):
            break
        step = lengths[genes] * gradient[genes] / curvature[genes]
        step /= (2 * step.norm(dim=1, keepdim=True)).clamp(min=1)
        new_objective, new_gradient, new_mean = evaluate(genes, loadings[genes] + step)
        change, better = gradient[genes] - new_gradient, new_objective > objective[genes]
        secant = (_dot(step, change) / _dot(change, change / curvature[genes]).clamp(min=1e-20)).clamp(1e-3, 30)
        lengths[genes] = torch.where(better, secant, secant.minimum(lengths[genes] / 2))
        taken = better.flatten()
        genes = genes[taken]
        loadings[genes] += step[taken]
        objective[genes], gradient[genes], mean[genes] = new_objective[taken], new_gradient[taken], new_mean[taken]
    return loadings, mean.flatten()


def expression_axes(loadings: Tensor, molecules: Tensor) -> Tensor:
    """The map (dimensions, dimensions) from codes to points whose distance is the root mean square difference in log
    expression. Longest first. A batch effect that multiplies genes is then the same shift for every type."""
    weights = molecules / (molecules + HALF_SAY)
    weights /= weights.sum()
    centred = loadings - weights @ loadings
    variances, directions = _eigh((centred.T * weights) @ centred)
    return directions * variances.clamp(min=0).sqrt()


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)


def _eigh(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Largest first. It runs on the processor, since not every device has it."""
    values, vectors = torch.linalg.eigh(matrix.cpu().double())
    return values.flip(0).to(matrix), vectors.flip(1).to(matrix)

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from denota.denoising.methods.dca import negative_binomial, zero_inflated
from denota.denoising.methods.default.halving import Halving
from denota.denoising.methods.default.loadings import GeneSums, fit_loadings, shared_directions, whitening


def test_likelihoods_agree_with_scipy():
    counts, means, shapes = torch.tensor([[0.0, 3, 40, 0], [2, 2, 25, 0.01], [5, 5, 0.3, 100]])
    expected = stats.nbinom.logpmf(counts, shapes, shapes / (shapes + means))
    plain = negative_binomial(counts, means.log(), shapes)
    assert_allclose(plain, expected, atol=1e-4)
    inflated = np.log(0.8 * np.exp(expected) + 0.2 * (counts.numpy() == 0))
    assert_allclose(zero_inflated(counts, plain, torch.tensor(0.2).logit()), inflated, atol=1e-4)


def test_halving_is_binomial_and_never_takes_more_than_there_is():
    counts = torch.tensor([0, 1, 7, 200, 0.4, 5000]).repeat(20_000, 1)
    drawn = Halving(torch.Generator().manual_seed(0))(counts)
    assert ((drawn >= 0) & (drawn <= counts)).all()
    assert_allclose(drawn.mean(0), counts[0] / 2, rtol=0.02)
    assert_allclose(drawn.var(0)[:4], counts[0, :4] / 4, rtol=0.05)
    assert set(drawn[:, 4].tolist()) == {0, counts[0, 4].item()}


def planted(scales, genes, seed=0):
    """Whitened codes, depths, and the means of genes whose loadings have these standard deviations."""
    torch.manual_seed(seed)
    codes, depths = torch.randn(400, len(scales)), torch.rand(400) + 0.5
    codes -= depths @ codes / depths.sum()
    codes = codes @ whitening(codes, depths)
    return codes, depths, depths[:, None] * (codes @ (torch.randn(genes, len(scales)) * torch.tensor(scales)).T).exp()


def sums(counts, codes):
    return GeneSums(counts.T @ codes, counts.sum(0)[:, None])


def test_loadings_are_those_of_a_general_optimiser():
    codes, depths, means = planted([1.0, 0.5, 0.1], genes=6)
    counts, prior = torch.poisson(means), torch.full((6, 3), 0.05)
    loadings, _ = fit_loadings(codes, depths, sums(counts, codes), prior, torch.zeros(6, 3))

    def cost(loading, gene):
        logits = codes.double().numpy() @ loading + depths.log().numpy()
        return (loading**2).sum() / 0.1 - counts[:, gene].numpy() @ special.log_softmax(logits)

    best = [optimize.minimize(cost, np.zeros(3), args=(gene,)).x for gene in range(6)]
    assert_allclose(loadings, best, atol=0.02)


def test_only_directions_that_genes_follow_get_a_variance():
    codes, _, means = planted([0.0, 0.2, 0.0, 0.0], genes=1000)
    variances, directions = shared_directions(*(sums(torch.poisson(means * share), codes) for share in (0.8, 0.2)))
    assert variances[0] == pytest.approx(0.04, rel=0.2)
    assert directions[1, 0].abs() > 0.99
    assert variances[1] < 0.001

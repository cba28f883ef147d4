"""The default method's networks and their optimiser, against torch."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from simulated import simulate
from torch.nn import functional

import denota
from denota.annotation.methods.default.gene_ranking import rank_genes
from denota.annotation.methods.default.networks.autoencoder import BATCH, ClassifyingAutoencoder, GeneNoise
from denota.annotation.methods.default.networks.ensemble import Member
from denota.nn.adam import Adam

CELLS, GENES, WIDTH, TYPES = 12, 30, 8, 3
CODES = np.arange(CELLS) % TYPES


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def network(rng):
    return ClassifyingAutoencoder(*map(rng.standard_normal, [GENES, (GENES, WIDTH), WIDTH, (WIDTH, TYPES), TYPES]))


def standardised(roots):
    return functional.normalize(roots) * GENES**0.5 / 2


def in_torch(roots, centre, encoder, bias, classifier, offsets):
    code = functional.layer_norm((standardised(roots) - centre) @ encoder + bias, [WIDTH]).relu()
    return code, code @ classifier + offsets


def tensors(*arrays):
    return [torch.tensor(array, requires_grad=True) for array in arrays]


def test_gradients_agree_with_autograd(network, rng):
    noisy, clean, decoder = rng.random((CELLS, GENES)), rng.random((4, GENES)), rng.standard_normal((GENES, WIDTH))
    centre, *weights, decoding = tensors(*vars(network).values(), decoder)
    code, logits = in_torch(torch.tensor(noisy), centre, *weights)
    error = functional.mse_loss(code[:4] @ decoding.T, standardised(torch.tensor(clean)) - centre)
    expected = torch.autograd.grad(
        functional.cross_entropy(logits, torch.tensor(CODES)) + 10 * error, [*weights, decoding]
    )
    for ours, theirs in zip(network.gradients(decoder, noisy, clean, CODES), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-9)


def test_a_genes_push_is_its_slope_times_its_excess(network, rng):
    roots = standardised(torch.tensor(rng.random((CELLS, GENES)))).requires_grad_()
    logits = in_torch(roots, *tensors(*vars(network).values()))[1]
    slopes = torch.autograd.grad((logits[range(CELLS), CODES] - logits.mean(1)).sum(), roots)[0].numpy()
    roots = roots.detach().numpy()
    assert_allclose(network.pushes(roots, CODES), slopes * (roots - network.centre).clip(min=0), atol=1e-9)


def test_prediction_computes_what_training_did(network, rng):
    roots, arrays = rng.random((CELLS, GENES)), {f"member.{name}": array for name, array in vars(network).items()}
    assert_allclose(Member.load(arrays, "member").encode(roots), network.encode(roots).code, atol=1e-9)


def test_adam_agrees_with_torch_where_a_row_has_gradients_of_one_size(rng):
    ours = [rng.standard_normal(5), rng.standard_normal((5, 3))]
    theirs = tensors(*ours)
    optimiser, oracle = Adam(ours), torch.optim.Adam(theirs, 0.1, betas=(0.9, 0.99))
    for _ in range(20):
        gradients = [rng.standard_normal(5), rng.random((5, 1)) * rng.choice([-1, 1], (5, 3))]
        for tensor, gradient in zip(theirs, gradients, strict=True):
            tensor.grad = torch.tensor(gradient)
        oracle.step()
        optimiser.step(gradients, 0.1)
    for array, tensor in zip(ours, theirs, strict=True):
        assert_allclose(array, tensor.detach(), atol=1e-6)


def test_gene_noise_gives_each_cell_a_spread_up_to_the_most(rng):
    corrupt, ones = GeneNoise(0.8, 2000, rng), np.ones((BATCH, 2000), np.float32)
    first, second = np.log(corrupt(ones)), np.log(corrupt(ones))
    assert np.quantile(first.std(axis=1), [0, 0.5, 1]) == pytest.approx([0, 0.4, 0.8], abs=0.08)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02


def test_two_close_types_get_their_one_gene_among_the_first(rng):
    means = np.full((3, 200), 5.0)
    means[0, :100], means[2, 150] = 50, 25
    codes = np.arange(300) % 3
    counts = csr_matrix(rng.poisson(means[codes]).astype(np.float32))
    assert 150 in rank_genes(counts, codes, 3, 6)


def test_a_device_that_is_not_there_is_refused_though_none_is_used():
    with pytest.raises(denota.DenotaError, match="no device 'cuda:99'"):
        denota.Annotator(device="cuda:99").fit(simulate(80), "cell_type")
    with pytest.raises(denota.DenotaError, match="not one of"):
        denota.Annotator(device="gpu").fit(simulate(80), "cell_type")

import pickle

import numpy as np
import pytest
from droplets import doublets, stacked, tissue
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from sklearn.metrics import average_precision_score

from denota.cells.arithmetic import scaled
from denota.qc.doublets import CALL, fit_doublets

DATA = stacked(tissue(), singlet=tissue(1000).X, doublet=doublets(tissue(seed=1), 70))
PLANTED = (DATA.obs["kind"] == "doublet").to_numpy()


def scores_of(counts, samples=None, **options):
    return fit_doublets(counts, samples, **options)(counts, samples)


@pytest.mark.parametrize(
    ("counts", "options"),
    [
        (DATA.X, {}),
        (DATA.X * np.float32(0.93), {}),
        (scaled(DATA.X, 1e6), {"depth_known": False}),
        (DATA.X, {"samples": np.random.default_rng(0).integers(40, size=DATA.n_obs)}),
    ],
    ids=["whole", "fractional", "normalised", "40 files"],
)
def test_planted_doublets_are_called(counts, options):
    scores = scores_of(counts, **options)
    assert average_precision_score(PLANTED, scores) > 0.95
    assert (scores[PLANTED] > CALL).mean() > 0.85
    assert (scores[~PLANTED] > CALL).mean() < 0.005


@pytest.mark.parametrize("amplitude", [0, 0.3, 1], ids=["one type", "faint continuum", "continuum"])
def test_cells_without_doublets_get_hardly_any_calls(amplitude):
    rng = np.random.default_rng(0)
    waves = rng.normal(size=300) * np.sin(3 * rng.random((1500, 1)) + 6 * rng.random(300))
    profiles = rng.lognormal(0, 1, 300) * np.exp(amplitude * waves)
    means = profiles / profiles.sum(axis=1, keepdims=True) * rng.lognormal(7.5, 0.35, (1500, 1))
    assert (scores_of(csr_matrix(rng.poisson(means).astype(np.float32))) > CALL).mean() < 0.01


def test_a_mixture_of_types_that_never_share_a_sample_is_no_doublet():
    samples = np.r_[np.arange(1000) % 4, np.full(70, 4)]
    assert (scores_of(DATA.X, samples)[PLANTED] > CALL).mean() < 0.1


def test_a_score_depends_on_neither_its_block_nor_its_process():
    scorer = fit_doublets(DATA.X)
    assert_allclose(pickle.loads(pickle.dumps(scorer))(DATA.X[990:1010]), scorer(DATA.X)[990:1010], atol=1e-4)


@pytest.mark.parametrize("counts", [DATA.X[:30], DATA.X[:, :5]], ids=["few cells", "few genes"])
def test_too_little_to_learn_from_gives_no_score_and_says_so(counts):
    scorer = fit_doublets(counts)
    assert not scorer(counts).any()
    assert "not scored" in scorer.warnings[0]

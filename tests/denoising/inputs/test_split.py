import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.sparse import csr_matrix
from simulated import simulate

from denota.denoising.inputs.sampling import has_umis
from denota.denoising.inputs.split import are_umis, as_molecules, split_molecules
from denota.io.reading import open_cells


@pytest.mark.parametrize("scale", [1, 0.37])
def test_the_parts_sum_to_the_block(scale):
    block = simulate().X * np.float32(scale)
    first, second = split_molecules(block, 0.8, np.random.default_rng(0))
    assert_allclose((first + second).toarray(), block.toarray(), rtol=1e-6)
    assert min(first.data.min(), second.data.min()) > 0
    assert first.sum() / block.sum() == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize("count", [1, 6])
def test_a_count_is_divided_binomially(count):
    first, _ = split_molecules(csr_matrix(np.full((200, 200), count, np.float32)), 0.3, np.random.default_rng(0))
    shares = np.bincount(first.toarray().astype(int).ravel()) / 200**2
    assert_allclose(shares, stats.binom.pmf(range(count + 1), count, 0.3), atol=0.01)


def test_the_parts_of_poisson_counts_are_uncorrelated():
    rng = np.random.default_rng(0)
    parts = split_molecules(csr_matrix(rng.poisson(2, (300, 300)).astype(np.float32)), 0.5, rng)
    assert abs(np.corrcoef([part.toarray().ravel() for part in parts])[0, 1]) < 0.015


@pytest.mark.parametrize("depth", [100, 1500, 100_000])
def test_umis_are_recognised_at_any_depth(depth):
    assert are_umis(simulate(depth=depth).X)


@pytest.mark.parametrize("reads_each", [3, 50])
def test_amplified_reads_are_not_umis_and_come_back_to_about_their_molecules(reads_each):
    molecules = simulate(depth=150).X
    reads = molecules.copy()
    reads.data += np.random.default_rng(0).poisson(molecules.data * (reads_each - 1))
    assert not are_umis(reads)
    assert 0.6 < as_molecules(reads).sum() / molecules.sum() < 1.1


def test_fractions_are_not_umis():
    assert not are_umis(simulate().X * 0.9)


@pytest.mark.parametrize(
    ("name", "umis"), [("zeisel_1000g", True), ("worm_neurons", True), ("li_crc_normal_mucosa", False), ("yan", False)]
)
def test_real_data_is_told_apart(shared, name, umis):
    assert has_umis(open_cells(shared / "data" / f"{name}.h5ad")) == umis

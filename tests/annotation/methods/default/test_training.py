"""What training keeps of a reference, and what it must not."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file
from scipy.sparse import csr_matrix
from simulated import simulate

import denota
from denota.annotation.methods.default.format_1 import upgrade
from denota.annotation.methods.default.profiles import shrunken_profiles


def with_only(reference, cells, name="type 0"):
    surplus = np.flatnonzero(reference.obs["cell_type"] == name)[cells:]
    return reference[np.delete(np.arange(reference.n_obs), surplus)].copy()


@pytest.mark.parametrize("cells", [400, 8])
def test_no_array_of_the_file_gives_a_cells_counts_back(tmp_path, cells):
    reference = with_only(simulate(cells), 1)
    model = denota.Annotator(steps=60).fit(reference, "cell_type")
    model.save(tmp_path / "model.denota")
    counts, genes = reference[:, model.genes_].X.toarray(), len(model.genes_)
    for name, array in load_file(tmp_path / "model.denota").items():
        assert array.ndim != 1 or array.dtype == np.uint8 or len(array) < np.count_nonzero(counts) / 2, name
        if genes not in array.shape:
            continue
        for row in np.moveaxis(array, array.shape.index(genes), -1).reshape(-1, genes).astype(float):
            # Whatever its scale, no row rounds to a cell, nor shows which genes a cell has.
            for values in (np.abs(row), np.abs(row) ** (1 / 0.35)):
                guesses = np.rint(values * (counts.sum(axis=1) / max(values.sum(), 1e-12))[:, None])
                assert (guesses == counts).mean(axis=1).max() < 0.6, name
            assert not ((row > 0) == (counts > 0)).all(axis=1).any(), name


def test_the_cells_of_a_type_of_three_are_named():
    query = simulate(400, seed=1)
    table = denota.Annotator().fit(with_only(simulate(400), 3), "cell_type").annotate(query).cells
    assert (table["label"].to_numpy(str) == query.obs["cell_type"].to_numpy(str))[::4].mean() > 0.9


def test_profiles_of_close_sisters_come_nearer_the_truth_than_their_means():
    rng = np.random.default_rng(0)
    truth = np.tile(rng.lognormal(0, 1, 500), (12, 1))
    for code in range(12):
        truth[code, 5 * code : 5 * code + 5] *= 4
    truth /= truth.sum(axis=1, keepdims=True)
    counts = rng.poisson(1000 * np.repeat(truth, 10, axis=0)).astype(np.float32)
    plain = counts.reshape(12, 10, -1).sum(axis=1) / 10_000
    shrunken = shrunken_profiles(csr_matrix(counts), np.repeat(np.arange(12), 10))[0]
    assert np.square(shrunken**0.5 - truth**0.5).sum() < np.square(plain**0.5 - truth**0.5).sum() / 3


def test_the_largest_seed_works():
    query = simulate(40, seed=1)
    table = denota.Annotator(seed=2**32 - 1, steps=60).fit(with_only(simulate(), 3), "cell_type").annotate(query).cells
    assert (table["best_guess"].to_numpy(str) == query.obs["cell_type"].to_numpy(str)).mean() > 0.7


def test_migration_blurs_a_type_of_one_cell():
    released = load_file(Path(__file__).parents[3] / "model" / "data" / "format_1.denota")
    cell = np.random.default_rng(0).poisson(100 * released["type_means"][0]).astype(np.float32)
    released["prior"] = np.sqrt([1, 60, 59], dtype=np.float32)
    released["type_means"][0] = released["states.means"][0] = cell / cell.sum()
    released["type_detected"][0] = cell > 0
    upgraded = upgrade(released)
    for name in ("type_means", "profiles", "states.means", "type_detected"):
        assert (upgraded[name][0] > 0).all()
        assert (np.rint(upgraded[name][0] * cell.sum()) != cell).sum() > 5
        assert_array_equal(upgraded[name][1:], released[name.replace("profiles", "type_means")][1:])

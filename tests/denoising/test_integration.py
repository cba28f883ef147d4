"""The counts keep what sets samples apart, and the embedding loses it."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

import denota
from denota import Denoiser, DenotaWarning
from denota.analysis.neighbours import nearest

GENES, KNOCKED_OUT = 300, 250


def sample(name, types, seed, *, cells=300, effect=0.4, lacks=False):
    """Types with twenty raised genes each, under gene factors that are the sample's own."""
    rng, codes = np.random.default_rng(seed), np.resize(types, cells)
    means = np.random.default_rng(0).lognormal(0, 0.6, GENES) * rng.lognormal(0, effect, GENES)
    means[KNOCKED_OUT] = 0 if lacks else 2
    means = means * np.where(np.arange(GENES) // 20 == codes[:, None], 5, 1) * rng.lognormal(0.5, 0.3, (cells, 1))
    obs = pd.DataFrame({"sample": name, "type": codes}, [f"{name}{row}" for row in range(cells)])
    var = pd.DataFrame(index=[f"GEN{gene}X" for gene in range(GENES)])
    return anndata.AnnData(csr_matrix(rng.poisson(means), dtype=np.float32), obs, var)


def alike(points, values):
    """For each cell, the share of its neighbours that have its value."""
    values = np.asarray(values)
    return (values[nearest(points, 15)[1]] == values[:, None]).mean(axis=1)


@pytest.fixture(scope="module")
def study():
    return anndata.concat([sample("a", [0, 1, 2, 3], 1), sample("b", [0, 1, 2, 4], 2, lacks=True)])


@pytest.fixture(scope="module")
def model(study, tmp_path_factory):
    path = tmp_path_factory.mktemp("integration") / "model.denota"
    Denoiser().fit(study).save(path)
    return denota.load(path)


def test_shared_types_mix_and_a_type_of_one_sample_stays_apart(model, study):
    points, shared = model.embed(study), study.obs["type"] < 3
    assert alike(points, study.obs["sample"])[shared].mean() < 0.6
    assert alike(points, study.obs["type"]).mean() > 0.99
    assert alike(model.embed(study, integrate=False), study.obs["sample"]).mean() > 0.95


def test_samples_are_found_and_a_knocked_out_gene_stays_out(model, study):
    gene = model.transform(study)[:, KNOCKED_OUT]
    assert model.describe()["batches"] == ["a", "b"]
    assert gene[300:].mean() < 0.02 * gene[:300].mean()


def test_a_training_cells_place_depends_on_no_other_cell(model, study):
    assert_allclose(model.embed(study[[5, 400]].copy()), model.embed(study)[[5, 400]], atol=1e-4)


@pytest.mark.parametrize("named", [True, False])
def test_a_saved_model_places_a_new_sample_and_keeps_its_genes(model, study, named):
    new = sample("c", [0, 1, 4], 3, lacks=True)
    given = new if named else anndata.AnnData(new.X, var=new.var)
    points, obs = np.vstack([model.embed(study), model.embed(given)]), pd.concat([study.obs, new.obs])
    assert alike(points, obs["type"]).mean() > 0.99
    assert alike(points, obs["sample"])[600:].mean() < 0.7
    assert model.transform(given)[:, KNOCKED_OUT].mean() < 0.02 * study.X[:300, KNOCKED_OUT].mean()


def test_a_model_of_one_sample_moves_another_but_not_more_of_its_own():
    first, other = sample("a", [0, 1, 2], 1, cells=600), sample("b", [0, 1, 2], 2)
    model = Denoiser().fit(first[:300].copy())
    own = model.embed(first[300:].copy())
    assert_allclose(own, model.embed(first[300:].copy(), integrate=False), atol=1e-5)
    assert alike(np.vstack([own, model.embed(other)]), np.repeat([0, 1], 300)).mean() < 0.65


def test_sorted_populations_are_not_laid_over_each_other():
    adata = anndata.concat([sample("a", [0], 1, effect=0), sample("b", [1], 2, effect=0)])
    with pytest.warns(DenotaWarning, match="leaves 'b' apart"):
        denota.denoise(adata)
    assert alike(adata.obsm["X_denoised"], adata.obs["type"]).min() == 1


def test_samples_can_be_ignored_or_come_from_a_sheet(study):
    assert Denoiser(max_steps=20).fit(study, batch=False).describe()["batches"] == []
    adata, sheet = study.copy(), pd.DataFrame({"sample": ["b", "a"], "run": ["late", "early"]})
    denota.denoise(adata, batch="run", sheet=sheet)
    assert_array_equal(adata.obs["run"], np.repeat(["early", "late"], 300))
    assert adata.uns["denoised"]["params"]["batch"] == "run"


def test_a_small_sample_of_a_large_study_is_among_the_training_cells():
    adata = anndata.concat([sample("a", [0, 1], 1, cells=3000), sample("b", [0, 1], 2, cells=80, lacks=True)])
    gene = Denoiser(max_cells=200).fit(adata).transform(adata, genes=[f"GEN{KNOCKED_OUT}X"])
    assert gene[3000:].mean() < 0.02 * gene[:3000].mean()

import json
import re
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from simulated import simulate
from sklearn.metrics import adjusted_rand_score

import denota
from denota.analysis.compare.components import variable_genes
from denota.analysis.graph import merged
from denota.analysis.layouts import leading_components
from denota.analysis.neighbours import nearest
from denota.cells.arithmetic import scaled
from denota.denoising.evidence.results import Evidence


def smoothed(adata):
    """With neighbour averaging as the denoised layer: the kind of denoising that makes clusters out of noise."""
    counts = adata.X.toarray()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    adata.layers["denoised"] = 1500 * shares[nearest(leading_components(np.sqrt(shares), 10), 10)[1]].mean(axis=1)
    return adata


def significant(comparison):
    return comparison.markers.query("p_adj < 0.05")


@pytest.fixture(scope="module")
def adata():
    return smoothed(simulate())


@pytest.fixture(scope="module")
def by_type(adata):
    return denota.compare(adata, groupby="cell_type")


def test_clusters_and_their_markers_are_the_planted_ones(adata):
    found = denota.compare(adata)
    assert found.clusters.index.equals(adata.obs_names)
    assert found.agreement.query("clustering != 'denoised'")["ari"].min() > 0.95
    assert found.matches.query("clustering == 'denoised_equal'")["jaccard"].min() > 0.9
    genes = significant(found).groupby("grouping", observed=True)["gene"].agg(list).map(set)
    assert genes["original"] == genes["denoised"] == set(adata.var_names[:40])


@pytest.mark.parametrize("shuffle", [False, True])
def test_nothing_is_found_in_cells_of_one_type(shuffle):
    cells = simulate(500, types=1)
    if shuffle:
        cells.X = csr_matrix(np.random.default_rng(0).permuted(cells.X.toarray(), axis=0))
    found = denota.compare(smoothed(cells), resolution=2)
    assert found.clusters.nunique()[["original", "denoised"]].min() > 5
    assert significant(found).empty
    assert "no structure was found" in found.verdict[0]


def test_a_twofold_change_in_a_fifth_of_the_cells_is_found_without_being_told_which():
    cells, rng = simulate(600, types=1, genes=600, depth=3000), np.random.default_rng(0)
    counts = cells.X.toarray()
    counts[:120, 100:130] += simulate(120, types=1, genes=600, depth=3000, seed=1).X[:, 100:130].toarray()
    cells.X = csr_matrix(rng.binomial(counts.astype(int), 0.5), dtype=np.float32)
    genes = set(significant(denota.compare(smoothed(cells)))["gene"])
    assert len(genes & set(cells.var_names[100:130])) >= 24
    assert len(genes - set(cells.var_names[100:130])) <= 2


def test_effects_and_detection_rates_are_those_of_the_matrices(adata, by_type):
    marker = by_type.markers.set_index(["group", "gene"]).loc["type 1", "GEN12X"]
    inside = (adata.obs["cell_type"] == "type 1").to_numpy()
    for matrix, effect in [(adata.X.toarray(), "effect_before"), (adata.layers["denoised"], "effect_after")]:
        level = 1e4 * matrix[:, 12] / matrix.sum(axis=1)
        assert marker[effect] == pytest.approx(
            np.log2((level[inside].mean() + 0.1) / (level[~inside].mean() + 0.1)), 1e-4
        )
    detected = adata.X[:, 12].toarray() > 0
    assert_allclose(
        [marker["pct_in"], marker["pct_out"]], [detected[inside].mean(), detected[~inside].mean()], atol=1e-6
    )


def test_denoised_values_decide_the_status_but_never_the_p_value(adata, by_type):
    forged = adata.copy()
    forged.layers["denoised"][:, 0] = 5
    forged.layers["denoised"][(adata.obs["cell_type"] == "type 0").to_numpy(), 200] *= 10
    markers = denota.compare(forged, groupby="cell_type").markers.query("group == 'type 0'").set_index("gene")
    assert markers["status"][["GEN1X", "GEN0X", "GEN200X"]].tolist() == ["kept", "lost", "denoised_only"]
    assert markers["p_adj"]["GEN200X"] > 0.05
    assert markers["p_adj"]["GEN0X"] == by_type.markers.set_index("gene")["p_adj"]["GEN0X"]


def test_two_named_groups_are_held_against_each_other_alone(adata):
    found = significant(denota.compare(adata, groupby="cell_type", groups=["type 0", "type 2"]))
    assert set(found.query("group == 'type 0' and effect_before > 2")["gene"]) == set(adata.var_names[:10])
    assert set(found.query("group == 'type 2' and effect_before > 2")["gene"]) == set(adata.var_names[20:30])


def test_filters(adata):
    cells = adata.copy()
    counts, first = cells.X.toarray(), (cells.obs["cell_type"] == "type 0").to_numpy()
    counts[~first, 0], counts[:, 50] = 0, 9 * (first & (np.arange(240) < 80))
    cells.X = csr_matrix(counts)

    def genes(**filters):
        return set(significant(denota.compare(cells, groupby="cell_type", **filters))["gene"])

    assert genes(exclusive=True) == {"GEN0X", "GEN50X"}
    assert genes(exclusive=True, min_pct=0.5) == genes(min_diff_pct=0.8) == {"GEN0X"}
    assert "no structure" not in denota.compare(cells, min_effect=50).verdict[0]


@pytest.mark.parametrize("groups", [None, ["0", "1"]])
def test_clusters_of_noise_have_no_markers_under_any_name(groups):
    cells = smoothed(simulate(400, types=1, batches=1))
    cells.obs["condition"] = denota.compare(cells, components=3).clusters["original"]
    assert denota.compare(cells, groupby="condition", groups=groups).differences == 0
    assert denota.compare(cells, groupby="condition", groups=groups, independent=True).differences > 0


def test_two_groups_whose_markers_vary_together_are_tested_with_full_power():
    cells = smoothed(simulate(400, types=2, batches=1))
    counts = cells.X.toarray()
    counts[::2, 107] = np.random.default_rng(0).binomial(counts[::2, 107].astype(int), 0.6)
    cells.X = csr_matrix(counts)
    found = denota.compare(cells, groupby="cell_type")
    assert "GEN107X" in set(significant(found)["gene"]) and "other genes" not in found.methods


def test_donors_are_the_replicates_without_being_named():
    cells, rng = simulate(480, types=1, batches=8), np.random.default_rng(0)
    donors = cells.obs["batch"].cat.codes.to_numpy()
    cells.X = csr_matrix(rng.binomial(cells.X.toarray().astype(int), rng.uniform(0.3, 1, (8, 300))[donors]), dtype="f")
    sheet = pd.DataFrame({"batch": [f"donor{code}" for code in range(8)], "arm": list("abababab")})
    found = denota.compare(smoothed(cells), groupby="arm", sheet=sheet)
    assert found.differences == 0 and found.labels is None
    assert denota.compare(cells, groupby="arm", sheet=sheet, sample=False).differences > 10


def test_a_cluster_number_belongs_to_one_clustering(by_type):
    numbers = [set(by_type.clusters[name]) for name in ("original", "denoised", "original_equal", "denoised_equal")]
    assert len(set.union(*numbers)) == sum(map(len, numbers))


@pytest.mark.parametrize("after", [0.2, 0.5, 0.9])
@pytest.mark.parametrize("bits", [0.0, 0.4])
def test_only_the_first_sentence_judges(by_type, after, bits):
    evidence = Evidence(bits, 0, 0, 0.001, 0.001, 100, 1000, False, pd.DataFrame(), pd.DataFrame())
    agreement = by_type.agreement.assign(ari=np.where(by_type.agreement["clustering"] == "denoised_equal", after, 0.5))
    first, *figures = replace(by_type, evidence=evidence, agreement=agreement).verdict
    assert ("worse" in first) == (after < 0.5)
    assert ("improves" in first) == (after > 0.5 or (after == 0.5 and bits > 0))
    assert not re.search("help|worse|improve", " ".join(figures))


def test_variable_genes_are_scanpys():
    scanpy = pytest.importorskip("scanpy")
    normalised = scaled(simulate(200, genes=3000).X, 1e4)
    cells = anndata.AnnData(normalised.log1p())
    scanpy.pp.highly_variable_genes(cells, n_top_genes=2000)
    assert cells.var["highly_variable"].to_numpy()[variable_genes(normalised)].mean() > 0.995


def test_read_counts_give_p_values_only_for_given_groups():
    reads = simulate(depth=300)
    reads.X.data *= np.random.default_rng(0).geometric(0.02, reads.X.nnz)
    with pytest.warns(denota.DenotaWarning, match="not UMI"):
        found = denota.compare(smoothed(reads))
    assert len(found.markers) > 30
    assert found.markers["p_adj"].isna().all()
    assert len(significant(denota.compare(reads, groupby="cell_type"))) > 30


def test_conditions_without_replicates_get_no_p_values(adata):
    with pytest.warns(denota.DenotaWarning, match="each side needs 2 samples"):
        found = denota.compare(adata, groupby="batch", sample="batch", min_effect=0.1)
    assert found.differences is None
    assert found.markers["p_adj"].isna().all()


def test_cells_outside_the_sample_join_the_clusters_of_their_type(adata):
    found = denota.compare(adata, max_cells=120)
    assert found.clusters["sampled"].sum() == len(found.cells) == 120
    assert any("120 of the 240 cells" in line for line in found.decisions)
    for name in ("original", "denoised", "denoised_equal"):
        assert adjusted_rand_score(adata.obs["cell_type"], found.clusters[name]) > 0.95


def test_awkward_input(adata):
    """Empty cells, repeated names, a column named as a clustering is, and a denoised layer without any structure."""
    cells = adata[:60].copy()
    cells.X = csr_matrix(cells.X.toarray() * (np.arange(60) > 2)[:, None])
    cells.layers["denoised"][:] = 1
    cells.obs["original"] = cells.obs["cell_type"].where(np.arange(60) > 5)
    cells.obs.index, cells.var.index = ["same"] * 60, [*cells.var_names[:-1], cells.var_names[0]]
    found = denota.compare(cells, groupby="original", labels="original", layout="pca")
    assert set(found.markers["status"]) == {"lost"}
    assert found.agreement.set_index(["against", "clustering"])["ari"]["original (given)", "original"] > 0.3
    assert np.isfinite(found.layouts[["x", "y"]]).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["a", "b"]}, "`groupby=`"),
        ({"groupby": "cell_type", "groups": ["type 0", "type 9"]}, "It has: 'type 0'"),
        ({"groupby": "cell_type", "groups": ["type 0", "type 0"]}, "two different"),
        ({"sample": "donor"}, "no column 'donor'"),
        ({"color": "donor"}, "`color=`"),
        ({"min_pct": 50}, "from 0 to 1"),
        ({"resolution": 0}, "`resolution=`"),
        ({"max_cells": 3}, "`max_cells=`"),
        ({"genes": "CD3E"}, "has no 'CD3E'"),
        ({"cluster_on": "genes"}, "`cluster_on=`"),
        ({"layout": "phate"}, "no layout"),
        ({"layer": "denoised"}, "observed counts"),
        ({"groupby": ["cell_type"]}, "one column"),
        ({"groupby": "cell_type", "groups": "type 1"}, "not 'type 1'"),
    ],
)
def test_mistakes_are_explained(adata, options, message):
    with pytest.raises(denota.DenotaError, match=message):
        denota.compare(adata, **options)


def test_the_command_denoises_first_and_writes_its_tables(cli, tmp_path):
    (cells := simulate()).write_h5ad(tmp_path / "cells.h5ad")
    arguments = "compare", tmp_path / "cells.h5ad", "-o", tmp_path / "out", "--no-report"
    assert cli(*arguments, "--groupby", "cell_type", "--groups", "type 0", "type 1", "--layout", "pca").status == 0
    clusters, markers = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("clusters", "markers"))
    assert list(clusters)[:3] == ["barcode", "original", "denoised"]
    assert clusters["barcode"].tolist() == list(cells.obs_names)
    assert adjusted_rand_score(cells.obs["cell_type"], clusters["denoised_equal"]) > 0.95
    assert list(markers)[:6] == ["grouping", "group", "gene", "effect_before", "effect_after", "p_adj"]
    assert set(markers.query("status == 'kept' and p_adj < 0.05 and effect_after > 2")["gene"]) == set(
        cells.var_names[:20]
    )
    assert len(pd.read_csv(tmp_path / "out" / "layouts.csv")) == 2 * cells.n_obs
    assert json.loads((tmp_path / "out" / "run.json").read_text())["results"]["evidence"]["helps"]
    assert cli(*arguments).status == 2


def test_a_denoised_file_gives_the_same_as_denoising_now(tmp_path):
    cells = simulate()
    now = denota.compare(cells, groupby="cell_type", batch="batch", max_cells=150)
    denota.denoise(cells, batch="batch")
    cells.write_h5ad(tmp_path / "denoised.h5ad")
    stored = denota.compare(tmp_path / "denoised.h5ad", groupby="cell_type", max_cells=150)
    assert "read from the layer" in stored.methods
    assert stored.evidence.verdict == now.evidence.verdict
    pd.testing.assert_frame_equal(stored.markers, now.markers, atol=1e-4)


def test_a_layer_of_a_few_genes_is_not_taken_for_the_loss_of_the_others():
    cells = simulate()
    denota.denoise(cells, genes=["GEN1X", "GEN2X"])
    found = denota.compare(cells, groupby="cell_type")
    assert set(significant(found).query("effect_before > 2")["status"]) == {"kept"}


def test_blood_has_its_known_markers(shared):
    cells = anndata.read_h5ad(shared / "data" / "pbmc3k.h5ad")
    cells.layers["denoised"] = cells.X
    found = denota.compare(cells)
    markers = significant(found).query("grouping == 'original'")
    for gene, kind in {"MS4A1": "B", "LYZ": "CD14 Mono", "NKG7": "NK", "PPBP": "Platelet"}.items():
        cluster = found.clusters["original"][cells.obs["cell_type"] == kind].mode()[0]
        assert gene in set(markers["gene"][markers["group"] == cluster])


@pytest.fixture(scope="module")
def denoised():
    adata = simulate(depth=400)
    denota.denoise(adata, key_added="dn")
    return adata


def test_the_denoised_side_is_the_embedding_or_on_request_its_components(denoised):
    assert_allclose(denota.compare(denoised, key="dn").scores["denoised"], denoised.obsm["X_dn"])
    scores = denota.compare(denoised, key="dn", cluster_on="components", components=5).scores["denoised"]
    logs = np.log1p(
        denoised.layers["dn"] / denoised.layers["dn"].sum(1, keepdims=True) * np.median(denoised.X.sum(1).A1)
    )
    assert_allclose(abs(scores[:, :3]), abs(leading_components(logs, 3)), atol=0.02)


def test_chosen_genes_come_observed_and_denoised_with_their_flag(denoised):
    with pytest.warns(denota.DenotaWarning, match="do not support the denoised values of 'GEN200X'"):
        genes = denota.compare(denoised, key="dn", genes=["GEN200X", "GEN3X"]).genes.set_index("gene")
    for name, matrix in {"original": denoised.X.toarray(), "denoised": denoised.layers["dn"]}.items():
        assert_allclose(genes.loc["GEN3X", name], 1e4 * matrix[:, 3] / matrix.sum(axis=1), rtol=1e-3)
    assert genes.loc["GEN3X", "denoised_supported"].all() and not genes.loc["GEN200X", "denoised_supported"].any()


@pytest.mark.parametrize("change", [lambda values: values, np.log1p])
def test_denoised_values_never_pass_for_observed_ones(denoised, change):
    adata = anndata.AnnData(change(denoised.layers["dn"]), denoised.obs, denoised.var)
    for work in (denota.compare, denota.denoise):
        with pytest.raises(denota.DenotaError, match="no zeros"):
            work(adata)


def test_a_layer_that_was_logged_for_plotting_gives_the_same_effects(denoised):
    adata, before = denoised.copy(), denota.compare(denoised, groupby="cell_type", key="dn")
    adata.layers["dn"] = np.log1p(1e4 * adata.layers["dn"] / adata.layers["dn"].sum(axis=1, keepdims=True))
    after = denota.compare(adata, groupby="cell_type", key="dn")
    assert_allclose(after.markers["effect_after"], before.markers["effect_after"], atol=1e-3)
    adata.layers["dn"] -= 5
    assert "negative or missing" in " ".join(denota.compare(adata, groupby="cell_type", key="dn").decisions)


def test_stored_evidence_holds_only_for_the_cells_that_it_was_measured_on(denoised):
    adata = denoised.copy()
    adata.var = adata.var[[]]
    assert denota.compare(adata, key="dn").evidence.helps
    assert denota.compare(adata[::4].copy(), key="dn").evidence is None


def test_the_halves_of_a_large_cluster_are_joined_before_small_distant_ones():
    places = np.repeat([0.0, 1, 10, 20], [50, 40, 3, 2])[:, None]
    joined = merged(pd.Categorical(places.ravel()), places, 3)
    assert joined.tolist() == ["0"] * 90 + ["1"] * 3 + ["2"] * 2


def test_the_equal_number_is_at_most_that_of_the_known_types(adata):
    found = denota.compare(adata, resolution=4).clusters
    assert min(found["original"].nunique(), found["denoised"].nunique()) > 4
    for name in ("original_equal", "denoised_equal"):
        assert adjusted_rand_score(adata.obs["cell_type"], found[name]) > 0.95

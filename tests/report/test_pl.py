from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgb
from matplotlib.text import Text
from numpy.testing import assert_allclose
from simulated import simulate

import denota
from denota import pl
from denota.report.style import PALETTE


@pytest.fixture(autouse=True)
def headless():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def points(axes):
    return sum(len(collection.get_offsets()) for collection in axes.collections)


def legend_colours(figure):
    legend = figure.legends[0]
    pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {text.get_text().split("  ", 1)[1]: to_hex(handle.get_color()) for text, handle in pairs}


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_when_the_user_draws_the_figure(results):
    figure = pl.confusion(results.audit)
    figure.draw_without_rendering()  # mathtext would raise on the unknown command in one of the names
    assert set(results.names) <= texts(figure)


def test_a_type_has_one_colour_in_every_figure(results):
    colours = legend_colours(pl.embedding(results.annotation, layout="pca"))
    assert len(set(colours.values())) == 5
    del colours["Unknown"]
    assert legend_colours(pl.true_and_predicted(results.evaluation, layout="pca")) == colours
    assert legend_colours(pl.before_after(results.comparison, "cell_type", layout="pca")) == colours
    for axes in (pl.types(results.annotation).axes[0], pl.recall(results.audit).axes[0]):
        bars = zip(axes.get_yticklabels(), axes.patches, strict=True)
        assert colours.items() <= {name.get_text(): to_hex(bar.get_facecolor()) for name, bar in bars}.items()


def test_sixty_colours_stay_apart_for_a_deuteranope():
    # Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
    deuteranopia = np.array([[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]])
    seen = np.clip(np.array([to_rgb(colour) for colour in PALETTE]) ** 2.2 @ deuteranopia.T, 0, 1) ** (1 / 2.2)
    assert len(seen) == 60
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 0.04
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen[:8], 2)) > 0.15


def test_the_map_keeps_types_apart(results):
    from denota.analysis.neighbours import nearest
    from denota.report.annotation import mapped_cells

    cells, _ = mapped_cells(results.annotation)
    neighbours = nearest(cells[["layout_1", "layout_2"]].to_numpy(), 1)[1].ravel()
    assert (cells["best_guess"].to_numpy()[neighbours] == cells["best_guess"]).mean() > 0.95


def test_an_annotated_anndata_can_be_drawn_by_any_column():
    adata = simulate(80, seed=1)
    adata.obs = adata.obs.assign(barcode="own", donor=np.arange(80) % 2, x=np.linspace(0, 1, 80))
    denota.annotate(adata, denota.Annotator("logistic").fit(simulate(), "cell_type"))
    figure = pl.embedding(adata, ["label", "donor", "x"], layout="pca")
    assert [points(axes) for axes in figure.axes[:3]] == [80, 80, 80]
    assert {"50%", "40 cells"} <= texts(pl.composition(adata, "donor"))
    assert sum(bar.get_width() for bar in pl.types(adata).axes[0].patches) == 80
    with pytest.raises(denota.DenotaError, match="no column 'tissue'"):
        pl.embedding(adata, "tissue")
    with pytest.raises(denota.DenotaError, match=r"denota\.annotate"):
        pl.embedding(simulate(10))


def test_accuracy_by_data_set_and_autoencoder_against_pca(results):
    summary = results.evaluation.summary.assign(accuracy=[0.9, 0.7]).set_axis(["lider", "pca-mlp"])
    first = replace(results.evaluation, summary=summary, name="first")
    second = replace(first, summary=summary.assign(accuracy=[0.5, 0.6]), name="second")
    for figure in (pl.accuracy([first, second]), pl.autoencoder_against_pca([first, second])):
        assert [dots.get_offsets()[:, 0].tolist() for dots in figure.axes[0].collections] == [[0.9, 0.5], [0.7, 0.6]]
    assert [bar.get_width() for bar in pl.autoencoder_against_pca(first).axes[0].patches] == [0.9, 0.7]
    with pytest.raises(denota.DenotaError, match="lider"):
        pl.autoencoder_against_pca(results.evaluation)


def test_figures_of_denoising_and_comparison_draw_their_numbers(results):
    comparison = results.comparison
    assert [bar.get_width() for bar in pl.held_out_gain(comparison).axes[0].patches] == [0.4, 0.3, 0.1]
    assert points(pl.gene_gains(results.evidence).axes[0]) == 40
    assert pl.training_curves(comparison).axes[0].lines[1].get_ydata().tolist() == [3, 2]
    assert points(pl.effects(comparison).axes[0]) == len(comparison.markers.query("p_adj < 0.05"))
    assert comparison.markers["gene"].iloc[0] in texts(pl.markers(comparison))
    assert_allclose(
        [bar.get_width() for bar in pl.agreement(comparison).axes[0].patches], comparison.agreement["ari"][2:]
    )
    assert_allclose(np.diag(pl.cluster_overlap(comparison).axes[0].images[0].get_array()), 1, atol=0.1)
    assert_allclose(
        pl.components(comparison).axes[0].lines[0].get_ydata(), 100 * comparison.components["variance"][:30]
    )


def test_figures_follow_an_annotated_object_that_was_edited():
    adata = simulate(seed=1)
    adata.obs["status"] = adata.obs["batch"]
    denota.annotate(adata, denota.Annotator().fit(simulate(), "cell_type"), groupby="status")
    shown = texts(pl.composition(adata[adata.obs["batch"] == "donor0"]))
    assert "donor0" in shown
    assert not {"donor1", "ok"} & shown
    with pytest.raises(denota.DenotaError, match="from Comparison, not from AnnData"):
        pl.effects(adata)


def test_figures_of_a_contrast_draw_its_numbers(results):
    contrast, label = results.contrast, results.names[1]
    grey, raised, lowered = pl.volcano(contrast, label).axes[0].lines[:3]
    assert_allclose([np.median(side.get_xdata()) for side in (grey, raised, lowered)], [0, 2, -2], atol=0.3)
    treated = contrast.shares.query("condition == 'stim'")
    assert_allclose(pl.abundance(contrast).axes[0].lines[0].get_xdata(), treated["share"])
    shared, own = ({name.get_text() for name in axes.get_xticklabels()} for axes in pl.responses(contrast).axes[:2])
    assert "GEN100X" in shared - own
    assert "GEN105X" in own - shared

"""What the pages say. test_browsers.py has what they do."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from simulated import simulate

import denota
from denota.annotation.prediction import SURE
from denota.io.reading import open_cells
from denota.qc.doublets import CALL
from denota.report import annotation, comparison, contrast, denoising, evaluation
from denota.report.annotation import text
from denota.report.charts.marks import LETTER_WIDTH, LINE_HEIGHT, free_places
from denota.report.maps import MAP_CELLS, CellMap, Panel
from denota.report.page import Page
from denota.report.plot import Plot
from denota.report.style import GREY, LONGEST_NAME, shortened, shown


def test_marks_on_one_spot_do_not_cover_each_other():
    names = [f"type {number}" for number in range(20)]
    cells = pd.DataFrame({"label": [*names, "far"], "layout_1": [0.0] * 20 + [9], "layout_2": 0.0})
    figure = Figure()
    Plot("", "", "", cells, CellMap(cells, [Panel("", "label")], "UMAP")).draw(figure).draw_without_rendering()
    boxes = [mark.get_bbox_patch().get_window_extent() for mark in figure.axes[0].texts]
    assert len(boxes) == 21
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_the_line_to_a_mark_does_not_run_under_its_neighbour():
    anchors = np.array([[100.0, 100], [104, 105]])
    first, second = free_places(["macrophage", "mast"], anchors, [240, 240])
    half = [len("macrophage") * LETTER_WIDTH / 2, LINE_HEIGHT / 2]
    assert not (np.abs(np.linspace(anchors[1], second, 20) - first) < half).all(axis=1).any()


def test_shortened_names_stay_distinct():
    twins = [f"naive thymus-derived {marker}-positive, alpha-beta T cell" for marker in ("CD4", "CD8")]
    unspaced = [f"{'x' * 30}{number}{'y' * 30}" for number in (1, 2)]
    short = shortened([*twins, *unspaced])
    assert len(set(short.values())) == 4
    assert max(map(len, short.values())) <= LONGEST_NAME
    assert ["CD4" in short[twins[0]], "CD8" in short[twins[1]]] == [True, True]
    assert "natural killer" in shown("CD16-positive, CD56-dim natural killer cell, human")


def test_methods_that_the_same_cells_cannot_tell_apart_are_a_tie(results):
    cells, runner_up = results.evaluation.cells.copy(), results.evaluation.summary.index[1]
    cells["predicted"] = cells["true"]
    assert "a tie" in evaluation.verdict(replace(results.evaluation, cells=cells))[0]
    cells.loc[cells.index[cells["method"] == runner_up][:10], "predicted"] = None
    assert "does best" in evaluation.verdict(replace(results.evaluation, cells=cells))[0]


def test_the_methods_cite_their_sources(reports):
    cited = {
        "annotate": ["Tang et al. 2023", "PeerJ 11:e15862", str(SURE)],
        "contrast": ["Genome Biol 15:R29"],
        "evaluate": ["Psychometrika 12"],
        "compare": ["arXiv:1802.03426", "bioRxiv 786269"],
    }
    for command, facts in cited.items():
        assert all(fact in (reports / f"{command}.report.html").read_text("utf-8") for fact in facts)


@pytest.mark.parametrize(
    ("method", "provenance", "wording"),
    [
        ("markers", {"reference": "general", "first_look": True}, "with denota's built-in model"),
        ("markers", {"reference": "mine.csv"}, "by scoring the marker genes of 4 types (mine.csv)"),
        ("celltypist", {"file": "Immune_All_Low.pkl"}, "from Immune_All_Low.pkl (4 types), with a CellTypist model"),
        ("denota", {"reference": "bulk.csv", "simulated": True, "cells_per_type": {"A": 9}}, "cells simulated from"),
    ],
)
def test_the_methods_say_where_the_labels_came_from(results, method, provenance, wording):
    result = replace(results.annotation, provenance=provenance, cells=results.annotation.cells.assign(doublet_score=0))
    paragraph = text.methods(result, method, None)
    assert wording in paragraph
    assert f"called above {CALL}" in paragraph


def test_the_verdict_opens_with_one_sentence_on_the_fit(results):
    misfit = text.verdict(replace(results.annotation, verdict="It does not fit. Choose another."))
    assert misfit[:2] == ["It does not fit.", "Choose another."]
    assert "8 novel (1 group)" in misfit[2]
    assert "cannot tell whether the reference fits" in text.verdict(replace(results.annotation, verdict=""))[0]


def test_a_page_names_its_inputs_without_their_folders(write, tmp_path):
    home = tmp_path / "private"
    first, second, model = home / "A" / "outs", home / "B" / "outs", home / "models" / "lung.denota"
    page = write(
        Page("Title", ["It does not fit."], [], f"From {model}."),
        tmp_path,
        inputs=[str(first), str(second), str(model)],
        settings={"model": str(model), "training": {"references": (first,), "orthologs": home / "mouse.csv"}},
        decisions=[f"{first / 'matrix.h5'}: reading counts."],
        warnings=[f"{second} is shallow.", "It does not fit."],
    ).read_text()
    assert "private" not in page
    assert f"{Path('A/outs')}, {Path('B/outs')}, lung.denota" in page
    assert all(setting in page for setting in (f"references={Path('A/outs')}<", "orthologs=mouse.csv<"))
    assert page.count("It does not fit.") == 1


def test_a_type_has_one_colour_and_number_at_every_level():
    cells = simulate(120)
    cells.obs["cell_type"] = cells.obs["cell_type"].cat.rename_categories(lambda name: f"{name} with a very long name")
    cells.obs["class"] = np.where(cells.obs["cell_type"].cat.codes < 2, "a class with a very long name", "other")
    result = denota.Annotator("logistic").fit(cells, "cell_type", levels=["class"]).annotate(cells)
    result.cells.loc[result.cells.index[:5], "label"] = broader = "a class with a very long name"
    page = annotation.page(result, "logistic", 0)
    types, level = page.overview[0], next(part for part in page.parts if "level" in part.title)
    assert types.colours[broader] == level.colours[broader]
    assert types.prefixes[broader] == level.prefixes[broader] != ""
    assert f"broader label, such as {broader!r}" in types.caption


def test_the_empty_droplets_of_a_raw_matrix_swamp_neither_the_shares_nor_the_map(results):
    raw = results.make_annotation(["A", "B"], 600)
    raw.cells.loc[raw.cells.index[:500], ["label", "status"]] = ["Unknown", "low_counts"]
    page = annotation.page(raw, "denota", 0, open_cells(simulate(600)))
    types, drawn = page.overview
    assert "leaves out 500 barcodes" in page.verdict[1]
    assert types.rows.set_index("type")["share"]["A"] == 0.5
    assert list(drawn.table["barcode"]) == list(raw.cells.index[500:])


def test_a_legend_has_short_names_beside_longer_ones():
    cells = pd.DataFrame({"label": ["NK", "monocyte"], "layout_1": [0.0, 1], "layout_2": 0.0})
    legend = Plot("", "", "", cells, CellMap(cells, [Panel("", "label")], "UMAP")).draw(Figure()).legends[0]
    assert {name.get_text() for name in legend.get_texts()} == {"NK", "monocyte"}


def test_no_table_gives_unknown_cells_a_confidence(reports):
    for name in ("composition", "types", "cells_label"):
        table = pd.read_csv(reports / "annotate.report_figures" / f"{name}.csv").set_index("label")
        assert table.filter(like="confidence").loc[["Unknown"]].isna().all(axis=None)


def test_in_a_comparison_only_clusters_have_numbers(results):
    cells = results.comparison.cells.assign(long=lambda cells: "a very long name of " + cells["cell_type"].astype(str))
    compared = replace(results.comparison, cells=cells)
    figure = comparison.before_after(compared, comparison.places(compared, "pca", 0), "pca", "long").draw(Figure())
    assert {mark.get_text() for mark in figure.axes[0].texts} == set("abcd")


def test_the_same_cells_lie_on_the_same_side_before_and_after(results):
    scores = results.comparison.scores["original"]
    mirrored = replace(results.comparison, scores={"original": scores, "denoised": -scores})
    placed = comparison.places(mirrored, "umap", 0)
    assert all(placed[f"{axis}_original"].corr(placed[f"{axis}_denoised"]) > 0.8 for axis in "xy")


def test_a_gene_has_one_colour_scale_before_and_after(results):
    barcodes = results.comparison.cells.index
    genes = pd.DataFrame({"gene": "G", "barcode": barcodes, "original": np.arange(120) % 9 * 10.0, "denoised": 2.0})
    compared = replace(results.comparison, genes=genes)
    figure = comparison.gene_map(compared, comparison.places(compared, "pca", 0), "pca", "G").draw(Figure())
    assert [scale.get_xlim() for scale in figure.axes[2:]] == [(0, pytest.approx(np.log(81), abs=0.01))] * 2


def test_a_legend_names_each_kind_once(results):
    legend = denoising.gene_gains(results.evidence).draw(Figure()).legends[0]
    assert [name.get_text() for name in legend.get_texts()] == ["Supported", "Not supported"]


def test_a_contrast_shows_no_finding_where_it_tested_nothing(results):
    untested, result = results.names[0], results.contrast
    page = contrast.page(replace(result, genes=result.genes[result.genes["label"] != untested]))
    assert list(page.parts[0].rows.query("up.isna()")["label"]) == [untested]
    points = contrast.volcanoes(result).chart.genes
    assert points.query("found")["height"].min() > points.query("not found")["height"].max()


def test_unknown_is_grey_in_a_contrast(results):
    renamed = {name: getattr(results.contrast, name).astype({"label": str}) for name in ("abundance", "shares")}
    renamed = {name: table.replace({"label": {results.names[0]: "Unknown"}}) for name, table in renamed.items()}
    legend = contrast.composition(replace(results.contrast, **renamed)).draw(Figure()).legends[0]
    names = [name.get_text() for name in legend.get_texts()]
    assert to_hex(legend.legend_handles[names.index("Unknown")].get_facecolor()) == GREY.lower()


def test_data_without_mitochondrial_genes_is_not_called_free_of_them(cli, tmp_path):
    simulate(120).write_h5ad(tmp_path / "cells.h5ad")
    cli("qc", tmp_path / "cells.h5ad", "-o", tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "no counts of mitochondrial genes" in page
    assert "% mitochondrial" not in page


def test_verdicts_and_tables_hold_the_results(reports):
    assert "68 of 80 cells (85.0%)" in (reports / "annotate.report.html").read_text("utf-8")
    assert "87.5% on 80 held-out cells" in (reports / "train.report.html").read_text("utf-8")
    assert pd.read_csv(reports / "annotate.report_figures" / "types.csv").set_index("label")["cells"]["Unknown"] == 8
    assert pd.read_csv(reports / "evaluate.report_figures" / "confusion.csv")["cells"].sum() == 120
    assert all(path.read_bytes().startswith(b"%PDF") for path in reports.glob("*/*.pdf"))


def test_one_cell_without_an_embedding_or_a_novelty_has_a_report(results, write, tmp_path):
    one = results.make_annotation(["B"], 1)
    bare = replace(one, cells=one.cells.assign(novelty=float("nan")), embedding=None, composition=None)
    write(annotation.page(replace(bare, marker_expression=None, expected_accuracy=None), "denota", 0), tmp_path)
    assert "1 of 1 cell (100.0%)" in (tmp_path / "report.html").read_text("utf-8")


def test_a_map_of_many_cells_is_a_bounded_sample_that_keeps_rare_types_and_statuses(results):
    many = results.make_annotation(["A", "B"], 50_000)
    many.cells.iloc[:4, 0] = "rare"
    many.cells.loc[many.cells.index[10:13], "status"] = "doublet"
    cells, _ = annotation.mapped_cells(many, "pca")
    assert len(cells) == MAP_CELLS
    assert (cells["label"] == "rare").sum() == 4
    assert (cells["status"] == "doublet").sum() == 3

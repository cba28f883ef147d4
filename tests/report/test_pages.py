import shutil
from collections import Counter
from dataclasses import replace
from itertools import combinations

import pandas as pd
import pytest
from matplotlib.figure import Figure
from simulated import simulate

from denota.annotation.prediction import SURE
from denota.io.reading import open_cells
from denota.report import annotation, comparison, contrast, denoising, evaluation, training
from denota.report.maps import MAP_CELLS, CellMap, Panel
from denota.report.page import Page, Table
from denota.report.plot import Plot
from denota.report.style import shortened

COMMANDS = ["annotate", "train", "denoise", "compare", "evaluate", "contrast"]
DIMMED = "rgb(238, 238, 238)"
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def write(page, folder, prefix=""):
    record = {"version": "1.2", "seed": 0, "inputs": ["<b>cells"], "settings": {"layer": "<i>"}, "results": {}}
    record |= {"warnings": [], "decisions": [], "libraries": {"torch": "2.5"}}
    page.write(folder / f"{prefix}report.html", folder / f"{prefix}report_figures", record)


@pytest.fixture(scope="module")
def reports(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    drivers = pd.DataFrame({"type": results.names, "gene": results.names, "weight": 1.0})
    sizes = dict.fromkeys(results.names, 20)
    write(annotation.page(results.annotation, "denota", 0, open_cells(simulate(80))), folder, "annotate.")
    write(training.page(results.audit, drivers, sizes, "denota"), folder, "train.")
    write(denoising.page(results.evidence, "denota"), folder, "denoise.")
    write(comparison.page(results.comparison, 0), folder, "compare.")
    write(evaluation.page(results.evaluation, 0), folder, "evaluate.")
    write(contrast.page(results.contrast), folder, "contrast.")
    return folder


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    """The system's Chromium, and Playwright's own Firefox (`playwright install firefox`), as it drives no other."""
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        engine = getattr(playwright, request.param)
        is_chromium = request.param == "chromium"
        if not (path := shutil.which("chromium" if is_chromium else engine.executable_path)):
            pytest.skip(f"{request.param} is not installed")
        launched = engine.launch(executable_path=path, args=OFFLINE if is_chromium else [])
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, reports):
    """Open a report, and fail afterwards on any console error and any request but that for the file itself."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1366, "height": 768}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.endswith("report.html") or faults.append(request.url))

    def open_report(command):
        page.goto((reports / f"{command}.report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


@pytest.mark.parametrize("command", COMMANDS)
def test_a_report_opens_offline_and_shows_names_as_text(visit, reports, command):
    page = visit(command)
    text = page.inner_text("body")
    assert "<script>" in text
    assert "$x_1$" in text
    assert page.locator("img, b").count() == 0
    assert page.locator("section").first.get_attribute("id") == "verdict"
    links = page.eval_on_selector_all(".tools a", "links => links.map(link => link.getAttribute('href'))")
    assert sorted(reports / link for link in links) == sorted((reports / f"{command}.report_figures").glob("*.pdf"))
    assert len(links) == page.locator("figure").count()
    for media, width in [("screen", 390), ("print", 688)]:  # a phone, and A4 within its margins
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def fills(panel):
    """How many of a panel's cells have each colour."""
    return Counter(panel.locator(".dots use").evaluate_all("dots => dots.map(dot => getComputedStyle(dot).fill)"))


def hover_over(page, dot):
    box = dot.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.inner_text("#hover")


def test_the_first_screen_has_the_verdict_and_every_type(visit, results):
    page = visit("annotate")
    assert page.inner_text("#verdict").startswith("The reference fits.")
    rows = page.locator("#overview tbody tr").all()
    assert {row.locator("td").first.inner_text() for row in rows} == {*results.names, "Unknown"}
    assert rows[-1].inner_text().split() == ["Unknown", "8", "10.0%", "0.0%"]
    for part in (rows[-1], page.locator(".canvas").first):
        box = part.bounding_box()
        assert box["y"] + box["height"] <= 768


def test_a_selected_type_stays_visible_in_every_panel_and_colouring(visit):
    page = visit("annotate")
    page.locator("#overview td .key", has_text="</script>").click()
    page.select_option("select", label="Confidence")
    assert page.locator(".panel").count() == 3
    for panel in page.locator(".panel").all():
        assert fills(panel)[DIMMED] == 60
    assert "label: </script>" in hover_over(page, page.locator(".dots").first.locator("use").last)
    page.locator("#overview td .key", has_text="</script>").click()
    assert DIMMED not in fills(page.locator(".panel").first)


def test_hover_names_the_alternatives_and_gives_an_unknown_cell_no_confidence(visit):
    page = visit("annotate")
    page.locator("td .key", has_text="ambiguous").click()
    assert "plausible: <script> | $x_1$" in hover_over(page, page.locator(".selected").first)
    page.locator("td .key", has_text="novel 1").click()
    assert page.locator("select option:checked").inner_text() == "Novel group"
    assert page.locator("[data-mark]:visible", has_text="novel 1").count() == 1
    text = hover_over(page, page.locator(".selected").first)
    assert "label: Unknown" in text
    assert "confidence" not in text


def test_a_map_is_coloured_by_a_gene(visit):
    page = visit("annotate")
    page.get_by_label("Search for a gene").fill("gen3x")
    page.get_by_text("GEN3X, log1p").wait_for()
    brightest = page.locator(".dots").first.locator("use").last
    assert "best guess: <script>" in hover_over(page, brightest)
    page.get_by_label("Search for a gene").fill("absent")
    page.keyboard.press("Enter")
    page.get_by_text("absent is not among").wait_for()


def test_dragging_zooms_and_a_double_click_goes_back(visit):
    page = visit("annotate")
    canvas, dots = page.locator(".canvas").first, page.locator(".dots").first
    box, width = canvas.bounding_box(), dots.bounding_box()["width"]
    page.mouse.move(box["x"] + 50, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 150, box["y"] + 150, steps=3)
    page.mouse.up()
    assert dots.bounding_box()["width"] > 3 * width
    canvas.dblclick()
    assert dots.bounding_box()["width"] == pytest.approx(width, abs=1)


def test_a_page_sent_alone_searches_and_saves_all_rows_of_a_table(browser, tmp_path):
    rows = pd.DataFrame({"name": [f"row{number}" for number in range(499)] + ["=<b>last"], "value": range(500)})
    write(Page("Title", ["Verdict."], [Table("Rows", "", rows)], ""), tmp_path)
    shutil.rmtree(tmp_path / "report_figures")
    with browser.new_page(offline=True) as page:
        page.goto((tmp_path / "report.html").as_uri())
        page.get_by_label("Search Rows").fill("LAST")
        page.get_by_text("1 of 500 rows match").wait_for()
        assert page.inner_text("tbody").split() == ["=<b>last", "499"]
        with page.expect_download() as download:
            page.get_by_text("Save table").click()
        assert list(pd.read_csv(download.value.path())["name"]) == [*rows["name"][:-1], "'=<b>last"]


def test_marks_on_one_spot_do_not_cover_each_other():
    names = [f"type {number}" for number in range(20)]
    cells = pd.DataFrame({"label": [*names, "far"], "layout_1": [0.0] * 20 + [9], "layout_2": 0.0})
    figure = Figure()
    Plot("", "", "", cells, CellMap(cells, [Panel("", "label")], "UMAP")).draw(figure).draw_without_rendering()
    boxes = [mark.get_bbox_patch().get_window_extent() for mark in figure.axes[0].texts]
    assert len(boxes) == 21
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_shortened_names_stay_distinct():
    twins = [f"naive thymus-derived {marker}-positive, alpha-beta T cell" for marker in ("CD4", "CD8")]
    unspaced = [f"{'x' * 30}{number}{'y' * 30}" for number in (1, 2)]
    short = shortened([*twins, *unspaced])
    assert len(set(short.values())) == 4
    assert max(map(len, short.values())) <= 40
    assert ["CD4" in short[twins[0]], "CD8" in short[twins[1]]] == [True, True]


def test_methods_that_the_same_cells_cannot_tell_apart_are_a_tie(results):
    cells, runner_up = results.evaluation.cells.copy(), results.evaluation.summary.index[1]
    cells["predicted"] = cells["true"]
    assert "a tie" in evaluation.verdict(replace(results.evaluation, cells=cells))[0]
    cells.loc[cells.index[cells["method"] == runner_up][:10], "predicted"] = None
    assert "does best" in evaluation.verdict(replace(results.evaluation, cells=cells))[0]


def test_the_methods_cite_their_sources_and_a_built_in_model_is_a_first_look(results, reports):
    assert "Genome Biol 15:R29" in (reports / "contrast.report.html").read_text("utf-8")
    built_in = replace(results.annotation, provenance={"reference": "general", "first_look": True})
    page = annotation.page(built_in, "denota", 0)
    assert "first look" in page.verdict[1]
    assert all(fact in page.methods for fact in ("general", str(SURE), "Tang et al. 2023"))


def test_verdicts_and_tables_hold_the_results(reports):
    assert "68 of 80 cells (85.0%)" in (reports / "annotate.report.html").read_text("utf-8")
    assert "87.5% of 80 held-out cells" in (reports / "train.report.html").read_text("utf-8")
    assert pd.read_csv(reports / "annotate.report_figures" / "types.csv").set_index("label")["cells"]["Unknown"] == 8
    assert pd.read_csv(reports / "evaluate.report_figures" / "confusion.csv")["cells"].sum() == 120
    assert all(path.read_bytes().startswith(b"%PDF") for path in reports.glob("*/*.pdf"))


def test_one_cell_without_an_embedding_or_a_novelty_has_a_report(results, tmp_path):
    one = results.make_annotation(["B"], 1)
    bare = replace(one, cells=one.cells.assign(novelty=float("nan")), embedding=None, composition=None)
    write(annotation.page(replace(bare, marker_expression=None, expected_accuracy=None), "denota", 0), tmp_path)
    assert "1 of 1 cell (100.0%)" in (tmp_path / "report.html").read_text("utf-8")


def test_a_map_of_many_cells_is_a_bounded_sample_that_keeps_rare_types(results):
    many = results.make_annotation(["A", "B"], 50_000)
    many.cells.iloc[:4, 0] = "rare"
    cells, _ = annotation.mapped_cells(many, "pca")
    assert len(cells) == MAP_CELLS
    assert (cells["label"] == "rare").sum() == 4

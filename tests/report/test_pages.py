import shutil
from dataclasses import replace

import pandas as pd
import pytest

from denota.report import pages
from denota.report.maps import MAP_CELLS

COMMANDS = ["annotate", "train", "denoise", "compare", "evaluate"]
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def run_in(folder, prefix=""):
    record = {"version": "1.2", "seed": 0, "inputs": ["<b>cells"], "settings": {"layer": "<i>"}, "results": {}}
    return pages.RunInfo(folder, prefix, record | {"warnings": [], "decisions": [], "libraries": {"torch": "2.5"}})


@pytest.fixture(scope="module")
def reports(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    drivers = pd.DataFrame({"type": results.names, "gene": results.names, "weight": 1.0})
    pages.write_annotate_report(run_in(folder, "annotate."), results.annotation)
    pages.write_train_report(run_in(folder, "train."), results.audit, drivers, dict.fromkeys(results.names, 20))
    pages.write_denoise_report(run_in(folder, "denoise."), results.evidence)
    pages.write_compare_report(run_in(folder, "compare."), results.comparison)
    pages.write_evaluate_report(run_in(folder, "evaluate."), results.evaluation)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, reports):
    """Open a report, and fail afterwards on any console error and any request but that for the file itself."""
    page, faults = browser.new_page(offline=True), []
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
    assert page.locator(".panel").count() == page.locator(".panel .scatterlayer").count()
    links = page.eval_on_selector_all("p a", "links => links.map(link => link.getAttribute('href'))")
    assert sorted(reports / link for link in links) == sorted((reports / f"{command}.report_figures").iterdir())
    assert len(links) == 2 * page.locator("figure").count()


def test_a_map_has_hover_zoom_and_a_legend_that_isolates(visit, results):
    page = visit("annotate")
    panel = page.locator(".panel").first
    page.locator(".legend button", has_text="</script>").click()
    assert panel.evaluate("plot => plot.data.filter(trace => trace.opacity == 1).map(trace => trace.meta)") == [
        f"2  {results.names[2]}"
    ]
    number = panel.evaluate("plot => plot.data.findIndex(trace => trace.opacity == 1)")
    panel.evaluate("(plot, curveNumber) => Plotly.Fx.hover(plot, [{ curveNumber, pointNumber: 0 }])", number)
    assert f"label: {results.names[2]}" in panel.locator(".hovertext").text_content()

    width = "plot => plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0]"
    panel.scroll_into_view_if_needed()
    before, box = panel.evaluate(width), panel.bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 150, box["y"] + 150, steps=3)
    page.mouse.up()
    page.wait_for_function(f"plot => ({width})(plot) < {before / 2}", arg=panel.element_handle(), timeout=10_000)


def test_verdicts_and_tables_hold_the_results(reports):
    assert "72 of 80 cells (90.0%)" in (reports / "annotate.report.html").read_text("utf-8")
    assert "87.5% of 80 held-out cells" in (reports / "train.report.html").read_text("utf-8")
    assert pd.read_csv(reports / "annotate.report_figures" / "types.csv").set_index("label")["cells"]["Unknown"] == 8
    assert pd.read_csv(reports / "evaluate.report_figures" / "confusion.csv")["cells"].sum() == 120
    assert all(path.read_bytes().startswith(b"%PDF") for path in reports.glob("*/*.pdf"))


def test_one_cell_without_an_embedding_or_a_novelty_has_a_report(results, tmp_path):
    annotation = results.make_annotation(["B"], 1)
    bare = replace(annotation, cells=annotation.cells.assign(novelty=float("nan")), embedding=None, composition=None)
    pages.write_annotate_report(run_in(tmp_path), replace(bare, marker_expression=None, expected_accuracy=None))
    assert "1 of 1 cell (100.0%)" in (tmp_path / "report.html").read_text("utf-8")


def test_a_map_of_many_cells_is_a_bounded_sample_that_keeps_rare_types(results):
    from denota.report.annotation import mapped_cells

    annotation = results.make_annotation(["A", "B"], 50_000)
    annotation.cells.iloc[:4, 0] = "rare"
    cells, _ = mapped_cells(annotation, "pca")
    assert len(cells) == MAP_CELLS
    assert (cells["label"] == "rare").sum() == 4

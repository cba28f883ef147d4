import shutil
from dataclasses import replace

import pandas as pd
import pytest

from denota.report import annotation, comparison, denoising, evaluation, training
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


def write(page, folder, prefix=""):
    record = {"version": "1.2", "seed": 0, "inputs": ["<b>cells"], "settings": {"layer": "<i>"}, "results": {}}
    record |= {"warnings": [], "decisions": [], "libraries": {"torch": "2.5"}}
    page.write(folder / f"{prefix}report.html", folder / f"{prefix}report_figures", record)


@pytest.fixture(scope="module")
def reports(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    drivers = pd.DataFrame({"type": results.names, "gene": results.names, "weight": 1.0})
    sizes = dict.fromkeys(results.names, 20)
    write(annotation.page(results.annotation, "denota", 0), folder, "annotate.")
    write(training.page(results.audit, drivers, sizes, "denota"), folder, "train.")
    write(denoising.page(results.evidence, "denota"), folder, "denoise.")
    write(comparison.page(results.comparison, 0), folder, "compare.")
    write(evaluation.page(results.evaluation, 0), folder, "evaluate.")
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

"""The pages' interactions, in each installed browser."""

from collections import Counter
from io import BytesIO

import browsers
import pandas as pd
import pytest
from pypdf import PdfReader
from selenium.webdriver import Keys

from denota.report import annotation
from denota.report.page import Page, Table

COMMANDS = ["annotate", "train", "denoise", "compare", "evaluate", "contrast"]
DIMMED, OUTLINE = "rgb(238, 238, 238)", "rgb(27, 31, 36)"
DOTS = """
    const canvas = document.querySelectorAll(".canvas")[arguments[0]];
    canvas.scrollIntoView({ block: "nearest" });
    return [...canvas.querySelectorAll(".dots path")].flatMap((path) =>
      [...path.getAttribute("d").matchAll(/M ?(-?[\\d.]+) (-?[\\d.]+)/g)].map((match) => {
        const { x, y } = new DOMPoint(+match[1], +match[2]).matrixTransform(path.getScreenCTM());
        return { x, y, colour: getComputedStyle(path).stroke };
      }));
"""
AS_IN_PRINT = """
    for (const { media } of document.styleSheets[0].cssRules) {
      if (media) media.mediaText = media.mediaText === "print" ? "all" : "not all";
    }
"""


@pytest.fixture(scope="module", params=browsers.PROGRAMS)
def browser(request, tmp_path_factory):
    started = browsers.start(request.param, tmp_path_factory.mktemp("browser"))
    yield started
    started.driver.quit()


@pytest.fixture(autouse=True)
def no_error_and_no_request(browser):
    yield
    assert browser.faults() == []


@pytest.fixture
def page(browser, reports):
    return browser.open(reports / "annotate.report.html")


def dots(page, panel=0):
    """The place in the window and the colour of each cell of a panel, from the lowest to the topmost."""
    return pd.DataFrame(page.run(DOTS, panel)).query("colour != @OUTLINE")


def hover_over_topmost(page):
    topmost = dots(page).iloc[-1]
    page.mouse(topmost["x"], topmost["y"]).perform()
    return page.one("#hover").text


def shown_marks(page):
    return {mark.text for mark in page.all("#overview [data-mark]:not([hidden], .faded) text")}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_report_shows_names_as_text_and_fits_a_phone_and_a4(browser, reports, command):
    page = browser.open(reports / f"{command}.report.html")
    text = page.run("return document.body.innerText")
    assert "<script>" in text
    assert "$x_1$" in text
    assert not page.all("img, b")
    assert page.one("section").get_attribute("id") == "verdict"
    saved = sorted(button.get_attribute("data-file") for button in page.all('.save[data-file$=".pdf"]'))
    assert saved == sorted(path.name for path in (reports / f"{command}.report_figures").glob("*.pdf"))
    assert len(saved) == len(page.all("figure"))
    page.resize(390, 800)
    assert page.run("return document.documentElement.scrollWidth") <= 390
    page.resize(688, 800)  # A4 within its margins
    page.run(AS_IN_PRINT)
    assert page.run("return document.documentElement.scrollWidth") <= 688
    assert "Click" not in page.run("return document.body.innerText")


def test_a_phone_breaks_no_word_of_a_status_and_says_where_to_scroll(page):
    assert not any(hint.is_displayed() for hint in page.all(".scroll"))
    page.resize(390, 800)
    ok, ambiguous = (page.box(page.one(f'td .key[value="{name}"]'))["height"] for name in ("ok", "ambiguous"))
    assert ambiguous == pytest.approx(ok, abs=1)
    page.wait(lambda: "Scroll for the rest" in page.one(".part", "Composition").text)


def test_a_narrow_table_breaks_no_gene_name_and_leaves_room_for_a_long_type(browser, write, tmp_path):
    rows = pd.DataFrame({"gene": ["TMEM123"], "type": "naive thymus-derived CD4-positive, alpha-beta T cell"})
    rows = rows.assign(**{f"column_{number}": 0.5 for number in range(10)})
    page = browser.open(write(Page("Title", ["Verdict."], [Table("Rows", "", rows)], ""), tmp_path))
    lines = "const text = new Range(); text.selectNodeContents(arguments[0]); return text.getClientRects().length"
    page.resize(390, 800)
    assert page.run(lines, page.one("td.long")) <= 3
    page.run(AS_IN_PRINT)
    assert page.run(lines, page.one("td")) == 1


def test_many_types_are_numbered_as_on_the_map_and_print_from_the_first_page(browser, results, write, tmp_path):
    many = results.make_annotation([f"type {number}" for number in range(59)], 590)
    cells, layout = annotation.mapped_cells(many, "pca")
    chart = annotation.maps.explorer(many, cells, layout, None)
    overview = [annotation.figures.type_table(many, chart.prefixes("label")), annotation.maps.main_map(many, chart)]
    page = browser.open(write(Page("Title", ["Verdict."], [], "", overview=overview), tmp_path))
    row = page.one('td .key[value="type 40"]')
    row.click()
    assert row.text == "41 type 40"
    assert shown_marks(page) == {"41"}
    first, second = (sheet.extract_text() for sheet in PdfReader(BytesIO(page.print())).pages)
    assert all(text in first for text in ("Verdict.", "found", "Map"))
    assert "Methods" in second


def test_the_first_screen_has_the_verdict_every_type_and_the_novel_groups(page, results):
    assert page.one("#verdict").text.startswith("The reference fits.")
    assert {key.get_attribute("value") for key in page.all("#overview td .key")} == {*results.names, "Unknown"}
    last = page.all("#overview tbody tr")[-1]
    assert last.text.split()[-4:] == ["Unknown", "8", "10.0%", "0.0%"]
    assert max(page.box(last)["bottom"], page.box(page.one(".canvas"))["bottom"]) <= 768
    assert "novel 1" in shown_marks(page)


def test_the_script_paints_the_cells_as_they_arrived(page):
    arrived = dots(page)
    page.choose("select", "Status")
    assert Counter(dots(page)["colour"]).most_common()[0][1] == 68
    page.choose("select", "Label")
    painted = dots(page)
    assert list(painted["colour"]) == list(arrived["colour"])
    assert (painted[["x", "y"]] - arrived[["x", "y"]]).abs().max(axis=None) < 0.2


def test_a_selected_type_stays_visible_in_every_panel_and_colouring(page):
    page.one("#overview td .key", "</script>").click()
    page.choose("select", "Confidence")
    assert len(page.all(".panel")) == 3
    for panel in range(3):
        assert list(dots(page, panel)["colour"] == DIMMED) == [True] * 60 + [False] * 20
    assert "label: </script>" in hover_over_topmost(page)
    page.one("#overview td .key", "</script>").click()
    assert DIMMED not in set(dots(page)["colour"])


def test_hover_names_the_alternatives_and_gives_an_unknown_cell_no_confidence(page):
    page.one("td .key", "ambiguous").click()
    assert "plausible: <script> (60%) | $x_1$ (40%)" in hover_over_topmost(page)
    page.one("td .key", "novel 1").click()
    assert page.one("option:checked").text == "Novel group"
    assert shown_marks(page) == {"novel 1"}
    text = hover_over_topmost(page)
    assert "label: Unknown" in text
    assert "confidence" not in text


def test_a_map_is_coloured_by_a_gene(page):
    search, legend = page.one('[aria-label="Search for a gene"]'), page.one('.legend[data-view="gene"]')
    search.send_keys("gen3x")
    page.wait(lambda: "GEN3X, log1p" in legend.text)
    assert "best guess: <script>" in hover_over_topmost(page)
    assert "novel 1" in shown_marks(page)
    search.send_keys("yz", Keys.ENTER)
    page.wait(lambda: "gen3xyz is not among" in legend.text)


def test_dragging_zooms_and_a_double_click_goes_back(page):
    spread, box = dots(page)["x"].std(), page.box(page.one(".canvas"))
    page.mouse(box["x"] + 50, box["y"] + 50).click_and_hold().move_by_offset(100, 100).release().perform()
    assert dots(page)["x"].std() == pytest.approx(spread * box["width"] / 100, rel=0.02)
    page.mouse(box["x"] + 50, box["y"] + 50).double_click().perform()
    assert dots(page)["x"].std() == pytest.approx(spread, rel=0.01)


def test_a_cluster_of_a_comparison_has_one_colour_and_its_own_markers(browser, reports, results):
    page = browser.open(reports / "compare.report.html")
    swatches = [page.one(f'{place} .key[data-column="original"][value="1"] i') for place in (".legend", "td")]
    assert len({swatch.value_of_css_property("background-color") for swatch in swatches}) == 1
    page.choose('[aria-label="Filter Each group\'s markers"]', "$x_1$")
    part, markers = page.one(".part", "Each group's markers"), results.comparison.supported
    own = markers[markers["group"] == "$x_1$"]
    page.wait(lambda: f"{len(own)} of {len(markers)} rows match" in part.text)
    assert f"{own['gene'].iloc[0]} {own['effect_before'].iloc[0]:.3f} {own['effect_after'].iloc[0]:.3f}" in part.text


def test_a_page_sent_alone_searches_and_saves_all_rows_of_a_table(browser, write, tmp_path):
    names = [f"row{number}" for number in range(498)] + ["none", "=<b>last"]
    rows = pd.DataFrame({"name": names, "value": [*range(498), None, 499]})
    page = browser.open(write(Page("Title", ["Verdict."], [Table("Rows", "", rows)], ""), tmp_path))
    page.one('[aria-label="Search Rows"]').send_keys("LAST")
    page.wait(lambda: "1 of 500 rows match" in page.one("output").text)
    assert page.one("tbody").text.split() == ["=<b>last", "499"]
    assert list(pd.read_csv(BytesIO(page.save("rows.csv")))["name"]) == [*names[:-1], "'=<b>last"]


def test_a_page_sent_alone_has_each_figure_as_a_table_and_as_a_pdf(browser, write, tmp_path):
    counts = pd.DataFrame({"group": "s1", "label": ['T, "naive"', "<img src=missing.png>"], "cells": [1, 2]})
    plot = annotation.composition(counts.assign(fraction=[1 / 3, 2 / 3]), {})
    page = browser.open(write(Page("Title", ["Verdict."], [plot], ""), tmp_path))
    page.one("summary").click()
    page.wait(lambda: "s1 <img src=missing.png> 2 0.6667" in page.one("tbody").text)
    page.one("details input").send_keys("naive")
    page.wait(lambda: page.one("tbody").text == 's1 T, "naive" 1 0.3333')
    assert page.save("composition.pdf") == (tmp_path / "report_figures" / "composition.pdf").read_bytes()

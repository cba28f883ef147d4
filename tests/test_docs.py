"""What the manual says of its own links, the options and the settings."""

import re
from dataclasses import asdict
from pathlib import Path

import pytest

from denota import Annotator, Denoiser
from denota.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in (ROOT / "docs").glob("*.md")} <= listed


def test_the_options_that_the_manual_names_exist(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    option = r"(?<![\w-])--[a-z][a-z0-9-]*(?:\.[a-z-]+)?"
    known = set(re.findall(option, "".join(cli(*words, "--help").out for words in [(), *zip(COMMANDS)])))
    for page in PAGES:
        if page.name != "benchmarks.md":  # whose options are its scripts'
            text = page.read_text(encoding="utf-8")
            spans = re.findall(r"`((?:--|denota |annotate |denoise |compare )[^`\n]*)`", text)
            commands = re.findall(r"^denota .*", text, re.MULTILINE)
            assert set(re.findall(option, " ".join(spans + commands))) <= known, page.name


@pytest.mark.parametrize(("section", "estimator"), [("Annotators", Annotator), ("Denoisers", Denoiser)])
def test_the_listed_settings_are_the_defaults(section, estimator):
    text = prose(ROOT / "docs/settings.md").split(f"## {section}")[1].split("## ")[0]
    rows = re.findall(r"^\| `([a-z-]+)` \| (`\w+=.*) \|$", text, re.MULTILINE)
    assert rows
    for method, listed in rows:
        settings = dict(re.findall(r"`(\w+)=([^`]+)`", listed))
        assert asdict(estimator(method, **settings).settings) == asdict(estimator(method).settings)

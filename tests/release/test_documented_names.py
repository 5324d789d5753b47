"""The names that the docs offer can be imported, and the docs' links lead somewhere."""

import re
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from studies.design.study_file import read_study_file
from tests.release.interface import offered_names

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_in(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    return [link for token in inline if (link := token.attrGet("href") or token.attrGet("src"))]


def anchors_in(page):
    """Return the anchor of each heading, as GitHub spells it."""
    tokens = tokens_of(page)
    headings = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_broken(link, page):
    parts = urlsplit(link)
    if parts.scheme:
        return False
    target = page.parent / unquote(parts.path) if parts.path else page
    return not target.exists() or bool(parts.fragment and unquote(parts.fragment) not in anchors_in(target))


def test_every_offered_name_can_be_imported():
    offered = offered_names()
    assert ("oracle.engine", "deeplift") in offered
    assert [f"{module}.{name}" for module, name in offered if not hasattr(import_module(module), name)] == []


def test_the_examples_import_only_offered_names():
    imports = re.findall(r"^from ((?:oracle|studies)\S*) import (.+)$", PYTHON_PAGE, re.MULTILINE)
    imported = {(module, name) for module, names in imports for name in names.split(", ")}
    assert imported
    assert imported <= set(offered_names())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in links_in(page) if is_broken(link, page)] == []


def test_the_link_check_finds_a_missing_file_and_a_missing_heading(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A rater's path\n\n```sh\n# comment\n```\n\n"
        "[a](#a-raters-path) [b](page.md#comment) ![c](lost.png) [d](https://example.org/#top)\n"
    )
    assert [link for link in links_in(page) if is_broken(link, page)] == ["page.md#comment", "lost.png"]


@pytest.mark.parametrize("name", ["studies", "questions", "around-the-task"])
def test_the_example_design_of_a_page_can_be_read(name):
    [example] = (token.content for token in tokens_of(ROOT / f"docs/{name}.md") if token.info == "yaml")
    assert read_study_file(name, example.encode()).design.wording

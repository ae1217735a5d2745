"""The examples in the README and the manual run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name(page):
    return page.name


@pytest.mark.parametrize("page", sorted(p for p in PAGES if EXAMPLE.search(PAGES[p])), ids=name)
def test_examples_run(page, opencl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for found in EXAMPLE.finditer(PAGES[page]):
        lines_above = "\n" * PAGES[page].count("\n", 0, found.start(1))
        exec(compile(lines_above + found[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("page", sorted(PAGES), ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", EXAMPLE.sub("", PAGES[page]))
    assert [target for target in targets if not (page.parent / target).exists()] == []

"""Every Python block of the README and the manual runs, page by page, in an empty folder."""

import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK = {"README", "index", "certificate", "derivation"}  # the other pages run in the slow set


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem not in QUICK))
        for page in PAGES
        if blocks(page)
    ],
)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    names = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), names)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "docs" / "examples" / "solutions.md"]:
        text = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_listings_are_the_source():
    """A ``py`` block, which is not run, quotes the Python file that was last linked."""
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for listing in re.finditer(r"^```py\n(.*?)^```", text, re.S | re.M):
            source = page.parent / re.findall(r"\]\((\S+\.py)\)", text[: listing.start()])[-1]
            assert listing[1] in source.read_text(encoding="utf-8"), f"{page.name}: {source.name}"

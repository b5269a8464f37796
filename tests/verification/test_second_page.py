"""The second checker's page, in headless Chromium."""

import gzip
import json
import runpy
import shutil
from pathlib import Path

import pytest

import dro_join as dj
from tests.verification.javascript import EXTERNAL

TRUE = Path(__file__).parents[1] / "formats" / "v3" / "solution_exact.json"
MARKUP = "<img src=x onerror=document.title=1>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.mark.slow
@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs Chromium")
def test_the_page_judges_a_true_file_and_a_false_one_and_fetches_nothing(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    site = tmp_path / "check.html"
    site.write_text(runpy.run_path(str(EXTERNAL / "page.py"))["page"](), encoding="utf-8")
    (tmp_path / "true.json.gz").write_bytes(gzip.compress(TRUE.read_bytes()))
    document = json.loads(TRUE.read_text())
    false = document | {"lower": 0.6, "upper": 0.6}
    marked = document | {"problem": document["problem"] | {MARKUP: 1}}
    requests = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(site.as_uri())

        page.set_input_files("input", tmp_path / "true.json.gz")
        shown = page.inner_text("section.verified")
        assert f"lies in [{document['lower']}, {document['upper']}]" in shown
        assert dj.load(TRUE).digest in shown

        page.evaluate(DROP, ["false.json", json.dumps(false)])
        assert "upper bound 0.647" in page.inner_text("section.failed")

        page.evaluate(DROP, [MARKUP, json.dumps(marked)])
        assert page.inner_text("section.unsupported").count(MARKUP) == 2
        assert page.locator("img").count() == 0
        page.screenshot(path=tmp_path / "page.png")
    assert requests == [site.as_uri()]

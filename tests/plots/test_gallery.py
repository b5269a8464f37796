"""Every story runs as a script, then its exercise's solution; both hold their assertions."""

import re
from pathlib import Path

import pytest

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")

DOCS = Path(__file__).parents[2] / "docs"
STORIES = sorted((DOCS / "examples").glob("*.py"))


def solution(story):
    page = (DOCS / "examples" / "solutions.md").read_text(encoding="utf-8")
    (section,) = (part for part in page.split("\n## ") if f"]({story.name})\n" in part)
    return re.search(r"^```python\n(.*?)^```", section, re.S | re.M)[1]


@pytest.mark.slow
@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.stem)
def test_a_story_draws_labelled_pictures_and_leaves_no_file(story, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    plt.close("all")
    names = {"__name__": "__main__"}
    exec(compile(story.read_text(encoding="utf-8"), story, "exec"), names)
    exec(compile(solution(story), f"the solution to {story.name}", "exec"), names)
    drawn = [ax for number in plt.get_fignums() for ax in plt.figure(number).axes]
    plt.close("all")
    assert drawn
    assert all(ax.get_xlabel() or ax.get_ylabel() for ax in drawn)
    assert not list(tmp_path.iterdir())


def test_each_story_has_an_exercise_a_solution_and_a_place_in_the_index():
    index = (DOCS / "index.md").read_text(encoding="utf-8")
    for story in STORIES:
        assert "# Exercise\n" in story.read_text(encoding="utf-8")
        assert "assert " in solution(story)
        assert f"(examples/{story.name})" in index

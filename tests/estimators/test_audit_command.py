"""dro-join audit on files, and the audit that fit --group prints, stores and reports."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from dro_join.learn.files.reading import read_table
from dro_join.learn.fit.roles import Roles
from dro_join.learn.report import sensitivity
from tests.benchmarks.populations import Population, true_gap
from tests.commands.running import run

# Group B looks better in the shared columns, yet repays less often than people like it.
PEOPLE = Population(effect=-3.0)
FILES = "--labeled l.csv --auxiliary a.csv"
FIT = f"fit {FILES} --label repaid --no-comparison --out m.json"


def write(labeled, auxiliary):
    labeled.round(3).to_csv("l.csv", index=False)
    auxiliary.round(3).to_csv("a.csv", index=False)


def draw(population=PEOPLE, rows=(200, 400)):
    tables = population.tables(np.random.default_rng(0), *rows)
    return [table.drop(columns="approved") for table in tables]


def ok(line):
    result = run(line)
    assert result.code == 0, result.err
    return json.loads(result.out) if "--json" in line else result


def gaps(found, metric="true_positive_rate"):
    return {gap["group"]: gap for gap in found["gaps"][metric]}


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with contextlib.chdir(tmp_path):
        yield


@pytest.mark.slow
def test_the_audit_holds_the_truth_where_the_group_affects_the_label():
    write(*draw())
    ok(f"{FIT} --ignore group")
    people = PEOPLE.people(np.random.default_rng(99), 50_000)
    people["approved"] = dj.load("m.json").table_model_.predictor.scores(people) > 0
    found = ok(f"audit m.json {FILES} --group group --json")
    assert list(found) == ["disparity"]
    for metric in found["disparity"]["gaps"]:
        gap = gaps(found["disparity"], metric)["B"]
        assert gap["low"] <= true_gap(people, metric) <= gap["high"]


@pytest.mark.slow
def test_fit_the_stored_audit_the_command_and_python_agree():
    labeled, auxiliary = draw(Population(proxy=3, minority=0.3, third=0.2))
    write(labeled, auxiliary.assign(savings=auxiliary.u + auxiliary.v**2))
    found = ok(f"{FIT} --group group --json --report r.html")["audit"]
    assert list(gaps(found)) == ["A", "B", "C"]
    assert ok("audit m.json --json")["disparity"] == found
    assert ok(f"audit m.json {FILES} --json")["disparity"] == found
    frames = pd.read_csv("l.csv"), pd.read_csv("a.csv")
    gap = dj.disparity(*frames, label="repaid", group="group", decision=dj.load("m.json"))["C"]
    assert (gap.low, gap.high) == (gaps(found)["C"]["low"], gaps(found)["C"]["high"])
    for shown in Path("r.html").read_text(), ok("audit m.json").out:
        assert "{:+.3f} to {:+.3f}".format(*gap.bounds) in shown
        assert "95% confidence interval" in shown
    merged = ok(f"audit m.json {FILES} --group-value B,C --metric selection_rate --json")
    assert list(gaps(merged["disparity"], "selection_rate")) == ["A", "B or C"]


@pytest.mark.slow
def test_a_rare_group_keeps_every_row_and_a_tiny_one_is_not_named():
    labeled, auxiliary = draw(rows=(200, 3000))
    groups = np.repeat(["Majority", "Minority", "Handful"], [2974, 23, 3])
    write(labeled, auxiliary.assign(group=groups))
    found = ok(f"{FIT} --group group --json --report r.html")["audit"]
    assert {name: gap["rows"] for name, gap in gaps(found).items()} == {
        "Majority": 2974,
        "Minority": 23,
    }
    assert "Handful" not in Path("r.html").read_text() + Path("m.json").read_text()
    assert "Handful" in ok(f"audit m.json {FILES}").out

    model, tables = dj.load("m.json").table_model_, (read_table("l.csv"), read_table("a.csv"))
    roles = Roles(group="group", group_value="Minority")
    problem, _, about = sensitivity.subject(model, tables, roles)
    assert "23 of the 23 with Minority" in about["basis"]
    assert problem.auxiliary.mass @ problem.auxiliary.a[:, 0] == pytest.approx(23 / 3000)


@pytest.mark.slow
def test_past_decisions_need_no_model():
    labeled, auxiliary = PEOPLE.tables(np.random.default_rng(0), 200, 400)
    auxiliary = auxiliary.drop(columns="approved").assign(wt=np.resize([1, 3], 400))
    write(labeled.assign(approved=labeled.approved.map({True: "lent", False: "no"})), auxiliary)
    line = f"audit {FILES} --label repaid --group group --decision approved --weight wt"
    assert "--selected" in run(line).err
    gap = gaps(ok(f"{line} --selected lent --level 0.9 --json")["disparity"])["B"]
    named = {"label": "repaid", "group": "group", "decision": "approved", "auxiliary_weight": "wt"}
    expected = dj.disparity(labeled.round(3), auxiliary.round(3), level=0.9, **named)["B"]
    assert (gap["low"], gap["high"]) == pytest.approx((expected.low, expected.high))


@pytest.mark.slow
def test_a_refusal_to_answer_is_not_a_negative():
    labeled, auxiliary = PEOPLE.tables(np.random.default_rng(0), 200, 400)
    write(labeled.assign(repaid=np.resize(["yes", "no", "no", "Refused"], 200)), auxiliary)
    line = f"audit {FILES} --label repaid --positive yes --group group --decision approved"
    assert "--missing repaid=Refused" in run(line).err
    assert "Left out 50 labeled rows with no label" in ok(f"{line} --missing Refused").out


@pytest.mark.slow
def test_a_model_that_neither_table_determines_is_said_to_be():
    labeled, auxiliary = draw()
    write(labeled.assign(tenure=labeled.w**2), auxiliary.assign(savings=auxiliary.v**2))
    assert "as it decides without 'tenure'" in " ".join(ok(f"{FIT} --group group").out.split())


def test_the_analysed_model_is_the_one_that_predicts():
    write(*draw(rows=(60, 80)))
    ok(FIT)
    model, tables = dj.load("m.json").table_model_, (read_table("l.csv"), read_table("a.csv"))
    problem, audited, _ = sensitivity.subject(model, tables, Roles(group="GROUP"))
    assert problem.use_group
    np.testing.assert_allclose(
        np.sort(audited.decision_function(problem.auxiliary.x, problem.auxiliary.a)),
        np.sort(model.predictor.scores(model.read(tables[1]))),
    )


@pytest.mark.slow
def test_slack_adds_one_sensitivity_analysis_from_any_source():
    write(*draw(rows=(40, 60)))
    ok(f"{FIT} --group group --rows")
    document = json.loads(Path("m.json").read_text())
    for key in ("problem", "model"):
        Path(f"{key}.json").write_text(json.dumps(document["audit"][key]))
    del document["disparity"]
    Path("old.json").write_text(json.dumps(document))
    sources = "m.json", f"m.json {FILES}", "old.json", "problem.json --model model.json"
    found = [ok(f"audit {each} --metric log_probability --slack 0.01 --json") for each in sources]
    assert [bool(each["disparity"]) for each in found] == [True, True, False, False]
    first, *others = (each["metrics"]["log_probability"]["intervals"] for each in found)
    assert others == [[pytest.approx(interval, abs=1e-3) for interval in first]] * 3
    text = " ".join(ok("audit m.json --metric log_probability --slack 2 --bootstrap 3").out.split())
    for words in ("sensitivity analysis", "vacuous", "not a confidence interval", "95% bootstrap"):
        assert words in text
    assert "holds no model" in run("audit problem.json").err
    assert "holds no group" in run("audit model.json").err


@pytest.mark.slow
def test_refusals_name_the_remedy():
    write(*draw(rows=(40, 60)))
    ok(f"{FIT} --group group")
    document = json.loads(Path("m.json").read_text())
    Path("bad.json").write_text(json.dumps(document | {"disparity": {"gaps": {}}}))
    for flags, remedy in (
        ("", "either a FILE"),
        ("m.json --slack 0.01", "--slack needs --labeled and --auxiliary"),
        ("m.json --level 0.9", "give --labeled, --auxiliary and --group"),
        (f"m.json {FILES} --bootstrap", "Add --slack"),
        (f"m.json {FILES} --slack 0 --metric selection_rate", "takes --metric log_probability"),
        (f"{FILES} --decision u --group group", "needs --label"),
        ("bad.json", "damaged"),
    ):
        result = run(f"audit {flags}")
        assert result.code == 2
        assert remedy in result.err

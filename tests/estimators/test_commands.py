"""fit, predict, inspect and audit, from the files in to the files out."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from dro_join.digits import down, up
from dro_join.storage.documents import decode
from tests.commands.running import run
from tests.files.people import auxiliary, labeled, people

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"
FIT = "fit --labeled l.csv --auxiliary a.csv --label ill --validation new.csv --no-tuning"


def dress(frame):
    """Text that a page or a spreadsheet might be tempted to run."""
    return frame.replace({"city": {"Oslo": MARKUP}, "ill": {"yes": FORMULA}}).rename(
        columns={"income": "</title><script>"}
    )


L, A, NEW = map(dress, (labeled(), auxiliary(), people(50, 3)))


def table(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out), converters={"probability": float})


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("commands")):
        for name, frame in (("l.csv", L), ("a.csv", A), ("new.csv", NEW)):
            frame.to_csv(name, index=False)
        result = run(f"{FIT} --positive {FORMULA} --ignore sex --rows --out m.json")
        assert result.code == 0, result.err
        yield


@pytest.fixture(scope="module")
def fitted():
    """A fit with an audit and a report, which take most of the time."""
    result = run(
        f"{FIT} --positive {FORMULA} --group sex --rows --out g.json --report r.html --json"
    )
    assert result.code == 0, result.err
    return json.loads(result.out)


@pytest.mark.slow
def test_fit_reports_the_match_the_certificate_and_the_baselines(fitted):
    roles = {column["name"]: column["role"] for column in fitted["columns"]}
    assert [roles[name] for name in ("id", "age", "bmi", "sex")] == [
        "left out", "shared", "auxiliary", "group"
    ]  # fmt: skip
    assert "no bound on the model's loss" in fitted["certificate"]["scope"]
    assert len(fitted["comparison"]["scores"]) == 6
    assert run("predict g.json new.csv").out == run("predict m.json new.csv").out
    checked = dj.verify(decode(json.loads(Path("g.json").read_text())["solution"]))
    assert checked.valid
    assert checked.upper == pytest.approx(fitted["certificate"]["upper"])
    losses = [point["certified"]["upper"] for point in fitted["worst_case"]["points"]]
    assert losses == sorted(losses)


@pytest.mark.slow
def test_a_new_process_predicts_exactly_as_the_classifier_did():
    columns = sorted(set(A) - {"id", "sex"})
    left = L.drop(columns="id").assign(ill=L.ill == FORMULA)
    classifier = dj.DataJoinClassifier().fit_tables(left, "ill", A[columns])
    new = NEW.assign(bmi=NEW.bmi.mask(NEW.index % 3 == 0))
    new.to_csv("gaps.csv", index=False)
    command = [sys.executable, "-m", "dro_join", "predict", "m.json", "gaps.csv", "--out", "p.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    written = pd.read_csv("p.csv", converters={"probability": float})
    assert list(written) == ["id", "prediction", "probability"]
    np.testing.assert_array_equal(written.probability, classifier.predict_proba(new)[:, 1])
    assert list(written.prediction) == ["'=1+1" if p else "no" for p in classifier.predict(new)]
    assert "17 missing cells imputed by regression on the shared columns" in done.stderr


def test_messy_files_give_the_clean_model():
    messy = L.rename(columns=str.upper).iloc[::-1, ::-1].to_csv(index=False, sep=";", decimal=",")
    Path("messy.csv").write_bytes(f"A title\n\n{messy}".encode("utf-16"))
    A.to_csv("bare.txt", index=False, header=False, sep="\t", encoding="cp1252")
    files = f"--labeled messy.csv --auxiliary bare.txt --auxiliary-names {','.join(A)}"
    result = run(f"{FIT} {files} --positive {FORMULA} --ignore sex --out messy.json.gz")
    assert "Coefficients" in result.out
    assert run("predict messy.json.gz new.csv").out == run("predict m.json new.csv").out


def test_two_sheets_of_one_workbook():
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("book.xlsx") as book:
        auxiliary().to_excel(book, sheet_name="Survey", index=False)
        labeled().to_excel(book, sheet_name="Visits", index=False)
    line = "inspect --labeled book.xlsx --auxiliary book.xlsx --label ill --json"
    assert "--auxiliary-sheet" in run(line).err
    found = json.loads(run(f"{line} --auxiliary-sheet survey").out)
    assert (found["labeled"]["rows"], found["auxiliary"]["rows"]) == (40, 60)


@pytest.mark.slow
def test_weights_reach_the_fit_and_the_validation_rows():
    for name, frame in (("wl.csv", L), ("wnew.csv", NEW)):
        frame.assign(w=np.where(frame.index < 20, 1e6, 0)).to_csv(name, index=False)
    line = f"{FIT} --labeled wl.csv --validation wnew.csv --weight w --positive {FORMULA}"
    found = json.loads(run(f"{line} --rows --out w.json --json").out)
    assert len(decode(json.loads(Path("w.json").read_text())["solution"]).problem.labeled.y) == 20
    right = (table(run("predict w.json wnew.csv")).prediction == "no") == (NEW.ill == "no")
    assert found["comparison"]["scores"][0]["accuracy"] == pytest.approx(right[:20].mean())


@pytest.mark.slow
def test_half_of_the_complete_rows_tune_the_model_that_is_saved():
    dress(people(120, 4)).to_csv("complete.csv", index=False)
    line = f"{FIT} --validation complete.csv --rows --out t.json --json"
    assert json.loads(run(line).out)["tuning"] is None
    found = json.loads(run(line.replace("--no-tuning", "")).out)
    assert found["tuning"]["trials"]
    assert "None of them was tuned on" in found["comparison"]["basis"]
    assert run("verify t.json").code == 0


def test_predict_keeps_every_row_and_reports_what_it_has_not_seen():
    new = NEW[:12].drop(columns=["bmi", "ill"]).assign(city="Rome", note="@x")
    new.loc[3, ["age", "smoker"]] = np.nan
    new.loc[4, ["age", "smoker", "city", "sex", "</title><script>"]] = np.nan
    new.to_csv("odd.csv", index=False)
    result = run("predict m.json odd.csv --keep note")
    assert list(table(result).note) == ["'@x"] * 12
    assert "too rare there, read as missing in 11 rows: 'Rome'" in result.err
    assert "1 row had no value that the model uses, the first on line 6" in result.err
    rows = json.loads(run("predict m.json odd.csv --json").out)["rows"]
    assert [row["probability"] for row in rows] == list(table(result).probability)
    NEW.assign(age=NEW.age * 365).to_csv("days.csv", index=False)
    assert "'age' are far outside" in run("predict m.json days.csv").err


@pytest.mark.slow
def test_the_page_is_self_contained_and_text_stays_text(fitted):
    tags, links, words = set(), [], []

    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.extend(name for name, _ in attributes if name in ("src", "href", "onerror"))

        def handle_data(self, data):
            words.append(data)

    Page().feed(Path("r.html").read_text(encoding="utf-8"))
    assert not links
    assert not tags & {"script", "img", "link"}
    for text in (MARKUP, "</title><script>", "regression imputation"):
        assert text in "".join(words)


def test_printed_bounds_are_rounded_outward():
    assert (down(0.1239, ".3f"), up(0.1231, ".3f")) == ("0.123", "0.124")
    assert (down(-0.1231, "+.3f"), up(np.inf, ".3f")) == ("-0.124", "Infinity")


def test_inspect_measures_w_and_shift():
    pd.DataFrame({"x": np.arange(40) % 2}).to_csv("left.csv", index=False)
    pd.DataFrame({"X ": np.arange(40) < 2, "z": np.arange(40) % 3}).astype(int).to_csv(
        "right.csv", index=False
    )
    line = "inspect --labeled left.csv --auxiliary right.csv"
    found = json.loads(run(f"{line} --json").out)
    assert found["distance"] == pytest.approx(0.5 - 0.05)
    assert found["shift"]["detected"]
    assert "W = 0.45 " in run(line).out


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    "line",
    ["predict m.json new.csv --out old", pytest.param(f"{FIT} --out old", marks=pytest.mark.slow)],
)
def test_an_existing_output_survives_a_failed_write(monkeypatch, fault, line):
    def fail(_):
        raise fault

    Path("old").write_text("before")
    files = set(os.listdir())
    monkeypatch.setattr(os, "fsync", fail)
    assert run(line).code in (2, 130)
    assert Path("old").read_text() == "before"
    assert set(os.listdir()) == files


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{FIT} --out l.csv", "also an input"),
        (f"{FIT} --out nowhere/m.json", "folder does not exist"),
        (f"{FIT} --out x --label sick", "l.csv has no column 'sick'"),
        (f"{FIT} --out x --eta auto", "--eta needs --group"),
        (f"{FIT} --out x --validation a.csv", "a.csv has no column 'ill'"),
        ("predict m.json absent.csv", "Cannot read absent.csv"),
        ("predict l.csv new.csv", "not complete, valid JSON"),
        ("audit m.json --group city", "give --labeled, --auxiliary and --group"),
    ],
)
def test_errors(line, message):
    result = run(line)
    assert result.code == 2
    assert message in result.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 4}, "Upgrade"),
        ({"format": "other"}, "not a model written by dro-join fit"),
        ({"theta": [1.0]}, "1 coefficients for 7"),
        ({"intercept": 3.0}, "not those of its certificate"),
        ({"calibration": {}}, "lacks 'slope'"),
        ({"imputation": {"slopes": [[1]], "offsets": [1]}}, "imputation"),
        ({"pairs": [["one"]]}, "damaged"),
        ({"value_labels": {"sex": [1]}}, "damaged"),
        ({"shared": 3}, "damaged"),
    ],
)
def test_a_damaged_model_is_refused(change, message):
    Path("bad.json").write_text(json.dumps(json.loads(Path("m.json").read_text()) | change))
    result = run("predict bad.json l.csv")
    assert result.code == 2
    assert re.search(message, result.err)

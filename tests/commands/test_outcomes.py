"""fit, predict and verify, for a number and for more than two classes."""

import contextlib
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import dro_join as dj
from tests.commands.running import MODEL_V1, run
from tests.files.people import patients

SHARED, MARKUP = ["age", "smoker"], "<b>lung"
L, NEW = (patients(n, seed).replace("lung", MARKUP) for n, seed in ((30, 1), (30, 3)))
A = patients(30, 2)[["age", "bmi", "smoker"]]
FIT = "fit --labeled l.csv --auxiliary a.csv --rows --out m.json"
SCORED = f"{FIT} --validation new.csv"


@pytest.fixture(autouse=True)
def files(tmp_path):
    with contextlib.chdir(tmp_path):
        L[[*SHARED, "cost", "ward"]].to_csv("l.csv", index=False)
        A.to_csv("a.csv", index=False)
        NEW.to_csv("new.csv", index=False)
        yield


def output(line):
    result = run(line)
    assert result.code == 0, result.err
    return result.out


def predicted(model="m.json"):
    return pd.read_csv(io.StringIO(output(f"predict {model} new.csv")))


def test_stored_models_of_a_number_and_of_three_classes():
    Path("new.csv").write_text("dose,site,level\n3,NA,0.5\n1,South,\n")
    number, classes = (
        MODEL_V1.with_name(f"model_v2_{kind}.json") for kind in ("number", "classes")
    )
    assert predicted(number).to_dict("list") == {"prediction": pytest.approx([1072.5, 897.5])}
    odds = expit([[1.25, -0.725, 0], [-2.25, 1.025, 0]])
    found = predicted(classes)
    assert list(found) == ["prediction", "probability_low", "probability_mid", "probability_high"]
    assert list(found.prediction) == ["low", "mid"]
    np.testing.assert_allclose(found.iloc[:, 1:], odds / odds.sum(axis=1, keepdims=True))


@pytest.mark.slow
def test_a_number():
    said = " ".join(
        output(f"{FIT} --label cost --ignore ward --l1 0.01 --l2 0.02 --report r.html").split()
    )
    expected = dj.DataJoinRegressor(l1=0.01, l2=0.02).fit_tables(L[SHARED], L.cost, A)
    np.testing.assert_allclose(predicted().prediction, expected.predict(NEW), rtol=1e-12)
    for words in ("changes in cost", "RMSE", "linear regression", "30 held-out", "its spread"):
        assert words in said
    page = Path("r.html").read_text()
    assert "Root mean squared error" in page
    assert not any(word in page for word in ("log-odds", "ccuracy", "coin", "positive"))
    assert json.loads(output("verify m.json --json"))["upper"] == pytest.approx(
        expected.solution_.upper
    )
    assert "not a model of two classes" in run("audit m.json").err


@pytest.mark.slow
def test_three_classes():
    found = json.loads(output(f"{SCORED} --label ward --ignore cost --report r.html --json"))
    expected = dj.DataJoinClassifier().fit_tables(L[SHARED], L.ward, A)
    assert [each["class"] for each in found["models"]] == list(expected.classes_)
    assert list(predicted().prediction) == list(expected.predict(NEW))
    np.testing.assert_allclose(predicted().iloc[:, 1:], expected.predict_proba(NEW), rtol=1e-12)
    page = Path("r.html").read_text()
    assert "Certificate: &lt;b&gt;lung against the rest" in page
    assert MARKUP not in page
    assert output("verify m.json").count("verified") == 3
    assert "for each of 3 classes" in run("worst-case m.json").err

    document = json.loads(Path("m.json").read_text())
    document["models"][2]["solution"]["upper"] -= 0.01
    Path("m.json").write_text(json.dumps(document))
    result = run("verify m.json --json")
    assert result.code == 1
    assert [each["valid"] for each in json.loads(result.out)["models"]] == [True, True, False]
    del document["models"][2]
    Path("m.json").write_text(json.dumps(document))
    assert "2 models where its label needs 3" in run("predict m.json new.csv").err


@pytest.mark.slow
def test_a_quantile_within_the_support():
    options = "--loss quantile:0.8 --formulation exact --support --report r.html"
    assert "quantile(0.8) loss, support" in output(f"{SCORED} --label cost {options}")
    assert "verified" in output("verify m.json --tol 1e-6")


@pytest.mark.slow
def test_an_uncalibrated_hinge_gives_scores():
    output(f"{SCORED} --label ward --positive general --loss hinge --no-calibration")
    found = predicted()
    assert list(found) == ["prediction", "score"]
    assert list(found.score > 0) == list(found.prediction == "general")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label ward --loss huber", "is not a finite number"),
        ("--label cost --loss huber --positive 3", "--loss is for a number"),
        ("--label cost --loss hinge --numeric cost", "--loss is for classes"),
        ("--label cost --support", "Add --formulation exact"),
        ("--label cost --group smoker", "must have two classes"),
        (
            "--label ward --positive general --group smoker --eta auto --loss hinge",
            "only the logistic",
        ),
    ],
)
def test_errors(flags, message):
    result = run(f"{FIT} {flags}")
    assert result.code == 2
    assert message in result.err


@pytest.mark.parametrize("loss", ["squared", "quantile:90", "huber:x", "hinge:1"])
def test_a_bad_loss(loss):
    with pytest.raises(SystemExit, match="2"):
        run(f"{FIT} --label cost --loss {loss}")

"""The command and the estimators are fronts of one fit, and share one model file."""

import contextlib
import io
import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from dro_join.learn.fit import predictor
from dro_join.learn.fit.notices import with_arguments
from dro_join.learn.fit.settings import Settings
from tests.commands.running import run
from tests.core.marks import first_is_quick
from tests.files import households
from tests.files.people import auxiliary, labeled, patients, people

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
L, A, NEW = labeled(), auxiliary(), people(30, 3)
P = patients(40, 1).drop(columns=["bmi", "sex"])
UNTIDY = L.assign(
    city=L.city.where(L.index > 4, L.city.str.upper()).mask(L.index == 9, "Turku"),
    age=L.age.astype(object).mask(L.index < 3, "?"),
    ill=L.ill.mask(L.index == 7),
    seen="2024-01-31",
    pulse=60 + L.index % 17,
)
# The tables, the label, the flags and the estimator that says the same.
CASES = {
    "clean": (L, A, "ill", "", dj.DataJoinClassifier()),
    "untidy": (
        UNTIDY,
        A.assign(ill="no", income=A.income / 1e3),
        "ill",
        "",
        dj.DataJoinClassifier(),
    ),
    "households": (
        households.L,
        households.A,
        "owns",
        "--categorical sex --l2 0.1",
        dj.DataJoinClassifier(categorical="sex", l2=0.1),
    ),
    "a code": (
        L.assign(age=L.age.mask(L.index < 5, 999)),
        A,
        "ill",
        "--missing age=999 --ignore city",
        dj.DataJoinClassifier(missing={"age": 999}, ignore=["city"]),
    ),
    "a number": (P.drop(columns="ward"), A, "cost", "", dj.DataJoinRegressor()),
    "three classes": (
        P.drop(columns="cost"),
        A,
        "ward",
        "--categorical ward --ignore CITY",
        dj.DataJoinClassifier(categorical="ward", ignore="CITY"),
    ),
    "fair": (L, A, "ill", "--group sex --eta auto", dj.FairDataJoinClassifier(group="sex")),
}


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with contextlib.chdir(tmp_path):
        yield


@first_is_quick("case", CASES)
def test_the_same_model_and_the_same_notices(case):
    left, right, label, flags, estimator = CASES[case]
    left.to_csv("labeled", index=False)
    right.to_csv("auxiliary", index=False)
    line = f"fit --labeled labeled --auxiliary auxiliary --label {label} {flags} --no-comparison"
    notices = json.loads(run(f"{line} --out file.json --json").out)["notices"]
    frames = [pd.read_csv(name, float_precision="round_trip") for name in ("labeled", "auxiliary")]
    dj.save(estimator.fit_tables(frames[0], label, frames[1]), "estimator.json")
    ours, theirs = (json.loads(Path(f"{name}.json").read_text()) for name in ("file", "estimator"))
    for document in (ours, theirs):
        document.pop("estimator", None), document.pop("disparity", None)
    assert ours == theirs
    placeless = [
        [each.split(", the first on")[0] for each in side]
        for side in (map(with_arguments, notices), estimator.notices_)
    ]
    assert placeless[0] == placeless[1]
    assert len(notices) >= (8 if case == "untidy" else 0)


@pytest.mark.parametrize("kind", [dj.DataJoinClassifier, dj.DataJoinRegressor])
def test_every_setting_is_a_parameter(kind):
    assert {each.name for each in fields(Settings)} <= set(kind().get_params())


def test_weights_are_read_as_their_column_would_be():
    replicates = A.assign(fw1=A.age * 1.5, fw2=A.age * 2.5)
    weight = A.age.rename("fw")
    model = dj.DataJoinClassifier().fit_tables(L, "ill", replicates, auxiliary_weight=weight)
    assert model.auxiliary_columns_ == ["bmi", "sex"]
    assert "labeled has no weight column, so its rows count equally." in model.notices_


def arrays():
    return L[["age", "income"]].to_numpy(), L.ill == "yes", A[["age", "income", "bmi"]].to_numpy()


@first_is_quick(
    ("estimator", "tables", "new"),
    [
        (dj.DataJoinClassifier(l2=0.1), (L, "ill", A), NEW),
        (dj.DataJoinClassifier(), arrays(), NEW[["age", "income"]].to_numpy()),
        (dj.DataJoinClassifier(), (L.drop(columns="ill"), L.age // 20, A), NEW),
        (dj.DataJoinClassifier(loss="hinge", calibrate=False), (L, "ill", A), NEW),
        (dj.FairDataJoinClassifier(group="sex", use_group=True), (L, "ill", A), NEW),
        (dj.DataJoinRegressor(loss=dj.Quantile(0.7)), (P, "cost", A), NEW),
    ],
)
def test_a_saved_estimator_comes_back(estimator, tables, new):
    dj.save(estimator.fit_tables(*tables), "m.json")
    loaded = dj.load("m.json")
    assert (type(loaded), loaded.l2) == (type(estimator), estimator.l2)
    assert repr(loaded.predict(new).tolist()) == repr(estimator.predict(new).tolist())
    assert hasattr(loaded, "predict_proba") == hasattr(estimator, "predict_proba")
    pd.testing.assert_frame_equal(loaded.coefficients_, estimator.coefficients_)
    with pytest.raises(dj.InputError, match="read from a file"):
        loaded.compare()
    with pytest.raises(dj.InputError, match="without rows"):
        dj.save(loaded, "m.json", rows=True)
    dj.save(estimator, "m.json", rows=True)
    members = getattr(loaded := dj.load("m.json"), "estimators_", [loaded])
    assert all(dj.verify(member.solution_).valid for member in members)


def test_the_command_predicts_with_an_estimators_file_and_python_with_the_commands():
    for name, frame in (("l", L.assign(ill=(L.ill == "yes") * 1)), ("a", A), ("new", NEW)):
        frame.to_csv(f"{name}.csv", index=False)
    dj.save(estimator := dj.DataJoinClassifier().fit_tables(L, "ill", A), "python.json")
    found = pd.read_csv(io.StringIO(run("predict python.json new.csv").out))
    np.testing.assert_allclose(found.probability, estimator.predict_proba(NEW)[:, 1])
    run("fit --labeled l.csv --auxiliary a.csv --label ill --no-comparison --out m.json")
    assert list(dj.load("m.json").predict(NEW)) == list((found.prediction == "yes") * 1)


def test_blocks_of_rows_change_no_prediction(monkeypatch):
    model, new = dj.DataJoinClassifier().fit_tables(L, "ill", A), NEW.assign(bmi=NEW.bmi[::2])
    whole, sizes, rows = model.decision_function(new), [], predictor.Predictor.rows
    monkeypatch.setattr(predictor, "BLOCK_CELLS", 50)
    monkeypatch.setattr(
        predictor.Predictor,
        "rows",
        lambda self, frame: sizes.append(len(frame)) or rows(self, frame),
    )
    np.testing.assert_allclose(model.decision_function(new), whole, rtol=1e-12)
    assert max(sizes) < 10

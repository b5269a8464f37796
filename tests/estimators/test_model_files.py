"""A model file reads new rows as it read the rows that it was fitted on, in every version."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import dro_join as dj
from tests.commands.running import run
from tests.files.households import A, L, as_r_writes

RELEASED = Path(__file__).parent / "released"
V1, V2 = (json.loads((Path(__file__).parent / f"model_v{k}.json").read_text()) for k in (1, 2))
# Scores 2·(0.5·1 − 1·0 + 0.25·0.5 + 0.1) − 0.2, and with the donors' mean level of 1.5.
SCORES = [1.25, -2.25]


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """The log-odds of each row, and the notices."""
    monkeypatch.chdir(tmp_path)

    def predict(model, rows, flags="", encoding="utf-8"):
        if model is not None:
            Path("m.json").write_text(json.dumps(model))
        Path("new.csv").write_bytes(rows.encode(encoding))
        result = run(f"predict m.json new.csv --json {flags}")
        assert result.code == 0, result.err
        p = np.array([row["probability"] for row in json.loads(result.out)["rows"]])
        return pytest.approx(logit(p)), result.err

    return predict


def with_sites(model, north, south):
    site = model["shared"][1] | {"levels": [south], "others": [north]}
    return model | {"shared": [model["shared"][0], site]}


@pytest.mark.parametrize(
    "name", ["v1", "v1_no_rows", "v2", "v2_no_rows", "v2_classes", "v2_number"]
)
def test_files_of_the_releases_predict_as_they_did(name, tmp_path):
    """0.1 and 0.2 wrote these files and their predictions, on rows with gaps and a rare city."""
    file, new = RELEASED / f"{name}.json.gz", RELEASED / "new.csv"
    expected = pd.read_csv(RELEASED / f"{name}.csv")
    dj.save(loaded := dj.load(file), tmp_path / "again.json")
    for each in (file, tmp_path / "again.json"):
        found = pd.read_csv(io.StringIO(run(["predict", str(each), str(new)]).out))
        pd.testing.assert_frame_equal(found, expected, rtol=1e-14, atol=0)
    with pytest.warns(UserWarning, match="'Rome'"):
        assert list(loaded.predict(pd.read_csv(new))) == pytest.approx(list(expected.prediction))
    assert run(["verify", str(file)]).code == (2 if "no_rows" in name else 0)


def test_version_1(predict):
    assert predict(V1, "dose,site,level\n3,north,0.5\n1,South,\n")[0] == SCORES


@pytest.mark.parametrize(
    "rows",
    [
        "dose,site,level\n3,NA,0.5\n1,South,\n",
        "amount,site,level\n3,1,0.5\n1,2,\n",
    ],
)
def test_version_2(predict, rows):
    assert predict(V2, rows)[0] == SCORES


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (("250", "401.9"), ("250.00", "401.9")),
        (("1", "2.3"), ("1", '"2,3"')),
        ((".a", "."), (".a", ".")),
    ],
)
def test_version_1_merges_and_spells_categories_as_it_did(predict, levels, cells):
    rows = "dose,site,level\n3,{},0.5\n1,{},\n".format(*cells)
    assert predict(with_sites(V1, *levels), rows)[0] == SCORES


def test_version_1_keeps_its_reading_of_padded_codes_and_decimal_commas(predict):
    assert "not seen in training" in predict(with_sites(V1, "1", "2"), "dose,site\n3,01\n")[1]
    # The answers "1,2" proved a decimal comma, so that 1.000 was a thousand.
    rows = 'dose,site,level,answers\n3,north,1.000,"1,2"\n3,north,0,1\n3,north,0,2\n'
    small = V1 | {"theta": [0.5, -1.0, 0.25 / 2000]}
    assert predict(small, rows)[0] == [1.25, 1, 1]


def test_a_model_fitted_on_misread_bytes_is_told_its_encoding(predict):
    words = "Eskişehir", "Diyarbakır"
    rows = "dose,site,level\n3,{},0.5\n1,{},\n".format(*words)
    model = with_sites(V1, *(word.encode("cp1254").decode("cp1252") for word in words))
    assert predict(model, rows, "--encoding cp1252", encoding="cp1254")[0] == SCORES


@pytest.mark.parametrize("model", [V1, V2])
def test_one_value_far_outside_the_training_range_is_named(predict, model):
    rows = "dose,site,level\n" + "2,south,0.5\n" * 30
    assert "outside" not in predict(model, f"{rows}3,south,2.6\n")[1]
    notices = predict(model, f"{rows}2,south,99\n")[1]
    assert "Some values of 'level' are far outside" in notices
    assert "'99', in 1 row" in notices
    assert "--missing" in notices


def test_a_column_coded_otherwise_is_named(predict):
    rows = "dose,site,level\n0,south,0\n1,south,0\n"
    assert "'dose' ran from 1 to 3 in training, but has '0' in 1 row" in predict(V2, rows)[1]
    binary = V1["shared"][0] | {"fill": [0.4], "centre": 1.0}
    model = V1 | {"shared": [binary, V1["shared"][1]]}
    assert "'dose' ran from 1 to 2 in training" in predict(model, rows)[1]


def test_a_fitted_model_remembers_how_its_files_were_read(predict):
    pyreadstat = pytest.importorskip("pyreadstat")
    left, right = (
        t[:20].replace("AM", "NA").rename(columns={"sex": n})
        for t, n in ((L, "sex"), (A, "gender"))
    )
    pyreadstat.write_sav(left, "l.sav", variable_value_labels={"sex": {1: "Male", 2: "Female"}})
    Path("a.csv").write_text(as_r_writes(right))
    files = "--labeled l.sav --auxiliary a.csv --validation l.sav"
    assert run(f"fit {files} --label owns --pair sex=gender --out m.json").code == 0
    document = json.loads(Path("m.json").read_text())
    assert set(V2) - set(document) == {"donors"}
    coded, notices = predict(None, right.rename(columns={"gender": "sex"}).to_csv(index=False))
    worded = as_r_writes(right.assign(gender=right.gender.map({1: "Male", 2: "Female"})))
    assert notices == ""
    assert predict(None, worded)[0].expected == coded

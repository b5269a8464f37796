"""The default model file and the report hold no row, no one's value and no rare category."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from tests.commands.running import run
from tests.files.people import people

RARE = ["Quirkwall", "Zanzibarian", "Xylophonist", "Yodeller", "Vexed"]
PERSONAL = ["income", "wealth", "debt", "bonus", "cost"]
FIT = "fit --labeled l.csv --auxiliary a.csv --no-comparison"


def table(rows, seed):
    """People whose amounts are all their own, with a few who stand out in every way."""
    rng, table = np.random.default_rng(seed), people(rows, seed).drop(columns=["bmi", "sex"])
    table.loc[0, "income"], table.loc[:1, "city"] = 1234567.89 + seed, RARE[0]
    return table.assign(
        wealth=rng.lognormal(10, 1, rows).round(2),
        debt=rng.lognormal(9, 1, rows).round(2),
        bonus=np.where(table.index == 3, 87654.32, 0),
        cost=(table.age * 100 + rng.lognormal(6, 1, rows)).round(2),
        job=np.select([table.index == 4, table.index < 3], RARE[2:4], rng.choice(["a", "b"], rows)),
        state=np.where(
            table.index == 5,
            RARE[4],
            np.where(table.ill == "yes", "ill", rng.choice(["fit", "well"], rows)),
        ),
    )


L, A = (
    table(41, 1).drop(columns=["wealth", "job"]),
    table(50, 2).drop(columns=["debt", "cost", "ill", "state"]),
)
L.loc[7, "smoker"] = RARE[1]
L = pd.concat([L, *[L[:1]] * 5], ignore_index=True)  # the richest person has six rows


@pytest.fixture(autouse=True)
def files(tmp_path):
    with contextlib.chdir(tmp_path):
        L.to_csv("l.csv", index=False)
        A.to_csv("a.csv", index=False)
        yield


def leaks(text):
    """The rare categories in the text, and the people's amounts, to six digits."""
    figures = re.findall(r"\d[\d,]*\.?\d*(?:e[-+]?\d+)?", text)
    shown = np.array(
        [float(each.replace(",", "")) for each in figures + re.findall(r"\d+\.?\d*", text)]
    )
    amounts = np.concatenate([t[name] for t in (L, A) for name in PERSONAL if name in t])
    found = [
        each for each in amounts[amounts > 0] if np.isclose(shown, each, rtol=1e-6, atol=0).any()
    ]
    return found + [word for word in RARE if word in text]


def longest_list(value):
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return max([len(value) if isinstance(value, list) else 0, *map(longest_list, items)])


@pytest.mark.parametrize(
    "flags",
    [
        "--label state --positive ill --ignore ill",
        pytest.param("--label cost --ignore state", marks=pytest.mark.slow),
        pytest.param(
            "--label cost --ignore state --loss absolute --no-calibration", marks=pytest.mark.slow
        ),
    ],
)
def test_no_one_is_in_the_file_or_the_report(flags):
    result = run(f"{FIT} {flags} --out m.json --report r.html")
    assert result.code == 0, result.err
    assert set(RARE[:4]) <= set(leaks(result.err))  # the user is told what was not kept
    assert leaks(Path("m.json").read_text()) == []
    assert leaks(Path("r.html").read_text(encoding="utf-8")) == []
    assert longest_list(json.loads(Path("m.json").read_text())) < 20  # so no row, even encoded
    assert "with --rows" in run("verify m.json").err


@pytest.mark.slow
def test_rows_are_added_on_request_and_change_no_prediction():
    line = f"{FIT} --label ill --ignore state"
    assert "holds the rows" not in run(f"{line} --out m.json").err
    assert "rows.json holds the rows of both tables" in run(f"{line} --rows --out rows.json").err
    assert longest_list(json.loads(Path("rows.json").read_text())) >= 41
    assert run("verify rows.json").code == 0
    for new in ("l.csv", "a.csv"):
        assert run(f"predict m.json {new}").out == run(f"predict rows.json {new}").out != ""


def test_a_rare_categorys_value_label_is_not_kept():
    pyreadstat = pytest.importorskip("pyreadstat")
    left, right = (t.assign(town=np.where(t.index == 2, 3, t.index % 2)) for t in (L, A))
    pyreadstat.write_sav(
        left[["age", "town", "ill"]],
        "l.sav",
        variable_value_labels={"town": {0: "Ely", 1: "Rye", 3: RARE[0]}},
    )
    right.to_csv("a.csv", index=False)
    assert run(f"{FIT} --labeled l.sav --label ill --out m.json").code == 0
    assert json.loads(Path("m.json").read_text())["value_labels"] == {
        "town": {"0": "Ely", "1": "Rye"}
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_saved_estimator_holds_no_one():
    dj.save(dj.DataJoinRegressor().fit_tables(L, "cost", A), "m.json")
    assert leaks(Path("m.json").read_text()) == []

"""dro-join fuse: the joined table."""

import contextlib
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from dro_join.cli import main
from dro_join.learn.fit import encoding
from dro_join.learn.fusion import pairs
from dro_join.learn.fusion.pairs import Rows, draw_donors, pair_rows
from dro_join.problem.transport.plans import TransportPlan
from tests.core.marks import first_is_quick

LABELED = """id,age,town,owns,w
007,30,Oslo,yes,1
008,61,Lyon,=1+1,3
009,45,Oslo,don't know,2
"""
AUXILIARY = """id,Age,town,rent,pair_weight
a1,60.0,Lyon,1.50,x
a2,31,Oslo,NA,"y, z"
a3,44,Oslo,about 900,
a4,90,Lyon,1e3,-1
"""


@pytest.fixture
def fuse(tmp_path, capsys):
    def run(*flags, code=0):
        assert main(["fuse", "--labeled", "l.csv", "--auxiliary", "a.csv", *flags]) == code
        out, run.err = capsys.readouterr()
        return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False) if out else None

    with contextlib.chdir(tmp_path):
        Path("l.csv").write_text(LABELED)
        Path("a.csv").write_text(AUXILIARY)
        yield run


def totals(table, by):
    return table.pair_weight.astype(float).groupby(table[by]).sum().to_dict()


def paired(x, weights, rng, *, transport):
    sites = [np.unique(each, axis=0, return_inverse=True) for each in x]
    rows = [Rows(at, site.ravel(), w) for (at, site), w in zip(sites, weights, strict=True)]
    return pair_rows(*rows, rng, transport=transport)


def people(rows, seed, ages=(18, 90)):
    rng = np.random.default_rng(seed)
    age, sex = rng.integers(*ages, rows), rng.choice(["F", "M"], rows)
    return pd.DataFrame({"age": age, "sex": sex, "hours": rng.integers(0, 60, rows)})


def write(recipients, donors):
    recipients.to_csv("l.csv", index=False)
    donors.to_csv("a.csv", index=False)


def test_cells_are_copied_as_they_are(fuse):
    table = fuse("--pairing", "nearest", "--ignore", "rent,pair_weight")
    assert table.drop(columns="pair_distance").to_csv(index=False, lineterminator="\n") == (
        "labeled_row,auxiliary_row,pair_weight,labeled_id,labeled_age,labeled_town,owns,w,"
        "auxiliary_id,auxiliary_Age,auxiliary_town,rent,auxiliary_pair_weight\n"
        '1,2,1,007,30,Oslo,yes,1,a2,31,Oslo,NA,"y, z"\n'
        "2,1,1,008,61,Lyon,'=1+1,3,a1,60.0,Lyon,1.50,x\n"
        "3,3,1,009,45,Oslo,don't know,2,a3,44,Oslo,about 900,\n"
    )
    spread = np.std([30, 61, 45, 60, 31, 44, 90])
    np.testing.assert_allclose(table.pair_distance.astype(float), 1 / spread, rtol=1e-5)
    assert "Paired on 'Age', 'town'" in fuse.err
    assert "'id' is not matched on" in fuse.err
    assert "left out" not in fuse.err
    assert "adds no column" not in fuse.err


def test_transport_keeps_both_files_weights(fuse):
    table = fuse("--weight", "w")
    assert totals(table, "labeled_id") == pytest.approx({"007": 0.5, "008": 1.5, "009": 1})
    assert totals(table, "auxiliary_id") == pytest.approx({f"a{k}": 0.75 for k in (1, 2, 3, 4)})


def test_differently_named_columns_and_weights(fuse):
    Path("a.csv").write_text("years,size\n31,1\n62,3\n")
    table = fuse("--pair", "age=years", "--labeled-weight", "w", "--auxiliary-weight", "size")
    assert totals(table, "years") == pytest.approx({"31": 0.75, "62": 2.25})
    assert totals(table, "age") == pytest.approx({"30": 0.5, "61": 1.5, "45": 1})


def test_value_labels_are_not_lost(fuse):
    pytest.importorskip("pyreadstat")
    frame = pd.DataFrame({"age": [31, 60, 44], "tenure": [1, 2, 1], "rooms": [2, 9, 3]})
    labels = {"tenure": {1: "rents", 2: "owns"}, "rooms": {9: "nine or more"}}
    frame.to_stata("a.dta", write_index=False, value_labels=labels)
    Path("a.dta").replace("a.csv")
    table = fuse("--pairing", "nearest")
    assert list(table.tenure + table.rooms) == ["rents2", "owns9", "rents3"]


def test_either_file_may_receive(fuse):
    table = fuse("--recipient", "auxiliary", "--pairing", "nearest")
    assert list(table.auxiliary_id + table.labeled_id) == ["a1008", "a2007", "a3009", "a4008"]


def test_one_donor_keeps_every_recipient_in_place(fuse):
    Path("l.csv").write_text(LABELED.replace("008,61,Lyon", "008,,") + "010,89,Lyon,no,0\n")
    table = fuse("--one-donor", "--pairing", "nearest", "--weight", "w")
    assert list(table.labeled_id) == ["007", "008", "009", "010"]
    assert list(table.auxiliary_id) == ["a2", "", "a3", ""]
    assert list(table.pair_weight != "0") == [True, False, True, False]
    assert "1 row with weight 0" in fuse.err


@pytest.mark.slow
def test_the_seed_decides_the_draw(fuse):
    draws = [tuple(fuse("--one-donor", "--seed", str(k // 2)).auxiliary_id) for k in range(8)]
    assert draws[::2] == draws[1::2]
    assert len(set(draws)) > 1


def test_inputs_are_never_overwritten(fuse):
    os.link("a.csv", "link.csv")
    for name in ("l.csv", "link.csv"):
        fuse("--out", name, code=2)
        assert "also an input" in fuse.err
    assert (Path("l.csv").read_text(), Path("a.csv").read_text()) == (LABELED, AUXILIARY)
    assert fuse("--out", "joined.csv") is None
    assert pd.read_csv("joined.csv", dtype=str, keep_default_na=False).equals(fuse())


def test_refusals_name_the_remedy(fuse, monkeypatch):
    fuse("--seed", "-1", code=2)
    assert "--seed" in fuse.err
    fuse("--ignore", "age,town", code=2)
    assert "share no usable column" in fuse.err
    monkeypatch.setattr(pairs, "MAX_TRANSPORT_PAIRS", 11)
    fuse(code=2)
    assert "--pairing nearest" in fuse.err
    assert len(fuse("--large")) >= 4


def test_old_recipients_get_old_donors(fuse):
    donors = people(400, 1)
    write(people(200, 0, ages=(65, 90)), donors.assign(bmi=20 + donors.age / 10))
    table = fuse("--one-donor")
    assert table.auxiliary_age.astype(int).min() >= 55
    assert table.bmi.astype(float).mean() == pytest.approx(27.7, abs=0.2)
    assert "Shift detected: the files differ in 'age'," in fuse.err
    assert fuse("--pairing", "transport").auxiliary_age.astype(int).min() == 18


def test_a_slight_shift_in_large_files_is_found(fuse):
    write(people(3000, 0, ages=(24, 90)), people(3000, 1))
    assert fuse().auxiliary_age.astype(int).min() >= 22


@pytest.mark.slow
def test_a_shift_that_no_single_column_shows_is_found(fuse):
    frames = people(300, 0), people(300, 1)
    write(
        *(f.assign(sex=np.where(f.age > 53, *s)) for f, s in zip(frames, ("FM", "MF"), strict=True))
    )
    fuse()
    assert "Shift detected: the files differ in 'age', 'hours', 'sex'" in fuse.err


def test_one_population_uses_every_donor(fuse):
    write(people(100, 0), people(300, 1))
    assert fuse().auxiliary_row.nunique() == 300
    assert "Shift" not in fuse.err


@first_is_quick("pairing", ["nearest", "transport"])
@first_is_quick("blank", ["", "NA", "-"])
def test_donors_have_something_to_give(fuse, pairing, blank):
    bmi = np.resize(["21.5", blank, "30"], 300)
    write(people(100, 0), people(300, 1).assign(donor_id=range(300), bmi=bmi, notes=""))
    assert set(fuse("--one-donor", "--pairing", pairing).bmi) == {"21.5", "30"}
    assert "100 rows with nothing to give in 'bmi'" in fuse.err


def test_donate_names_what_a_donor_must_have(fuse):
    write(people(100, 0), people(300, 1).assign(bmi=np.resize(["22", ""], 300), rent=700))
    blanks = (fuse("--one-donor").bmi == "").sum()
    assert f"Some donors gave a blank: 'bmi' {blanks}." in fuse.err
    assert set(fuse("--donate", "bmi,rent").bmi) == {"22"}
    assert "gave a blank" not in fuse.err


def test_a_question_that_men_were_not_asked_stays_blank_for_them(fuse):
    donors = people(600, 1)
    write(people(100, 0), donors.assign(pregnant=np.where(donors.sex == "F", "yes", "")))
    table = fuse("--one-donor", "--pairing", "nearest")
    assert set(table.labeled_sex + table.pregnant) == {"Fyes", "M"}


@first_is_quick("flags", [[], ["--shared", "age"], ["--recipient", "auxiliary"]])
def test_within_keeps_pairs_in_their_class(fuse, flags):
    write(people(200, 0), people(200, 1))
    table = fuse("--one-donor")
    differ = (table.labeled_sex != table.auxiliary_sex).sum()
    assert differ > 0
    assert f"'sex' differs in {differ} ({differ / 200:.0%})" in fuse.err
    table = fuse("--within", "SEX", *flags)
    assert (table.labeled_sex == table.auxiliary_sex).all()
    assert table.labeled_row.nunique() == table.auxiliary_row.nunique() == 200
    assert "'sex' differs in 0 (0%)" in fuse.err


def test_a_recipient_whose_class_has_no_donor_gets_none(fuse):
    Path("l.csv").write_text("town,age\nOslo,30\nRome,31\n,32\nLyon,33\n")
    Path("a.csv").write_text("town,age,rent\nLyon,30,1\n,32,2\nOslo,33,3\nBern,31,4\n")
    for flags in ([], ["--shared", "town"]):
        assert list(fuse("--one-donor", "--within", "town", *flags).rent) == ["3", "", "", "1"]
        assert "with no donor of the same 'town'" in fuse.err
    fuse("--within", "rent", code=2)
    assert "l.csv has no column 'rent'" in fuse.err


@first_is_quick("flags", [["--pairing", "nearest"], ["--one-donor"]])
def test_blocks_change_nothing(fuse, monkeypatch, flags):
    write(people(40, 0), people(70, 1))
    whole = fuse(*flags)
    monkeypatch.setattr(pairs, "BLOCK_CELLS", 40)
    assert fuse(*flags).equals(whole)


def test_the_limit_on_encoded_cells_holds(fuse, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_ENCODED_CELLS", 13)
    fuse("--pairing", "nearest", code=2)
    assert "7 rows of 2 encoded columns are past the limits" in fuse.err
    assert len(fuse("--pairing", "nearest", "--large")) == 3


@pytest.mark.parametrize("seed", range(4))
def test_with_ties_and_weights_the_plan_is_optimal_and_sparse(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (12, 2)) * 1.0, rng.integers(0, 4, (18, 2)) * 1.0
    u, v = rng.permutation(np.resize([1, 5], 12)), rng.permutation(np.resize([1, 3], 18))
    plan, d = paired(x, (u, v), rng, transport=True), cdist(*x)
    np.testing.assert_allclose(np.bincount(plan.i, plan.mass), u)
    np.testing.assert_allclose(np.bincount(plan.j, plan.mass), v)
    repeated = d.repeat(u, axis=0).repeat(v, axis=1)
    best = repeated[linear_sum_assignment(repeated)].sum()
    assert plan.mass @ d[plan.i, plan.j] == pytest.approx(best)
    assert plan.mass.min() > 0.99
    near = paired(x, (u, v), rng, transport=False)
    np.testing.assert_allclose(np.bincount(near.i, near.mass), u)
    np.testing.assert_allclose(d[near.i, near.j], d.min(axis=1)[near.i])


@pytest.mark.parametrize("nearest", [False, True])
def test_sorted_files_gain_no_association(nearest):
    x, ones = np.zeros((2000, 1)), np.ones(2000)
    plan = paired((x, x), (ones, ones), np.random.default_rng(0), transport=not nearest)
    assert len(plan.i) == 2000
    assert abs(np.corrcoef(plan.i, plan.j)[0, 1]) < 0.1


def test_donors_are_drawn_in_proportion_to_mass():
    plan = TransportPlan(
        np.arange(4000).repeat(2), np.tile([0, 1], 4000), np.tile([1.5, 0.5], 4000)
    )
    drawn = draw_donors(plan, np.random.default_rng(0))
    assert drawn.j.mean() == pytest.approx(0.25, abs=0.03)
    assert set(drawn.mass) == {2}

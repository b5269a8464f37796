"""Which column is for what, and how it becomes numbers."""

import numpy as np
import pandas as pd
import pytest

from dro_join.errors import InputError
from dro_join.learn.files.reading import read_table
from dro_join.learn.fit.encoding import fit_feature, imputed, in_user_units
from dro_join.learn.fit.matching import match_tables
from dro_join.learn.fit.roles import Roles
from tests.core.marks import first_is_quick
from tests.files.people import auxiliary, labeled, people

L, A = labeled(), auxiliary()


@pytest.fixture
def match(tmp_path):
    def match(left=L, right=A, **roles):
        left.to_csv(tmp_path / "l.csv", index=False)
        right.to_csv(tmp_path / "a.csv", index=False)
        tables = read_table(tmp_path / "l.csv"), read_table(tmp_path / "a.csv")
        return match_tables(*tables, Roles(**{"label": "ill"} | roles))

    return match


def said(found):
    return " ".join(found.notices)


def test_columns_match_whatever_their_case_spaces_and_order(match):
    found = match(L.rename(columns=lambda name: f" {name.upper()} ").iloc[:, ::-1])
    assert found.named("shared") == ["age", "city", "income", "smoker"]
    assert found.named("auxiliary") == ["bmi", "sex"]
    pd.testing.assert_frame_equal(found.labeled, match().labeled)
    np.testing.assert_array_equal(found.y, L.ill == "yes")


def test_a_mostly_missing_column_is_auxiliary_and_the_label_leaves_that_file(match):
    found = match(L.assign(bmi=[25.5] * 4 + ["?"] * 36), people(60, 2))
    assert found.named("auxiliary") == ["bmi", "sex"]
    assert "ill" not in found.auxiliary
    assert "'bmi' counts as auxiliary" in said(found)
    assert "The label 'ill' was dropped" in said(found)


@first_is_quick(
    ("name", "make", "identifier"),
    [
        ("PatientID", lambda k: k * 7919 % 100003, True),
        ("visitor", lambda k: k, True),
        ("who", lambda k: "P" + k.astype(str), True),
        ("salary", lambda k: k * 7919 % 100003, False),
        ("mass index", lambda k: k / 7, False),
        ("paid", lambda k: k % 2, False),
        ("ward", lambda k: "W" + (k % 15).astype(str), False),
    ],
)
def test_identifiers(match, name, make, identifier):
    tables = [table.assign(**{name: make(table.id)}) for table in (L, A)]
    found = match(*tables)
    assert (name not in found.labeled) == identifier
    assert (f"{name!r} was left out: it looks like an identifier" in said(found)) == identifier


def test_named_columns_override_the_guesses(match):
    found = match(shared=["ID", "age"], categorical=["age"], ignore=["sex"])
    assert found.named("shared") == ["age", "id"]
    assert found.named("auxiliary") == ["bmi", "city", "income", "smoker"]
    assert list(found.labeled.age) == list(L.age.astype(str))


@first_is_quick(
    ("no", "yes"),
    [("no", "yes"), (1, 2), (9, 10), (-1, 1), ("<=50K.", ">50K."), (False, True), ("nein", "ja")],
)
def test_labels(match, no, yes):
    found = match(L.assign(ill=np.where(L.ill == "yes", yes, no)))
    np.testing.assert_array_equal(found.y, L.ill == "yes")
    flipped = match(L.assign(ill=np.where(L.ill == "yes", yes, no)), positive=str(no).rstrip("."))
    np.testing.assert_array_equal(flipped.y, 1 - found.y)


def test_several_labels_may_be_positive(match):
    found = match(L.assign(ill=L.id % 4), positive="2,3")
    np.testing.assert_array_equal(found.y, L.id % 4 >= 2)
    assert found.label.shown == ("not 2 or 3", "2 or 3")


def test_gaps_are_counted(match):
    left = L.assign(age=L.age.mask(L.index < 3), ill=L.ill.mask(L.index == 9))
    found = match(left, A.assign(sex=A.sex.mask(A.index < 2)), group="sex")
    assert (len(found.labeled), len(found.auxiliary)) == (39, 58)
    assert "3 missing cells imputed" in said(found)
    assert "left out 1 row with no 'ill', the first on line 11" in said(found)
    assert "left out 2 rows with no 'sex'" in said(found)


def test_spellings_merge_and_dates_and_odd_units_are_noticed(match):
    city = L.city.where(L.index > 4, L.city.str.upper())
    found = match(
        L.assign(city=city, seen="31/01/2024", income=L.income / 1000), A.assign(seen=45000)
    )
    assert list(found.labeled.city) == list(L.city)
    assert "'seen' was left out: it holds dates" in said(found)
    assert "'income'" in said(found)
    assert "same units" in said(found)


@first_is_quick(
    ("left", "right", "roles", "message"),
    [
        (L.assign(ill="yes"), A, {}, r"l\.csv, column 'ill' has only the value 'yes'"),
        (L.assign(ill=L.id % 3), A, {}, "3 values.*--positive"),
        (L, A, {"positive": "sick"}, "--positive sick must name some"),
        (L, A, {"shared": ["bmi"]}, r"l\.csv has no column 'bmi'"),
        (L, A, {"categorical": ["ages"]}, "Did you mean 'age'"),
        (L, A, {"shared": ["age", "ill"]}, "no column 'ill'"),
        (L, A, {"shared": ["age"], "ignore": ["AGE"]}, "both --shared and --ignore"),
        (L, A, {"group": "city"}, "3 values.*--group-value"),
        (L, A[["id", "bmi"]], {}, "share no usable column"),
        (L.assign(smoker=L.id % 2), A, {}, r"a\.csv, column 'smoker', line 2.*not a finite"),
        (L.assign(smoker=L.smoker.str[0]), A, {}, "no category in common"),
        (L, A.assign(bmi=A.bmi.astype(str) + " kg"), {}, "column 'bmi'.*with a unit"),
        (L.assign(w=L.age - 40), A, {"labeled_weight": "w"}, "column 'w'.*negative"),
    ],
)
def test_errors(match, left, right, roles, message):
    with pytest.raises(InputError, match=message):
        match(left, right, **roles)


def test_encoding_and_its_way_back():
    frame = people(50, 3)[["age", "city", "smoker"]].assign(coded=[1, 2] * 25, constant=7.0)
    features = [fit_feature(name, frame[name], np.ones(50)) for name in frame]
    x = imputed(features, frame)
    np.testing.assert_allclose([x[:, 0].mean(), x[:, 0].std()], [0, 1], atol=1e-12)
    assert set(x[:, 1:].ravel()) == {0, 1}
    theta = np.arange(1.0, 8)
    table, intercept = in_user_units(features, theta, 0.5)
    assert list(table.index[:5]) == [
        "age", "city = Lyon", "city = Oslo", "city = São Paulo", "smoker = yes"
    ]  # fmt: skip
    raw = np.column_stack([frame.age, x[:, 1:5], frame.coded, frame.constant])
    np.testing.assert_allclose(raw @ table.coefficient + intercept, x @ theta + 0.5)

    new = pd.DataFrame({"city": ["Rome", None, "Oslo"]})
    np.testing.assert_allclose(imputed(features[1:2], new)[:2], [x[:, 1:4].mean(axis=0)] * 2)

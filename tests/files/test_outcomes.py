"""Whether a label is two classes, more, or a number."""

import numpy as np
import pytest

from dro_join.errors import InputError
from dro_join.learn.files.labels import Classes, Quantity
from tests.core.marks import first_is_quick
from tests.files.households import A, L

ROWS = np.arange(len(L))
AMOUNTS = 1000.25 + 7.5 * ROWS
WORDS = np.array(["own", "rent", "board"], dtype=object)[ROWS % 3]


@pytest.mark.parametrize(
    "cells",
    [
        AMOUNTS,
        [f"${value:,.2f}" for value in AMOUNTS],
        [f"{value:,.2f} €".translate(str.maketrans(",.", ".,")) for value in AMOUNTS],
    ],
)
def test_many_numbers_are_a_number(matched, cells):
    found = matched(L.assign(owns=cells), A)
    assert found.label == Quantity("owns")
    assert list(found.y) == list(AMOUNTS)


def test_a_missing_code_in_a_number_is_named(matched):
    coded = L.assign(owns=np.where(ROWS < 4, -99, AMOUNTS))
    assert "pass --missing owns=-99" in " ".join(matched(coded, A).notices)
    assert list(matched(coded, A, "--missing owns=-99").y) == list(AMOUNTS[4:])


def test_whole_numbers_may_be_codes(matched):
    assert "name it in --categorical" in " ".join(matched(L.assign(owns=ROWS % 30), A).notices)


def test_words_are_classes(matched):
    found = matched(L.assign(owns=np.where(ROWS == 0, " OWN", WORDS)), A)
    assert found.label == Classes("owns", (("board",), ("own",), ("rent",)))
    assert list(found.y[:3]) == [1, 2, 0]
    assert "was read as 3 classes" in " ".join(found.notices)


def test_few_numbers_are_what_the_user_says(matched):
    grades = L.assign(owns=np.array([10, 2, 3])[ROWS % 3])
    assert matched(grades, A, "--categorical owns").label.shown == ("2", "3", "10")
    assert list(matched(grades, A, "--numeric owns").y[:3]) == [10, 2, 3]


def test_two_numbers_stay_two_classes(matched):
    found = matched(L.assign(owns=ROWS % 2), A, "--numeric owns")
    assert found.label == Classes("owns", (("0",), ("1",)))


@first_is_quick(
    ("cells", "message"),
    [
        (None, "no values, so there is nothing to predict"),
        (ROWS % 5, "could be classes or a number"),
        (ROWS % 5 / 2, "could be classes or a number"),
        ([f"{k % 30:03}" for k in ROWS], "could be classes or a number"),
        (np.where(ROWS == 5, "yse", L.owns), "line 7: 'yse' is in only 1 row"),
        (np.where(ROWS == 5, "refused", AMOUNTS.astype(str)), "line 7: 'refused' is not a finite"),
        ([f"{value} kg" for value in AMOUNTS], "a number with a unit"),
        ([f"USD {value}" for value in AMOUNTS], "past the limit of 50 classes"),
        ([f"2020-01-{1 + k % 28:02}" for k in ROWS], "dates or times"),
    ],
)
def test_doubtful_labels_are_refused(matched, cells, message):
    with pytest.raises(InputError, match=message):
        matched(L.assign(owns=cells), A)

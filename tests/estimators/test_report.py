"""What the report shows: its bars, its headline and its wording."""

import math

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from dro_join.learn.report import sensitivity
from dro_join.learn.report.histograms import panel
from dro_join.learn.report.page import guarantee


def bars(values, copies=5):
    """The bars of two equal tables, with so many people for each of the values."""
    column = pd.Series(values * copies, dtype=object if isinstance(values[0], str) else float)
    rows = 2 * len(column)
    found = panel("c", (column, column), np.ones(rows), np.arange(rows))["bars"]
    return {label: round(share * column.count() / copies) for label, share, _ in found}


@pytest.mark.parametrize("values", [["a", "b"] * 3 + ["rare"], [0, 1] * 3 + [1234567]])
def test_no_bar_is_of_a_few_people(values):
    assert list(bars(values, copies=1)) == [str(value) for value in values[:2]]


@pytest.mark.parametrize(
    "bands",
    [
        ["Under 18", "18-24", "25-34", "35-44", "45-54", "55-64", "65-99", "100+", "Refused"],
        ["Less than $5,000", "$5,000 to $9,999", "$10,000 to $99,999", "$100,000 or more"],
        ["500 - 999 €", "1.000 - 1.999 €", "10.000 - 19.999 €"],
        ["<500", "500 to 999", "1-5k", "5k-20k", "1M+"],
        ["(-Inf,-5]", "(-5,100]", "(100,200]", "(200,1e+03]", "(1e+03, Inf]"],
        ["-10 to -6", "-5 to -1", "0", "0.25 to 0.5", "0.75 to 1", "2", "more than 2"],
        ["5 or less", "5 to under 10", "10", ">10"],
    ],
)
def test_bands_are_in_order_of_value(bands):
    later_is_commoner = [band for k, band in enumerate(bands, 1) for _ in range(k)]
    assert list(bars(later_is_commoner).items()) == [(b, k) for k, b in enumerate(bands, 1)]


def test_other_categories_are_in_order_of_frequency():
    values = [name for k, name in enumerate(["9th", *"abcdefg"], 1) for _ in range(k)]
    assert bars([*values, None]) == dict(zip("gfedcb", range(8, 2, -1), strict=True)) | {
        "(others)": 3
    }


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (range(20, 70), {"under 30": 10, "30 to 39": 10, "40 to 49": 10, "50 to 59": 10}),
        (range(7), {"0": 1, "1": 1, "2": 1, "5 or more": 2}),
        (range(15), {"under 5": 5, "5 to 9": 5, "10 or more": 5}),
        ([0] * 40 + [1, 2] * 40 + [3, 4, 5, 6], {"0": 40, "1": 40, "2": 40, "3 or more": 4}),
        (range(1990, 2020), {"1995 to 1999": 5}),
        ([k / 100 for k in range(60)], {"0.2 to under 0.3": 10, "0.3 to under 0.4": 10}),
        ([1234567, 1234568, math.nan], {"1,234,567": 1, "1,234,568": 1}),
    ],
)
def test_a_bin_holds_what_its_label_says(values, expected):
    assert expected.items() <= bars(list(values)).items()


@pytest.mark.parametrize(
    ("formulation", "bound", "headline"),
    [
        ("matched", math.inf, "No guarantee"),
        ("relaxed", 1.9, "No useful guarantee"),
        ("exact", 0.51201, "At most 0.513"),
    ],
)
def test_the_headline_is_what_is_proved_of_the_loss(formulation, bound, headline):
    closed = {"formulation": formulation, "loss_bound": bound, "eta": None, "status": "optimal"}
    closed |= {
        "l1": 0,
        "l2": 0,
        "label_scaling": None,
        "uninformed": {"name": "a coin", "loss": 0.693},
    }
    assert guarantee(closed)[0] == headline
    assert "stopped early" in guarantee(closed | {"status": "time_limit", "gap": 0.1})[1]


def test_joint_shares_are_not_passed_off_as_rates_within_a_group():
    x, group = np.arange(20.0), np.arange(20) >= 16
    y = np.isin(x, [0, 1, 2, 3, 16, 17])  # the small group has fewer positives, but a higher rate
    problem = dj.FairProblem(dj.Auxiliary(x, group), dj.Labeled(x, y), eta=0.0)
    found = sensitivity.analyse(
        problem, dj.Model([0.0, 0.0]), metrics=["log_probability"], slacks=[0.0]
    )
    said = " ".join(sensitivity.text(found | {"groups": ["old", "young"], "basis": ""}).split())
    assert "p0 = 20.0% are taken to be positive and in (old), and p1 = 10.0%" in said
    assert "25.0% of (old) positive, and 50.0% of (young)" in said

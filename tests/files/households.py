"""A made-up housing survey, and helpers to compare what was read with it."""

import csv

import numpy as np
import pandas as pd


def households(rows, seed):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10, 0.5, rows).astype(int)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "sex": rng.integers(1, 3, rows),
            "region": rng.choice(["AM", "AS", "EU"], rows),
            "income": income,
            "rent": (income / 50 + rng.normal(0, 50, rows)).astype(int),
            "owns": np.where(income * rng.lognormal(0, 0.3, rows) > 22000, "yes", "no"),
        }
    )


L, A = households(60, 1).drop(columns="rent"), households(80, 2).drop(columns="owns")


def with_column(name, values):
    """Both tables, with a column that runs through ``values`` again and again."""
    values = np.array(values, dtype=object)
    return [table.assign(**{name: np.resize(values, len(table))}) for table in (L, A)]


def as_r_writes(table, **options):
    """Text in quotes, numbers and NA bare."""
    text = table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, na_rep="<bare>", **options)
    return text.replace('"<bare>"', "NA")


def assert_same(found, clean):
    pd.testing.assert_frame_equal(found.labeled, clean.labeled)
    pd.testing.assert_frame_equal(found.auxiliary, clean.auxiliary)
    np.testing.assert_array_equal(found.y, clean.y)


def said(found):
    return " ".join(found.notices)

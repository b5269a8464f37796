"""UCI Adult (Becker and Kohavi), split into a table with sex and a table with income."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dro_join.arrays import Array, count
from dro_join.errors import InputError
from dro_join.experiments.datasets import Rows
from dro_join.experiments.sources import load_table
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.problems import FairProblem

COLUMNS = ("numeric", "work", "household")  # each adds to the one before, and says more about sex


@dataclass(frozen=True, eq=False)
class AdultSplit:
    """A fair ``problem`` with η = 0 and no radii, and three disjoint sets of complete rows.

    The problem sees ``auxiliary`` without its labels and ``labeled`` without its groups.
    """

    problem: FairProblem
    auxiliary: Rows
    labeled: Rows
    test: Rows


def load_adult(data_dir: Path | str | None = None, *, columns: str = "work") -> Rows:
    """All rows of both files. a is 1 for men and 0 for women; y is +1 for an income over $50,000.

    "numeric" is age, years of education, hours, and log(1 + ·) of capital gain and loss, all
    standardised. "work" adds 0/1 columns for being married and for each occupation, and
    "household" adds one for each relationship, among them husband and wife.
    """
    return encode(load_table("adult", data_dir), columns)


def encode(table: Any, columns: str) -> Rows:
    import pandas as pd
    from sklearn.preprocessing import scale

    if columns not in COLUMNS:
        raise InputError(f"columns must be one of {COLUMNS}, not {columns!r}.")
    plain, money = ["age", "education-num", "hours-per-week"], ["capital-gain", "capital-loss"]
    if table[plain + money].isna().any(axis=None) or not table.sex.isin(["Male", "Female"]).all():
        raise InputError("The Adult data lacks a number or a sex in some row. Restore the files.")
    parts = [scale(np.hstack([table[plain], np.log1p(table[money])]))]
    if columns != "numeric":
        married = table["marital-status"].isin(["Married-civ-spouse", "Married-AF-spouse"])
        parts += [married, pd.get_dummies(table.occupation)]
    if columns == "household":
        parts.append(pd.get_dummies(table.relationship))
    male = (table.sex == "Male").to_numpy(float)
    return Rows(np.column_stack(parts), male[:, None], np.where(table.label, 1.0, -1.0))


def adult_split(
    seed: int,
    *,
    auxiliary_rows: int = 2000,
    labeled_rows: int = 500,
    data_dir: Path | str | None = None,
    columns: str = "work",
    kappa_a: float = 2.0,
    kappa_p: float = math.inf,
) -> AdultSplit:
    """A seeded split of ``load_adult``. Every row outside the two tables is held out."""
    rows = load_adult(data_dir, columns=columns)
    return split_rows(rows, seed, auxiliary_rows, labeled_rows, kappa_a, kappa_p)


def split_rows(
    rows: Rows,
    seed: int,
    auxiliary_rows: int,
    labeled_rows: int,
    kappa_a: float = 2.0,
    kappa_p: float = math.inf,
) -> AdultSplit:
    first = count(auxiliary_rows, "auxiliary_rows")
    second = first + count(labeled_rows, "labeled_rows")
    if second >= len(rows.y):
        raise InputError(
            f"The Adult data has {len(rows.y):,} rows, too few for tables of {second:,} and a "
            "held-out part. Give the whole files, or ask for fewer rows."
        )
    order: Array = np.random.default_rng(seed).permutation(len(rows.y))
    auxiliary, labeled, test = (rows[part] for part in np.split(order, [first, second]))
    problem = FairProblem(
        Auxiliary(auxiliary.x, auxiliary.a, kappa=kappa_a),
        Labeled(labeled.x, labeled.y, kappa=kappa_p),
        eta=0.0,
    )
    return AdultSplit(problem, auxiliary, labeled, test)

"""The data of Awasthi, Jung and Morgenstern's experiments, split as their Appendix F describes."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.experiments.sources import load_table
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.problems import JoinProblem


@dataclass(frozen=True)
class Setting:
    """One column of the paper's Table 2, with its parameters from Table 3."""

    data: str
    shared: int  # m₁: the first columns are the shared ones
    labeled: int  # rows in the labeled table only
    overlap: int  # rows in both tables
    radius: float  # r_A = r_P
    kappa_a: float
    kappa_p: float


SETTINGS = {
    "BC-5": Setting("breast_cancer", 5, 20, 5, 0.65, 5, 2.5),
    "BC-25": Setting("breast_cancer", 25, 20, 5, 1.65, 5, 2.5),
    "IO-4": Setting("ionosphere", 4, 20, 10, 0.3, 10, 5),
    "IO-25": Setting("ionosphere", 25, 20, 10, 1.5, 5, 2.5),
    "HD": Setting("heart", 5, 30, 5, 0.65, 10, 5),
    "1vs8": Setting("digits", 32, 30, 10, 1.85, 5, 15),
}


@dataclass(frozen=True, eq=False)
class Rows:
    """Complete rows: shared columns, auxiliary columns and ±1 labels."""

    x: Array
    a: Array
    y: Array

    def __getitem__(self, index: slice | Array) -> "Rows":
        return Rows(self.x[index], self.a[index], self.y[index])


@dataclass(frozen=True, eq=False)
class Split:
    """A problem at the paper's radii, and the complete rows that the join never sees."""

    problem: JoinProblem
    test: Rows
    train: Rows
    overlap: Rows

    def first(self, rows: int) -> "Split":
        """The split with only the first rows of its auxiliary table."""
        table = self.problem.auxiliary
        fewer = replace(table, x=table.x[:rows], a=table.a[:rows])
        return replace(self, problem=replace(self.problem, auxiliary=fewer))


def load_data(name: str, data_dir: Path | str | None = None) -> tuple[Array, Array]:
    """Standardised columns and ±1 labels of breast_cancer, digits, ionosphere or heart."""
    from sklearn import datasets, impute, preprocessing

    if name == "breast_cancer":
        x, positive = datasets.load_breast_cancer(return_X_y=True)
    elif name == "digits":
        x, digit = datasets.load_digits(return_X_y=True)
        keep = np.isin(digit, (1, 8))
        x, positive = x[keep], digit[keep] == 8
    else:
        table = load_table(name, data_dir)
        positive, x = table.pop("label").to_numpy(), table.to_numpy()
    x = preprocessing.StandardScaler().fit_transform(impute.SimpleImputer().fit_transform(x))
    return x, np.where(positive, 1.0, -1.0)


def paper_split(
    name: str, seed: int, data_dir: Path | str | None = None, *, as_coded: bool = False
) -> Split:
    """One run of Table 2: 30% held out, a few rows labeled, the rest auxiliary.

    ``as_coded`` follows the authors' public code where it departs from their text: the overlap
    counts among the labeled rows instead of adding to them, and κ_P equals κ_A.
    """
    if name not in SETTINGS:
        raise InputError(f"Table 2 has the columns {', '.join(SETTINGS)}, not {name!r}.")
    setting = SETTINGS[name]
    columns, y = load_data(setting.data, data_dir)
    order = np.random.default_rng(seed).permutation(len(y))
    rows = Rows(columns[:, : setting.shared], columns[:, setting.shared :], y)[order]
    kept, start = int(0.7 * len(y)), setting.labeled - as_coded * setting.overlap
    train, end = rows[:kept], start + setting.overlap
    if kept <= end:
        raise InputError(f"The {setting.data} data has only {len(y)} rows. Give the whole file.")
    kappa_p = setting.kappa_a if as_coded else setting.kappa_p
    problem = _problem(train[start:], train[:end], setting.radius, setting.kappa_a, kappa_p)
    return Split(problem, rows[kept:], train, train[start:end])


def synthetic_split(seed: int, *, sign: int = -1, scale: int = 1) -> Split:
    """Table 1's shifted task, with 1540·scale auxiliary and 420·scale labeled rows.

    Group 1 has mean y·(1, 0, …, 0) and group 2 has sign·y·(1, …, 1). The paper prints sign = +1;
    its results need −1. Labeled rows are mostly of group 1, the others mostly of group 2.
    """
    rng = np.random.default_rng(seed)

    def draw(first: int, second: int) -> Rows:
        y = np.resize([1.0, -1.0], scale * (first + second))
        means = np.repeat([np.eye(10)[0], np.full(10, sign)], [scale * first, scale * second], 0)
        columns = y[:, None] * means + 0.2 * rng.standard_normal(means.shape)
        return Rows(columns[:, :2], columns[:, 2:], y)[rng.permutation(len(y))]

    labeled, other = draw(400, 20), draw(200, 2000)
    auxiliary = other[: 1540 * scale]
    problem = _problem(auxiliary, labeled, 0.2, 10, 10)
    return Split(problem, other[1540 * scale :], auxiliary, auxiliary[:0])


def _problem(
    auxiliary: Rows, labeled: Rows, radius: float, kappa_a: float, kappa_p: float
) -> JoinProblem:
    return JoinProblem(
        Auxiliary(auxiliary.x, auxiliary.a, radius=radius, kappa=kappa_a),
        Labeled(labeled.x, labeled.y, radius=radius, kappa=kappa_p),
    )

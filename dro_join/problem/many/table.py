"""One table of a ``MultiJoinProblem``."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from dro_join.arrays import Array, assign, finite_array, from_arrow, number
from dro_join.display import html_table, shortened
from dro_join.errors import InputError
from dro_join.problem.inputs import checked_weights


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns, and the ball around them.

    Parameters
    ----------
    data
        A dict of columns, or a pandas, Polars or Arrow table. Every cell must be a number.
    radius
        The most that moving the rows may cost, on average. It may be left for
        ``problem.with_slack`` to choose.
    weights
        A non-negative weight for each row; equal by default.
    kappa
        By name, the cost of moving a column by one unit, or of flipping a class label. It is 1
        unless given, and ``inf`` fixes the column.
    """

    data: Any
    _: KW_ONLY
    radius: float | None = None
    weights: Any = None
    kappa: Any = None

    def __post_init__(self) -> None:
        assign(self, data=_columns(from_arrow(self.data)))
        assign(
            self,
            radius=None if self.radius is None else number(self.radius, "Table radius", low=0),
            weights=checked_weights(self.weights, "Table", len(self)),
            kappa=_costs({} if self.kappa is None else self.kappa, list(self.data)),
        )

    def __len__(self) -> int:
        return len(next(iter(self.data.values())))

    def __repr__(self) -> str:
        return f"Table({len(self)} rows of {shortened(list(self.data))}; radius={self.radius})"

    def _repr_html_(self) -> str:
        costs = [f"{name} (kappa {kappa:g})" for name, kappa in self.kappa.items()]
        rows = {"rows": len(self), "columns": shortened(costs), "radius": self.radius}
        return html_table("Table", rows)


def _columns(data: Any) -> dict[str, Array]:
    if not (isinstance(data, Mapping) or hasattr(data, "columns")):
        raise InputError(
            f"Table takes a dict of columns or a data frame, not {type(data).__name__}: columns "
            "are matched by name. For a matrix x, pass dict(zip(names, x.T))."
        )
    keys = list(data if isinstance(data, Mapping) else data.columns)
    for name, times in Counter(map(str, keys)).items():
        if times > 1:
            raise InputError(f"Table has {times} columns named {name!r}. Rename or drop some.")
    columns = {str(key): _column(data[key], str(key)) for key in keys}
    lengths = {len(column): name for name, column in columns.items()}
    if len(lengths) > 1:
        found = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise InputError(f"Table columns differ in length: {found}. Give each a value a row.")
    if not any(lengths):
        raise InputError("Table is empty. Give a row and a column.")
    return columns


def _column(values: Any, name: str) -> Array:
    try:
        column = finite_array(values, f"Table column {name!r}")
    except InputError:
        import pandas as pd

        missing = np.flatnonzero(pd.isna(np.asarray(values, dtype=object)))
        if not len(missing):
            raise
        raise InputError(
            f"Table column {name!r} has missing cells: {len(missing)}, from row {missing[0]}. Drop "
            "or impute those rows, leave the column out, or make them a Table of their own without "
            "that column."
        ) from None
    if column.ndim != 1:
        raise InputError(f"Table column {name!r} must be a vector, not of shape {column.shape}.")
    return column


def _costs(kappa: Any, names: list[str]) -> dict[str, float]:
    if not isinstance(kappa, Mapping):
        raise InputError(
            f"Table kappa must be a dict such as {{{names[-1]!r}: 2}}, not {type(kappa).__name__}."
        )
    costs = dict.fromkeys(names, 1.0)
    for name, cost in zip(map(str, kappa), kappa.values(), strict=True):
        if name not in costs:
            raise InputError(f"Table kappa names {name!r}, but the columns are {shortened(names)}.")
        costs[name] = number(cost, f"Table kappa of {name!r}", low=0, above=True, infinite=True)
    return costs

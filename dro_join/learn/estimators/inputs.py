"""What a caller gives in Python: frames, labels, weights, and marks of a missing cell."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d

from dro_join.arrays import Array, finite_array, from_arrow
from dro_join.errors import InputError
from dro_join.learn.files.cells import listed, name_key, tidy
from dro_join.learn.files.columns import Table
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.reading import frame_table
from dro_join.learn.fit.roles import Roles

_PLAIN_TYPES = "boolean", "integer", "floating", "mixed-integer-float"


def shape_of(table: Any) -> tuple[int, ...]:
    return tuple(table.shape if hasattr(table, "shape") else np.asarray(table).shape)


def check_order(table: Any, values: Any, name: str) -> None:
    """Refuse a Series that has the table's index in another order: either order may be meant."""
    pandas = isinstance(table, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame)
    if not pandas or len(table) != len(values) or table.index.equals(values.index):
        return
    if table.index.isin(values.index).all() and values.index.isin(table.index).all():
        raise InputError(
            f"{name} has the table's index in another order. To match its rows by index, pass "
            f"{name}.loc[table.index]; by position, {name}.to_numpy()."
        )


def checked_labels(y: Any, table: Any) -> pd.Series:
    """One label for each row of the table, missing where it has none, and named as y is."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    check_order(table, y, "y")
    name = getattr(y, "name", None)
    if not isinstance(y, pd.Series | list | tuple) or np.ndim(y) != 1:
        y = column_or_1d(y, warn=True)
    check_consistent_length(table, y)
    labels = pd.Series(y).reset_index(drop=True).rename(name)
    if labels.isna().all():
        raise InputError("Input y contains NaN in every row. Give some rows a label.")
    return labels


def natural(values: pd.Series) -> Array:
    """The values that are not missing, in NumPy's type for them."""
    values = np.asarray(values.dropna())
    if values.dtype != object:
        return np.asarray(values)
    if pd.api.types.infer_dtype(values) in _PLAIN_TYPES:
        return np.array(values.tolist())
    if len({isinstance(value, str) for value in values}) > 1:
        others = dict.fromkeys(value for value in values if not isinstance(value, str))
        raise InputError(
            f"The labels or groups mix text with {listed(others)}. Use one type, and mark "
            "unlabeled rows with NaN or None, as stack_tables does."
        )
    return np.asarray(values)


def like(
    frame: pd.DataFrame, numbers: Collection[str], flags: Collection[str] = ()
) -> pd.DataFrame:
    """The frame with 0/1 for booleans in the columns ``numbers``, and the reverse in ``flags``."""
    kinds = {}
    for name, column in frame.items():
        if name_key(name) in numbers and column.dtype.kind == "b":
            kinds[name] = "float"
        elif name_key(name) in flags and column.dtype.kind in "iuf":
            kinds |= {name: "boolean"} if column.dropna().isin([0, 1]).all() else {}
    return frame.astype(kinds) if kinds else frame


def with_column(
    frame: pd.DataFrame, values: Any, name: Any, taken: Iterable[Any]
) -> tuple[pd.DataFrame, str]:
    """The frame with one more column, and its name: ``name``, made unlike those ``taken``."""
    name, keys = str(name), set(map(name_key, (*taken, *frame)))
    while name_key(name) in keys:
        name += "_"
    return frame.assign(**{name: values}), name


def weighted_tables(
    frames: Sequence[pd.DataFrame], weights: Sequence[Any], roles: Roles, options: ReadOptions
) -> tuple[tuple[Table, Table], Roles]:
    """The two tables, and the roles with their weights: each a column's name, numbers or None."""
    tables, taken = [], [name for frame in frames for name in frame]
    for side, frame, weight in zip(("labeled", "auxiliary"), frames, weights, strict=True):
        if not (weight is None or isinstance(weight, str)):
            name = getattr(weight, "name", None) or f"{side}_weight"
            numbers = checked_weights(np.asarray(weight), frame, f"{side}_weight")
            frame, weight = with_column(frame, numbers, name, taken)
        tables.append(frame_table(frame, side, options))
        roles = replace(roles, **{f"{side}_weight": weight})
    return (tables[0], tables[1]), roles


def checked_weights(given: Any, table: Any, name: str) -> Array:
    rows = shape_of(table)[0]
    if given is None:
        return np.ones(rows)
    check_order(table, given, name)
    weights = finite_array(np.full(rows, given) if np.isscalar(given) else np.asarray(given), name)
    if weights.shape != (rows,):
        raise InputError(
            f"{name} has shape {weights.shape}, for {rows} rows. Give one weight each."
        )
    if (weights < 0).any() or not weights.any():
        raise InputError(f"{name} must have no negative weight, and not be all zero.")
    return weights


def column_names(names: Sequence[str], given: Any, argument: str, more: Sequence[str]) -> list[str]:
    """The names of one column or several, each given by name or by position; or of ``more``."""
    known, found = {name_key(name): name for name in (*names, *more)}, []
    for column in _several(given):
        position = isinstance(column, int | np.integer) and -len(names) <= column < len(names)
        if not (position or name_key(column) in known):
            raise InputError(
                f"{argument} names {column!r}, but the columns are {listed(names, 20)}. "
                "Give names, or positions counted from 0."
            )
        found.append(known.get(name_key(column)) or names[column])
    return found


def _several(given: Any) -> Any:
    return [] if given is None else [given] if np.isscalar(given) else given


def marks(given: Any) -> tuple[str, ...]:
    """Entries VALUE or COLUMN=VALUE, from one of them, a list, or a dict of columns' values."""
    if isinstance(given, Mapping):
        return tuple(f"{name}={mark}" for name, values in given.items() for mark in marks(values))
    return tuple(map(tidy, _several(given)))


def as_pandas(table: Any) -> Any:
    """A Polars, Arrow or other frame as a pandas one with the same names; anything else as it is.

    Columns are copied one by one, because Polars' own conversion needs pyarrow.
    """
    table = from_arrow(table)
    if isinstance(table, pd.DataFrame):
        coded = [name for name, kind in table.dtypes.items() if str(kind).startswith("dictionary")]
        return table.astype(dict.fromkeys(coded, object)).astype(dict.fromkeys(coded, "category"))
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return table
    return pd.DataFrame({name: _values(frame[name]) for name in frame.columns})


def _values(column: Any) -> Any:
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(column.to_list())
    return column.to_numpy()

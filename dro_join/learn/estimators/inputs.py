"""What a caller gives an estimator: labels, weights, and marks of a missing cell."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d

from dro_join.arrays import Array, finite_array
from dro_join.errors import InputError
from dro_join.learn.files.cells import listed, name_key, tidy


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
    if pd.api.types.infer_dtype(values) in (
        "boolean",
        "integer",
        "floating",
        "mixed-integer-float",
    ):
        return np.array(values.tolist())
    if len({isinstance(value, str) for value in values}) > 1:
        others = dict.fromkeys(value for value in values if not isinstance(value, str))
        raise InputError(
            f"The labels or groups mix text with {listed(others)}. Use one type, and mark "
            "unlabeled rows with NaN or None, as stack_tables does."
        )
    return np.asarray(values)


def as_flags(frame: pd.DataFrame, flags: Collection[str]) -> pd.DataFrame:
    """The frame with booleans for 0 and 1 in the columns ``flags``, which are ``name_key``s."""
    coded = [
        name
        for name, column in frame.items()
        if name_key(name) in flags
        and column.dtype.kind in "iuf"
        and column.dropna().isin([0, 1]).all()
    ]
    return frame.astype(dict.fromkeys(coded, "boolean")) if coded else frame


def as_numbers(frame: pd.DataFrame, numbers: Collection[str]) -> pd.DataFrame:
    """The frame with 0 and 1 for booleans in the columns ``numbers``, which are ``name_key``s."""
    flags = [
        name
        for name, kind in frame.dtypes.items()
        if kind.kind == "b" and name_key(name) in numbers
    ]
    return frame.astype(dict.fromkeys(flags, float)) if flags else frame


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


def column_names(names: Sequence[str], given: Any, argument: str) -> list[str]:
    """The names of one column or several, each given by name or by position."""
    found = []
    for column in [] if given is None else [given] if np.isscalar(given) else given:
        position = isinstance(column, int | np.integer) and -len(names) <= column < len(names)
        if not (position or str(column) in names):
            raise InputError(
                f"{argument} names {column!r}, but the columns are {listed(names, 20)}. "
                "Give names, or positions counted from 0."
            )
        found.append(str(column) if str(column) in names else names[int(str(column))])
    return found


def marks(given: Any) -> tuple[str, ...]:
    """Entries VALUE or COLUMN=VALUE, from one of them, a list, or a dict of columns' values."""
    if isinstance(given, Mapping):
        return tuple(f"{name}={mark}" for name, values in given.items() for mark in marks(values))
    return tuple(map(tidy, [] if given is None else [given] if np.isscalar(given) else given))

"""From a stacked X, y and weights back to two encoded tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d

from dro_join.arrays import Array, finite_array
from dro_join.errors import InputError
from dro_join.learn.estimators.stacking import known_labels
from dro_join.learn.files.cells import listed
from dro_join.learn.fit.encoding import Feature, check_encoded_size, fit_feature, imputed
from dro_join.learn.fit.samples import Sample


@dataclass(frozen=True, eq=False)
class Layout:
    """Which columns are auxiliary, and which rows belong to each table. A row may be in both."""

    shared: list[str]
    auxiliary: list[str]
    labeled_rows: Array
    auxiliary_rows: Array


def column_names(frame: pd.DataFrame, columns: Sequence[Any], argument: str) -> list[str]:
    """The names of columns given by name or by position."""
    names = []
    for column in columns:
        position = isinstance(column, int | np.integer)
        if not (-frame.shape[1] <= column < frame.shape[1] if position else column in frame):
            raise InputError(
                f"{argument} names {column!r}, but X has the columns {listed(frame, 20)}. "
                "Give names, or positions counted from 0."
            )
        names.append(frame.columns[column] if position else column)
    return names


def find_layout(
    frame: pd.DataFrame, known: Array, weights: Array, auxiliary: Sequence[str] | None
) -> Layout:
    """Unless they are named, the auxiliary columns are those that most labeled rows lack."""
    present, used = frame.notna(), weights > 0
    if auxiliary is None:
        share = np.average(present[known], axis=0, weights=weights[known])
        auxiliary = list(frame.columns[(share < 0.5) & present[used].any().to_numpy()])
    own = [name for name in frame if name in auxiliary]
    shared = [name for name in frame if name not in auxiliary]
    if not shared:
        raise InputError(
            "No column is shared: most labeled rows lack every one. Give the labeled rows some "
            "columns that the auxiliary rows have too."
        )
    rows = used & ~known
    if own:
        rows |= used & present[own].all(axis=1).to_numpy()
    if not rows.any():
        rows = used & present[own].any(axis=1).to_numpy() if own else used
    if not rows.any():
        raise InputError(f"No row has a value in the auxiliary columns {listed(own)}. Drop them.")
    return Layout(shared, own, known & used, rows)


def encode_tables(
    frame: pd.DataFrame, y: Array, weights: Array, layout: Layout, *, large: bool
) -> tuple[list[Feature], list[Feature], Sample]:
    """The shared and auxiliary features, fitted across both tables, and the encoded tables."""
    left, right = layout.auxiliary_rows, layout.labeled_rows
    shared = [fit_feature(name, frame[name], weights) for name in layout.shared]
    own = [fit_feature(name, frame[name], weights * left) for name in layout.auxiliary]
    check_encoded_size(len(frame), [*shared, *own], large=large)
    x, a = imputed(shared, frame), imputed(own, frame[left])
    return shared, own, Sample(x[left], a, weights[left], x[right], y[right], weights[right])


def checked_labels(y: Any, rows: Any) -> tuple[Array, Array]:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series | list | tuple) or np.ndim(y) != 1:
        y = column_or_1d(y, warn=True)
    check_consistent_length(rows, y)
    known, labels = known_labels(y)
    if not known.any():
        raise InputError("Input y contains NaN in every row. Give some rows a label.")
    return known, labels


def checked_weights(given: Any, rows: int, name: str) -> Array:
    if given is None:
        return np.ones(rows)
    weights = finite_array(np.full(rows, given) if np.isscalar(given) else np.asarray(given), name)
    if weights.shape != (rows,):
        raise InputError(
            f"{name} has shape {weights.shape}, for {rows} rows. Give one weight each."
        )
    if (weights < 0).any() or not weights.any():
        raise InputError(f"{name} must have no negative weight, and not be all zero.")
    return weights

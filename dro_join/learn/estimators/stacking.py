"""Two tables as the one (X, y) that scikit-learn expects, and a splitter that understands it."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.estimators.frames import as_pandas
from dro_join.learn.files.cells import listed, name_key


def stack_tables(labeled: Any, y: Any, auxiliary: Any) -> tuple[Any, pd.Series]:
    """(X, y): the labeled rows, then the auxiliary rows, missing wherever a table has no value.

    Parameters
    ----------
    labeled, auxiliary : two data frames, or two arrays
        Frames (pandas, Polars or Arrow) are matched by column name, ignoring case and stray
        spaces. With arrays, ``auxiliary`` holds the shared columns first.
    y : array, or the name of a column of ``labeled``
        One label for each labeled row.

    Returns
    -------
    tuple
        X, a pandas DataFrame or an array with the auxiliary table's columns; and y, a pandas
        Series of the labels in their own type, missing for the auxiliary rows.
    """
    labeled, auxiliary = as_pandas(labeled), as_pandas(auxiliary)
    frames = [isinstance(table, pd.DataFrame) for table in (labeled, auxiliary)]
    if frames[0] != frames[1]:
        raise InputError("labeled and auxiliary must both be DataFrames, or both be arrays.")
    if frames[0]:
        stacked, y = _stack_frames(labeled, y, auxiliary)
    else:
        stacked = _stack_arrays(labeled, auxiliary)
    if np.shape(y) not in ((len(labeled),), (len(labeled), 1)):
        raise InputError(
            f"y has shape {np.shape(y)} but labeled has {len(labeled)} rows. Give one label each."
        )
    labels = pd.Series(np.ravel(y), name=getattr(y, "name", None))
    if labels.dtype.kind in "iub":
        labels = labels.convert_dtypes()  # integers and booleans that can be missing
    elif labels.dtype.kind != "f":
        labels = labels.astype(object)
    return stacked, labels.reindex(range(len(stacked)))


def _by_key(frame: pd.DataFrame, name: str) -> dict[str, Any]:
    keys = {name_key(column): column for column in frame.columns}
    if len(keys) < frame.shape[1]:
        raise InputError(f"{name} has columns named alike, among {listed(frame, 20)}. Rename them.")
    return keys


def _stack_frames(labeled: pd.DataFrame, y: Any, auxiliary: pd.DataFrame) -> tuple[Any, Any]:
    ours, theirs = _by_key(labeled, "labeled"), _by_key(auxiliary, "auxiliary")
    if np.isscalar(y):
        if name_key(y) not in ours:
            raise InputError(f"labeled has no column {y!r}. Name one of {listed(labeled, 20)}.")
        y = labeled[ours[name_key(y)]]
    if getattr(y, "name", None) not in (None, ""):
        ours.pop(name_key(y.name), None)
        if theirs.pop(name_key(y.name), None) is not None:
            warnings.warn(f"The label {y.name!r} was dropped from auxiliary.", stacklevel=3)
    shared = {ours[key]: theirs[key] for key in ours if key in theirs}
    if not shared:
        raise InputError(
            f"labeled ({listed(labeled)}) and auxiliary ({listed(auxiliary)}) share no column. "
            "Give the columns that they have in common the same names."
        )
    if only := [column for key, column in ours.items() if key not in theirs]:
        warnings.warn(f"Left out, being only in labeled: {listed(only)}.", stacklevel=3)
    columns = list(theirs.values())
    parts = [labeled[list(shared)].set_axis(list(shared.values()), axis=1), auxiliary[columns]]
    stacked = pd.concat(parts, ignore_index=True)[columns]
    for column in columns:  # concat forgets a categorical type unless both tables agree on it
        if any(column in part and part[column].dtype == "category" for part in parts):
            stacked[column] = stacked[column].astype("category")
    if len({isinstance(column, str) for column in columns}) > 1:
        stacked = stacked.rename(columns=str)  # scikit-learn refuses names of mixed types
    return stacked, y


def _stack_arrays(labeled: Any, auxiliary: Any) -> Array:
    try:
        left, right = np.asarray(labeled, dtype=float), np.asarray(auxiliary, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Arrays must hold numbers ({error}). For text, use DataFrames."
        ) from error
    if left.ndim != 2 or right.ndim != 2 or left.shape[1] > right.shape[1]:
        raise InputError(
            f"labeled has shape {left.shape} and auxiliary {right.shape}. Give two matrices, "
            "auxiliary holding labeled's columns and then its own."
        )
    absent = [(0, 0), (0, right.shape[1] - left.shape[1])]
    return np.vstack([np.pad(left, absent, constant_values=np.nan), right])


def known_labels(y: Any) -> tuple[Array, Array]:
    """Which rows of a stacked y have a label, and those labels in their natural type."""
    values = y if isinstance(y, pd.Series) else np.asarray(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        values = np.asarray(y, dtype=object)  # NumPy would spell a NaN among strings "nan"
    known = ~np.asarray(pd.isna(values))
    labels = np.asarray(values[known])
    if labels.dtype == object and pd.api.types.infer_dtype(labels) in (
        "boolean",
        "integer",
        "floating",
    ):
        labels = np.array(labels.tolist())
    if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
        others = dict.fromkeys(label for label in labels if not isinstance(label, str))
        raise InputError(
            f"The labels or groups mix text with {listed(others)}. Use one type, and mark "
            "unlabeled rows with NaN or None, as stack_tables does."
        )
    return known, labels


class JoinSplit(BaseCrossValidator):  # type: ignore[misc]
    """Folds of the labeled rows; rows without a label are always for training.

    They are stratified, unless y is like a number: it has more than two values, most of them in
    fewer rows than there are folds.

    Parameters
    ----------
    n_splits, shuffle, random_state
        As in scikit-learn's ``KFold``.
    """

    def __init__(self, n_splits: int = 5, *, shuffle: bool = True, random_state: Any = 0) -> None:
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_indices(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[Array]:
        if y is None:
            raise InputError("JoinSplit needs y, to tell which rows are labeled.")
        known, labels = known_labels(y)
        seed = self.random_state if self.shuffle else None
        codes = pd.factorize(labels)[0]
        sizes = np.bincount(codes)
        kind = KFold if len(sizes) > 2 and np.median(sizes) < self.n_splits else StratifiedKFold
        splitter = kind(self.n_splits, shuffle=self.shuffle, random_state=seed)
        for _, test in splitter.split(labels, codes):
            yield np.flatnonzero(known)[test]

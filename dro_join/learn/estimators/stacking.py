"""Two tables as the one (X, y) that scikit-learn expects, and a splitter that understands it."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from dro_join.arrays import Array, count
from dro_join.errors import InputError
from dro_join.learn.estimators.inputs import as_pandas, checked_labels, natural
from dro_join.learn.files.cells import listed, name_key
from dro_join.learn.fit.folds import deal, people
from dro_join.learn.fit.identifiers import is_named_id


def two_frames(
    labeled: Any, y: Any, auxiliary: Any
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """The labeled table without its label, the labels, and the auxiliary table.

    Arrays become frames with the columns x0, x1, ….
    """
    labeled, auxiliary = as_pandas(labeled), as_pandas(auxiliary)
    if isinstance(labeled, pd.DataFrame) != isinstance(auxiliary, pd.DataFrame):
        raise InputError("labeled and auxiliary must both be DataFrames, or both be arrays.")
    if not isinstance(labeled, pd.DataFrame):
        labeled, auxiliary = _numbered(labeled), _numbered(auxiliary)
        if labeled.shape[1] > auxiliary.shape[1]:
            raise InputError(
                f"labeled has shape {labeled.shape} and auxiliary {auxiliary.shape}. Give two "
                "matrices, auxiliary holding labeled's columns and then its own."
            )
        return labeled, checked_labels(getattr(y, "values", y), labeled), auxiliary
    ours = _by_key(labeled, "labeled")
    if np.isscalar(y):
        if name_key(y) not in ours:
            raise InputError(f"labeled has no column {y!r}. Name one of {listed(labeled, 20)}.")
        y = labeled[ours[name_key(y)]]
    y = checked_labels(y, labeled)
    if y.name is not None and name_key(y.name) in ours:
        labeled = labeled.drop(columns=ours[name_key(y.name)])
    return labeled, y, auxiliary


def _numbered(table: Any) -> pd.DataFrame:
    try:
        values = np.asarray(table, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Arrays must hold numbers ({error}). For text, use DataFrames."
        ) from error
    if values.ndim != 2:
        raise InputError(f"A table has shape {values.shape}. Give a matrix, with a row each.")
    return pd.DataFrame(values).add_prefix("x")


def _by_key(frame: pd.DataFrame, name: str) -> dict[str, Any]:
    keys = {name_key(column): column for column in frame.columns}
    if len(keys) < frame.shape[1]:
        raise InputError(f"{name} has columns named alike, among {listed(frame, 20)}. Rename them.")
    return keys


def stacked_columns(labeled: pd.DataFrame, y: pd.Series, auxiliary: pd.DataFrame) -> dict[str, Any]:
    """The auxiliary table's columns but the label, and then the labeled table's own, by key."""
    ours, theirs = _by_key(labeled, "labeled"), _by_key(auxiliary, "auxiliary")
    columns = theirs | {key: name for key, name in ours.items() if key not in theirs}
    return {key: name for key, name in columns.items() if y.name is None or key != name_key(y.name)}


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
        X, a pandas DataFrame or an array with the auxiliary table's columns, and then any that only
        the labeled table has; and y, a pandas Series of the labels in their own type, missing for
        the auxiliary rows.
    """
    named = isinstance(labeled := as_pandas(labeled), pd.DataFrame)
    labeled, y, auxiliary = two_frames(labeled, y, auxiliary)
    columns = stacked_columns(labeled, y, auxiliary)
    parts = [labeled.rename(columns=name_key), auxiliary.rename(columns=name_key)]
    if parts[0].columns.intersection(parts[1].columns).empty:
        raise InputError(
            f"labeled ({listed(labeled)}) and auxiliary ({listed(auxiliary)}) share no column. "
            "Give the columns that they have in common the same names."
        )
    X = pd.concat(parts, ignore_index=True)[list(columns)]
    for key in columns:  # concat forgets a categorical type unless both tables agree on it
        if any(key in part and part[key].dtype == "category" for part in parts):
            X[key] = X[key].astype("category")
    X = X.rename(columns=columns)
    if len({isinstance(name, str) for name in X.columns}) > 1:
        X = X.rename(columns=str)  # scikit-learn refuses names of mixed types
    if y.dtype.kind in "iub":
        y = y.convert_dtypes()  # integers and booleans that can be missing
    elif y.dtype.kind != "f":
        y = y.astype(object)
    return X if named else X.to_numpy(), y.reindex(X.index)


def unstack(
    frame: pd.DataFrame, known: Array, weights: Array, named: Sequence[str] | None
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The labeled and the auxiliary table in a stacked frame, and notices.

    Unless they are ``named``, the auxiliary columns are those that most labeled rows lack.
    """
    used, present, notices = weights > 0, frame.notna(), []
    left, right = used & known, used & ~known
    if right.any() and present.all(axis=None):  # an imputer may have filled the absent columns
        flat, also = (frame[rows].nunique() == 1 for rows in (left, right))
        present.loc[left, flat & ~also if named is None else list(named)] = False
        present.loc[right, also & ~flat] = False
        if named is None and (filled := list(frame.columns[flat & ~also])):
            notices.append(
                f"{listed(filled)} count as auxiliary: every labeled row has the same value there, "
                "as if imputed. To say which columns are, give auxiliary_columns."
            )
        elif named is None:
            notices.append(
                "X has unlabeled rows but no auxiliary column. If an earlier step imputed those "
                "columns, leave it out, since this estimator imputes; or give auxiliary_columns."
            )
    if named is None:
        share = np.average(present[left], axis=0, weights=weights[left])
        named = list(frame.columns[(share < 0.5) & present[used].any().to_numpy()])
    own = present[list(named)]
    rows = right | (used & own.all(axis=1).to_numpy() & bool(named))
    if not rows.any():
        rows = used & own.any(axis=1).to_numpy() if named else used
    if not rows.any():
        raise InputError(f"No row has a value in the auxiliary columns {listed(named)}. Drop them.")
    absent = [name for name in frame if right.any() and not present[name][right].any()]
    absent = [name for name in absent if name not in named]
    return frame[left].drop(columns=named), frame[rows].drop(columns=absent), notices


class JoinSplit(BaseCrossValidator):  # type: ignore[misc]
    """Folds of the labeled rows; rows without a label are always for training.

    Rows stay together if they are in one of ``split``'s ``groups``, share a value of a column
    named like an identifier, or are equal where chance would not make them so. Folds are
    stratified, unless y is like a number: it has more than two values, most of them in fewer rows
    than there are folds.

    Parameters
    ----------
    n_splits, shuffle, random_state
        As in scikit-learn's ``KFold``.
    """

    __metadata_request__split: ClassVar = {"groups": True}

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
        labels = checked_labels(y, X := as_pandas(X))
        known = labels.notna().to_numpy()
        frame = pd.DataFrame(np.arange(len(known)) if issparse(X) else X)[known]
        ids = [name for name in frame if is_named_id(str(name))]
        codes = [pd.factorize(frame[name])[0] for name in ids]
        given = None if groups is None else pd.factorize(np.asarray(groups)[known])[0]
        person = people(frame.drop(columns=ids), codes, given)
        strata = pd.factorize(natural(labels))[0]
        sizes = np.bincount(strata[np.unique(person, return_index=True)[1]])
        if sizes.max() < self.n_splits or (len(sizes) > 2 and np.median(sizes) < self.n_splits):
            strata = np.zeros_like(strata)
        if person.max() + 1 < self.n_splits:
            raise InputError(
                f"The labeled rows are of {person.max() + 1} people or groups, too few for "
                f"{self.n_splits} folds. Give a smaller n_splits."
            )
        seed = check_random_state(self.random_state).randint(2**31) if self.shuffle else None
        for held in deal(strata, person, count(self.n_splits, "n_splits", low=2), seed):
            yield np.flatnonzero(known)[held]

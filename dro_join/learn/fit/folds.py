"""Folds that keep all the rows of one person on the same side."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedKFold

from dro_join.arrays import Array

MANY_ROWS = 2000  # past this, one held-out fold says enough
LARGEST_SHARE = 0.1  # of a table; more rows than this that are all alike are a common kind of row

Splits = list[tuple[Array, Array]]  # the indices to train on, and to test on


def people(
    frame: pd.DataFrame, identifiers: Iterable[Array] = (), groups: Array | None = None
) -> Array:
    """A number for each row, the same for rows that share an identifier or repeat one another.

    ``groups`` and each of ``identifiers`` hold a code for each row, or −1. Equal rows are one
    person unless chance would give such a row anyway, as it does in a table of sex and region.
    """
    n = len(frame)
    pattern, chance = np.zeros(n, dtype=np.int64), np.ones(n)
    for _, column in frame.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        pattern = pd.factorize(pattern * n + codes)[0]
        chance *= np.bincount(codes)[codes] / n
        if pattern[-1] == n - 1:  # all rows differ already
            break
    repeated = (n * chance < 1) & (np.bincount(pattern)[pattern] <= LARGEST_SHARE * n)
    links = sparse.coo_array((n, n))
    # A column such as site_id, with few values, is no person's number.
    personal = [codes for codes in identifiers if len(np.unique(codes)) * LARGEST_SHARE >= 1]
    personal += [] if groups is None else [groups]
    for codes in (np.where(repeated, pattern, -1), *personal):
        rows = np.flatnonzero(codes >= 0)
        _, first, inverse = np.unique(codes[rows], return_index=True, return_inverse=True)
        links += sparse.coo_array((np.ones(len(rows)), (rows, rows[first[inverse]])), (n, n))
    return np.asarray(connected_components(links, directed=False)[1])


def deal(strata: Array, person: Array, many: int, seed: int | None, shuffle: bool = True) -> Splits:
    """So many folds, stratified by each person's first row."""
    person = pd.factorize(person)[0]  # numbered in the rows' order, whatever they were called
    first = np.unique(person, return_index=True)[1]
    splitter = StratifiedKFold(many, shuffle=shuffle, random_state=seed if shuffle else None)
    fold = np.empty(len(first), dtype=int)
    for k, (_, held) in enumerate(splitter.split(first, strata[first])):
        fold[held] = k
    return [
        (np.flatnonzero(fold[person] != k), np.flatnonzero(fold[person] == k)) for k in range(many)
    ]


def folds(strata: Array, person: Array, many: int, seed: int, *, every: bool = False) -> Splits:
    """Up to ``many`` folds; none if a stratum has a single person.

    Past ``MANY_ROWS`` only the first is returned, unless ``every`` is set.
    """
    first = np.unique(person, return_index=True)[1]
    strata = np.unique(strata, return_inverse=True)[1]
    sizes = np.bincount(strata[first], minlength=strata.max() + 1)
    if (many := min(many, int(sizes.min()), len(first) // 2)) < 2:
        return []
    splits = deal(strata, person, many, seed)
    return splits[:1] if len(person) > MANY_ROWS and not every else splits

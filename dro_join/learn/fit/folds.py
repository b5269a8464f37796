"""Folds that keep all the rows of one person on the same side."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dro_join.arrays import Array

MANY_ROWS = 2000  # past this, one held-out fold says enough
LARGEST_SHARE = 0.1  # of a table; more rows than this that are all alike are a common kind of row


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


def deal(strata: Array, person: Array, many: int, seed: int | None) -> Array:
    """(many, rows): whether each fold holds each row out.

    People are dealt in turn, stratum by stratum: at random or, with no seed, in runs.
    """
    person = pd.factorize(person)[0]  # numbered in the rows' order, whatever they were called
    strata = strata[np.unique(person, return_index=True)[1]]
    turns = np.arange(len(strata))
    order = turns if seed is None else np.random.default_rng(seed).permutation(turns)
    fold = np.empty_like(turns)
    fold[np.lexsort([order, strata])] = (turns % many)[np.lexsort([turns % many, np.sort(strata)])]
    return np.asarray(fold[person] == np.arange(many)[:, None])


def folds(strata: Array, person: Array, many: int, seed: int, *, every: bool = False) -> Array:
    """Up to ``many`` folds, as ``deal`` gives them; none if a stratum has a single person.

    Past ``MANY_ROWS`` only the first is returned, unless ``every`` is set.
    """
    first = np.unique(person, return_index=True)[1]
    sizes = [(strata[first] == each).sum() for each in np.unique(strata)]
    if (many := min(many, *sizes, len(first) // 2)) < 2:
        return np.empty((0, len(person)), dtype=bool)
    return deal(strata, person, many, seed)[: 1 if len(person) > MANY_ROWS and not every else many]

"""Nearest rows, and the auxiliary columns that they lend to rows that lack them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dro_join.arrays import Array
from dro_join.learn.fit.samples import Sample
from dro_join.problem.transport.neighbours import distinct, nearest

NEIGHBOURS = 5


def shares(queries: Array, points: Array, weights: Array, k: int) -> Any:
    """A sparse (queries, points) matrix that shares each query among its k nearest points.

    Ties are kept, and points take shares in proportion to their weights. Rows sum to 1.
    """
    (asked, to_asked), (sites, to_site) = distinct(queries), distinct(points)
    counts = np.bincount(to_site, weights)
    q, s = nearest(queries[asked], points[sites], k=k, counts=np.bincount(to_site, weights.clip(1)))
    near = sparse.csr_array((1 / np.bincount(q, counts[s])[q], (q, s)), (len(asked), len(sites)))
    members = sparse.csr_array((weights, (to_site, np.arange(len(points)))))
    return near[to_asked] @ members


@dataclass(frozen=True, eq=False)
class Donors:
    """The auxiliary table's distinct shared rows ``x``, each with its mean ``a`` and weight."""

    x: Array
    a: Array
    weights: Array

    @classmethod
    def of(cls, sample: Sample) -> "Donors":
        first, inverse = distinct(sample.x_a)
        weights = np.bincount(inverse, sample.u)
        mean = sparse.csr_array((sample.u / weights[inverse], (inverse, np.arange(len(inverse)))))
        return cls(sample.x_a[first], mean @ sample.a, weights)

    def lend(self, x: Array, k: int = NEIGHBOURS) -> Array:
        """The mean a of each row's nearest donors; a linear score of it is their mean score."""
        if not (self.a.shape[1] and len(x)):
            return np.empty((len(x), self.a.shape[1]))
        # One wild row would otherwise widen what counts as a tie for all the others.
        near = x.clip(self.x.min(axis=0) - 1e3, self.x.max(axis=0) + 1e3)
        return np.asarray(shares(near, self.x, self.weights, k) @ self.a)

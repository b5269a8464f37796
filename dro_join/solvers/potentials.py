"""Linear systems in the potentials: Eᵀ·diag(d)·E·ψ = r, where (E·ψ)ₖ = Σ ψ[memberₖ].

The largest marginal's block is diagonal, and is eliminated first. For two tables what is left is a
graph Laplacian on the rows of the smaller one.
"""

import numpy as np
from scipy.linalg import lapack

from dro_join.arrays import Array
from dro_join.solvers.compiled import kernel


@kernel
def _gather(member: Array, psi: Array) -> Array:
    out = np.zeros((len(member), psi.shape[1]))
    for k in range(len(member)):
        for f in range(member.shape[1]):
            for column in range(psi.shape[1]):
                out[k, column] += psi[member[k, f], column]
    return out


@kernel
def _scatter(member: Array, d: Array, values: Array, size: int) -> Array:
    out = np.zeros((size, values.shape[1]))
    for k in range(len(member)):
        for f in range(member.shape[1]):
            for column in range(values.shape[1]):
                out[member[k, f], column] += d[k] * values[k, column]
    return out


def gather(member: Array, psi: Array) -> Array:
    """E·ψ, for a vector or a matrix."""
    out = _gather(member, np.ascontiguousarray(psi).reshape(len(psi), -1))
    return out if psi.ndim > 1 else out[:, 0]


def totals(member: Array, mass: Array, size: int) -> Array:
    """Eᵀ·mass."""
    return _scatter(member, np.ascontiguousarray(mass), np.ones((len(mass), 1)), size)[:, 0]


@kernel
def _complement(
    order: Array, own: Array, others: Array, d: Array, total: Array, size: int
) -> Array:
    """The Schur complement, as a sum over two atoms of one class of (dₖ·dₗ/total)·(eₖ − eₗ)².

    No term of it is subtracted from another, so a weak link keeps its digits beside strong ones.
    ``order`` sorts the atoms by their ``own`` class, and e marks their classes in the ``others``.
    """
    out, begin = np.zeros((size, size)), 0
    for position in range(len(order)):
        k = order[position]
        if own[k] != own[order[begin]]:
            begin = position
        for earlier in range(begin, position):
            other = order[earlier]
            link = d[k] * d[other] / total[own[k]]
            for f in range(others.shape[1]):
                for g in range(others.shape[1]):
                    a, b, c, e = others[k, f], others[other, f], others[k, g], others[other, g]
                    if a != b and c != e:
                        out[a, c] += link
                        out[b, e] += link
                        out[a, e] -= link
                        out[b, c] -= link
    return out


class Elimination:
    """A factorisation for the weights d. ``offsets`` are those of the game's marginals.

    Adding a constant to one marginal's ψ, and taking it from another's, changes nothing; so one
    class of each of the others is held near 0. ``ridge`` times each class's weight is added to the
    diagonal, for atoms that may not connect all the classes.
    """

    def __init__(self, member: Array, d: Array, offsets: Array, ridge: float = 1e-16) -> None:
        self.member, self.d, self.size = member, d, int(offsets[-1])
        largest = int(np.diff(offsets).argmax())
        self.first = slice(*offsets[largest : largest + 2])
        self.rest = np.delete(np.arange(self.size), self.first)
        self.total = totals(member, d, self.size)
        if not len(self.rest):
            return
        position = np.zeros(self.size, dtype=np.int64)
        position[self.rest] = np.arange(len(self.rest))
        own, others = member[:, largest].copy(), position[np.delete(member, largest, axis=1)]
        arguments = own.argsort(kind="stable"), own, np.ascontiguousarray(others), d, self.total
        for lift in (2e-15, 1e-12, 1e-8):  # rounding can leave a pivot below 0
            matrix = _complement(*arguments, len(self.rest))
            degree = matrix.diagonal().copy()
            diagonal = degree * (1 + lift) + ridge * self.total[self.rest] + 1e-300
            for start, stop in np.delete([offsets[:-1], offsets[1:]], largest, axis=1).T:
                held = position[start] + degree[position[start:stop]].argmax()
                diagonal[held] += degree[held] or 1.0
            np.fill_diagonal(matrix, diagonal)
            self.factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
            if not failed:
                return
        raise np.linalg.LinAlgError("the potentials' system is not positive definite")

    def weighted(self, values: Array) -> Array:
        """Eᵀ·diag(d)·values, for values of shape (atoms, columns)."""
        return _scatter(self.member, self.d, np.ascontiguousarray(values), self.size)

    def solve(self, right: Array) -> Array:
        """ψ for a vector or a matrix r."""
        columns, first = right.reshape(self.size, -1), self.first
        psi = np.zeros(columns.shape)
        psi[first] = columns[first] / self.total[first, None]
        if len(self.rest):
            left = (columns - self.weighted(_gather(self.member, psi)))[self.rest]
            others = np.zeros(columns.shape)
            others[self.rest] = lapack.dpotrs(self.factor, left, lower=1)[0]
            coupled = self.weighted(_gather(self.member, others))
            psi[first] -= coupled[first] / self.total[first, None]
            psi += others
        return psi.reshape(right.shape)

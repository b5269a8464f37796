"""Linear systems in the potentials: Eᵀ·diag(d)·E·ψ = r, where (E·ψ)ₖ = Σ ψ[memberₖ].

The largest marginal's block is diagonal, and is eliminated first. For two tables what is left is a
graph Laplacian on the rows of the smaller one, which is factorised as a dense matrix. Where that
would be nearly empty, SuperLU takes the whole system instead.
"""

from functools import reduce

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csc_array, csr_array, diags_array
from scipy.sparse.linalg import splu

from dro_join.arrays import Array
from dro_join.solvers.compiled import kernel

DENSE_ENTRIES = 200  # for each atom, the most at which the dense matrix is the quicker


def gather(member: Array, psi: Array) -> Array:
    """E·ψ."""
    return np.asarray(reduce(np.add, map(psi.take, member.T)))


def totals(member: Array, mass: Array, size: int) -> Array:
    """Eᵀ·mass."""
    return np.bincount(member.ravel(), mass.repeat(member.shape[1]), size)


@kernel
def _complement(starts: Array, others: Array, d: Array, size: int) -> Array:
    """The Schur complement, as a sum over two atoms of one class of (dₖ·dₗ/total)·(eₖ − eₗ)².

    No term of it is subtracted from another, so a weak link keeps its digits beside strong ones.
    The atoms of a class begin at its entry of ``starts``, and e marks their classes in the
    ``others``, of shape (marginals, atoms).
    """
    out = np.zeros((size, size))
    for own in range(len(starts) - 1):
        begin, end = starts[own], starts[own + 1]
        total = d[begin:end].sum()
        for row in others:
            for column in others:
                for k in range(begin, end):
                    linked, share, line = 0.0, d[k] / total, out[row[k]]
                    for other in range(begin, end):
                        apart = row[k] != row[other] and column[k] != column[other]
                        link = share * d[other] * apart
                        line[column[other]] -= link
                        linked += link
                    line[column[k]] += linked
    return out


class Elimination:
    """A factorisation for the weights d. ``offsets`` are those of the game's marginals.

    Adding a constant to one marginal's ψ, and taking it from another's, changes nothing; so the
    heaviest class of each of the others is held near 0. The ``ridge`` is added to the diagonal of
    those others, for atoms that may not connect all the classes.
    """

    def __init__(self, member: Array, d: Array, offsets: Array, ridge: Array) -> None:
        (count, marginals), self.size = member.shape, int(offsets[-1])
        pattern = member.ravel(), marginals * np.arange(count + 1)
        self.incidence = csr_array((np.ones(member.size), *pattern), (count, self.size))  # E
        self.weighted = csc_array((d.repeat(marginals), *pattern), (self.size, count))  # Eᵀ·diag(d)
        largest = int(np.diff(offsets).argmax())
        self.first = slice(*offsets[largest : largest + 2])
        self.rest = np.delete(np.arange(self.size), self.first)
        self.total, self.sparse = totals(member, d, self.size) + 1e-300, None
        self.ridge = ridge + 1e-16 * self.total + 1e-300
        self.ridge[self.first] = 0.0
        others = np.delete([offsets[:-1], offsets[1:]], largest, axis=1).T
        held = [start + self.total[start:stop].argmax() for start, stop in others]
        if len(self.rest) ** 2 > DENSE_ENTRIES * count:
            added = 1e-14 * self.total + self.ridge
            added[held] += self.total[held]
            matrix = csc_array(self.weighted @ self.incidence + diags_array(added))
            self.sparse = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        if self.sparse is not None or not len(self.rest):
            return
        position = np.zeros(self.size, dtype=np.int64)
        position[self.rest] = np.arange(len(self.rest))
        order = member[:, largest].argsort(kind="stable")
        starts = member[order, largest].searchsorted(range(self.first.start, self.first.stop + 1))
        linked, d = position[np.delete(member, largest, axis=1)[order]], d[order]
        shares = (d / self.total[member[order, largest]]).repeat(marginals - 1)
        entries, shape = (
            (shares, linked.ravel(), (marginals - 1) * starts),
            (len(starts) - 1, len(self.rest)),
        )
        # How each class of the largest marginal shares its weight among the others' classes.
        self.spreads, self.collects = csr_array(entries, shape), csc_array(entries, shape[::-1])
        for lift in (2e-15, 1e-12, 1e-8):  # rounding can leave a pivot below 0
            matrix = _complement(starts, linked.T.copy(), d, len(self.rest))
            diagonal = matrix.diagonal() * (1 + lift) + self.ridge[self.rest]
            diagonal[position[held]] += self.total[held]
            np.fill_diagonal(matrix, diagonal)
            self.factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
            if not failed:
                return
        raise np.linalg.LinAlgError("the potentials' system is not positive definite")

    def solve(self, right: Array) -> Array:
        """ψ for a vector or a matrix r."""
        if self.sparse is not None:
            return np.asarray(self.sparse.solve(right))
        psi = np.asarray(right.T / self.total).T
        if len(self.rest):
            left = right[self.rest] - self.collects @ right[self.first]
            psi[self.rest] = others = lapack.dpotrs(self.factor, left, lower=1)[0]
            psi[self.first] -= self.spreads @ others
        return psi

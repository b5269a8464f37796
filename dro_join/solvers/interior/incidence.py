"""How a master's atoms share potentials ψ: the constraint matrix B and solves with BᵀWB."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from dro_join.arrays import Array, unique
from dro_join.evidence.witness import Atoms
from dro_join.problem.transport.plans import TransportPlan
from dro_join.solvers.game.definition import Game


def _incidence(member: Array, size: int) -> sparse.csc_array:
    """The matrix that sums entries by class."""
    n = len(member)
    return sparse.csc_array((np.ones(n), member, np.arange(n + 1)), shape=(size, n))


def _largest(member: Array, values: Array, size: int) -> Array:
    out = np.full(size, -np.inf)
    np.maximum.at(out, member, values)
    return out


class PairIncidence:
    """One potential a pair, paid for by each of a few ``plans``. BᵀWB is diagonal."""

    def __init__(self, game: Game, atoms: Atoms, plans: list[TransportPlan]) -> None:
        n = game.rows.n_p
        keys = unique(*(plan.keys(n) for plan in plans))
        self.size, self.pair = len(keys), np.searchsorted(keys, atoms.pairs(n))
        self.plans = np.zeros((len(plans), self.size))
        for row, plan in zip(self.plans, plans, strict=True):
            row[np.searchsorted(keys, plan.keys(n))] = plan.mass
        self._sum = _incidence(self.pair, self.size)
        self.share = (self.plans.mean(axis=0) / np.bincount(self.pair))[self.pair]

    def start(self, values: Array, potential: Array) -> Array:
        return _largest(self.pair, values, self.size)

    def expand(self, psi: Array) -> Array:
        return psi.take(self.pair, axis=0)

    def accumulate(self, values: Array) -> Array:
        return np.asarray(self._sum @ values)

    def factor(self, weight: Array) -> None:
        self._diagonal = self.accumulate(weight)

    def solve(self, rhs: Array) -> Array:
        return np.asarray((rhs.T / self._diagonal).T)


class TransportIncidence:
    """ψ = (β, β′). BᵀWB is a bipartite Laplacian, reduced to the smaller table and factored."""

    def __init__(self, game: Game, atoms: Atoms) -> None:
        rows = game.rows
        self.n_a, self.size = rows.n_a, rows.n_a + rows.n_p
        self.i, self.j = atoms.i, atoms.j + rows.n_a
        self.plans = np.append(rows.u, rows.v)[None]
        ends = np.column_stack([self.i, self.j]).ravel()
        columns = np.arange(0, len(ends) + 1, 2)
        self._sum = sparse.csc_array((np.ones(len(ends)), ends, columns), (self.size, len(atoms)))
        self.share = self.expand(self.plans[0] / np.bincount(ends)) / 2

        halves = [(slice(rows.n_a), atoms.i, rows.n_a), (slice(rows.n_a, None), atoms.j, rows.n_p)]
        (self._smaller, few, n_few), (self._larger, many, n_many) = sorted(
            halves, key=lambda h: h[2]
        )
        self._ground = int(self.plans[0, self._smaller].argmax())
        edges, self._edge = np.unique(many * n_few + few, return_inverse=True)
        self._row, column = np.divmod(edges, n_few)
        starts = np.searchsorted(self._row, np.arange(n_many + 1))
        self._edges = sparse.csr_array((np.ones(len(edges)), column, starts), (n_many, n_few))
        self._transposed = self._edges.T
        # Eliminating a row of the larger table links each two of its edges.
        earlier = np.arange(len(edges)) - starts[self._row]
        self._second = np.repeat(np.arange(len(edges)), earlier)
        self._first = (
            np.arange(len(self._second))
            - (np.cumsum(earlier) - np.arange(len(edges)))[self._second]
        )
        self._target = column[self._first] * n_few + column[self._second]

    def start(self, values: Array, potential: Array) -> Array:
        j = self.j - self.n_a
        beta = _largest(self.i, values - potential[j], self.n_a)
        return np.append(beta, _largest(j, values - beta[self.i], len(potential)))

    def expand(self, psi: Array) -> Array:
        return np.asarray(psi.take(self.i, axis=0) + psi.take(self.j, axis=0))

    def accumulate(self, values: Array) -> Array:
        return np.asarray(self._sum @ values)

    def factor(self, weight: Array) -> None:
        data, n = np.bincount(self._edge, weight), self._edges.shape[1]
        self._edges.data = self._transposed.data = data
        self._degree = np.bincount(self._row, data)
        off_diagonal = (-data / self._degree[self._row])[self._first] * data[self._second]
        # The ridge is a share of a row's whole weight, as the rounding error of its right side is.
        total = self.accumulate(weight)[self._smaller]
        for ridge in (1e-15, 1e-12, 1e-9):
            matrix = (
                np.bincount(self._target, off_diagonal, n * n)
                .astype(float, copy=False)
                .reshape(n, n)
            )
            # A Laplacian's diagonal is the sum of its row, which is free of cancellation.
            degree = -(matrix @ np.ones(n) + np.ones(n) @ matrix)
            degree[self._ground] += degree.max() or 1.0
            np.fill_diagonal(matrix, degree + ridge * total + 1e-100)
            self._cholesky, failed = lapack.dpotrf(matrix.T, True, False, overwrite_a=True)
            if not failed:
                return
        raise np.linalg.LinAlgError("the Laplacian is singular")

    def solve(self, rhs: Array) -> Array:
        out, first = np.empty(rhs.shape), (rhs[self._larger].T / self._degree).T
        reduced = rhs[self._smaller] - self._transposed @ first
        if rhs.ndim == 1:  # for one vector, about three times as fast as dpotrs
            forward = blas.dtrsv(self._cholesky, reduced, lower=True)
            out[self._smaller] = blas.dtrsv(self._cholesky, forward, lower=True, trans=True)
        else:
            out[self._smaller] = lapack.dpotrs(self._cholesky, reduced, lower=True)[0]
        out[self._larger] = first - ((self._edges @ out[self._smaller]).T / self._degree).T
        return out

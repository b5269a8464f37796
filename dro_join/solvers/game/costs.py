"""The oracle: pair costs Cᵢⱼ of one side at one point, and the atoms that attain them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Atoms
from dro_join.monitor import Monitor
from dro_join.problem.transport.blocks import distances
from dro_join.problem.transport.plans import Sweep, sweep_blocks
from dro_join.solvers.game.any_norm import AnyNormGeometry
from dro_join.solvers.game.definition import Game, Point
from dro_join.solvers.game.euclidean import EuclideanGeometry
from dro_join.solvers.game.geometry import Geometry, PairGains
from dro_join.solvers.game.manhattan import ManhattanGeometry
from dro_join.solvers.game.pieces import pieces
from dro_join.solvers.game.placements import BRANCH_A
from dro_join.solvers.game.supremum import Supremum, local_maximum, supremum_for

ENCLOSURE = 5e-11  # by default, how far a bound on an exact pair cost may be above it
TRACKING_STEPS = 8  # of the local search that follows an atom from one point to the next
WIDE_BLOCK = 2**19  # pairs times a geometry's width, held at once


def geometry_for(game: Game) -> type[Geometry]:
    """The geometry of the game's norm on x and its support."""
    if game.problem.support is not None or game.rows.p == 1:
        return ManhattanGeometry
    return EuclideanGeometry if game.rows.p == 2 else AnyNormGeometry


class Costs(ABC):
    """Row indices ``i`` and ``j`` broadcast, so one code serves lists of pairs and blocks."""

    def __init__(self, game: Game, side: int, point: Point) -> None:
        self.game, self.side, self.point = game, side, point
        self.rows, self.c, self.cells = game.rows, game.c[side], game.options.cells
        prices, options, rows = point.prices[side], game.options, game.rows
        self.alpha = prices[:2]
        # For each option: t = sign·(θ₁·x + offsetᵢ − any real label), and what each row pays.
        self.sign = game.loss.sign(np.array([2.0 * (cell % 2) - 1 for cell in self.cells]))
        by_a, i = game.a_table @ point.theta[rows.m1 : -1] + point.theta[-1], np.arange(rows.n_a)
        self.offset = [by_a[options.a_row(i, np.full_like(i, cell // 2))] for cell in self.cells]
        self.labels = game.target(rows.y) if game.loss.real_label else None
        self.price_a = [options.auxiliary_price(cell, prices) for cell in self.cells]
        self.price_p = [options.labeled_price(cell, prices) for cell in self.cells]

    def _offset(self, cell: int, i: Array, j: Array) -> Array:
        """The part of sign·t that does not depend on x."""
        offset = self.offset[cell][i]
        return np.asarray(offset if self.labels is None else offset - self.labels[j])

    def price(self, cell: int, i: Array, j: Array) -> Array:
        """What a pair pays for an option."""
        return np.asarray(self.price_a[cell][i] + self.price_p[cell][j])

    @abstractmethod
    def values(self, i: Array, j: Array, tolerance: float = ENCLOSURE) -> Array:
        """Upper bounds on Cᵢⱼ for a list of pairs."""

    @abstractmethod
    def atoms(
        self, i: Array, j: Array, tolerance: float = ENCLOSURE, window: float = 0.0
    ) -> tuple[Atoms, Array]:
        """The best atom of each option within ``window`` of its pair's best, and its cost."""

    @abstractmethod
    def estimates(self, i: Array) -> Array:
        """Cᵢⱼ, or a cheap lower bound on it, for some rows i and every j."""

    @abstractmethod
    def block(self, rows: slice, potential: Array, tolerance: float) -> tuple[Array, Array]:
        """βᵢ ≥ maxⱼ (Cᵢⱼ − β′ⱼ) for some rows, and estimates of every Cᵢⱼ − β′ⱼ."""

    def sweep(
        self, potential: Array, tolerance: float, k: int, monitor: Monitor | None = None
    ) -> Sweep:
        """Price every pair, and keep the k tightest of each row and column."""
        rows = self.rows
        return sweep_blocks(
            lambda part: self.block(part, potential, tolerance), rows.n_a, rows.n_p, k, monitor
        )

    def _against_all(self, i: Array) -> tuple[Array, Array, Array]:
        """(i, j, d) for a block of rows i and every j."""
        rows = self.rows
        return i[:, None], np.arange(rows.n_p), distances(rows.x_a[i], rows.x_p, rows.p)


def _near_best(costs: Array, window: float) -> tuple[Array, Array]:
    """(pair, cell) of the options within ``window`` of their pair's best, sorted by pair."""
    pair, cell = np.nonzero(((costs >= costs.max(axis=0) - window) & (costs > -np.inf)).T)
    return pair, cell


class BranchCosts(Costs):
    """With x at one end of the pair, an option costs c·f(t) − α̂·d − prices."""

    def __init__(self, game: Game, side: int, point: Point) -> None:
        super().__init__(game, side, point)
        self.at_labeled = game.placements[side] is BRANCH_A
        self.by_x = game.centred[self.at_labeled] @ point.theta[: self.rows.m1]
        self.distance_price = self.alpha[0 if self.at_labeled else 1]

    def _option(self, cell: int, i: Array, j: Array, d: Array) -> Array:
        t = self.sign[cell] * (self.by_x[j if self.at_labeled else i] + self._offset(cell, i, j))
        loss = self.c[cell] * self.game.loss.value(t)
        return np.asarray(loss - self.distance_price * d - self.price(cell, i, j))

    def by_option(self, i: Array, j: Array) -> Array:
        """The cost of each option, of shape (options, pairs)."""
        d = self.rows.distance(i, j)
        return np.array([self._option(cell, i, j, d) for cell in self.cells])

    def values(self, i: Array, j: Array, tolerance: float = ENCLOSURE) -> Array:
        return np.asarray(self.by_option(i, j).max(axis=0))

    def atoms(
        self, i: Array, j: Array, tolerance: float = ENCLOSURE, window: float = 0.0
    ) -> tuple[Atoms, Array]:
        costs = self.by_option(i, j)
        pair, cell = _near_best(costs, window)
        return self.game.options.atoms(i[pair], j[pair], cell), costs[cell, pair]

    def estimates(self, i: Array) -> Array:
        block = self._against_all(i)
        value = self._option(0, *block)
        for cell in self.cells[1:]:
            np.maximum(value, self._option(cell, *block), out=value)
        return value

    def block(self, rows: slice, potential: Array, tolerance: float) -> tuple[Array, Array]:
        value = self.estimates(np.arange(rows.start, rows.stop))
        value -= potential
        return value.max(axis=1), value


@dataclass(frozen=True, eq=False)
class Case:
    """An option with one piece of the loss, whose argument is orientation·t.

    ``sign`` is that argument's derivative in the score, and ``alpha`` is α/|c|.
    """

    cell: int
    orientation: float
    sign: float
    alpha: Array
    supremum: Supremum[Any]


class ExactCosts(Costs):
    """With x anywhere, a pair costs the largest over its cases of a supremum over x, less prices.

    Cheap bounds on each supremum come first, and only cases that may be the best get a full one.
    """

    def __init__(self, game: Game, side: int, point: Point) -> None:
        super().__init__(game, side, point)
        self.geometry = geometry_for(game)(game, point.theta)
        error = game.score_error(point.theta)
        self.cases = [
            Case(
                cell, orientation, orientation * self.sign[cell],
                self.alpha / (abs(self.c[cell]) or 1.0), supremum_for(piece, self.c[cell], error),
            )
            for cell in self.cells
            for orientation, piece in pieces(game.loss)
        ]  # fmt: skip

    def _pairs(self, case: Case, i: Array, j: Array, d: Array) -> PairGains:
        return self.geometry.pairs(case.sign, self._offset(case.cell, i, j), i, j, d, case.alpha)

    def _moved(self, case: Case, i: Array, j: Array, place: Array) -> Atoms:
        atoms = self.game.options.atoms(i, j, np.full_like(i, case.cell))
        return self.geometry.moved(atoms, case.sign, case.alpha, place)

    def _contenders(
        self, i: Array, j: Array, window: float
    ) -> list[tuple[Array, PairGains, Array]]:
        """For each case, the pairs where it may be within ``window`` of the best: their
        positions in the list, their geometry, and their prices."""
        d = self.rows.distance(i, j)
        every = [(one, self._pairs(one, i, j, d), self.price(one.cell, i, j)) for one in self.cases]
        below = [case.supremum.below(pairs) - price for case, pairs, price in every]
        floor, found = np.max(below, axis=0) - window, []
        for least, (case, pairs, price) in zip(below, every, strict=True):
            top = np.maximum(case.supremum.above(pairs) - price, least)
            live = np.flatnonzero((top >= floor) & (top > -np.inf))
            found.append((live, pairs[live], price[live]))
        return found

    def values(self, i: Array, j: Array, tolerance: float = ENCLOSURE) -> Array:
        costs = np.full((len(self.cases), len(i)), -np.inf)
        for n, (live, pairs, price) in enumerate(self._contenders(i, j, 0.0)):
            costs[n, live] = self.cases[n].supremum.bound(pairs, tolerance) - price
        return np.asarray(costs.max(axis=0))

    def atoms(
        self, i: Array, j: Array, tolerance: float = ENCLOSURE, window: float = 0.0
    ) -> tuple[Atoms, Array]:
        costs, places = np.full((len(self.cases), len(i)), -np.inf), []
        for n, (live, pairs, price) in enumerate(self._contenders(i, j, window)):
            bound, place = self.cases[n].supremum.locate(pairs, tolerance)
            costs[n, live] = bound - price
            places.append((live, place))
        pair, chosen = _near_best(costs, window)
        parts = []
        for n, (live, place) in enumerate(places):
            k = pair[chosen == n]
            parts.append(self._moved(self.cases[n], i[k], j[k], place[:, np.searchsorted(live, k)]))
        return _in_order(parts, chosen), costs[chosen, pair]

    def tracked(self, atoms: Atoms, slope: Array) -> Atoms:
        """The atoms moved uphill from these slopes, each to its own local maximum."""
        cell, misfits, parts = self.game.options.cell_of(atoms), [], []
        for case in self.cases:
            b = case.orientation * slope
            outside = np.abs(b - np.clip(b, *case.supremum.loss.slopes))
            misfits.append(np.where(cell == case.cell, outside, np.inf))
        chosen = np.argmin(misfits, axis=0)
        for n, case in enumerate(self.cases):
            i, j, b = (v[chosen == n] for v in (atoms.i, atoms.j, case.orientation * slope))
            pairs = self._pairs(case, i, j, self.rows.distance(i, j))
            place = local_maximum(case.supremum.loss, pairs, b, TRACKING_STEPS)
            parts.append(self._moved(case, i, j, place))
        return _in_order(parts, chosen)

    def splits(self) -> Array:
        """``Side.splits``, in a norm other than 1 or 2."""
        assert isinstance(self.geometry, AnyNormGeometry)
        slopes = [case.sign * case.supremum.loss.slopes[1] for case in self.cases]
        return np.stack([self.geometry.splits(end(slopes), self.alpha) for end in (min, max)], 2)

    def _screened(self, i: Array, j: Array, d: Array) -> tuple[Array, list[PairGains]]:
        pairs, value = [self._pairs(one, i, j, d) for one in self.cases], np.full(d.shape, -np.inf)
        for case, own in zip(self.cases, pairs, strict=True):
            np.maximum(value, case.supremum.below(own) - self.price(case.cell, i, j), out=value)
        return value, pairs

    def _parts(self, i: Array) -> list[Array]:
        """The rows, in parts that a wide geometry can hold."""
        size = len(i) * self.rows.n_p * (self.geometry.width - 1)
        return np.array_split(i, min(len(i), size // WIDE_BLOCK + 1))

    def estimates(self, i: Array) -> Array:
        return np.vstack([self._screened(*self._against_all(part))[0] for part in self._parts(i)])

    def block(self, rows: slice, potential: Array, tolerance: float) -> tuple[Array, Array]:
        parts = self._parts(np.arange(rows.start, rows.stop))
        beta, value = zip(*(self._block(part, potential, tolerance) for part in parts), strict=True)
        return np.concatenate(beta), np.vstack(value)

    def _block(self, rows: Array, potential: Array, tolerance: float) -> tuple[Array, Array]:
        i, j, d = self._against_all(rows)
        value, pairs = self._screened(i, j, d)
        value -= potential
        beta = value.max(axis=1)
        for case, own in zip(self.cases, pairs, strict=True):
            price = self.price(case.cell, i, j) + potential
            live = case.supremum.above(own) - price > beta[:, None]
            row, paid = np.nonzero(live)[0], price[live]
            lower, upper = case.supremum.race(own[live], tolerance, beta[row] + paid, row)
            np.maximum.at(beta, row, upper - paid)
            value[live] = np.maximum(value[live], lower - paid)
        return beta, value


def _in_order(parts: list[Atoms], part: Array) -> Atoms:
    """The parts interleaved, so that atom k comes from the one numbered ``part[k]``."""
    return Atoms.joined(parts)[np.argsort(np.argsort(part, kind="stable"))]

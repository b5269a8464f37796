"""The upper bound: the objective at a model and prices, over all pairs (Theorem 1)."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import Array, Interval, exact_dot, rational, require, sum_above
from .cells import Cell, cells
from .cone import ZERO, Alpha
from .elementary import dual_exponent, exact_norm
from .evidence import Prices
from .geometry import BLOCK, Euclidean, Gain, distances, geometry, pair_blocks
from .leeway import Leeway
from .many.statement import ManyTables
from .screen import Screen, slopes_and_conjugates
from .search import EVERY, FEW, Candidates, Curve, RowMaxima, maximise, minimise
from .statement import Join

SEARCHED = 2 * BLOCK  # pairs searched at once: a search's many steps need more than a block
SCREENED = 2**19  # the most pairs that are screened before their survivors are searched


class Upper(NamedTuple):
    """A bound for the stated problem, and each side's α and γ; or the ``cause`` of having none."""

    value: float = math.inf
    alphas: tuple[Alpha, ...] = ()
    gammas: tuple[Array, ...] = ()
    cause: str = ""

    def widened(self, join: Join, leeway: Leeway) -> float:
        """The bound with that leeway: α pays for the radii's growth, and γ for the rates' error."""
        if self.value == math.inf or not any(leeway):
            return self.value
        more_a, more_p = leeway.growth(join)
        for_radii = max(a * more_a + p * more_p for a, p in self.alphas)
        for_rates = max(exact_norm(gamma, 1)[1] for gamma in self.gammas)
        more = for_radii + for_rates * rational(leeway.rate_error)
        return float(Interval.of(rational(self.value) + more).hi)


def upper_bound(
    join: Join,
    placements: Sequence[str],
    theta: Array,
    alphas: Sequence[Alpha],
    sides: Sequence[Prices],
) -> Upper:
    """The largest side's α·r + γ·p + u·β + v·β′ with βᵢ = maxⱼ (Cᵢⱼ − β′ⱼ), plus the penalty.

    Under a fixed plan the last two are Σ π·C. Each side's α must be in its cone and ordering.
    """
    values = [
        _Side(join, theta, s, placements[s], alphas[s], sides[s]).objective()
        for s in range(len(join.weights))
    ]
    value = Interval.of(max(values) + penalty(join, theta)).hi
    return Upper(float(value), tuple(alphas), tuple(side.gamma for side in sides))


def penalty(join: Join | ManyTables, theta: Array) -> Fraction:
    """λ₁‖θ‖₁ + (λ₂/2)‖θ‖², without the intercept."""
    total = ZERO
    if join.l1:
        total += rational(join.l1) * exact_norm(theta[1:], 1)[0]
    if join.l2:
        total += rational(join.l2) * exact_dot(theta[1:], theta[1:]) / 2
    return total


def allows(join: Join | ManyTables, theta: Array) -> bool:
    """Whether the model meets the problem's constraints, exactly."""
    rows = zip(*join.limits, strict=True)
    within = all(float(lo) <= exact_dot(row, theta[1:]) <= float(hi) for row, lo, hi in rows)
    return within and not theta[~join.free].any()


def relaxation_bound(join: Join, upper: Upper) -> float:
    """A branch's bound plus 2·min(α)·max dᵢⱼ bounds the worst case (the paper's Theorem 3.5)."""
    diameter = np.max([distances(join, i, j).hi.max() for i, j in pair_blocks(join)])
    value, alpha = rational(upper.value), max(map(min, upper.alphas))
    return float(Interval.of(value + 2 * alpha * rational(diameter)).hi)


class _Side:
    """One side's objective."""

    def __init__(
        self, join: Join, theta: Array, side: int, placement: str, alpha: Alpha, prices: Prices
    ) -> None:
        require(sum(alpha) < 1e300)
        self.join, self.theta, self.alpha, self.prices = join, theta, alpha, prices
        # An audit's costly searches come last, when the rows' floors spare them the most pairs.
        unordered = cells(join, theta, side, placement, alpha, prices)
        self.cells = sorted(unordered, key=lambda cell: cell.c < 0)
        self.geometry = geometry(join, theta, prices.splits) if placement == "exact" else None
        self.screens: dict[int, Screen] = {}
        many = len(join.auxiliary.x) * len(join.y) > FEW
        if isinstance(self.geometry, Euclidean) and join.loss is not None and many:
            for n, cell in enumerate(self.cells):
                if cell.c > 0:
                    a, p = self._divided_alpha(cell)
                    self.screens[n] = Screen(self.geometry, join.loss, cell.sign, a, p)

    def objective(self) -> Fraction:
        join, blocks = self.join, self._blocks()
        if len(blocks) < 4:
            maxima = list(map(self._row_maxima, blocks))
        else:
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
                maxima = list(pool.map(self._row_maxima, blocks))
        mass = join.pairs[2] if join.plan else join.auxiliary.mass
        costs = (mass * np.concatenate(maxima)).sum()
        if not join.plan:
            costs += (join.labeled.mass * self.prices.beta).sum()
        total = rational(costs.hi)
        total += sum(rational(r) * alpha for r, alpha in zip(join.radii, self.alpha, strict=True))
        if join.fairness:
            gamma_0, gamma_1 = map(rational, self.prices.gamma)
            total += gamma_0 * join.rates[0] + gamma_1 * join.rates[1]
        return total

    def _blocks(self) -> list[tuple[Array, Array]]:
        join = self.join
        keeps_group = join.fairness and not join.groups_flip
        if not (join.plan or keeps_group or self.theta[1:].any() or self.alpha[0]):
            # With θ = 0 and α_A = 0 no cost depends on i, so the first row stands for all.
            return [(np.array([[0]]), np.arange(len(join.y)))]
        if self.screens:  # large blocks, but several if there are many pairs, for the threads
            pairs = len(join.auxiliary.x) * len(join.y)
            return pair_blocks(join, min(max(pairs // 8, 2 * SEARCHED), SCREENED))
        return pair_blocks(join, SEARCHED if self.geometry else BLOCK)

    @np.errstate(all="ignore")  # each thread has its own state
    def _row_maxima(self, block: tuple[Array, Array]) -> Array:
        """For each i of the block, a bound on the largest Cᵢⱼ − β′ⱼ over its j and the cells."""
        i, j = block
        if self.geometry is None:
            d = distances(self.join, i, j).lo
            costs = [self._at_end(cell, i, j, d).max(axis=1) for cell in self.cells]
            return np.asarray(np.max(costs, axis=0))

        maxima = RowMaxima(*np.full((2, len(i)), -np.inf))
        d, open_pairs = self._screen(maxima, i, j)
        survivors = np.flatnonzero(np.any(open_pairs, axis=0))
        for start in range(0, len(survivors), SEARCHED + BLOCK):
            part = survivors[start : start + SEARCHED + BLOCK]
            row, column = np.divmod(part, len(j))
            pairs = _Pairs(row, i[row, 0], j[column], d.take(part))
            gain = self.geometry.gain(pairs.i, pairs.j, pairs.d)
            for cell, mask in zip(self.cells, open_pairs, strict=True):
                self._search(cell, maxima, pairs, gain, np.flatnonzero(mask.take(part)))
        return maxima.bound

    def _at_end(self, cell: Cell, i: Array, j: Array, d: Array) -> Array:
        """A branch's cost: c·f(t) − α̂·d − paid, where α̂ is the smaller α."""
        require(cell.c >= 0 and self.join.loss is not None)
        assert self.join.loss is not None
        loss = Interval.of(cell.c).hi * self.join.loss.above(cell.t(i, j))
        cost = sum_above(loss, -Interval.of(min(self.alpha)).lo * d, -cell.paid.at(i, j))
        return np.where(cell.allowed(i, j), cost, -np.inf)

    def _screen(self, maxima: RowMaxima, i: Array, j: Array) -> tuple[Array, Array]:
        """(d, for each cell which pairs need a search). ``maxima`` is raised to bound the rest."""
        d = np.empty((len(i), len(j)))
        net = {n: np.empty(d.shape) for n in self.screens}
        height = BLOCK // 2 // len(j) + 1 if self.screens else len(i)
        for part in (slice(start, start + height) for start in range(0, len(i), height)):
            d[part] = distances(self.join, i[part], j).lo
            if isinstance(self.geometry, Euclidean) and self.screens:
                spans = self.geometry.spans(i[part], j, d[part])
            for n, screen in self.screens.items():
                cell, weight = self.cells[n], Interval.of(self.cells[n].c)
                t = cell.t(i[part], j)
                value = screen.bound(t.lo, t.hi, spans, d[part])
                gross = np.maximum(weight.lo * value, weight.hi * value)
                net[n][part] = sum_above(gross, -cell.paid.at(i[part], j))

        open_pairs = np.array([np.broadcast_to(cell.allowed(i, j), d.shape) for cell in self.cells])
        for n in self.screens:
            net[n][~open_pairs[n]] = -np.inf
            self._estimate(self.cells[n], maxima, i, j, d, net[n])
        for n, cell in enumerate(self.cells):
            if cell.c <= 0 or self.join.loss is None:
                net[n] = self._staying(cell, maxima, i, j, d, open_pairs[n])
        for n in net:  # a pair that is no dearer than its row's floor is bounded by that floor
            open_pairs[n] &= ~(net[n] <= maxima.floor[:, None])
        np.maximum(maxima.bound, maxima.floor, out=maxima.bound)
        return d, open_pairs

    def _staying(
        self, cell: Cell, maxima: RowMaxima, i: Array, j: Array, d: Array, allowed: Array
    ) -> Array:
        """For an audit's cell, a bound on each pair's cost: its largest c·loss, less min(α)·d.

        Where c·loss is one constant, or is the lower of two, that settles it (Lemma 8).
        """
        cost = sum_above(-Interval.of(min(self.alpha)).lo * d, -cell.paid.at(i, j))
        cost = np.where(allowed, cost, -np.inf)
        least, largest = min(cell.c, ZERO), max(cell.c, ZERO)
        if self.join.loss is not None and cell.c < 0:
            return cost
        if not self.theta[self.join.shared].any():  # a rounded sum of two doubles has the true sign
            wrong = self.theta[0] + self.theta[-1] * cell.group <= 0
            least = largest = cell.c if wrong else ZERO
        dearest = cost.max(axis=1)
        settled = np.where(dearest == -np.inf, dearest, sum_above(Interval.of(least).hi, dearest))
        for known in maxima:
            np.maximum(known, settled, out=known)
        return (
            sum_above(Interval.of(largest).hi, cost)
            if least < largest
            else np.full_like(d, -np.inf)
        )

    def _estimate(
        self, cell: Cell, maxima: RowMaxima, i: Array, j: Array, d: Array, net: Array
    ) -> None:
        """A hint: raise each row's floor to the cost of its likeliest pair, at a few slopes."""
        assert self.geometry is not None
        assert self.join.loss is not None
        row = np.flatnonzero(net.max(axis=1) > maxima.floor)
        column = net.argmax(axis=1)[row]
        pairs = _Pairs(row, i[row, 0], j[column], d[row, column])
        gain = self.geometry.gain(pairs.i, pairs.j, pairs.d)
        b, height = (column[:, None] for column in slopes_and_conjugates(self.join.loss))
        phi = self._phi(cell, pairs, gain, np.arange(len(row)))
        value = (height + phi(b, EVERY)).max(axis=0)
        cost = float(cell.c) * value - cell.paid.at(pairs.i, pairs.j)
        maxima.floor[row] = np.maximum(maxima.floor[row], cost)

    def _divided_alpha(self, cell: Cell) -> tuple[float, float]:
        """α/|c|, rounded down: G is then no smaller."""
        a, p = (Interval.of(alpha / (abs(cell.c) or 1)).lo for alpha in self.alpha)
        return a, p

    def _phi(self, cell: Cell, pairs: "_Pairs", gain: Gain, chosen: Array) -> Curve:
        """b·t + G(±b) for the chosen pairs, with α/|c| in place of α."""
        a, p = self._divided_alpha(cell)
        t, d = cell.t(pairs.i[chosen], pairs.j[chosen]), pairs.d[chosen]
        every_pair = len(chosen) == len(pairs.d)

        def phi(b: Any, k: Any) -> Array:
            if np.ndim(b) == 0 and b == 0:  # by the triangle inequality, G(0) ≤ −min(α)·d
                return np.asarray(sum_above(-max(min(a, p), 0.0) * d[k]))
            line = np.maximum(b * t.lo[k], b * t.hi[k])
            moved = gain(cell.sign * b, k if every_pair else chosen[k], a, p)
            return np.asarray(sum_above(line, moved))

        return phi

    def _search(
        self, cell: Cell, maxima: RowMaxima, pairs: "_Pairs", gain: Gain, chosen: Array
    ) -> None:
        """Raise ``maxima`` to the supremum over x of c·loss − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖ − paid."""
        if not len(chosen):
            return None
        c, loss, phi = cell.c, self.join.loss, self._phi(cell, pairs, gain, chosen)
        paid = np.broadcast_to(cell.paid.at(pairs.i[chosen], pairs.j[chosen]), chosen.shape)

        def candidates(bonus: Fraction = ZERO) -> Candidates:
            net = -sum_above(Interval.of(bonus).hi, -paid) if bonus else paid
            return Candidates(maxima, pairs.row[chosen], Interval.of(abs(c) or Fraction(1)), net)

        if loss is not None and c > 0:
            return maximise(candidates(), loss, phi)

        # The other cells are an audit's (Lemma 8). G is finite for slopes up to ``limit``.
        length = exact_norm(self.theta[self.join.shared], dual_exponent(self.join.norms[0]))[1]
        limit = max(Interval.of(sum(self.alpha) / abs(c) / length).lo, 0.0) if length else math.inf
        if loss is not None:  # −f(t) ≤ −H(b) − b·t for every b in the range

            def psi(b: Any, k: Any) -> Array:
                return np.asarray(sum_above(phi(-b, k), -loss.h_below(Interval.of(b))))

            return minimise(candidates(), psi, min(limit, loss.inner[1]))
        # The loss is 1[t ≥ 0], so c·loss has its higher value in a half-space.
        return minimise(candidates(max(c, ZERO)), lambda b, k: phi(b if c > 0 else -b, k), limit)


class _Pairs(NamedTuple):
    """Pairs (i, j), each with its ``row`` of the block and a lower bound on its distance."""

    row: Array
    i: Array
    j: Array
    d: Array

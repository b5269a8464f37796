"""Bounding each pair's cost by a search over the slope b (Lemmas 7 and 8).

Only a row's dearest pair counts, so a pair is refined only while it may be that pair. Estimates
steer the searches, and are hints; whenever a search stops, what it records is a proved bound.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import TINY, Array, Interval, Real, U, sum_above
from .losses import LossBounds

Curve = Callable[[Real, Any], Array]  # (b, which pairs) ↦ an upper bound on a convex function of b
ACCURACY = 2e-11  # a search ends this near its estimate: a tenth of the margin of stated bounds
ROUNDS = 60
FEW = 2000  # pairs, on which a step costs little more than on one
GRID = np.linspace(0, 1, 5)[:, None]
EVERY = slice(None)
NODES = 15  # the most at which an interval is split on each side of its peak


class RowMaxima(NamedTuple):
    """Each row's largest net cost so far: a proved ``bound``, and an estimate from below."""

    bound: Array
    floor: Array


class Candidates(NamedTuple):
    """Pairs whose net cost is weight·(what a search finds) − paid, with the ``row`` of each."""

    maxima: RowMaxima
    row: Array
    weight: Interval
    paid: Array

    def estimate(self, value: Array, k: Any) -> None:
        np.maximum.at(self.maxima.floor, self.row[k], self.weight.hi * value - self.paid[k])

    def likeliest(self, value: Array) -> Array:
        """A hint: in each row, the pairs that these values make the dearest."""
        net = self.weight.hi * value - self.paid
        top = np.full(len(self.maxima.floor), -np.inf)
        np.maximum.at(top, self.row, net)
        return np.flatnonzero(net == top[self.row])

    def settle(self, value: Array, k: Any, size: Real, last: bool) -> Array:
        """Record the bounds that no refinement could improve, and say which are still open.

        ``size`` is that of the terms behind a value, which limits its accuracy.
        """
        row, paid = self.row[k], self.paid[k]
        net = sum_above(np.maximum(self.weight.lo * value, self.weight.hi * value), -paid)
        accuracy = ACCURACY + 32 * U * (self.weight.hi * size + abs(paid))
        unsettled = (net > self.maxima.floor[row] + accuracy) & (not last)
        np.maximum.at(self.maxima.bound, row, np.where(unsettled, -np.inf, net))
        return np.flatnonzero(unsettled)


def maximise(pairs: Candidates, loss: LossBounds, phi: Curve) -> None:
    """Bound the maximum of H(b) + φ(b) over the loss's slopes, by branch and bound.

    For any s, H(b) ≤ f(s) − b·s. The convex φ(b) − b·s is largest at an end of an interval, so
    f(s) plus that is a bound on the interval. It is best for s near the slope of φ's chord.
    """
    # Each interval [left, right] belongs to the pair k. At first each pair has the whole range.
    k = np.arange(len(pairs.row))
    left, right = (np.full(len(k), end) for end in loss.outer)
    at_left, at_right = (phi(end, EVERY) for end in loss.outer)
    for turn in range(ROUNDS):
        chord = (at_right - at_left) / np.maximum(right - left, TINY)
        s = np.clip(chord, loss.tangent_point(left), loss.tangent_point(right))
        f = loss.f_above(s)
        bound = np.maximum(sum_above(f, at_left, -left * s), sum_above(f, at_right, -right * s))
        size = f + abs(at_left) + abs(s)

        # H plus the chord peaks here. The interval is split there, and the value is the estimate.
        peak = np.clip(loss.slope_at(chord), left, right)
        if turn == 0 and len(k) > FEW:  # estimating each row's likeliest pair spares most others
            few = pairs.likeliest(bound)
            pairs.estimate(f[few] - peak[few] * s[few] + phi(peak[few], few), few)
        live = pairs.settle(bound, k, size, last=False)
        if not len(live):
            return
        # Few intervals are split at many nodes, which are closest together near the peak.
        half = min(FEW // (8 * len(live)), NODES)
        steps = np.arange(-half, half + 1)[:, None] / (half + 1)
        nodes = peak[live] + steps**2 * np.where(
            steps < 0, (left - peak)[live], (right - peak)[live]
        )
        at_nodes = phi(nodes.ravel(), np.tile(k[live], len(steps))).reshape(nodes.shape)
        pairs.estimate(f[live] - peak[live] * s[live] + at_nodes[half], k[live])
        size[(peak <= left) | (peak >= right)] = np.inf  # an interval that cannot be split is done
        last = turn == ROUNDS - 1 or len(live) > 8 * len(pairs.row) + 1000
        still = pairs.settle(bound[live], k[live], size[live], last)
        if not len(still):
            return

        live, nodes, at_nodes = live[still], nodes[:, still].ravel(), at_nodes[:, still].ravel()
        k = np.tile(k[live], len(steps) + 1)
        left, right = np.append(left[live], nodes), np.append(nodes, right[live])
        at_left, at_right = np.append(at_left[live], at_nodes), np.append(at_nodes, at_right[live])


def minimise(pairs: Candidates, psi: Curve, limit: float) -> None:
    """Bound the minimum of a convex ψ over [0, limit]. Its value at any such b is a bound."""
    bound = psi(0.0, EVERY)
    k = pairs.settle(bound, EVERY, abs(bound), last=False)
    start: Real = 0.0
    for turn in range(ROUNDS):
        if not len(k):
            return
        b = np.minimum(start + limit / 2**turn * GRID, limit)
        values, each = psi(b, k), np.arange(len(k))
        bound = values.min(axis=0)
        centre = np.clip(values.argmin(axis=0), 1, len(GRID) - 2)
        # By convexity, the minimum is within one second difference of the grid's least value.
        bend = values[centre - 1, each] - 2 * values[centre, each] + values[centre + 1, each]
        pairs.estimate(bound - bend, k)
        live = pairs.settle(bound, k, abs(bound), last=turn == ROUNDS - 1)
        k, start = k[live], np.broadcast_to(b, values.shape)[centre - 1, each][live]

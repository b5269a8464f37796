"""Proof that nearby slopes make some entries of g = Σ pull·z exactly zero (Lemmas 11 and 12).

The new slopes are only enclosed, so they are intervals; one choice within them is exact.
"""

import contextlib
from typing import NamedTuple

import numpy as np

from .arithmetic import Array, Interval, U, independent, require
from .elementary import norm
from .features import Features
from .reading import Body, number, subset

ENTRIES = 10**7  # the largest matrix that is factored; past it a sample of the atoms moves
DEPENDENT = "its slopes cannot be balanced in columns that are nearly dependent"


class Pulls(NamedTuple):
    """g = Σ (weight·slope + fixed)·z − Σ μ·row, with each slope within ``limits``.

    ``rows`` are constraints on θ, with 0 for the intercept; ``mu`` holds their multipliers.
    The slopes that are ``dropped`` are 0, and take no part in Lemma 12's change.
    """

    features: Features
    weight: Interval
    slope: Array
    limits: tuple[float, float]
    rows: Array
    mu: Array
    fixed: Interval | None = None
    dropped: Array | bool = False

    def repaired(self, hints: Body) -> "Pulls":
        """The slopes clipped to their limits and shrunk, less the terms that the hints drop."""
        dropped = subset(hints, "dropped", len(self.slope))
        slope = number(hints, "shrink") * np.clip(self.slope, *self.limits)
        mu = np.where(subset(hints, "released", len(self.mu)), 0.0, self.mu)
        return self._replace(slope=np.where(dropped, 0.0, slope), mu=mu, dropped=dropped)

    def pull(self, slope: Interval | Array) -> Interval:
        return self.weight * slope if self.fixed is None else self.weight * slope + self.fixed

    def g(self, slope: Interval | Array, mu: Interval) -> Interval:
        total = self.features.total(self.pull(slope))
        return total - mu @ self.rows if len(self.rows) else total

    def within_limits(self, slope: Interval) -> Array:
        return np.asarray((slope.lo >= self.limits[0]) & (slope.hi <= self.limits[1]))

    @property
    def freedom(self) -> Array:
        """A hint: how freely each *term*, an atom's pull or then a multiplier, may change."""
        (lo, hi), weight = self.limits, self.weight
        room = np.minimum(self.slope - lo, hi - self.slope) / (hi - lo) if hi < np.inf else 1.0
        moves = np.logical_not(self.dropped) & (weight.lo * weight.hi > 0)
        return np.append(np.where(moves, abs(weight.lo) * room, 0.0), abs(self.mu))

    @property
    def used(self) -> Array:
        """The terms that may be other than 0 after the change."""
        nonzero = np.append(self.pull(self.slope).nonzero, self.mu != 0)
        return np.flatnonzero(nonzero | (self.freedom > 0))

    def entries(self, terms: Array, columns: Array) -> tuple[Array, Array]:
        """Two matrices whose exact sum is these terms' z or −row, not centred."""
        atoms = len(self.slope)
        base, move = self.features.entries(terms[terms < atoms], columns)
        rows = -self.rows[terms[terms >= atoms] - atoms][:, columns]
        return np.vstack([base, rows]), np.vstack([move, np.zeros_like(rows)])


def balanced(pulls: Pulls, zero: Array, suspects: Array) -> tuple[Interval, Interval]:
    """Enclosures of slopes within their limits, and of μ, for which g is 0 where ``zero`` is true.

    If the features are centred, that must include column 0.
    """
    require(pulls.within_limits(Interval.of(pulls.slope)), "a slope is outside its range")
    slope, mu = changed(pulls, zero, suspects)
    require(pulls.within_limits(slope), "no slopes near its own balance")
    return slope, mu


def changed(pulls: Pulls, zero: Array, suspects: Array) -> tuple[Interval, Interval]:
    """As ``balanced``, but the slopes may leave their limits.

    Among the ``suspects``, a column that is exactly a combination of others needs no equation.
    """
    slope, weight, mu = pulls.slope, pulls.weight, Interval.of(pulls.mu)
    if not zero.any():
        return Interval.of(slope), mu
    if not zero[1:].any():  # the intercept alone: scale down whichever sign pulls harder
        own = weight * slope
        error = (own if pulls.fixed is None else own + pulls.fixed).sum().magnitude
        lighter = min(norm(np.maximum(part, 0.0), 1).lo for part in (own.lo, -own.hi))
        if error < lighter:  # 4u covers the quotient and both differences
            return Interval(1 - error / lighter - 4 * U, 1.0) * slope, mu

    needed, suspects = zero.copy(), np.flatnonzero(suspects & zero)
    if len(suspects):
        used = pulls.used
        require(len(used) * len(suspects) <= ENTRIES)
        needed[suspects] = independent(*pulls.entries(used, suspects))
    if not needed.any():
        return Interval.of(slope), mu
    terms, change = _change(pulls, np.flatnonzero(needed))
    values = np.append(slope, pulls.mu)
    new, weight = Interval(values, values.copy()), Interval.joined([weight, np.ones(len(pulls.mu))])
    new[terms] = change / weight[terms] + values[terms]
    return new[: len(slope)], new[len(slope) :]


def _change(pulls: Pulls, columns: Array) -> tuple[Array, Interval]:
    """Terms, and changes of them that cancel g in these columns: −root·x, with x short."""
    freedom = pulls.freedom
    terms = np.flatnonzero(freedom > 0)
    terms = terms[:: len(terms) * len(columns) // (ENTRIES + 1) + 1]
    base, move = pulls.entries(terms, columns)
    is_atom, root = terms < len(pulls.slope), np.sqrt(freedom[terms])
    z = Interval.of(base) - np.outer(is_atom, pulls.features.centre[columns]) + move
    g = pulls.g(pulls.slope, Interval.of(pulls.mu))[columns]
    return terms, least_norm(z * root[:, None], g) * -root


def least_norm(a: Interval, g: Interval) -> Interval:
    """An enclosure of a solution x of Aᵀx = g.

    With a hint T for which Q = A·T is nearly orthonormal, ρ ≥ ‖I − QᵀQ‖₂ and ρ < 1 prove that T and
    QᵀQ are invertible. Then x = Q·t with t = (QᵀQ)⁻¹·Tᵀg, and Neumann's series bounds t.
    """
    hint = np.full((len(g.lo), len(g.lo)), np.nan)
    with contextlib.suppress(np.linalg.LinAlgError):
        hint = np.linalg.inv(np.linalg.qr(a.lo, mode="r"))
    require(np.isfinite(hint), DEPENDENT)
    q = a @ hint
    # The exact matrix is symmetric, so its 2-norm is at most its largest row sum.
    rho = norm((Interval(q.lo.T, q.hi.T) @ q - np.eye(len(hint))).magnitude, 1).hi.max()
    require(rho < 1, DEPENDENT)
    t, radius = (g @ hint).centred()
    error = (norm(radius, 2) + norm(t, 2) * rho) / (Interval.of(1.0) - rho)
    return q @ Interval.of(t) + Interval.around(0.0, (norm(q.magnitude, 2) * error).hi)

"""The exchange loop's heuristics. None affects whether a bound is true, only how soon it is found.

Each names a case that is slower, or stays open, without it. A seed is one of
``tests.problems.random_join``, solved as "exact"; the two-sided case is ``small_fair(1)`` with
``use_group``. ``goal`` is the absolute gap that is wanted.
"""

import math

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.solvers.exchange.master import Master
from dro_join.solvers.exchange.record import Incumbent
from dro_join.solvers.game.definition import Game, Point
from dro_join.solvers.rounding.rounder import Rounder

PRICING_SHARE = 0.05  # of the point's own error, the error allowed in its objective
MASTER_SHARE = 0.02  # of the centre's error, the error allowed in a master's value
FINAL_SHARE = 1e-2  # of the goal, the error allowed in a master that is to give the witness
SETTLED_DECREASE = 30.0  # goals
SHRINK_COSTS = 0.2, 0.7  # the least and the most, of the goal
MARGIN_COST, LARGEST_MARGIN = 0.05, 0.1  # of the point's error; of α
PATIENCE, SETTLED_PATIENCE = 14, 4  # rounds without progress
FAR_TOO_LONG = 30.0  # a step lost this many times what it promised
LARGEST_WEIGHT = 100.0  # diameters; in ``real_tables`` a useful proximal weight is at most 10
FADING = 0.1  # the proximal term's factor after each step that gains
SHORTENING = 10.0  # a step is cut to where the proximal term would cost this many times its gain
NEAR, CURVATURE_SHARE = 1e-2, 0.6  # so close to the optimum, a master gets this share of it
KEEP_ATOMS_AFTER = 3  # rounds without progress

# Curvature finds the model (without it seed 175 stays open), but only a master without it has a
# witness for multipliers. So once the model is found, masters cycle through these three: (centred
# at the best point?, with curvature?). With the first alone, seeds 173 and 205 take longer.
FINAL_CYCLE = ((True, False), (True, True), (False, True))


def pricing_accuracy(error: float, goal: float) -> float:
    """Inexact pricing: a point far from optimal needs only a rough objective."""
    return max(PRICING_SHARE * error, 0.1 * goal)


def master_tolerance(distance: float, goal: float, settled: int, stalled: int) -> float:
    """Inexact masters: near the optimum the error falls as its square, as in Newton's method.

    Without the square, the two-sided case takes nearly twice the rounds. Rounding multiplies a
    master's error by up to diameter/slack, so each ``stalled`` round of the search for a witness
    asks for another digit.
    """
    if settled:
        return max(FINAL_SHARE * 0.1 ** min(stalled, 3) * goal, 1e-12)
    return max(min(MASTER_SHARE * distance, 10 * distance**2), 0.03 * goal, 1e-12)


def curvature_share(distance: float) -> float:
    """Near the optimum, older atoms already hold part of the gain from moving x.

    Counted in full again, it halves each step: breast cancer takes 11 rounds rather than 8.
    """
    return CURVATURE_SHARE if distance < NEAR else 1.0


def is_settled(model_error: float, decrease: float, goal: float) -> bool:
    """The model is found once the master predicted its objective, and promised little more.

    On the first condition alone, seed 259 seeks its witness too early.
    """
    return model_error <= goal and decrease <= SETTLED_DECREASE * goal


def gave_up(value: float, centre: Incumbent) -> bool:
    """A master is a relaxation, so a value far above its centre's is that of a solver that gave up.

    Clarabel's first settings do so on power cones, as for the 3-norm in ``benchmarks.modeling``.
    """
    return value > centre.upper + 0.1 * max(1.0, abs(centre.upper))


def shortened(
    point: Point, potentials: list[Array], best: Incumbent, share: float
) -> tuple[Point, list[Array]]:
    """Damping: after a step that overshot, only a ``share`` of the next step is taken.

    Seed 127 stays open with neither this nor ``inside_cone``.
    """
    both = zip(potentials, best.potentials, strict=True)
    vector = best.point.vector + share * (point.vector - best.point.vector)
    return point.at(vector), [old + share * (new - old) for new, old in both]


class ProximalTerm:
    """A term ½·λ·‖Δθ₁‖²/(α_A + α_P), across the pairs, once a step has been far too long.

    Moving x across a pair of length d gains about d·‖θ₁‖²/α, but an atom at an end of its pair has
    no curvature to say so. With income in dollars, steps are then 10⁴ times too long, and every
    other round is lost (``real_tables`` 33 and 60). λ is what the last such step met, and it fades.

    So λ is of the order of d. A loss that would need a far larger λ comes from the step in other
    variables, and such a term would only freeze θ₁ (``small_fair(3)`` with ``use_group``).
    """

    def __init__(self, game: Game) -> None:
        self.across = np.zeros(len(game.free))  # the share of each axis that lies across the pairs
        if game.semi_infinite:
            plan = game.rows.closest()[0]
            span = game.rows.span(plan.i, plan.j)
            d = norm(span, 2)[:, None] + 1e-300
            self.across[: game.rows.m1] = plan.mass @ (d * (1 - (span / d) ** 2)) / (plan.mass @ d)
        self.weight = self.largest = 0.0
        self.limit = LARGEST_WEIGHT * game.rows.diameter

    def rejects(self, step: Point, centre: Point, excess: float, decrease: float) -> bool:
        """Whether a step that promised this ``decrease``, but lost ``excess``, was far too long."""
        size = self._size(step, centre)
        if FAR_TOO_LONG * decrease < excess < self.limit * size:
            self.weight = max(self.weight, excess / size)
            self.largest = max(self.largest, self.weight)
            return True
        self.weight *= FADING if excess <= 0 else 1.0
        return False

    def shortening(self, step: Point, centre: Point, decrease: float) -> float:
        """The share of a step made without the term at which to look for atoms."""
        rise = self.largest * self._size(step, centre)
        return min(1.0, SHORTENING * decrease / rise) if rise else 1.0

    def _size(self, step: Point, centre: Point) -> float:
        alpha = float(step.prices[:, :2].sum()) or math.inf
        return float(self.across @ (step.vector - centre.vector) ** 2) / (2 * alpha)

    def added_to(self, curvature: list[Array], centre: Point) -> list[Array]:
        """Each side's curvature, with the term."""
        if not (self.weight and centre.prices[:, :2].any(axis=1).all()):
            return curvature
        ridge = np.diag(self.across) * self.weight / centre.prices[:, :2].sum()
        return [matrix + ridge for matrix in curvature] or [ridge]


def inside_cone(game: Game, point: Point, slack: float, error: float) -> Point:
    """On the cone's boundary a maximiser is infinitely far, so α is raised to step inside.

    Raising both α by δ costs at most δ·slack.
    """
    if not game.free_alpha:
        return game.into_cone(point, margin=1e-14)
    cost = max(slack * point.alpha_sum, 1e-300)
    return game.into_cone(point, margin=min(LARGEST_MARGIN, MARGIN_COST * error / cost))


def master_budget(
    rounder: Rounder, alpha: float, tolerance: float, goal: float, settled: int, stalled: int
) -> Array:
    """The radii for a master, moved by so little that it costs a fraction of the goal.

    Moving each by δ costs about δ·``alpha``, which is α_A + α_P.

    With no room α is free and would drift to infinity, so they are enlarged (zero slack). For a
    witness they are shrunk, which leaves the multipliers room to be slightly wrong. Near the
    constant model α is about 0, yet jumps once the radii shrink by much (seeds 14, 19 and 170).
    Inexact multipliers may overspend that room, so as the rounds without progress, ``stalled``,
    add up, every other ``FINAL_CYCLE`` shrinks by the larger of ``SHRINK_COSTS`` (seed 1007, with
    Clarabel alone).
    """
    game = rounder.game
    budget = game.budget.copy()
    alpha = max(alpha, 1e-300)
    if rounder.tight.any():
        budget[:2] += tolerance / max(alpha, 1 / (game.rows.diameter or 1.0))
    elif settled:
        share = 0.25 if alpha * budget[:2].sum() > 1 else min(10 * goal, 0.25)
        wanted = 4 * max(totals.error.max() for totals in rounder.totals)  # large in raw units
        if stalled // len(FINAL_CYCLE) % 2:
            wanted = math.inf
        shrink = float(np.clip(wanted, *np.multiply(SHRINK_COSTS, goal / alpha)))
        shrink = min(shrink, share * max(rounder.room.min(), 0.0))
        budget[:2] -= np.minimum(shrink, budget[:2] / 4)
    return budget


def shrunk_too_far(shrunk: float, true: float, upper: float, goal: float) -> bool:
    """Whether shrinking a master's radii cost more than the goal, and kept the gap open.

    ``shrunk`` is the master's value, and ``true`` what it would be with the true radii. Its α was
    then far above the centre's, so ``master_budget`` gets that α instead. ``real_tables``
    1308 needs this with OpenBLAS's AVX-512 kernels; with others its α does not jump.
    """
    return true - shrunk > goal and shrunk < upper - goal < true


def lost_in_rounding(master: Master, value: float, lower: float, upper: float, goal: float) -> bool:
    """Whether a master's own value would close the gap, but its rounded multipliers did not.

    Refitting their masses is then worth its cost. Seed 195 stays open without it.
    """
    return not master.curvature and upper - value <= goal < upper - lower


def keeps_atoms(settled: int, stalled: int) -> bool:
    """Whether unused atoms stay. Dropping them can make a stalling loop cycle, and a master with
    curvature leaves unused some that the next one without it needs (seed 195)."""
    return bool(settled) or stalled >= KEEP_ATOMS_AFTER


def patience(game: Game, settled: int) -> int:
    """Rounds without progress after which a solver has stalled.

    A finite game that has settled has all its atoms, so only the solver's accuracy can be at fault.
    """
    return SETTLED_PATIENCE if settled and not game.semi_infinite else PATIENCE


class StallCounter:
    """Counts ``rounds`` since the gap fell by a tenth, or the upper bound by a visible amount."""

    def __init__(self) -> None:
        self.rounds, self._gap, self._upper = 0, math.inf, math.inf

    def observe(self, gap: float, upper: float, goal: float) -> None:
        if gap < 0.9 * self._gap or upper < self._upper - max(goal, 1e-3 * self._gap):
            self.rounds, self._gap, self._upper = 0, gap, upper
        else:
            self.rounds += 1

"""The one repair, for the multipliers of the run, of CVXPY, of PGD and of ``certify``.

1. If a ray is tight, keep only what a distribution within the radii can hold.
2. Project onto the equalities.
3. Meet the inequalities by scaling the slopes down, or by mixing in the Slater point.

The last step costs about violation/room of the value. Where that is too much, the projection is
made again with the inequalities in it, which costs only about violation·α.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.problem.losses import LOGISTIC
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game
from dro_join.solvers.repair.dual import Dual, Multipliers, Sums
from dro_join.solvers.repair.projection import projected
from dro_join.solvers.repair.slater import SlaterPoint

SEED = 1e-9  # the share of the Slater point that gives every class an atom to grow from
INWARD = 1 - 1e-10  # moves slopes off the ends of their range, so that the checker can adjust them


class Bound(NamedTuple):
    """A feasible dual point, and the estimate of the lower bound that it proves."""

    lower: float
    dual: Dual


def trivial_bound(slater: SlaterPoint) -> Bound:
    """The Slater point's own."""
    return _with_room(slater, slater.sums)


def repair(slater: SlaterPoint, dual: Dual, tolerance: float, size: float) -> Bound:
    """A feasible point near ``dual``. Losing less than ``tolerance`` of its value is good enough.

    To give up a share of the mass, or of the room, costs about that share of the value's ``size``.
    """
    best, negligible = Bound(-math.inf, slater.dual), tolerance / size
    numbers = [
        dual.weights,
        dual.ridge,
        dual.mu,
        *(v for s in dual.sides for v in (s.mass, s.slope)),
    ]
    if not all(np.isfinite(array).all() for array in numbers):
        return best
    with np.errstate(all="ignore"):
        try:
            dual = _prepared(slater, dual, negligible)
            for margin in (None, negligible / 4):
                sums = projected(slater, dual, margin)
                best = max(best, _with_room(slater, sums), key=lambda bound: bound.lower)
                most = sums.value + slater.label_gain(slater.slacks(sums, 0 * sums.g).clip(0))
                if best.lower >= most - tolerance:
                    break
                dual = sums.dual
                if len(dual.sides) > 1 and slater.game.alpha is None:
                    dual = _with_light_side_mixed(slater, sums, negligible)
        except np.linalg.LinAlgError:
            pass
    return best


def _prepared(slater: SlaterPoint, dual: Dual, negligible: float) -> Dual:
    """The multipliers within their ranges, on atoms that can carry the marginals."""
    game, sides, weights = slater.game, [], np.maximum(dual.weights, 1e-100)
    weights /= weights.sum()
    for s, side in enumerate(dual.sides):
        if weights[s] < negligible / 10 or not side.mass.any():
            side = slater.dual.sides[s]
        side = Multipliers(side.cuts, side.mass.clip(0, 1), side.slope.clip(*game.loss.slopes))
        sides.append(_on_face(slater, s, side) if slater.tight[s].any() else side)
    # A μ below g's rounding error does nothing, yet can make dependent columns look independent.
    counts = (np.abs(dual.mu[:, None] * game.penalty.rows) > EPS * game.frame.extent).any(axis=1)
    dual = Dual(tuple(sides), weights, dual.ridge, dual.mu * counts)
    empty = [(side.missing(game) > game.mass / 2).any() for side in sides]
    return dual.mixed(slater.dual, SEED * (slater.tight.any(axis=1) | np.array(empty)))


def _with_light_side_mixed(slater: SlaterPoint, sums: Sums, negligible: float) -> Dual:
    """A side of little weight has masses that are mostly noise, and costs nothing to mix alone."""
    dual = sums.dual
    spare, room = (slater.spare(one).reshape(len(dual.sides), -1) for one in (sums, slater.sums))
    shares = np.minimum([1.01 * _least_share(*both) for both in zip(spare, room, strict=True)], 1.0)
    return dual.mixed(slater.dual, shares * (shares * dual.weights < negligible))


def _on_face(slater: SlaterPoint, s: int, side: Multipliers) -> Multipliers:
    """The atoms that spend, along the tight rays, no more than the Slater point's do."""
    game = slater.game
    if slater.tight[s].all() and game.moving and game.pairs:
        side = _between_rows(game, s, side)
    kept, own = side.cuts.within_zero_radii(game, s), slater.dual.sides[s]
    if (slater.tight[s].all() and game.pairs) or (not game.moving and slater.tight[s, 0]):
        excess, allowed = (
            slater.reduced(part.cuts)[:, : len(game.tables)].sum(axis=1) for part in (side, own)
        )
        # The network simplex's potentials are sums along a tree of all the rows.
        rounding = 100 * EPS * len(game.mass) * np.abs(slater.floor).max()
        if (allowed[own.mass > 0] <= rounding).all():
            kept &= excess <= rounding
    return side[np.flatnonzero(kept)]


def _between_rows(game: Game, s: int, side: Multipliers) -> Multipliers:
    """Each x moved to the nearest point of the segment between its rows.

    In the norms 1 and ∞ many other points lie between them too, so x stays.
    """
    shared, cuts = game.blocks[0], side.cuts
    if shared.p in (1, math.inf) or game.support is not None:
        return side
    along = span = shared.points[0][cuts.rows[:, 0]] - shared.points[1][cuts.rows[:, 1]]
    if not game.loss.convex:  # the nearest point may lie across the jump; keep the score instead
        theta = game.origin.theta[shared.columns]
        along = np.where((span @ theta != 0)[:, None], theta, span)
    whole = (span * along).sum(axis=1)
    share = np.clip((cuts.move * along).sum(axis=1) / np.where(whole != 0, whole, 1.0), 0, 1)
    move = share[:, None] * span
    return replace(side, cuts=Cuts.of(game, s, cuts.rows, cuts.option, cuts.y, move))


def _with_room(slater: SlaterPoint, sums: Sums) -> Bound:
    """The better of the two ways to meet the inequalities, which are concave in both."""
    game, dual, g = slater.game, sums.dual, slater.rest_of_g(sums)
    if g[slater.unpaid].any():
        return Bound(-math.inf, dual)
    value, short = sums.value, slater.slacks(sums, g)
    on_spare = slater.inequalities(dual.weights)[0]
    shrink = _least_share(short, on_spare @ slater.spare(sums))
    mix = _least_share(short, on_spare @ (slater.spare(slater.sums) * ~slater.tight.ravel()))
    if shrink == mix == 0:
        value += slater.label_gain(short)
    elif min(shrink, mix) == 1:
        return Bound(-math.inf, dual)
    elif shrink <= mix:
        dual = dual.scaled(1 - min(1.001 * shrink + 1e-13, 1.0))
        value = Sums(game, dual).value
    else:
        share = min(1.001 * mix + 1e-15, 1.0)
        dual = dual.mixed(slater.dual, np.full(len(game.sides), share))
        value = Sums(game, dual).value
    # Mass that is missing has no value, unless its loss counts against the bound.
    value -= float(sums.mass_error.max()) * max(0.0, -min(side.c.min() for side in game.sides))
    return Bound(value, dual if game.loss == LOGISTIC else dual.scaled(INWARD))


def _least_share(short: Array, other: Array) -> float:
    """The least share of ``other`` that makes all of ``short`` non-negative."""
    k = short < 0
    return float((-short[k] / (np.maximum(other[k], 0) - short[k])).max(initial=0.0))

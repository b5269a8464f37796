"""The weighted losses of a master's atoms as a CVXPY expression, and their slopes afterwards.

``theta`` is always the free part of θ, divided by ``unit``. Every matrix is sparse, since for a
dense one CVXPY infers wrong bounds, which it passes on to HiGHS.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from dro_join.arrays import Array
from dro_join.problem.losses import LOGISTIC
from dro_join.problem.transport.neighbours import distinct
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game


@dataclass(frozen=True, eq=False)
class LossTerm:
    """``slopes`` gives each atom's b from the atoms' masses, once the program is solved."""

    expression: Any
    constraints: list[Any]
    slopes: Callable[[Array], Array]


def selection(index: Array, size: int, values: Array | float = 1.0) -> sparse.csr_array:
    """The matrix that takes v to values·v[index]."""
    entries = np.broadcast_to(values, index.shape).astype(float)
    return sparse.csr_array((entries, index, np.arange(len(index) + 1)), (len(index), size))


def loss_term(game: Game, side: int, cuts: Cuts, theta: Any, unit: Array) -> LossTerm:
    """c·f(t) of each atom."""
    if game.loss == LOGISTIC:
        return _logistic(game, side, cuts, theta, unit)
    if game.loss.smooth:
        return _huber(game, cuts, theta, unit)
    height, b = cuts.losses(game, cuts.target)
    return LossTerm(
        sparse.csr_array(b[:, None] * cuts.gradient * unit) @ theta + height, [], lambda _: b
    )


def _huber(game: Game, cuts: Cuts, theta: Any, unit: Array) -> LossTerm:
    """Each atom's t is a variable, whose multiplier is w·b."""
    t, size, threshold = cp.Variable(len(cuts)), game.frame.score_unit, game.loss.lipschitz
    defined = sparse.csr_array(cuts.gradient * unit / size) @ theta + cuts.target / size == t

    def slopes(mass: Array) -> Array:
        return np.asarray(np.ravel(defined.dual_value) * game.loss_unit / size / (mass + 1e-200))

    return LossTerm(size**2 / 2 * cp.huber(t, threshold / size), [defined], slopes)


def _logistic(game: Game, side: int, cuts: Cuts, theta: Any, unit: Array) -> LossTerm:
    """Atoms at one *site* (x, a) share a score s and its cones, since f(−s) = f(s) − s."""
    positive, points = cuts.y > 0, -cuts.y[:, None] * cuts.gradient * unit
    first, site = distinct(points)
    n, constraints = len(first), []
    score = sparse.csr_array(points[first]) @ theta
    homes = game.sides[side].home
    if not game.moving and len(set(homes)) > 1:
        # The score is one term for each row of each table: a handful of non-zeros a pair.
        score = theta[-1] * unit[-1] * game.free_theta[-1]
        for block, centred, home in zip(game.blocks, game.frame.centred, homes, strict=True):
            by_row, k = cp.Variable(len(centred[home])), block.columns
            constraints.append(by_row == sparse.csr_array(centred[home] * unit[k]) @ theta[k])
            score += selection(cuts.rows[first, home], by_row.size) @ by_row
    s, above, share = cp.Variable(n), cp.Variable(n), cp.Variable(n)
    defined = score == s
    # above ≥ f(s) if and only if exp(s − above) + exp(−above) ≤ 1.
    cones = cp.ExpCone(s - above, np.ones(n), share), cp.ExpCone(-above, np.ones(n), 1 - share)

    def slopes(mass: Array) -> Array:
        """The score's multiplier is Σ w·c·(σ − 1[y = +1]), where σ is the slope of f(s)."""
        weight = mass * cuts.c
        total = np.ravel(defined.dual_value) + np.bincount(site, weight * positive)
        sigma = (total / np.maximum(np.bincount(site, weight), 1e-200))[site]
        return np.where(positive, 1 - sigma, sigma)

    losses = selection(site, n, cuts.c) @ above - selection(site, n, cuts.c * positive) @ s
    return LossTerm(losses, [*constraints, defined, *cones], slopes)

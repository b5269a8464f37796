"""Mass that escapes to infinity.

A mass ε sent 1/ε along a direction spends the same of the radii for every ε. Far out the loss is
linear, so as ε falls to 0 that move adds a fixed amount to the mean loss, and no row remains.
"""

import math
from typing import NamedTuple

import numpy as np

from dro_join.api.adversary.points import Points
from dro_join.arrays import Array, dual_exponent, norm, norm_gradient
from dro_join.evidence.witness import Witness
from dro_join.problem.model import Model


class Ray(NamedTuple):
    """A way to infinity for a block or for a real y, as a ``direction`` in (x, a, y).

    Out there the weighted loss has the ``slope`` in the score. A unit of mass times distance adds
    ``gain`` to the mean loss, and spends ``cost`` of each radius. A solve's witness calls for an
    ``amount`` of such units; for a given model that is None, as any will do.
    """

    direction: Array
    slope: float
    gain: float
    cost: Array
    amount: float | None


def hosts(points: Points, slope: float) -> Array:
    """Whether each atom's loss can have this slope far out."""
    heaviest = points.c == points.c.max()
    return np.asarray(heaviest & (points.problem.loss.real_label | (points.y * slope < 0)))


def rays(points: Points, model: Model, pull: Array | None) -> list[Ray]:
    """The rays whose gradients in θ add up to ``pull``; without one, the worst for the model."""
    problem, rows = points.problem, points.problem.rows
    lo, hi = problem.loss.slopes
    slopes = points.c.max() * np.array([-hi, -lo if problem.loss.real_label else hi])
    usable = [float(s) for s in sorted(slopes, key=abs, reverse=True) if hosts(points, s).any()]
    found, blocks = [], rows.blocks[:1] if problem.kind == "fair" else rows.blocks
    for block in (block for block in blocks if block.kappa.max() < math.inf):
        inside, p, cost = np.isin(range(problem.columns), block.columns), block.p, block.kappa
        wanted, own = inside * (model.theta if pull is None else pull), []
        for slope in usable:
            move = wanted / slope
            if problem.support is not None:
                move *= np.isinf(np.where(move > 0, problem.support.upper, problem.support.lower))
            if not move.any():
                continue
            amount = None if pull is None else float(norm(move, p))
            direction = norm_gradient(move, dual_exponent(p)) if amount is None else move / amount
            gain = slope * float(model.theta @ direction)
            own.append(Ray(np.append(direction, 0.0), slope, gain, cost, amount))
            wanted = wanted if pull is None else wanted * (move == 0)
        found += own if pull is not None else sorted(own, key=lambda ray: -ray.gain)[:1]
    if problem.loss.real_label and rows.label.kappa.max() < math.inf:  # y acts as minus the score
        direction = np.append(np.zeros(problem.columns), -np.sign(usable[0]))
        found.append(Ray(direction, usable[0], abs(usable[0]), rows.label.kappa, None))
    return found


def features(points: Points) -> Array:
    """Each atom's (x, a), from their mean if an intercept makes up for that."""
    return np.asarray(points.z - points.problem.fit_intercept * (points.mass @ points.z))


def needed_pull(points: Points, witness: Witness) -> Array:
    """What the gradient in θ of the atoms' loss, the penalties and the constraints lacks of 0."""
    problem = points.problem
    g = -(points.mass * points.score_slopes()) @ features(points)
    if witness.ridge is not None:
        g = g - witness.ridge
    if witness.mu is not None and problem.constraints is not None:
        g = g - witness.mu @ problem.constraints.A
    return np.asarray(np.sign(g) * np.maximum(np.abs(g) - problem.l1, 0.0))

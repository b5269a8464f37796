"""The method of multipliers with semismooth Newton steps: the core of "fast" and of ADMM.

It minimises loss(A·(θ, b), α) + λ‖θ‖₁ over ‖θ‖* ≤ α, for ADMM with a proximal term added:
½Σ proximal_weight·(θ − proximal_centre)². The loss's kinks, the penalty and the cone are smoothed
around their last multipliers, by 1/σ. A round minimises the smooth function, then updates the
multipliers, which converge to the witness.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dro_join.arrays import Array, dual_exponent, norm
from dro_join.evidence.witness import SparseWitness
from dro_join.monitor import Monitor
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.sparse.cone import Proximal, proximal
from dro_join.solvers.sparse.estimate import budget, score_multipliers
from dro_join.solvers.sparse.losses import LossGradient, smoothed
from dro_join.solvers.sparse.newton import NewtonSystem, line_search
from dro_join.solvers.sparse.table import DesignMatrix

NEWTON_STEPS = 30  # in one round
# After a round of at most so many steps, σ is multiplied by so much.
GROWTH = ((2, 10.0), (4, 4.0), (7, 2.0), (14, 1.0), (NEWTON_STEPS - 1, 0.5), (NEWTON_STEPS, 0.25))
SMALLEST_SIGMA = 1e-12
LARGEST_SIGMA = 1e7  # the multipliers carry rounding errors of σ times machine precision


@dataclass(frozen=True, eq=False)
class _Iterate:
    """w = (θ, b, α), its scores, and the derivatives there."""

    w: Array
    scores: Array
    rows: LossGradient
    cone: Proximal
    direct: Array  # the part of the gradient that does not pass through the scores


class Lagrangian:
    """The iterate and its multipliers, on columns that ``use`` may change between rounds."""

    def __init__(
        self,
        problem: SparseProblem,
        table: DesignMatrix,
        l1: float,
        coefficients: Array,
        monitor: Monitor,
    ) -> None:
        self.problem, self.l1, self.monitor = problem, l1, monitor
        self.loss = smoothed(problem, table)
        self.alpha = float(norm(coefficients[:-1], dual_exponent(problem.norm)))
        self.cone_multiplier = 0.0
        self.sigma, self.damping = 1.0, 0.1
        self.residual = self.stationarity = math.inf  # both are free of units
        self.proximal_weight: Array | float = 0.0
        self.proximal_centre: Array | float = 0.0
        self.use(table, coefficients, np.zeros(table.shape[1]))

    def use(self, table: DesignMatrix, coefficients: Array, multiplier: Array) -> None:
        """Continue on these columns, from (θ, b) and the multipliers of θ's penalty and cone."""
        self.table, self.iterate, self.multiplier = table, coefficients, multiplier
        self.coefficients = coefficients  # the iterate after the proximal map, with exact zeros
        self.unit = np.append(table.unit, self.loss.alpha_unit)
        self.metric = self.loss.curvature_unit * self.unit**2

    def resume(self, witness: SparseWitness, alpha: float | None) -> tuple[Array, Array, Array]:
        """Take the loss's multipliers from an earlier solve.

        Returns their g, and the parts of it that this problem's penalty and cone can take.
        """
        problem, table = self.problem, self.table
        u = score_multipliers(problem, table, witness)
        g = table.correlate(table.v * u)[:-1]
        inside = g.clip(-problem.l1, problem.l1)
        spent, limit = budget(problem, table, witness)
        beyond = float(norm(g - inside, problem.norm))
        self.cone_multiplier = min(beyond, max(limit - spent, 0.0))
        if problem.loss == "logistic" and problem.radius:
            self.alpha = alpha or self.alpha
        self.loss.last = LossGradient(u, self.cone_multiplier, witness.slopes, witness.flips)
        return g, inside, (g - inside) * (self.cone_multiplier / beyond if beyond else 0.0)

    def round(self) -> int:
        """Minimise, then update the multipliers. Returns the number of Newton steps."""
        w = np.append(self.iterate, self.alpha)
        point, steps, first = self._point(w, self.table.scores(self.iterate)), 0, 0.0
        while True:
            self.monitor.check()
            gradient = point.direct.copy()
            gradient[:-1] -= self.table.correlate(self.table.v * point.rows.u)
            self.stationarity = self._size(gradient / self.unit)
            self.residual = self._movement(point)
            first, noise = first or self.stationarity, 1e-15 * max(self.sigma, 1.0)
            enough = max(0.1 * min(self.sigma, 1.0) * self.residual, 1e-4 * first, noise)
            if steps == NEWTON_STEPS or (steps and not self.stationarity > enough):
                break
            moved = self._step(point, gradient)
            if moved is None:
                break
            point, steps = moved, steps + 1
        self.iterate, self.alpha = point.w[:-1], point.w[-1]
        self.coefficients = np.append(point.cone.z, point.w[-2])
        self.loss.last = point.rows
        self.multiplier, self.cone_multiplier = point.cone.multiplier, point.cone.cone_multiplier
        return steps

    def update_sigma(self, steps: int) -> None:
        """A larger σ needs fewer rounds but harder ones: move it as the last round suggests."""
        growth = next(factor for most, factor in GROWTH if steps <= most)
        self.sigma = min(max(self.sigma * growth, SMALLEST_SIGMA), LARGEST_SIGMA)

    def _size(self, scaled: Array) -> float:
        return math.sqrt(scaled @ scaled) / self.loss.slope_unit

    def _movement(self, point: _Iterate) -> float:
        change = np.append(
            point.cone.multiplier - self.multiplier,
            [0.0, point.cone.cone_multiplier - self.cone_multiplier],
        )
        rows = self.loss.movement(point.rows, self.sigma)
        return math.hypot(rows, self._size(change / self.unit) / self.sigma)

    def _point(self, w: Array, scores: Array) -> _Iterate:
        theta, alpha = w[:-2], w[-1]
        s, s_alpha = self.sigma * self.metric[:-2], self.sigma * self.metric[-1]
        p = self.problem.norm if self.problem.radius else None
        a, alpha_0 = theta + self.multiplier / s, alpha - self.cone_multiplier / s_alpha
        cone = proximal(a, alpha_0, s, s_alpha, self.l1, p)
        rows = self.loss.slope(scores, alpha, self.sigma)
        direct = np.zeros(len(w))
        direct[:-2] = cone.multiplier + self.proximal_weight * (theta - self.proximal_centre)
        direct[-1] = rows.price - cone.cone_multiplier
        return _Iterate(w, scores, rows, cone, direct)

    def _step(self, point: _Iterate, gradient: Array) -> _Iterate | None:
        """One Newton step, damped in proportion to the gradient, since H may be singular."""
        rows = self.loss.curvature(point.rows, point.scores, point.w[-1], self.sigma)
        extra = max(self.damping * min(self.stationarity, 1.0), 1e-18) * self.metric
        extra[:-2] += self.proximal_weight + self._kink_curvature(point.cone, gradient[:-2])
        system = NewtonSystem(self.table, rows, point.cone.curvature, extra)
        direction = system.solve(-gradient, self.monitor)
        rate = float(gradient @ direction)
        if not -math.inf < rate < 0:
            return None
        change = self.table.scores(direction[:-1])
        found = line_search(partial(self._probe, point, direction, change), rate)
        if found is None:
            return None
        t, moved = found
        self.damping = min(max(self.damping * (0.25 / t if t >= 1 else 2.0), 1e-10), 10.0)
        return moved

    def _kink_curvature(self, cone: Proximal, gradient: Array) -> Array:
        """Curvature for each coefficient heading into a kink, which Newton's model does not see.

        It is the gradient over the distance, as in Coleman and Li's affine scaling, so it vanishes
        at the solution. Without it one coefficient cuts every step short.
        """
        p, size = self.problem.norm if cone.cone_multiplier else None, np.abs(cone.z)
        inward, s = gradient * np.sign(cone.z), self.sigma * self.metric[:-2]
        curvature = np.zeros_like(size)
        if threshold := self.l1 + (cone.cone_multiplier if p == math.inf else 0.0):  # the kink at 0
            curvature += np.maximum(inward, 0.0) / (size + threshold / s)
        if p == 1:  # the kinks at ±α
            room = size.max() - size
            curvature += np.maximum(-inward, 0.0) / np.where(room > 0, room, math.inf)
        return np.asarray(np.minimum(curvature, s))

    def _probe(
        self, point: _Iterate, direction: Array, change: Array, t: float
    ) -> tuple[float, _Iterate]:
        moved = self._point(point.w + t * direction, point.scores + t * change)
        return float(moved.direct @ direction - self.table.v @ (moved.rows.u * change)), moved

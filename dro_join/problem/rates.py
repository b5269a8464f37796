"""The fair problem's feasibility LP, over masses on (i, j, group, y).

The LP sees a plan only through its mean distance and its 2 × 2 table of group against label, and
the marginals fix all but one cell of that table. So it is a small LP over mixtures of plans, and
POT supplies the next plan: the closest one with a bonus on that cell (Dantzig–Wolfe).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.formulations import Formulation, Matched
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.transport.plans import TransportPlan, closest_plan

# A cell is 2·group + 1[y = +1]. The LP's first 16 variables move mass from cell to cell; then
# come the room left in both balls, and one weight for each plan.
SOURCE, TARGET = np.divmod(np.arange(16), 4)
GROUP_FLIP, LABEL_FLIP = SOURCE // 2 != TARGET // 2, SOURCE % 2 != TARGET % 2
ROOM = 16
TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Flow:
    """Masses on (i, j, group, y). The group is 0 throughout a join."""

    i: Array
    j: Array
    group: Array
    y: Array
    mass: Array

    @classmethod
    def unflipped(cls, problem: Problem, plan: TransportPlan) -> "Flow":
        rows = problem.rows
        group = rows.a[plan.i, 0] if isinstance(problem, FairProblem) else np.zeros(len(plan.i))
        return cls(plan.i, plan.j, group.astype(np.int64), rows.y[plan.j], plan.mass)


def _linear_program(**program: Any) -> Any:
    """SciPy's result for an LP, or None if it is infeasible. Any other failure is an error."""
    from scipy.optimize import linprog

    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    for presolve in (True, False):  # presolve may end with "infeasible or unbounded"
        result = linprog(**program, options={**tight, "presolve": presolve})
        if result.status == 0:
            return result
        if result.status == 2 and "infeasible" in result.message:  # a refused model is 2 as well
            return None
    raise InputError(
        f"Whether the rates can be reached is unknown, since its LP failed: {result.message} "
        "Bring the radii, the kappas and the columns to similar scales."
    )


class RateProgram:
    """The LP for one problem; the plans it generates serve all of its questions."""

    def __init__(self, problem: Problem, formulation: Formulation, monitor: Monitor) -> None:
        self.problem, self.rows, self.monitor = problem, problem.rows, monitor
        self.fixed = isinstance(formulation, Matched)
        self.plans = [problem.own_plan(formulation, monitor)]
        self.unit = (sum(problem.radii) + self.rows.diameter) or 1.0
        flip_a = np.where(GROUP_FLIP, problem.auxiliary.kappa / self.unit, 0.0)
        flip_p = np.where(LABEL_FLIP, problem.labeled.kappa / self.unit, 0.0)
        # At such a price the radii pay for no mass that counts, and HiGHS refuses the coefficient.
        self.forbidden = flip_a + flip_p > 1 / TOLERANCE
        self.flip_a, self.flip_p = np.where(self.forbidden, 0.0, [flip_a, flip_p])

    def roomiest(self, rates: tuple[float, float]) -> Flow | None:
        """A flow with these rates that leaves the most room in both balls, or None."""
        widest = self._widest(rates)
        if widest is None or widest.x[ROOM] < -TOLERANCE:
            return None
        cheapest = self._solve(self._spending(), rates, distance=1.0)
        # One radius may be tight while the other has room, which only the second LP seeks.
        x = np.zeros(ROOM + 1 + len(self.plans))
        for result in (widest, cheapest or widest):
            x[: len(result.x)] += np.maximum(result.x, 0.0) / 2
        return self._flow(x)

    def slack(self, rates: tuple[float, float]) -> float:
        """r_A + r_P less the least cost of these rates; negative if they are out of reach."""
        widest = self._widest(rates)
        if widest is None:
            return -math.inf
        if widest.x[ROOM] < -TOLERANCE:
            return float(2 * self.unit * widest.x[ROOM])
        cheapest = self._solve(self._spending(), rates, distance=1.0)
        return max(0.0, sum(self.problem.radii) - self.unit * cheapest.fun) if cheapest else 0.0

    def ranges(self) -> tuple[tuple[float, float], ...]:
        """The lowest and highest rate of each group, with the other group's rate free."""

        def extreme(cell: int, sign: float) -> float:
            result = self._solve(np.append(sign * (cell == TARGET), 0.0), None)
            return max(0.0, sign * float(result.fun)) if result else math.nan

        return tuple((extreme(cell, 1.0), extreme(cell, -1.0)) for cell in (1, 3))

    def prices(self, rates: tuple[float, float]) -> Array:
        """For rates out of reach, an (α_A, α_P, γ₀, γ₁) along which the objective falls by 1."""
        widest = self._widest(rates)
        if widest is None:  # the labels are fixed, and the rates have another sum
            excess = sum(rates) - self._table(self.plans[0])[1::2].sum()
            return np.array([0.0, 0.0, -1 / excess, -1 / excess])
        ball_a, ball_p, both = -widest.ineqlin.marginals / self.unit
        prices = np.array([ball_a + both, ball_p + both, *-widest.eqlin.marginals[-2:]])
        return np.asarray(prices / widest.fun)

    def _spending(self) -> Array:
        return np.append(self.flip_a + self.flip_p, 0.0)

    def _widest(self, rates: tuple[float, float]) -> Any:
        return self._solve(np.append(np.zeros(16), -1.0), rates, room=(None, None))

    def _table(self, plan: TransportPlan) -> Array:
        return np.bincount(self._cell(plan), plan.mass, 4)

    def _cell(self, plan: TransportPlan) -> Array:
        return np.asarray(2 * self.rows.a[plan.i, 0].astype(int) + (self.rows.y[plan.j] > 0))

    def _solve(
        self,
        objective: Array,
        rates: tuple[float, float] | None,
        distance: float = 0.0,
        room: tuple[float | None, float | None] = (0.0, 0.0),
    ) -> Any:
        """Minimise objective·(moves, room) + distance·(mean distance); None if infeasible."""
        rows = self.rows
        r_a, r_p = np.array(self.problem.radii) / self.unit
        moves = [cell == SOURCE for cell in range(4)] + [np.zeros(16)]
        moves += [] if rates is None else [TARGET == 1, TARGET == 3]
        while True:
            self.monitor.check()
            n = len(self.plans)
            mean = np.array([rows.mean_distance(plan) for plan in self.plans]) / self.unit
            mixing = np.zeros((len(moves), n))
            mixing[:4], mixing[4] = -np.array([self._table(plan) for plan in self.plans]).T, 1.0
            result = _linear_program(
                c=np.append(objective, distance * mean),
                A_ub=[
                    [*self.flip_a, 1, *np.zeros(n)],
                    [*self.flip_p, 1, *np.zeros(n)],
                    [*(self.flip_a + self.flip_p), 2, *(mean - mean[0])],
                ],
                b_ub=[r_a, r_p, r_a + r_p - mean[0]],  # so that a tiny slack keeps its digits
                A_eq=np.hstack([np.array(moves), np.zeros((len(moves), 1)), mixing]),
                b_eq=[0, 0, 0, 0, 1, *(rates or ())],
                bounds=[(0, 0 if no else None) for no in self.forbidden] + [room] + [(0, None)] * n,
            )
            if result is None or self.fixed:
                return result
            cells, per_distance = result.eqlin.marginals[:4], distance - result.ineqlin.marginals[2]
            gain = cells[1] + cells[2] - cells[0] - cells[3]
            # Past twice the diameter a larger bonus changes no plan.
            bonus = self.unit * gain / max(per_distance, abs(gain) / 4, 1e-300)
            pull = bonus * rows.a[:, 0], (rows.y > 0) * 1.0
            plan, _ = closest_plan(rows.x_a, rows.x_p, rows.u, rows.v, rows.p, self.monitor, pull)
            costs = [
                per_distance * rows.mean_distance(known) / self.unit + cells @ self._table(known)
                for known in (plan, *self.plans)
            ]
            if costs[0] >= min(costs[1:]) - TOLERANCE:
                return result
            self.plans.append(plan)

    def _flow(self, x: Array) -> Flow:
        parts = [(p.i, p.j, w * p.mass) for p, w in zip(self.plans, x[ROOM + 1 :], strict=True)]
        plan = TransportPlan.summed(
            *(np.concatenate(column) for column in zip(*parts, strict=True))
        )
        moves = x[:16].reshape(4, 4) + 1e-300 * np.eye(4)
        mass = plan.mass[:, None] * (moves / moves.sum(axis=1, keepdims=True))[self._cell(plan)]
        pair, cell = np.nonzero(mass > 1e-200)
        return Flow(plan.i[pair], plan.j[pair], cell // 2, 2.0 * (cell % 2) - 1, mass[pair, cell])

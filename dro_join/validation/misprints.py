"""The logistic programs with a misprint in the pair cost, which no right problem can imitate.

The right cost is f(−m) + max(m − κα, 0). With y·m, the score, as the second m, it is the
"unsigned" misprint. With −m there and the model negated, it is f(+m) + max(m − κα, 0), as printed.
"""

import math
from typing import Any

import cvxpy as cp
import numpy as np

from dro_join.api.solution import Solution
from dro_join.api.transcription import programs
from dro_join.dcp.program import Program
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.validation.references import quietly


def least(
    reference: Solution, model: Model | None, alpha: Any, *, unsigned: bool
) -> tuple[float, Model | None]:
    """The least misprinted objective and its model; +∞ and None if no program is solved.

    It is taken over α alone if a ``model`` is given. If ``alpha`` is given too, the distance from
    it is added, so that an α just outside the cone is charged for its violation.
    """
    best: tuple[float, Model | None] = math.inf, None
    sign = 1.0 if unsigned else -1.0
    for program in programs(reference.problem, reference.formulation).values():
        variables, objective = program.variables, program.cvxpy.objective.expr
        names = ["alpha"] if program.pairs is None else ["alpha_a", "alpha_p"]
        prices = cp.hstack([variables[name] for name in names])
        rules = _misprinted(program, prices[-1], unsigned)
        if model is not None:
            rules.append(variables["theta"] == sign * model.theta)
            if reference.problem.fit_intercept:
                rules.append(variables["intercept"] == sign * model.intercept)
        if alpha is not None:
            objective += cp.norm1(prices - np.ravel(alpha)[-len(names) :])
        if (value := _solved(cp.Problem(cp.Minimize(objective), rules))) < best[0]:
            found = program.model()
            best = value, Model(sign * found.theta, sign * found.intercept)
    return best


def _misprinted(program: Program, alpha: Any, unsigned: bool) -> list[Any]:
    """The program's constraints, with m − κα ≤ h rewritten."""
    assert not isinstance(program.problem, MultiJoinProblem)
    rules, labeled = dict(program.constraints), program.problem.labeled
    y = labeled.signs()[labeled.mass > 0] if program.pairs is None else program.pairs.y
    gain, hinge = rules.pop("flips" if program.pairs is None else "flipped").args
    price = labeled.kappa * alpha
    return [*rules.values(), cp.multiply(y if unsigned else -1.0, gain + price) - price <= hinge]


def _solved(program: Any) -> float:
    for fraction in (0.99, 0.8):  # a shorter step helps Clarabel where it stalls
        try:
            with quietly():
                value = program.solve("CLARABEL", max_step_fraction=fraction)
        except cp.SolverError:
            continue
        if math.isfinite(value):
            return float(value)
    return math.inf

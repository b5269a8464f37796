"""What the programs share: the model, its penalty and constraints, a dual norm, and the result."""

import math
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from dro_join.arrays import Array, dual_exponent
from dro_join.problem.balls import AnyJoin

Named = dict[str, Any]


class Transcription(NamedTuple):
    """A CVXPY problem, with its variables and constraints by name."""

    cvxpy: Any
    variables: Named
    constraints: Named


def minimise(objective: Any, variables: Named, constraints: Named) -> Transcription:
    program = cp.Problem(cp.Minimize(objective), list(constraints.values()))
    return Transcription(program, variables, constraints)


def penalised(
    problem: AnyJoin, objective: Any, variables: Named, constraints: Named
) -> Transcription:
    """Minimise the objective plus λ₁·‖θ‖₁ + (λ₂/2)·‖θ‖², subject also to lb ≤ A·θ ≤ ub."""
    theta, limits, constraints = variables["theta"], problem.constraints, dict(constraints)
    if problem.l1:
        objective += problem.l1 * cp.norm1(theta)
    if problem.l2:
        objective += problem.l2 / 2 * cp.sum_squares(theta)
    if limits is not None:
        size = row_sizes(limits.A)
        a, lb, ub = limits.A / size[:, None], limits.lb / size, limits.ub / size
        if (finite := limits.lb > -math.inf).any():
            constraints["theta_lower"] = lb[finite] <= a[finite] @ theta
        if (finite := limits.ub < math.inf).any():
            constraints["theta_upper"] = a[finite] @ theta <= ub[finite]
    return minimise(objective, variables, constraints)


def row_sizes(a: Array) -> Array:
    """What each row of lb ≤ A·θ ≤ ub is divided by: its largest entry, or 1 if all are 0.

    Solvers' tolerances are absolute, and HiGHS drops small entries and refuses large ones.
    """
    largest = np.abs(a).max(axis=1)
    return np.where(largest > 0, largest, 1.0)


def named(*variables: Any) -> Named:
    """The variables by their own names. Constants, such as an absent intercept, are left out."""
    return {one.name(): one for one in variables if isinstance(one, cp.Variable)}


def linear_model(problem: AnyJoin) -> tuple[Any, Any]:
    """θ = (θ₁, θ₂), and the intercept θ₀, which is 0 unless it is fitted."""
    theta = cp.Variable(problem.columns, name="theta")
    return theta, cp.Variable(name="intercept") if problem.fit_intercept else 0.0


def dual_norm(vector: Any, p: float) -> Any:
    """‖vector‖* for the p-norm. By default CVXPY would round the exponent to a rational."""
    q = dual_exponent(p)
    return cp.norm(vector, q) if q in (1, 2, math.inf) else cp.pnorm(vector, q, approx=False)

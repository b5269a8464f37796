"""The warnings that a solve may end with, each attributed to the public function's caller."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from dro_join.api.causes import open_gap_cause
from dro_join.api.solution import Solution
from dro_join.errors import (
    ConstantModelWarning,
    ConvergenceWarning,
    FallbackWarning,
    SeparationWarning,
)
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.settings import Conic, Settings
from dro_join.solvers.sparse.extremes import largest_l1, separated
from dro_join.solvers.sparse.table import DesignMatrix
from dro_join.solvers.status import Status

ANY_CAUSE = "Try another solver, larger radii or better scaled columns."
CONSTANT_SCORES = 1e-3  # scores that differ by less than this are those of a constant model


def warn_if_open(solution: Solution) -> Solution:
    """The solution, after a ``ConvergenceWarning`` if it missed its tolerance."""
    if solution.status is not Status.OPTIMAL:
        task, standing = solution.task, "Its bounds are true."
        if solution.status is Status.TIME_LIMIT:
            remedy = "Raise time_limit."
        elif solution.status is Status.INTERRUPTED:
            remedy = "" if task else "Pass this solution as start to go on."
        else:
            remedy = open_gap_cause(solution) or ANY_CAUSE
        worst_case = task and not task.alpha and solution.formulation.name == "exact"
        if worst_case and solution.lower == -math.inf:
            standing = (
                "Nothing shows that any distribution lies within both radii, so it proves nothing."
            )
        warnings.warn(
            f"The solve ended {solution.status} with a gap of {solution.gap:.1e}, above the "
            f"tolerance {solution.tol:g}. {standing} {remedy}",
            ConvergenceWarning,
            stacklevel=3,
        )
    elif solution.interrupted:
        message = "The solve was interrupted only once its gap had closed, so it is complete."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return solution


def warn_if_fallen_back(solution: Solution, solver: Settings) -> None:
    """Say so if the answer is not that of the solver asked for."""
    if solver == Conic() and solution.solver != solver.name:
        warnings.warn(
            "CVXPY's backends left the gap open, so some bounds are those of the fast solver. They "
            "are proved all the same; see solution.stages.",
            FallbackWarning,
            stacklevel=3,
        )


def warn_if_separable(solution: Solution, table: DesignMatrix | None = None) -> None:
    """Say so if no model attains the optimum. A one-ball problem comes with its ``table``."""
    problem = solution.problem
    if isinstance(problem, SparseProblem):
        assert table is not None
        found = separated(problem, table, solution.model)
        message = (
            "The classes can be separated, at least in part, so with radius 0 and l1=0 no model "
            "attains the optimum and the coefficients' size is arbitrary. Give a positive radius "
            "or l1."
        )
    else:
        found = solution.upper <= min(2 * solution.tol, 1e-4) and solution.lower > -math.inf
        found = found and not (problem.loss.real_label or problem.l1 or problem.l2)
        message = (
            "The classes are separable and the radii leave the adversary no room, so the loss "
            "falls to 0 as the coefficients grow: their size is arbitrary. Add some slack."
        )
    if found:
        warnings.warn(message, SeparationWarning, stacklevel=3)


_EXPECTED = ContextVar("a constant model is expected", default=False)


@contextmanager
def constant_expected() -> Iterator[None]:
    """For paths, searches and experiments, which pass through such radii on purpose."""
    token = _EXPECTED.set(True)
    try:
        yield
    finally:
        _EXPECTED.reset(token)


def warn_if_constant(solution: Solution, table: DesignMatrix | None = None) -> None:
    """Say so if the radii make the best model constant, unless that is expected."""
    if _EXPECTED.get() or solution.status is not Status.OPTIMAL:
        return
    problem, theta = solution.problem, solution.model.theta
    remedy = "Use smaller radii, or larger kappas."
    if not isinstance(problem, SparseProblem):
        rows = problem.rows
        spread = sum(np.ptp(block.stacked @ theta[block.columns]) for block in rows.blocks)
        unit = float(np.ptp(rows.label.stacked)) / 2 if problem.loss.real_label else 1.0
        found = spread < CONSTANT_SCORES * unit and sum(problem.radii) > 0
        if problem.l1 or problem.l2 or problem.constraints:
            remedy = "Use smaller radii or larger kappas, or ease the penalties and constraints."
        if solution.formulation.name == "matched":
            remedy += (
                f" The slack of 'matched' is {solution.slack:.3g}: with_slack sets it only if it "
                "is given formulation='matched'."
            )
    else:  # unless the penalty alone would do it
        assert table is not None
        found = not theta.any() and problem.radius > 0 and problem.l1 < largest_l1(problem, table)
    if found:
        warnings.warn(
            "The best model is constant: within these radii the adversary can cancel whatever the "
            f"columns say about the label. {remedy}",
            ConstantModelWarning,
            stacklevel=3,
        )

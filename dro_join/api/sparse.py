"""``sparse_path``: a one-ball problem along a path of penalties and radii."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from dro_join.api.driver import solve_one_ball
from dro_join.api.notices import warn_if_separable
from dro_join.api.solution import Solution
from dro_join.arrays import assign, count, finite_array, number
from dro_join.errors import ConvergenceWarning, InputError
from dro_join.monitor import Monitor, Reporter
from dro_join.problem.formulations import Exact
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers import methods, schedules
from dro_join.solvers.settings import Settings, as_solver
from dro_join.solvers.sparse.extremes import largest_l1
from dro_join.solvers.sparse.table import DesignMatrix
from dro_join.solvers.status import Status

SHORTEST_PATH = 0.01  # the default path ends at this share of its first penalty


def sparse_path(
    problem: SparseProblem,
    *,
    l1: Any = None,
    radius: Any = None,
    steps: int = 20,
    solver: str | Settings = "fast",
    tol: float = 1e-6,
    time_limit: float | None = None,
    progress: Reporter = None,
    max_pairs: float | None = None,
) -> list[Solution]:
    """Solve ``problem`` along a path of penalties and radii, each from the answer before it.

    Parameters
    ----------
    problem : SparseProblem
    l1, radius : float or sequence of float, optional
        Two sequences go in step, and one left out keeps the problem's value. Paths are fastest from
        large values to small.
    steps : int
        With both left out, the path is so many penalties. They fall geometrically, a hundredfold,
        from the least at which the model of radius 0 is constant.
    time_limit : float, optional
        Seconds for the whole path. Points past it keep the last model, with true bounds.
    solver, tol, progress, max_pairs
        As in ``solve``.

    Returns
    -------
    list of Solution
        One for each point, in order. Ctrl-C returns the points reached.
    """
    if not isinstance(problem, SparseProblem):
        raise InputError(f"sparse_path takes a dj.SparseProblem, not {type(problem).__name__}.")
    solver, steps = as_solver(solver), count(steps, "steps")
    solver = schedules.one_ball_solver(problem, solver)
    methods.check_support(problem, Exact(), solver)
    methods.check_entries(problem, solver.capabilities.limit, max_pairs)
    tol = number(tol, "tol", low=0, above=True)
    solutions: list[Solution] = []
    with Monitor(time_limit, progress) as monitor:
        table = DesignMatrix.of(problem)
        if l1 is None and radius is None:
            l1 = largest_l1(problem, table) * np.geomspace(1, SHORTEST_PATH, steps)
        for point in _points(problem, l1, radius):
            began, start = monitor.seconds, solutions[-1] if solutions else None
            solution = solve_one_ball(point, table, solver, tol, monitor, start)
            warn_if_separable(solution, table)
            solutions.append(replace(solution, seconds=monitor.seconds - began))
            if solution.interrupted:
                break
    missed = [one for one in solutions if one.status is not Status.OPTIMAL]
    if missed:
        warnings.warn(
            f"{len(missed)} of the path's {len(solutions)} points missed tol={tol:g} "
            f"({missed[0].status}, gap up to {max(one.gap for one in missed):.1e}). Their bounds "
            "are still true. Allow more time or a larger tol.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return solutions


def _points(problem: SparseProblem, l1: Any, radius: Any) -> list[SparseProblem]:
    penalties = finite_array(problem.l1 if l1 is None else l1, "l1")
    radii = finite_array(problem.radius if radius is None else radius, "radius")
    lengths = {len(values) for values in (penalties, radii) if values.ndim}
    if max(penalties.ndim, radii.ndim) > 1 or len(lengths) > 1 or 0 in lengths:
        raise InputError(
            f"l1 and radius have shapes {penalties.shape} and {radii.shape}. Give a number or a "
            "sequence for each; two sequences must have the same length, of at least 1."
        )
    points = []
    for penalty, epsilon in np.broadcast(penalties, radii):
        labeled = copy.copy(problem.labeled)  # shares x, which replace() would copy
        assign(labeled, radius=number(float(epsilon), "radius", low=0))
        points.append(replace(problem, labeled=labeled, l1=float(penalty)))
    return points

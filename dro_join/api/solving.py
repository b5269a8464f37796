"""``solve``, and ``solve_path`` for a list of radii."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from dro_join.api import notices
from dro_join.api.driver import solve_join, solve_one_ball, tolerance
from dro_join.api.solution import Solution
from dro_join.arrays import finite_array, number
from dro_join.errors import InputError
from dro_join.monitor import Monitor, Reporter
from dro_join.problem.balls import AnyJoin, any_join, feasible_flow
from dro_join.problem.formulations import Formulation, as_formulation
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers import methods, schedules
from dro_join.solvers.settings import Settings, as_solver
from dro_join.solvers.sparse.table import DesignMatrix


def solve(
    problem: AnyJoin | SparseProblem,
    formulation: str | Formulation,
    *,
    solver: str | Settings = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    start: Solution | Model | None = None,
    progress: Reporter = None,
    max_pairs: float | None = None,
) -> Solution:
    """Find the best model, with bounds that ``verify`` can recheck.

    Parameters
    ----------
    problem : JoinProblem, FairProblem, MultiJoinProblem or SparseProblem
    formulation : {"exact", "relaxed", "matched"} or Formulation
        Problem (1), (5) or (9) of the paper. Many tables, and one ball, have only "exact".
    solver : str or Conic, Fast, PGD, ADMM
        "conic" solves CVXPY programs, and "clarabel", "ecos" or "scs" does so with that backend
        alone. "fast" is one interior-point run. "auto" is CVXPY for a small "relaxed" or "matched",
        and otherwise "fast". "pgd" and "admm" are the papers' algorithms.
    tol : float, optional
        The status is optimal when gap ≤ tol·max(1, |upper|). It is 1e-6, or 1e-3 for PGD.
    time_limit : float, optional
        Seconds. The final proof comes after them.
    start : Solution or Model, optional
        An earlier answer with the same columns. It affects only the time taken.
    progress : bool or callable, optional
        Whether to show each round's bounds, or a function to call with a ``Progress``. By default
        long solves show them on a terminal.
    max_pairs : float, optional
        Replaces the solver's size limit.

    Returns
    -------
    Solution
        A solve that misses its tolerance, runs out of time or gets Ctrl-C warns, and still returns
        its best model with true bounds.

    Raises
    ------
    InfeasibleError
        If no distribution lies within both radii.
    """
    settings, method = as_formulation(formulation), as_solver(solver)
    tol, table = tolerance(tol, method.capabilities.tol), None
    if not (start is None or isinstance(start, Solution | Model)):
        raise InputError(f"start must be a Solution or a Model, not {type(start).__name__}.")
    if not isinstance(problem, SparseProblem):
        any_join(problem, "solve")
    else:
        method = schedules.one_ball_solver(problem, method)
    with Monitor(time_limit, progress) as monitor:
        methods.check_support(problem, settings, method)
        if isinstance(problem, SparseProblem):
            methods.check_entries(problem, method.capabilities.limit, max_pairs)
            table = DesignMatrix.of(problem)
            solution = solve_one_ball(problem, table, method, tol, monitor, start)
        else:
            solution = solve_join(problem, settings, method, tol, monitor, start, max_pairs)
    notices.warn_if_fallen_back(solution, method)
    notices.warn_if_separable(solution, table)
    notices.warn_if_constant(solution, table)
    return notices.warn_if_open(solution)


def solve_path(
    problem: AnyJoin,
    formulation: str | Formulation,
    slacks: Iterable[float] | None = None,
    *,
    radii: Iterable[tuple[float, ...]] | None = None,
    **options: Any,
) -> list[Solution]:
    """Solve at several radii, starting each solve from the nearest before it.

    Parameters
    ----------
    problem : JoinProblem, FairProblem or MultiJoinProblem
    formulation : {"exact", "relaxed", "matched"} or Formulation
    slacks : list of float, optional
        Each is r_A + r_P − W, as in ``problem.with_slack``.
    radii : list of (float, float), optional
        Each is (r_A, r_P), or a radius for each table. Give either these or ``slacks``.
    **options
        Those of ``solve``, for each solve. The solver is "fast" unless named.

    Returns
    -------
    list of Solution
        One for each entry, in order. Ctrl-C ends the list with the interrupted solution.

    Raises
    ------
    InfeasibleError
        Before any solve, if some pair of ``radii`` holds no distribution.
    """
    problem, settings = any_join(problem, "solve_path"), as_formulation(formulation)
    if (slacks is None) == (radii is None):
        raise InputError("solve_path takes either slacks or radii=[(r_A, r_P), ...]. Give one.")
    options = {"solver": "fast", **options}
    limit = as_solver(options["solver"]).capabilities.limit
    if isinstance(problem, MultiJoinProblem):
        methods.check_tuples(problem, settings, limit, options.get("max_pairs"))
    else:
        methods.check_size(methods.count_pairs(problem, settings), limit, options.get("max_pairs"))
    if slacks is not None:
        slacks = checked_slacks(slacks)
        problems = [problem.with_slack(s, formulation=settings, max_pairs=math.inf) for s in slacks]
    else:
        problems = _at_radii(problem, settings, radii)

    solutions: list[Solution] = []
    for k, point in enumerate(problems):
        if solutions:
            distances = [math.dist(earlier.radii, point.radii) for earlier in problems[:k]]
            options["start"] = solutions[distances.index(min(distances))]
        with notices.constant_expected():
            solutions.append(solve(point, settings, **options))
        if solutions[-1].interrupted:
            break
    return solutions


def checked_slacks(slacks: Iterable[float]) -> list[float]:
    """The slacks as a list of non-negative floats."""
    if isinstance(slacks, str) or not isinstance(slacks, Iterable):
        raise InputError(f"slacks must be a list of numbers, not {slacks!r}.")
    return [number(slack, "each of slacks", low=0) for slack in slacks]


def _at_radii(problem: AnyJoin, formulation: Formulation, radii: Any) -> list[AnyJoin]:
    """The problem at each pair of radii, all of them shown to be feasible."""
    pairs = finite_array(list(radii) if isinstance(radii, Iterator) else radii, "radii")
    if pairs.shape != (0,) and (pairs.ndim != 2 or pairs.shape[1] != len(problem.rows.merged)):
        wanted = "a radius for each table" if problem.kind == "tables" else "pairs (r_A, r_P)"
        raise InputError(f"radii must be a list of {wanted}, not of shape {pairs.shape}.")
    problems = [problem.with_radii(*one) for one in pairs.tolist()]
    for point in problems:
        rated = point.with_rates(formulation) if isinstance(point, FairProblem) else point
        feasible_flow(rated, formulation, Monitor())
    return problems

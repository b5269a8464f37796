"""Questions about a given model: its objective, and its worst case."""

from typing import Any

import numpy as np

from dro_join.api.certification import one_ball_objective
from dro_join.api.driver import bound_model, tolerance
from dro_join.api.notices import warn_if_open
from dro_join.api.solution import Solution
from dro_join.arrays import finite_array
from dro_join.errors import InputError
from dro_join.evidence.witness import Task
from dro_join.monitor import Monitor, Reporter
from dro_join.problem.balls import AnyJoin, any_join
from dro_join.problem.formulations import Exact, Formulation, as_formulation
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model, as_model
from dro_join.problem.problems import FairProblem, with_same_rows
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.many.presolve import PresolvedTables
from dro_join.solvers.presolve.game import Game
from dro_join.solvers.presolve.two_tables import presolve


class Objective(float):
    """A float, the upper bound on an objective, that also carries ``lower`` and ``alpha``.

    Attributes
    ----------
    lower, upper : float
        Proved bounds on the objective.
    alpha : (float, float) or None
        The α at which the upper bound holds. A given one is first raised into its cone.
    violation : float
        How far the given model and α were outside the problem's constraints.
    solution : Solution or None
        What ``verify`` rechecks.
    """

    lower: float
    upper: float
    alpha: tuple[float, ...] | None = None
    violation: float = 0.0
    solution: Solution | None = None

    @property
    def value(self) -> float:
        return float(self)

    @property
    def gap(self) -> float:
        return self.upper - self.lower


def fitted(problem: AnyJoin, model: Any) -> Model:
    """The model at the problem's width. In a fair problem the group's coefficient may be absent."""
    width = np.size(getattr(model, "theta", getattr(model, "coef_", ())))
    if isinstance(problem, FairProblem) and width == problem.rows.m1:
        short = as_model(model, problem.rows.m1)
        return Model(np.append(short.theta, 0.0), short.intercept)
    return as_model(model, problem.columns)


def evaluate(
    problem: AnyJoin | SparseProblem,
    model: Any,
    formulation: str | Formulation,
    *,
    alpha: Any = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
    max_pairs: float | None = None,
) -> Objective:
    """A formulation's objective at any model: at ``alpha`` = (α_A, α_P), or else at the best α.

    It includes the problem's penalty. A model outside the constraints is evaluated all the same,
    and the result's ``violation`` says by how much.

    Parameters
    ----------
    problem : JoinProblem, FairProblem, MultiJoinProblem or SparseProblem
    model : Model or fitted scikit-learn linear model
        On the columns (x, a), or on many tables' ``features``.
    formulation : {"exact", "relaxed", "matched"} or Formulation
    alpha : (float, float), optional
        A two-sided problem takes one pair for both signs or one for each. γ is always the best.
        Many tables take one number for each.
    tol, time_limit, max_pairs
        As in ``solve``.

    Returns
    -------
    Objective
        A float, the proved upper bound, that also carries the lower one.
    """
    settings, tol = as_formulation(formulation), tolerance(tol)
    if isinstance(problem, SparseProblem):
        return _evaluate_sparse(problem, model, settings, alpha)
    problem = any_join(problem, "evaluate")
    model, sides = fitted(problem, model), 1 + getattr(problem, "two_sided", False)
    given = None if alpha is None else finite_array(alpha, "alpha")
    count = len(problem.rows.merged)
    if given is not None and given.shape not in ((count,), (sides, count)):
        wanted = "one number for each table" if problem.kind == "tables" else "(alpha_A, alpha_P)"
        raise InputError(f"alpha must be {wanted}, not of shape {given.shape}.")
    pairs = None if given is None else np.broadcast_to(given, (sides, count))
    task = Task(alpha=None if pairs is None else tuple(map(tuple, pairs.tolist())))
    if isinstance(problem, MultiJoinProblem) and task.alpha:  # there are many ways to raise it
        raised = PresolvedTables.of(problem, model, task).game.origin.prices
        task = Task(alpha=tuple(map(tuple, raised.tolist())))
    with Monitor(time_limit) as monitor:
        solution = bound_model(problem, settings, model, task, tol, monitor, max_pairs)
    if solution.interrupted:
        raise KeyboardInterrupt
    if solution.gap > 100 * tol * max(1.0, abs(solution.upper)):
        warn_if_open(solution)
    result = Objective(solution.upper)
    result.lower, result.upper, result.solution = solution.lower, solution.upper, solution
    result.alpha = max(solution.sides, key=lambda side: sum(side.alpha)).alpha
    result.violation = _violation(solution, pairs)
    return result


def _violation(solution: Solution, alpha: Any) -> float:
    problem = any_join(solution.problem, "evaluate")
    game: Game
    if isinstance(problem, MultiJoinProblem):
        game = PresolvedTables.of(problem).game
    else:
        game = next(iter(presolve(problem, solution.formulation).values())).game
    theta = np.append(solution.model.theta, solution.model.intercept)
    excess = [0.0, *np.abs(theta[~game.free_theta])]
    if problem.constraints is not None:
        excess.append(problem.constraints.violation(solution.model.theta))
    for side, given in enumerate(() if alpha is None else alpha):
        normals, least = game.cone(side, theta)
        # In the units of α, but for the auxiliary columns' bound, which is on κ_A·α_A.
        short = least - normals @ given
        if game.y_costs is not None:
            short[-1] /= game.y_costs.max()
        excess += [*-given, *short]
    return float(max(excess))


def _evaluate_sparse(
    problem: SparseProblem, model: Any, formulation: Formulation, alpha: Any
) -> Objective:
    if not isinstance(formulation, Exact):
        raise InputError("A SparseProblem has the one formulation 'exact'.")
    model = as_model(model, problem.labeled.x.shape[1])
    alpha = None if alpha is None else float(np.ravel(finite_array(alpha, "alpha"))[-1])
    lower, upper = one_ball_objective(problem, model, alpha)
    result = Objective(upper)
    result.lower, result.upper = lower, upper
    result.violation = 0.0 if problem.fit_intercept else abs(model.intercept)
    return result


def worst_case(
    problem: AnyJoin,
    model: Any,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    progress: Reporter = None,
    max_pairs: float | None = None,
) -> Solution:
    """Bounds on a model's largest expected loss within both radii, and its ``distribution``.

    Parameters
    ----------
    problem : JoinProblem, FairProblem or MultiJoinProblem
        Its penalties and constraints play no part, and the result's problem has none.
    model : Model or fitted scikit-learn linear model
        On the columns (x, a), or on many tables' ``features``.
    tol, time_limit, progress, max_pairs
        As in ``solve``.

    Returns
    -------
    Solution
        Its ``distribution`` is a table within both radii that nearly attains the lower bound.
    """
    problem, tol = any_join(problem, "worst_case"), tolerance(tol)
    model = fitted(problem, model)
    if problem.l1 or problem.l2 or problem.constraints:
        problem = with_same_rows(problem, l1=0.0, l2=0.0, constraints=None)
    with Monitor(time_limit, progress) as monitor:
        found = bound_model(problem, Exact(), model, Task(), tol, monitor, max_pairs)
    return warn_if_open(found)

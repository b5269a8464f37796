"""Whether the two balls meet, and a way to be in both."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InfeasibleError, InputError
from dro_join.monitor import Monitor
from dro_join.problem.formulations import Formulation, Matched, as_formulation
from dro_join.problem.many.balls import at_odds, feasible_plan, slack_of
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.rates import Flow, RateProgram
from dro_join.problem.rows import Merged
from dro_join.problem.separation import SHORT, confirm_infeasible
from dro_join.problem.transport.plans import TransportPlan

OVER = 5e-14  # radii that exceed W by this share of it count as having slack 0

AnyJoin = Problem | MultiJoinProblem


@dataclass(frozen=True, eq=False)
class Feasibility:
    """Whether the balls meet, and how.

    Attributes
    ----------
    distance
        W, or the plan's mean distance for "matched". For many tables it is the least sum of radii
        in their present proportions.
    slack, feasible
        The radii's sum less that, and whether this is at least 0. A fair problem also pays for
        reaching its rates. Without radii they are NaN and False.
    plan
        The plan with that distance, a sparse (n_A, n_P) array on the rows as given. For many
        tables it is a pair of arrays: each atom's row in each table, and its mass.
    rates, rate_ranges
        In a fair problem, the joint shares (p₀, p₁); and the lowest and highest p₀, then p₁, within
        the radii.
    at_odds
        Of many tables, the positions of some whose balls are proved to have nothing in common.
    """

    distance: float
    slack: float
    feasible: bool
    plan: Any
    rates: tuple[float, float] | None = None
    rate_ranges: tuple[tuple[float, float], ...] | None = None
    at_odds: tuple[int, ...] = ()


def any_join(problem: object, caller: str) -> AnyJoin:
    """The problem, if it joins tables."""
    if not isinstance(problem, Problem | MultiJoinProblem):
        raise InputError(
            f"{caller} takes a JoinProblem or a FairProblem, or a MultiJoinProblem, not "
            f"{type(problem).__name__}."
        )
    return problem


def feasibility(
    problem: AnyJoin, formulation: str | Formulation = "exact", *, max_pairs: float | None = None
) -> Feasibility:
    """Whether some distribution lies within both radii (Theorem 3.2), by exact transport.

    Parameters
    ----------
    problem
        A ``JoinProblem``, a ``FairProblem`` or a ``MultiJoinProblem``.
    formulation
        For "matched" the distance is that of its own plan.
    max_pairs
        Replaces the limit on pairs, or tuples, of rows.

    Returns
    -------
    Feasibility
    """
    if isinstance(problem := any_join(problem, "feasibility"), MultiJoinProblem):
        problem.check_request(formulation, max_pairs)
        return _of_many(problem)
    settings = as_formulation(formulation)
    plan = problem.limited_plan(settings, max_pairs)
    distance, matrix = problem.rows.mean_distance(plan), _on_given_rows(problem, plan)
    rates = None
    if isinstance(problem, FairProblem):
        rates = problem.rates or problem.plan_rates(settings)
    if problem.auxiliary.radius is None or problem.labeled.radius is None:
        return Feasibility(distance, math.nan, False, matrix, rates)
    slack = _slack(problem, distance)
    ranges = None
    if rates is not None and slack >= 0:
        program = RateProgram(problem, settings, Monitor())
        ranges = program.ranges()
        if not _on_plan(problem, settings):
            slack = program.slack(rates)
    if slack < 0:
        confirm_infeasible(problem, settings, Monitor())
    return Feasibility(distance, slack, slack >= 0, matrix, rates, ranges)


def _of_many(problem: MultiJoinProblem) -> Feasibility:
    found = problem.meeting()
    rows = [
        own.first[k] for own, k in zip(problem.rows.merged, found.plan.atoms.rows.T, strict=True)
    ]
    distance, plan = found.distance(problem.proportions), (np.column_stack(rows), found.plan.mass)
    slack = math.nan if any(table.radius is None for table in problem.tables) else slack_of(problem)
    return Feasibility(
        distance, slack, slack >= 0, plan, at_odds=at_odds(problem) if slack < 0 else ()
    )


def feasible_flow(problem: AnyJoin, formulation: Formulation, monitor: Monitor) -> Any:
    """Masses within the radii: a ``Flow``, or for many tables their ``Meeting``.

    Raises ``InfeasibleError`` if there are none. The checker has then proved that.
    """
    if isinstance(problem, MultiJoinProblem):
        return feasible_plan(problem, monitor)
    r_a, r_p = problem.radii
    plan = problem.own_plan(formulation, monitor)
    distance = problem.rows.mean_distance(plan)
    if _slack(problem, distance) < 0:
        confirm_infeasible(problem, formulation, monitor)
        matched = isinstance(formulation, Matched)
        cause = (
            f"Problem (9) is unbounded: its plan's mean distance is {distance:.6g}"
            if matched
            else f"No distribution lies within both radii: the tables are W = {distance:.6g} apart"
        )
        enough = (distance - (r_a + r_p)) / 2 + 1e-5 * distance
        call = "with_slack(0.1, formulation='matched')" if matched else "with_slack(0.1)"
        raise InfeasibleError(
            f"{cause}, but r_A + r_P = {r_a + r_p:.6g}. Radii that sum to more would work, such as "
            f"{r_a + enough:.6g} and {r_p + enough:.6g}; problem.{call} or --slack chooses them.",
            distance,
        )
    if not isinstance(problem, FairProblem) or _on_plan(problem, formulation):
        return Flow.unflipped(problem, plan)
    assert problem.rates is not None
    program = RateProgram(problem, formulation, monitor)
    flow = program.roomiest(problem.rates)
    if flow is None:
        confirm_infeasible(problem, formulation, monitor)
        (low0, high0), (low1, high1) = program.ranges()
        raise InfeasibleError(
            f"The rates p0 = {problem.rates[0]:.6g} and p1 = {problem.rates[1]:.6g} cannot be "
            f"reached together within the radii. Taken singly, p0 can lie in [{low0:.6g}, "
            f"{high0:.6g}] and p1 in [{low1:.6g}, {high1:.6g}]; without label flips they must also "
            "sum to the share of positives. Enlarge the radii, or leave rates=None.",
            distance,
        )
    return flow


def _slack(problem: Problem, distance: float) -> float:
    slack = sum(problem.radii) - distance
    return 0.0 if -SHORT * distance <= slack <= OVER * distance else slack


def _on_plan(problem: Problem, formulation: Formulation) -> bool:
    """Whether the formulation's own plan already has the problem's rates."""
    rates = getattr(problem, "rates", None)
    if rates is None:
        return True
    flow = Flow.unflipped(problem, problem.own_plan(formulation))
    own = np.bincount(flow.group, flow.mass * (flow.y > 0), 2)
    return bool(np.abs(own - rates).sum() <= 1e-13)


def _on_given_rows(problem: Problem, plan: TransportPlan) -> Any:
    """The plan between the caller's rows: identical rows share mass by their weights."""
    from scipy import sparse

    def shares(table: Merged, mass: Array) -> Any:
        given = np.flatnonzero(table.index >= 0)
        entries = mass[given] / table.mass[table.index[given]], (given, table.index[given])
        return sparse.csr_array(entries, shape=(len(mass), len(table.mass)))

    rows = problem.rows
    merged = sparse.csr_array((plan.mass, (plan.i, plan.j)), shape=(rows.n_a, rows.n_p))
    left = shares(rows.auxiliary, problem.auxiliary.mass)
    return sparse.csr_array(left @ merged @ shares(rows.labeled, problem.labeled.mass).T)

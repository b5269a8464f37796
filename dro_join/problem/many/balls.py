"""Whether many balls meet. They are called apart only once the checker has proved it."""

import math
from typing import Any

import numpy as np

from dro_join.errors import InfeasibleError, InputError
from dro_join.monitor import Monitor
from dro_join.problem.formulations import Exact
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.separation import SHORT, infeasibility_document


def slack_of(problem: MultiJoinProblem, monitor: Monitor | None = None) -> float:
    """By how much the radii's sum exceeds the least that would do, in their proportions."""
    total = sum(problem.radii)
    slack = total - problem.meeting(monitor).distance(problem.proportions)
    return 0.0 if -SHORT * total <= slack < 0 else float(slack)


def separating_side(problem: MultiJoinProblem) -> dict[str, Any]:
    """α and β that the checker accepts as a proof that the balls are apart, as they seem."""
    from dro_join import proof

    found = problem.meeting()
    alpha = np.array(found.prices.alpha)
    for tried in (alpha * found.binding(problem.proportions), alpha):
        side = {"alpha": tuple(tried.tolist()), "gamma": (0.0, 0.0), "beta": found.prices.beta}
        if proof.check(infeasibility_document(problem, Exact(), side)).valid:
            return side
    raise InputError(
        "Whether any distribution lies within all the radii is unknown: they are within rounding "
        "of the least that would do. Enlarge them a little, and replace any fill values."
    )


def at_odds(problem: MultiJoinProblem) -> tuple[int, ...]:
    """The tables that the proof involves: those with a price, and any that fix a column."""
    prices = zip(separating_side(problem)["alpha"], problem.tables, strict=True)
    return tuple(k for k, (alpha, t) in enumerate(prices) if alpha or math.inf in t.kappa.values())


def feasible_plan(problem: MultiJoinProblem, monitor: Monitor) -> Any:
    """The ``Meeting``, if its plan is within the radii. Raises ``InfeasibleError`` if none is."""
    if slack_of(problem, monitor) >= 0:
        return problem.meeting()
    distance, total = problem.meeting().distance(problem.proportions), sum(problem.radii)
    *first, last = at_odds(problem)
    remedy = (
        f"In their proportions the radii must sum to {distance:.6g}, not {total:.6g}; "
        "problem.with_slack(0.1) or --slack chooses them."
    )
    if distance == math.inf:
        remedy = "Give a radius to those that have 0."
    raise InfeasibleError(
        f"No distribution lies within all the radii: tables {', '.join(map(str, first))} and "
        f"{last} are at odds. {remedy}",
        distance,
    )

"""Prices that separate the two balls. Nothing is called infeasible until they prove that it is."""

import math
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.documents import matched_pairs, question
from dro_join.problem.formulations import Formulation, Matched
from dro_join.problem.problems import FairProblem, Problem, with_same_rows
from dro_join.problem.rates import RateProgram
from dro_join.problem.transport.plans import closest_plan

SHORT = 1e-14  # radii that miss W by this share of it count as having slack 0
FAR_CELL = 1e9  # times the radii: such a cell costs the other distances most of their digits


def infeasibility_document(
    problem: Any, formulation: Formulation, side: dict[str, Any]
) -> dict[str, Any]:
    document = question("infeasibility", problem, formulation) | {"side": side}
    hints = matched_pairs(problem, formulation)
    return document | {"hints": hints} if hints else document


def confirm_infeasible(problem: Problem, formulation: Formulation, monitor: Monitor) -> None:
    """Raise ``InputError`` unless the checker proves infeasible a problem that seems so."""
    from dro_join import proof

    side = separating_prices(problem, formulation, monitor)
    if isinstance(problem, FairProblem) and problem.rates is None:  # any rates will do: γ is 0
        problem = with_same_rows(problem, rates=(0.5, 0.5), eta=0.0)
    if proof.check(infeasibility_document(problem, formulation, side)).valid:
        return
    centre = np.median(problem.rows.x_p, axis=0)
    tables = {"Auxiliary": problem.auxiliary.x, "Labeled": problem.labeled.x}
    name, x = max(tables.items(), key=lambda named: abs(named[1] - centre).max())
    row, column = np.unravel_index(abs(x - centre).argmax(), x.shape)
    cause = "the radii are within rounding of the least that would do. Enlarge them a little"
    if abs(x - centre).max() > FAR_CELL * sum(problem.radii) > 0:
        cause = (
            f"{name} x holds {x[row, column]:g} at [{row}, {column}], which leaves too few "
            "digits. Replace any fill values, and use smaller units"
        )
    raise InputError(f"Whether any distribution lies within both radii is unknown: {cause}.")


def separating_prices(
    problem: Problem, formulation: Formulation, monitor: Monitor
) -> dict[str, Any]:
    """α, γ and β′ at which the zero model's objective is −log 2, if the problem is infeasible."""
    rows = problem.rows
    short = rows.mean_distance(problem.own_plan(formulation, monitor)) - sum(problem.radii)
    if short > SHORT * sum(problem.radii):
        prices = np.array([1.0, 1.0, 0.0, 0.0]) / short
    else:
        assert isinstance(problem, FairProblem)
        assert problem.rates is not None
        prices = RateProgram(problem, formulation, monitor).prices(problem.rates)
    alpha, gamma = np.split(2 * math.log(2) * prices, 2)  # the zero model loses log 2
    beta = None
    if not isinstance(formulation, Matched):
        if gamma.any():
            beta = _potential(problem, alpha, gamma, monitor)
        else:  # no flip gains anything, so a pair's cost is a constant less min(α)·d
            beta = alpha.min() * rows.closest(monitor)[1]
    return {"alpha": tuple(alpha.tolist()), "gamma": tuple(gamma.tolist()), "beta": beta}


def _potential(problem: Problem, alpha: Array, gamma: Array, monitor: Monitor) -> Array:
    """β′ of the worst plan for the cost −min(α)·dᵢⱼ + gain[aᵢ, yⱼ], with the best flips made."""
    rows, kappas = problem.rows, (problem.auxiliary.kappa, problem.labeled.kappa)
    group, label = (
        np.where(np.eye(2), 0.0, price * kappa if kappa < math.inf else math.inf)
        for price, kappa in zip(alpha, kappas, strict=True)
    )
    # The axes are the row's group and label, and then those that it takes.
    paid = group[:, None, :, None] + label[None, :, None, :] + np.outer(gamma, [0, 1])
    gain = -paid.min(axis=(2, 3))
    bonus, positive = gain[1, 1] - gain[1, 0] - gain[0, 1] + gain[0, 0], 1.0 * (rows.y > 0)
    price = max(alpha.min(), 1e-9 * abs(bonus) / (rows.diameter or 1.0)) or 1e-300
    pull = bonus / price * rows.a[:, 0], positive
    _, potential = closest_plan(rows.x_a, rows.x_p, rows.u, rows.v, rows.p, monitor, pull)
    return np.asarray(price * potential + (gain[0, 1] - gain[0, 0]) * positive)

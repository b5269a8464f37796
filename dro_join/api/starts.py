"""Turning earlier answers into a start."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dro_join.api.solution import Solution
from dro_join.evidence.witness import Side
from dro_join.problem.formulations import Matched
from dro_join.problem.model import Model, as_model
from dro_join.problem.problems import Problem
from dro_join.solvers.exchange.record import GameRecord, Start
from dro_join.solvers.game.definition import Point
from dro_join.solvers.game.plans import OnePlan

NEAR = 0.01  # about how far from optimal, in value, an answer for the same rows is taken to be


def start_of(record: GameRecord, start: Solution | Model) -> Start:
    """As much of ``start`` as fits the record's game."""
    game, rows = record.game, record.game.rows
    start = start.branches.get(record.branch or "", start) if isinstance(start, Solution) else start
    model = as_model(start.model if isinstance(start, Solution) else start, rows.m1 + rows.m2)
    allowed = np.append(model.theta, model.intercept) * game.free_theta
    model = Model(allowed[:-1], allowed[-1])
    if not (
        isinstance(start, Solution)
        and isinstance(start.problem, Problem)
        and start.problem.kind == game.problem.kind
        and len(start.sides) == len(game.sides)
    ):
        return Start(Point(game.theta_of(model), game.origin.prices), cold=True)
    point = game.point_of(model, start.sides)
    if start.problem.rows is not rows:
        return Start(point)
    potentials = [side.beta for side in start.sides if side.beta is not None]
    theirs = rows.matched(start.formulation) if isinstance(start.formulation, Matched) else None
    same_atoms = (
        theirs is (game.plans.plan if isinstance(game.plans, OnePlan) else None)
        and start.problem.labeled.kappa == game.problem.labeled.kappa
        and start.branch == record.branch
        and _same_atoms(start.problem, game.problem)
    )
    witness = start.witness if same_atoms and isinstance(start.witness, tuple) else None
    return Start(point, potentials or None, witness, NEAR * game.loss_unit)


def _same_atoms(first: Problem, second: Problem) -> bool:
    """Whether the atoms of one problem are allowed in another on the same rows."""
    one, other = first.support, second.support
    if one is None or other is None:
        return one is other
    limits = np.array_equal([one.lower, one.upper], [other.lower, other.upper])
    return (
        limits
        and one.categorical == other.categorical
        and first.auxiliary.kappa == second.auxiliary.kappa
    )


def predicted(solutions: Sequence[Solution], slacks: Sequence[float], slack: float) -> Solution:
    """A start for the next slack: the last answers, extended as a polynomial in √slack.

    Its bounds are the last solution's and mean nothing.
    """
    nodes, target = np.sqrt(slacks[-3:]), np.sqrt(slack)
    steps = np.diff([*nodes, target])
    steady = np.all(steps > 0) or np.all(steps < 0)
    if len(nodes) < 2 or not steady or np.abs(steps).max() > 3 * np.abs(steps).min():
        return solutions[-1]
    weights = np.linalg.solve(np.vander(nodes - target, increasing=True).T, np.eye(len(nodes))[0])

    def blend(parts: Sequence[Solution]) -> Solution:
        def field(name: str, items: Sequence[Any]) -> Any:
            values = [getattr(item, name) for item in items]
            return None if values[0] is None else weights @ np.array(values)

        models = [part.model for part in parts]
        sides = tuple(
            Side(*(field(name, same) for name in ("alpha", "gamma", "beta")))
            for same in zip(*(part.sides for part in parts), strict=True)
        )
        branches = {name: blend([p.branches[name] for p in parts]) for name in parts[-1].branches}
        model = Model(field("theta", models), field("intercept", models))
        return replace(parts[-1], model=model, sides=sides, branches=branches)

    return blend(solutions[-3:])

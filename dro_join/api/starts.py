"""Turning earlier answers into a start."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dro_join.api.solution import Solution
from dro_join.evidence.witness import Side
from dro_join.problem.model import Model, as_model
from dro_join.solvers.many.paper import PairRecord
from dro_join.solvers.presolve.game import Point
from dro_join.solvers.record import GameRecord, Start

NEAR = 0.003  # about how far from optimal an earlier answer is taken to be, in units of the loss


def start_of(record: GameRecord, start: Solution | Model) -> Start:
    """As much of ``start`` as fits the record's game."""
    game, problem = record.game, record.presolved.problem
    start = start.branches.get(record.branch or "", start) if isinstance(start, Solution) else start
    model = as_model(start.model if isinstance(start, Solution) else start, problem.columns)
    sides: Sequence[Side] = ()
    # Prices help only with their worst plan, which takes a transport solver and so two tables.
    if isinstance(start, Solution) and len(start.sides) == len(game.sides) and game.pairs:
        kind = "tables" if isinstance(record, PairRecord) else problem.kind
        if start.problem.kind == kind and len(start.sides[0].alpha) == len(game.tables):
            sides = start.sides
    if isinstance(record, PairRecord):
        model, sides = (
            record.pattern.model(model),
            [Side(record.pattern.alpha(s.alpha)) for s in sides],
        )
    allowed = np.append(model.theta, model.intercept) * game.free_theta
    model = Model(allowed[:-1], allowed[-1])
    if not (sides and isinstance(start, Solution)):
        return Start(Point(game.frame.theta_of(model), game.origin.prices))
    point, potentials = record.presolved.point_of(model, sides), None
    if getattr(start.problem, "rows", None) is problem.rows and game.plan is None:
        unknown = np.zeros(game.offsets[1])
        potentials = [np.append(unknown, s.beta) for s in start.sides if s.beta is not None] or None
    return Start(point, NEAR * game.loss_unit, potentials)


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

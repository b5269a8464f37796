"""Turning earlier answers into a start."""

from collections.abc import Sequence

import numpy as np

from dro_join.api.solution import Solution
from dro_join.evidence.witness import Side
from dro_join.problem.model import Model, as_model
from dro_join.solvers.many.paper import PairRecord
from dro_join.solvers.presolve.game import Point
from dro_join.solvers.record import GameRecord, Start

NEAR = 0.01  # about how far from optimal an earlier answer is taken to be, in units of the loss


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

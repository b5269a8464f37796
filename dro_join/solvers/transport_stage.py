"""The stage for a game with nothing to choose: the model and α are given, and there is no γ."""

import numpy as np

from dro_join.solvers.oracles import oracle_at
from dro_join.solvers.presolve.game import Game
from dro_join.solvers.record import GameRecord, Incumbent
from dro_join.solvers.repair.dual import Dual, Multipliers
from dro_join.solvers.separation import worst_plan
from dro_join.solvers.status import Status

PASSES = 100


def applies(game: Game) -> bool:
    """Whether the game has one side, two tables and no variable."""
    return len(game.sides) == 1 and game.pairs and not game.free.any()


def transport(record: GameRecord, tol: float) -> Status:
    """F = α·r + max over π of Σ πᵢⱼ·Cᵢⱼ. The witness is the worst plan, on its best atoms."""
    game, slater, point = record.game, record.slater, record.game.origin
    potentials, cuts, mass, _ = worst_plan(
        oracle_at(game, 0, point), slater.dual.sides[0].cuts,
        slater.first_potentials(point.prices[0]), 0.1 * tol, PASSES, record.monitor,
    )  # fmt: skip
    upper = game.objective(0, point, potentials)
    record.offer_point(Incumbent(upper, point, [potentials]))
    record.offer_multipliers(Dual.of(game, [Multipliers(cuts, mass, np.zeros(len(mass)))]), tol)
    record.log(record.upper)
    return Status.OPTIMAL if record.closed(tol) else Status.INACCURATE

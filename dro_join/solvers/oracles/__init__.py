"""The separation oracles, one for each geometry."""

from dro_join.solvers.oracles.any_norm import AnyNormOracle
from dro_join.solvers.oracles.euclidean import EuclideanOracle
from dro_join.solvers.oracles.interface import Oracle
from dro_join.solvers.oracles.manhattan import ManhattanOracle
from dro_join.solvers.oracles.pairs import FixedPlanOracle
from dro_join.solvers.oracles.tuples import TupleOracle
from dro_join.solvers.presolve.game import Game, Point


def oracle_at(game: Game, side: int, point: Point) -> Oracle:
    """The oracle of the game's geometry."""
    p = game.blocks[0].p
    if not game.pairs:
        return TupleOracle(game, side, point)
    if game.plan is not None:
        return FixedPlanOracle(game, side, point)
    if game.support is not None or (game.moving and p == 1):
        return ManhattanOracle(game, side, point)
    if game.moving and p != 2:
        return AnyNormOracle(game, side, point)
    return EuclideanOracle(game, side, point)

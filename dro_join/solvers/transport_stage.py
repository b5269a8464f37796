"""The stage for a game with nothing to choose: the model and α are given, and there is no γ."""

import numpy as np

from dro_join.evidence.witness import Witness
from dro_join.problem.transport.plans import NO_LIMIT, dense_plan, search_plan
from dro_join.solvers.exchange.record import GameRecord, Incumbent
from dro_join.solvers.game.definition import Game
from dro_join.solvers.game.plans import OnePlan
from dro_join.solvers.rounding.masses import active
from dro_join.solvers.status import Status

EVERY_PAIR = 20_000  # up to here, finding every pair's cost in full is quicker than screening them
ROUNDING_MASS = 1e-12  # of its rows' mass; POT leaves such masses on pairs that should have none


def applies(game: Game) -> bool:
    """Whether the game has one side and no variable."""
    return len(game.sides) == 1 and not game.free.any()


def transport(record: GameRecord, tol: float) -> Status:
    """F = α·r + max over π of Σ πᵢⱼ·Cᵢⱼ. The witness is the best plan, on its best atoms."""
    game, rows, point = record.game, record.game.rows, record.game.origin
    costs, potential = record.oracle(game, 0, point), np.zeros(rows.n_p)
    record.monitor.check()
    if isinstance(game.plans, OnePlan):
        plan = game.plans.plan
        total = float(plan.mass @ costs.values(plan.i, plan.j))
    elif game.plans.pairs(rows) <= EVERY_PAIR:
        value = costs.values(*np.divmod(np.arange(rows.n_a * rows.n_p), rows.n_p))
        value = value.reshape(rows.n_a, rows.n_p)
        plan, potential = dense_plan(rows.u, rows.v, value)
        total = float(rows.u @ (value - potential).max(axis=1) + rows.v @ potential)
    else:
        closest, by_distance = rows.closest()
        search = search_plan(
            rows.u, rows.v, lambda beta: costs.sweep(beta, 0.01 * tol, 8, record.monitor),
            costs.values, closest.keys(rows.n_p), point.prices[0, :2].min() * by_distance,
            tolerance=0.1 * tol, passes=NO_LIMIT, monitor=record.monitor,
        )  # fmt: skip
        plan, potential, total = search.plans[-1], search.potential, search.upper
    record.offer_point(Incumbent(game.objective(0, point, total), point, [potential]))

    atoms = costs.atoms(plan.i, plan.j)[0]
    pairs, first = np.unique(atoms.pairs(rows.n_p), return_index=True)  # options may tie
    if len(pairs) == len(plan.mass):
        witness = Witness(atoms[first], plan.mass, np.zeros(len(first)))
        witness = witness[np.flatnonzero(active(game, witness, ROUNDING_MASS))]
        record.offer_witness(record.rounder.unrounded((witness,)))
    record.log(record.upper)
    return Status.OPTIMAL if record.closed(tol) else Status.INACCURATE

"""A stage that starts a large game at the optimum for a sample of its rows, or of its plan."""

from dataclasses import replace
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.formulations import Exact
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.rates import Flow
from dro_join.problem.transport.plans import sample
from dro_join.solvers.interior.run import run
from dro_join.solvers.oracles import oracle_at
from dro_join.solvers.presolve.game import Game, Point
from dro_join.solvers.presolve.two_tables import Presolved, presolve
from dro_join.solvers.record import GameRecord, Start
from dro_join.solvers.status import Status

SAMPLED_PAIRS, SAMPLED_PLAN = 2e5, 2e4  # from here on a sample's optimum is worth finding first
FEWEST_ROWS = 60  # of a table in a sample, which otherwise takes a third
TREE_COLUMNS = 16  # about the depth of a balanced tree; many one-hot columns would make it deep
SAMPLE_TOL = 1e-2  # about how far from optimal a sample's answer is anyway


def applies(game: Game) -> bool:
    """Whether the game has two tables, and enough pairs."""
    return game.pairs and game.tuples >= (SAMPLED_PAIRS if game.plan is None else np.inf)


def start_from_sample(record: GameRecord, tol: float) -> Status:
    """Solve a sample, itself from a smaller one, and leave its answer as the start."""
    if record.slater.tight.any() or (found := _sample(record)) is None:
        return Status.INACCURATE
    game, (coarse, i) = record.game, found
    coarse.prepare()
    if applies(coarse.game):
        start_from_sample(coarse, tol)
    run(coarse, SAMPLE_TOL)
    best = coarse.best
    point = game.into_cone(Point(game.theta_of(coarse.answer()[0]), best.point.prices))
    potentials = [
        _extended(game, s, point, i, coarse.game, best.potentials[s], record.monitor)
        for s in range(len(game.sides))
    ]
    record.start = Start(point, SAMPLE_TOL * game.loss_unit, potentials)
    return Status.INACCURATE


def _sample(record: GameRecord) -> tuple[GameRecord, Array] | None:
    """A record for a sample of each table at the same slack, and the auxiliary rows sampled."""
    game, problem = record.game, record.presolved.problem
    assert isinstance(problem, Problem)
    rows = problem.rows
    # The label is made the widest column, so that the sample is stratified by it first.
    label = 2 * (rows.diameter or 1.0) * rows.y / (np.ptp(rows.y) or 1.0)
    (i, u), (j, v) = (
        _spatial_sample(points, mass, min(len(mass), max(len(mass) // 3, FEWEST_ROWS)))
        for points, mass in ((rows.x_a, rows.u), (np.column_stack([rows.x_p, label]), rows.v))
    )
    silent = Monitor(max(record.monitor.remaining, 0.0))
    try:
        auxiliary = replace(problem.auxiliary, x=rows.x_a[i], a=rows.a[i], weights=u)
        labeled = replace(problem.labeled, x=rows.x_p[j], y=rows.y[j], weights=v)
        fair: Any = {"eta": 0.0, "rates": None} if isinstance(problem, FairProblem) else {}
        small = replace(problem, auxiliary=auxiliary, labeled=labeled, **fair)
        small.rows.closest(silent)
        small = small.with_slack(max(record.slater.budget[:2].sum(), 0.0))
        small = small.with_rates(Exact(), silent) if isinstance(small, FairProblem) else small
    except InputError:  # the sample lacks a class or a group
        return None
    own = presolve(small, Exact())[""].game
    coarse = replace(game, tables=own.tables, blocks=own.blocks, fairness=own.fairness)
    flow = Flow.unflipped(small, small.own_plan(Exact()))
    return GameRecord(Presolved(small, coarse), lambda: flow, record.label, None, silent), i


def _spatial_sample(points: Array, mass: Array, size: int) -> tuple[Array, Array]:
    """A ``sample`` whose strata are runs of a k-d tree's leaves, and so hold nearby points."""
    from scipy.spatial import KDTree

    widest = np.argsort(-np.ptp(points, axis=0), kind="stable")[:TREE_COLUMNS]
    order = KDTree(points[:, widest], leafsize=2).indices
    chosen, share = sample(mass[order], np.full(size, 0.5))
    by_index = np.argsort(order[chosen])
    return order[chosen][by_index], share[by_index]


def _extended(
    game: Game, side: int, point: Point, i: Array, coarse: Game, psi: Array, monitor: Monitor
) -> Array:
    """Potentials for every labeled row: the least that cover its pairs with the sampled rows i."""
    blocks = [replace(b, points=b.points | {0: b.points[0][i]}) for b in game.blocks]
    mixed = replace(
        game,
        tables=(coarse.tables[0], game.tables[1]),
        blocks=tuple(blocks),
        fairness=coarse.fairness,
    )
    moved = Point(mixed.theta_of(game.model_of(point.theta)), point.prices)
    given = np.append(psi[: len(i)], np.zeros(len(game.tables[1].mass)))
    found = oracle_at(mixed, side, moved).separate(given, np.inf, monitor)[1]
    extended = np.full(len(game.tables[1].mass), -np.inf)
    np.maximum.at(extended, found.rows[:, 1], found.excess)
    return np.append(np.zeros(game.offsets[1]), extended)

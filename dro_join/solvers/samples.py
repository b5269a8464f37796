"""A stage that starts a large game at the optimum for a sample of its rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.formulations import Exact
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.rates import Flow
from dro_join.problem.transport.blocks import map_blocks
from dro_join.problem.transport.plans import sample
from dro_join.solvers.exchange.record import GameRecord, Start
from dro_join.solvers.game.costs import Costs
from dro_join.solvers.game.definition import Game, Point
from dro_join.solvers.game.plans import AllPlans
from dro_join.solvers.interior.stage import interior_exchange
from dro_join.solvers.status import Status

SAMPLED_PAIRS = 2e5  # from here on a sample's optimum is worth finding first
FEWEST_ROWS = 60  # of a table in a sample, which otherwise takes a third
TREE_COLUMNS = 16  # about the depth of a balanced tree; many one-hot columns would make it deep
SAMPLE_TOL = 1e-2  # about how far from optimal a sample's answer is anyway


def applies(game: Game) -> bool:
    """Whether the game has enough pairs to price."""
    return isinstance(game.plans, AllPlans) and game.plans.pairs(game.rows) >= SAMPLED_PAIRS


def start_from_samples(record: GameRecord, tol: float) -> Status:
    """Solve nested samples from the smallest up, each starting the next. It closes no gap."""
    levels: list[tuple[GameRecord, GameRecord, Array, Array]] = []
    fine = record
    while applies(fine.game) and not fine.rounder.tight.any() and (found := _coarser(fine)):
        levels.append((fine, *found))
        fine = found[0]
    for fine, coarse, i, j in reversed(levels):
        coarse.prepare()
        interior_exchange(coarse, SAMPLE_TOL)
        game, best = fine.game, coarse.best
        theta = game.theta_of(coarse.game.model_of(best.point.theta))
        point = game.into_cone(Point(theta, best.point.prices))
        potentials = [
            _extended(fine.oracle(game, s, point), i, j, best.potentials[s], record.monitor)
            for s in game.sides
        ]
        fine.start = Start(point, potentials, distance=SAMPLE_TOL)
    return Status.INACCURATE


def _coarser(record: GameRecord) -> tuple[GameRecord, Array, Array] | None:
    """A record for a sample of each table at the same slack, and the rows sampled."""
    game, rows = record.game, record.game.rows
    # The label is made the widest column, so that the sample is stratified by it first.
    label = 2 * (rows.diameter or 1.0) * rows.y / (np.ptp(rows.y) or 1.0)
    (i, u), (j, v) = (
        _spatial_sample(points, mass, min(len(mass), max(len(mass) // 3, FEWEST_ROWS)))
        for points, mass in ((rows.x_a, rows.u), (np.column_stack([rows.x_p, label]), rows.v))
    )
    silent = Monitor(max(record.monitor.remaining, 0.0))
    try:
        problem = _sampled(game, i, u, j, v)
        problem.rows.closest(silent)
        problem = problem.with_slack(record.rounder.slack)
        problem = (
            problem.with_rates(Exact(), silent) if isinstance(problem, FairProblem) else problem
        )
    except InputError:  # the sample lacks a class or a group
        return None
    flow = partial(Flow.unflipped, problem, problem.own_plan(Exact()))
    coarse = GameRecord(replace(game, problem=problem), flow, record.label, None, silent)
    coarse.oracle = record.oracle  # compiled code that is loaded anyway pays on any sample
    return coarse, i, j


def _spatial_sample(points: Array, mass: Array, size: int) -> tuple[Array, Array]:
    """A ``sample`` whose strata are runs of a k-d tree's leaves, and so hold nearby points."""
    from scipy.spatial import KDTree

    widest = np.argsort(-np.ptp(points, axis=0), kind="stable")[:TREE_COLUMNS]
    order = KDTree(points[:, widest], leafsize=2).indices
    chosen, share = sample(mass[order], np.full(size, 0.5))
    by_index = np.argsort(order[chosen])
    return order[chosen][by_index], share[by_index]


def _sampled(game: Game, i: Array, u: Array, j: Array, v: Array) -> Problem:
    rows, problem = game.rows, game.problem
    auxiliary = replace(problem.auxiliary, x=rows.x_a[i], a=rows.a[i], weights=u)
    labeled = replace(problem.labeled, x=rows.x_p[j], y=rows.y[j], weights=v)
    if isinstance(problem, FairProblem):  # the game keeps its own c
        return replace(problem, auxiliary=auxiliary, labeled=labeled, eta=0.0, rates=None)
    return replace(problem, auxiliary=auxiliary, labeled=labeled)


def _extended(costs: Costs, i: Array, j: Array, potential: Array, monitor: Monitor) -> Array:
    """β′ for every labeled row, from its values on the sample: max over sampled i of Cᵢⱼ − βᵢ."""
    n = costs.rows.n_p

    def block(part: slice) -> Array:
        monitor.check()
        estimate = costs.estimates(i[part])
        beta = (estimate[:, j] - potential).max(axis=1)
        return np.asarray((estimate - beta[:, None]).max(axis=0))

    extended = np.full(n, -np.inf)
    for part in map_blocks(block, len(i), n):
        extended = np.maximum(extended, part)
    return extended

"""Newton rounds for a large fixed plan, where few pairs are near a tie between options.

A pair whose best option leads clearly is a smooth term. All those are condensed into one
quadratic, and only the pairs nearest to a tie reach the interior-point method. The linearised
slopes of the smooth pairs then complete its multipliers to a witness.
"""

from dataclasses import replace

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Atoms, Witness
from dro_join.problem.losses import LOGISTIC
from dro_join.problem.transport.plans import TransportPlan, sample
from dro_join.solvers.exchange.master import Master, Proposal, SmoothTerm
from dro_join.solvers.exchange.record import GameRecord, Incumbent, Start
from dro_join.solvers.game.costs import BranchCosts
from dro_join.solvers.game.definition import Game, Point
from dro_join.solvers.game.plans import OnePlan
from dro_join.solvers.interior.primal_dual import solve_master
from dro_join.solvers.status import Status

LARGE = 20_000  # pairs from which condensing pays
NEAR_TIES = 3000  # pairs that reach the interior-point method, at first
ROUNDS = 10
CHUNK = 4096


def applies(game: Game) -> bool:
    """Whether the game has one side, a free logistic model and a large enough fixed plan."""
    large = isinstance(game.plans, OnePlan) and game.plans.pairs(game.rows) >= LARGE
    return large and game.loss == LOGISTIC and game.role.model is None and len(game.sides) == 1


def condense(record: GameRecord, tol: float) -> Status:
    """Improve the record for as long as the gap keeps falling, and leave its best as the start."""
    _rounds(record, tol)
    if record.upper < np.inf:
        record.start = Start(record.best.point)
    return Status.OPTIMAL if record.closed(tol) else Status.INACCURATE


def _rounds(record: GameRecord, tol: float) -> None:
    game, loss = record.game, record.game.loss
    assert isinstance(game.plans, OnePlan)
    plan, proposal = game.plans.plan, _on_sample(record, record.start_or_cold().point)
    if proposal is None:
        return
    point, pairs = proposal.point, len(plan.mass)
    count, band, before = NEAR_TIES, pairs // 4, np.inf
    for _ in range(ROUNDS):
        point = game.into_cone(point)
        options = BranchCosts(game, 0, point).by_option(plan.i, plan.j)
        best, cell = options.max(axis=0), options.argmax(axis=0)
        upper = game.objective(0, point, float(plan.mass @ best))
        record.offer_point(Incumbent(upper, point, record.best.potentials))
        record.log(upper)
        record.report()
        count *= 3 if record.gap > 0.3 * before else 1
        if record.closed(tol) or count > pairs / 2:
            return

        # While steps are long, a sample of a wide band of near ties stands in for the band.
        stride = max(1, band // count)
        options[cell, np.arange(pairs)] = -np.inf
        near = np.sort(
            np.argpartition(best - options.max(axis=0), stride * count)[: stride * count]
        )
        few = TransportPlan(
            plan.i[near[::stride]], plan.j[near[::stride]], stride * plan.mass[near[::stride]]
        )
        rest = plan.mass.copy()
        rest[near[::stride]] -= few.mass

        atoms = Atoms.in_cells(plan.i, plan.j, cell)
        margin = game.margins(0, atoms, point.theta)
        b, c = loss.derivative(margin), game.c[0, cell]
        gradient, curvature = (
            game.total(0, atoms, loss.sign(atoms.y) * rest * c * b),
            rest * c * loss.curvature(b),
        )
        curvature[near] = 0.0
        smooth = SmoothTerm(
            np.append(gradient, -rest @ game.spend(0, atoms)), _hessian(game, atoms, curvature)
        )
        distance = max(min(record.gap, band / pairs / 10), tol)
        accuracy = 0.03 * tol if stride == 1 else 1e-3 * distance
        proposal = _solve(record, few, point, smooth, distance, accuracy)
        if proposal is None:
            return
        point, band = proposal.point, band // 4
        if stride == 1:
            change = game.margins(0, atoms, point.theta) - margin
            witness = Witness(atoms, rest, b + loss.curvature(b) * change)[np.flatnonzero(rest > 0)]
            before = record.gap
            record.offer_witness(record.rounder([witness + proposal.witnesses[0]]))


def _on_sample(record: GameRecord, point: Point) -> Proposal | None:
    """The optimum on a sample of the pairs, with the budget shifted to leave the same room."""
    game, safe = record.game, record.rounder.safe.witnesses[0]
    k, mass = sample(safe.mass, np.random.default_rng(0).random(NEAR_TIES))
    atoms = safe.atoms[k]
    shift = mass @ game.spend(0, atoms) - safe.mass @ game.spend(0, safe.atoms)
    size = len(point.theta)
    smooth = SmoothTerm(np.append(np.zeros(size), shift), np.zeros((size + 4, size + 4)))
    return _solve(record, TransportPlan.summed(atoms.i, atoms.j, mass), point, smooth, 1.0, 1e-4)


def _solve(
    record: GameRecord,
    plan: TransportPlan,
    point: Point,
    smooth: SmoothTerm,
    distance: float,
    tolerance: float,
) -> Proposal | None:
    game = record.game
    atoms = BranchCosts(game, 0, point).atoms(plan.i, plan.j, window=np.inf)[0]
    potentials = record.best.potentials
    master = Master(
        game, [atoms], [[plan]], game.budget, point, potentials, [], distance, tolerance
    )
    return solve_master(replace(master, smooth=smooth), record.monitor)


def _hessian(game: Game, atoms: Atoms, weight: Array) -> Array:
    size = len(game.free_theta)
    total = np.zeros((size + 4, size + 4))
    for start in range(0, len(atoms), CHUNK):
        part = slice(start, start + CHUNK)
        root = game.features(0, atoms[part]) * np.sqrt(weight[part])[:, None]
        total[:size, :size] += root.T @ root
    return total

"""Running ``dro_join.pgd`` on a game: tables go in as arrays; iterates and multipliers come out."""

import math
from collections.abc import Iterator

import numpy as np

from dro_join.evidence.witness import Atoms, Witness
from dro_join.pgd.accelerated import accelerated_descent
from dro_join.pgd.branch import Branch, Candidate, Fairness, Iterate, Multipliers, Step
from dro_join.pgd.subgradient import algorithm_1
from dro_join.problem.model import Model
from dro_join.problem.problems import Problem
from dro_join.solvers.presolve.game import Game, Point
from dro_join.solvers.record import GameRecord, Incumbent
from dro_join.solvers.repair.dual import Dual
from dro_join.solvers.status import Status


def descend(record: GameRecord, tol: float, *, steps: int) -> Status:
    """Accelerated steps on the smoothed objective, until the gap is within ``tol``."""
    method = accelerated_descent(
        _branch(record),
        _first(record),
        steps=steps,
        tol=tol,
        lower_bound=lambda: record.lower,
    )
    try:
        for step in _offered(method, record, tol, forced=False):
            if step.candidate is not None:
                record.log(step.candidate.value, step.number)
                record.report()
            if step.multipliers is not None and record.closed(tol):
                return Status.OPTIMAL
    except FloatingPointError:
        return Status.INACCURATE
    return Status.ITERATION_LIMIT


def descend_plainly(
    record: GameRecord, tol: float, *, steps: int, size: float, average: bool
) -> Status:
    """A constant step on the data as given. The answer is the last or mean iterate, good or not.

    The history gains ``answer``: the objective of a run that ends at that step. For the mean
    iterate it is known at the checkpoints, and infinite between them.
    """
    branch, first = _branch(record), _first(record)
    method = algorithm_1(branch, first, steps=steps, step_size=size, average=average)
    try:
        for step in _offered(method, record, tol, forced=True):
            assert step.objective is not None
            between = math.inf if average else step.objective
            answer = between if step.candidate is None else step.candidate.value
            record.log(step.objective, step.number, answer=answer)
            if step.candidate is not None:
                record.report()
    except FloatingPointError:
        return Status.INACCURATE
    return Status.ITERATION_LIMIT


def _offered(
    method: Iterator[Step], record: GameRecord, tol: float, *, forced: bool
) -> Iterator[Step]:
    """The method's steps, each after the record has taken what it holds."""
    record.monitor.check()
    for step in method:
        if step.candidate is not None:
            record.offer_point(_incumbent(record.game, step.candidate), forced=forced)
        if step.multipliers is not None:
            record.offer_multipliers(_dual(record, step.multipliers), tol)
        yield step
        record.monitor.check()


def _branch(record: GameRecord) -> Branch:
    game, problem, fairness = record.game, record.presolved.problem, None
    assert isinstance(problem, Problem)
    rows, plan = problem.rows, game.plan
    if game.fairness:
        c = np.reshape([side.c for side in game.sides], (-1, 2, 2))
        fairness = Fairness(c, game.fairness.rates, bool(game.free_theta[rows.m1]))
    return Branch(
        x_a=rows.x_a, a=rows.a, u=rows.u, x_p=rows.x_p, y=rows.y, v=rows.v,
        radii=problem.radii, kappa=(problem.auxiliary.kappa, problem.labeled.kappa),
        orders=tuple(str(record.branch)),
        plan=None if plan is None else (plan.i, plan.j, plan.mass),
        fit_intercept=problem.fit_intercept, fairness=fairness,
    )  # fmt: skip


def _first(record: GameRecord) -> Iterate:
    game, point = record.game, (record.start or record.best).point
    model = game.frame.model_of(point.theta * game.free_theta)
    prices = np.pad(point.prices, ((0, 0), (0, 4 - len(game.budget))))
    return Iterate(model.theta, model.intercept, prices)


def _incumbent(game: Game, candidate: Candidate) -> Incumbent:
    iterate = candidate.iterate
    theta = game.frame.theta_of(Model(iterate.theta, iterate.intercept))
    point = game.into_cone(Point(theta, np.array(iterate.prices)[:, : len(game.budget)]))
    unknown = np.zeros(game.offsets[1])  # the checker finds the first marginal's potentials
    return Incumbent(candidate.value, point, [np.append(unknown, b) for b in candidate.potentials])


def _dual(record: GameRecord, multipliers: list[Multipliers]) -> Dual:
    return record.presolved.dual_of([
        Witness(Atoms(own.i, own.j, own.group, own.y), own.mass, own.slope, own.weight)
        for own in multipliers
    ])  # fmt: skip

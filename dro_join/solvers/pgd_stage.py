"""Running ``dro_join.pgd`` on a game: tables go in as arrays; iterates and multipliers come out."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dro_join.evidence.witness import Atoms, Witness
from dro_join.pgd.accelerated import accelerated_descent
from dro_join.pgd.branch import Branch, Candidate, Fairness, Iterate, Multipliers, Step
from dro_join.pgd.subgradient import algorithm_1
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem
from dro_join.solvers.exchange.record import GameRecord, Incumbent
from dro_join.solvers.game.definition import Game, Point
from dro_join.solvers.game.plans import OnePlan
from dro_join.solvers.rounding.rounder import Rounder
from dro_join.solvers.status import Status


def descend(record: GameRecord, tol: float, *, steps: int) -> Status:
    """Accelerated steps on the smoothed objective, until the gap is within ``tol``."""
    method = accelerated_descent(
        _branch(record.game),
        _iterate(record.game, (record.start or record.best).point),
        steps=steps,
        tol=tol,
        lower_bound=lambda: record.lower,
    )
    try:
        for step in _offered(method, record, forced=False):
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
    game = record.game
    first = _iterate(game, (record.start or record.best).point)
    method = algorithm_1(_branch(game), first, steps=steps, step_size=size, average=average)
    try:
        for step in _offered(method, record, forced=True):
            assert step.objective is not None
            between = math.inf if average else step.objective
            answer = between if step.candidate is None else step.candidate.value
            record.log(step.objective, step.number, answer=answer)
            if step.candidate is not None:
                record.report()
    except FloatingPointError:
        return Status.INACCURATE
    return Status.ITERATION_LIMIT


def _offered(method: Iterator[Step], record: GameRecord, *, forced: bool) -> Iterator[Step]:
    """The method's steps, each after the record has taken what it holds."""
    record.monitor.check()
    for step in method:
        if step.candidate is not None:
            record.offer_point(_incumbent(record.game, step.candidate), forced=forced)
        if step.multipliers is not None:
            record.offer_witness(record.rounder(_proposal(step.multipliers, record.rounder)))
        yield step
        record.monitor.check()


def _branch(game: Game) -> Branch:
    rows, options, fairness = game.rows, game.options, None
    plan = game.plans.plan if isinstance(game.plans, OnePlan) else None
    if isinstance(game.problem, FairProblem):
        use_group = bool(game.free_theta[rows.m1])
        fairness = Fairness(game.c.reshape(-1, 2, 2), game.budget[2:], use_group)
    return Branch(
        x_a=rows.x_a, a=rows.a, u=rows.u, x_p=rows.x_p, y=rows.y, v=rows.v,
        radii=game.problem.radii, kappa=(options.kappa_a, options.kappa_p),
        orders=tuple(placement.name for placement in game.placements),
        plan=None if plan is None else (plan.i, plan.j, plan.mass),
        fit_intercept=game.problem.fit_intercept, fairness=fairness,
    )  # fmt: skip


def _iterate(game: Game, point: Point) -> Iterate:
    model = game.model_of(point.theta * game.free_theta)
    return Iterate(model.theta, model.intercept, point.prices)


def _incumbent(game: Game, candidate: Candidate) -> Incumbent:
    iterate = candidate.iterate
    point = Point(game.theta_of(Model(iterate.theta, iterate.intercept)), np.array(iterate.prices))
    return Incumbent(candidate.value, game.into_cone(point), candidate.potentials)


def _proposal(multipliers: list[Multipliers], rounder: Rounder) -> list[Witness]:
    """A side with no multipliers takes the safe witness."""
    return [
        Witness(Atoms(own.i, own.j, own.group, own.y), own.mass, own.slope, own.weight)
        if len(own.mass)
        else replace(safe, weight=own.weight)
        for own, safe in zip(multipliers, rounder.safe.witnesses, strict=True)
    ]

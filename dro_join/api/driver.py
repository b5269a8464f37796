"""The one path from solvers to a ``Solution``: run the stages, then have the checker bound them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from dro_join.api.certification import certified
from dro_join.api.solution import Solution
from dro_join.api.starts import start_of
from dro_join.arrays import number
from dro_join.errors import InputError
from dro_join.evidence.witness import SparseWitness, Task
from dro_join.monitor import Monitor, OutOfTime
from dro_join.problem.balls import safe_flow
from dro_join.problem.formulations import Exact, Formulation, Matched
from dro_join.problem.model import Model, as_model
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.rates import Flow
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers import methods, schedules
from dro_join.solvers.exchange.record import GameRecord
from dro_join.solvers.game.branches import compile_games
from dro_join.solvers.game.definition import Role
from dro_join.solvers.game.roles import FreeModel, GivenModel
from dro_join.solvers.interface import R, Schedule
from dro_join.solvers.settings import Fast, Settings
from dro_join.solvers.sparse.record import OneBallRecord
from dro_join.solvers.sparse.table import DesignMatrix
from dro_join.solvers.status import Status
from dro_join.threads import one_blas_thread

# The proved gap is a little wider than the solvers' estimate: each bound moves outward by 2e-10,
# and mending a witness has a cost. Below the smallest aim, the estimates are only rounding.
AIM, PADDING, SMALLEST_AIM = 0.8, 4e-10, 1e-11
ONE_BALL_MENDING = 2e-7  # with no plan to mend, the cost stays below this at any tolerance
MARGIN_SHARE = 1e-7  # of a witness's value: half of what AIM leaves of the default tolerance


def tolerance(tol: float | None, default: float = Fast.capabilities.tol) -> float:
    """``tol``, checked, or its default."""
    return default if tol is None else number(tol, "tol", low=0, above=True)


def two_tables(problem: object, caller: str) -> Problem:
    """The problem, if it is a join or a fair problem."""
    if not isinstance(problem, Problem):
        raise InputError(
            f"{caller} takes a JoinProblem or a FairProblem, not {type(problem).__name__}."
        )
    return problem


def solve_join(
    problem: Problem, formulation: Formulation, solver: Settings, tol: float, monitor: Monitor,
    start: Solution | Model | None, max_pairs: float | None,
) -> Solution:  # fmt: skip
    """The best model for a join or a fair problem."""
    records = _game_records(problem, formulation, FreeModel(), solver, monitor, max_pairs)
    game = records[0].game
    schedule = schedules.game_schedule(game, solver, has_start=start is not None)
    if start is not None:
        for record in records:
            record.start = start_of(record, start)
    return _drive(records, schedule, game.problem, formulation, solver.name, tol)


def bound_model(
    problem: Problem, formulation: Formulation, model: Model, task: Task, tol: float,
    monitor: Monitor, max_pairs: float | None,
) -> Solution:  # fmt: skip
    """Bounds on what the task asks about a given model."""
    role = GivenModel(model, task)
    records = _game_records(problem, formulation, role, Fast(), monitor, max_pairs)
    game = records[0].game
    schedule = schedules.given_model_schedule(game)
    return _drive(records, schedule, game.problem, formulation, Fast.name, tol, task)


def solve_one_ball(
    problem: SparseProblem, table: DesignMatrix, solver: Settings, tol: float, monitor: Monitor,
    start: Solution | Model | None,
) -> Solution:  # fmt: skip
    """The best model for a ``SparseProblem`` whose data ``table`` holds."""
    schedule = schedules.one_ball_schedule(solver)
    with np.errstate(all="ignore"):  # solvers may overflow on extreme data, and are not believed
        record = OneBallRecord(problem, table, solver.name, monitor)
        if start is not None:
            model = as_model(start.model if isinstance(start, Solution) else start, problem.columns)
            witness = None
            if isinstance(start, Solution) and isinstance(start.witness, SparseWitness):
                witness = (
                    start.witness if getattr(start.problem, "loss", "") == problem.loss else None
                )
            if not schedule.exclusive:
                record.resume(model, witness)
        return _drive([record], schedule, problem, Exact(), solver.name, tol)


def with_rates_in_time(
    problem: FairProblem, formulation: Formulation, monitor: Monitor
) -> FairProblem:
    """The problem with its rates set, or an error if the time limit passes first."""
    try:
        return problem.with_rates(formulation, monitor)
    except OutOfTime:
        raise InputError(
            "time_limit passed before the default rates were found, and without them there is no "
            "problem to bound. Raise it, or give rates."
        ) from None


def _game_records(
    problem: Problem, formulation: Formulation, role: Role, solver: Settings, monitor: Monitor,
    max_pairs: float | None,
) -> list[GameRecord]:  # fmt: skip
    """An empty record for each branch, if the problem is within the solver's size limit."""
    _ = problem.radii  # which must be set
    methods.check_formulation(problem, formulation)
    methods.check_splits(problem, formulation, max_pairs)
    limit = solver.capabilities.limit
    methods.check_size(methods.count_pairs(problem, formulation), limit, max_pairs)
    if isinstance(problem, FairProblem):
        problem = with_rates_in_time(problem, formulation, monitor)
    if isinstance(formulation, Matched):  # ties may have added pairs
        methods.check_size(len(problem.rows.matched(formulation).i), limit, max_pairs)

    @cache
    def flow() -> Flow:
        if role.alpha is not None and not isinstance(problem, FairProblem):  # F needs no ball
            return Flow.unflipped(problem, problem.own_plan(formulation, monitor))
        return safe_flow(problem, formulation, monitor)

    return [
        GameRecord(game, flow, f"{formulation} {name}".strip(), name or None, monitor)
        for name, game in compile_games(problem, formulation, role).items()
    ]


def _drive(
    records: Sequence[R], schedule: Schedule[R], problem: Problem | SparseProblem,
    formulation: Formulation, solver: str, tol: float, task: Task | None = None,
) -> Solution:  # fmt: skip
    """Run the schedule on each branch's record, and certify whatever they hold at the end."""
    stopped, aim = Status.INACCURATE, AIM * tol
    if isinstance(problem, SparseProblem):
        aim = max(aim, tol - ONE_BALL_MENDING)

    def draft(record: R) -> Solution:
        evidence, only_warmed_up = record.evidence(), schedule.only_warmed_up(record)
        return Solution(
            problem=problem, formulation=formulation, task=task, branch=record.branch,
            model=evidence.model, sides=evidence.sides, witness=evidence.witness,
            lower=-math.inf, upper=math.inf, status=record.status or stopped, tol=tol,
            solver=Fast.name if only_warmed_up else solver,
            history=record.history(), stages=record.stages(), seconds=record.monitor.seconds,
        )  # fmt: skip

    with one_blas_thread():
        try:
            for record in records:  # first, so that a branch never reached has a bound
                record.prepare()
            for record in records:
                schedule.run(record, max(aim - PADDING, SMALLEST_AIM))
        except OutOfTime:
            stopped = Status.TIME_LIMIT
        except KeyboardInterrupt:
            stopped = Status.INTERRUPTED

        whole = _joined([draft(record) for record in records], solver, stopped)
        try:
            solution = certified(whole)
            if _add_margins(records, solution):
                second = certified(_joined([draft(record) for record in records], solver, stopped))
                solution = min(solution, second, key=lambda one: one.gap)
        except KeyboardInterrupt:  # the work is done; only a second Ctrl-C throws it away
            if stopped is Status.INTERRUPTED:
                raise
            solution = certified(replace(whole, status=Status.INTERRUPTED))
    return replace(solution, seconds=records[0].monitor.seconds)


def _add_margins(records: Sequence[R], solution: Solution) -> bool:
    """Add a margin to the witnesses if the gap is open, and their proof lost more than that costs.

    The checker moves slopes to cancel g exactly. Where only faint atoms, or slopes at an end of
    their range, can do so, it may prove far less than the solver's estimate.
    """
    if solution.status is not Status.INACCURATE or records[0].monitor.remaining <= 0:
        return False
    estimate = min(record.lower for record in records)
    if not estimate - solution.lower > MARGIN_SHARE * max(1.0, abs(estimate)):
        return False
    added = [record.add_margin(MARGIN_SHARE) for record in records]
    return any(added)


def _joined(drafts: list[Solution], solver: str, stopped: Status) -> Solution:
    """The draft of the whole formulation, from those of its branches."""
    if drafts[0].branch is None:
        return drafts[0]
    return replace(
        drafts[0],
        status=stopped,
        solver=next((one.solver for one in drafts if one.solver != solver), solver),
        witness=None,
        branch=None,
        branches={str(one.branch): one for one in drafts},
        stages=tuple(stage for one in drafts for stage in one.stages),
    )

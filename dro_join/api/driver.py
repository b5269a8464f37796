"""The one path from solvers to a ``Solution``: run the stages, then have the checker bound them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from dro_join.api.certification import certified
from dro_join.api.solution import Solution
from dro_join.api.starts import start_of
from dro_join.arrays import number
from dro_join.errors import InputError
from dro_join.evidence.witness import SparseWitness, Task
from dro_join.monitor import Monitor, OutOfTime
from dro_join.problem.balls import AnyJoin, feasible_flow
from dro_join.problem.formulations import Exact, Formulation, Matched
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model, as_model
from dro_join.problem.problems import FairProblem
from dro_join.problem.rates import Flow
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers import methods, schedules
from dro_join.solvers.interface import R, Schedule
from dro_join.solvers.many.meeting import any_plan
from dro_join.solvers.many.paper import PairRecord, PaperPattern
from dro_join.solvers.many.presolve import PresolvedTables
from dro_join.solvers.presolve.two_tables import presolve
from dro_join.solvers.record import GameRecord
from dro_join.solvers.settings import Auto, Conic, Fast, Settings
from dro_join.solvers.sparse.record import OneBallRecord
from dro_join.solvers.sparse.table import DesignMatrix
from dro_join.solvers.status import Stage, Status
from dro_join.threads import one_blas_thread

# The proved gap is a little wider than the solvers' estimate: each bound moves outward by 2e-10,
# and mending a witness has a cost. Below the smallest aim, the estimates are only rounding.
AIM, PADDING, SMALLEST_AIM = 0.8, 4e-10, 1e-11
ONE_BALL_MENDING = 2e-7  # with no plan to mend, the cost stays below this at any tolerance
FAST_STAGES = ("transport", "condensed", "fast")


def tolerance(tol: float | None, default: float = Fast.capabilities.tol) -> float:
    """``tol``, checked, or its default."""
    return default if tol is None else number(tol, "tol", low=0, above=True)


def solve_join(
    problem: AnyJoin, formulation: Formulation, solver: Settings, tol: float, monitor: Monitor,
    start: Solution | Model | None, max_pairs: float | None,
) -> Solution:  # fmt: skip
    """The best model for a join or a fair problem."""
    problem = _checked(problem, formulation, solver, monitor, max_pairs)
    records = _game_records(problem, formulation, None, None, monitor)
    schedule = schedules.game_schedule(records[0].game, solver)
    if start is not None:
        for record in records:
            record.start = start_of(record, start)
    return _drive(records, schedule, problem, formulation, solver, tol)


def unproved_model(
    problem: AnyJoin, formulation: Formulation, solver: Settings, tol: float, monitor: Monitor,
    max_pairs: float | None,
) -> Model:  # fmt: skip
    """The model of ``solve_join`` without bounds, for a fit that is only scored on held-out rows.

    It raises ``OutOfTime`` at the monitor's limit.
    """
    problem = _checked(problem, formulation, solver, monitor, max_pairs)
    records = _game_records(problem, formulation, None, None, monitor)
    with one_blas_thread():
        for record in records:
            record.prepare()
            schedules.game_schedule(record.game, solver).run(record, tol)
    return min(records, key=lambda record: record.upper).answer()[0]


def bound_model(
    problem: AnyJoin, formulation: Formulation, model: Model, task: Task, tol: float,
    monitor: Monitor, max_pairs: float | None,
) -> Solution:  # fmt: skip
    """Bounds on what the task asks about a given model."""
    problem = _checked(problem, formulation, Fast(), monitor, max_pairs)
    records = _game_records(problem, formulation, model, task, monitor)
    schedule = schedules.given_model_schedule(records[0].game)
    return _drive(records, schedule, problem, formulation, Fast(), tol, (model, task))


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
        return _drive([record], schedule, problem, Exact(), solver, tol)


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


def _checked(
    problem: AnyJoin, formulation: Formulation, solver: Settings, monitor: Monitor,
    max_pairs: float | None,
) -> AnyJoin:  # fmt: skip
    """The problem with any default rates set, if it is within the solver's size limit."""
    _ = problem.radii  # which must be set
    if isinstance(problem, MultiJoinProblem):
        methods.check_tuples(problem, formulation, solver.capabilities.limit, max_pairs)
        return problem
    methods.check_formulation(problem, formulation)
    methods.check_splits(problem, formulation, max_pairs)
    limit = solver.capabilities.limit
    methods.check_size(methods.count_pairs(problem, formulation), limit, max_pairs)
    if isinstance(problem, FairProblem):
        problem = with_rates_in_time(problem, formulation, monitor)
    if isinstance(formulation, Matched):  # ties may have added pairs
        methods.check_size(len(problem.rows.matched(formulation).i), limit, max_pairs)
    return problem


def _game_records(
    problem: AnyJoin, formulation: Formulation, model: Model | None, task: Task | None,
    monitor: Monitor,
) -> list[GameRecord]:  # fmt: skip
    """An empty record for each branch."""

    @cache
    def flow() -> Any:
        if task is None or task.alpha is None or problem.kind == "fair":
            return feasible_flow(problem, formulation, monitor)
        if isinstance(problem, MultiJoinProblem):  # at a given α, F needs no ball
            return any_plan(problem)
        return Flow.unflipped(problem, problem.own_plan(formulation, monitor))

    if not isinstance(problem, MultiJoinProblem):
        return [
            GameRecord(branch, flow, f"{formulation} {name}".strip(), name or None, monitor)
            for name, branch in presolve(problem, formulation, model, task).items()
        ]
    if pattern := PaperPattern.of(problem):
        return [PairRecord(pattern, model, task, monitor)]
    return [GameRecord(PresolvedTables.of(problem, model, task), flow, "exact", None, monitor)]


def _drive(
    records: Sequence[R], schedule: Schedule[R], problem: AnyJoin | SparseProblem,
    formulation: Formulation, solver: Settings, tol: float, given: tuple[Model, Task] | None = None,
) -> Solution:  # fmt: skip
    """Run the schedule on each branch's record, and certify whatever they hold at the end.

    The problem, and any given model, that the checker sees are the caller's own.
    """
    stopped, aim = Status.INACCURATE, AIM * tol
    if isinstance(problem, SparseProblem):
        aim = max(aim, tol - ONE_BALL_MENDING)

    def draft(record: R) -> Solution:
        evidence, stages = record.evidence(), record.stages()
        model, task = given or (evidence.model, None)
        return Solution(
            problem=problem, formulation=formulation, task=task, branch=record.branch, model=model,
            sides=evidence.sides, witness=evidence.witness, lower=-math.inf, upper=math.inf,
            status=record.status or stopped, tol=tol, solver=_credited(solver, stages),
            history=record.history(), stages=stages, seconds=record.monitor.seconds,
        )  # fmt: skip

    def proved() -> Solution:
        drafts = [draft(record) for record in records]
        if drafts[0].branch is None:
            return certified(drafts[0])
        stages = tuple(stage for one in drafts for stage in one.stages)
        return certified(replace(
            drafts[0], status=stopped, solver=_credited(solver, stages), witness=None, branch=None,
            branches={str(one.branch): one for one in drafts}, stages=stages,
        ))  # fmt: skip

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
        try:
            solution = proved()
        except KeyboardInterrupt:  # the work is done; only a second Ctrl-C throws it away
            if stopped is Status.INTERRUPTED:
                raise
            stopped = Status.INTERRUPTED
            solution = proved()
    marks = [Stage(stopped.value, None, 0.0, False, False)] * (stopped is Status.INTERRUPTED)
    return replace(solution, stages=(*solution.stages, *marks), seconds=records[0].monitor.seconds)


def _credited(solver: Settings, stages: Sequence[Stage]) -> str:
    """The name of what gave the bounds: of two solvers, if each gave some."""
    if not isinstance(solver, Auto) and solver != Conic():
        return solver.name
    gave = [stage for stage in stages if stage.gave_lower or stage.gave_upper] or stages[-1:]
    names = {Fast.name if stage.name in FAST_STAGES else "conic" for stage in gave}
    return "+".join(sorted(names)) or solver.name

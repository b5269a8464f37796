"""The stages that each solver stands for. CVXPY and PGD are imported only if they come to run."""

from functools import partial
from itertools import groupby

from dro_join.problem.sparse import SparseProblem
from dro_join.solvers import transport_stage
from dro_join.solvers.conic.solvers import Attempt, attempts
from dro_join.solvers.interface import Algorithm, Schedule
from dro_join.solvers.interior import condensed
from dro_join.solvers.interior.run import run
from dro_join.solvers.presolve.game import Game
from dro_join.solvers.record import GameRecord
from dro_join.solvers.settings import ADMM, COMMON_NORMS, PGD, Auto, Conic, Fast, Settings
from dro_join.solvers.sparse.admm import admm
from dro_join.solvers.sparse.fast import fast
from dro_join.solvers.sparse.record import OneBallRecord
from dro_join.solvers.status import Status

# CVXPY is practical up to so many pairs of (5), pairs of a fixed plan, and entries of one ball's x.
PAIRS, MATCHED_PAIRS, ENTRIES = 30_000, 3000, 100_000
COLD_PAIRS = 2000  # past so many, the default has the fast solver find CVXPY its pairs


def game_schedule(game: Game, solver: Settings) -> Schedule[GameRecord]:
    """The stages of a solver for a game whose model is a variable."""
    if isinstance(solver, PGD):
        return Schedule([Algorithm("pgd", partial(_pgd, settings=solver))])
    fast_stages, last = [Algorithm("fast", run)], Algorithm("fast", _run_afresh)
    if condensed.applies(game):
        fast_stages.insert(0, Algorithm("condensed", condensed.condense))
    small = game.tuples <= (PAIRS if game.plan is None else MATCHED_PAIRS)
    practical = small and not game.moving and not game.frame.badly_scaled
    if isinstance(solver, Auto) and practical:
        clarabel = Algorithm("clarabel", partial(_conic, tries=attempts("clarabel")[:2]))
        if game.plan is not None or game.tuples <= COLD_PAIRS:
            return Schedule([clarabel, last])
        return Schedule([clarabel], fast_stages, exclusive=True, fall_back=True)
    if not isinstance(solver, Conic):
        return Schedule(fast_stages)
    stages = [Algorithm(name, partial(_conic, tries=tries)) for name, tries in _backends(solver)]
    stages += [last] * (solver.backend is None and practical)
    warm_up = () if practical else fast_stages
    return Schedule(stages, warm_up, exclusive=True, fall_back=solver.backend is None)


def given_model_schedule(game: Game) -> Schedule[GameRecord]:
    """The stages for a question about a given model."""
    if transport_stage.applies(game):
        return Schedule([Algorithm("transport", transport_stage.transport)])
    return Schedule([Algorithm("fast", run)])


def one_ball_solver(problem: SparseProblem, solver: Settings) -> Settings:
    """The solver itself, or the one that "auto" stands for."""
    if not isinstance(solver, Auto):
        return solver
    return (
        Conic() if problem.labeled.x.size <= ENTRIES or problem.norm not in COMMON_NORMS else Fast()
    )


def one_ball_schedule(solver: Settings) -> Schedule[OneBallRecord]:
    """The stages of a solver for a ``SparseProblem``."""
    if isinstance(solver, ADMM):
        return Schedule([Algorithm("admm", partial(admm, settings=solver))])
    if not isinstance(solver, Conic):
        return Schedule([Algorithm("fast", fast)])
    stages: list[Algorithm[OneBallRecord]] = [
        Algorithm(name, partial(_one_ball_conic, tries=tries)) for name, tries in _backends(solver)
    ]
    return Schedule(stages, exclusive=solver.backend is not None)


def _run_afresh(record: GameRecord, tol: float) -> Status:
    record.start = None
    return run(record, tol)


def _backends(solver: Conic) -> list[tuple[str, list[Attempt]]]:
    """Each backend to try, with its settings."""
    every = attempts(solver.name, solver.options)
    return [(name.lower(), list(tries)) for name, tries in groupby(every, lambda one: one.solver)]


def _conic(record: GameRecord, tol: float, *, tries: list[Attempt]) -> Status:
    from dro_join.solvers.conic.loop import cutting_planes

    return cutting_planes(record, tol, tries=tries)


def _one_ball_conic(record: OneBallRecord, tol: float, *, tries: list[Attempt]) -> Status:
    from dro_join.solvers.sparse.reference import conic

    return conic(record, tol, tries)


def _pgd(record: GameRecord, tol: float, *, settings: PGD) -> Status:
    from dro_join.solvers.pgd_stage import descend, descend_plainly

    if settings.step_size is None:
        return descend(record, tol, steps=settings.steps)
    return descend_plainly(
        record, tol, steps=settings.steps, size=settings.step_size, average=settings.average
    )

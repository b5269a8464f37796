"""``certify``: proved bounds from programs that the user solved."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dro_join.api.certification import certified
from dro_join.api.program_witness import proposals
from dro_join.api.solution import Solution
from dro_join.arrays import number
from dro_join.dcp.fair import SUFFIXES
from dro_join.dcp.multipliers import one_ball_multipliers
from dro_join.dcp.program import Program
from dro_join.errors import ConvergenceWarning, InputError
from dro_join.evidence.witness import Side
from dro_join.monitor import Monitor
from dro_join.problem.balls import AnyJoin, feasible_flow
from dro_join.problem.formulations import Formulation
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.problem.problems import Problem
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.many.presolve import PresolvedTables
from dro_join.solvers.methods import check_formulation
from dro_join.solvers.presolve.two_tables import Presolved, presolve
from dro_join.solvers.record import GameRecord
from dro_join.solvers.sparse.record import OneBallRecord
from dro_join.solvers.sparse.table import DesignMatrix
from dro_join.solvers.status import Stage, Status


def certify(programs: Mapping[str, Program], *, tol: float = 1e-6) -> Solution:
    """Prove bounds on the optimum from programs that you solved with any CVXPY solver.

    The variables give the upper bound, and the multipliers the lower. Nothing that the solver says
    is believed, so a poor solve gives a wide gap, never a false bound. Where tangents stand in for
    a smooth loss, the gap is up to the program's ``error``.

    Parameters
    ----------
    programs : dict of Program
        The whole result of one call to ``dj.programs``, with every ``cvxpy`` solved.
    tol : float
        The status is optimal if gap ≤ tol·max(1, |upper|). Otherwise there is a
        ``ConvergenceWarning``.

    Returns
    -------
    Solution
        As from ``dj.solve``: ``dj.verify`` rechecks it and ``dj.save`` stores it.
    """
    tol, monitor = number(tol, "tol", low=0, above=True), Monitor()
    first = _first_of_whole(programs)
    problem, formulation = first.problem, first.formulation
    if isinstance(problem, SparseProblem):
        draft = _one_ball_draft(first, problem, tol)
    else:
        draft = _join_draft(programs, problem, formulation, tol)
    solution = replace(certified(draft), seconds=monitor.seconds)
    if solution.status is not Status.OPTIMAL:
        warnings.warn(
            f"The programs' solutions prove a gap of {solution.gap:.1e}, above the tolerance "
            f"{tol:g}. The bounds are true. {_remedy(programs, solution)}",
            ConvergenceWarning,
            stacklevel=2,
        )
    return solution


def _remedy(programs: Mapping[str, Program], solution: Solution) -> str:
    if edited := [repr(name) for name, one in programs.items() if one.edited]:
        return (
            f"What was solved for {' and '.join(edited)} is no longer the problem's program, and "
            "the bounds are on the problem. To prove a changed one, state the change in the "
            "problem: its constraints, l1, l2, loss or support."
        )
    error = max(one.error for one in programs.values())
    if solution.gap <= error + solution.tol * max(1.0, abs(solution.upper)):
        return f"The tangents may cause {error:.1e} of it. Take more slopes, or raise tol."
    return "Solve them more accurately, or raise tol."


def _first_of_whole(programs: Any) -> Program:
    """The first program, if these are all the branches of one problem, each under its own name."""
    given = list(programs.values()) if isinstance(programs, Mapping) else []
    if not given or not all(isinstance(one, Program) for one in given):
        raise InputError(
            f"certify takes the whole dict that dj.programs returns, not this "
            f"{type(programs).__name__}. The optimum is the least over all its branches."
        )
    first: Program = given[0]
    if any((one.problem, one.formulation) != (first.problem, first.formulation) for one in given):
        raise InputError("The programs state different problems. Use one call to dj.programs.")
    branches = 1 if first.branch == "exact" else 2 ** len(first.branch)
    if len(given) != branches or list(programs) != [one.branch for one in given]:
        raise InputError(
            f"certify needs all {branches} of the problem's programs, each under its own name, but "
            f"got {list(programs)}. Pass the whole dict that dj.programs returned."
        )
    return first


def _has_multipliers(program: Program) -> bool:
    """Some solvers return none. The lower bound is then the trivial one."""
    return all(rule.dual_value is not None for rule in program.constraints.values())


def _draft(program: Program, model: Model, tol: float, **evidence: Any) -> Solution:
    stats = program.cvxpy.solver_stats
    solver = "cvxpy" if stats is None else stats.solver_name.lower()
    seconds = 0.0 if stats is None else float(stats.solve_time or 0.0)
    stage = Stage(solver, evidence.get("branch"), seconds, gave_lower=True, gave_upper=True)
    return Solution(
        problem=program.problem, formulation=program.formulation, model=model, lower=-math.inf,
        upper=math.inf, status=Status.INACCURATE, tol=tol, solver=solver,
        stages=(stage,), **evidence,
    )  # fmt: skip


def _sides(program: Program, count: int) -> list[Side]:
    """The values of the prices and the potentials."""
    problem, variables = program.problem, program.variables
    if not isinstance(problem, Problem):
        betas = [variables[f"beta_{k}"].value for k in range(1, variables["alpha"].size)]
        return [Side(tuple(variables["alpha"].value), beta=np.hstack([[], *betas]))]
    sides = []
    for side in range(count):
        values: list[Any] = [
            getattr(variables.get(name + SUFFIXES[side]), "value", None)
            for name in ("alpha_a", "alpha_p", "gamma", "beta_prime")
        ]
        alpha_a, alpha_p, gamma, beta_prime = values
        beta = None
        if beta_prime is not None:  # equal rows are merged; at the optimum they have equal β′
            index, weighted = problem.rows.labeled.index, problem.labeled.mass * beta_prime
            beta = np.bincount(index[index >= 0], weighted[index >= 0]) / problem.rows.v
        sides.append(Side((alpha_a, alpha_p), (0.0, 0.0) if gamma is None else gamma, beta))
    return sides


def _join_draft(
    programs: Mapping[str, Program], problem: AnyJoin, formulation: Formulation, tol: float
) -> Solution:
    games: Mapping[str, Presolved | PresolvedTables]
    if isinstance(problem, MultiJoinProblem):
        games = {"": PresolvedTables.of(problem)}
    else:
        check_formulation(problem, formulation)
        games = presolve(problem, formulation)
    flow, drafts = feasible_flow(problem, formulation, Monitor()), {}
    for branch, game in games.items():
        record = GameRecord(game, lambda: flow, "", branch or None, Monitor())
        drafts[branch] = _game_draft(programs[branch or "exact"], record, tol)
    if "" in drafts:
        return drafts[""]
    parts = list(drafts.values())
    solver = "+".join(dict.fromkeys(part.solver for part in parts))
    stages = tuple(stage for part in parts for stage in part.stages)
    return replace(
        parts[0], solver=solver, stages=stages, witness=None, branch=None, branches=drafts
    )


def _game_draft(program: Program, record: GameRecord, tol: float) -> Solution:
    presolved, game, found = record.presolved, record.game, program.model()
    model = Model(found.theta * game.free_theta[:-1], found.intercept)
    sides = _sides(program, len(game.sides))
    point = presolved.point_of(model, sides)  # θ within its constraints, and α in the cone
    record.prepare()
    if _has_multipliers(program):
        record.offer_multipliers(presolved.dual_of(proposals(program, game)), tol)
    unknown = np.zeros(game.offsets[1])  # the checker finds the first marginal's potentials
    potentials = [unknown if side.beta is None else np.append(unknown, side.beta) for side in sides]
    return _draft(
        program, Model(point.theta[:-1], model.intercept), tol,
        sides=presolved.sides(point, potentials), witness=record.evidence().witness,
        branch=record.branch,
    )  # fmt: skip


def _one_ball_draft(program: Program, problem: SparseProblem, tol: float) -> Solution:
    table = DesignMatrix.of(problem)
    best = OneBallRecord(problem, table, "certify", Monitor())
    best.offer_model(program.model())
    if _has_multipliers(program):
        best.offer_multipliers(*one_ball_multipliers(program, table.v, table.y), polish_to=tol)
    evidence = best.evidence()
    return _draft(program, evidence.model, tol, sides=evidence.sides, witness=evidence.witness)

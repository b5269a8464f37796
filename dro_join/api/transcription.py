"""``programs``: a problem's branches as CVXPY programs."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dro_join.arrays import count, number
from dro_join.dcp.exact import Pieces, labels_flip, problem_1
from dro_join.dcp.fair import problem_10, problem_15
from dro_join.dcp.join import problem_5, problem_9
from dro_join.dcp.many import many_tables, tuple_pieces
from dro_join.dcp.one_ball import one_ball
from dro_join.dcp.pairs import Pairs
from dro_join.dcp.parts import Transcription
from dro_join.dcp.program import Program
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.balls import AnyJoin, feasible_flow
from dro_join.problem.formulations import Exact, Formulation, Matched, as_formulation
from dro_join.problem.many.balls import safe_plan
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.sparse import SparseProblem

MAX_PAIRS = 1e5  # each pair is two exponential cones or more
MAX_SPLITS = 5e5  # pieces × columns in problem (1), each a few variables
SLOPES = 33  # tangents of a smooth loss; the logistic one is then within 1.3e-3
MAX_SLOPES = 10_000  # here the tangents' error is about 1e-8, a conic solver's own


def programs(
    problem: AnyJoin | SparseProblem,
    formulation: str | Formulation,
    *,
    slopes: int | None = None,
    max_pairs: float | None = None,
) -> dict[str, Program]:
    """Write a problem out in CVXPY, pair by pair, to read, change, solve or export.

    Parameters
    ----------
    problem : JoinProblem, FairProblem, MultiJoinProblem or SparseProblem
        With its radii set.
    formulation : str or Formulation
        "exact", "relaxed" or "matched". Many tables, and one ball, have only the first.
    slopes : int, optional
        In "exact" for a join, how many tangents stand in for a smooth loss: 33 by default. The
        program's ``error`` falls as 1/slopes². A piecewise linear loss has no error.
    max_pairs : float, optional
        Replaces the limit of 100,000 pairs of rows, or for "exact" that of 500,000 on
        pieces × columns.

    Returns
    -------
    dict of Program
        One for each branch: "A" and "P"; "AA", "AP", "PA" and "PP" in a two-sided problem; or the
        one program "exact". The optimum is the least of their values. Once they are solved,
        ``dj.certify`` proves bounds on it.

    Raises
    ------
    InfeasibleError
        If the radii are too small, so that every program would be unbounded.
    """
    settings = as_formulation(formulation)
    if slopes is not None and not (isinstance(problem, AnyJoin) and isinstance(settings, Exact)):
        raise InputError(
            "slopes is only for 'exact' on a JoinProblem or a FairProblem. Leave it out."
        )
    if isinstance(problem, SparseProblem) and isinstance(settings, Exact):
        built = one_ball(problem)
        return {"exact": Program(*built, problem=problem, formulation=settings, branch="exact")}
    if isinstance(problem, SparseProblem):
        raise InputError(f"A SparseProblem has the one formulation 'exact', not '{settings}'.")
    if not isinstance(problem, AnyJoin):
        raise InputError(
            "programs takes a JoinProblem, a FairProblem, a MultiJoinProblem or a SparseProblem, "
            f"not {type(problem).__name__}."
        )
    if problem.constraints is not None:  # raises if no θ meets them
        free = np.ones(problem.columns, dtype=bool)
        free[-1] = getattr(problem, "use_group", True)
        problem.constraints.interior(free)
    limit = None if max_pairs is None else number(max_pairs, "max_pairs", low=0, infinite=True)
    if isinstance(problem, MultiJoinProblem):
        problem.check_request(settings, math.inf)
        return {"exact": _many(problem, slopes, limit)}
    if isinstance(settings, Exact):
        return {"exact": _exact(problem, settings, slopes, limit)}
    if problem.support is not None:
        raise InputError(f"'{settings}' is not defined on a support. Use 'exact'.")
    _check_size(problem, settings, MAX_PAIRS if limit is None else limit)
    transcribe: Callable[[Any, Pairs, str], Transcription]
    transcribe = problem_9 if isinstance(settings, Matched) else problem_5
    sides = 1
    if isinstance(problem, FairProblem):
        transcribe, sides = problem_15, 2 if problem.two_sided else 1
        problem = problem.with_rates(settings)
    feasible_flow(problem, settings, Monitor())
    pairs = Pairs.of(problem, settings)
    stated: Any = problem  # of the kind that transcribe takes
    return {
        branch: Program(
            *transcribe(stated, pairs, branch),
            problem=problem, formulation=settings, branch=branch, pairs=pairs,
        )
        for branch in map("".join, itertools.product("AP", repeat=sides))
    }  # fmt: skip


def _tangents(problem: AnyJoin, slopes: int | None) -> tuple[int, str]:
    """How many there are, and any remedy that this offers to a program that is too large."""
    tangents, remedy = 2, ""
    if problem.loss.smooth:
        tangents = SLOPES if slopes is None else count(slopes, "slopes", low=2)
        remedy = "take fewer slopes; "
    elif slopes is not None:
        raise InputError(
            f"The {problem.loss} loss is piecewise linear, so its program is exact. Omit slopes."
        )
    if tangents > MAX_SLOPES:
        raise InputError(f"slopes must be at most {MAX_SLOPES:,}. For more accuracy use dj.solve.")
    return tangents, remedy


def _many(problem: MultiJoinProblem, slopes: int | None, limit: float | None) -> Program:
    (tangents, remedy), rows = _tangents(problem, slopes), problem.rows
    if limit is None:
        shared = sum(len(block.columns) for block in rows.blocks if len(block.points) > 1)
        limit = min(MAX_PAIRS, MAX_SPLITS // (2 * tangents * max(shared, 1)))
    _refuse_past(limit, math.prod(rows.shape), "tuples", remedy)
    safe_plan(problem, Monitor())
    pieces = tuple_pieces(problem, tangents)
    built = many_tables(problem, pieces)
    return Program(*built, problem=problem, formulation=Exact(), branch="exact", pieces=pieces)


def _exact(problem: Problem, settings: Exact, slopes: int | None, limit: float | None) -> Program:
    tangents, remedy = _tangents(problem, slopes)
    if limit is None:
        columns = problem.auxiliary.x.shape[1] if problem.support is None else problem.columns
        options = 1 + labels_flip(problem)
        if isinstance(problem, FairProblem):  # each group, on each side
            options *= (1 + (problem.auxiliary.kappa < np.inf)) * (1 + problem.two_sided)
        limit = min(MAX_PAIRS, MAX_SPLITS // (options * tangents * columns))
    _check_size(problem, settings, limit, remedy)
    if isinstance(problem, FairProblem):
        problem = problem.with_rates(settings)
    feasible_flow(problem, settings, Monitor())
    pairs = Pairs.of(problem, settings)
    pieces = Pieces.of(problem, pairs, tangents)
    if isinstance(problem, FairProblem):
        built = problem_10(problem, pairs, pieces)
    else:
        built = problem_1(problem, pairs, pieces)
    return Program(
        *built, problem=problem, formulation=settings, branch="exact", pairs=pairs, pieces=pieces
    )


def _check_size(problem: Problem, formulation: Formulation, limit: float, remedy: str = "") -> None:
    n_a, n_p = len(problem.auxiliary.x), len(problem.labeled.x)
    pairs = n_a * n_p
    if isinstance(formulation, Matched):
        near = formulation.k * (problem.rows.n_a + problem.rows.n_p)
        near = min(near, problem.rows.n_a * problem.rows.n_p)
        pairs = near if formulation.plan is None else formulation.plan.nnz
    _refuse_past(limit, pairs, "pairs", remedy)


def _refuse_past(limit: float, size: int, unit: str, remedy: str) -> None:
    if size > limit:
        raise InputError(
            f"The problem has {size:,} {unit} of rows, past the limit of {limit:,.0f} for "
            f"'programs'. Use dj.solve, which generates only the {unit} it needs; {remedy}or raise "
            "max_pairs."
        )

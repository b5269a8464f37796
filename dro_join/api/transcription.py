"""``programs``: a problem's branches as CVXPY programs."""

import math
from functools import partial

import numpy as np

from dro_join.arrays import count
from dro_join.dcp.exact import Pieces, labels_flip, problem_1
from dro_join.dcp.fair import problem_10, problem_15
from dro_join.dcp.join import problem_5, problem_9
from dro_join.dcp.many import many_tables, tuple_pieces
from dro_join.dcp.one_ball import one_ball
from dro_join.dcp.pairs import Pairs
from dro_join.dcp.program import Program
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.balls import AnyJoin, feasible_flow
from dro_join.problem.formulations import Exact, Formulation, Matched, as_formulation
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.problems import FairProblem, pair_limit
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.methods import count_pairs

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
        raise InputError("slopes is only for 'exact' on a join of tables. Leave it out.")
    if isinstance(problem, SparseProblem):
        if not isinstance(settings, Exact):
            raise InputError(f"A SparseProblem has the one formulation 'exact', not '{settings}'.")
        built = one_ball(problem)
        return {"exact": Program(*built, problem=problem, formulation=settings, branch="exact")}
    if not isinstance(problem, AnyJoin):
        raise InputError(
            "programs takes a JoinProblem, a FairProblem, a MultiJoinProblem or a SparseProblem, "
            f"not {type(problem).__name__}."
        )
    if isinstance(problem, MultiJoinProblem):
        problem.check_request(settings, math.inf)
    if problem.support is not None and not isinstance(settings, Exact):
        raise InputError(f"'{settings}' is not defined on a support. Use 'exact'.")
    if problem.constraints is not None:  # raises if no θ meets them
        free = np.ones(problem.columns, dtype=bool)
        free[-1] = getattr(problem, "use_group", True)
        problem.constraints.interior(free)
    tangents = _tangents(problem, slopes)
    _check_size(problem, settings, tangents, max_pairs)
    if isinstance(problem, FairProblem):
        problem = problem.with_rates(settings)
    feasible_flow(problem, settings, Monitor())
    return _transcribed(problem, settings, tangents)


def _transcribed(problem: AnyJoin, formulation: Formulation, tangents: int) -> dict[str, Program]:
    program = partial(Program, problem=problem, formulation=formulation)
    if isinstance(problem, MultiJoinProblem):
        pieces = tuple_pieces(problem, tangents)
        return {"exact": program(*many_tables(problem, pieces), branch="exact", pieces=pieces)}
    pairs = Pairs.of(problem, formulation)
    if isinstance(formulation, Exact):
        pieces = Pieces.of(problem, pairs, tangents)
        if isinstance(problem, FairProblem):
            built = problem_10(problem, pairs, pieces)
        else:
            built = problem_1(problem, pairs, pieces)
        return {"exact": program(*built, branch="exact", pairs=pairs, pieces=pieces)}
    if isinstance(problem, FairProblem):
        branches = ("AA", "AP", "PA", "PP") if problem.two_sided else ("A", "P")
        parts = {branch: problem_15(problem, pairs, branch) for branch in branches}
    else:
        transcribe = problem_9 if isinstance(formulation, Matched) else problem_5
        parts = {branch: transcribe(problem, pairs, branch) for branch in ("A", "P")}
    return {branch: program(*built, branch=branch, pairs=pairs) for branch, built in parts.items()}


def _tangents(problem: AnyJoin, slopes: int | None) -> int:
    """How many stand for the loss in "exact"."""
    if slopes is None:
        return SLOPES if problem.loss.smooth else 2
    if not problem.loss.smooth:
        raise InputError(
            f"The {problem.loss} loss is piecewise linear, so its program is exact. Omit slopes."
        )
    if count(slopes, "slopes", low=2) > MAX_SLOPES:
        raise InputError(f"slopes must be at most {MAX_SLOPES:,}. For more accuracy use dj.solve.")
    return int(slopes)


def _check_size(
    problem: AnyJoin, formulation: Formulation, tangents: int, max_pairs: float | None
) -> None:
    exact = isinstance(formulation, Exact)
    if isinstance(problem, MultiJoinProblem):
        size, unit = math.prod(problem.rows.shape), "tuples"
    elif isinstance(formulation, Matched):
        size, unit = count_pairs(problem, formulation), "pairs"
    else:
        size, unit = len(problem.auxiliary.x) * len(problem.labeled.x), "pairs"
    most = min(MAX_PAIRS, MAX_SPLITS // (tangents * _splits(problem))) if exact else MAX_PAIRS
    if size > (limit := pair_limit(max_pairs, most)):
        fewer = "take fewer slopes; " if exact and problem.loss.smooth else ""
        raise InputError(
            f"The problem has {size:,} {unit} of rows, past the limit of {limit:,.0f} for "
            f"'programs'. Use dj.solve, which generates only the {unit} it needs; {fewer}or raise "
            "max_pairs."
        )


def _splits(problem: AnyJoin) -> int:
    """Pieces × columns in "exact", for one tuple of rows and one tangent."""
    if isinstance(problem, MultiJoinProblem):
        shared = sum(len(block.columns) for block in problem.rows.blocks if len(block.points) > 1)
        return 2 * max(shared, 1)
    options = 1 + labels_flip(problem)
    if isinstance(problem, FairProblem):  # each group, on each side
        options *= (1 + (problem.auxiliary.kappa < math.inf)) * (1 + problem.two_sided)
    return options * (problem.rows.m1 if problem.support is None else problem.columns)

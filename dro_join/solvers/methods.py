"""Checking a problem against what a solver declares: its capabilities, and its size limit."""

import math
from dataclasses import replace

from dro_join.errors import InputError
from dro_join.problem.balls import AnyJoin
from dro_join.problem.formulations import Exact, Formulation, Matched
from dro_join.problem.losses import LOGISTIC
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.problems import Problem, pair_limit
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.settings import SIZE_LIMITS, SOLVERS, SPLIT_ENTRIES, Capabilities, Settings

KINDS = {
    "join": "JoinProblem",
    "fair": "FairProblem",
    "sparse": "SparseProblem",
    "tables": "MultiJoinProblem",
}


def count_pairs(problem: Problem, formulation: Formulation) -> int:
    """The pairs of distinct rows that the formulation has, before ties add to a matching."""
    rows = problem.rows
    if not isinstance(formulation, Matched):
        return rows.n_a * rows.n_p
    if formulation.plan is not None:
        return int(formulation.plan.nnz)
    return min(formulation.k * (rows.n_a + rows.n_p), rows.n_a * rows.n_p)


def check_size(pairs: int, route: str, max_pairs: float | None) -> None:
    """Refuse more pairs than ``max_pairs``, or by default than ``SIZE_LIMITS[route]``."""
    limit = pair_limit(max_pairs, SIZE_LIMITS[route])
    if pairs > limit:
        other = "solver='fast' or the 'matched' formulation"
        if route == "fast":
            other = "the 'matched' formulation, or a sample of the rows"
        raise InputError(
            f"The problem has {pairs:,} pairs of rows, past the limit of {limit:,.0f} for "
            f"{route!r}. Use {other}; or raise max_pairs."
        )


def check_tuples(
    problem: MultiJoinProblem, formulation: Formulation, route: str, max_pairs: float | None
) -> None:
    """The same for many tables, whose own limit is that of "fast"."""
    problem.check_request(formulation, max_pairs)
    limit = pair_limit(max_pairs, SIZE_LIMITS[route])
    if route != "fast" and math.prod(problem.rows.shape) > limit:
        raise InputError(
            f"The tables have more than {limit:,.0f} tuples of rows, the limit for {route!r}. Use "
            "solver='fast', or raise max_pairs."
        )


def check_splits(problem: Problem, formulation: Formulation, max_pairs: float | None) -> None:
    """The tighter limit of "exact" in a norm other than 1 or 2."""
    rows, pairs = problem.rows, count_pairs(problem, formulation)
    limit = SPLIT_ENTRIES // rows.m1
    if (
        isinstance(formulation, Exact)
        and rows.p not in (1, 2)
        and max_pairs is None
        and pairs > limit
    ):
        raise InputError(
            f"The problem has {pairs:,} pairs of rows, past the limit of {limit:,.0f} for 'exact' "
            f"with {rows.m1} shared columns and norm={rows.p:g}, whose certificate holds two "
            "vectors for each pair. Use norm=1, norm=2 or 'relaxed'; or raise max_pairs."
        )


def check_formulation(problem: Problem, formulation: Formulation) -> None:
    """Refuse a formulation that no solver takes for this problem."""
    exact = isinstance(formulation, Exact)
    if problem.support is not None and not exact:
        raise InputError(
            f"'{formulation}' is not defined on a support. Use 'exact', or leave the support out."
        )
    if exact and problem.loss.smooth and problem.rows.p not in (1, 2):
        lines = "loss='absolute' or a dj.Quantile" if problem.loss.real_label else "loss='hinge'"
        raise InputError(
            f"With the {problem.loss} loss, 'exact' and worst_case need norm=2 or norm=1 on the "
            f"shared columns, not {problem.norm:g}. Use 'relaxed' or 'matched', which take any norm"
            + (f"; or {lines}." if problem.kind == "join" else ".")
        )


def check_entries(problem: SparseProblem, route: str, max_pairs: float | None) -> None:
    """The same limit for a one-ball problem's stored entries. Only CVXPY copies them."""
    entries, limit = problem.labeled.x.size, pair_limit(max_pairs, SIZE_LIMITS[route])
    if route == "conic" and entries > limit:
        raise InputError(
            f"x has {entries:,} entries, past the conic solvers' limit of {limit:,.0f}. "
            "Use solver='fast', which has none, or raise max_pairs."
        )


def check_support(
    problem: AnyJoin | SparseProblem, formulation: Formulation, solver: Settings
) -> None:
    """Refuse a problem that the solver does not take, and name the solvers that do."""
    if isinstance(problem, SparseProblem) and formulation.name != "exact":
        raise InputError("A SparseProblem has the one formulation 'exact'.")
    if isinstance(problem, MultiJoinProblem):
        problem.check_request(formulation, math.inf)
    if isinstance(problem, Problem):
        check_formulation(problem, formulation)
    if reason := shortfall(problem, formulation, solver.capabilities):
        others = [
            f"solver={name!r}"
            for name in ("conic", "fast", "admm")
            if not shortfall(problem, formulation, SOLVERS[name].capabilities)
        ]
        raise InputError(f"solver {solver.name!r} {reason}. Use {' or '.join(others)}.")


def shortfall(problem: AnyJoin | SparseProblem, formulation: Formulation, can: Capabilities) -> str:
    """What keeps a solver from taking the problem; empty if nothing does."""
    if problem.kind not in can.kinds:
        return "solves only " + " and ".join(KINDS[kind] for kind in can.kinds)
    if formulation.name not in can.formulations:
        return "solves only " + " and ".join(map(repr, can.formulations))
    if isinstance(problem, MultiJoinProblem):
        norms = {problem.norm}
    elif isinstance(problem, SparseProblem):
        norms, can = {problem.norm}, replace(can, norms=can.one_ball_norms or can.norms)
    elif not can.modeling and (
        problem.loss != LOGISTIC or problem.l1 or problem.l2 or problem.constraints
    ):
        return "takes only the logistic loss, with no penalty and no constraints"
    else:
        rows = problem.rows
        norms = {rows.p, rows.p_a} if problem.auxiliary.kappa < float("inf") else {rows.p}
    if can.norms is not None and not norms <= set(can.norms):
        *first, last = (f"{p:g}" for p in can.norms)
        return "takes only the " + (
            f"norms {', '.join(first)} and {last}" if first else f"{last}-norm"
        )
    return ""

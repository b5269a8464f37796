"""Solving a problem accurately enough to judge other solvers by."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from dro_join.api.solution import Solution
from dro_join.api.solving import solve
from dro_join.errors import ConstantModelWarning, ConvergenceWarning, FallbackWarning, InputError
from dro_join.problem.documents import encode_problem
from dro_join.problem.formulations import Formulation
from dro_join.storage.files import plain
from dro_join.threads import SharedSetting
from dro_join.validation.checking import GAPS, size_class

AIM = 0.05  # of the gap allowed, so that the reference's own gap costs a solver next to nothing


@contextmanager
def _ignoring_solve_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        for category in (ConvergenceWarning, ConstantModelWarning, FallbackWarning):
            warnings.simplefilter("ignore", category)
        warnings.filterwarnings("ignore", "Solution may be inaccurate")  # CVXPY's
        yield


# For a caller that reads both bounds. A set may be built in several threads at once.
quietly = SharedSetting(_ignoring_solve_warnings)


def reference_solution(
    problem: Any, formulation: Formulation, tol: float | None = None, seconds: float | None = None
) -> Solution:
    """The solution of least gap from the default solver and, if that misses the aim, "conic".

    ``tol`` is the gap allowed, by default that of the problem's size. Each solver has ``seconds``.
    """
    aim = AIM * (tol or GAPS[size_class(problem)])
    attempt = partial(solve, problem, formulation, tol=aim, time_limit=seconds, progress=False)
    with quietly():
        found = [attempt()]
        if found[0].status != "optimal" and not found[0].interrupted:
            with suppress(InputError):  # such as a problem too large for CVXPY
                found.append(attempt(solver="conic"))
    if found[-1].interrupted:
        raise KeyboardInterrupt
    return min(found, key=lambda one: one.gap)


def check_reference(reference: Any, problem: Any, formulation: Formulation) -> Solution:
    """``reference``, if its lower bound is one on this problem's optimum."""
    whole = isinstance(reference, Solution) and reference.task is None and not reference.branch
    if not whole:
        raise InputError("reference must be the whole result of dj.solve. Pass that, or None.")
    if problem.kind == "fair":
        problem = problem.with_rates(formulation)
    same = reference.problem is problem or (
        plain(encode_problem(reference.problem)) == plain(encode_problem(problem))
    )
    if not same or reference.formulation != formulation:
        other = "formulation" if same else "problem"
        raise InputError(f"reference solves another {other}. Solve the same one.")
    return reference  # type: ignore[no-any-return]

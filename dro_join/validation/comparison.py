"""Cross-validating one solver against the reference on one problem."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dro_join.api.notices import constant_expected
from dro_join.api.solution import Solution
from dro_join.api.solving import solve
from dro_join.errors import InputError
from dro_join.problem.formulations import Formulation
from dro_join.problem.model import Model
from dro_join.solvers.settings import Settings
from dro_join.validation.answers import as_answer
from dro_join.validation.built_in import traced_solve
from dro_join.validation.calling import as_argument
from dro_join.validation.judging import at_width, score
from dro_join.validation.traces import Trace
from dro_join.validation.worker import Here


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A solver's answer, judged by ``evaluate`` rather than by what it claims.

    Attributes
    ----------
    suboptimality : float
        ``value`` less the reference's lower bound, so never too small.
    violation : float
        How far the model and α were outside the problem's constraints.
    distance : float
        ‖θ − θ_reference‖₂, which can be large where the optimum is not unique.
    value : float
        A proved upper bound on the objective at the answer.
    seconds : float
        The time that the solver took.
    model : Model
    reference : Solution
    claim_error : float or None
        By how much the answer's ``value`` or ``bounds`` are false, if it has any.
    trace : Trace or None
        The iterates that the answer carried.
    """

    suboptimality: float
    violation: float
    distance: float
    value: float
    seconds: float
    model: Model
    reference: Solution
    claim_error: float | None = None
    trace: Trace | None = None

    def __repr__(self) -> str:
        caveat = self.reference.caveat()
        false_claim = self.claim_error is not None and self.claim_error > self.reference.tol
        return (
            f"Comparison({self.reference.formulation}): objective {self.value:.9g} against "
            f"{self.reference.upper:.9g}, suboptimality {self.suboptimality:.1e}, violation "
            f"{self.violation:.1e}, distance {self.distance:.1e}"
            + (f", claim off by {self.claim_error:.1e}" if false_claim else "")
            + (caveat and f"\n  {caveat}")
        )


def cross_validate_solver(
    problem: Any,
    formulation: str | Formulation,
    solver: str | Settings | Callable[[Any, Any], Any] = "pgd",
) -> Comparison:
    """Compare a solver with the conic reference on one problem.

    Parameters
    ----------
    problem : JoinProblem, FairProblem or SparseProblem
    formulation : str or formulation settings
    solver : callable, "module:function", or one of the solvers of ``solve``
        A function gets the same arguments as from ``validate``, and may return the same answers.
        It runs in this process, and its exceptions are not caught.

    Returns
    -------
    Comparison
    """
    with constant_expected():
        reference = solve(problem, formulation)
    if callable(solver) or (isinstance(solver, str) and ":" in solver):
        function = Here(solver, getattr(solver, "__name__", str(solver))).solver
    else:
        function = partial(traced_solve, solver=solver)
    started = time.perf_counter()
    result = function(reference.problem, as_argument(reference.formulation))
    seconds, answer = time.perf_counter() - started, as_answer(result)
    if answer.model is None:
        raise InputError(
            f"The solver answered {answer.status!r}, but the problem has the optimum "
            f"{reference.upper:.6g}. There is no model to compare."
        )
    model, found = at_width(reference.problem, answer.model), score(reference, answer)
    trace = Trace(reference.problem, reference.formulation, reference=reference)
    trace.iterates += answer.trace or ()
    return Comparison(
        suboptimality=found.objective.upper - reference.lower,
        violation=found.absolute_violation,
        distance=float(np.linalg.norm(model.theta - reference.model.theta)),
        value=found.objective.upper,
        seconds=seconds,
        model=model,
        reference=reference,
        claim_error=found.claim_error,
        trace=trace or None,
    )

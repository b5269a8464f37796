"""Scoring an answer from the problem's data alone."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dro_join.api.given_model import Objective, evaluate, fitted
from dro_join.api.solution import Solution
from dro_join.arrays import Array, dual_exponent, norm
from dro_join.errors import InputError
from dro_join.problem.formulations import Exact, Formulation
from dro_join.problem.model import Model, as_model
from dro_join.problem.transport.plans import TransportError
from dro_join.validation.answers import Answer
from dro_join.validation.references import quietly

NEGLIGIBLE = 1e-8  # an error this small is the evaluation's own
TIE = 1e-6  # α_A and α_P this close count as equal, so that both branches apply
SEARCH_SECONDS = 30.0  # for the best α, which an absurd model makes slow to find
UNWORKABLE = (ArithmeticError, ValueError, TransportError)  # what an absurd model can lead to


@dataclass(frozen=True, eq=False)
class ScoredAnswer:
    """``objective`` is taken at ``model``, the answer's made feasible. Errors are relative.

    ``claim_error`` is None if the answer claims nothing.
    """

    model: Model
    objective: Objective
    suboptimality: float
    violation: float
    claim_error: float | None
    absolute_violation: float

    @property
    def error(self) -> float:
        return max(self.suboptimality, self.violation, self.claim_error or 0.0)


def score(reference: Solution, answer: Answer, *, tie: float = TIE) -> ScoredAnswer:
    """Suboptimality runs from the reference's lower bound, so it is never too small.

    α is also tried in each other branch whose ordering is within ``tie`` of it, relative to α.
    """
    problem = reference.problem
    model, stray = _allowed(problem, answer.model)
    scores: list[ScoredAnswer] = []
    for alpha, moved in _prices(problem, reference.formulation, model, answer.alpha):
        size = 1.0 if alpha is None else max(1.0, float(np.abs(alpha).max()))
        if scores and moved > tie * size:
            break
        objective = quietly_evaluate(problem, model, reference.formulation, alpha)
        outside = max(moved, objective.violation)
        violation = max(stray, outside / size)
        excess = suboptimality(reference, objective.upper)
        claim = claim_error(answer, objective.lower, objective.upper, reference.upper)
        scores.append(ScoredAnswer(model, objective, excess, violation, claim, max(stray, outside)))
        if scores[-1].error <= 2 * NEGLIGIBLE:
            break
    return min(scores, key=lambda found: found.error)


def suboptimality(reference: Solution, objective: Any) -> Any:
    """The objective less the reference's lower bound; relative, where the optimum is above 1."""
    return (objective - reference.lower) / max(1.0, abs(reference.upper))


def quietly_evaluate(problem: Any, model: Model, formulation: Formulation, alpha: Any) -> Objective:
    """``evaluate`` with a deadline. Both bounds are used, so an open gap needs no warning."""
    with quietly(), np.errstate(all="ignore"):
        limit = SEARCH_SECONDS if alpha is None else None
        return evaluate(problem, model, formulation, alpha=alpha, tol=NEGLIGIBLE, time_limit=limit)


def claim_error(answer: Answer, low: float, high: float, optimum: float) -> float | None:
    """The most by which the claims can be false, if the objective is in [low, high].

    A wide bracket so fails every value: a claim passes only where it is shown to be true.
    """
    errors = []
    if answer.value is not None:
        errors += [high - answer.value, answer.value - low]
    if answer.bounds is not None:
        errors += [answer.bounds[0] - optimum, high - answer.bounds[1]]
    scale = max(1.0, abs(low)) if math.isfinite(low) else 1.0
    return max(0.0, *errors) / scale if errors else None


def at_width(problem: Any, model: Model) -> Model:
    """The model with a coefficient for each of the problem's columns, or ``InputError``."""
    return as_model(model, problem.columns) if problem.kind == "sparse" else fitted(problem, model)


def _allowed(problem: Any, given: Model) -> tuple[Model, float]:
    """The model without the coefficients that the problem forbids, and the largest of those."""
    model = at_width(problem, given)
    entries = np.append(model.theta, model.intercept)
    free = np.ones(len(entries), dtype=bool)
    free[-2:] = getattr(problem, "use_group", True), problem.fit_intercept
    kept = np.where(free, entries, 0.0)
    return Model(kept[:-1], kept[-1]), float(np.abs(entries - kept).max())


def _prices(
    problem: Any, formulation: Formulation, model: Model, alpha: Array | None
) -> Iterator[tuple[Any, float]]:
    """Each reading of the answer's α, with how far that raised it.

    At α_A = α_P both branches apply, and rounding must not choose between them. So α is also tried
    in each other ordering, and the distance to that ordering counts as violation.
    """
    if alpha is None or getattr(problem, "loss", "") == "squared":
        yield None, 0.0
        return
    if problem.kind == "sparse":
        yield _sparse_price(problem, model, alpha)
        return
    if isinstance(formulation, Exact):  # it has no branches
        yield np.atleast_1d(alpha), 0.0
        return
    sides = 1 + getattr(problem, "two_sided", False)
    if alpha.shape not in ((2,), (sides, 2)):
        each = ", or one such pair for each sign of eta" if sides == 2 else ""
        raise InputError(f"alpha must be (alpha_A, alpha_P){each}, not of shape {alpha.shape}.")
    given = np.broadcast_to(alpha, (sides, 2))
    orderings = [
        [(a, max(a, p)), (max(a, math.nextafter(p, math.inf)), p)] for a, p in given.tolist()
    ]
    raised = [np.array(choice) for choice in itertools.product(*orderings)]
    yield from sorted(((one, float((one - given).max())) for one in raised), key=lambda r: r[1])


def _sparse_price(problem: Any, model: Model, alpha: Array) -> tuple[float, float]:
    if alpha.shape not in ((), (2,)):
        raise InputError(f"alpha of a sparse problem is one number, not of shape {alpha.shape}.")
    given, least = float(alpha.ravel()[-1]), float(norm(model.theta, dual_exponent(problem.norm)))
    if problem.loss == "huber":
        least = problem.threshold * max(least, 1 / problem.kappa)
    return max(given, least), max(least - given, 0.0)

"""Naming the mistake behind a wrong answer.

Each known mistake defines a wrong problem. An answer shows the mistake if the mistake changes the
instance, and the answer solves the wrong problem far better than it solves the right one. The same
thing is measured in both: the objective at the answer's model and, if it gives one, its α.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dro_join.api.solution import Solution
from dro_join.errors import InfeasibleError
from dro_join.problem.balls import feasibility
from dro_join.problem.formulations import Matched
from dro_join.problem.model import Model
from dro_join.problem.problems import JoinProblem
from dro_join.solvers.methods import count_pairs
from dro_join.validation.answers import Answer
from dro_join.validation.judging import ScoredAnswer, quietly_evaluate, score
from dro_join.validation.references import reference_solution

# The share of an answer's error that may remain in the wrong problem. A correct solver passes near
# a wrong problem's optimum by chance, so the share is small wherever slow convergence could be the
# cause. `python -m tests.benchmarks.diagnoses` measures how near chance comes.
SHARE_IF_SLOWNESS_POSSIBLE = 1e-3
SHARE = 3e-2
ACCURATE = 2e-6  # an error this small counts as solving a problem: twice the usual tolerance
INACCURATE = 1e-2  # and one above this never does
RESOLVED = 0.1  # nor one above this share of what the mistake does to the optimum
NEARER = 3.0  # a model this many times nearer the right optimum is not near the wrong one
SAME_MODEL = 1e-2  # coefficients this close, relative to their size, cannot tell the two apart
SOLVED_PAIRS = 20_000  # past this a wrong problem is not solved
TRANSCRIBED_PAIRS = 2_500  # nor past this written out pair by pair
SECONDS = 20.0  # for each solver on a wrong problem
ZERO_MODEL_LOSS = math.log(2)  # of the logistic loss


@dataclass(frozen=True)
class WrongProblem:
    """What a mistake makes of an instance.

    ``objective`` takes a model and α, or None for the best α; a violation adds to it. It and
    ``optimum`` are multiplied by ``unit`` in what the solver claims. ``change`` is how far the
    mistake moves the optimum, and ``model`` is where that then lies.
    """

    optimum: float
    model: Model
    objective: Callable[[Model, Any], float]
    change: float
    unit: float = 1.0


class Diagnosis:
    """Names the mistakes in answers to one instance. Its wrong problems are solved only once."""

    def __init__(self, reference: Solution) -> None:
        self.reference = reference

    @cached_property
    def wrong_problems(self) -> list[tuple[str, WrongProblem]]:
        """Those that differ from the instance, each with its key in ``reports.MISTAKES``."""
        return [
            (name, wrong)
            for name, wrong_problems in SUSPECTS.items()
            for wrong in wrong_problems(self.reference)
            if wrong.change > ACCURATE + self.reference.gap
        ]

    def mistakes(self, answer: Answer, found: ScoredAnswer, tol: float) -> tuple[str, ...]:
        """The keys of ``reports.MISTAKES`` that explain a failed answer, whose score is given."""
        misfits = self.misfits(answer, found, tol)
        names = [name for name, misfit in misfits.items() if misfit <= 1]
        return tuple(names or ["false_value"] * ((found.claim_error or 0.0) > tol))

    def misfits(self, answer: Answer, found: ScoredAnswer, tol: float) -> dict[str, float]:
        """For each plausible mistake, the error in its wrong problem over the error allowed."""
        error = max(found.suboptimality, found.claim_error or 0.0)
        claim = _false_value(answer, found, tol)
        if error <= tol or _unfinished(answer, found, tol):
            return {}
        # Slow convergence neither misreports the objective nor ends above the zero model's.
        astray = _logistic(self.reference.problem) and found.objective.lower > ZERO_MODEL_LOSS + tol
        share = SHARE if astray or claim is not None else SHARE_IF_SLOWNESS_POSSIBLE
        allowed = min(max(share * error, ACCURATE), SHARE * error, INACCURATE)
        misfits: dict[str, float] = {}
        for name, wrong in self.wrong_problems:
            if _nearer_to(self.reference.model, wrong.model, found.model):
                continue
            at = wrong.objective(found.model, answer.alpha)
            lie = 0.0 if claim is None else abs(claim / wrong.unit - at)
            left = max(abs(at - wrong.optimum), lie)  # a value below the optimum discredits it
            limit = min(allowed * max(1.0, abs(wrong.optimum)), RESOLVED * wrong.change)
            misfits[name] = min(misfits.get(name, math.inf), left / limit)
        return misfits


def _nearer_to(right: Model, wrong: Model, model: Model) -> bool:
    """Whether ``model`` is much nearer to ``right`` than to ``wrong``."""
    size, near, far = (
        float(np.linalg.norm(theta))
        for theta in (right.theta, model.theta - right.theta, model.theta - wrong.theta)
    )
    return far > NEARER * near + SAME_MODEL * max(1.0, size)


def _false_value(answer: Answer, found: ScoredAnswer, tol: float) -> float | None:
    """The objective that the answer claims, if that is false.

    A true one is no evidence: a solver may evaluate rightly what it found wrongly.
    """
    slack = tol * max(1.0, abs(found.objective.upper))
    if answer.value is not None and abs(answer.value - found.objective.upper) > slack:
        return answer.value
    if answer.bounds is not None and (found.claim_error or 0.0) > tol:
        return answer.bounds[1] if abs(answer.bounds[1] - found.objective.upper) > slack else None
    return None


def _unfinished(answer: Answer, found: ScoredAnswer, tol: float) -> bool:
    """Whether the solver's own true bounds admit its error, or it never left θ = 0."""
    if (found.claim_error or 0.0) > tol:
        return False
    admitted = answer.bounds is not None and bool(np.isfinite(answer.bounds).all())
    return admitted or not found.model.theta.any()


def diagnose_refusal(reference: Solution) -> tuple[str, ...]:
    """What explains calling a feasible problem infeasible: dearer flips can bar the rates."""
    problem = reference.problem
    if problem.kind != "fair":
        return ()
    barred = not feasibility(_with_dearer_flips(problem), reference.formulation).feasible
    return ("doubled_flip_cost",) * barred


def _flipped_sign(reference: Solution) -> Iterator[WrongProblem]:
    """f(+m) throughout negates the model. The paper prints f(+m) beside the right flip term."""

    def negated(model: Model) -> Model:
        return Model(-model.theta, -model.intercept)

    def objective(model: Model, alpha: Any) -> float:
        return _objective(reference, negated(model), alpha)

    if _logistic(reference.problem):
        # The optimal value stays, so the change is what the right model loses.
        change = objective(reference.model, None) - reference.upper
        yield WrongProblem(reference.lower, negated(reference.model), objective, change)
        yield from _misprinted(reference, unsigned=False)


def _doubled_flip_cost(reference: Solution) -> Iterator[WrongProblem]:
    problem = reference.problem
    if _flips_labels(problem):
        yield from _altered(reference, _with_dearer_flips(problem))


def _with_dearer_flips(problem: Any) -> Any:
    return replace(problem, labeled=replace(problem.labeled, kappa=2 * problem.labeled.kappa))


def _product_weights(reference: Solution) -> Iterator[WrongProblem]:
    """Weights uᵢ·vⱼ that sum to ρ < 1 give ρ times the objective at radii and penalty over ρ.

    A fair problem's rates would be divided by ρ too, which leaves it unbounded.
    """
    problem = reference.problem
    if isinstance(problem, JoinProblem) and isinstance(reference.formulation, Matched):
        rows, plan = problem.rows, problem.rows.matched(reference.formulation)
        rho = float(rows.u[plan.i] @ rows.v[plan.j])
        wider = problem.with_radii(*(radius / rho for radius in problem.radii))
        yield from _altered(reference, replace(wider, l1=wider.l1 / rho, l2=wider.l2 / rho), rho)


def _one_branch(reference: Solution) -> Iterator[WrongProblem]:
    for name, part in reference.branches.items():
        objective = partial(_branch_objective, reference, name)
        yield WrongProblem(part.lower, part.model, objective, part.lower - reference.upper)


def _logistic(problem: Any) -> bool:
    return str(problem.loss) == "logistic"


def _flips_labels(problem: Any) -> bool:
    return problem.kind != "tables" and _logistic(problem) and problem.labeled.kappa < math.inf


def _pairs(reference: Solution) -> int:
    problem: Any = reference.problem
    if problem.kind == "sparse":
        return len(problem.labeled.y)
    return count_pairs(problem, reference.formulation)


def _objective(solution: Solution, model: Model, alpha: Any) -> float:
    found = score(solution, Answer(model, alpha=alpha), tie=INACCURATE)
    return found.objective.upper + found.violation


def _branch_objective(reference: Solution, name: str, model: Model, alpha: Any) -> float:
    """The objective in one branch. α is first raised into its ordering, a letter for each side."""
    moved = 0.0
    if alpha is not None:
        given = np.broadcast_to(alpha, (len(name), 2))
        alpha = given.copy()
        alpha[range(len(name)), [int(letter == "A") for letter in name]] = given.max(axis=1)
        moved = float((alpha - given).max())
    found = quietly_evaluate(reference.problem, model, reference.formulation, alpha)
    assert found.solution is not None
    return found.solution.branches[name].upper + max(moved, found.violation)


def _altered(reference: Solution, problem: Any, unit: float = 1.0) -> Iterator[WrongProblem]:
    """A wrong problem that is a right one with other numbers."""
    if _pairs(reference) > SOLVED_PAIRS:
        return
    try:
        best = reference_solution(problem, reference.formulation, ACCURATE, SECONDS)
    except InfeasibleError:
        return
    change = max(abs(factor * best.upper - reference.upper) for factor in (1.0, unit)) - best.gap
    yield WrongProblem(best.lower, best.model, partial(_objective, best), change, unit)


def _misprinted(reference: Solution, *, unsigned: bool) -> Iterator[WrongProblem]:
    """A wrong pair cost, where the right one is f(−m) + max(m − κα, 0)."""
    problem: Any = reference.problem
    branched = problem.kind == "join" and reference.branches and not problem.constraints
    has_flip_term = branched or (problem.kind == "sparse" and problem.radius > 0)
    if not (has_flip_term and _flips_labels(problem) and _pairs(reference) <= TRANSCRIBED_PAIRS):
        return
    from dro_join.validation.misprints import least

    def objective(model: Model, alpha: Any) -> float:
        return least(reference, model, alpha, unsigned=unsigned)[0]

    optimum, model = least(reference, None, None, unsigned=unsigned)
    # This solve has no certificate. If the right model beats it, it stopped short.
    if model is not None and optimum <= objective(reference.model, None) + ACCURATE:
        yield WrongProblem(optimum, model, objective, abs(optimum - reference.upper))


SUSPECTS: dict[str, Callable[[Solution], Iterator[WrongProblem]]] = {
    "flipped_sign": _flipped_sign,
    "doubled_flip_cost": _doubled_flip_cost,
    "unsigned_flip_term": partial(_misprinted, unsigned=True),
    "product_weights": _product_weights,
    "one_branch": _one_branch,
}

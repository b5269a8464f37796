"""``verify``: prove a stored answer's bounds again, from its data and its evidence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dro_join.api import claims
from dro_join.api.infeasible import Infeasibility
from dro_join.api.interval import Audit
from dro_join.api.question import Question
from dro_join.api.solution import Solution
from dro_join.digits import interval
from dro_join.errors import InputError
from dro_join.evidence.witness import METRICS
from dro_join.problem.formulations import Exact, Matched
from dro_join.problem.problems import FairProblem
from dro_join.problem.sparse import SparseProblem
from dro_join.proof.lower import Lower
from dro_join.proof.upper import Upper
from dro_join.solvers.status import Status, closed

NOTHING = "Nothing is proved."


@dataclass(frozen=True)
class Verification:
    """What the checker proved.

    Attributes
    ----------
    lower, upper
        The proved bounds; ±∞ where the evidence proves nothing.
    reasons
        Why the stated bounds, status or other fields are not supported. Empty if ``valid``.
    claim
        One sentence: exactly what was proved, and of which problem.
    enlargement
        By how much both radii had to grow for the proof. It is 0 except at zero slack, where
        radii in doubles may hold no distribution.
    """

    lower: float
    upper: float
    reasons: tuple[str, ...] = ()
    claim: str = NOTHING
    enlargement: float = 0.0

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    @property
    def valid(self) -> bool:
        return not self.reasons


def verify(solution: Solution | Audit | Infeasibility) -> Verification:
    """Prove an answer's bounds again, over all pairs, with no optimiser.

    Parameters
    ----------
    solution
        A solution, an audit or a proof of infeasibility, as returned or as loaded from a file.

    Returns
    -------
    Verification
        For an audit its bounds are the ends of the interval. For a proof of infeasibility,
        ``upper`` is a negative value of the objective.
    """
    if isinstance(solution, Infeasibility):
        return _verify_infeasibility(solution)
    if isinstance(solution, Audit):
        return _verify_audit(solution)
    if not isinstance(solution, Solution):
        raise InputError(f"verify takes a Solution, not {type(solution).__name__}.")
    question = Question(solution.problem, solution.formulation, solution.task)
    question.theta(solution.model)
    if faults := tuple(_contradictions(question, solution)):
        return Verification(-math.inf, math.inf, faults)
    if solution.branch is not None or not question.branches:
        return _judged(question, solution, *_proved(question, solution), [])

    proofs = {name: _proved(question, part) for name, part in solution.branches.items()}
    reasons = [f"branch {name} is missing" for name in question.branches if name not in proofs]
    for name, part in solution.branches.items():
        checked = _judged(question, part, *proofs[name], [])
        reasons += [f"branch {name}: {reason}" for reason in checked.reasons]
    lowers = [proofs[name][0] if name in proofs else Lower() for name in question.branches]
    lower = Lower(min(one.value for one in lowers), max(one.enlargement for one in lowers))
    uppers = [proofs[name][1] for name in proofs if _same_point(solution, solution.branches[name])]
    uppers = uppers or [
        question.upper(n, solution.model, solution.sides) for n in question.branches
    ]
    return _judged(question, solution, lower, min(uppers, key=lambda one: one.value), reasons)


def _proved(question: Question, part: Solution) -> tuple[Lower, Upper]:
    evidence = part.branch, part.model, part.sides
    return question.lower(*evidence, part.witness, part.lower), question.upper(*evidence)


def _judged(
    question: Question, solution: Solution, proved: Lower, upper: Upper, reasons: list[str]
) -> Verification:
    """Whether the proved bounds support the stated ones."""
    lower, value = question.stated(proved.value, upper, proved.enlargement)
    if solution.lower <= proved.value:
        lower = max(lower, solution.lower)
    else:
        reasons.append(f"it claims the lower bound {solution.lower:.10g}, but proves {lower:.10g}")
    if solution.upper >= upper.enlarged(proved.enlargement):
        value = min(value, solution.upper)
    else:
        reasons.append(f"it claims the upper bound {solution.upper:.10g}, but proves {value:.10g}")
    if (solution.status == Status.OPTIMAL) != closed(solution.lower, solution.upper, solution.tol):
        reasons.append(f"its status {solution.status} does not fit its gap and tolerance")
    if lower > value:
        reasons.append("its proved bounds cross, which is a fault in the checker")
    over_the_set = solution.task and not solution.task.alpha and not question.branches
    if over_the_set and lower == -math.inf:
        reasons.append("nothing shows that any distribution lies within both radii")
    subject = claims.subject(question, solution.branch, solution.model, solution.sides)
    conditions = claims.conditions(question, proved.enlargement)
    claim = f"{claims.clause(subject)} lies in {interval(lower, value)}{conditions}."
    if over_the_set and lower == -math.inf:
        claim = NOTHING
    return Verification(
        lower, value, tuple(reasons), claim[0].upper() + claim[1:], proved.enlargement
    )


def _contradictions(question: Question, solution: Solution) -> Iterator[str]:
    """Fields that do not fit each other, and so leave it unclear what is claimed."""
    problem, task, exact = solution.problem, solution.task, isinstance(solution.formulation, Exact)
    if isinstance(problem, SparseProblem):
        if not exact or task is not None:
            yield "a one-ball problem has the one formulation 'exact', and no task"
        if [np.shape(side.alpha) for side in solution.sides] not in ([], [(2,)]):
            yield "a one-ball problem has at most one side, with a pair for alpha"
    if task is not None:
        audit = task.metric in METRICS and isinstance(problem, FairProblem) and exact
        if not (
            (audit and task.sign in (-1, 1) and task.alpha is None)
            or (task.metric == "loss" and task.sign == 1)
        ) or (task.alpha is not None and np.shape(task.alpha) != (question.side_count, 2)):
            yield "its task does not fit its problem and formulation"
            return
    if solution.branch is not None and solution.branch not in question.branches:
        raise InputError(f"'{solution.formulation}' has no branch {solution.branch!r}.")
    if solution.branches and (solution.branch is not None or not question.branches):
        yield "it has branches that its formulation does not"
        return
    if solution.branches and solution.witness is not None:
        yield "it has a witness outside its branches"
    for name, part in solution.branches.items():
        if name not in question.branches:
            yield f"there is no branch {name}"
        elif part.branch != name or part.branches:
            yield f"branch {name} is not marked as that branch alone"
        elif (part.formulation, part.task) != (solution.formulation, task):
            yield f"branch {name} answers another question"
        elif len(part.model.theta) != len(solution.model.theta) or (
            task is not None and not _same_model(part, solution)
        ):
            yield f"branch {name} is about another model"


def _same_model(left: Solution, right: Solution) -> bool:
    same = np.array_equal(left.model.theta, right.model.theta)
    return same and left.model.intercept == right.model.intercept


def _same_point(left: Solution, right: Solution) -> bool:
    return (
        _same_model(left, right)
        and len(left.sides) == len(right.sides)
        and all(
            np.array_equal(value, vars(other)[name])
            for one, other in zip(left.sides, right.sides, strict=True)
            for name, value in vars(one).items()
        )
    )


def _verify_audit(audit: Audit) -> Verification:
    low, high = verify(audit.lowest), verify(audit.highest)
    reasons = [
        f"its {n} end: {r}" for n, end in (("low", low), ("high", high)) for r in end.reasons
    ]
    if not 0 <= audit.slack <= sum(getattr(audit.highest.problem, "radii", ())):
        reasons.append(f"its slack {audit.slack:g} does not fit its radii")
    # Either end's distribution shows that the set is not empty, and both bounds hold on that set.
    enlargement, claim = min(low.enlargement, high.enlargement), NOTHING
    if NOTHING not in (low.claim, high.claim):
        question = Question(audit.highest.problem, Exact(), audit.highest.task)
        claim = (
            f"Some distribution lies within both radii, and for each the "
            f"{claims.gap_name(audit.metric)} lies in {interval(-low.upper, high.upper)}"
            f"{claims.conditions(question, enlargement)}."
        )
    return Verification(-low.upper, high.upper, tuple(reasons), claim, enlargement)


def _verify_infeasibility(proof: Infeasibility) -> Verification:
    bound = proof.bound()
    if not bound < 0:
        reason = f"its prices give the objective {bound:.6g}, which is not negative"
        return Verification(-math.inf, bound, (reason,))
    question = Question(proof.problem, proof.formulation)
    by_rates = isinstance(proof.problem, FairProblem) and any(proof.side.gamma)
    rates = claims.conditions(question, 0.0) if by_rates else ""
    if isinstance(proof.formulation, Matched):
        cause = "cannot reach the rates" if by_rates else "moves mass further than the radii allow"
        name = claims.clause(claims.problem_name(question))
        claim = (
            f"The objective of {name} is unbounded below{rates}: its plan "
            f"{cause}, which does not show that the two balls are apart."
        )
    elif by_rates:
        claim = f"The rates are out of reach: no distribution within both radii is{rates[1:]}."
    else:
        claim = "The two balls are apart: no distribution lies within both radii."
    return Verification(-math.inf, bound, (), claim)

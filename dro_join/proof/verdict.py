"""``check``: whether a document's evidence proves what the document says."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from . import claims
from .claims import NOTHING
from .cone import Alpha
from .leeway import Leeway, read_leeway
from .lower import Lower
from .many.statement import ManyTables
from .neighbours import check_neighbours
from .one_ball import OneBall
from .problems import read_problem
from .question import METRICS, Question, zero_model_bound
from .reading import Body, Malformed, array, entry, insist, number, optional, word
from .statement import Join
from .upper import Upper, relaxation_bound

VERSION = 3
MAYBE_EMPTY = "nothing shows that any distribution lies within both radii"
STATUSES = ("optimal", "inaccurate", "iteration_limit", "time_limit", "interrupted")
# The bounds of a verdict lie this far outside the proved ones, so that they verify on a machine
# whose BLAS sums in another order. The second is for the cancellation in α·r − α·W at zero slack.
MARGIN, PRICE_MARGIN = 2e-10, 2.0**-49


@dataclass(frozen=True)
class Verdict:
    """What the checker proved.

    Attributes
    ----------
    lower, upper
        The proved bounds; ±∞ where the evidence proves nothing. For an audit they are the ends of
        its interval. For a proof of infeasibility, ``upper`` is a negative value of the objective.
    reasons
        Why the stated bounds, status or other fields are not supported. Empty if ``valid``.
    claim
        One sentence: exactly what was proved, and of which problem.
    enlargement
        The most by which a radius had to grow for the proof. It is 0 except at zero slack, where
        radii in doubles may hold no distribution.
    optimal
        Whether a solution's proved bounds meet its tolerance.
    rate_error
        The most by which the proof lets a fair problem's rates be missed. It is usually 0.
    alphas
        Each side's α, as fractions, at which ``upper`` was proved.
    branches, best
        Each branch's own verdict, and the name of the one that gives ``upper``.
    """

    lower: float = -math.inf
    upper: float = math.inf
    reasons: tuple[str, ...] = ()
    claim: str = NOTHING
    enlargement: float = 0.0
    optimal: bool = False
    rate_error: float = 0.0
    alphas: tuple[Alpha, ...] = field(default=(), repr=False)
    branches: Mapping[str, "Verdict"] = field(default_factory=dict, repr=False, hash=False)
    best: str | None = field(default=None, repr=False)

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    @property
    def valid(self) -> bool:
        return not self.reasons


class _Proof(NamedTuple):
    """Both bounds hold for the problem with this leeway, once ``upper`` is widened by it."""

    lower: Lower
    upper: Upper
    leeway: Leeway
    reasons: tuple[str, ...] = ()


def check(document: Any) -> Verdict:
    """Prove a stored solution, audit or proof of infeasibility again, from the document alone.

    Parameters
    ----------
    document
        What ``json.load`` reads from a file of format version 3. It is not changed.

    Returns
    -------
    Verdict
        A document that is not of that form is invalid, and the verdict's reasons say why.
    """
    try:
        with np.errstate(all="ignore"):
            problem = _read(document)
            judges = {"solution": _solution, "audit": _audit, "infeasibility": _infeasibility}
            return judges[document["type"]](document, problem)
    except Malformed as error:
        return Verdict(reasons=(str(error),))
    except ArithmeticError:
        return Verdict(reasons=("its numbers are beyond the range of doubles",))


def loss_bound(document: Body) -> float:
    """A bound on the true worst-case loss of a "relaxed" solution's model, plus any penalty."""
    with contextlib.suppress(ArithmeticError), np.errstate(all="ignore"):
        question = Question.of(_read(document), document["formulation"]["name"], document)
        insist(question.formulation == "relaxed", "only 'relaxed' has this bound")
        names = [name for name in question.branches if document["branch"] in (None, name)]
        uppers = [question.upper(document, name) for name in names]
        best = min(uppers, key=lambda upper: upper.value, default=Upper())
        return relaxation_bound(question.join, best)
    return math.inf


def closed(lower: float, upper: float, tol: float) -> bool:
    """Whether the gap meets the tolerance."""
    return math.isfinite(upper) and upper - lower <= tol * max(1.0, abs(upper))


def _read(document: Body) -> Any:
    insist(optional(document, "format") == "dro_join", "it is not a dro_join file")
    bounded = optional(document, "type") in ("solution", "audit", "infeasibility")
    insist(bounded, "it holds no bounds: it is no solution, audit or proof of infeasibility")
    version = number(document, "version")
    insist(
        version >= VERSION,
        f"its format version {version:g} has no hints for the checker. `dro-join verify` finds "
        "them, and dj.save(dj.load(old), new) stores them",
    )
    insist(version == VERSION, f"its format version {version:g} is newer than this checker")
    problem = read_problem(document)
    if isinstance(problem, Join) and problem.plan and problem.plan.k:
        check_neighbours(problem)
    return problem


def _solution(document: Body, problem: Any) -> Verdict:
    question = Question.of(problem, document["formulation"]["name"], document)
    parts, branch = _branches(question, document), optional(document, "branch")
    if branch is not None or not question.branches:
        return _judged(document, question, document, _proved(question, document))

    proofs = {name: _proved(question, part) for name, part in parts.items()}
    verdicts = {name: _judged(document, question, parts[name], proofs[name]) for name in parts}
    reasons = [f"branch {name} is missing" for name in question.branches if name not in parts]
    reasons += [f"branch {name}: {why}" for name in parts for why in verdicts[name].reasons]
    # The optimum is the least over the branches. More leeway leaves each lower bound true.
    lower = min(proofs[name].lower if name in parts else Lower() for name in question.branches)
    leeway = Leeway(*map(max, zip(Leeway(), *(p.leeway for p in proofs.values()), strict=True)))
    # The upper bound is for the answer's own model and sides. With none, it is the best branch's.
    own = optional(document, "model") is not None
    uppers = {n: proofs[n].upper for n in parts if not own or _same_point(document, parts[n])}
    uppers = uppers or {name: question.upper(document, name) for name in question.branches}
    best = min(uppers, key=lambda name: uppers[name].widened(question.join, leeway))
    whole = _judged(document, question, document, _Proof(lower, uppers[best], leeway, (*reasons,)))
    return replace(whole, branches=verdicts, best=best)


def _branches(question: Question, answer: Body) -> Body:
    """The answers of the branches. Fields that contradict each other leave the claim unclear."""
    branch, parts = optional(answer, "branch"), entry(answer, "branches")
    insist(isinstance(parts, Mapping), "'branches' is not an object")
    insist(branch is None or branch in question.branches, f"there is no branch {branch}")
    insist(not (parts and branch), "a branch has branches")
    insist(not parts or optional(answer, "witness") is None, "a witness is outside its branches")
    for name, part in parts.items():
        insist(name in question.branches, f"there is no branch {name}")
        alone = optional(part, "branch") == name and not optional(part, "branches")
        insist(alone, f"branch {name} is not marked as that branch alone")
        task = Question.of(question.problem, question.formulation, part).task
        insist(task == question.task, f"branch {name} answers another question")
    has_own = not parts or optional(answer, "model") is not None
    models = [question.theta(one) for one in [*parts.values(), *([answer] if has_own else [])]]
    if question.task:
        insist([(theta == models[0]).all() for theta in models], "its given models differ")
    return dict(parts)


def _same_point(left: Body, right: Body) -> bool:
    return all(_equal(optional(left, key), optional(right, key)) for key in ("model", "sides"))


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list) and left and isinstance(left[0], Mapping):
        return len(left) == len(right) and all(map(_equal, left, right))
    return bool(np.array_equal(left, right))


def _proved(question: Question, answer: Body) -> _Proof:
    branch, leeway, reasons = optional(answer, "branch"), Leeway(), []
    if isinstance(question.problem, Join):
        try:
            leeway = read_leeway(question.problem, entry(answer, "hints"))
        except Malformed as error:
            reasons.append(str(error))
    lower, upper = question.lower(answer, branch, leeway), question.upper(answer, branch)
    return _Proof(lower, upper, leeway, tuple(reasons))


def _judged(document: Body, question: Question, answer: Body, proof: _Proof) -> Verdict:
    """Whether the proved bounds support the answer's. Those that they do support stand."""
    said_lower, said_upper = (number(answer, key, infinite=True) for key in ("lower", "upper"))
    tol, reasons = number(answer, "tol"), list(proof.reasons)
    lower = proof.lower.value - MARGIN * max(1.0, abs(proof.lower.value))
    if said_lower <= proof.lower.value:
        lower = max(lower, said_lower)
    else:
        reasons.append(_unsupported("lower", said_lower, lower, proof.lower.cause))
    holds, upper = _upper(question, proof.upper, proof.leeway, said_upper)
    if not holds:
        reasons.append(_unsupported("upper", said_upper, upper, proof.upper.cause))
    status = word(answer, "status", STATUSES)
    if (status == "optimal") != closed(said_lower, said_upper, tol):
        reasons.append(f"its status {status} does not fit its gap and tolerance")
    if lower > upper:
        reasons.append("its proved bounds cross, which is a fault in the checker")

    subject = claims.of_solution(document, question, answer.get("branch"), proof.upper.alphas)
    conditions = claims.conditions(question.problem, proof.leeway)
    claim = f"{subject} lies in {claims.interval(lower, upper)}{conditions}."
    if question.over_the_set and lower == -math.inf:
        reasons.append(MAYBE_EMPTY)
        claim = NOTHING
    verdict = Verdict(lower, upper, tuple(reasons), claim, **proof.leeway._asdict())
    return replace(verdict, optimal=closed(lower, upper, tol), alphas=proof.upper.alphas)


def _unsupported(name: str, said: float, proved: float, cause: str) -> str:
    reason = f"it claims the {name} bound {said:.10g}, but proves {proved:.10g}"
    return f"{reason}: {cause}" if cause else reason


def _upper(question: Question, upper: Upper, leeway: Leeway, said: float) -> tuple[bool, float]:
    """(whether the ``said`` bound is proved, the best bound to state)."""
    proved, spent = upper.value, 0.0
    if isinstance(question.problem, Join):
        proved = upper.widened(question.problem, leeway)
    if not isinstance(question.problem, OneBall) and proved < math.inf:
        spent = float((np.array(upper.alphas, dtype=float) @ question.problem.radii).max())
    stated = proved + MARGIN * max(1.0, abs(proved)) + PRICE_MARGIN * spent
    return (True, min(stated, said)) if said >= proved else (False, stated)


def _audit(document: Body, problem: Any) -> Verdict:
    """The gap is at least −(the ``lowest`` end's upper bound), and at most the ``highest``'s."""
    ends = entry(document, "lowest"), entry(document, "highest")
    questions = [Question.of(problem, document["formulation"]["name"], end) for end in ends]
    metric = word(entry(ends[1], "task"), "metric", METRICS)
    tasks = [question.task for question in questions]
    insist(tasks == [(metric, -1, None), (metric, 1, None)], "its ends are not those of one audit")
    insist(questions[0].theta(ends[0]) == questions[1].theta(ends[1]), "its ends' models differ")
    proofs, reasons = [], []
    for name, question, end in zip(("low", "high"), questions, ends, strict=True):
        _branches(question, end)
        proofs.append(_proved(question, end))
        # That the set is not empty is judged below, for both ends at once.
        found = _judged(document, question, end, proofs[-1]).reasons
        reasons += [f"its {name} end: {why}" for why in found if why != MAYBE_EMPTY]
    slack = number(document, "slack")
    if not 0 <= slack <= sum(problem.radii):
        reasons.append(f"its slack {slack:g} does not fit its radii")

    # Either end's distribution shows that the set is not empty, with that end's leeway.
    leeways = [proof.leeway for proof in proofs if proof.lower.value > -math.inf]
    leeway, limit = min(leeways, default=Leeway()), 1.0 if metric == METRICS[1] else math.inf
    said = -number(document, "low", infinite=True), number(document, "high", infinite=True)
    bounds = []
    for name, question, proof, bound in zip(("low", "high"), questions, proofs, said, strict=True):
        holds, proved = _upper(question, proof.upper, leeway, bound)
        if not (holds or bound >= limit):
            reasons.append(f"the {name} end of its interval is not proved")
        bounds.append(min(proved, limit))
    low, high, claim = -bounds[0], bounds[1], NOTHING
    if leeways:
        claim = (
            f"Some distribution lies within both radii, and for each the {claims.gap_name(metric)} "
            f"lies in {claims.interval(low, high)}{claims.conditions(problem, leeway)}."
        )
    else:
        reasons.append(MAYBE_EMPTY)
    return Verdict(low, high, tuple(reasons), claim, **leeway._asdict())


def _infeasibility(document: Body, problem: Any) -> Verdict:
    insist(not isinstance(problem, OneBall), "a one-ball problem is never infeasible")
    side = entry(document, "side")
    bound = zero_model_bound(problem, side)
    if not bound < 0:
        reason = f"its prices give the objective {bound:.6g}, which is not negative"
        return Verdict(upper=bound, reasons=(reason,))
    if isinstance(problem, ManyTables):
        return Verdict(upper=bound, claim=claims.at_odds(problem, array(side, "alpha", None)))
    by_rates = problem.fairness is not None and bool(array(side, "gamma", 2).any())
    question = Question(problem, document["formulation"]["name"])
    return Verdict(upper=bound, claim=claims.of_infeasibility(document, question, by_rates))

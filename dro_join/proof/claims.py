"""Saying in words what a bound is a bound on."""

import decimal
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from .cone import Alpha
from .leeway import GROWTH, Leeway
from .many.statement import ManyTables
from .one_ball import OneBall
from .question import Question
from .reading import Body
from .statement import Join

NOTHING = "Nothing is proved."
PAPER = {"exact": "problem (1)", "relaxed": "problem (5)", "matched": "problem (9)"}
METRIC_NAMES = {
    "log_probability": "mean log-probability",
    "true_positive_rate": "true-positive rate",
}


def of_solution(
    document: Body, question: Question, branch: str | None, alphas: Sequence[Alpha]
) -> str:
    """The quantity that a solution's bounds hold, ready for a verb. ``alphas`` are those proved."""
    task, name = question.task, _problem_name(document, question, branch)
    if task is None:
        return _closed(f"The optimum of {name}")
    if task.metric != "loss":
        extreme = "largest" if task.sign > 0 else "negative of the smallest"
        return _closed(f"The {extreme} {gap_name(task.metric)} within both radii")
    if task.alpha is None:
        return _closed(f"The given model's objective at its best alpha in {name}")
    at = f"given model's objective at the given alpha = {_pairs(task.alpha)}"
    if tuple(alphas) == task.alpha:
        return _closed(f"The {at} in {name}")
    if question.branches and not branch:  # raising α can make a tie, where other branches apply
        *others, last = question.branches
        if not others:
            name = _problem_name(document, question, last)
            return _closed(f"The {at}, raised into branch {last}'s cone, in {name}")
        least = f"The least over branches {', '.join(others)} and {last}"
        return _closed(f"{least} of the {at}, raised into each one's cone, in {name}")
    rounded = any(alpha != float(alpha) for pair in alphas for alpha in pair)
    to = f" to {'about ' if rounded else ''}{_pairs(alphas)}" if alphas else ""
    return _closed(f"The {at}, raised into its cone{to}, in {name}")


def of_infeasibility(document: Body, question: Question, by_rates: bool) -> str:
    rates = conditions(question.problem, Leeway()) if by_rates else ""
    if question.formulation == "matched":
        cause = "cannot reach the rates" if by_rates else "moves mass further than the radii allow"
        return (
            f"The objective of {_closed(_problem_name(document, question, None))} is unbounded "
            f"below{rates}: its plan {cause}, which does not show that the two balls are apart."
        )
    if by_rates:
        return f"The rates are out of reach: no distribution within both radii is{rates[1:]}."
    return "The two balls are apart: no distribution lies within both radii."


def at_odds(problem: ManyTables, alpha: Iterable[float]) -> str:
    """A table whose radius has no price, and that fixes no column, plays no part in the proof."""
    fixing = {block.home for block in (*problem.blocks, problem.label) if not block.moves}
    tables = ", ".join(str(k) for k, price in enumerate(alpha) if price or k in fixing)
    return f"The balls are apart: no distribution lies within the radii of tables {tables}."


def gap_name(metric: str) -> str:
    return (
        f"gap in the given model's {METRIC_NAMES[metric]} among positives, group 1 minus group 0,"
    )


def conditions(problem: Join | OneBall | ManyTables, leeway: Leeway) -> str:
    """The rates, and any way in which the proved problem is not quite the stated one."""
    text = ""
    if isinstance(problem, Join) and problem.fairness:
        text = ", at the rates p0 = {:.6g} and p1 = {:.6g}".format(*problem.fairness.rates)
        if moved := abs(problem.rates[1] - Fraction(problem.fairness.rates[1])):
            text += f" (p1 moved by {float(moved):.0e} to make their sum possible)"
        if leeway.rate_error:
            text += f", {missed(leeway.rate_error)}"
    if leeway.enlargement:
        text += f", {enlarged(leeway.enlargement)}, or by {float(GROWTH):g} of itself if less"
    return text


def enlarged(enlargement: float) -> str:
    return f"with each of the radii enlarged by {_rounded(enlargement, '.1e', up=True)}"


def missed(rate_error: float) -> str:
    return f"each met to within {_rounded(rate_error, '.1e', up=True)}"


def interval(lower: float, upper: float) -> str:
    return f"[{_rounded(lower, '.9g', up=False)}, {_rounded(upper, '.9g', up=True)}]"


def _rounded(value: float, form: str, *, up: bool) -> str:
    with decimal.localcontext(rounding=decimal.ROUND_CEILING if up else decimal.ROUND_FLOOR):
        return format(decimal.Decimal(value), form)


def _problem_name(document: Body, question: Question, branch: str | None) -> str:
    """Such as "the relaxed join, problem (5), in branch A"."""
    join, formulation = question.problem, question.formulation
    if isinstance(join, OneBall):
        return f"the one-ball {document['problem']['loss']} problem"
    name = f"the {formulation} join, {PAPER[formulation]}"
    if isinstance(join, ManyTables):
        count = len(join.tables)
        name = f"the exact join of {count} table{'s' * (count > 1)}"
    elif join.fairness:
        sided = "two-sided" if len(join.weights) == 2 else "one-sided"
        number = ", problem (15)," if join.plan else ""
        eta = join.fairness.factors[0]
        name = f"the {formulation} {sided} fair problem{number} with eta = {eta:g}"
    if isinstance(join, Join) and join.plan:
        name += f", on each row's {join.plan.k} nearest" if join.plan.k else ", on the given plan"
    loss = dict(document["problem"].get("loss", {"name": "logistic"}))
    loss_name = loss.pop("name") + "".join(f"({float(value):g})" for value in loss.values())
    traits = {
        f"the {loss_name} loss": loss_name != "logistic",
        f"the penalty l1 = {join.l1:g}": join.l1,
        f"the penalty l2 = {join.l2:g}": join.l2,
        "its constraints": len(join.limits.matrix) and question.task is None,
        "its support": isinstance(join, Join) and join.domain.limited,
    }
    if found := [trait for trait, holds in traits.items() if holds]:
        name += f", with {' and '.join(found)}"
    return name + (f", in branch {branch}" if branch else "")


def _pairs(alphas: Iterable[Iterable[Any]]) -> str:
    """With every digit: on the cone's boundary an "exact" cost varies as the root of a change."""
    pairs = (", ".join(repr(float(a)).removesuffix(".0") for a in pair) for pair in alphas)
    return " and ".join(f"({pair})" for pair in pairs)


def _closed(text: str) -> str:
    """The text with its last apposition closed."""
    return f"{text}," if ", " in text else text

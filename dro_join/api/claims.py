"""Saying in words what a bound is a bound on."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dro_join.api.question import Question
from dro_join.digits import up
from dro_join.evidence.witness import Side
from dro_join.problem.formulations import Matched
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem
from dro_join.problem.sparse import SparseProblem

PAPER = {"exact": "problem (1)", "relaxed": "problem (5)", "matched": "problem (9)"}
METRIC_NAMES = {
    "log_probability": "mean log-probability",
    "true_positive_rate": "true-positive rate",
}


def problem_name(question: Question, branch: str | None = None) -> str:
    """Such as "the relaxed join, problem (5), in branch A"."""
    problem, formulation = question.problem, question.formulation
    if isinstance(problem, SparseProblem):
        return f"the one-ball {problem.loss} problem"
    name = f"the {formulation} join, {PAPER[formulation.name]}"
    if isinstance(problem, FairProblem):
        sided = "two-sided" if problem.two_sided else "one-sided"
        number = ", problem (15)," if isinstance(formulation, Matched) else ""
        name = f"the {formulation} {sided} fair problem{number} with eta = {problem.eta:g}"
    if isinstance(formulation, Matched):
        nearest = f"each row's {formulation.k} nearest"
        name += f", on {nearest if formulation.plan is None else 'the given plan'}"
    traits = {
        f"the {problem.loss} loss": problem.loss.name != "logistic",
        f"the penalty l1 = {problem.l1:g}": problem.l1,
        f"the penalty l2 = {problem.l2:g}": problem.l2,
        "its constraints": problem.constraints and question.task is None,
        "its support": problem.support,
    }
    if found := [trait for trait, holds in traits.items() if holds]:
        name += f", with {' and '.join(found)}"
    return name + (f", in branch {branch}" if branch else "")


def subject(question: Question, branch: str | None, model: Model, sides: Sequence[Side]) -> str:
    """The quantity that a solution's bounds hold."""
    task, name = question.task, problem_name(question, branch)
    if task is None:
        return f"the optimum of {name}"
    if question.audited:
        extreme = "largest" if task.sign > 0 else "negative of the smallest"
        return f"the {extreme} {gap_name(task.metric)} within both radii"
    if task.alpha is None:
        return f"the given model's objective at its best alpha in {name}"
    at = f"the given alpha = {_pairs(task.alpha)}"
    if question.in_cone(model):
        return f"the given model's objective at {at} in {name}"
    if question.branches and not branch:  # raising α can make a tie, where other branches apply
        *others, last = question.branches
        where = f"the least over branches {', '.join(others)} and {last} of " if others else ""
        own = "each one's" if others else f"branch {last}'s"
        name = name if others else problem_name(question, last)
        return f"{where}the given model's objective at {at}, raised into {own} cone, in {name}"
    to = ""
    with contextlib.suppress(ArithmeticError):  # then neither bound is finite
        raised = question.alphas(branch, model, sides)
        rounded = any(alpha != float(alpha) for pair in raised for alpha in pair)
        to = f" to {'about ' * rounded}{_pairs(np.array(raised, dtype=float))}"
    return f"the given model's objective at {at}, raised into its cone{to}, in {name}"


def _pairs(alphas: Iterable[Any]) -> str:
    """With every digit: on the cone's boundary an "exact" cost varies as the root of a change."""
    pairs = (", ".join(repr(float(a)).removesuffix(".0") for a in np.ravel(p)) for p in alphas)
    return " and ".join(f"({pair})" for pair in pairs)


def gap_name(metric: str) -> str:
    return (
        f"gap in the given model's {METRIC_NAMES[metric]} among positives, group 1 minus group 0,"
    )


def conditions(question: Question, enlargement: float) -> str:
    """The rates, and any way in which the proved problem is not quite the stated one."""
    problem, text = question.problem, ""
    if isinstance(problem, FairProblem) and problem.rates is not None:
        text = ", at the rates p0 = {:.6g} and p1 = {:.6g}".format(*problem.rates)
        if question.rate_change:
            text += f" (p1 moved by {question.rate_change:.0e} to make their sum possible)"
    return text + (f", {enlarged(enlargement)}" if enlargement else "")


def enlarged(enlargement: float) -> str:
    return f"with both radii enlarged by {up(enlargement, '.1e')}"


def clause(text: str) -> str:
    """The text with its last apposition closed, ready for a verb."""
    return text + "," * (", " in text)

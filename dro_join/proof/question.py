"""What an answer is an answer to, and the bounds that its evidence proves."""

import contextlib
import itertools
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import one_ball
from .arithmetic import Array, Interval, rational, require
from .cone import Alpha, alpha_set
from .evidence import read_model, read_prices
from .leeway import Leeway
from .losses import LogisticBounds
from .lower import OVERSPENT, Lower, dual_bound, given_lower_bound, lower_bound
from .many.lower import TupleWitness, adversary, given_bound
from .many.statement import ManyTables
from .many.upper import objective
from .one_ball import BallDual, OneBall
from .reading import Body, array, entry, insist, items, number, only, optional, word
from .statement import Groups, Join
from .upper import Upper, allows, penalty, upper_bound

METRICS = ("log_probability", "true_positive_rate")
NOT_ALLOWED = "its model is not one that the problem allows"


class Task(NamedTuple):
    """A given model's objective, at each side's ``alpha`` if any; or one ``sign`` of an audit."""

    metric: str
    sign: int
    alpha: tuple[tuple[Any, ...], ...] | None


@dataclass(frozen=True, eq=False)
class Question:
    """A formulation's optimum or, with a ``task``, a given model's objective.

    For an audit, ``problem`` has the audit's weights and loss.
    """

    problem: Join | OneBall | ManyTables
    formulation: str
    task: Task | None = None

    @staticmethod
    def of(problem: Join | OneBall | ManyTables, formulation: str, answer: Body) -> "Question":
        body = optional(answer, "task")
        if body is None:
            return Question(problem, formulation)
        insist(not isinstance(problem, OneBall), "a one-ball problem has no task")
        assert not isinstance(problem, OneBall)
        only(body, Task._fields)
        metric, sign = word(body, "metric", ("loss", *METRICS)), number(body, "sign")
        alpha = None
        if optional(body, "alpha") is not None:
            sides = len(problem.weights) if isinstance(problem, Join) else 1
            alpha = tuple(map(tuple, array(body, "alpha", sides, len(problem.tables)).tolist()))
        if metric == "loss":
            insist(sign == 1, "its task has a sign that only an audit can")
            return Question(problem, formulation, Task(metric, 1, alpha))
        insist(isinstance(problem, Join), "only two tables have an audit")
        assert isinstance(problem, Join)
        fits = problem.fairness and formulation == "exact" and abs(sign) == 1 and alpha is None
        insist(bool(fits), "its task does not fit its problem and formulation")
        assert problem.fairness is not None
        audit = replace(
            problem,
            fairness=Groups(problem.fairness.rates, 0, (sign,), problem.fairness.use_group),
            loss=problem.loss if metric == "log_probability" else None,
            l1=0.0,
            l2=0.0,
        )
        return Question(audit, formulation, Task(metric, int(sign), None))

    @property
    def join(self) -> Join:
        assert isinstance(self.problem, Join)
        return self.problem

    @property
    def branches(self) -> list[str]:
        """The orderings of α, a letter for each side, whose least value is the formulation's."""
        if self.formulation == "exact":
            return []
        letters = ["AP"] * len(self.join.weights)
        if self.task and self.task.alpha:
            letters = ["A" if a < p else "P" if p < a else "AP" for a, p in self.task.alpha]
        return ["".join(name) for name in itertools.product(*letters)]

    @property
    def over_the_set(self) -> bool:
        """Whether it is a supremum over distributions, which says nothing if none exists."""
        return self.task is not None and self.task.alpha is None and self.formulation == "exact"

    def placements(self, branch: str | None) -> list[str]:
        return list(branch) if branch else ["exact"] * len(self.join.weights)

    def theta(self, answer: Body) -> Array:
        if isinstance(self.problem, OneBall):
            return read_model(answer, self.problem.x.shape[1])
        return read_model(answer, len(self.problem.free) - 1)

    def alphas(self, answer: Body, branch: str | None) -> list[Alpha]:
        """Each side's α, within its cone and ordering: the task's, or else the evidence's."""
        join, theta, found = self.join, self.theta(answer), []
        sides = items(answer, "sides", len(join.weights))
        for s, placement in enumerate(self.placements(branch)):
            cone = alpha_set(join, theta, s, placement, inside=True)
            own = array(sides[s], "alpha", 2).tolist()
            if self.task and self.task.alpha:
                found.append(cone.claimed(self.task.alpha[s], own))
            else:
                found.append(cone.raised(own))
        return found

    def upper(self, answer: Body, branch: str | None) -> Upper:
        """The bound that the answer's model and sides prove; ∞ if none."""
        try:
            theta, sides = self.theta(answer), items(answer, "sides")
            if isinstance(self.problem, OneBall):
                require(self.problem.intercept or theta[0] == 0, NOT_ALLOWED)
                require(len(sides) <= 1, "one ball has one side")
                alpha = float(array(sides[0], "alpha", 2)[1]) if sides else None
                return Upper(one_ball.objective(self.problem, theta, alpha, both=False)[1])
            require(self.task is not None or allows(self.problem, theta), NOT_ALLOWED)
            if isinstance(self.problem, ManyTables):
                return self._many_tables_upper(self.problem, answer)
            alphas, prices = self.alphas(answer, branch), [read_prices(self.join, s) for s in sides]
            return upper_bound(self.join, self.placements(branch), theta, alphas, prices)
        except ArithmeticError as error:
            return Upper(cause=str(error))

    def lower(self, answer: Body, branch: str | None, leeway: Leeway) -> Lower:
        """The bound that the answer's witness and hints prove; −∞ if none."""
        try:
            entry(answer, "witness")
            if isinstance(self.problem, OneBall):
                return _one_ball_lower(self.problem, answer)
            if isinstance(self.problem, ManyTables):
                return self._many_tables_lower(self.problem, answer)
            join, placements = self.join, self.placements(branch)
            if self.task is None:
                return lower_bound(join, placements, answer, leeway)
            alphas = self.alphas(answer, branch) if self.task.alpha else None
            return given_lower_bound(join, placements, answer, leeway, self.theta(answer), alphas)
        except ArithmeticError as error:
            return Lower(cause=str(error))

    def _many_tables_upper(self, problem: ManyTables, answer: Body) -> Upper:
        theta, (side,) = self.theta(answer), items(answer, "sides", 1)
        own = array(side, "alpha", len(problem.tables)).tolist()
        alpha = problem.raised(theta, self.task.alpha[0] if self.task and self.task.alpha else own)
        value = objective(problem, theta, alpha, side) + penalty(problem, theta)
        return Upper(float(Interval.of(value).hi), (alpha,))

    def _many_tables_lower(self, problem: ManyTables, answer: Body) -> Lower:
        atoms, theta = adversary(problem, answer), self.theta(answer)
        if self.task is None:
            require(min(atoms.spare) >= 0, OVERSPENT)
            return dual_bound(partial(TupleWitness, problem, atoms, answer), answer, ())
        alpha = problem.raised(theta, self.task.alpha[0]) if self.task.alpha else None
        value = given_bound(problem, atoms, theta, alpha, entry(answer, "hints"))
        return Lower(float(Interval.of(value).lo))


def _one_ball_lower(ball: OneBall, answer: Body) -> Lower:
    """The dual's value; 0 is always a bound too."""
    witness = answer["witness"]
    for key in ("slopes", "flips"):
        array(witness, key, len(ball.y))
    try:
        hints = entry(answer, "hints")
        return Lower(max(BallDual(ball, witness, hints).bound(number(hints, "scale")), 0.0))
    except ArithmeticError as error:
        return Lower(0.0, str(error))


def zero_model_bound(join: Join | ManyTables, side: Body) -> float:
    """An upper bound on the zero model's objective, with the logistic loss and every c = 1.

    It bounds log 2, the loss of any distribution within both radii. So if it is negative there is
    none. At θ = 0 the branch that α falls in has the exact pair cost, in any norm. For many
    tables the loss is 0 instead.
    """
    with contextlib.suppress(ArithmeticError):
        if isinstance(join, ManyTables):
            given = array(side, "alpha", len(join.tables))
            require(given >= 0)
            return float(Interval.of(objective(join, None, [*map(rational, given)], side)).hi)
        # Real labels can stay where they are, so which distributions exist does not depend on them.
        kappas = (join.kappas[0], math.inf) if join.real_label else join.kappas
        fairness = join.fairness and join.fairness._replace(factors=(0.0,))
        join = replace(join, loss=LogisticBounds(), kappas=kappas, fairness=fairness)
        theta, prices = np.zeros(len(join.free)), read_prices(join, side)
        branch = "A" if prices.alpha[0] <= prices.alpha[1] else "P"
        alpha = alpha_set(join, theta, 0, branch, inside=True).raised(prices.alpha)
        return upper_bound(join, [branch], theta, [alpha], [prices]).value
    return math.inf

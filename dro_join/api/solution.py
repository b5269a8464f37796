"""What a solve returns: a model, two bounds, and the evidence for each."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dro_join import proof
from dro_join.api import documents
from dro_join.api.adversary.table import Distribution, distribution
from dro_join.api.gradient import Gradient, gradient
from dro_join.arrays import Array, dual_exponent, norm
from dro_join.digits import interval, up
from dro_join.display import html_table, shortened
from dro_join.evidence.witness import Hints, Side, SparseWitness, Task, Witness
from dro_join.problem.balls import AnyJoin
from dro_join.problem.documents import encode_problem
from dro_join.problem.formulations import Formulation
from dro_join.problem.many.balls import slack_of
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.problem.problems import Problem
from dro_join.problem.sparse import SparseProblem
from dro_join.proof.claims import enlarged, missed
from dro_join.proof.verdict import loss_bound
from dro_join.solvers.status import Stage, Status


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """A model with bounds ``lower`` ≤ optimum ≤ ``upper`` that ``dj.verify`` can prove again.

    Attributes
    ----------
    problem, formulation
        What was solved. A fair problem has its rates filled in.
    model
        The best model found.
    lower, upper
        Proved bounds on the optimum or, with a ``task``, on the given model's objective.
    status, tol
        ``optimal`` exactly if upper − lower ≤ tol·max(1, ``abs(upper)``); else why the solve ended.
    solver, stages
        The solver asked for; and those that ran, in order, with which of them gave each bound.
    sides
        The evidence for the upper bound: α, γ and β′, for each sign of η.
    witness
        The evidence for the lower bound, for each side. None if the branches hold it.
    hints
        What the checker needs besides the witness. They are found again if the witness is replaced.
    branch, branches
        Within a branch, its name. Otherwise each branch's own solution, by name; the model and the
        sides are then the best branch's.
    task
        None unless the model was given.
    history
        Columns with an entry for each step, whose bounds end at ``lower`` and ``upper``.
    seconds
        The time taken.
    versions
        Of the libraries that wrote the file, if this was loaded from one.
    """

    problem: AnyJoin | SparseProblem
    formulation: Formulation
    model: Model
    lower: float
    upper: float
    status: Status
    tol: float
    solver: str
    sides: tuple[Side, ...] = ()
    witness: tuple[Witness, ...] | SparseWitness | None = None
    hints: Hints | None = None
    branch: str | None = None
    branches: Mapping[str, Solution] = field(default_factory=dict)
    task: Task | None = None
    history: Mapping[str, Array] = field(default_factory=dict)
    stages: tuple[Stage, ...] = ()
    seconds: float = 0.0
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def value(self) -> float:
        """The upper bound, which the model attains or betters."""
        return self.upper

    @property
    def gap(self) -> float:
        """``upper`` − ``lower``."""
        return self.upper - self.lower

    @property
    def interrupted(self) -> bool:
        """Whether the solve got Ctrl-C. ``status`` says so only if that left the gap open."""
        return any(stage.name == Status.INTERRUPTED for stage in self.stages)

    @property
    def rates(self) -> tuple[float, float] | None:
        """(p₀, p₁) of a fair problem."""
        return getattr(self.problem, "rates", None)

    @cached_property
    def slack(self) -> float | None:
        """r_A + r_P less W or, for "matched", less its own plan's mean distance.

        For many tables it is the radii's sum less the least that would do, in their proportions.
        """
        problem = self.problem
        if isinstance(problem, MultiJoinProblem):
            return slack_of(problem)
        if not isinstance(problem, Problem):
            return None
        return sum(problem.radii) - problem.rows.mean_distance(problem.own_plan(self.formulation))

    @property
    def prices(self) -> tuple[float, ...]:
        """α, for each table: the slope of the value in each radius, or at a kink a supergradient.

        A two-sided problem's are the mean of its sides', by their weights. One ball has α_A = 0.
        """
        if isinstance(self.problem, SparseProblem) and not self.sides:  # the squared loss
            theta, problem = self.model.theta, self.problem
            root = math.sqrt(max(self.upper - problem.l1 * np.abs(theta).sum(), 0.0))
            return 0.0, 2 * root * float(norm(theta, dual_exponent(problem.norm)))
        best = min(self.branches.values(), key=lambda part: part.upper, default=self)
        weights = (
            [part.weight for part in best.witness] if isinstance(best.witness, tuple) else None
        )
        return tuple(
            np.average([side.alpha for side in self.sides], axis=0, weights=weights).tolist()
        )

    @cached_property
    def enlargement(self) -> float:
        """The most by which a radius had to grow for the proof; 0 except at zero slack."""
        return self._largest_hint("enlargement")

    @cached_property
    def rate_error(self) -> float:
        """The most by which the proof lets a fair problem's rates be missed; usually 0."""
        return self._largest_hint("rate_error")

    def _largest_hint(self, key: str) -> float:
        document = self.document()
        answers = [document, *document["branches"].values()]
        return max(float(answer["hints"].get(key, 0.0)) for answer in answers)

    @cached_property
    def loss_bound(self) -> float:
        """A bound on the model's true worst-case loss, plus any penalty.

        It is ``upper`` for "exact", and upper + 2·min(α)·max dᵢⱼ for "relaxed" (Theorem 3.5). It is
        infinite for "matched" and for an audit's end, whose values do not bound the loss.
        """
        if self.formulation.name == "relaxed":
            return loss_bound(self.document())
        audited = self.task is not None and self.task.metric != "loss"
        return self.upper if self.formulation.name == "exact" and not audited else math.inf

    @cached_property
    def distribution(self) -> Distribution:
        """A weighted table within both radii, from ``dj.worst_case`` or an "exact" solve.

        For the first it is the model's worst distribution. For the second it is the least
        favourable one: no model has a loss on it below the optimum, to within the tolerance.
        """
        return distribution(self)

    def gradient(self, *, hold: str = "radii") -> Gradient:
        """The derivative of the value in every cell of both tables, read from the witness.

        At a tie, where the value has a kink, it is one of the slopes there.

        Parameters
        ----------
        hold : {"radii", "slack"}
            What stays fixed as the rows move. With "slack" the radii follow, as ``with_slack``
            would set them. A fair problem's rates and the pairs of "matched" are always held.

        Returns
        -------
        Gradient
            ``auxiliary_x``, ``auxiliary_a`` and ``labeled_x``, in the rows' given order.
        """
        return gradient(self, hold)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the problem: ``dj.digest(problem)``."""
        return proof.digest(encode_problem(self.problem))

    def document(self) -> dict[str, Any]:
        """What ``proof.check`` reads and ``dj.save`` writes, with arrays for the file's lists."""
        return documents.of_solution(self)

    def caveat(self) -> str:
        """What the value does not promise; empty for "exact"."""
        if self.formulation.name == "relaxed":
            return (
                "The value is a relaxation, not a guarantee on the loss. For the model's true "
                "worst-case loss, call dj.worst_case(problem, solution.model) or run dro-join "
                f"worst-case. Theorem 3.5 only bounds it by {up(self.loss_bound, '.6g')}."
            )
        if self.formulation.name == "matched":
            return "The value is a heuristic: it bounds the worst-case loss from neither side."
        return ""

    def __repr__(self) -> str:
        lines = [f"Solution({self._title()}, {self.solver}): {self._bounds()}"]
        lines += [f"  branch {name}: {part._bounds()}" for name, part in self.branches.items()]
        return "\n".join(lines + [f"  {note}" for note in self._notes()])

    def _repr_html_(self) -> str:
        rows = {"solver": self.solver, "bounds": self._bounds()}
        rows |= {f"branch {name}": part._bounds() for name, part in self.branches.items()}
        rows["theta"] = shortened([f"{entry:.4g}" for entry in self.model.theta])
        rows["intercept"] = f"{self.model.intercept:.4g}"
        return html_table(f"Solution: {self._title()}", rows, self._notes())

    def _title(self) -> str:
        title = self.formulation.name + (f", branch {self.branch}" if self.branch else "")
        if self.task is None:
            return title
        if self.task.metric != "loss":
            return f"{title}, {'high' if self.task.sign > 0 else 'negated low'} end of an audit"
        return title + (", model given" if self.task.alpha is None else ", model and alpha given")

    def _bounds(self) -> str:
        return f"{self.status}, {interval(self.lower, self.upper)}, gap {self.gap:.1e}"

    def _notes(self) -> list[str]:
        notes = []
        if isinstance(self.problem, MultiJoinProblem):  # its slack would take a solve to find
            prices = [f"{alpha:.4g}" for side in self.sides for alpha in side.alpha]
            notes += [
                f"features: {shortened(self.problem.features)}",
                f"prices: {shortened(prices)}",
            ]
        elif self.slack is not None:
            matched = self.formulation.name == "matched"
            origin = "the matched pairs' mean distance" if matched else "W"
            notes.append(f"slack: {self.slack:.4g}, by which the radii's sum exceeds {origin}")
        if self.rates is not None:
            within = f", {missed(self.rate_error)}" if self.rate_error else ""
            notes.append("rates: p0 = {:.6g}, p1 = {:.6g}".format(*self.rates) + within)
        notes += [f"Proved {enlarged(self.enlargement)}."] if self.enlargement else []
        notes += [note for note in [self.caveat()] if note]
        return [*notes, f"problem {self.digest[:16]}"]

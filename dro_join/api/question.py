"""What a solution is an answer to, and the bounds that the checker finds for its evidence."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from dro_join.api import statements
from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.evidence.witness import Side, SparseWitness, Task
from dro_join.problem.formulations import Exact, Formulation
from dro_join.problem.model import Model, as_model
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.sparse import SparseProblem
from dro_join.proof import one_ball
from dro_join.proof.arithmetic import rational, require
from dro_join.proof.cone import Alpha, AlphaSet, alpha_set
from dro_join.proof.lower import Lower, given_lower_bound, lower_bound
from dro_join.proof.statement import Join
from dro_join.proof.upper import Upper, upper_bound

# Stated bounds lie this far outside the proved ones, so that they verify on a machine whose BLAS
# sums in another order. The second is for the cancellation in α·r − α·W at zero slack.
MARGIN, PRICE_MARGIN = 2e-10, 2.0**-49
# The most by which radii may grow, as a share of the problem's lengths: some 10⁴ roundings. It
# limits how far a claim may be from the stated problem, and decides no bound's truth.
ENLARGEMENT, LENGTH_RATIO = 1e-11, 1e3


@dataclass(frozen=True, eq=False)
class Question:
    """A formulation's optimum or, with a ``task``, a given model's objective."""

    problem: Problem | SparseProblem
    formulation: Formulation
    task: Task | None = None
    _cones: dict[tuple[bytes, int, str], AlphaSet] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if isinstance(self.problem, FairProblem) and self.problem.rates is None:
            raise InputError("A fair solution must state its rates. Solve the problem again.")
        if getattr(self.problem, "support", None) and not isinstance(self.formulation, Exact):
            raise InputError(f"'{self.formulation}' is not defined on a support. Use 'exact'.")

    @cached_property
    def join(self) -> Join:
        assert isinstance(self.problem, Problem)
        return statements.join_of(self.problem, self.formulation, self.task)

    @cached_property
    def ball(self) -> one_ball.OneBall:
        assert isinstance(self.problem, SparseProblem)
        return statements.one_ball_of(self.problem)

    @property
    def audited(self) -> bool:
        return self.task is not None and self.task.metric != "loss"

    @property
    def side_count(self) -> int:
        return 2 if getattr(self.problem, "two_sided", False) and not self.audited else 1

    @property
    def branches(self) -> list[str]:
        """The orderings of α whose least value is the formulation's; none for "exact"."""
        if isinstance(self.formulation, Exact):
            return []
        letters = ["AP"] * self.side_count
        if self.task is not None and self.task.alpha is not None:
            letters = ["A" * (a <= p) + "P" * (p <= a) for a, p in self.task.alpha]
        return ["".join(name) for name in itertools.product(*letters)]

    @property
    def rate_change(self) -> float:
        """How far the checker moves p₁ to make the rates' sum possible."""
        try:
            assert self.join.fairness is not None
            return float(abs(self.join.rates[1] - rational(self.join.fairness.rates[1])))
        except ArithmeticError:
            return 0.0

    def in_cone(self, model: Model) -> bool:
        """Whether the task's α needs no raising."""
        assert self.task is not None
        try:
            given = self.task.alpha or ()
            cones = [self._cone(model, s, "exact") for s in range(len(given))]
            return all(_same(cone.raised(a), a) for cone, a in zip(cones, given, strict=True))
        except ArithmeticError:
            return False

    def placements(self, branch: str | None) -> list[str]:
        return list(branch) if branch else ["exact"] * self.side_count

    def upper(self, branch: str | None, model: Model, sides: Sequence[Side]) -> Upper:
        theta = self.theta(model)
        if isinstance(self.problem, SparseProblem):
            if model.intercept and not self.problem.fit_intercept:
                return Upper(math.inf)
            alpha = float(sides[0].alpha[1]) if sides else None
            return Upper(one_ball.objective(self.ball, theta, alpha, both=False)[1])
        try:
            prices = [statements.prices_of(side) for side in self.priced(branch, model, sides)]
            given = self.task is not None
            return upper_bound(self.join, self.placements(branch), theta, prices, given=given)
        except ArithmeticError:
            return Upper(math.inf)

    def lower(
        self, branch: str | None, model: Model, sides: Sequence[Side], witness: Any, enough: float
    ) -> Lower:
        """The bound for the stated radii, unless it is not ``enough`` and larger radii's is."""
        if isinstance(self.problem, SparseProblem):
            if not isinstance(witness, SparseWitness):
                return Lower()
            return Lower(one_ball.optimum_below(self.ball, witness.slopes, witness.flips, enough))
        stated = self._lower(branch, model, sides, witness, 0.0)
        if stated.value >= enough:
            return stated
        enlarged = self._lower(branch, model, sides, witness, self._allowance())
        helps = enlarged.value >= min(enough, stated.value + 1e4 * MARGIN)
        return enlarged if helps and enlarged.value > stated.value else stated

    def priced(self, branch: str | None, model: Model, sides: Sequence[Side]) -> list[Side]:
        """The sides, at the task's own α, which the checker raises into its cone if need be.

        An "exact" cost has a square-root singularity on the cone's boundary. So there, if α must be
        raised, the claim is about the side's own, which may be higher only by rounding.
        """
        if self.task is None or self.task.alpha is None:
            return list(sides)
        require(len(sides) == len(self.task.alpha) == self.side_count)
        priced = []
        for s, (side, given) in enumerate(zip(sides, self.task.alpha, strict=True)):
            cone = self._cone(model, s, self.placements(branch)[s])
            raised = np.array(cone.raised(given), dtype=float)
            require(np.shape(side.alpha) == (2,))
            require(abs(side.alpha - raised) <= 1e-9 * raised.sum())
            own = branch is None and not _same(cone.raised(given), given)
            priced.append(side if own else replace(side, alpha=given))
        return priced

    def alphas(self, branch: str | None, model: Model, sides: Sequence[Side]) -> list[Alpha]:
        """The α of each side at which both bounds on a given α are proved."""
        return [
            self._cone(model, s, self.placements(branch)[s]).raised(side.alpha)
            for s, side in enumerate(self.priced(branch, model, sides))
        ]

    def stated(self, lower: float, upper: Upper, enlargement: float) -> tuple[float, float]:
        """Proved bounds, moved outward by the margin."""
        value, radii = upper.enlarged(enlargement), getattr(self.problem, "radii", (0.0, 0.0))
        spent = max((np.dot(np.array(a, dtype=float), radii) for a in upper.alphas), default=0.0)
        margin = float(PRICE_MARGIN * spent)
        return (
            lower - MARGIN * max(1.0, abs(lower)),
            value + MARGIN * max(1.0, abs(value)) + margin,
        )

    def theta(self, model: Model) -> Array:
        return statements.theta_of(as_model(model, self.problem.columns))

    def _cone(self, model: Model, side: int, placement: str) -> AlphaSet:
        theta = self.theta(model)
        key = theta.tobytes(), side, placement
        if key not in self._cones:
            self._cones[key] = alpha_set(self.join, theta, side, placement, inside=True)
        return self._cones[key]

    def _lower(
        self, branch: str | None, model: Model, sides: Sequence[Side], witness: Any, most: float
    ) -> Lower:
        placements, theta = self.placements(branch), self.theta(model)
        try:
            masses = statements.masses_of(witness)
            if self.task is None:
                return lower_bound(self.join, placements, masses, most)
            alphas = None if self.task.alpha is None else self.alphas(branch, model, sides)
            return given_lower_bound(self.join, placements, masses, most, (theta, alphas))
        except ArithmeticError:
            return Lower()

    def _allowance(self) -> float:
        """Small against the distances between rows, the radii, and the price of any flip."""
        problem = self.problem
        assert isinstance(problem, Problem)
        others = [sum(problem.radii) or math.inf, problem.labeled.kappa]
        others += [problem.auxiliary.kappa] if isinstance(problem, FairProblem) else []
        length = min(problem.rows.scale or math.inf, LENGTH_RATIO * min(others))
        return ENLARGEMENT * length if length < math.inf else 0.0


def _same(raised: Alpha, given: tuple[float, float]) -> bool:
    return raised == (rational(given[0]), rational(given[1]))

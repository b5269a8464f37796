"""A proof that a problem has no optimum."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.api import statements
from dro_join.evidence.witness import Side
from dro_join.problem.formulations import Formulation, Matched, Relaxed
from dro_join.problem.problems import FairProblem, Problem, with_same_rows
from dro_join.proof.losses import LogisticBounds
from dro_join.proof.upper import upper_bound


@dataclass(frozen=True, eq=False)
class Infeasibility:
    """Prices at which the zero model's objective is negative.

    That objective bounds the loss of every distribution within both radii, and a loss is positive,
    so there is none; in a fair problem, none with the rates. For "matched" the same prices, scaled
    up, show only that its own objective is unbounded. ``verify(proof).claim`` says which it is.

    Attributes
    ----------
    problem, formulation
        What has no optimum.
    side
        The prices α and γ, and β′ unless the plan is fixed.
    """

    problem: Problem
    formulation: Formulation
    side: Side

    def game(self) -> Any:
        """The solvers' form of the problem whose prices these are."""
        from dro_join.solvers.game.branches import compile_games

        fair = isinstance(self.problem, FairProblem)
        plain = with_same_rows(self.problem, eta=0.0, two_sided=False) if fair else self.problem
        formulation = self.formulation if isinstance(self.formulation, Matched) else Relaxed()
        return compile_games(plain, formulation)[self._branch]

    @property
    def _branch(self) -> str:
        """With θ = 0, the branch that α falls in has the exact pair cost, in any norm."""
        return "A" if self.side.alpha[0] <= self.side.alpha[1] else "P"

    def bound(self) -> float:
        """A proved upper bound on that objective, with the logistic loss and every weight 1."""
        if isinstance(self.problem, FairProblem) and self.problem.rates is None:
            return math.inf
        try:
            join = statements.join_of(self.problem, self.formulation, None)
        except ArithmeticError:
            return math.inf
        fairness = join.fairness and join.fairness._replace(factors=(0.0,))
        # Real labels can stay where they are, so which distributions exist does not depend on them.
        kappas = (join.kappas[0], math.inf) if join.real_label else join.kappas
        join = replace(join, loss=LogisticBounds(), kappas=kappas, fairness=fairness)
        theta, prices = np.zeros(len(join.free)), statements.prices_of(self.side)
        return upper_bound(join, [self._branch], theta, [prices], given=True).value

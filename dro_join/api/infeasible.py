"""A proof that a problem has no optimum."""

from dataclasses import dataclass
from typing import Any

from dro_join.errors import InfeasibleError, InputError
from dro_join.evidence.witness import Side
from dro_join.monitor import Monitor
from dro_join.problem.balls import AnyJoin, any_join, feasible_flow
from dro_join.problem.documents import arguments
from dro_join.problem.formulations import Formulation, as_formulation
from dro_join.problem.many.balls import separating_side
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.problems import FairProblem
from dro_join.problem.separation import infeasibility_document, separating_prices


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

    problem: AnyJoin
    formulation: Formulation
    side: Side

    def document(self) -> dict[str, Any]:
        """What ``proof.check`` reads and ``dj.save`` writes, with arrays for the file's lists."""
        side = {name: value for name, value in arguments(self.side).items() if name != "splits"}
        return infeasibility_document(self.problem, self.formulation, side)


def prove_infeasible(problem: AnyJoin, formulation: str | Formulation = "exact") -> Infeasibility:
    """A proof, for ``verify``, that the problem raises ``InfeasibleError`` with good reason.

    Parameters
    ----------
    problem : JoinProblem, FairProblem or MultiJoinProblem
    formulation : {"exact", "relaxed", "matched"} or Formulation

    Returns
    -------
    Infeasibility
        Prices at which the objective is negative, as no loss can be.
    """
    problem, settings = any_join(problem, "prove_infeasible"), as_formulation(formulation)
    if isinstance(problem, MultiJoinProblem):
        problem.check_request(settings)
    problem = problem.with_rates(settings) if isinstance(problem, FairProblem) else problem
    try:
        feasible_flow(problem, settings, monitor := Monitor())
    except InfeasibleError:
        if isinstance(problem, MultiJoinProblem):
            return Infeasibility(problem, settings, Side(**separating_side(problem)))
        prices = separating_prices(problem, settings, monitor)
        return Infeasibility(problem, settings, Side(**prices))
    raise InputError("The problem is feasible, so there is nothing to prove. Solve it.")

"""From a problem and a formulation to the games whose least value is the formulation's."""

import itertools

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Task
from dro_join.problem.formulations import Exact, Formulation, Matched
from dro_join.problem.losses import LOGISTIC, ZERO_ONE
from dro_join.problem.problems import FairProblem, Problem
from dro_join.solvers.game.definition import Game, Role
from dro_join.solvers.game.placements import ANYWHERE, BRANCH_A, BRANCH_P
from dro_join.solvers.game.plans import AllPlans, OnePlan, PlanSet
from dro_join.solvers.game.roles import FreeModel

# The loss behind each ``Task.metric`` of an audit.
METRIC_LOSSES = {"log_probability": LOGISTIC, "true_positive_rate": ZERO_ONE}


def compile_games(
    problem: Problem, formulation: Formulation, role: Role | None = None
) -> dict[str, Game]:
    """The games by branch, such as "A" or "AP"; "exact" has one, under the key ""."""
    role = role or FreeModel()
    task = role.task or Task()
    loss, c = METRIC_LOSSES.get(task.metric, problem.loss), _weights(problem, task)
    if isinstance(formulation, Exact):
        return {"": Game(problem, loss, c, (ANYWHERE,) * len(c), AllPlans(), role)}
    plans: PlanSet = AllPlans()
    if isinstance(formulation, Matched):
        plans = OnePlan(problem.rows.matched(formulation))
    choices = [[BRANCH_A, BRANCH_P]] * len(c)
    if role.alpha is not None:  # both branches apply where α_A = α_P
        choices = [[BRANCH_A] * int(a <= p) + [BRANCH_P] * int(p <= a) for a, p in role.alpha]
    return {
        "".join(one.name for one in placements): Game(problem, loss, c, placements, plans, role)
        for placements in itertools.product(*choices)
    }


def _weights(problem: Problem, task: Task) -> Array:
    """c, of shape (sides, 4)."""
    if not isinstance(problem, FairProblem):
        return np.ones((1, 4))
    assert problem.rates is not None
    contrast = np.array([0.0, 1 / problem.rates[0], 0.0, -1 / problem.rates[1]])
    if task.metric != "loss":
        return np.outer([task.sign], contrast)
    etas = [problem.eta, -problem.eta] if problem.two_sided else [problem.eta]
    return 1 + np.outer(etas, contrast)

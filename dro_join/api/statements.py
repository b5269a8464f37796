"""Problems and evidence as the checker's plain arrays. Nothing is computed here."""

from typing import Any

import numpy as np
from scipy import sparse

from dro_join.arrays import Array
from dro_join.evidence.witness import Side, Task, Witness
from dro_join.problem.constraints import Constraints
from dro_join.problem.formulations import Formulation, Matched
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.sparse import SparseProblem
from dro_join.proof.arithmetic import require
from dro_join.proof.losses import LOSS_BOUNDS, HuberBounds, LogisticBounds
from dro_join.proof.one_ball import OneBall
from dro_join.proof.statement import (
    Distinct,
    Domain,
    FixedPlan,
    Groups,
    Join,
    Limits,
    Masses,
    Prices,
)

DENSE_ENTRIES = 10**6  # a sparse x this small is made dense, so that the checker can centre it


def join_of(problem: Problem, formulation: Formulation, task: Task | None) -> Join:
    """The problem, with the weights and the loss of an audit if the task is one."""
    left, right, rows = problem.auxiliary, problem.labeled, problem.rows
    limits = problem.constraints or Constraints(np.zeros((0, problem.columns)), *np.zeros((2, 0)))
    audited = task is not None and task.metric != "loss"
    errors = task is not None and task.metric == "true_positive_rate"
    return Join(
        auxiliary=Distinct.merged(left.x, left.a, _weights(left), rows.auxiliary.index),
        labeled=Distinct.merged(right.x, problem.y[:, None], _weights(right), rows.labeled.index),
        radii=problem.radii,
        kappas=(left.kappa, right.kappa),
        norms=(rows.p, rows.p_a),
        loss=None if errors else LOSS_BOUNDS[problem.loss.name](**vars(problem.loss)),
        intercept=problem.fit_intercept,
        plan=_plan(problem, formulation) if isinstance(formulation, Matched) else None,
        fairness=_fairness(problem, task) if isinstance(problem, FairProblem) else None,
        l1=0.0 if audited else problem.l1,
        l2=0.0 if audited else problem.l2,
        limits=Limits(limits.A, limits.lb, limits.ub),
        domain=_domain(problem),
    )


def one_ball_of(problem: SparseProblem) -> OneBall:
    labeled, weights = problem.labeled, _weights(problem.labeled)
    x, y = labeled.x, labeled.signs() if problem.loss == "logistic" else labeled.y
    if not weights.all():
        x, y, weights = x[weights > 0], y[weights > 0], weights[weights > 0]
    if sparse.issparse(x) and x.shape[0] * x.shape[1] <= DENSE_ENTRIES:
        x = x.toarray()
    loss = {"logistic": LogisticBounds(), "huber": HuberBounds(problem.threshold)}.get(problem.loss)
    return OneBall(
        x, y, weights, problem.radius, problem.kappa, problem.norm, loss, problem.l1,
        problem.fit_intercept,
    )  # fmt: skip


def theta_of(model: Model) -> Array:
    return np.append(model.intercept, model.theta)


def prices_of(side: Side) -> Prices:
    return Prices(side.alpha, side.gamma, _doubles(side.beta), _doubles(side.splits))


def masses_of(witness: Any) -> list[Masses]:
    require(isinstance(witness, tuple | list) and all(isinstance(p, Witness) for p in witness))
    return [
        Masses(
            i=_indices(part.atoms.i),
            j=_indices(part.atoms.j),
            group=_indices(part.atoms.group),
            y=_doubles(part.atoms.y),
            mass=_doubles(part.mass),
            slope=_doubles(part.slope),
            weight=part.weight,
            move=_doubles(part.atoms.move),
            a_move=_doubles(part.atoms.a_move),
            ridge=_doubles(part.ridge),
            mu=_doubles(part.mu),
        )
        for part in witness
    ]


def _indices(values: Any) -> Array:
    """Narrower integers would wrap around in the checker's index arithmetic."""
    array = np.asarray(values)
    return array.astype(np.int64, copy=False) if array.dtype.kind == "i" else array


def _doubles(values: Any) -> Any:
    """The checker's error bounds are for double precision."""
    return None if values is None else np.asarray(values, dtype=np.float64)


def _weights(table: Any) -> Array:
    return np.ones(table.x.shape[0]) if table.weights is None else np.asarray(table.weights)


def _domain(problem: Problem) -> Domain:
    support, everywhere = problem.support, np.full(problem.columns, np.inf)
    if support is None:
        return Domain(-everywhere, everywhere, (), limited=False)
    return Domain(support.lower, support.upper, tuple(map(np.array, support.categorical)), True)


def _plan(problem: Problem, formulation: Matched) -> FixedPlan:
    """Which rows are neighbours is a definition, taken in doubles. Their weights are exact."""
    rows, given = problem.rows, formulation.plan
    pairs = rows.matched(formulation)
    if given is None:
        return FixedPlan(pairs.i * rows.n_p + pairs.j)
    used = given.data > 0
    i, j = rows.auxiliary.index[given.row[used]], rows.labeled.index[given.col[used]]
    return FixedPlan(i * rows.n_p + j, given.data[used])


def _fairness(problem: FairProblem, task: Task | None) -> Groups:
    assert problem.rates is not None
    if task is not None and task.metric != "loss":
        return Groups(problem.rates, 0, (task.sign,), problem.use_group)
    etas = (problem.eta, -problem.eta) if problem.two_sided else (problem.eta,)
    return Groups(problem.rates, 1, etas, problem.use_group)

"""The simple rivals of the join: ordinary regressions, each tuned by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from dro_join.arrays import Array
from dro_join.learn.fit.folds import folds
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.settings import Deadline
from dro_join.learn.fit.targets import ClassTarget, Target
from dro_join.problem.model import Model

# scikit-learn's C, from the strongest penalty, so that each fit starts near its answer.
STRENGTHS = (0.01, 0.1, 0.3, 1.0, 3.0, 30.0)
STUDENT_STRENGTHS = (0.01, 0.1, 1.0)
COMPLETE_STRENGTHS = (0.03, 0.3, 3.0, 30.0)

# From the indices of some labeled rows, and strengths, to a model for each strength.
Learner = Callable[[Array, Sequence[float]], Iterator[Model]]


def fit_baselines(
    sample: Sample,
    seed: int = 0,
    complete: CompleteRows | None = None,
    deadline: Deadline = Deadline(),  # noqa: B008
) -> dict[str, Model]:
    """Each baseline as a model on (x, b, a). Given ``complete`` rows, two more use them."""
    own, y, v, target = sample.own, sample.y, sample.v, sample.target
    splits, donors, every = sample.folds(5, seed), Donors.of(sample), np.arange(len(y))
    near = np.hstack([own, donors.lend(sample.x_p)])

    def tuned(learn: Learner, rows: Array, strengths: Sequence[float]) -> tuple[list[float], float]:
        """The least held-out cost, and its strength. Classes are compared by accuracy first."""
        costs = np.zeros((len(strengths), 2))
        for kept, held in splits:
            for cost, model in zip(costs, learn(kept, strengths), strict=True):
                deadline.check()
                scores = model.decision_function(rows[held])
                cost[0] += v[held] @ (y[held] * scores <= 0) * isinstance(target, ClassTarget)
                cost[1] += v[held] @ target.losses(y[held], scores)
        return min(zip(costs.tolist(), strengths, strict=True)) if splits else ([], 1.0)

    def on(rows: Array) -> Learner:
        return lambda kept, strengths: target.path(rows[kept], y[kept], v[kept], strengths)

    def best(*tables: Array) -> Model:
        found = [tuned(on(rows), rows, STRENGTHS) for rows in tables]
        k = min(range(len(tables)), key=lambda k: found[k][0])
        return target.regress(tables[k], y, v, found[k][1])

    teacher_c, auxiliary = tuned(on(own), own, STRENGTHS)[1], sample.auxiliary_rows()

    def teacher(kept: Array) -> Model:
        model = target.regress(own[kept], y[kept], v[kept], teacher_c)
        return Model(np.pad(model.theta, (0, sample.a.shape[1])), model.intercept)

    def student(kept: Array, strengths: Sequence[float]) -> Iterator[Model]:
        guessed = target.guess(teacher(kept).decision_function(auxiliary))
        rows, labels = np.vstack([auxiliary, near[kept]]), np.append(guessed, y[kept])
        return target.path(rows, labels, np.append(sample.u, v[kept]), strengths)

    models = {target.plain_name: teacher(every)}
    if sample.a.shape[1]:
        nearest = np.hstack([own, donors.lend(sample.x_p, 1)])
        models["nearest-neighbour imputation"] = best(nearest, near)
        models["regression imputation"] = best(sample.labeled_rows())
    models["self-training"] = next(student(every, [tuned(student, near, STUDENT_STRENGTHS)[1]]))
    if complete is not None:
        models["regression on the tuning rows"] = _cross_validated(target, complete, seed)
        if sample.a.shape[1]:
            models["two-stage regression"] = two_stage(sample, complete, seed)
    constant = Model(np.zeros(near.shape[1]), target.constant(0.0, y, v))
    return models | {target.constant_name: constant}


def two_stage(sample: Sample, complete: CompleteRows, seed: int) -> Model:
    """A model of y that takes from the complete rows only what the tables cannot say.

    The labeled table gives a score s(x, b), and the auxiliary table a ridge fit â(x). The complete
    rows then fit c·s(x, b) + θ₂·(a − â(x)) + offset, which has m₂ + 2 unknowns.
    """
    assert sample.imputer is not None
    target, m1, m_b = sample.target, sample.x_p.shape[1], sample.b.shape[1]
    first = target.regress(sample.own, sample.y, sample.v, 1.0)
    first = Model(first.theta / target.scale, (first.intercept - target.centre) / target.scale)
    slopes, offsets = sample.imputer.slopes[:, m_b:], sample.imputer.offsets[m_b:]
    own, a = np.hsplit(complete.rows, [m1 + m_b])
    columns = np.column_stack([first.decision_function(own), a - own[:, :m1] @ slopes - offsets])
    second = _cross_validated(target, replace(complete, rows=columns), seed)
    c, theta_2 = second.theta[0], second.theta[1:]
    return Model(
        np.concatenate([c * first.theta - np.pad(slopes @ theta_2, (0, m_b)), theta_2]),
        float(second.intercept + c * first.intercept - offsets @ theta_2),
    )


def _cross_validated(target: Target, complete: CompleteRows, seed: int) -> Model:
    """A regression on the rows, at the strength with the least held-out loss."""
    rows, y, weights = complete.rows, complete.y, complete.weights
    losses = np.zeros(len(COMPLETE_STRENGTHS))
    for kept, held in folds(target.strata(y), complete.person, 5, seed):
        models = target.path(rows[kept], y[kept], weights[kept], COMPLETE_STRENGTHS)
        scores = np.array([model.decision_function(rows[held]) for model in models])
        losses += target.losses(y[held], scores) @ weights[held]
    return target.regress(rows, y, weights, COMPLETE_STRENGTHS[int(losses.argmin())])

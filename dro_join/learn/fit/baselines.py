"""The simple rivals of the join: ordinary regressions, each tuned by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.learn.fit.folds import folds
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.regression import scores_of
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.settings import Deadline
from dro_join.learn.fit.targets import Target
from dro_join.problem.model import Model

# scikit-learn's C, from the strongest penalty, so that each fit starts near its answer.
STRENGTHS = (0.01, 0.1, 0.3, 1.0, 3.0, 30.0)
STUDENT_STRENGTHS = (0.01, 0.1, 1.0)
COMPLETE_STRENGTHS = (0.03, 0.3, 3.0, 30.0)


def fit_baselines(
    sample: Sample,
    seed: int = 0,
    complete: CompleteRows | None = None,
    deadline: Deadline = Deadline(),  # noqa: B008
) -> dict[str, Model]:
    """Each baseline as a model on (x, b, a). Given ``complete`` rows, two more use them."""
    own, y, v, target = sample.own, sample.y, sample.v, sample.target
    held, donors = sample.folds(5, seed), Donors.of(sample)
    near, auxiliary = np.hstack([own, donors.lend(sample.x_p)]), sample.auxiliary_rows()

    def least(x: Array, path: Iterator[Array], among: Sequence[float]) -> tuple[Any, float]:
        """The least held-out cost, and its strength. Classes are compared by accuracy first."""
        costs = []
        for points in path if len(held) else ():
            deadline.check()
            scores = scores_of(points, x)
            mistakes = np.vdot(v * held, y * scores <= 0) if target.classes else 0
            costs.append((mistakes, np.vdot(v * held, target.losses(y, scores))))
        return min(zip(costs, among, strict=False), default=((), 1.0))

    def tuned(x: Array) -> tuple[Any, float]:
        return least(x, target.path(x, y, v * ~held, STRENGTHS), STRENGTHS)

    def best(*tables: Array) -> Model:
        (_, c), x = min(((tuned(x), x) for x in tables), key=lambda each: each[0][0])
        return target.regress(x, y, v, c)

    def students(weights: Array, strengths: Sequence[float]) -> Iterator[Array]:
        """For each row of weights, models of both tables, with the auxiliary labels guessed."""
        teachers = next(target.path(own, y, weights, [plain_c]))
        guessed = scores_of(teachers, auxiliary[:, : own.shape[1]])
        guessed = np.where(guessed > 0, 1, -1) if target.classes else guessed
        labels = np.hstack([guessed, np.broadcast_to(y, weights.shape)])
        weights = np.hstack([np.broadcast_to(sample.u, guessed.shape), weights])
        yield from target.path(np.vstack([auxiliary, near]), labels, weights, strengths)

    plain = target.regress(own, y, v, plain_c := tuned(own)[1])
    models = {target.plain_name: replace(plain, theta=np.pad(plain.theta, (0, sample.a.shape[1])))}
    if sample.a.shape[1]:
        nearest = np.hstack([own, donors.lend(sample.x_p, 1)])
        models["nearest-neighbour imputation"] = best(nearest, near)
        models["regression imputation"] = best(sample.labeled_rows())
    _, c = least(near, students(v * ~held, STUDENT_STRENGTHS), STUDENT_STRENGTHS)
    (student,) = next(students(v[None], [c]))
    models["self-training"] = Model(student[:-1], student[-1])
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
    rows, y, w = complete.rows, complete.y, complete.weights
    held = folds(target.strata(y), complete.person, 5, seed)
    path = target.path(rows, y, w * ~held, COMPLETE_STRENGTHS) if len(held) else ()
    losses = [np.vdot(w * held, target.losses(y, scores_of(points, rows))) for points in path]
    return target.regress(rows, y, w, COMPLETE_STRENGTHS[int(np.argmin(losses or 0))])

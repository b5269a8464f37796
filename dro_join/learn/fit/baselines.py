"""The simple rivals of the join, each tuned by cross-validation on the labeled rows."""

from collections.abc import Callable, Iterable

import numpy as np

from dro_join.arrays import Array
from dro_join.learn.fit.complete import CompleteRows, cross_validated, two_stage
from dro_join.learn.fit.logistic import ridge
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.samples import Sample
from dro_join.problem.model import Model

STRENGTHS = (0.01, 0.1, 0.3, 1.0, 3.0, 30.0)  # scikit-learn's C

Learner = Callable[[Array], Model]  # from the indices of some labeled rows


def fit_baselines(
    sample: Sample, seed: int = 0, complete: CompleteRows | None = None
) -> dict[str, Model]:
    """Each baseline as a linear model on (x, a). Given ``complete`` rows, two more use them."""
    x, y, v, target = sample.x_p, sample.y, sample.v, sample.target
    splits, donors = target.folds(y, seed=seed), Donors.of(sample)
    near = donors.complete(x)

    def best(candidates: Iterable[tuple[Learner, Array]]) -> Learner:
        def loss(candidate: tuple[Learner, Array]) -> list[float]:
            learn, rows = candidate
            costs = [
                target.costs(y[test], learn(train).decision_function(rows[test]), v[test])
                for train, test in splits
            ]
            return [sum(each) for each in zip(*costs, strict=True)]

        return min(candidates, key=loss)[0]

    def tuned(*tables: Array) -> Learner:
        def learner(rows: Array, c: float) -> Learner:
            return lambda kept: target.regress(rows[kept], y[kept], v[kept], c)

        strengths = STRENGTHS if splits else (1.0,)
        return best((learner(rows, c), rows) for rows in tables for c in strengths)

    def widened(model: Model) -> Model:
        return Model(np.append(model.theta, np.zeros(sample.a.shape[1])), model.intercept)

    teacher, auxiliary = tuned(x), np.hstack([sample.x_a, sample.a])
    teachers: dict[bytes, Model] = {}

    def student(c: float) -> Learner:
        def learn(kept: Array) -> Model:
            if kept.tobytes() not in teachers:
                teachers[kept.tobytes()] = teacher(kept)
            guessed = target.guess(teachers[kept.tobytes()].decision_function(sample.x_a))
            rows, labels = np.vstack([auxiliary, near[kept]]), np.append(guessed, y[kept])
            return target.regress(rows, labels, np.append(sample.u, v[kept]), c)

        return learn

    every = np.arange(len(y))
    models = {target.plain_name: widened(teacher(every))}
    if sample.a.shape[1]:
        models["nearest-neighbour imputation"] = tuned(donors.complete(x, 1), near)(every)
        slopes, offsets = ridge(sample.x_a, sample.a, sample.u)
        models["regression imputation"] = tuned(np.hstack([x, x @ slopes + offsets]))(every)
    models["self-training"] = best((student(c), near) for c in (0.01, 0.1, 1.0))(every)
    if complete is not None:
        models["regression on the tuning rows"] = cross_validated(complete, seed)
        if sample.a.shape[1]:
            models["two-stage regression"] = two_stage(sample, complete, seed)
    return models | {target.constant_name: Model(np.zeros(near.shape[1]), target.constant(y, v))}

"""Complete rows (x, a, y), and what they add: how the label depends on a, given x."""

from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array, softplus
from dro_join.learn.fit.logistic import folds, logistic, ridge
from dro_join.learn.fit.samples import Sample
from dro_join.problem.model import Model

STRENGTHS = (0.03, 0.3, 3.0, 30.0)  # scikit-learn's C


@dataclass(frozen=True, eq=False)
class CompleteRows:
    """Encoded ``rows`` (x, a), with labels ``y`` as in a ``Sample``, and their ``weights``."""

    rows: Array
    y: Array
    weights: Array

    def subset(self, kept: Array) -> "CompleteRows":
        return CompleteRows(self.rows[kept], self.y[kept], self.weights[kept])

    def sorted(self) -> "CompleteRows":
        """The same rows, in an order that does not depend on the one given."""
        return self.subset(np.lexsort([self.weights, *self.rows.T, self.y]))


def cross_validated(complete: CompleteRows, seed: int) -> Model:
    """Logistic regression on the rows, at the strength with the least held-out log loss."""
    rows, y, weights = complete.rows, complete.y, complete.weights
    splits = folds(y, seed=seed)

    def loss(c: float) -> float:
        total = 0.0
        for kept, held in splits:
            scores = logistic(rows[kept], y[kept], weights[kept], c).decision_function(rows[held])
            total += weights[held] @ softplus(-y[held] * scores)
        return total

    return logistic(rows, y, weights, min(STRENGTHS, key=loss))


def two_stage(sample: Sample, complete: CompleteRows, seed: int) -> Model:
    """A model of y on (x, a) that takes from the complete rows only what the tables cannot say.

    The labeled table gives a score s(x), and the auxiliary table a ridge fit â(x). The complete
    rows then fit the log-odds c·s(x) + θ₂·(a − â(x)) + b, which has m₂ + 2 unknowns.
    """
    first = logistic(sample.x_p, sample.y, sample.v, 1.0)
    slopes, offsets = ridge(sample.x_a, sample.a, sample.u)
    x, a = np.hsplit(complete.rows, [sample.x_p.shape[1]])
    columns = np.column_stack([first.decision_function(x), a - x @ slopes - offsets])
    second = cross_validated(CompleteRows(columns, complete.y, complete.weights), seed)
    c, theta_2 = second.theta[0], second.theta[1:]
    return Model(
        np.concatenate([c * first.theta - slopes @ theta_2, theta_2]),
        float(second.intercept + c * first.intercept - offsets @ theta_2),
    )

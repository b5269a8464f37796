"""From certified models to scores: calibration, and one model for each of many classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from dro_join.arrays import Array, softplus
from dro_join.problem.model import Model


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Predictions use slope × the ``certified`` model's score + offset."""

    certified: Model
    slope: float
    offset: float

    @property
    def model(self) -> Model:
        theta, intercept = self.certified.theta, self.certified.intercept
        return Model(self.slope * theta, self.slope * intercept + self.offset)


@dataclass(frozen=True, eq=False)
class OneVsRest:
    """The k-th of ``models`` scores the log-odds of class k against all the others."""

    models: Sequence[Model]

    def decision_function(self, rows: Array) -> Array:
        """The scores, of shape (rows, classes)."""
        return np.column_stack([model.decision_function(rows) for model in self.models])


Scorer = Model | OneVsRest


def combined(models: Sequence[Model]) -> Scorer:
    return models[0] if len(models) == 1 else OneVsRest(tuple(models))


def likeliest(scores: Array) -> Array:
    """Each row's class, counted from 0."""
    return np.asarray(scores.argmax(axis=1) if scores.ndim > 1 else scores > 0, dtype=int)


def log_probabilities(scores: Array) -> Array:
    """log(σ(s_k) / Σ σ(s_l)) for scores of shape (rows, classes), where σ is the sigmoid."""
    return np.asarray(log_softmax(-softplus(-scores), axis=1))

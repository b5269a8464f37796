"""What differs between predicting a class and predicting a number."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import brentq

from dro_join.arrays import Array, sigmoid, softplus
from dro_join.errors import InputError
from dro_join.learn.fit import regression
from dro_join.learn.fit.scores import CONSTANTS, Scoreboard, class_scores, regression_scores
from dro_join.problem.losses import Huber, LogisticLoss, Loss, as_loss
from dro_join.problem.model import Model

FLAT = 1e-4  # scores that vary by less are a solver's rounding, not a signal
LEAST_THRESHOLD = 1e-3  # spreads; below it, Huber's whole loss nears the solver's tolerance
MAD_PER_SD = 0.6745  # the median absolute deviation of a standard normal variable


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    """The join is solved with ``loss``, for (y − centre)/scale. Its methods take y itself."""

    plain_name: ClassVar[str]  # of ``regress``, as a baseline
    loss: Loss = field(default_factory=LogisticLoss)
    centre: float = 0.0
    scale: float = 1.0

    def scaled(self, y: Array) -> Array:
        return (y - self.centre) / self.scale

    def parts(self, y: Array) -> list[Array]:
        """The labels of each problem to solve."""
        return [y]

    def regress(self, x: Array, y: Array, weights: Array, c: float) -> Model:
        return next(self.path(x, y, weights, [c]))

    def calibration(
        self, scores: Array, y: Array, weights: Array, slopes: tuple[float, float]
    ) -> tuple[float, float]:
        """The best (slope, offset) for a certified model's scores.

        slope/scale stays within ``slopes``. They are not negative, so the ranking is kept.
        """
        centred = scores - np.average(scores, weights=weights)
        spread, slope = float(np.sqrt(np.average(centred**2, weights=weights))), 0.0
        if spread > FLAT:
            rows, y_fitted, w = self._softened(centred / spread, y, weights)
            slope = self.regress(rows[:, None], y_fitted, w, 1e4).theta[0] / spread
        slope = float(np.clip(slope, *np.multiply(self.scale, slopes)))
        return slope, self.constant(*self._softened(slope * scores, y, weights))

    def _softened(self, scores: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
        return scores, y, weights

    @property
    @abstractmethod
    def constant_name(self) -> str:
        """Of the model that ignores the columns, as a baseline."""

    @abstractmethod
    def strata(self, y: Array) -> Array:
        """What folds keep the mix of."""

    @abstractmethod
    def path(
        self, x: Array, y: Array, weights: Array, strengths: Sequence[float]
    ) -> Iterator[Model]:
        """An ordinary linear model for each c, with the penalty ‖θ‖²/2c."""

    @abstractmethod
    def constant(self, scores: Array | float, y: Array, weights: Array) -> float:
        """The best number to add to the scores."""

    @abstractmethod
    def guess(self, scores: Array) -> Array:
        """The y that each score predicts."""

    @abstractmethod
    def losses(self, y: Array, scores: Array) -> Array:
        """What each row's score is judged by."""

    @abstractmethod
    def log_likelihood(self, y: Array, scores: Array, usual_y: Array, usual: Array) -> Array:
        """Of each y given its score, up to a constant, for a model that scores ``usual_y`` so."""

    @abstractmethod
    def residuals(self, y: Array, mass: Array) -> Array:
        """Each row's slope of the loss at the constant model, as a share of the largest slope."""

    @abstractmethod
    def scoreboard(
        self, scores: dict[str, Array], y: Array, weights: Array, basis: str
    ) -> Scoreboard:
        """The figures of each method, from its scores."""


@dataclass(frozen=True, kw_only=True)
class ClassTarget(Target):
    """Two classes, with y = ±1; or more, with y = 0, 1, …, each fitted against the rest."""

    plain_name: ClassVar[str] = "logistic regression"
    classes: int = 2

    def parts(self, y: Array) -> list[Array]:
        if self.classes == 2:
            return [y]
        return [np.where(y == k, 1.0, -1.0) for k in range(self.classes)]

    def _softened(self, scores: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
        """Each row in both classes, by Platt's shares, so that separable scores stay finite."""
        positives, negatives = weights[y > 0].sum(), weights[y < 0].sum()
        share = np.where(y > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        both = np.concatenate([weights * share, weights * (1 - share)])
        return np.tile(scores, 2), np.repeat([1.0, -1.0], len(y)), both

    @property
    def constant_name(self) -> str:
        return CONSTANTS[self.classes > 2]

    def strata(self, y: Array) -> Array:
        return y

    def path(
        self, x: Array, y: Array, weights: Array, strengths: Sequence[float]
    ) -> Iterator[Model]:
        return regression.path(regression.logistic_terms(y), x, weights, strengths)

    def constant(self, scores: Array | float, y: Array, weights: Array) -> float:
        """That at which the mean probability is the share of positives."""
        odds = np.log(weights[y > 0].sum() / weights[y < 0].sum())
        reach = np.abs(scores).max() + 1
        return float(
            brentq(lambda b: weights @ (sigmoid(scores + b) - (y > 0)), odds - reach, odds + reach)
        )

    def guess(self, scores: Array) -> Array:
        return np.where(scores > 0, 1, -1)

    def losses(self, y: Array, scores: Array) -> Array:
        return softplus(-y * scores)

    def log_likelihood(self, y: Array, scores: Array, usual_y: Array, usual: Array) -> Array:
        return -self.losses(y, scores)

    def residuals(self, y: Array, mass: Array) -> Array:
        """Those of the logistic loss. The hinge's are not unique, and these serve for it too."""
        return np.asarray((y > 0) - mass @ (y > 0))

    def scoreboard(
        self, scores: dict[str, Array], y: Array, weights: Array, basis: str
    ) -> Scoreboard:
        return Scoreboard(class_scores(scores, y, weights), basis)


@dataclass(frozen=True, kw_only=True)
class NumberTarget(Target):
    """A real y, in the user's units.

    If ``mean`` is set, calibration, tuning and the baselines go by the squared error, and only
    the certified solve by ``loss``. Otherwise all go by ``loss``.
    """

    plain_name: ClassVar[str] = "linear regression"
    mean: bool = False

    @classmethod
    def of(cls, loss: Any, y: Array, weights: Array) -> "NumberTarget":
        """A ``Huber`` has its threshold in the units of y; the word "huber" asks for the mean."""
        centre, scale = centre_and_spread(y, weights)
        if not isinstance(loss, Huber):
            return cls(loss=as_loss(loss), centre=centre, scale=scale, mean=loss == "huber")
        if loss.threshold < LEAST_THRESHOLD * scale:
            raise InputError(
                f"The Huber threshold {loss.threshold:g} is in the units of y, whose spread is "
                f"{scale:g}, so the loss is the absolute one in all but size. Give a threshold of "
                f"at least {LEAST_THRESHOLD:g} spreads, or the loss 'absolute'."
            )
        return cls(loss=Huber(loss.threshold / scale), centre=centre, scale=scale)

    @property
    def user_loss(self) -> Loss:
        """The loss as a function of residuals in the units of y."""
        huber = isinstance(self.loss, Huber)
        return Huber(self.loss.lipschitz * self.scale) if huber else self.loss

    @property
    def constant_name(self) -> str:
        return CONSTANTS[2]

    def strata(self, y: Array) -> Array:
        return np.zeros(len(y))

    def path(
        self, x: Array, y: Array, weights: Array, strengths: Sequence[float]
    ) -> Iterator[Model]:
        y = self.scaled(y)
        terms = (
            regression.squared_terms(y) if self.mean else regression.residual_terms(y, self.loss)
        )
        for model in regression.path(terms, x, weights, strengths):
            yield Model(self.scale * model.theta, self.centre + self.scale * model.intercept)

    def constant(self, scores: Array | float, y: Array, weights: Array) -> float:
        if self.mean:
            return float(np.average(y - scores, weights=weights))
        return self.centre + self.scale * best_constant(self.loss, self.scaled(y - scores), weights)

    def guess(self, scores: Array) -> Array:
        return scores

    def losses(self, y: Array, scores: Array) -> Array:
        return (y - scores) ** 2 if self.mean else self.user_loss.value(y - scores)

    def log_likelihood(self, y: Array, scores: Array, usual_y: Array, usual: Array) -> Array:
        """That of normal errors, of the usual size."""
        noise = centre_and_spread(usual_y - usual, np.ones(len(usual)))[1]
        return np.asarray(-(((y - scores) / noise) ** 2) / 2)

    def residuals(self, y: Array, mass: Array) -> Array:
        y = self.scaled(y)
        slopes = self.loss.derivative(y - best_constant(self.loss, y, mass))
        return np.asarray((slopes - mass @ slopes) / self.loss.lipschitz)

    def scoreboard(
        self, scores: dict[str, Array], y: Array, weights: Array, basis: str
    ) -> Scoreboard:
        losses = {method: self.losses(y, each) for method, each in scores.items()}
        basis += f" The loss is {'the squared error' if self.mean else self.user_loss}."
        return Scoreboard(regression_scores(scores, losses, y, weights), basis)


def _quantile(values: Array, weights: Array, level: float) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def centre_and_spread(y: Array, weights: Array) -> tuple[float, float]:
    """A mean and a standard deviation that a few wild values cannot move.

    The mean is that of y clipped to its quartiles; a median would be one person's value. The other
    is the scaled median absolute deviation or, if over half of y is one value, the mean one.
    """
    low, median, high = (_quantile(y, weights, level) for level in (0.25, 0.5, 0.75))
    deviation = np.abs(y - median)
    spread = _quantile(deviation, weights, 0.5) / MAD_PER_SD
    spread = spread or float(np.average(deviation, weights=weights)) or 1.0
    return float(np.average(y.clip(low, high), weights=weights)), spread


def best_constant(loss: Loss, y: Array, weights: Array) -> float:
    """The c that minimises Σ weightⱼ·f(yⱼ − c)."""
    low, high = loss.slopes
    if not loss.smooth or y.min() == y.max():
        return _quantile(y, weights, high / (high - low))
    return float(brentq(lambda c: weights @ loss.derivative(y - c), y.min(), y.max(), maxiter=1000))

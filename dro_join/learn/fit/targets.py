"""What differs between predicting a class and predicting a number."""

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
class Target:
    """The join is solved with ``loss``, for (y − centre)/scale. Its methods take y itself.

    This is for two classes, with y = ±1; or for more, with y = 0, 1, …, each against the rest.
    """

    plain_name: ClassVar[str] = "logistic regression"  # of ``regress``, as a baseline
    loss: Loss = field(default_factory=LogisticLoss)
    centre: float = 0.0
    scale: float = 1.0
    classes: int = 2  # 0 for a number

    @property
    def constant_name(self) -> str:
        """Of the model that ignores the columns, as a baseline."""
        return CONSTANTS[min(self.classes, 3)]

    def scaled(self, y: Array) -> Array:
        return (y - self.centre) / self.scale

    def parts(self, y: Array) -> list[Array]:
        """The labels of each problem to solve."""
        many = self.classes > 2
        return [np.where(y == k, 1.0, -1.0) for k in range(self.classes)] if many else [y]

    def strata(self, y: Array) -> Array:
        """What folds keep the mix of."""
        return y if self.classes else np.zeros(len(y))

    def path(self, x: Array, y: Array, w: Array, strengths: Sequence[float]) -> Iterator[Array]:
        """Ordinary linear models, as ``regression.path`` gives them, in the units of y."""
        for points in regression.path(self._terms(self.scaled(y)), x, w, strengths):
            yield self.scale * points + np.append(np.zeros(x.shape[1]), self.centre)

    def regress(self, x: Array, y: Array, weights: Array, c: float) -> Model:
        (point,) = next(self.path(x, y, weights[None], [c]))
        return Model(point[:-1], point[-1])

    def calibration(
        self, scores: Array, y: Array, weights: Array, slopes: tuple[float, float]
    ) -> tuple[float, float]:
        """The best (slope, offset) for a certified model's scores.

        slope/scale stays within ``slopes``. They are not negative, so the ranking is kept.
        """
        if self.classes:  # each row in both, by Platt's shares, so separable scores stay finite
            positives, negatives = weights[y > 0].sum(), weights[y < 0].sum()
            share = np.where(y > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
            scores, y = np.tile(scores, 2), np.repeat([1.0, -1.0], len(y))
            weights = np.append(weights * share, weights * (1 - share))
        centred = scores - np.average(scores, weights=weights)
        spread, slope = float(np.sqrt(np.average(centred**2, weights=weights))), 0.0
        if spread > FLAT:
            slope = self.regress(centred[:, None] / spread, y, weights, 1e4).theta[0] / spread
        slope = float(np.clip(slope, *np.multiply(self.scale, slopes)))
        return slope, self.constant(slope * scores, y, weights)

    def _terms(self, y: Array) -> regression.Terms:
        return regression.logistic_terms(y)

    def constant(self, scores: Array | float, y: Array, weights: Array) -> float:
        """The best number to add to the scores: the mean probability is then that of the labels."""
        odds = np.log(weights[y > 0].sum() / weights[y < 0].sum())
        reach = np.abs(scores).max() + 1
        return float(
            brentq(lambda b: weights @ (sigmoid(scores + b) - (y > 0)), odds - reach, odds + reach)
        )

    def losses(self, y: Array, scores: Array) -> Array:
        """What each row's score is judged by."""
        return softplus(-y * scores)

    def log_likelihood(self, y: Array, scores: Array, usual_y: Array, usual: Array) -> Array:
        """Of each y given its score, up to a constant, for a model that scores ``usual_y`` so."""
        return -self.losses(y, scores)

    def residuals(self, y: Array, mass: Array) -> Array:
        """Each row's slope of the loss at the constant model, as a share of the largest slope.

        The hinge's are not unique, and those of the logistic loss serve for it too.
        """
        return np.asarray((y > 0) - mass @ (y > 0))

    def scoreboard(self, scores: dict[str, Array], y: Array, w: Array, basis: str) -> Scoreboard:
        """The figures of each method, from its scores of rows with the weights w."""
        return Scoreboard(class_scores(scores, y, w / w.sum()), basis)


@dataclass(frozen=True, kw_only=True)
class NumberTarget(Target):
    """A real y, in the user's units.

    If ``mean`` is set, calibration, tuning and the baselines go by the squared error, and only
    the certified solve by ``loss``. Otherwise all go by ``loss``.
    """

    plain_name: ClassVar[str] = "linear regression"
    classes: int = 0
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

    def _terms(self, y: Array) -> regression.Terms:
        return regression.squared_terms(y) if self.mean else regression.residual_terms(y, self.loss)

    def constant(self, scores: Array | float, y: Array, weights: Array) -> float:
        if self.mean:
            return float(np.average(y - scores, weights=weights))
        return self.centre + self.scale * best_constant(self.loss, self.scaled(y - scores), weights)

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

    def scoreboard(self, scores: dict[str, Array], y: Array, w: Array, basis: str) -> Scoreboard:
        losses = {method: self.losses(y, each) for method, each in scores.items()}
        basis += f" The loss is {'the squared error' if self.mean else self.user_loss}."
        return Scoreboard(regression_scores(scores, losses, y, w / w.sum()), basis)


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

"""What differs between predicting a class and predicting a number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import brentq
from sklearn.model_selection import KFold

from dro_join.arrays import Array, sigmoid, softplus
from dro_join.errors import InputError
from dro_join.learn.fit import logistic, regression
from dro_join.learn.fit.scores import CONSTANTS, Scoreboard, class_scores, regression_scores
from dro_join.problem.losses import Huber, LogisticLoss, Loss, as_loss
from dro_join.problem.model import Model

LEAST_THRESHOLD = 1e-3  # spreads; below it, Huber's whole loss nears the solver's tolerance

Splits = list[tuple[Array, Array]]  # the indices to train on, and to test on


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    """The join is solved with ``loss``, for (y − centre)/scale. Its methods take y itself."""

    plain_name: ClassVar[str]  # of ``regress``, as a baseline
    too_few: ClassVar[str]  # why ``folds`` may give none
    loss: Loss = field(default_factory=LogisticLoss)
    centre: float = 0.0
    scale: float = 1.0

    def scaled(self, y: Array) -> Array:
        return (y - self.centre) / self.scale

    def parts(self, y: Array) -> list[Array]:
        """The labels of each problem to solve."""
        return [y]

    @property
    @abstractmethod
    def constant_name(self) -> str:
        """Of ``constant``, as a baseline."""

    @abstractmethod
    def folds(self, y: Array, many: int = 5, seed: int = 0) -> Splits:
        """Up to ``many`` folds; for a large table, the first alone."""

    @abstractmethod
    def regress(self, x: Array, y: Array, weights: Array, c: float) -> Model:
        """An ordinary linear model, with the penalty ‖θ‖²/2c."""

    @abstractmethod
    def constant(self, y: Array, weights: Array) -> float:
        """The best score that ignores the columns."""

    @abstractmethod
    def guess(self, scores: Array) -> Array:
        """The y that each score predicts."""

    @abstractmethod
    def costs(self, y: Array, scores: Array, weights: Array) -> list[float]:
        """What tuning a baseline minimises, and then what breaks its ties."""

    @abstractmethod
    def residuals(self, y: Array, mass: Array) -> Array:
        """Each row's slope of the loss at the constant model, as a share of the largest slope."""

    @abstractmethod
    def calibration(
        self, scores: Array, y: Array, weights: Array, slopes: tuple[float, float]
    ) -> tuple[float, float]:
        """The best (slope, offset) for a certified model's scores.

        slope/scale stays within ``slopes``, which are not negative.
        """

    @abstractmethod
    def scoreboard(
        self, scores: dict[str, Array], y: Array, weights: Array, basis: str
    ) -> Scoreboard:
        """The figures of each method, from its scores."""


@dataclass(frozen=True, kw_only=True)
class ClassTarget(Target):
    """Two classes, with y = ±1; or more, with y = 0, 1, …, each fitted against the rest."""

    plain_name: ClassVar[str] = "logistic regression"
    too_few: ClassVar[str] = "A class has a single labeled row, so none can be held out."
    classes: int = 2

    def parts(self, y: Array) -> list[Array]:
        if self.classes == 2:
            return [y]
        return [np.where(y == k, 1.0, -1.0) for k in range(self.classes)]

    @property
    def constant_name(self) -> str:
        return CONSTANTS[self.classes > 2]

    def folds(self, y: Array, many: int = 5, seed: int = 0) -> Splits:
        return logistic.folds(y, many, seed)

    def regress(self, x: Array, y: Array, weights: Array, c: float) -> Model:
        return logistic.logistic(x, y, weights, c)

    def constant(self, y: Array, weights: Array) -> float:
        return float(np.log(weights[y > 0].sum() / weights[y < 0].sum()))

    def guess(self, scores: Array) -> Array:
        return np.where(scores > 0, 1, -1)

    def costs(self, y: Array, scores: Array, weights: Array) -> list[float]:
        """The errors, since methods are compared by accuracy; then the log loss."""
        return [float(weights @ (y * scores <= 0)), float(weights @ softplus(-y * scores))]

    def residuals(self, y: Array, mass: Array) -> Array:
        """Those of the logistic loss. The hinge's are not unique, and these serve for it too."""
        return np.asarray((y > 0) - mass @ (y > 0))

    def calibration(
        self, scores: Array, y: Array, weights: Array, slopes: tuple[float, float]
    ) -> tuple[float, float]:
        slope, offset = logistic.calibration(scores, y, weights)
        if slopes[0] <= slope <= slopes[1]:
            return slope, offset
        slope = float(np.clip(slope, *slopes))
        # The offset at which the mean probability is the share of positives.
        odds, reach = self.constant(y, weights), slope * np.abs(scores).max() + 1
        offset = brentq(
            lambda b: weights @ (sigmoid(slope * scores + b) - (y > 0)), odds - reach, odds + reach
        )
        return slope, float(offset)

    def scoreboard(
        self, scores: dict[str, Array], y: Array, weights: Array, basis: str
    ) -> Scoreboard:
        return Scoreboard(class_scores(scores, y, weights), basis)


@dataclass(frozen=True, kw_only=True)
class NumberTarget(Target):
    """A real y, in the user's units."""

    plain_name: ClassVar[str] = "linear regression"
    too_few: ClassVar[str] = "There are fewer than four labeled rows, so none can be held out."

    @classmethod
    def of(cls, loss: Any, y: Array, weights: Array) -> "NumberTarget":
        """A ``Huber`` has its threshold in the units of y; the word "huber" means one spread."""
        centre, scale = regression.centre_and_spread(y, weights)
        if isinstance(loss, Huber) and np.ptp(y) and loss.threshold < LEAST_THRESHOLD * scale:
            raise InputError(
                f"The Huber threshold {loss.threshold:g} is in the units of y, whose spread is "
                f"{scale:g}, so the loss is the absolute one in all but size. Give a threshold of "
                f"at least {LEAST_THRESHOLD:g} spreads, or the loss 'absolute'."
            )
        solved = Huber(loss.threshold / scale) if isinstance(loss, Huber) else as_loss(loss)
        return cls(loss=solved, centre=centre, scale=scale)

    @property
    def user_loss(self) -> Loss:
        """The loss as a function of residuals in the units of y."""
        huber = isinstance(self.loss, Huber)
        return Huber(self.loss.lipschitz * self.scale) if huber else self.loss

    @property
    def constant_name(self) -> str:
        return CONSTANTS[2]

    def folds(self, y: Array, many: int = 5, seed: int = 0) -> Splits:
        if (many := min(many, len(y) // 2)) < 2:
            return []
        splits = list(KFold(many, shuffle=True, random_state=seed).split(y))
        return splits[:1] if len(y) > logistic.MANY_ROWS else splits

    def regress(self, x: Array, y: Array, weights: Array, c: float) -> Model:
        model = regression.penalised_regression(self.loss, x, self.scaled(y), weights, c)
        return Model(self.scale * model.theta, self.centre + self.scale * model.intercept)

    def constant(self, y: Array, weights: Array) -> float:
        best = regression.best_constant(self.loss, self.scaled(y), weights)
        return self.centre + self.scale * best

    def guess(self, scores: Array) -> Array:
        return scores

    def costs(self, y: Array, scores: Array, weights: Array) -> list[float]:
        return [float(weights @ self.loss.value((y - scores) / self.scale))]

    def residuals(self, y: Array, mass: Array) -> Array:
        slopes = self.loss.derivative((y - self.constant(y, mass)) / self.scale)
        return np.asarray((slopes - mass @ slopes) / self.loss.lipschitz)

    def calibration(
        self, scores: Array, y: Array, weights: Array, slopes: tuple[float, float]
    ) -> tuple[float, float]:
        centred = scores - np.average(scores, weights=weights)
        spread, slope = float(np.sqrt(np.average(centred**2, weights=weights))), 0.0
        if spread > logistic.FLAT:
            slope = self.regress(centred[:, None] / spread, y, weights, 1e4).theta[0] / spread
        slope = float(np.clip(slope, *np.multiply(self.scale, slopes)))
        return slope, self.constant(y - slope * scores, weights)

    def scoreboard(
        self, scores: dict[str, Array], y: Array, weights: Array, basis: str
    ) -> Scoreboard:
        losses = {method: self.user_loss.value(y - each) for method, each in scores.items()}
        basis += f" The loss is {self.user_loss}."
        return Scoreboard(regression_scores(scores, losses, y, weights), basis)

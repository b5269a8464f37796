"""Plain regressions, for the baselines, the plans, calibration and imputation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import RidgeCV

from dro_join.arrays import Array, sigmoid, softplus
from dro_join.learn.quiet import quiet
from dro_join.problem.losses import Loss
from dro_join.problem.model import Model

SMOOTHING = 0.01  # a kink is rounded over residuals of this size, for an outcome of spread 1
NEWTON_COLUMNS = 200  # its steps cost columns², so wider tables take L-BFGS

# From the rows' scores to each row's loss, and its first and second derivatives in the score.
# The second is None where Newton's method could not use it.
Terms = Callable[[Array], tuple[Array, Array, Array | None]]


def logistic_terms(y: Array) -> Terms:
    """log(1 + exp(−y·s)), for y = ±1."""

    def terms(scores: Array) -> tuple[Array, Array, Array]:
        wrong = sigmoid(-y * scores)
        return softplus(-y * scores), -y * wrong, wrong * (1 - wrong)

    return terms


def squared_terms(y: Array) -> Terms:
    """(y − s)²/2."""
    return lambda scores: ((y - scores) ** 2 / 2, scores - y, np.ones(len(y)))


def residual_terms(y: Array, loss: Loss) -> Terms:
    """f(y − s)/L, for the loss's largest slope L. Two lines give way to their Moreau envelope."""

    def smoothed(t: Array) -> tuple[Array, Array]:
        if loss.smooth:
            return loss.value(t), loss.derivative(t)
        slope = np.clip(t / SMOOTHING, *loss.slopes)
        return slope * t - SMOOTHING * slope**2 / 2, slope

    at_zero = smoothed(y)[0]  # subtracted, so that a wild y does not hide the progress made

    def terms(scores: Array) -> tuple[Array, Array, None]:
        value, slope = smoothed(y - scores)
        return (value - at_zero) / loss.lipschitz, -slope / loss.lipschitz, None

    return terms


def path(terms: Terms, x: Array, weights: Array, strengths: Sequence[float]) -> Iterator[Model]:
    """For each c, the model of least Σ weightⱼ·lossⱼ + ‖θ‖²/2c. Each starts from the last."""
    x, mass = np.column_stack([x, np.ones(len(x))]), weights / weights.sum()
    point = np.zeros(x.shape[1])
    for c in strengths:
        penalty = np.append(np.full(len(point) - 1, 1 / (c * weights.sum())), 0.0)
        point = _minimum(terms, x, mass, penalty, point)
        yield Model(point[:-1], float(point[-1]))


def _minimum(terms: Terms, x: Array, mass: Array, penalty: Array, point: Array) -> Array:
    def objective(point: Array) -> tuple[float, Array, Array | None]:
        value, slope, curvature = terms(x @ point)
        gradient = (mass * slope) @ x + penalty * point
        return float(mass @ value + penalty @ point**2 / 2), gradient, curvature

    value, gradient, curvature = objective(point)
    if curvature is None or len(point) > NEWTON_COLUMNS:
        options = {"maxiter": 300, "gtol": 1e-6}
        found = minimize(
            lambda at: objective(at)[:2], point, jac=True, method="L-BFGS-B", options=options
        )
        return np.asarray(found.x)
    for _ in range(100):
        hessian = (x.T * (mass * curvature)) @ x + np.diag(penalty + 1e-12)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step <= 1e-7 * value + 1e-18:  # near enough for one full step to finish
            return np.asarray(point - step)
        while (trial := objective(point - step))[0] > value - 1e-4 * gradient @ step:
            step /= 2
        point, (value, gradient, curvature) = point - step, trial
    return point


def logistic(x: Array, y: Array, weights: Array, c: float) -> Model:
    """Logistic regression of y = ±1, with the penalty ‖θ‖²/2c."""
    return next(path(logistic_terms(y), x, weights, [c]))


@dataclass(frozen=True, eq=False)
class LinearImputer:
    """Other columns as x·slopes + offsets, for the shared columns x."""

    slopes: Array
    offsets: Array

    @classmethod
    def of(cls, x: Array, columns: Array, weights: Array) -> "LinearImputer":
        """By ridge regression, of a strength chosen by leave-one-out error."""
        if len(weights) < 3 or not columns.size:
            means = weights @ columns / weights.sum()
            return cls(np.zeros((x.shape[1], columns.shape[1])), means)
        with quiet():
            fit = RidgeCV(alphas=np.logspace(-2, 3, 6)).fit(x, columns, weights)
        return cls(fit.coef_.reshape(columns.shape[1], -1).T, np.ravel(fit.intercept_))

    def lend(self, x: Array) -> Array:
        return np.asarray(x @ self.slopes + self.offsets)

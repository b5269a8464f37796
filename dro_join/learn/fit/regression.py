"""Plain regressions, for the baselines, the plans, calibration and imputation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from dro_join.arrays import Array, sigmoid, softplus
from dro_join.problem.losses import Loss
from dro_join.problem.model import Model

SMOOTHING = 0.01  # a kink is rounded over residuals of this size, for an outcome of spread 1
NEWTON_COLUMNS = 200  # its steps cost columns², so wider tables take L-BFGS
RIDGES = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)  # of an imputer

# From scores to each one's loss, and its first and second derivatives in the score.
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
    return lambda scores: ((y - scores) ** 2 / 2, scores - y, np.ones_like(scores))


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


def path(terms: Terms, x: Array, weights: Array, strengths: Sequence[float]) -> Iterator[Array]:
    """For each c, the (θ, intercept) of least Σ wⱼ·lossⱼ + ‖θ‖²/2c, for each row w of ``weights``.

    So all the folds of a cross-validation are solved at once. Each c starts from the last.
    """
    x, total = np.column_stack([x, np.ones(len(x))]), weights.sum(axis=1, keepdims=True)
    points, penalised = np.zeros((len(weights), x.shape[1])), np.arange(x.shape[1])[::-1] > 0
    for c in strengths:
        yield (points := _minimum(terms, x, weights / total, penalised / (c * total), points))


def _minimum(terms: Terms, x: Array, mass: Array, penalty: Array, points: Array) -> Array:
    def objective(points: Array) -> tuple[float, Array, Array | None]:
        value, slope, curvature = terms(points @ x.T)
        gradient = (mass * slope) @ x + penalty * points
        return float(np.vdot(mass, value) + np.vdot(penalty, points**2) / 2), gradient, curvature

    def flat(vector: Array) -> tuple[float, Array]:
        value, gradient, _ = objective(vector.reshape(points.shape))
        return value, gradient.ravel()

    value, gradient, curvature = objective(points)
    if curvature is None or x.shape[1] > NEWTON_COLUMNS:
        options = {"maxiter": 300, "gtol": 1e-6}
        found = minimize(flat, points.ravel(), jac=True, method="L-BFGS-B", options=options)
        return np.reshape(found.x, points.shape)
    ridges = (penalty + 1e-12)[:, None] * np.eye(x.shape[1])
    for _ in range(100):
        hessians = ridges + [(x.T * each) @ x for each in mass * curvature]
        step = np.linalg.solve(hessians, gradient[..., None])[..., 0]
        if np.vdot(gradient, step) <= 1e-7 * value + 1e-18:  # one full step will finish
            return np.asarray(points - step)
        while (trial := objective(points - step))[0] > value - 1e-4 * np.vdot(gradient, step):
            step /= 2
        points, (value, gradient, curvature) = points - step, trial
    return points


def scores_of(points: Array, x: Array) -> Array:
    """(points, rows): the score that each (θ, intercept) gives each row of x."""
    return np.asarray(points[:, :-1] @ x.T + points[:, -1:])


def logistic(x: Array, y: Array, weights: Array, c: float) -> Model:
    """Logistic regression of y = ±1, with the penalty ‖θ‖²/2c."""
    (point,) = next(path(logistic_terms(y), x, weights[None], [c]))
    return Model(point[:-1], point[-1])


@dataclass(frozen=True, eq=False)
class LinearImputer:
    """Other columns as x·slopes + offsets, for the shared columns x."""

    slopes: Array
    offsets: Array

    @classmethod
    def of(cls, x: Array, columns: Array, weights: Array) -> "LinearImputer":
        """By ridge regression, of a strength chosen by leave-one-out error."""
        mass, root = weights / weights.sum(), np.sqrt(weights)[:, None]
        if len(weights) < 3 or not columns.size:
            return cls(np.zeros((x.shape[1], columns.shape[1])), mass @ columns)
        left, right = (root * (each - mass @ each) for each in (x, columns))
        spreads, axes = np.linalg.eigh(left.T @ left)
        left = left @ axes
        products = left.T @ right

        def error(ridge: float) -> float:
            shrunk = left / (spreads + ridge)
            leverage = mass + (shrunk * left).sum(axis=1)
            return float(((right - shrunk @ products) ** 2).sum(axis=1) @ (1 - leverage) ** -2)

        slopes = axes / (spreads + min(RIDGES, key=error)) @ products
        return cls(slopes, mass @ columns - mass @ x @ slopes)

    def lend(self, x: Array) -> Array:
        return np.asarray(x @ self.slopes + self.offsets)

"""Plain regression of a number under a join's loss, for the baselines and for calibration."""

import numpy as np
from scipy.optimize import brentq, minimize

from dro_join.arrays import Array
from dro_join.problem.losses import Loss
from dro_join.problem.model import Model

SMOOTHING = 0.01  # a kink is rounded over residuals of this size, for an outcome of spread 1
MAD_PER_SD = 0.6745  # the median absolute deviation of a standard normal variable


def weighted_quantile(values: Array, weights: Array, level: float) -> float:
    """The least value at or below which lies that share of the weight."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(below, level * below[-1])])


def centre_and_spread(y: Array, weights: Array) -> tuple[float, float]:
    """The median, and a standard deviation that a few wild values cannot inflate.

    That is the scaled median absolute deviation or, if over half of y is one value, the mean one.
    """
    centre = weighted_quantile(y, weights, 0.5)
    deviation = np.abs(y - centre)
    spread = weighted_quantile(deviation, weights, 0.5) / MAD_PER_SD
    return centre, spread or float(np.average(deviation, weights=weights)) or 1.0


def best_constant(loss: Loss, y: Array, weights: Array) -> float:
    """The c that minimises Σ weightⱼ·f(yⱼ − c)."""
    low, high = loss.slopes
    if not loss.smooth or y.min() == y.max():
        return weighted_quantile(y, weights, high / (high - low))
    return float(brentq(lambda c: weights @ loss.derivative(y - c), y.min(), y.max(), maxiter=1000))


def penalised_regression(loss: Loss, x: Array, y: Array, weights: Array, c: float) -> Model:
    """Minimise Σ weightⱼ·f(yⱼ − sⱼ)/L + ‖θ‖²/2c by L-BFGS. L is the loss's largest slope."""
    total = weights.sum()
    mass, ridge = weights / (total * loss.lipschitz), 1 / (c * total)

    def smoothed(t: Array) -> tuple[Array, Array]:
        """The loss and its slope; for two lines, their Moreau envelope's."""
        if loss.smooth:
            return loss.value(t), loss.derivative(t)
        slope = np.clip(t / SMOOTHING, *loss.slopes)
        return slope * t - SMOOTHING * slope**2 / 2, slope

    at_zero = smoothed(y)[0]  # subtracted, so that a wild y does not hide the progress made

    def objective(point: Array) -> tuple[float, Array]:
        theta = point[:-1]
        value, slope = smoothed(y - x @ theta - point[-1])
        gradient = np.append(ridge * theta - (mass * slope) @ x, -mass @ slope)
        return float(mass @ (value - at_zero) + ridge * theta @ theta / 2), gradient

    start, options = np.zeros(x.shape[1] + 1), {"maxiter": 300, "gtol": 1e-6}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    return Model(found[:-1], float(found[-1]))

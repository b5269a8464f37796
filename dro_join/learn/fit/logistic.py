"""The plain regressions that the classifier leans on: logistic, ridge, and calibration."""

import numpy as np
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import StratifiedKFold

from dro_join.arrays import Array
from dro_join.learn.quiet import quiet
from dro_join.problem.model import Model

FLAT = 1e-4  # scores that vary by less are a solver's rounding, not a signal
MANY_ROWS = 2000  # past this, one held-out fold says enough


def folds(
    y: Array, many: int = 5, seed: int = 0, *, every: bool = False
) -> list[tuple[Array, Array]]:
    """Stratified (train, test) indices; none if a class has a single row.

    Past ``MANY_ROWS`` only the first is returned, unless ``every`` is set.
    """
    sizes = np.unique(y, return_counts=True)[1]
    if len(sizes) < 2 or (many := min(many, int(sizes.min()))) < 2:
        return []
    splits = list(StratifiedKFold(many, shuffle=True, random_state=seed).split(y, y))
    return splits[:1] if len(y) > MANY_ROWS and not every else splits


def logistic(x: Array, y: Array, weights: Array, c: float) -> Model:
    """Minimise Σ weightⱼ·f(−yⱼ·sⱼ) + ‖θ‖²/2c."""
    solver = "newton-cholesky" if x.shape[1] <= 200 else "lbfgs"
    fast = config_context(assume_finite=True, skip_parameter_validation=True)
    with quiet(), fast:  # it falls back to L-BFGS by itself
        fit = LogisticRegression(C=c, solver=solver, tol=1e-6, max_iter=300).fit(x, y, weights)
    return Model(fit.coef_[0], float(fit.intercept_[0]))


def ridge(x: Array, a: Array, weights: Array) -> tuple[Array, Array]:
    """(B, c) with a ≈ x·B + c, by ridge regression of a strength chosen by leave-one-out error."""
    if len(weights) < 3:
        return np.zeros((x.shape[1], a.shape[1])), np.average(a, axis=0, weights=weights)
    with quiet():
        fit = RidgeCV(alphas=np.logspace(-2, 3, 6)).fit(x, a, weights)
    return fit.coef_.reshape(a.shape[1], -1).T, np.ravel(fit.intercept_)


def calibration(scores: Array, y: Array, weights: Array) -> tuple[float, float]:
    """Platt's (slope, offset), with his softened labels so that separable scores stay finite.

    The slope is never negative, so calibration cannot reverse the certified model's ranking.
    """
    positives, negatives = weights[y > 0].sum(), weights[y < 0].sum()
    target = np.where(y > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre = float(np.average(scores, weights=weights))
    spread = float(np.sqrt(np.average((scores - centre) ** 2, weights=weights)))
    if spread > FLAT:
        twice = np.tile((scores - centre) / spread, 2)[:, None]
        soft = np.concatenate([weights * target, weights * (1 - target)])
        fit = logistic(twice, np.repeat([1.0, -1.0], len(y)), soft, 1e4)
        if (slope := float(fit.theta[0]) / spread) > 0:
            return slope, fit.intercept - slope * centre
    return 0.0, float(np.log(positives / negatives))

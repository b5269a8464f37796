"""The sparse problem: one labeled table, one ball of radius ε, and the penalty λ·‖θ‖₁."""

import math

import cvxpy as cp
import numpy as np

from dro_join.dcp.parts import Transcription, dual_norm, minimise
from dro_join.problem.sparse import SparseProblem


def one_ball(problem: SparseProblem) -> Transcription:
    """Minimise λ·‖θ‖₁ plus the worst expected loss. With scores s and α ≥ ‖θ‖*, that loss is

    - logistic: εα + Σ vⱼ·[f(−mⱼ) + max(mⱼ − κα, 0)], where m = y·s;
    - Huber: εα + Σ vⱼ·huber(yⱼ − sⱼ), where α ≥ δ·‖θ‖* and α ≥ δ/κ;
    - squared: (√(Σ vⱼ·(yⱼ − sⱼ)²) + εα)².
    """
    labeled, epsilon, kappa = problem.labeled, problem.radius, problem.kappa
    kept = labeled.mass > 0
    x, v = labeled.x[kept], labeled.mass[kept]
    y = (labeled.signs() if problem.loss == "logistic" else labeled.y)[kept]
    delta = problem.threshold if problem.loss == "huber" else 1.0

    theta, s = cp.Variable(problem.columns, name="theta"), cp.Variable(len(v), name="s")
    theta_0 = cp.Variable(name="intercept") if problem.fit_intercept else cp.Constant(0.0)
    alpha = cp.Variable(nonneg=True, name="alpha") if epsilon else cp.Constant(0.0)
    variables = {"theta": theta, "intercept": theta_0, "centred_intercept": theta_0}
    constraints = {"scores": s == x @ theta + theta_0}
    if epsilon:
        constraints["cone"] = delta * dual_norm(theta, problem.norm) <= alpha
    if epsilon and problem.loss != "squared":
        variables["alpha"] = alpha

    y_moves = epsilon > 0 and kappa < math.inf
    if problem.loss == "logistic":
        risk = epsilon * alpha + v @ cp.logistic(-cp.multiply(y, s))
        if y_moves:
            hinge = cp.Variable(len(v), nonneg=True, name="hinge")
            constraints["flips"] = cp.multiply(y, s) - kappa * alpha <= hinge
            risk += v @ hinge
    elif problem.loss == "huber":
        risk = epsilon * alpha + v @ cp.huber(y - s, delta) / 2  # CVXPY's is twice the usual one
        if y_moves:
            constraints["moves"] = delta / kappa <= alpha
    else:
        r = cp.multiply(np.sqrt(v), y - s)
        risk = cp.square(cp.norm(r) + epsilon * alpha) if epsilon else cp.sum_squares(r)

    if problem.fit_intercept:  # for reading only: the score of the mean row, less the median y
        b = variables["centred_intercept"] = cp.Variable(name="centred_intercept")
        median = np.quantile(y, 0.5, weights=v, method="inverted_cdf")
        middle = 0.0 if problem.loss == "logistic" else median
        constraints["offset"] = b == (v @ x) @ theta + theta_0 - middle
    penalty = problem.l1 * cp.norm1(theta) if problem.l1 else 0.0
    return minimise(risk + penalty, variables, constraints)

"""The fair join: problem (15) of the paper, the same under the worst plan, and problem (10).

The adversary chooses each pair's group a and label y. With the margin mₐ = yⱼ·(θ₁·x̂ + θ₂·a + θ₀),

    Cᵢⱼ = max over a, y of  c(a, y)·f(−y·yⱼ·mₐ) − α_A·κ_A·1[a ≠ aᵢ] − α_P·κ_P·1[y ≠ yⱼ]
                            − γₐ·1[y = +1] − α̂·dᵢⱼ,
    c(a, y) = 1 − 1[y = +1]·η·(1[a = 1]/p₁ − 1[a = 0]/p₀).

f, x̂, α̂ and the branches are those of ``dro_join.dcp.join``. With κ_A = ∞, a is aᵢ.

Problem (10) is to this what (1) is to (5): see ``dro_join.dcp.exact``. Its tangents lie below c·f
by at most c times their error, and the rates fix the mean of c at 1, so the error is that of (1).
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from dro_join.arrays import Array
from dro_join.dcp.exact import Pieces, labels_flip, moving_x
from dro_join.dcp.pairs import Pairs
from dro_join.dcp.parts import Named, Transcription, dual_norm, linear_model, named, penalised
from dro_join.problem.problems import FairProblem

SUFFIXES = ("", "_minus")  # of the names that belong to η, and to −η
Side = Callable[[float, Any, Any], tuple[Any, Named, Named]]  # from η, θ and θ₀ to F_η


def problem_15(problem: FairProblem, pairs: Pairs, branch: str) -> Transcription:
    """``branch`` has a letter for each sign of η."""
    return worse_sign(problem, [partial(side_of_15, problem, pairs, order) for order in branch])


def problem_10(problem: FairProblem, pairs: Pairs, pieces: Pieces) -> Transcription:
    side = partial(side_of_10, problem, pairs, pieces)
    return worse_sign(problem, [side, side] if problem.two_sided else [side])


def worse_sign(problem: FairProblem, sides: list[Side]) -> Transcription:
    """Minimise F_η, or max(F_η, F_−η) if two-sided, over one model."""
    theta, theta_0 = linear_model(problem)
    variables, objectives = named(theta, theta_0), []
    constraints = {} if problem.use_group else {"blind": theta[-1] == 0}
    for side, eta, suffix in zip(sides, (problem.eta, -problem.eta), SUFFIXES, strict=False):
        objective, own, rules = side(eta, theta, theta_0)
        objectives.append(objective)
        variables |= {name + suffix: variable for name, variable in own.items()}
        constraints |= {name + suffix: rule for name, rule in rules.items()}
    if not problem.two_sided:
        return penalised(problem, objectives[0], variables, constraints)
    # For cp.maximum, CVXPY would infer bounds from u @ β and the like, and can get those wrong.
    worse = cp.Variable(name="worse")
    constraints |= {"side": objectives[0] <= worse, "side_minus": objectives[1] <= worse}
    return penalised(problem, worse, variables | named(worse), constraints)


def weight(problem: FairProblem, eta: float, a: Any, y: Any) -> Array:
    """c(a, y)."""
    p_0, p_1 = np.array(problem.rates)
    return np.asarray(1 - (y > 0) * eta * np.where(a == 1, 1 / p_1, -1 / p_0))


def group_flips(problem: FairProblem, a: Array, own: Array) -> Array:
    """κ_A·1[a ≠ aᵢ], which is 0 at aᵢ even if κ_A = ∞."""
    return np.where(a != own, problem.auxiliary.kappa, 0.0)


def side_of_15(
    problem: FairProblem, pairs: Pairs, order: str, eta: float, theta: Any, theta_0: Any
) -> tuple[Any, Named, Named]:
    """F_η = α_A·r_A + α_P·r_P + p₀·γ₀ + p₁·γ₁ + Σ πᵢⱼ·Cᵢⱼ, with its variables and constraints."""
    (r_a, r_p), p, kappa_p = problem.radii, np.array(problem.rates), problem.labeled.kappa
    groups = pairs.groups(problem)
    alpha_a = cp.Variable(nonneg=True, name="alpha_a")
    alpha_p = cp.Variable(nonneg=True, name="alpha_p")
    gamma, m = cp.Variable(2, name="gamma"), cp.Variable(groups.shape, name="m")
    cost = cp.Variable(len(pairs.d), name="cost")
    x_hat, alpha_hat = (pairs.x_p, alpha_a) if order == "A" else (pairs.x_a, alpha_p)
    c_bar = weight(problem, eta, np.array([0, 1]), 1).max()

    def excess(a: Array, y: Array, margin: Any) -> Any:
        """By how much the choice (a, y), before paying for a label flip, exceeds Cᵢⱼ."""
        loss = cp.multiply(weight(problem, eta, a, y), cp.logistic(-margin))
        paid = alpha_a * group_flips(problem, a, pairs.a[:, 0]) + alpha_hat * pairs.d
        return loss - paid - cp.multiply(y > 0, gamma[a]) - cost

    scores = [x_hat @ theta[:-1] + theta[-1] * a + theta_0 for a in groups]
    constraints = {
        "order": alpha_a <= alpha_p if order == "A" else alpha_p <= alpha_a,
        "shared_cone": c_bar * dual_norm(theta[:-1], problem.rows.p) <= alpha_a + alpha_p,
        "margin": m == cp.vstack([cp.multiply(pairs.y, score) for score in scores]),
        "kept": cp.vstack([excess(a, pairs.y, m[k]) for k, a in enumerate(groups)]) <= 0,
    }
    if kappa_p < math.inf:
        flipped = cp.vstack([excess(a, -pairs.y, -m[k]) for k, a in enumerate(groups)])
        constraints["flipped"] = flipped <= alpha_p * kappa_p
    prices = alpha_a * r_a + alpha_p * r_p + p @ gamma
    variables = named(alpha_a, alpha_p, gamma, m, cost)
    if pairs.pi is not None:
        return prices + pairs.pi @ cost, variables, constraints

    u, v = problem.auxiliary.mass, problem.labeled.mass  # the worst plan, as in problem (5)
    beta, beta_prime = cp.Variable(len(u), name="beta"), cp.Variable(len(v), name="beta_prime")
    constraints["pairs"] = cost <= beta[pairs.i] + beta_prime[pairs.j]
    return prices + u @ beta + v @ beta_prime, variables | named(beta, beta_prime), constraints


def side_of_10(
    problem: FairProblem, pairs: Pairs, pieces: Pieces, eta: float, theta: Any, theta_0: Any
) -> tuple[Any, Named, Named]:
    """F_η = α_A·r_A + α_P·r_P + p·γ + u·β + v·β′, where cost ≤ βᵢ + β′ⱼ for every piece."""
    (r_a, r_p), u, v = problem.radii, problem.auxiliary.mass, problem.labeled.mass
    k, a, y = pieces.pair, pieces.group, pieces.y
    alpha_a = cp.Variable(nonneg=True, name="alpha_a")
    alpha_p = cp.Variable(nonneg=True, name="alpha_p")
    beta, beta_prime = cp.Variable(len(u), name="beta"), cp.Variable(len(v), name="beta_prime")
    gamma, s = cp.Variable(2, name="gamma"), cp.Variable(len(pairs.d), name="s")

    # The weighted tangent at (xⱼ, a), and what moving x adds.
    c = weight(problem, eta, a, y)
    cost = c * pieces.offset + cp.multiply(c * pieces.rate, s[k] + theta[-1] * a)
    w_1 = cp.outer(c * pieces.rate, theta[:-1])
    gain, splits, constraints = moving_x(problem, pairs, k, w_1, alpha_a, alpha_p)
    constraints["score"] = s == pairs.x_p @ theta[:-1] + theta_0

    # What the group and the label cost.
    paid = alpha_a * group_flips(problem, a, pairs.a[k, 0]) + cp.multiply(y > 0, gamma[a])
    if labels_flip(problem):
        paid += problem.labeled.kappa * alpha_p * (y != pairs.y[k])

    constraints["pairs"] = cost + gain - paid <= beta[pairs.i[k]] + beta_prime[pairs.j[k]]
    prices = alpha_a * r_a + alpha_p * r_p + np.array(problem.rates) @ gamma
    variables = named(alpha_a, alpha_p, gamma, beta, beta_prime, s) | splits
    return prices + u @ beta + v @ beta_prime, variables, constraints

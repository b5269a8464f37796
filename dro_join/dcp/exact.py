"""Problem (1) of the paper as one finite convex program.

By duality, (1) minimises α_A·r_A + α_P·r_P + u·β + v·β′ subject to, for each pair (i, j) and each
point (x, a, y) of the support,

    f(t) − α_A·(‖x − xᵢ‖ + κ_A·‖a − aᵢ‖′) − α_P·(‖x − xⱼ‖ + κ_P·1[y ≠ yⱼ]) ≤ βᵢ + β′ⱼ.

Replace f by its tangents b·t + H(b). Each is linear in (x, a), with a gradient (w₁, w₂) that is a
multiple of θ, so the left side is concave and its supremum is a minimum. Over C·x ≤ h,

    sup  w₁·(x − xⱼ) − α_A·‖x − xᵢ‖ − α_P·‖x − xⱼ‖
    = min  q_A·(xᵢ − xⱼ) + μ·(h − C·xⱼ)  subject to  w₁ = q_A + q_P + Cᵀμ,  μ ≥ 0,
                                                     ‖q_A‖* ≤ α_A,  ‖q_P‖* ≤ α_P,

and likewise for a, with one norm. A minimum on the small side of ≤ needs no "min": q_A, q_P and μ
become variables, one set for each piece, which is a pair, a label and a tangent. Without a support
there is no μ. A real label stays at yⱼ, since L ≤ κ_P·α_P makes moving it unprofitable.

The multipliers are the adversary. That of "pairs" is each piece's mass; that of "shared_split" is
its mass times x − xⱼ, and that of "auxiliary_split" its mass times a − aᵢ.
"""

import math
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from dro_join.arrays import Array, dual_exponent
from dro_join.dcp.losses import formula
from dro_join.dcp.pairs import Pairs
from dro_join.dcp.parts import Named, Transcription, dual_norm, linear_model, named, penalised
from dro_join.problem.problems import Problem
from dro_join.problem.support import Support


@dataclass(frozen=True, eq=False)
class Pieces:
    """Piece k gives the pair ``pair[k]`` the label ``y[k]`` and the tangent of slope ``b[k]``.

    In a fair problem it also gives it the ``group[k]``, which is otherwise 0.
    As a function of the score s, that tangent is ``offset[k] + rate[k]·s``. The loss exceeds the
    largest of its ``tangents`` (a count) by at most ``error``.
    """

    pair: Array
    group: Array
    y: Array
    b: Array
    offset: Array
    rate: Array
    tangents: int
    error: float

    @classmethod
    def of(cls, problem: Problem, pairs: Pairs, count: int) -> "Pieces":
        """Every piece, with ``count`` tangents if the loss is smooth."""
        loss = formula(problem.loss)
        slopes, signs = loss.slopes(count), [1.0, -1.0] if labels_flip(problem) else [1.0]
        groups = pairs.groups(problem)
        grid = np.meshgrid(np.arange(len(pairs.d)), signs, slopes, np.arange(len(groups)))
        pair, sign, b, choice = map(np.ravel, grid)
        group, y = groups[choice, pair], sign * pairs.y[pair]
        offset, rate = (loss.h(b) + b * y, -b) if problem.loss.real_label else (loss.h(b), -b * y)
        return cls(pair, group, y, b, offset, rate, len(slopes), loss.error(slopes))


def labels_flip(problem: Problem) -> bool:
    return not problem.loss.real_label and problem.labeled.kappa < math.inf


def problem_1(problem: Problem, pairs: Pairs, pieces: Pieces) -> Transcription:
    """Minimise α_A·r_A + α_P·r_P + u·β + v·β′ subject to cost ≤ βᵢ + β′ⱼ for every piece."""
    (r_a, r_p), u, v = problem.radii, problem.auxiliary.mass, problem.labeled.mass
    rows, kappa_a, kappa_p = problem.rows, problem.auxiliary.kappa, problem.labeled.kappa
    m1, k, lipschitz = rows.m1, pieces.pair, formula(problem.loss).lipschitz
    theta, theta_0 = linear_model(problem)
    alpha_a = cp.Variable(nonneg=True, name="alpha_a")
    alpha_p = cp.Variable(nonneg=True, name="alpha_p")
    beta, beta_prime = cp.Variable(len(u), name="beta"), cp.Variable(len(v), name="beta_prime")

    # The tangent at (xⱼ, aᵢ).
    s = cp.Variable(len(pairs.d), name="s")
    constraints: Named = {"score": s == np.hstack([pairs.x_p, pairs.a]) @ theta + theta_0}
    cost = pieces.offset + cp.multiply(pieces.rate, s[k])

    # What moving x adds.
    w_1 = cp.outer(pieces.rate, theta[:m1])
    gain, splits, rules = moving_x(problem, pairs, k, w_1, alpha_a, alpha_p)
    cost, constraints = cost + gain, constraints | rules
    variables = named(theta, theta_0, alpha_a, alpha_p, beta, beta_prime, s) | splits

    # What moving a adds. Without a support it is 0 inside the cone, and infinite outside.
    if rows.m2 and kappa_a < math.inf and problem.support is None:
        steepest = lipschitz * dual_norm(theta[m1:], rows.p_a)
        constraints["auxiliary_cone"] = steepest <= kappa_a * alpha_a
    elif rows.m2 and kappa_a < math.inf:
        q_2 = variables["q_2"] = cp.Variable((len(k), rows.m2), name="q_2")
        normal, room = limit_terms(problem.support, m1, pairs.a[k])
        constraints["auxiliary_split"] = cp.outer(pieces.rate, theta[m1:]) == q_2 + normal
        constraints["extra_price"] = dual_norms_at_most(q_2, rows.p_a, kappa_a * alpha_a)
        cost += room

    # What changing y costs.
    if labels_flip(problem):
        cost -= kappa_p * alpha_p * (pieces.y != pairs.y[k])
    elif kappa_p < math.inf:
        constraints["label_cone"] = lipschitz <= kappa_p * alpha_p

    constraints["pairs"] = cost <= beta[pairs.i[k]] + beta_prime[pairs.j[k]]
    objective = alpha_a * r_a + alpha_p * r_p + u @ beta + v @ beta_prime
    return penalised(problem, objective, variables, constraints)


def moving_x(
    problem: Problem, pairs: Pairs, k: Array, w_1: Any, alpha_a: Any, alpha_p: Any
) -> tuple[Any, Named, Named]:
    """The supremum over x for the pairs k, whose gradients in x are the rows of ``w_1``."""
    q_a, q_p = cp.Variable(w_1.shape, name="q_a"), cp.Variable(w_1.shape, name="q_p")
    normal, room = limit_terms(problem.support, 0, pairs.x_p[k])
    constraints = {
        "shared_split": w_1 == q_a + q_p + normal,
        "auxiliary_price": dual_norms_at_most(q_a, problem.rows.p, alpha_a),
        "labeled_price": dual_norms_at_most(q_p, problem.rows.p, alpha_p),
    }
    gain = cp.sum(cp.multiply(q_a, (pairs.x_a - pairs.x_p)[k]), axis=1) + room
    return gain, named(q_a, q_p), constraints


def limit_terms(support: Support | None, first: int, z: Array) -> tuple[Any, Any]:
    """Cᵀμ and μ·(h − C·z) for each row of z, with a new μ ≥ 0 for each. Both are 0 with no limits.

    C·z ≤ h is the support in z's columns, which start at ``first``. A categorical block is relaxed
    to its simplex. That changes nothing: there the 1-norm distance to a level is linear, so the
    supremum is at a level.
    """
    if support is None:
        return 0.0, 0.0
    columns = first + np.arange(z.shape[1])
    blocks = [np.isin(columns, block) for block in support.categorical if block[0] in columns]
    sums, one = np.reshape(blocks, (-1, len(columns))).astype(float), np.ones(len(blocks))
    upper = np.where(sums.any(axis=0), np.inf, support.upper[columns])  # a block's sum implies it
    c = np.vstack([np.eye(len(columns)), -np.eye(len(columns)), sums, -sums])
    h = np.concatenate([upper, -support.lower[columns], one, -one])
    c, h = c[h < np.inf], h[h < np.inf]
    if not len(h):
        return 0.0, 0.0
    mu = cp.Variable((len(z), len(h)), nonneg=True)
    return mu @ sparse.csc_array(c), cp.sum(cp.multiply(mu, h - z @ c.T), axis=1)


def dual_norms_at_most(q: Any, p: float, bound: Any) -> Any:
    """One constraint: each row of q has ‖q‖* ≤ ``bound``, for the p-norm."""
    r, (count, width) = dual_exponent(p), q.shape
    if r == math.inf or width == 1:
        return cp.abs(q) <= bound
    if r in (1, 2):
        return cp.norm(q, r, axis=1) <= bound
    # CVXPY has no other norm by rows. ‖q‖ᵣ ≤ α if and only if |qₖ| ≤ zₖ^(1/r)·α^(1 − 1/r) for some
    # z that sums to α.
    free = cp.Variable((count, width - 1))
    z = cp.hstack([free, bound - cp.sum(free, axis=1, keepdims=True)])
    return cp.PowCone3D(cp.vec(z, "F"), bound * np.ones(q.size), cp.vec(q, "F"), 1 / r)

"""Answers found with none of the package's algebra: plain POT, and the primal LP on a grid."""

import itertools

import numpy as np
import ot
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist


def distances_to_tables(problem, x, a, y, mass):
    """The two Wasserstein distances of a weighted table."""
    left, right = problem.auxiliary, problem.labeled
    cost_a = cdist(x, left.x) + left.kappa * np.linalg.norm(a[:, None] - left.a, left.norm, axis=2)
    cost_p = cdist(x, right.x) + np.where(y[:, None] != right.signs(), min(right.kappa, 1e3), 0)
    mass = np.array(mass)
    return ot.emd2(mass, left.mass, cost_a), ot.emd2(mass, right.mass, cost_p)


def log_loss(model, x, a, y):
    return np.logaddexp(0, -y * model.decision_function(x, a))


def fair_weight(problem, a, y, eta):
    return 1 - (y > 0) * eta * np.where(a[:, 0] == 1, 1 / problem.rates[1], -1 / problem.rates[0])


def gap_terms(problem, model, metric, x, a, y):
    """Each row's term of the gap, group 1 minus group 0."""
    good = -log_loss(model, x, a, y)
    if metric == "true_positive_rate":
        good = model.decision_function(x, a) > 0
    return good * (1 - fair_weight(problem, a, y, 1.0))


def grid_maximum(problem, locations, gain):
    """The largest mean ``gain(x, a, y)`` of a distribution on these x within both radii.

    The variables are its two transport plans, which must agree on every point (x, a, y).
    """
    left, right = problem.auxiliary, problem.labeled
    locations = np.vstack([locations, left.x, right.x])
    own = np.unique(left.a, axis=0)
    k, g, label = np.array(
        list(itertools.product(range(len(locations)), range(len(own)), (-1, 1)))
    ).T
    x, a, y = locations[k], own[g], label.astype(float)
    cost_a = cdist(x, left.x) + left.kappa * np.linalg.norm(a[:, None] - left.a, axis=2)
    cost_p = cdist(x, right.x) + right.kappa * (y[:, None] != right.signs())

    n, n_a, n_p = len(x), len(left.x), len(right.x)
    point_a, point_p = (sparse.kron(sparse.eye(n), np.ones((1, m))) for m in (n_a, n_p))
    row_a, row_p = (sparse.kron(np.ones((1, n)), sparse.eye(m)) for m in (n_a, n_p))
    blocks = [[point_a, -point_p], [row_a, None], [None, row_p]]
    totals = [np.zeros(n), left.mass, right.mass]
    if problem.kind == "fair":
        cells = sparse.csr_array([1.0 * ((a[:, 0] == group) & (y > 0)) for group in (0, 1)])
        blocks.append([cells @ point_a, None])
        totals.append(problem.rates)
    result = linprog(
        -np.append(np.repeat(gain(x, a, y), n_a), np.zeros(n * n_p)),
        A_ub=sparse.block_diag([cost_a.reshape(1, -1), cost_p.reshape(1, -1)]),
        b_ub=problem.radii,
        A_eq=sparse.bmat(blocks),
        b_eq=np.concatenate(totals),
    )
    return -result.fun if result.status == 0 else None


def line(count, reach=5.0):
    """Points on a line, with two so far out that they stand for infinity."""
    return np.append(np.linspace(-reach, reach, count), [-1e4, 1e4])[:, None]


def plane(count, reach=3.0):
    side = np.linspace(-reach, reach, count)
    return np.array(list(itertools.product(side, side)))

"""The estimators' own plans for "matched": sparse (auxiliary, labeled) matrices that sum to 1."""

from typing import Any

import numpy as np
from scipy import sparse

from dro_join.arrays import Array, sigmoid
from dro_join.learn.fit.pairing import NEIGHBOURS, shares
from dro_join.learn.fit.samples import Sample
from dro_join.problem.model import Model

# A guided plan needs enough neighbours to find the values of a that suit each label. It takes
# fewer for a large labeled table, so that the solve has about GUIDED_PAIRS pairs.
GUIDED_NEIGHBOURS = 20
GUIDED_PAIRS = 200_000
MOST_LOG_ODDS = 30.0  # keeps every likelihood above 0, so that no labeled row loses its mass


def default_plan(sample: Sample) -> Any:
    """Half the mass on each labeled row's five nearest rows, half on each auxiliary row's one."""
    x_a, x_p = _by_relevance(sample)
    forward = sparse.diags_array(sample.u / sample.u.sum()) @ shares(x_a, x_p, sample.v, 1)
    back = sparse.diags_array(sample.v / sample.v.sum()) @ shares(x_p, x_a, sample.u, NEIGHBOURS)
    return sparse.coo_array((forward + back.T) / 2)


def guided_plan(sample: Sample, guide: Model) -> Any:
    """Each labeled row's mass, shared among its neighbours by how well their a explains its label.

    πᵢⱼ ∝ uᵢ·Pr[yⱼ | xⱼ, aᵢ] under ``guide``, with Σᵢ πᵢⱼ ∝ vⱼ. This is Bayes' rule for a given
    (xⱼ, yⱼ), with the nearest auxiliary rows as the prior.
    """
    x_a, x_p = _by_relevance(sample)
    k = int(np.clip(GUIDED_PAIRS // len(sample.v), NEIGHBOURS, GUIDED_NEIGHBOURS))
    near = sparse.coo_array(shares(x_p, x_a, sample.u, k).T)
    i, j = near.row, near.col
    margins = sample.y[j] * pair_scores(sample, guide, near)
    mass = near.data * sigmoid(margins.clip(min=-MOST_LOG_ODDS))
    mass *= (sample.v / sample.v.sum() / np.bincount(j, mass))[j]
    return sparse.coo_array((mass, (i, j)), near.shape)


def pair_scores(sample: Sample, model: Model, plan: Any) -> Array:
    """The score s(xⱼ, aᵢ) of each pair of a plan in COO format."""
    theta_1, theta_2 = np.split(model.theta, [sample.x_p.shape[1]])
    on_p, on_a = sample.x_p @ theta_1 + model.intercept, sample.a @ theta_2
    return np.asarray(on_p[plan.col] + on_a[plan.row])


def _by_relevance(sample: Sample) -> tuple[Array, Array]:
    """Both tables' x, each column scaled by its |coefficient| in a regression of the label."""
    relevance = np.abs(sample.target.regress(sample.x_p, sample.y, sample.v, 0.1).theta)
    relevance = relevance / (relevance.max() or 1.0) + 1e-3  # so that no column makes all rows tie
    return sample.x_a * relevance, sample.x_p * relevance

"""The fit's own plans for "matched": sparse (auxiliary, labeled) matrices that sum to 1."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dro_join.arrays import Array
from dro_join.learn.fit.pairing import NEIGHBOURS, shares
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.problem.model import Model

# A guided plan needs enough neighbours to find the values of a that suit each label. It takes
# fewer for a large labeled table, so that the solve has about MANY_PAIRS pairs.
GUIDED_NEIGHBOURS = 20
MANY_PAIRS = 200_000


def default_plan(sample: Sample) -> tuple[Any, bool]:
    """Half the mass on each labeled row's five nearest rows, half on each auxiliary row's one.

    Also whether the tables lie far apart in the columns that matter. The second half is then left
    out, as it would fall on very few labels.
    """
    x_a, x_p = _by_relevance(sample)
    plan = shares(x_p, x_a, sample.u, NEIGHBOURS).T * (sample.v / sample.v.sum())
    if not (apart := far_apart(x_a, sample.u, x_p, sample.v)):
        plan = (plan + shares(x_a, x_p, sample.v, 1) * (sample.u / sample.u.sum())[:, None]) / 2
    return sparse.coo_array(plan), apart


def guided_plan(sample: Sample, guide: Model, complete: CompleteRows) -> Any:
    """Each labeled row's mass, shared among its neighbours by how well their a explains its label.

    πᵢⱼ ∝ uᵢ·Pr[yⱼ | xⱼ, aᵢ] under ``guide``, with Σᵢ πᵢⱼ ∝ vⱼ. This is Bayes' rule for a given
    (xⱼ, yⱼ), with the nearest auxiliary rows as the prior. ``complete`` shows the guide's errors.
    """
    x_a, x_p = _by_relevance(sample)
    k = int(np.clip(MANY_PAIRS // len(sample.v), NEIGHBOURS, GUIDED_NEIGHBOURS))
    near = sparse.coo_array(shares(x_p, x_a, sample.u, k).T)
    i, j, usual = near.row, near.col, guide.decision_function(complete.rows)
    scores = pair_scores(sample, guide, near)
    logs = sample.target.log_likelihood(sample.y[j], scores, complete.y, usual)
    best = np.full(len(sample.v), -np.inf)
    np.maximum.at(best, j, logs)
    mass = near.data * np.exp(logs - best[j])
    kept = mass > 1e-9 * near.data
    i, j, mass = i[kept], j[kept], mass[kept]
    mass *= (sample.v / sample.v.sum() / np.bincount(j, mass))[j]
    return sparse.coo_array((mass, (i, j)), near.shape)


def pair_scores(sample: Sample, model: Model, plan: Any) -> Array:
    """The score s(xⱼ, bⱼ, aᵢ) of each pair of a plan in COO format."""
    theta_1, theta_2 = np.split(model.theta, [sample.own.shape[1]])
    on_p, on_a = sample.own @ theta_1 + model.intercept, sample.a @ theta_2
    return np.asarray(on_p[plan.col] + on_a[plan.row])


def borrowed(sample: Sample, plan: Any) -> tuple[Sample, Any]:
    """The sample in which b is shared, and the plan for it. No pair's distance changes.

    It has an auxiliary row for each pair, with the b of that pair's labeled row. Where ties make
    far more pairs than rows, they are first thinned by systematic sampling.
    """
    plan = sparse.coo_array(sparse.csc_array(plan))  # in order of labeled row
    i, j, mass = plan.row, plan.col, plan.data / plan.data.sum()
    if len(mass) > (most := max(MANY_PAIRS, 10 * sum(plan.shape))):
        drawn = np.searchsorted(np.cumsum(mass), (np.arange(most) + 0.5) / most)
        kept, times = np.unique(drawn, return_counts=True)
        i, j, mass = i[kept], j[kept], times / most
    pairs = sample.auxiliary(i)
    x_a, u = np.hstack([pairs.x_a, sample.b[j]]), mass * sample.u.sum()
    pairs = replace(pairs, x_a=x_a, u=u, x_p=sample.own, b=sample.b[:, :0], imputer=None)
    return pairs, sparse.coo_array((mass, (np.arange(len(j)), j)), (len(j), len(sample.v)))


def _by_relevance(sample: Sample) -> tuple[Array, Array]:
    """Both tables' x, each column scaled by its |coefficient| in a regression of the label."""
    relevance = np.abs(sample.target.regress(sample.x_p, sample.y, sample.v, 0.1).theta)
    relevance = relevance / (relevance.max() or 1.0) + 1e-3  # so that no column makes all rows tie
    return sample.x_a * relevance, sample.x_p * relevance


def far_apart(x_a: Array, u: Array, x_p: Array, v: Array) -> bool:
    """Whether the tables' means differ by over twice the root mean square spread of either."""
    tables = (x_a, u / u.sum()), (x_p, v / v.sum())
    spread = max((w @ (x - w @ x) ** 2).sum() for x, w in tables)
    one, other = (w @ x for x, w in tables)
    return bool(((one - other) ** 2).sum() > 4 * spread + 1e-12)

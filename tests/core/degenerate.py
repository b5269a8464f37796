"""Seeded degenerate problems, each with the question to ask of it."""

import numpy as np

import dro_join as dj
from tests.problems import tables

LOSSES = ("logistic", "logistic", "hinge", "absolute", dj.Quantile(0.8), dj.Huber(0.3))


def degenerate(seed):
    """(problem, formulation, model, metric). With no model it is a solve, with a model and no
    metric a worst case, and otherwise an audit.

    There are massive ties, single rows, equal tables, radii of 0, a slack of 0 or from 1e-12, κ
    from 1e-4 to ∞, and weights that differ by up to 1e8.
    """
    rng = np.random.default_rng([seed, 3])
    fair = rng.random() < 0.3
    loss = "logistic" if fair else LOSSES[rng.integers(len(LOSSES))]
    real = loss not in ("logistic", "hinge")
    n_a, n_p = rng.choice([1, 2, 3, 8, 20, 45], 2)
    n_a, n_p = max(n_a, 4 * fair + 1), max(n_p, 2 - real + 3 * fair)
    m1, m2 = rng.integers(1, 4), rng.integers(0, 3)
    x_a, a, x_p, y = tables(seed, n_a, n_p, m1, m2)
    y = x_p.sum(axis=1) + rng.standard_normal(n_p) if real else y
    if rng.random() < 0.5:  # a few values, so that many rows and plans tie
        x_a, a, x_p, y = (np.clip(values.round(), -1, 1) for values in (x_a, a, x_p, y))
    spread = rng.choice([0, 0, 1, 4])
    u, v = (10.0 ** rng.uniform(-spread, spread, n) for n in (n_a, n_p))
    if rng.random() < 0.2 and n_p >= 4 * fair:  # W = 0
        x_a, a, u, n_a = x_p, np.resize(a, (n_p, m2)), v, n_p
    a = np.resize([0, 0, 1, 1], n_a) if fair else a

    kappa_a, kappa_p = rng.choice([1e-4, 1e-2, 1.0, 3.0, 1e3, 1e6, np.inf], 2)
    r_a, r_p = [(1, 1), (1, 1), (0, 1), (1, 0), rng.uniform(0.01, 1, 2)][rng.integers(5)]
    both = (
        dj.Auxiliary(x_a, a, radius=r_a, kappa=kappa_a, weights=u),
        dj.Labeled(x_p, y, radius=r_p, kappa=kappa_p, weights=v),
    )
    formulation = str(rng.choice(["exact", "exact", "relaxed", "matched"]))
    slack = rng.choice([0.0, 10 ** rng.uniform(-12, -4), 10 ** rng.uniform(-3, 0)])
    model = dj.Model(rng.normal(0, 1, m1 + (1 if fair else m2)), rng.normal())
    model = model if formulation == "exact" and rng.random() < (0.6 if fair else 0.25) else None
    if not fair:
        problem = dj.JoinProblem(*both, loss=loss, norm=rng.choice([2, 2, 2, 1]))
        return problem.with_slack(slack, formulation=formulation), formulation, model, None

    options = {"two_sided": bool(rng.integers(2)), "use_group": bool(rng.integers(2))}
    try:
        rates = dj.FairProblem(*both, eta=0.0).with_rates(formulation).rates
    except dj.InputError:  # the plan gives a group no positives
        return degenerate(seed + 10**6)
    problem = dj.FairProblem(*both, eta=rng.uniform(-0.9, 0.9) * min(rates), **options)
    metric = model and [None, "log_probability", "true_positive_rate"][rng.integers(3)]
    return problem.with_slack(slack, formulation=formulation), formulation, model, metric


def answer(problem, formulation, model=None, metric=None, **options):
    """(the result, its solutions)."""
    if metric:
        found = dj.audit(problem, model, metric=metric)
        return found, [found.lowest, found.highest]
    found = dj.worst_case(problem, model) if model else dj.solve(problem, formulation, **options)
    return found, [found]

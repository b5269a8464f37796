"""Seeded problems with so many atoms that the run prunes them, or condenses their plan."""

import numpy as np

import dro_join as dj
from tests.core.degenerate import LOSSES
from tests.problems import tables


def medium(seed, formulation):
    """150 to 900 rows a side, or 1,500 to 12,000 under a fixed plan.

    There is every loss, a slack from 1e-7 to 1, and ties, weights and tables far apart. One problem
    in four is fair.
    """
    rng = np.random.default_rng([seed, 4])
    rows = (1500, 12_000) if formulation == "matched" else (150, 900)
    n_a, n_p = np.exp(rng.uniform(*np.log(rows), 2)).astype(int)
    x_a, a, x_p, y = tables(seed, n_a, n_p, rng.integers(1, 7), rng.integers(0, 5))
    fair = rng.random() < 0.25
    loss = "logistic" if fair else LOSSES[rng.integers(len(LOSSES))]
    if loss not in ("logistic", "hinge"):
        y = x_p.sum(axis=1) + rng.standard_normal(n_p)
    if rng.random() < 0.2:
        x_a, a, x_p = x_a.round(), a.round(), x_p.round()
    x_a = x_a + rng.choice([0, 0, 0, 3])
    a = rng.integers(2, size=n_a) if fair else a
    u, v = (rng.uniform(0.1, 2, n) if rng.random() < 0.3 else None for n in (n_a, n_p))
    kappa_a, kappa_p = 10 ** rng.uniform(-0.5, 1, 2)
    kappa_p = np.inf if rng.random() < 0.15 else kappa_p
    both = (
        dj.Auxiliary(x_a, a, kappa=kappa_a, weights=u),
        dj.Labeled(x_p, y, kappa=kappa_p, weights=v),
    )
    if fair:
        problem = dj.FairProblem(*both, eta=rng.uniform(0, 0.1), two_sided=bool(rng.integers(2)))
    else:
        problem = dj.JoinProblem(*both, loss=loss)
    slack = 10 ** (rng.uniform(-7, -3) if rng.random() < 0.3 else rng.uniform(-3, 0))
    return problem.with_slack(slack, formulation=formulation)

"""The known cases, and seeded random problems of every kind."""

import json
from pathlib import Path

import numpy as np
from scipy import sparse

import dro_join as dj

LOSSES = ("logistic", "huber", "squared")
FLAWS = ("plain", "scales", "offsets", "constant", "copies", "sparse", "units", "outliers")


def known(loss):
    case = json.loads((Path(__file__).parents[1] / "cases" / f"sparse_{loss}.json").read_text())
    options = {name: case[name] for name in ("l1", "loss", "norm", "fit_intercept")}
    return dj.SparseProblem(dj.Labeled(**case["labeled"]), **options), case["expected"]


def table(loss, n=60, p=8, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p))
    y = x[:, :3] @ [1.5, -1.0, 0.5][:p] + 0.3 + rng.standard_normal(n)
    return x, np.sign(y) if loss == "logistic" else y


def build(loss, x, y, *, radius=0.05, l1=0.02, kappa=1.0, weights=None, **options):
    kappa = np.inf if loss == "squared" else kappa
    labeled = dj.Labeled(x, y, radius=radius, kappa=kappa, weights=weights)
    return dj.SparseProblem(labeled, l1=l1, loss=loss, **options)


def random_problem(seed):
    """Any loss, norm and shape, with zero or tiny penalties, weights, and one flaw in the data."""
    rng = np.random.default_rng(seed)
    loss, flaw = LOSSES[seed % 3], FLAWS[seed // 3 % len(FLAWS)]
    n, p = rng.choice([6, 25, 60, 150]), rng.choice([1, 4, 12, 40])
    x = rng.standard_normal((n, p)) + rng.choice([0, 2]) * rng.standard_normal((n, 1))
    if flaw == "sparse":
        x *= rng.random((n, p)) < 0.3
    y = x[:, :3] @ rng.standard_normal(min(p, 3)) + rng.choice([0.1, 1]) * rng.standard_normal(n)
    intercept = bool(rng.random() < 0.75)
    if loss == "logistic":
        y = np.sign(y + 0.3)
        y[:2] = 1, -1
    if flaw == "scales":
        x *= 10.0 ** rng.uniform(-4, 4, p)
    elif flaw == "offsets":
        x += 10.0 ** rng.uniform(0, 8 if intercept else 2, p)
        y += 0 if loss == "logistic" else 1e6 if intercept else 10
    elif flaw == "constant":
        x[:, -1] = rng.choice([0, 0.1, 1e5])
    elif flaw == "copies":
        x[:, -1], x[n // 2 :] = x[:, 0], x[: n - n // 2]
    elif flaw == "units":
        x *= 10.0 ** rng.integers(-3, 4)
        y *= 1 if loss == "logistic" else 10.0 ** rng.integers(-4, 5)
    elif flaw == "outliers":
        x[-1] *= 100
        y[-2] *= 1 if loss == "logistic" else 1000
    weights = None
    if rng.random() < 0.4:
        weights = rng.exponential(size=n) ** 2 * (rng.random(n) < 0.85)
        weights[:2] = 1
    return build(
        loss,
        sparse.csr_array(x) if flaw == "sparse" or rng.random() < 0.1 else x,
        y,
        radius=rng.choice([0, 1e-4, 0.02, 0.1, 1.0]),
        l1=rng.choice([0, 1e-4, 0.02, 0.2]),
        kappa=rng.choice([0.1, 1, 10, np.inf]),
        weights=weights,
        norm=rng.choice([1, 2, np.inf]),
        fit_intercept=intercept,
        threshold=rng.choice([0.1, 1.0]),
    )


def solved(problem, solver="fast", **options):
    """A solution that met its tolerance and passes the recheck."""
    solution = dj.solve(problem, "exact", solver=solver, **options)
    assert solution.status == "optimal"
    assert dj.verify(solution).valid
    return solution


def overlap(*solutions):
    return max(one.lower for one in solutions) <= min(one.upper for one in solutions)

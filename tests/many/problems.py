"""Joins of many tables for the tests and the benchmarks: the known answers, and random ones."""

import json
from collections import Counter

import numpy as np

import dro_join as dj
from tests.problems import CASES

NAMES = sorted(path.stem for path in (CASES / "tables").glob("*.json"))
LOSSES = ["logistic", "logistic", "hinge", "absolute", dj.Quantile(0.7), dj.Huber(0.5)]


def load_case(name, **changes):
    """(problem, expected)."""
    case = json.loads((CASES / "tables" / f"{name}.json").read_text())
    tables, expected = [dj.Table(**table) for table in case.pop("tables")], case.pop("expected")
    return dj.MultiJoinProblem(tables, **{**case, **changes}), expected


def sample(rng, rows, names, real=False, noise=1.0):
    """Columns that all say something about the label "y"."""
    y = rng.standard_normal(rows) if real else rng.permutation(np.resize([1.0, -1.0], rows))
    return {
        name: y if name == "y" else 0.8 * y + noise * rng.standard_normal(rows) for name in names
    }


def complete_rows(seed, sizes=(30, 20, 10), slack=0.1, **options):
    """The paper's two tables, and a third of complete rows."""
    rng, kappa = np.random.default_rng(seed), {"a": 2.0, "y": 3.0}
    patterns = ["x1", "x2", "a"], ["x1", "x2", "y"], ["x1", "x2", "a", "y"]
    tables = [
        dj.Table(sample(rng, rows, names), kappa={n: kappa[n] for n in names if n in kappa})
        for rows, names in zip(sizes, patterns, strict=True)
    ]
    return dj.MultiJoinProblem(tables, label="y", **options).with_slack(slack)


def random_tables(seed, most_rows=30):
    """Two to four tables in any pattern, with every loss and both norms.

    Some have ties, weights, fixed columns, penalties, bounds or no intercept. Columns' scales are
    0.01 to 100, and the slack is 0.001 to 3.
    """
    from scipy.optimize import Bounds

    rng = np.random.default_rng([seed, 3])
    count, loss = rng.integers(2, 5), LOSSES[rng.integers(len(LOSSES))]
    names = [*(f"c{k}" for k in range(rng.integers(1, 7))), "y"]
    while True:
        sees = rng.random((count, len(names))) < 0.6
        linked = np.linalg.matrix_power(1 * sees @ sees.T > 0, count).all()
        if linked and sees.any(axis=0).all():
            break
    blocks = [tuple(column) for column in sees.T[:-1]] + ["label"]
    crowded = any(times > 1 and sum(block) > 2 for block, times in Counter(blocks).items())
    norm = 1 if crowded or rng.random() < 0.4 else 2
    if norm == 1:
        blocks = names
    scale = {name: 10 ** rng.uniform(-2, 2) for name in names[:-1]} if rng.random() < 0.3 else {}
    fixed = blocks[rng.integers(len(names))] if rng.random() < 0.2 else None
    noise, tied, equal = rng.uniform(0.3, 1.5), rng.random() < 0.3, rng.random() < 0.5
    tables = []
    for seen in sees:
        own = {name: block for name, block, there in zip(names, blocks, seen, strict=True) if there}
        rows = int(np.exp(rng.uniform(np.log(2), np.log(most_rows + 1))))
        data = sample(rng, rows, own, loss not in ("logistic", "hinge"), noise)
        data = {name: (x.round() if tied else x) * scale.get(name, 1) for name, x in data.items()}
        costs = {block: 10 ** rng.uniform(-0.3, 0.7) for block in own.values()}
        if fixed in costs:
            costs[fixed], fixed = np.inf, None
        tables.append(dj.Table(
            data, radius=1.0 if equal else rng.uniform(0.1, 1),
            weights=rng.uniform(0.1, 2, rows) if rng.random() < 0.3 else None,
            kappa={name: costs[block] for name, block in own.items()},
        ))  # fmt: skip
    l1, l2 = 10 ** rng.uniform(-3, -1, 2) * (rng.random(2) < 0.2)
    problem = dj.MultiJoinProblem(
        tables, label="y", norm=norm, loss=loss, l1=l1, l2=l2, fit_intercept=rng.random() < 0.8,
        constraints=Bounds(-0.1, 0.5) if rng.random() < 0.15 else None,
    )  # fmt: skip
    return problem.with_slack(10 ** rng.uniform(-3, 0.5))


def as_tables(join):
    """A ``JoinProblem`` whose two norms agree, as a ``MultiJoinProblem``."""
    left, right = join.auxiliary, join.labeled
    a = {f"a{k}": column for k, column in enumerate(left.a.T)}
    x_a, x_p = ({f"x{k}": column for k, column in enumerate(x.T)} for x in (left.x, right.x))
    tables = [
        dj.Table(x | own, radius=t.radius, weights=t.weights, kappa=dict.fromkeys(own, t.kappa))
        for t, x, own in ((left, x_a, a), (right, x_p, {"y": right.y}))
    ]
    names = "norm", "loss", "l1", "l2", "constraints", "fit_intercept"
    return dj.MultiJoinProblem(tables, label="y", **{name: getattr(join, name) for name in names})

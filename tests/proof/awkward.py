"""Tiny awkward problems with an answer for each kind of claim, and edits of their files."""

import copy
import math
import warnings
from dataclasses import replace

import numpy as np

import dro_join as dj
from dro_join.evidence.witness import Side
from tests.modeling.problems import random_general

FORMULATIONS = ("exact", "relaxed", "matched")
KINDS = (
    *(f"{problem} {name}" for problem in ("join", "fair") for name in FORMULATIONS),
    "one ball", "given model", "given alpha", "worst case", "log_probability",
    "true_positive_rate", "infeasibility", "general", "general model",
)  # fmt: skip


def answer(kind, seed, seconds=0.1):
    """(an answer of this kind, rival points). Raises ``InputError`` or ``InfeasibleError``."""
    rng, options = np.random.default_rng([seed, KINDS.index(kind)]), {"time_limit": seconds}
    fair = kind.startswith("fair") or (not kind.startswith("join") and rng.random() < 0.4)
    name = kind.split()[-1] if kind.endswith(FORMULATIONS) else str(rng.choice(FORMULATIONS))
    with warnings.catch_warnings(action="ignore"):
        if kind == "one ball":
            problem, rivals = _one_ball(rng)
            return dj.solve(problem, "exact", solver="fast", **options), rivals
        if kind.startswith("general"):
            problem, name = random_general(seed, most_rows=6)
            rivals = []
            if rng.random() < 0.3:
                problem = problem.with_slack(rng.choice([0, 1e-9]), formulation=name)
        else:
            audited = kind in ("log_probability", "true_positive_rate")
            name = "exact" if audited or kind == "worst case" else name
            problem, name, rivals = _join(rng, name, fair or audited)
        if kind == "general" or kind.endswith(FORMULATIONS):
            return dj.solve(problem, name, solver="fast", **options), rivals
        if kind == "infeasibility":
            return dj.prove_infeasible(_infeasible(rng, problem, name), name), []
        model = _model(rng, problem)
        if kind == "worst case":
            return dj.worst_case(problem, model, **options), []
        if kind in ("log_probability", "true_positive_rate"):
            return dj.audit(problem, model, metric=kind, **options), []
        alpha = rng.choice([0, 0.5, 1, 1, 3, 1e6], 2) * np.linalg.norm(model.theta)
        alpha = alpha if kind == "given alpha" else None
        return dj.evaluate(problem, model, name, alpha=alpha, **options).solution, []


def _rarely(rng, usual, *others):
    return others[rng.integers(len(others))] if rng.random() < 0.25 else usual


def _table(rng, y):
    """(x, a model that exploits any nearly dependent columns of it)."""
    x = rng.standard_normal((len(y), rng.integers(1, 4))) + 0.7 * np.sign(y)[:, None]
    theta, trait = np.zeros(x.shape[1]), rng.integers(10)
    if trait == 0:
        x = x + 10.0 ** rng.integers(3, 13)
    elif trait == 1:
        x[rng.integers(len(x)), 0] = rng.choice([-9999, 1e9, 1e20, 9.96921e36])
    elif trait == 2:
        x = x * 10.0 ** rng.integers(-8, 9, x.shape[1])
    elif trait == 3:
        x = x.round()
    elif trait == 4:
        x[:, -1] = [2 * x[:, 0], 0 * y + 3, x[:, 0] + 0.1, x[:, :-1].sum(axis=1)][rng.integers(4)]
    elif trait in (5, 6) and x.shape[1] > 1:
        tiny = 10.0 ** -rng.integers(7, 16)
        x[:, -1], theta[[0, -1]] = x[:, 0] + tiny * y, (-30 / tiny, 30 / tiny)
    return x, theta


def _labels(rng, rows):
    return rng.permutation(np.append([1.0, -1.0], rng.choice([1.0, -1.0], rows - 2)))


def _weights(rng, rows):
    spread = 10.0 ** rng.integers(-14, 3, rows)
    return _rarely(
        rng, None, rng.uniform(0.1, 1, rows), spread, np.append(np.ones(rows - 1), rows < 4)
    )


def _kappa(rng, *extremes):
    return _rarely(rng, 10 ** rng.uniform(-0.5, 1), 1e-6, 1e8, *extremes)


def _join(rng, name, fair):
    n_a, n_p = rng.integers(3 if fair else 2, 7, 2)
    y = _labels(rng, n_p)
    y = np.append([1.0, 1.0, -1.0], y[3:]) if fair else y
    same = rng.random() < 0.2  # both tables on the same x, so that radii of 0 hold a distribution
    x, theta = _table(rng, np.append(y, _labels(rng, n_a)))
    x_p, x_a = x[:n_p], x[:n_p] if same else x[n_p:]
    a = _table(rng, _labels(rng, len(x_a)))[0][:, : rng.integers(3)]
    a = (np.arange(len(x_a)) % 2.0)[:, None] if fair else a
    v = _weights(rng, n_p)
    u = v if same else _weights(rng, n_a)
    r_a, r_p = _rarely(rng, (1.0, 1.0), (1.0, 0.0), (0.0, 1.0), rng.uniform(0, 1, 2))
    kappa = _kappa(rng) if fair else _kappa(rng, math.inf)
    left = dj.Auxiliary(
        x_a, a, radius=r_a, kappa=kappa, weights=u, norm=_rarely(rng, 2, 1, 3, math.inf)
    )
    right = dj.Labeled(x_p, y, radius=r_p, kappa=_kappa(rng, math.inf, math.inf), weights=v)
    norm = 2 if name == "exact" else _rarely(rng, 2, 1, 1.5, math.inf)
    options = {"norm": norm, "fit_intercept": _rarely(rng, True, False)}
    if name == "matched":
        name = _rarely(
            rng,
            name,
            dj.Matched(k=2),
            dj.Matched(plan=np.outer(left.mass > 0, right.mass) * rng.random((len(x_a), n_p))),
        )
    problem = dj.JoinProblem(left, right, **options)
    if fair:
        options |= {"two_sided": rng.random() < 0.3, "use_group": rng.random() < 0.5}
        problem = dj.FairProblem(left, right, eta=0.0, **options)
        try:
            rates = problem.with_rates(name).rates
        except dj.InputError:  # the plan leaves a group no positives, so some must change group
            rates = (right.mass[y > 0].sum() / 2,) * 2
        problem = replace(
            problem, rates=rates, eta=min(rates) * _rarely(rng, rng.uniform(-1, 1), 0.0, 1 - 1e-9)
        )
    slack = (
        0.0
        if rng.random() < (0.6 if same else 0.15)
        else 10 ** _rarely(rng, rng.uniform(-2, 0), -12, -7, 3)
    )
    problem = problem.with_slack(slack, formulation=name)
    sides = [Side((1e40, 1e40), (0.0, 0.0), np.zeros(problem.rows.n_p))] * (
        1 + (fair and problem.two_sided)
    )
    rival = dj.Model(np.append(theta, np.zeros(a.shape[1]))), sides
    return problem, name, [rival] if theta.any() and not any(problem.radii) else []


def _one_ball(rng):
    loss, y = str(rng.choice(["logistic", "huber", "squared"])), _labels(rng, rng.integers(2, 7))
    x, theta = _table(rng, y)
    if loss != "logistic":
        y, theta = y + _rarely(rng, rng.standard_normal(len(y)), 0.0, 1e9), theta / 30
    radius, l1 = (10 ** rng.uniform(-3, 0) * (rng.random() < 0.6) for _ in range(2))
    kappa = math.inf if loss == "squared" else _kappa(rng, math.inf)
    table = dj.Labeled(x, y, radius=radius, kappa=kappa, weights=_weights(rng, len(y)))
    norm, intercept = rng.choice([1, 2, math.inf]), _rarely(rng, True, False)
    problem = dj.SparseProblem(
        table,
        l1=l1,
        loss=loss,
        norm=norm,
        fit_intercept=intercept,
        threshold=_rarely(rng, 1.0, 0.01),
    )
    return problem, [(dj.Model(theta), ())]


def _model(rng, problem):
    theta = rng.standard_normal(problem.columns) * _rarely(rng, 1.0, 0.0, 1e-9, 1e3)
    theta[rng.integers(len(theta))] *= _rarely(rng, 1.0, 0.0)
    row = problem.labeled.x[0]  # the boundary passes near this row, or through it
    return dj.Model(theta, _rarely(rng, rng.normal(), 0.0) - row @ theta[: len(row)])


def _infeasible(rng, problem, name):
    tight = problem.with_slack(0, formulation=name)
    if problem.kind == "fair" and (rng.random() < 0.5 or not any(tight.radii)):
        return replace(tight, eta=0.0, rates=tuple(rng.uniform(0.05, 0.5, 2)))
    if not any(tight.radii):
        moved = replace(problem.auxiliary, x=2 * problem.auxiliary.x + 1)
        tight = replace(problem, auxiliary=moved).with_slack(0, formulation=name)
    return tight.with_radii(*np.multiply(tight.radii, 1 - 10 ** -rng.uniform(0, 9)))


GROSS = (
    0, 1, -1, 2, 0.5, 1e-300, 5e-324, 1e15, 1e100, -1e100, 1e308, 2**53, "inf", "-inf", "nan",
    None, True, "", [], {}, [[]], [0, 0], [[1.0, 1.0]],
)  # fmt: skip
WORDS = (
    FORMULATIONS, ("A", "P", "AP", "PA"), ("join", "fair", "sparse"), ("optimal", "inaccurate"),
    ("loss", "log_probability", "true_positive_rate"), ("solution", "audit", "infeasibility"),
    ("logistic", "hinge", "absolute", "quantile", "huber", "squared"),
)  # fmt: skip
IDLE = {"history", "stages", "versions", "seconds", "solver", "format", "version"}


def edited(document, rng):
    """(a copy with one to three entries changed, subtly or grossly, their paths)."""
    document, paths = copy.deepcopy(document), []
    for _ in range(_rarely(rng, 1, 2, 3)):
        node, path = document, []
        while True:
            keys, odds = range(len(node)), np.ones(len(node))
            if isinstance(node, dict):
                keys, odds = list(node), np.array([_odds(*entry) for entry in node.items()])
            path.append(key := keys[rng.choice(len(keys), p=odds / odds.sum())])
            stop = 0.3 if isinstance(node[key], list) and key not in ("sides", "witness") else 0.04
            if not (isinstance(node[key], dict | list) and node[key]) or rng.random() < stop:
                break
            node = node[key]
        if rng.random() < 0.03 and node is not document:
            del node[key]
        else:
            node[key] = _changed(node[key], rng)
        paths.append(path)
    return document, paths


def _odds(key, value):
    return 0.1 if key in IDLE else 5 if isinstance(value, dict | list) and value else 1


def _changed(value, rng):
    if rng.random() < 0.2:
        return copy.deepcopy(GROSS[rng.integers(len(GROSS))])
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        words = next((words for words in WORDS if value in words), (1.0, 3.0))
        return words[rng.integers(len(words))]
    if isinstance(value, int):
        return value + int(rng.choice([-1, 1]))
    if isinstance(value, list) and rng.random() < 0.3:
        return copy.deepcopy([value[::-1], value[1:], value + value[:1]][rng.integers(3)])
    if isinstance(value, dict):
        return dict(zip(value, reversed(value.values()), strict=True))
    step = rng.choice([-1, 1]) * 10 ** -rng.uniform(0, 16)
    factor, shift = [(1 + step, 0), (1 + step, 0), (1, step), (-1, 0), (0, 0), (1 / abs(step), 0)][
        rng.integers(6)
    ]

    def moved(item):
        if isinstance(item, list):
            return [moved(entry) for entry in item]
        return float(item * factor + shift) if isinstance(item, float) else item

    return 1.0 if value is None else moved(value)

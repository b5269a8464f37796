"""Other losses, norms, penalties, constraints and supports: python -m tests.benchmarks.modeling

The solvers were tuned on lower seeds, so ``random`` runs 7000 to 7999 unless ``--seeds`` says
otherwise. ``adult`` needs ``--data-dir``. Times are processor times.
"""

import argparse
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import Bounds
from sklearn.preprocessing import scale

import dro_join as dj
from dro_join.experiments.datasets import paper_split
from dro_join.experiments.sources import load_table
from tests.benchmarks.measure import alone, say
from tests.modeling import oracles
from tests.modeling.problems import random_general

# Adult's columns, as (numbers, categories): those that both tables have, then the auxiliary ones.
SHARED = ["age", "hours-per-week"], ["marital-status", "occupation", "sex"]
AUXILIARY = ["education-num"], ["relationship", "workclass"]


def _random(seed):
    """Whether the problem was certified, and whether its bounds survive two other checks.

    A short solve by Clarabel must overlap them, and for "exact" the model's loss on the adversary's
    table, with its penalty, must not be above them.
    """
    problem, formulation = random_general(seed)
    with warnings.catch_warnings(action="ignore"):
        found = dj.solve(problem, formulation, time_limit=60)
        other = dj.solve(problem, formulation, solver="clarabel", time_limit=0.2)
    sound = dj.verify(found).valid and max(found.lower, other.lower) <= min(
        found.upper, other.upper
    )
    if formulation == "exact":
        table, model = found.distribution, found.model
        loss = oracles.mean_loss(problem, model, table) + oracles.penalty(problem, model)
        sound = sound and loss <= found.upper + 1e-9 and oracles.in_support(problem, table)
    return found.status == "optimal", sound


def random(args):
    seeds = range(*args.seeds)
    results = Parallel(args.jobs)(delayed(_random)(seed) for seed in seeds)
    missed, false = (
        [s for s, one in zip(seeds, results, strict=True) if not one[k]] for k in (0, 1)
    )
    text = f"{len(seeds) - len(missed)} of {len(seeds)} certified to 1e-6; open: {missed}"
    certified = say("random problems", text, len(missed) <= 0.002 * len(seeds))
    return say("false bounds", f"{len(false)} {false}", not false) and certified


def _timed(problem, **options):
    """(seconds, solution) of an exact solve."""
    started = time.process_time()
    solution = dj.solve(problem, "exact", progress=False, **options)
    return time.process_time() - started, solution


def kinds():
    """Breast cancer at 378 × 25, as it is and with one thing changed.

    The real label is a column that is then left out of a.
    """
    split = paper_split("BC-5", 0)
    base, train = split.problem, split.train
    outcome = train.a[: len(base.labeled.y), 0]
    real = {
        "auxiliary": replace(base.auxiliary, a=base.auxiliary.a[:, 1:]),
        "labeled": replace(base.labeled, y=outcome),
    }
    both = np.hstack([train.x, train.a])
    box = dj.Support(lower=both.min(axis=0), upper=both.max(axis=0))
    changes = {
        "logistic": {},
        "hinge": {"loss": "hinge"},
        "absolute": {"loss": "absolute", **real},
        "quantile": {"loss": dj.Quantile(0.7), **real},
        "Huber": {"loss": dj.Huber(0.5), **real},
        "elastic net": {"l1": 0.01, "l2": 0.01},
        "theta <= 0": {"constraints": Bounds(-np.inf, 0)},
        "1-norm": {"norm": 1},
        "support": {"norm": 1, "auxiliary": replace(base.auxiliary, norm=1), "support": box},
        "hinge, inf-norm": {"loss": "hinge", "norm": np.inf},
        "hinge, 3-norm": {"loss": "hinge", "norm": 3},
    }
    return {name: replace(base, **change).with_slack(0.1) for name, change in changes.items()}


def ratios(args):
    """Each kind's time with the default solver, over the logistic loss's."""
    problems, met = kinds(), []
    _timed(problems["logistic"], tol=0.1)  # which pays for the imports
    unit = _timed(problems.pop("logistic"))[0]
    for name, problem in problems.items():
        seconds, found = _timed(problem)
        text = f"{seconds / unit:.1f} times the logistic's {unit:.1f} s, gap {found.gap:.0e}"
        met.append(say(name, text, seconds <= 5 * unit and found.status == "optimal"))
    return all(met)


def adult_problem(data_dir, n_a=1000, n_p=300):
    """(the problem with a support, the held-out columns, their labels).

    The support is each number's range and each category's levels, a missing one among them.
    """
    table = load_table("adult", data_dir)
    parts, blocks, widths = [], [], []
    for numbers, categories in (SHARED, AUXILIARY):
        parts.append(scale(table[numbers]))
        for name in categories:
            first = sum(part.shape[1] for part in parts)
            parts.append(pd.get_dummies(table[name].astype(object).fillna("?")).to_numpy(float))
            blocks.append(range(first, first + parts[-1].shape[1]))
        widths.append(sum(part.shape[1] for part in parts))
    z, y, m1 = np.hstack(parts), np.where(table.label, 1.0, -1.0), widths[0]
    left, right, test = np.split(np.random.default_rng(0).permutation(len(y)), [n_a, n_a + n_p])
    problem = dj.JoinProblem(
        dj.Auxiliary(z[left, :m1], z[left, m1:], kappa=2, norm=1),
        dj.Labeled(z[right, :m1], y[right], kappa=10),
        norm=1,
        support=dj.Support(lower=z.min(axis=0), upper=z.max(axis=0), categorical=blocks),
    )
    return problem.with_slack(0.05), z[test], y[test]


def _adult(data_dir, supported):
    problem, z, y = adult_problem(data_dir)
    problem = problem if supported else replace(problem, support=None)
    seconds, found = _timed(problem, solver="fast", tol=1e-4)
    accuracy = np.mean(found.model.predict(z) == y)
    text = (
        f"worst-case loss {found.upper:.4f}, gap {found.gap:.0e}, accuracy {accuracy:.4f} "
        f"(always low income: {np.mean(y < 0):.4f}), {seconds:.0f} s"
    )
    return text, found.status == "optimal"


def adult(args):
    """1,000 × 300 rows with their true categories, to 1e-4, with and without the support."""
    met = []
    for name, supported in (("Adult, support", True), ("Adult, no support", False)):
        (text, optimal), peak = alone(_adult, args.data_dir, supported)
        met.append(say(name, f"{text}, {peak:.2f} GiB", optimal and peak < 2))
    return all(met)


if __name__ == "__main__":
    benchmarks = {one.__name__: one for one in (random, ratios, adult)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(benchmarks))
    parser.add_argument(
        "--seeds", nargs=2, type=int, default=(8000, 9000), metavar=("FIRST", "END")
    )
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one a core")
    parser.add_argument("--data-dir", help="a folder with the UCI files")
    args = parser.parse_args()
    met = [benchmarks[name](args) for name in args.names or benchmarks]
    raise SystemExit(0 if all(met) else 1)

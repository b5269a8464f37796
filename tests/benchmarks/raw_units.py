"""Tables in raw units against the same tables standardised, with the default solver.

    python -m tests.benchmarks.raw_units [--seeds FIRST END] [NAME ...]

The solvers were tuned on seeds below 2000. Times are CPU seconds, so run it with OMP_NUM_THREADS=1.
"""

import argparse
import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import dro_join as dj
from tests.benchmarks.measure import say
from tests.problems import CASES, real_tables, small_join

FORMULATIONS = ("exact", "relaxed", "matched")
SLOWEST, TIME_LIMIT = 10.0, 60.0


def timed(call):
    """(CPU seconds, the solutions that were to close)."""
    with warnings.catch_warnings(action="ignore"):
        dj.solve(small_join(0), "matched")  # loads CVXPY
        started = time.process_time()
        found = call()
        seconds = time.process_time() - started
    return seconds, [found.lowest, found.highest] if isinstance(found, dj.Audit) else [found]


def _one(seed):
    name = FORMULATIONS[seed % 3]
    (raw, (solution,)), (standard, _) = (
        timed(partial(dj.solve, real_tables(seed, name, scaled), name, time_limit=TIME_LIMIT))
        for scaled in (False, True)
    )
    return solution.status == "optimal", raw / standard, dj.verify(solution).valid, solution.gap


def random(args):
    seeds = np.arange(*args.seeds)
    results = Parallel(args.jobs)(delayed(_one)(int(seed)) for seed in seeds)
    closed, ratio, valid, gap = map(np.array, zip(*results, strict=True))
    still_open = ", ".join(f"{seeds[k]} ({gap[k]:.0e})" for k in np.flatnonzero(~closed))
    slow = ", ".join(f"{seeds[k]} ({ratio[k]:.0f})" for k in np.flatnonzero(ratio > SLOWEST))
    times = f"median {np.median(ratio):.1f}, largest {ratio.max():.1f}; past {SLOWEST:g}: {slow}"
    met = [
        say("verified", f"{valid.sum()} of {len(seeds)}", valid.all()),
        say(
            "optimal", f"{closed.sum()} of {len(seeds)}; open: {still_open}", closed.mean() >= 0.975
        ),
        say("time over standardised", times, ratio.max() <= SLOWEST),
    ]
    return all(met)


def standardised(problem, formulation):
    """The problem on standard scores at the same slack, and the columns' means and deviations."""
    left, right, fair = problem.auxiliary, problem.labeled, problem.kind == "fair"
    x = np.vstack([left.x, right.x])
    mean = np.append(x.mean(axis=0), 0.0 if fair else left.a.mean(axis=0))
    size = np.append(x.std(axis=0), 1.0 if fair else left.a.std(axis=0))
    size[size == 0], m1 = 1.0, x.shape[1]
    rows = (np.hstack([left.x, left.a]) - mean) / size
    scaled = replace(
        problem,
        auxiliary=replace(left, x=rows[:, :m1], a=rows[:, m1:]),
        labeled=replace(right, x=(right.x - mean[:m1]) / size[:m1]),
    )
    slack = dj.feasibility(problem, formulation).slack
    return scaled.with_slack(slack, formulation=formulation), mean, size


def files(_):
    """The stored problems that once stalled."""
    met = []
    for name, formulation, call, solver in [
        ("sentinel", "relaxed", dj.solve, "conic"),
        ("raw_units", "exact", dj.solve, "conic"),
        ("raw_units", "exact", dj.solve, "fast"),
        ("raw_units", "exact", dj.worst_case, None),
        ("fair_raw", "exact", dj.audit, None),
        ("wide_kappa_inf", "matched", dj.solve, "conic"),
        ("wide_kappa_inf", "matched", dj.solve, "fast"),
        ("onehot", "matched", dj.solve, "pgd"),
    ]:
        problem = dj.load(CASES / "raw" / f"{name}.json")
        scaled, mean, size = standardised(problem, formulation)
        calls = [partial(call, one, formulation, solver=solver) for one in (problem, scaled)]
        if solver is None:  # the same model, in the new units
            model = dj.load(CASES / "raw" / f"{name}_model.json")
            k = len(model.theta)
            same = dj.Model(model.theta * size[:k], model.intercept + model.theta @ mean[:k])
            calls = [partial(call, problem, model), partial(call, scaled, same)]
        (raw, found), (standard, _) = map(timed, calls)
        closed = all(solution.status == "optimal" for solution in found)
        text = f"{raw:.2f} s, {raw / standard:.1f} times standardised" + ", OPEN" * (not closed)
        title = f"{name}, {solver or call.__name__}"
        met.append(say(title, text, closed and raw <= SLOWEST * standard))
    return all(met)


if __name__ == "__main__":
    benchmarks = {one.__name__: one for one in (files, random)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(benchmarks))
    parser.add_argument(
        "--seeds", nargs=2, type=int, default=(3000, 3600), metavar=("FIRST", "END")
    )
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one a core")
    args = parser.parse_args()
    results = [benchmarks[name](args) for name in args.names or benchmarks]
    raise SystemExit(0 if all(results) else 1)

"""How often the gap closes, and any false bound: python -m tests.benchmarks.reliability

The solvers were developed on seeds below 9000, so new ones start there.
"""

import argparse
import warnings
from functools import partial

from joblib import Parallel, delayed

import dro_join as dj
from dro_join.experiments.datasets import SETTINGS, paper_split
from tests.benchmarks.measure import say
from tests.core import degenerate as generator
from tests.core.medium import medium as medium_problem
from tests.problems import random_join

SOLVERS = ("conic", "fast")


def _random(seed, formulation, solvers):
    """Whether each solver certified the problem, and whether all the bounds are consistent."""
    problem = random_join(seed, formulation)
    with warnings.catch_warnings(action="ignore"):
        found = [dj.solve(problem, formulation, solver=name, time_limit=60) for name in solvers]
    parts = [[s.branches.get(key, s) for s in found] for key in found[0].branches or [""]]
    overlap = all(max(s.lower for s in both) <= min(s.upper for s in both) for both in parts)
    sound = overlap and all(dj.verify(solution).valid for solution in found)
    return [solution.status == "optimal" for solution in found], sound


def _tally(name, results, share):
    """Whether this share closed and all are valid; ``results`` holds those two for each seed."""
    missed, invalid = ([seed for seed in results if not results[seed][k]] for k in (0, 1))
    closed = len(results) - len(missed)
    text = f"{closed} of {len(results)} closed; open: {missed}; invalid: {invalid}"
    return say(name, text, closed >= share * len(results) and not invalid)


def _joins(args, formulation):
    seeds, met = range(*args.seeds), []
    results = Parallel(args.jobs)(delayed(_random)(n, formulation, args.solvers) for n in seeds)
    for k, solver in enumerate(args.solvers):
        own = {n: (closed[k], sound) for n, (closed, sound) in zip(seeds, results, strict=True)}
        met.append(_tally(f"{formulation}, {solver}", own, 1.0))
    return all(met)


def relaxed(args):
    return _joins(args, "relaxed")


def matched(args):
    return _joins(args, "matched")


def exact(args):
    return _joins(args, "exact")


def _degenerate(seed):
    with warnings.catch_warnings(action="ignore"):
        found, solutions = generator.answer(*generator.degenerate(seed))
    return all(one.status == "optimal" for one in solutions), dj.verify(found).valid


def degenerate(args):
    """Ties, single rows, zero radii and slack, extreme κ and weights; with the default solver."""
    seeds = range(*args.seeds)
    results = Parallel(args.jobs)(map(delayed(_degenerate), seeds))
    return _tally("degenerate", dict(zip(seeds, results, strict=True)), 0.99)


def _medium(seed, formulation):
    with warnings.catch_warnings(action="ignore"):
        found = dj.solve(medium_problem(seed, formulation), formulation, solver="fast")
    return found.status == "optimal", dj.verify(found).valid


def medium(args):
    """Hundreds or thousands of rows, where atoms are pruned and plans condensed; fast solver."""
    seeds, met = range(*args.seeds), []
    for formulation in ("exact", "relaxed", "matched"):
        results = Parallel(args.jobs)(delayed(_medium)(seed, formulation) for seed in seeds)
        met.append(_tally(f"medium, {formulation}", dict(zip(seeds, results, strict=True)), 0.99))
    return all(met)


def _setting(name, slack, data_dir):
    problem = paper_split(name, 0, data_dir).problem.with_slack(slack)
    relaxation = dj.solve(problem, "relaxed")
    return relaxation, dj.worst_case(problem, relaxation.model), dj.solve(problem, "exact")


def table2(args):
    """The value of (5), its model's true worst case, and the optimum of (1)."""
    runs = [(name, slack) for name in SETTINGS for slack in (0.01, 0.1, 0.3)]
    work = partial(_setting, data_dir=args.data_dir)
    results = Parallel(args.jobs)(delayed(work)(*run) for run in runs)
    for (name, slack), found in zip(runs, results, strict=True):
        print(f"| {name} | {slack} |", " | ".join(f"{s.upper:.4f}" for s in found), "|")
    solutions = [solution for found in results for solution in found]
    closed = sum(solution.status == "optimal" for solution in solutions)
    return say(
        "Table 2's settings", f"{closed} of {len(solutions)} certified", closed == len(solutions)
    )


if __name__ == "__main__":
    benchmarks = {
        one.__name__: one for one in (relaxed, matched, exact, degenerate, medium, table2)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(benchmarks))
    parser.add_argument(
        "--seeds", nargs=2, type=int, default=(10_000, 10_300), metavar=("FIRST", "END")
    )
    parser.add_argument("--solvers", nargs="+", default=SOLVERS)
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one a core")
    parser.add_argument("--data-dir", help="a folder with the UCI files")
    args = parser.parse_args()
    met = [benchmarks[name](args) for name in args.names or benchmarks]
    raise SystemExit(0 if all(met) else 1)

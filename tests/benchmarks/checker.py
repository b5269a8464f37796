"""Processor time of ``verify``, here and in another checkout, on the same stored solutions.

    python -m tests.benchmarks.checker OTHER_CHECKOUT

The other checkout solves each problem and saves it. Each side then verifies a freshly loaded file
in its own newest format. A time is the least of a few, and the ratio is the other's over ours.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import dro_join as dj


def gaussian(n_a, n_p, shared=5, fair=False, **options):
    rng = np.random.default_rng([n_a, n_p])
    hidden, y = rng.choice([-1, 1], n_a), rng.choice([-1, 1], n_p)
    x_a, x_p = (rng.normal(size=(len(s), shared)) + 0.5 * s[:, None] for s in (hidden, y))
    a = rng.integers(2, size=n_a) if fair else rng.normal(size=(n_a, 3)) + 0.5 * hidden[:, None]
    tables = dj.Auxiliary(x_a, a, kappa=5), dj.Labeled(x_p, y, kappa=5)
    return dj.FairProblem(*tables, eta=0.05) if fair else dj.JoinProblem(*tables, **options)


def solved(formulation, *size, **options):
    problem = gaussian(*size, **options).with_slack(0.1, formulation=formulation)
    return dj.solve(problem, formulation, solver="fast", time_limit=20)


def audited(metric):
    problem = gaussian(300, 100, fair=True).with_slack(0.1)
    return dj.audit(problem, dj.Model(np.full(5, 0.5)), metric=metric, time_limit=20)


def one_ball():
    table = replace(gaussian(2, 20_000, 50).labeled, radius=0.01)
    return dj.solve(dj.SparseProblem(table, l1=0.01), "exact", solver="fast")


CASES = {
    "exact 12 x 9": lambda: solved("exact", 12, 9),
    "exact 378 x 25": lambda: solved("exact", 378, 25),
    "exact 3000 x 1000": lambda: solved("exact", 3000, 1000),
    "exact, 1-norm 300 x 100": lambda: solved("exact", 300, 100, norm=1),
    "exact, fair 300 x 100": lambda: solved("exact", 300, 100, fair=True),
    "relaxed 378 x 25": lambda: solved("relaxed", 378, 25),
    "relaxed 1500 x 400": lambda: solved("relaxed", 1500, 400),
    "matched 378 x 25": lambda: solved("matched", 378, 25),
    "matched 10000 x 3000": lambda: solved("matched", 10_000, 3000),
    "audit, log-probability 300 x 100": lambda: audited("log_probability"),
    "audit, true-positive rate 300 x 100": lambda: audited("true_positive_rate"),
    "one ball 20000 x 50": one_ball,
}


def seconds(path):
    """The time of one ``verify`` of the file, once it is in this checkout's own format."""
    own = path.with_suffix(".own")
    dj.save(dj.load(path), own)
    times = []
    while len(times) < 3 or (sum(times) < 0.5 and len(times) < 30):
        answer, began = dj.load(own), time.process_time()
        assert dj.verify(answer).valid
        times.append(time.process_time() - began)
    return min(times)


def measure(folder):
    times = {}
    for name, make in CASES.items():
        if not (path := folder / f"{name}.json").exists():
            with warnings.catch_warnings(action="ignore"):
                dj.save(make(), path)
        times[name] = seconds(path)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", help="without it, print this checkout's times as JSON")
    parser.add_argument("--folder", type=Path, help="keep the solutions here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        if args.other is None:
            return print(json.dumps(measure(folder)))
        command = [sys.executable, "-P", __file__, "--folder", folder]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": args.other})
        theirs, ours = json.loads(output), measure(folder)
    print("| verify | other, ms | here, ms | ratio |\n|---|--:|--:|--:|")
    for name, own in ours.items():
        print(f"| {name} | {1e3 * theirs[name]:.1f} | {1e3 * own:.1f} | {theirs[name] / own:.2f} |")
    return None


if __name__ == "__main__":
    main()

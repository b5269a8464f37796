"""Time and memory against another checkout, in one run.

    python -m tests.benchmarks.against FOLDER [NAME ...] [--data-dir DIR] [--seeds N ...]

The checkouts have a process each, and take turns at every seed: two at once slow each other
unequally, and a shared machine's speed drifts. Times are the least of a few repeats, in CPU
seconds. Memory is the peak so far, so name one case to measure it.
A case with no target must be as fast as before. A NAME selects the cases that begin with it.
The cases use public names only.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import dro_join as dj

MODEL = [0.5, 0.4, 0.3, 0.2, 0.1]


def seed():
    return int(os.environ["DRO_JOIN_SEED"])


def breast_cancer(shared=5):
    from dro_join.experiments.datasets import paper_split

    return paper_split(f"BC-{shared}", seed()).problem.with_slack(0.1)


def synthetic(scale=1):
    from dro_join.experiments.datasets import synthetic_split

    return synthetic_split(seed(), scale=scale).problem.with_slack(0.1)


def gaussian(n_a, n_p, m2=5, formulation="exact"):
    from tests.problems import tables

    x, a, z, y = tables(seed(), n_a, n_p, 5, m2)
    problem = dj.JoinProblem(dj.Auxiliary(x, a, kappa=3), dj.Labeled(z, y, kappa=2))
    return problem.with_slack(0.1, formulation=formulation)


def fair(n_a, n_p, **options):
    from tests.problems import small_fair

    return small_fair(seed(), n_a=n_a, n_p=n_p, m1=5, **options)


def adult(formulation):
    from dro_join.experiments.adult import adult_split

    folder = os.environ.get("DRO_JOIN_DATA")
    given = adult_split(0, auxiliary_rows=2000, labeled_rows=500, data_dir=folder).problem
    two_sided = formulation == "relaxed"
    problem = dj.FairProblem(given.auxiliary, given.labeled, eta=0.02, two_sided=two_sided)
    return problem.with_slack(0.1, formulation=formulation)


def one_ball(n, p, relevant, radius, l1):
    from tests.benchmarks.sparse import task

    return dj.SparseProblem(dj.Labeled(*task(n, p, relevant), radius=radius, kappa=1.0), l1=l1)


def solving(make, formulation, solver, tol, repeats=1, plans_kept=False):
    """A case: (what makes its input, the timed call, how many times)."""

    def work(problem):
        problem = problem if plans_kept else replace(problem)
        chosen = {"solver": solver} if solver else {}
        return [dj.solve(problem, formulation, tol=tol, progress=False, **chosen)]

    return make, work, repeats


def along(formulation):
    slacks = np.linspace(0.02, 0.2, 10)
    return synthetic, lambda p: dj.solve_path(replace(p), formulation, slacks, tol=1e-5), 1


def verifying(name):
    """``verify`` as the command runs it, on a solution whose rows are not yet sorted or paired."""

    def work(stored):
        problem = replace(stored.problem)
        parts = {key: replace(part, problem=problem) for key, part in stored.branches.items()}
        assert dj.verify(replace(stored, problem=problem, branches=parts)).valid
        return []

    return lambda: dj.reference_set(names=f"join-{name}-synthetic")[0].load(), work, 7


def evaluating():
    """``evaluate`` with α given, on 40 × 20."""
    from tests.problems import small_join

    def work(problem):
        model = dj.Model([0.5, 0.4, 0.3, 0.2], 0.1)
        return [dj.evaluate(replace(problem), model, "exact", alpha=(1, 1.3)).solution]

    return lambda: small_join(seed(), n_a=40, n_p=20), work, 15


def worst_case(problem):
    return [dj.worst_case(replace(problem), dj.Model(MODEL * 2, 0.1))]


def audit(problem):
    found = dj.audit(replace(problem), dj.Model(MODEL, 0.1))
    return [found.lowest, found.highest]


MEDIUM, TWO_SIDED = partial(gaussian, 1500, 400), partial(fair, two_sided=True, eta=0.05)
TARGETS = {  # times as fast, and the case
    "exact, 378 x 25, 5 shared": (4, solving(breast_cancer, "exact", "fast", 1e-6, 2)),
    "exact, 378 x 25, 25 shared": (4, solving(lambda: breast_cancer(25), "exact", "fast", 1e-6, 2)),
    "exact, Gaussian 1500 x 400": (2, solving(MEDIUM, "exact", "fast", 1e-6)),
    "exact, Gaussian 1500 x 400, default": (4, solving(MEDIUM, "exact", None, 1e-6)),
    "exact, shifted 1540 x 420": (1.25, solving(synthetic, "exact", "fast", 1e-6)),
    "relaxed, 378 x 25": (2, solving(breast_cancer, "relaxed", "fast", 1e-6, 3)),
    "relaxed, Gaussian 1500 x 400": (2, solving(MEDIUM, "relaxed", "fast", 1e-6)),
    "worst case, 200 x 40": (2, (partial(gaussian, 200, 40), worst_case, 3)),
    "worst case, 1500 x 400": (2, (MEDIUM, worst_case, 1)),
    "audit, 100 x 40": (2, (partial(fair, 100, 40, eta=0.0), audit, 2)),
    "audit, 800 x 200": (2, (partial(fair, 800, 200, eta=0.0), audit, 1)),
    "two-sided, 100 x 40": (2, solving(partial(TWO_SIDED, 100, 40), "exact", "fast", 1e-6, 2)),
    "two-sided, 800 x 200": (2, solving(partial(TWO_SIDED, 800, 200), "exact", "fast", 1e-6)),
}
CASES = {
    **{name: case for name, (_, case) in TARGETS.items()},
    "evaluate": evaluating(),
    **{f"verify {name}": verifying(name) for name in ("exact", "relaxed", "matched")},
    "default, relaxed, 378 x 25": solving(breast_cancer, "relaxed", None, 1e-6),
    "default, matched, 378 x 25": solving(breast_cancer, "matched", None, 1e-6, 3),
    "default, relaxed, shifted 1540 x 420": solving(synthetic, "relaxed", None, 1e-6),
    "4620 x 1260, exact": solving(partial(synthetic, 3), "exact", "fast", 1e-6),
    "5000 x 5000, exact": solving(partial(gaussian, 5000, 5000), "exact", "fast", 1e-4),
    "200,000 x 50,000, matched": solving(
        partial(gaussian, 200_000, 50_000, 20, "matched"), "matched", "fast", 1e-4, 3, True
    ),
    **{
        f"Adult, {name}, {solver}": solving(partial(adult, name), name, solver, tol, repeats)
        for name, tol, repeats in (("matched", 1e-6, 7), ("relaxed", 1e-5, 1))
        for solver in ("conic", "fast")
    },
    **{f"path, {name}": along(name) for name in ("relaxed", "exact")},
    **{
        f"tall, radius {radius}, {solver}": solving(
            partial(one_ball, 5000, 50, 50, radius, 0.0), "exact", solver, 1e-6, 25
        )
        for radius in (0.01, 0.1)
        for solver in ("fast", "admm")
    },
    "path, one ball": (partial(one_ball, 500, 2000, 20, 0.01, 0.0), dj.sparse_path, 2),
    **{
        f"wide, l1 {l1}, radius {radius}": solving(
            partial(one_ball, 5000, 20_531, 100, radius, l1),
            "exact",
            "fast",
            1e-4,
            1 + (l1 > 0.005),
        )
        for l1 in (0.02, 0.01, 0.003, 0.001)
        for radius in (0.01, 0.1)
    },
    "15,400 x 4,200, exact": solving(partial(synthetic, 10), "exact", "fast", 1e-4),
}


def _run(name):
    """The seconds, the peak GiB so far, and whether the gap closed."""
    make, work, repeats = CASES[name]
    given, times = make(), []
    for _ in range(repeats):
        began = time.process_time()
        closed = all(solution.status == "optimal" for solution in work(given))
        times.append(time.process_time() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return min(times), peak / (2**30 if sys.platform == "darwin" else 2**20), closed


def serve():
    """Answer each line of standard input, a case's name and a seed, with its figures."""
    warnings.simplefilter("ignore")
    os.environ["DRO_JOIN_SEED"] = "0"
    for formulation in ("exact", "matched"):  # load CVXPY and the compiled kernels first
        dj.solve(gaussian(1500, 150, 5, formulation), formulation, tol=0.5)
    for line in sys.stdin:
        name, os.environ["DRO_JOIN_SEED"] = json.loads(line)
        print(json.dumps(_run(name)), flush=True)


def started_in(folder, environment):
    code = f"import runpy; runpy.run_path({str(Path(__file__).resolve())!r})['serve']()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = environment | {"PYTHONPATH": str(folder)}
    return subprocess.Popen([sys.executable, "-c", code], cwd=folder, env=environment, **pipes)


def measured(process, name, seed):
    print(json.dumps([name, seed]), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def compare(name, old, new):
    """Medians over the seeds."""
    ratios, closed = old[:, 0] / new[:, 0], new[:, 2].all()
    met = closed and np.median(ratios) >= TARGETS.get(name, [1])[0]
    print(
        "met   " if met else "MISSED",
        f"{name}: {np.median(new[:, 0]):.3g} s against {np.median(old[:, 0]):.3g} s,",
        f"{np.median(ratios):.2f} times as fast ({ratios.min():.2f} to {ratios.max():.2f});",
        f"{new[-1, 1]:.2f} GiB against {old[-1, 1]:.2f}" + ", OPEN" * (not closed),
        flush=True,
    )
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the other checkout")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--data-dir", default="", help="a folder with the UCI files")
    parser.add_argument("--seeds", nargs="+", default=["0"], help="of the generated joins")
    args = parser.parse_intermixed_args()
    folders = args.folder.resolve(), Path(__file__).resolve().parents[2]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "DRO_JOIN_DATA": args.data_dir}
    names = [name for name in CASES if name.startswith(tuple(args.names or [""]))]
    met = []
    with started_in(folders[0], environment) as old, started_in(folders[1], environment) as new:
        for name in names:
            runs = [[measured(one, name, seed) for one in (old, new)] for seed in args.seeds]
            met.append(compare(name, *np.swapaxes(runs, 0, 1)))
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()

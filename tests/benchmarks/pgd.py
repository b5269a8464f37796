"""The default PGD: against the conic solver, and on the reference set.

    python -m tests.benchmarks.pgd [--data-dir FOLDER] [NAME ...]

Times are CPU seconds, so run it with OMP_NUM_THREADS=1.
"""

import argparse
import time
import warnings

import dro_join as dj
from dro_join.experiments.datasets import SETTINGS, paper_split
from tests.benchmarks.measure import say, uncached

TIME_LIMIT = 10.0  # that of docs/standings.md


def solve(problem, formulation, solver):
    """(CPU seconds, whether every branch closed)."""
    started = time.process_time()
    solution = dj.solve(uncached(problem), formulation, solver=solver, progress=False)
    closed = all(part.status == "optimal" for part in solution.branches.values())
    return time.process_time() - started, closed


def warm_up(*solvers):
    for solver in solvers:
        solve(dj.reference_set(tags="teaching")[0].load().problem, "relaxed", solver)


def table_2(args):
    """Default PGD to 1e-3, against the conic solver to 1e-6, with slack 0.1."""
    warm_up("pgd", "conic")
    met = []
    for name in SETTINGS:
        for formulation in ("relaxed", "matched"):
            problem = paper_split(name, args.seed, args.data_dir).problem
            problem = problem.with_slack(0.1, formulation=formulation)
            (pgd, closed), (conic, _) = (solve(problem, formulation, s) for s in ("pgd", "conic"))
            text = f"PGD {pgd:.2f} s, conic {conic:.2f} s, ratio {pgd / conic:.1f}"
            text += "" if closed else ", gap open"
            met.append(say(f"{name} {formulation}", text, closed and pgd <= 5 * conic))
    return all(met)


def reference_set(_):
    """Every feasible small and medium instance of (5), (9) or (15) in the 2-norm."""
    warm_up("pgd")
    seconds, still_open = {}, []
    for instance in dj.reference_set(exclude=["exact", "large", "modeling"]):
        stored = instance.load()
        if instance.lower is not None and stored.problem.norm == 2:
            seconds[instance.name], closed = solve(stored.problem, stored.formulation, "pgd")
            still_open += [] if closed else [instance.name]
    slowest, median = max(seconds, key=seconds.get), sorted(seconds.values())[len(seconds) // 2]
    text = (
        f"{len(seconds) - len(still_open)} of {len(seconds)} closed; median {median:.2f} s, "
        f"slowest {seconds[slowest]:.2f} s ({slowest})"
        + "".join(f"; open: {n}" for n in still_open)
    )
    return say("reference set", text, not still_open and seconds[slowest] <= TIME_LIMIT)


def main():
    benchmarks = {one.__name__: one for one in (table_2, reference_set)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(benchmarks))
    parser.add_argument("--data-dir", help="a folder with the UCI files")
    parser.add_argument("--seed", type=int, default=1, help="of Table 2's splits")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # the statuses are checked instead
    results = [benchmarks[name](args) for name in args.names or benchmarks]
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()

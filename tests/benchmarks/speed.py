"""Speed and memory of the conic and fast solvers: python -m tests.benchmarks.speed [NAME ...]"""

import os
import tempfile
import warnings

import cvxpy as cp
import numpy as np
import ot
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

import dro_join as dj
from dro_join.experiments.adult import adult_split
from dro_join.experiments.datasets import paper_split, synthetic_split
from tests.benchmarks.measure import alone, main, say, timed, uncached, widest
from tests.problems import tables


def synthetic_problem(scale=1):
    return synthetic_split(0, scale=scale).problem.with_slack(0.1)


def gaussian_problem(n_a, n_p, m2):
    x, a, z, y = tables(0, n_a, n_p, 5, m2)
    return dj.JoinProblem(dj.Auxiliary(x, a, kappa=3), dj.Labeled(z, y, kappa=2))


def yardstick(problem, repeats):
    """One cold dense ``ot.emd``; the distance matrix is not timed."""
    left, right = problem.auxiliary, problem.labeled
    d = cdist(left.x, right.x)
    return timed(lambda: ot.emd(left.mass, right.mass, d, numItermax=2**60), repeats)[0]


def solve(problem, formulation, solver="fast", tol=1e-6, repeats=1):
    """(seconds, the widest gap), with feasibility and the final check included."""
    seconds, solution = timed(
        lambda: dj.solve(uncached(problem), formulation, solver=solver, tol=tol), repeats
    )
    return seconds, widest(solution)


def warm_up():
    return solve(synthetic_problem(), "exact", tol=0.5)[0]


def _compile(folder):
    os.environ["NUMBA_CACHE_DIR"] = folder
    return warm_up() - warm_up()


def compilation(_):
    with tempfile.TemporaryDirectory() as folder:
        first, later = (alone(_compile, folder)[0] for _ in range(2))
    return say("compilation", f"{first:.1f} s once, then {later:.1f} s a process", True)


def direct(_):
    problem, total, outcomes = paper_split("BC-5", 0).problem.with_slack(0.1), 0.0, []
    for name, program in dj.programs(problem, "relaxed").items():

        def attempt(program=program):
            try:
                return program.cvxpy.solve("CLARABEL")
            except cp.SolverError:
                return "failed"

        with warnings.catch_warnings(action="ignore"):
            seconds, value = timed(attempt)
        total += seconds
        outcomes.append(f"{name} {value} in {seconds:.1f} s")
    met = [say("direct transcription, 378 x 25", "; ".join(outcomes), True)]
    for solver, target in (("conic", 15), ("fast", 100)):
        seconds, gap = solve(problem, "relaxed", solver, repeats=3)
        text = f"{seconds:.3f} s, {total / seconds:.0f} times faster, gap {gap:.0e}"
        met.append(say(solver, text, total / seconds >= target and gap <= 1e-6))
    return all(met)


def _conic():
    return solve(synthetic_problem(), "relaxed", "conic")


def conic(_):
    (seconds, gap), peak = alone(_conic)
    text = f"{seconds:.1f} s, gap {gap:.0e}, {peak:.2f} GiB"
    return say("conic relaxed, 1540 x 420", text, gap <= 1e-6 and peak < 1)


def _in_yardsticks(name, problem, formulation, tol, target, repeats):
    unit = yardstick(problem, repeats)
    seconds, gap = solve(problem, formulation, tol=tol, repeats=repeats)
    text = f"{seconds:.2f} s = {seconds / unit:.1f} yardsticks of {unit:.3f} s, gap {gap:.0e}"
    return say(f"{formulation}, {name}", text, seconds / unit <= target and gap <= tol)


def synthetic(_):
    warm_up()
    targets = {"relaxed": 25, "exact": 50}.items()
    met = [_in_yardsticks("1540 x 420", synthetic_problem(), f, 1e-5, t, 3) for f, t in targets]
    return all(met)


def gaussian(_):
    warm_up()
    problem = gaussian_problem(5000, 5000, 5).with_slack(0.1)
    return _in_yardsticks("5000 x 5000", problem, "exact", 1e-4, 15, 1)


def _large():
    warm_up()
    small = solve(synthetic_problem(), "exact", tol=1e-5, repeats=2)[0]
    return small, *solve(synthetic_problem(10), "exact", tol=1e-4)


def large(_):
    (small, seconds, gap), peak = alone(_large)
    text = (
        f"{seconds:.0f} s = {seconds / small:.0f} times 1540 x 420, gap {gap:.0e}, {peak:.2f} GiB"
    )
    return say(
        "exact, 15,400 x 4,200", text, seconds <= 100 * small and gap <= 1e-4 and peak <= 1.5
    )


def _matched():
    problem = gaussian_problem(200_000, 50_000, 20).with_slack(0.1, formulation="matched")
    plan = dj.feasibility(problem, "matched").plan.tocoo()
    x = np.hstack([problem.labeled.x[plan.col], problem.auxiliary.a[plan.row]])
    unit = timed(lambda: LogisticRegression().fit(x, problem.labeled.y[plan.col]), 3)[0]
    seconds, solution = timed(lambda: dj.solve(problem, "matched", solver="fast", tol=1e-4), 3)
    return unit, seconds, widest(solution)


def matched(_):
    (unit, seconds, gap), peak = alone(_matched)
    text = f"{seconds:.2f} s = {seconds / unit:.0f} fits of {unit:.3f} s"
    text += f", gap {gap:.0e}, {peak:.2f} GiB"
    return say(
        "matched, 200,000 x 50,000", text, seconds <= 20 * unit and gap <= 1e-4 and peak <= 2
    )


def _path(name, problem, formulation, tol):
    slacks, cold = np.linspace(0.02, 0.2, 10), solve(problem, formulation, tol=tol, repeats=2)[0]
    seconds, found = timed(lambda: dj.solve_path(uncached(problem), formulation, slacks, tol=tol))
    gap = max(map(widest, found))
    text = f"{seconds:.1f} s = {seconds / cold:.1f} cold solves of {cold:.2f} s, gap {gap:.0e}"
    return say(f"ten slacks, {formulation}, {name}", text, seconds <= 4 * cold and gap <= tol)


def path(_):
    warm_up()
    met = [_path("1540 x 420", synthetic_problem(), name, 1e-5) for name in ("relaxed", "exact")]
    return all(met)


def _adult(folder, formulation, solver, tol):
    given = adult_split(0, auxiliary_rows=2000, labeled_rows=500, data_dir=folder).problem
    two_sided = formulation == "relaxed"
    problem = dj.FairProblem(given.auxiliary, given.labeled, eta=0.02, two_sided=two_sided)
    return solve(problem.with_slack(0.1, formulation=formulation), formulation, solver, tol)


def adult(args):
    met = []
    for name, tol in (("matched", 1e-6), ("relaxed", 1e-5)):
        for solver in ("conic", "fast"):
            (seconds, gap), peak = alone(_adult, args.data_dir, name, solver, tol)
            text = f"{seconds:.1f} s, gap {gap:.0e}, {peak:.2f} GiB"
            met.append(say(f"fair {name}, {solver}, 2,000 x 500", text, gap <= tol and peak < 2))
    return all(met)


if __name__ == "__main__":
    main(compilation, direct, conic, synthetic, gaussian, large, matched, path, adult)

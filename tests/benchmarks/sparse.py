"""Speed and memory of the sparse solvers, as ratios within one run.

    python -m tests.benchmarks.sparse [tall] [wide] [path] [stress] [--dro FOLDER]

"tall" needs the PyPI package dro, which is no dependency of ours:
``pip install --no-deps --target FOLDER dro``. "wide" needs 5 GB, most of it for scikit-learn.
Exits with 1 if a target is missed.
"""

import argparse
import importlib
import importlib.util
import sys
import tracemalloc
import types
import warnings
from pathlib import Path

import numpy as np
import sklearn
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import dro_join as dj
from tests.benchmarks.measure import timed
from tests.sparse.problems import overlap, random_problem


def task(n, p, relevant, seed=0):
    """Gaussian columns, and labels from a logistic model whose scores have deviation 3."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p))
    theta = rng.standard_normal(relevant)
    scores = x[:, :relevant] @ (3 * theta / np.linalg.norm(theta))
    return x, np.where(scores + rng.logistic(size=n) > 0, 1.0, -1.0)


def ours(x, y, radius, l1, tol, solver="fast"):
    """From arrays to a certified solution."""
    problem = dj.SparseProblem(dj.Labeled(x, y, radius=radius, kappa=1.0), l1=l1)
    return dj.solve(problem, "exact", solver=solver, tol=tol, progress=False)


def certified(solution):
    return solution.status == "optimal" and dj.verify(solution).valid


def wasserstein_dro(folder):
    """The class, without the packages' __init__ files, which import torch."""
    sys.path += [folder] if folder else []
    found = importlib.util.find_spec("dro")
    if found is None:
        sys.exit("Run pip install --no-deps --target FOLDER dro, and pass --dro FOLDER.")
    root = Path(found.origin).parent
    for name, path in {"dro": root, "dro.linear_model": root / "linear_model"}.items():
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(path)]
    return importlib.import_module("dro.linear_model.wasserstein_dro").WassersteinDRO


def tall(options):
    """5000 × 50, κ = 1, λ = 0, certified to 1e-6: 100 times faster than dro."""
    x, y = task(5000, 50, 50)
    rival_class, met = wasserstein_dro(options.dro), True
    for radius in (0.01, 0.1):
        rival = rival_class(50, model_type="logistic", solver="CLARABEL")
        rival.update({"eps": radius, "p": 2, "kappa": 1.0})
        theirs, _ = timed(lambda rival=rival: rival.fit(x, y), 3)
        for solver in ("fast", "admm"):
            seconds, solution = timed(lambda e=radius, s=solver: ours(x, y, e, 0.0, 1e-6, s), 9)
            difference = solution.value - rival.robust_obj
            print(
                f"tall, radius {radius}, {solver}: {seconds:.4f} s against dro's {theirs:.2f} s, "
                f"{theirs / seconds:.0f} times faster; gap {solution.gap:.1e}, "
                f"objective {solution.value:.7f}, less dro's {difference:.1e}"
            )
            met &= certified(solution) and abs(difference) <= 5e-6
            met &= solver != "fast" or theirs >= 100 * seconds
    return met


def wide(options):
    """5000 × 20,531, certified to 1e-4: 5 times liblinear's time, 1.5 times the data's memory."""
    x, y = task(5000, 20_531, 100)
    modern = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 8)
    penalty, met = {"l1_ratio": 1} if modern else {"penalty": "l1"}, True
    for l1 in options.l1:
        rival = LogisticRegression(
            C=1 / (len(y) * l1), solver="liblinear", random_state=0, **penalty
        )
        theirs, _ = timed(lambda rival=rival: rival.fit(x, y))
        for radius in (0.01, 0.1):
            tracemalloc.start()  # NumPy reports its buffers; tracing only slows our side
            seconds, solution = timed(lambda e=radius, l1=l1: ours(x, y, e, l1, 1e-4))
            memory = 1 + tracemalloc.get_traced_memory()[1] / x.nbytes
            tracemalloc.stop()
            print(
                f"wide, l1 {l1}, radius {radius}: {seconds:.1f} s against scikit-learn's "
                f"{theirs:.1f} s, ratio {seconds / theirs:.2f}; peak memory {memory:.2f} times the "
                f"data, itself included; gap {solution.gap:.1e}; "
                f"{np.count_nonzero(solution.model.theta)} non-zeros against "
                f"{np.count_nonzero(rival.coef_)}"
            )
            met &= certified(solution) and seconds <= 5 * theirs and memory <= 1.5
    return met


def path(options):
    """500 × 2000, 20 penalties: what warm starts save. There is no target."""
    x, y = task(500, 2000, 20)
    problem = dj.SparseProblem(dj.Labeled(x, y, radius=0.01), l1=0.0)
    seconds, warm = timed(lambda: dj.sparse_path(problem, progress=False))
    cold, _ = timed(lambda: [ours(x, y, 0.01, one.problem.l1, 1e-6) for one in warm])
    print(
        f"path: {seconds:.2f} s warm against {cold:.2f} s cold, {cold / seconds:.1f} times faster"
    )
    return all(map(certified, warm))


def stress(options):
    """600 awkward little problems: how many each solver certifies. No bounds may conflict."""
    counts, conflicts = dict.fromkeys(("conic", "admm", "fast"), 0), 0
    for problem in map(random_problem, range(600)):
        with warnings.catch_warnings(action="ignore"):
            found = [dj.solve(problem, "exact", solver=name, progress=False) for name in counts]
        conflicts += not (overlap(*found) and all(dj.verify(one).valid for one in found))
        for solution in found:
            counts[solution.solver] += solution.status == "optimal"
    print(f"stress: certified to 1e-6, of 600: {counts}; conflicting bounds: {conflicts}")
    return not conflicts


def main():
    parts = {part.__name__: part for part in (tall, wide, path, stress)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="tall, wide, path or stress; all by default")
    parser.add_argument("--dro", help="a folder that holds the package dro")
    parser.add_argument("--l1", type=float, nargs="+", default=[0.02, 0.01, 0.003])
    options = parser.parse_args()
    with threadpool_limits(1):  # both rivals use one core
        met = [parts[name](options) for name in options.parts or parts]
    print("Every target is met." if all(met) else "A target is missed.")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())

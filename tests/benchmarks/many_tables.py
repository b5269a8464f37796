"""Joins of many tables: python -m tests.benchmarks.many_tables [name ...] --data-dir FOLDER."""

import time
import warnings
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss, roc_auc_score

import dro_join as dj
from dro_join.experiments.sources import SOURCES
from tests.benchmarks.measure import alone, main, say, timed, uncached
from tests.many.problems import as_tables, complete_rows, random_tables
from tests.problems import small_join

HOSPITALS = "cleveland", "hungarian", "va", "switzerland"


def reliability(args):
    """300 random problems, from the first of the seeds times 1,000."""
    seeds = range(1000 * args.seeds[0], 1000 * args.seeds[0] + 300)
    with warnings.catch_warnings(action="ignore"):
        found = {seed: dj.solve(random_tables(seed), "exact", solver="fast") for seed in seeds}
    left = [seed for seed, one in found.items() if one.status != "optimal"]
    return say("reliability", f"{300 - len(left)} of 300 certified; open: {left}", len(left) <= 3)


def _seconds(problem, solver):
    return timed(lambda: dj.solve(uncached(problem), "exact", solver=solver), 3)[0]


def two_tables(args):
    """The paper's pattern, against ``JoinProblem``."""
    met = True
    for n_a, n_p, norm in [(12, 9, 2), (378, 25, 2), (378, 25, 1), (1500, 400, 2)]:
        joins = [small_join(seed, n_a=n_a, n_p=n_p, m1=5, m2=1) for seed in args.seeds]
        joins = [replace(join, norm=norm).with_slack(0.1) for join in joins]
        ratio = median(_seconds(as_tables(j), "fast") / _seconds(j, "fast") for j in joins)
        met &= say(f"{n_a} x {n_p}, norm {norm}", f"{ratio:.2f} times the time", ratio <= 1.3)
    return met


def clarabel(args):
    """30 x 20 x 10 rows with the hinge loss, whose program is exact. Building it is not counted."""
    problem = complete_rows(args.seeds[0], loss="hinge")
    program = dj.programs(problem, "exact")["exact"].cvxpy
    program.get_problem_data("CLARABEL")
    theirs, value = timed(lambda: program.solve(solver="CLARABEL"))
    met = abs(dj.solve(problem, "exact").upper - value) < 5e-6
    for solver in ("fast", "conic"):
        ours = _seconds(problem, solver)
        met &= say(solver, f"{ours:.3f} s against {theirs:.1f} s", theirs >= 20 * ours)
    return met


def _hospital(folder, name):
    """With the columns recorded for two thirds of its patients. Cholesterol 0 means unknown."""
    path = Path(folder) / f"processed.{name}.data"
    table = pd.read_csv(path, names=SOURCES["heart"].columns, na_values="?")
    table = table.replace({"chol": {0: np.nan}}).assign(label=table.label > 0)
    table = table.loc[:, table.notna().mean() >= 2 / 3]
    return table.fillna(table.median()).astype(float)


def _held_out(folder, name):
    """Train on three hospitals. Absent columns take the training mean, for both methods."""
    tables = [_hospital(folder, other) for other in HOSPITALS if other != name]
    pooled, test = pd.concat(tables), _hospital(folder, name)
    centre, scale = pooled.mean(), pooled.std()
    centre["label"], scale["label"] = 0.0, 1.0
    standard = [((table - centre) / scale)[table.columns] for table in tables]
    started = time.process_time()
    problem = dj.MultiJoinProblem(
        [dj.Table(t, kappa={"label": 5}) for t in standard], label="label"
    )
    solution = dj.solve(problem.with_slack(0.1), "exact", solver="fast", tol=1e-4)
    seconds = time.process_time() - started

    x, x_test = (((t - centre) / scale)[problem.features].fillna(0).values for t in (pooled, test))
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        baseline = LogisticRegressionCV(scoring="neg_log_loss").fit(x, pooled.label)
    text = f"{np.prod(problem.rows.shape):,} tuples, gap {solution.gap:.0e}, {seconds:.0f} s"
    both = solution.model.predict_proba(x_test), baseline.predict_proba(x_test)[:, 1]
    for method, p in zip(("join", "pooled"), both, strict=True):
        auc, right = roc_auc_score(test.label, p), np.mean((p > 0.5) == test.label)
        text += (
            f"; {method}: AUC {auc:.3f}, accuracy {right:.3f}, loss {log_loss(test.label, p):.3f}"
        )
    return text, solution.status == "optimal"


def hospitals(args):
    """Each of the four heart-disease hospitals, held out in turn."""
    met = True
    for name in HOSPITALS[::-1] if args.data_dir else ():
        (text, optimal), peak = alone(_held_out, args.data_dir, name)
        met &= say(f"without {name}", f"{text}; {peak:.2f} GiB", optimal and peak < 2)
    return met


if __name__ == "__main__":
    main(reliability, two_tables, clarabel, hospitals)

"""Accuracy of the default classifier beside tuned baselines, on the paper's tasks.

    python -m tests.benchmarks.accuracy --data-dir FOLDER [--seeds 100-119] [--jobs 2]

The defaults were chosen on seeds 0-9; seeds 100-119 are for reporting only.
"""

import argparse
import os
import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import dro_join as dj
from dro_join.experiments.datasets import SETTINGS, paper_split, synthetic_split
from dro_join.learn.fit.comparison import JOIN

RIVALS = ["logistic regression", "regression imputation", "self-training"]
NEIGHBOURS = "nearest-neighbour imputation"


def run(name, seed, data_dir):
    warnings.simplefilter("ignore", UserWarning)  # notices about the data
    split = synthetic_split(seed) if name == "synthetic" else paper_split(name, seed, data_dir)
    auxiliary, labeled, test = split.problem.auxiliary, split.problem.labeled, split.test
    classifier = dj.DataJoinClassifier()
    classifier.fit_tables(labeled.x, labeled.signs(), np.hstack([auxiliary.x, auxiliary.a]))
    board = classifier.compare(np.hstack([test.x, test.a]), test.y)
    about = {"task": name, "seed": seed, "certified": classifier.solution_.status == "optimal"}
    return [about | vars(score) for score in board.scores]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default=os.environ.get("DRO_JOIN_DATA"))
    parser.add_argument("--seeds", default="100-119")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    first, last = map(int, args.seeds.split("-"))
    tasks = [*SETTINGS, "synthetic"]
    runs = Parallel(args.jobs)(
        delayed(run)(name, seed, args.data_dir) for name in tasks for seed in range(first, last + 1)
    )
    rows = pd.DataFrame([row for found in runs for row in found])
    table = rows.pivot_table("accuracy", "method", "task", sort=False)[tasks]
    six = rows[rows.task != "synthetic"].groupby("method", sort=False)
    table["six"], table["lead"], table["s.e."] = (
        six.accuracy.mean(),
        six.lead.mean(),
        six.lead.sem(),
    )
    table["log loss"] = six.log_loss.mean()
    print(table.round(4).to_string())
    print(f"certified: {rows[rows.method == JOIN].certified.sum()} of {len(runs)}")
    best = table.loc[table.loc[RIVALS, "six"].idxmax()]
    targets = {
        "synthetic accuracy at least 0.95": table.loc[JOIN, "synthetic"] >= 0.95,
        f"above {NEIGHBOURS}": table.loc[NEIGHBOURS, "lead"] < 0,
        f"within one paired standard error of {best.name}, or above": best["lead"] <= best["s.e."],
    }
    for target, met in targets.items():
        print("met:   " if met else "MISSED:", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

"""The classifier before and after tuning on complete rows, where its default is at its worst.

    python -m tests.benchmarks.tuning [--seeds 100-119] [--drive 1 | --adult FOLDER]

Each seed draws 1,000 labeled and 1,500 auxiliary rows, 200 complete rows to tune on, and 20,000
others to score on: from a synthetic survey, or from UCI Adult's training file. The method was
chosen on seeds 0-2.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import dro_join as dj
from dro_join.learn.fit.comparison import JOIN
from tests.benchmarks.real_files import ADULT
from tests.benchmarks.surveys import AUXILIARY, SHARED, survey

UNTUNED = "data join, untuned"
SIZES = 1000, 1500, 200, 20_000


def synthetic(seed, drive):
    rng = np.random.default_rng(seed)
    return [survey(rng, rows, drive) for rows in SIZES], SHARED, AUXILIARY, "owns"


def adult(seed, folder):
    rows = pd.read_csv(Path(folder, "adult.data"), names=ADULT.split(","), skipinitialspace=True)
    parts = np.split(np.random.default_rng(seed).permutation(len(rows)), np.cumsum(SIZES))
    shared = ["age", "education-num", "sex", "hours-per-week"]
    extra = ["marital-status", "occupation", "capital-gain"]
    return [rows.iloc[part] for part in parts[:4]], shared, extra, "income"


def run(tables, shared, extra, label):
    labeled, auxiliary, complete, test = tables
    model = dj.DataJoinClassifier(not_missing=[99999])  # Adult's top code
    model.fit_tables(labeled[shared], labeled[label], auxiliary[shared + extra])
    untuned = model.score(test, test[label])
    scores = model.tune(complete, complete[label]).compare(test, test[label]).scores
    accuracy = {score.method: score.accuracy for score in scores} | {UNTUNED: untuned}
    return accuracy, model.tuning_.chosen.guided, model.solution_.status == "optimal"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="100-119")
    parser.add_argument("--drive", type=float, default=1.0, help="0: the extra columns add nothing")
    parser.add_argument("--adult", metavar="FOLDER", help="where adult.data is")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # notices about the data
    first, last = map(int, args.seeds.split("-"))
    runs = [
        run(*(adult(seed, args.adult) if args.adult else synthetic(seed, args.drive)))
        for seed in range(first, last + 1)
    ]
    accuracies, guided, certified = zip(*runs, strict=True)
    accuracy = pd.DataFrame(accuracies)
    lead = accuracy.sub(accuracy[JOIN], axis=0)
    table = pd.DataFrame({"accuracy": accuracy.mean(), "lead": lead.mean(), "s.e.": lead.sem()})
    print(table.sort_values("accuracy", ascending=False).round(4).to_string())
    print(f"of {len(runs)} tuned models, {sum(guided)} are guided and {sum(certified)} certified")
    best = table.loc[table.drop([JOIN, UNTUNED]).accuracy.idxmax()]
    level = best["lead"] <= best["s.e."]
    print(f"within one paired standard error of {best.name}, or ahead: {level}")
    return 0 if level else 1


if __name__ == "__main__":
    sys.exit(main())

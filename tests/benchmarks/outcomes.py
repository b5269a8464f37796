"""The estimators beside their baselines, for a number and for three classes.

python -m tests.benchmarks.outcomes [--seeds 100-119]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_wine

import dro_join as dj

LABELED = 30
# The data, the estimator, the number of shared columns and of auxiliary rows, and the figure.
TASKS = {
    "diabetes": (load_diabetes, dj.DataJoinRegressor, 4, 200, "mean_absolute_error"),
    "wine": (load_wine, dj.DataJoinClassifier, 4, 80, "accuracy"),
}


def figures(task, seed):
    """Each method's figure on the rows in neither table, and whether every certificate closed."""
    load, kind, shared, rows, measure = TASKS[task]
    x, y = load(return_X_y=True)
    order = np.random.default_rng(seed).permutation(len(y))
    labeled, auxiliary, test = np.split(order, [LABELED, LABELED + rows])
    model = kind().fit_tables(x[labeled, :shared], y[labeled], x[auxiliary])
    solutions = [each.solution_ for each in getattr(model, "estimators_", [model])]
    scores = model.compare(x[test], y[test]).scores
    closed = all(solution.status == "optimal" for solution in solutions)
    return {score.method: getattr(score, measure) for score in scores}, closed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="100-119")
    warnings.simplefilter("ignore", UserWarning)  # notices about the data
    first, last = map(int, parser.parse_args().seeds.split("-"))
    for task, (*_, measure) in TASKS.items():
        runs, closed = zip(*(figures(task, seed) for seed in range(first, last + 1)), strict=True)
        table = pd.DataFrame(runs)
        lead = table.sub(table.iloc[:, 0], axis=0)
        summary = {measure: table.mean(), "less the join's": lead.mean(), "s.e.": lead.sem()}
        print(f"{task}: {sum(closed)} of {len(closed)} fits certified")
        print(pd.DataFrame(summary).round(3), end="\n\n")


if __name__ == "__main__":
    main()

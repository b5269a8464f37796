"""How often dj.disparity holds the true gap, how wide it is, and how long it takes.

    python -m tests.benchmarks.disparity [coverage] [adult] [speed] [--data-dir FOLDER]

The method was chosen on seeds below 100.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import dro_join as dj
from dro_join.experiments.census import COLUMNS, load_adult
from tests.benchmarks.measure import main, say
from tests.benchmarks.populations import POPULATIONS, SHARED, true_gap

NAMED = {"label": "repaid", "group": "group", "decision": "approved"}


def summary(gaps, truths):
    """The share of intervals that hold the truth, and a line on them."""
    low, high, least, most = np.array([(gap.low, gap.high, *gap.bounds) for gap in gaps]).T
    held = np.mean((low <= truths) & (truths <= high))
    return held, (
        f"true gap {np.mean(truths):+.2f}, held {held:.1%}, width {np.median(high - low):.2f}, "
        f"interval [{np.median(low):+.2f}, {np.median(high):+.2f}], "
        f"bounds [{np.median(least):+.2f}, {np.median(most):+.2f}], "
        f"excludes 0 in {np.mean(low * high > 0):.0%}"
    )


def coverage(args):
    """The gap in true-positive rate, in 200 draws from each population at each of two sizes."""
    met = []
    for name, population in POPULATIONS.items():
        truth = true_gap(population.people(np.random.default_rng(0), 4_000_000))
        for rows in (200, 400), (2000, 4000):
            draws = (population.tables(np.random.default_rng(k), *rows) for k in range(100, 300))
            held, line = summary([dj.disparity(*draw, **NAMED)["B"] for draw in draws], truth)
            met.append(say(f"{name}, {rows[0]} + {rows[1]} rows", line, held >= 0.93))
    return all(met)


def adult(args):
    """Men less women, for logistic regression on 5,000 other rows. The truth is on all the rest."""
    met = []
    for columns in COLUMNS:
        data = load_adult(args.data_dir, columns=columns)
        people = pd.DataFrame(data.x).add_prefix("x")
        x, people = people, people.assign(repaid=data.y > 0, group=data.a[:, 0] > 0)
        for rows in (500, 2000), (20_000, 20_000):
            gaps, truths = [], []
            for seed in range(100, 120):
                train, rest = np.split(np.random.default_rng(seed).permutation(len(x)), [5000])
                model = LogisticRegression(max_iter=1000).fit(x.iloc[train], data.y[train] > 0)
                rest = people.assign(approved=model.predict(x)).iloc[rest]
                labeled, auxiliary = rest[: rows[0]], rest[-rows[1] :]
                tables = labeled.drop(columns="group"), auxiliary.drop(columns="repaid")
                gaps.append(dj.disparity(*tables, **NAMED)[True])
                truths.append(true_gap(rest, group=True))
            held, line = summary(gaps, np.array(truths))
            met.append(say(f"Adult, {columns}, {rows[0]} + {rows[1]} rows", line, held >= 0.9))
    return all(met)


def speed(args):
    """100,000 rows a table, against logistic regressions of the label and of the group on them."""

    def seconds(call):
        times = []
        for _ in range(3):
            started = time.process_time()
            call()
            times.append(time.process_time() - started)
        return min(times)

    met, rng = [], np.random.default_rng(100)
    for name, extra in ("weak proxy", 0), ("shift", 0), ("shift", 17):
        labeled, auxiliary = POPULATIONS[name].tables(rng, 100_000, 100_000)
        columns = [*SHARED, *(f"x{k}" for k in range(extra))]
        for table in labeled, auxiliary:
            table[columns[3:]] = rng.normal(size=(len(table), extra)) + table[["v"]].to_numpy()
        one = np.mean(
            [
                seconds(partial(LogisticRegression().fit, table[columns], table[target]))
                for table, target in (
                    (labeled, "repaid"),
                    (auxiliary.eval("b = group == 'B'"), "b"),
                )
            ]
        )
        audit = seconds(partial(dj.disparity, labeled, auxiliary, **NAMED))
        line = f"{audit:.2f} s, or {audit / one:.0f} logistic fits on one table"
        met.append(say(f"{name}, {len(columns)} columns", line, audit <= 40 * one))
    return all(met)


if __name__ == "__main__":
    main(coverage, adult, speed)

"""Fairness on UCI Adult, with sex missing from the labeled table and income from the other.

Every gap is men's figure minus women's, among held-out rows with a high income.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from dro_join.api.audits import audit
from dro_join.api.solving import solve
from dro_join.arrays import Array, count, softplus
from dro_join.errors import require
from dro_join.experiments import runs
from dro_join.experiments.census import COLUMNS, AdultSplit, encode, split_rows
from dro_join.experiments.census import adult_split as adult_split
from dro_join.experiments.census import load_adult as load_adult
from dro_join.experiments.datasets import Rows
from dro_join.experiments.sources import load_table
from dro_join.learn.fit.regression import logistic
from dro_join.problem.model import Model
from dro_join.problem.problems import with_same_rows

SLACK = 0.01  # of (15), measured from its plan's mean distance
AUDIT_TOL = 1e-2  # an audit's ends are bounds, so an open gap only widens its interval
GAPS = {"true_positive_rate": "TPR gap", "log_probability": "log-probability gap"}


@dataclass(frozen=True)
class Plan:
    """How much is run. Sizes are (auxiliary rows, labeled rows), and ``shares`` are η/p₁."""

    splits: int = 10
    model_rows: tuple[int, int] = (2000, 500)
    shares: tuple[float, ...] = (0.0, 0.1, 0.25, 0.5, 0.75)
    audit_rows: tuple[int, int] = (400, 200)
    slacks: tuple[float, ...] = (0.0, 0.001, 0.01)


QUICK = Plan(1, (400, 200), (0.0, 0.5), (150, 100), (0.0, 0.01))


def gap(values: Array, rows: Rows) -> float:
    """The mean of ``values`` over group 1's positives, less that over group 0's."""
    positive, group = rows.y > 0, rows.a[:, 0] > 0
    return float(values[positive & group].mean() - values[positive & ~group].mean())


def measure(accepted: Array, rows: Rows, scores: Array | None = None) -> dict[str, float | None]:
    """Expected figures of a rule that predicts +1 for each row with probability ``accepted``."""
    return {
        "accuracy": float(np.where(rows.y > 0, accepted, 1 - accepted).mean()),
        "TPR": float(accepted[rows.y > 0].mean()),
        "TPR gap": gap(accepted, rows),
        "log-probability gap": None if scores is None else gap(-softplus(-scores), rows),
    }


def measure_scores(scores: Array, rows: Rows) -> dict[str, float | None]:
    return measure((scores > 0).astype(float), rows, scores)


def shrunk(scores: Array, centre: float, y: Array, accuracy: float) -> Array:
    """The scores, pulled toward ``centre`` until their accuracy on y first falls to ``accuracy``.

    This reads the held-out labels, but only to give up accuracy.
    """
    for kept in np.linspace(1, 0, 501):
        mixed: Array = kept * scores + (1 - kept) * centre
        if np.mean((mixed > 0) == (y > 0)) <= accuracy:
            break
    return mixed


def equal_opportunity(labeled: Rows, group: Array, x: Array) -> Array:
    """Pr[predict +1] at x, for fairlearn's random mixture of models with equal training TPRs."""
    reductions = require("fairlearn.reductions", "experiments")
    fit = reductions.ExponentiatedGradient(
        LogisticRegression(solver="newton-cholesky"), reductions.TruePositiveRateParity()
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about fairlearn's use of pandas
        warnings.simplefilter("ignore", FutureWarning)
        fit.fit(labeled.x, (labeled.y > 0).astype(int), sensitive_features=group)
    used = fit.weights_[fit.weights_ > 0]
    return np.asarray(sum(weight * fit.predictors_[k].predict(x) for k, weight in used.items()))


def compare_models(split: AdultSplit, shares: Iterable[float]) -> tuple[Any, runs.Tally]:
    """Problem (15) as η grows, its η = 0 model shrunk to the same accuracy, and the rivals."""
    labeled, test, tally = split.labeled, split.test, runs.Tally()
    problem = split.problem.with_slack(SLACK, formulation="matched").with_rates("matched")
    assert problem.rates is not None

    def scores(**changes: Any) -> Array:
        found = solve(with_same_rows(problem, **changes), "matched", solver="fast", progress=False)
        return tally(found).model.decision_function(test.x)

    neutral, odds = scores(), float(np.log((labeled.y > 0).sum() / (labeled.y < 0).sum()))
    models = {"logistic regression": measure_scores(_plain(split).decision_function(test.x), test)}
    for share in shares:
        fair = scores(eta=share * problem.rates[1]) if share else neutral
        models[f"(15), eta = {share:g} p1"] = measure_scores(fair, test)
        if share:
            level = float(np.mean((fair > 0) == (test.y > 0)))
            models[f"shrunk like {share:g} p1"] = measure_scores(
                shrunk(neutral, odds, test.y, level), test
            )
    both = scores(eta=0.9 * min(problem.rates), two_sided=True)
    models["(15), two-sided"] = measure_scores(both, test)
    guessed = _guesser(split).predict(labeled.x) > 0
    for name, group in (("imputed", guessed), ("true", labeled.a[:, 0] > 0)):
        models[f"fairlearn, {name} group"] = measure(
            equal_opportunity(labeled, group, test.x), test
        )
    models["always low income"] = measure(np.zeros(len(test.y)), test)
    return {"methods": models, "rates": _rates(problem.rates, test)}, tally


def compare_audits(split: AdultSplit, slacks: Iterable[float]) -> tuple[Any, runs.Tally]:
    """Audits of plain logistic regression, each beside the gap on the held-out rows."""
    test, model, tally = split.test, _plain(split), runs.Tally()
    truth, problem = measure_scores(model.decision_function(test.x), test), split.problem
    found: dict[str, Any] = {metric: {} for metric in GAPS}
    for slack in slacks:
        for metric, name in GAPS.items():
            roomy, true = problem.with_slack(slack), truth[name]
            ends = tally(audit(roomy, model, metric=metric, tol=AUDIT_TOL, progress=False))
            assert true is not None
            found[metric][f"{slack:g}"] = {
                "low": ends.low, "high": ends.high, "width": ends.high - ends.low, "true": true,
                "covers": ends.low <= true <= ends.high, "vacuous": ends.vacuous, "gap": ends.gap,
            }  # fmt: skip
    high = test[test.y > 0]
    found["sex AUC"] = roc_auc_score(high.a[:, 0], _guesser(split).decision_function(high.x))
    return found | {"rates": _rates(problem.with_rates().rates, test)}, tally


def _plain(split: AdultSplit) -> Model:
    return logistic(split.labeled.x, split.labeled.y, np.ones(len(split.labeled.y)), 1.0)


def _guesser(split: AdultSplit) -> Model:
    """Sex from the shared columns, learnt on the auxiliary table."""
    rows = split.auxiliary
    return logistic(rows.x, 2 * rows.a[:, 0] - 1, np.ones(len(rows.x)), 1.0)


def _rates(assumed: Any, test: Rows) -> dict[str, float]:
    true = [float(np.mean((test.a[:, 0] == group) & (test.y > 0))) for group in (0, 1)]
    return {"p0": assumed[0], "p1": assumed[1], "true p0": true[0], "true p1": true[1]}


def _one(part: str, rows: Rows, seed: int, plan: Plan) -> tuple[Any, runs.Tally]:
    if part == "models":
        return compare_models(split_rows(rows, seed, *plan.model_rows), plan.shares)
    return compare_audits(split_rows(rows, seed, *plan.audit_rows), plan.slacks)


def run(
    *,
    quick: bool = False,
    jobs: int | None = 1,
    data_dir: Path | str | None = None,
    progress: bool | None = False,
    splits: int | None = None,
    only: Iterable[str] | None = None,
) -> dict[str, Any]:
    """The comparison of "models", and the audits on each set of shared columns."""
    plan, parts = QUICK if quick else Plan(), runs.chosen(only, ("models", *COLUMNS))
    splits = plan.splits if splits is None else count(splits, "splits")
    if "models" in parts:
        require("fairlearn.reductions", "experiments")
    table = load_table("adult", data_dir)
    rows = {part: encode(table, "work" if part == "models" else part) for part in parts}
    work = {
        part: [partial(_one, part, rows[part], seed, plan) for seed in range(splits)]
        for part in parts
    }
    sizes = {"model_rows": plan.model_rows, "audit_rows": plan.audit_rows}
    return runs.run_parts("adult", work, jobs, progress) | {"quick": quick, "slack": SLACK, **sizes}


def show(result: dict[str, Any], console: Console) -> None:
    """Print the result of ``run``."""
    for name, part in result["parts"].items():
        size = "{:,} x {:,} rows".format(
            *result["model_rows" if name == "models" else "audit_rows"]
        )
        if name == "models":
            methods = part["methods"]
            rows = [
                [method, *(runs.figure(one[key], spread="gap" in key) for key in one)]
                for method, one in methods.items()
            ]
            header = ["method", *methods["logistic regression"]]
            runs.print_table(console, f"Models on {size}, slack {result['slack']}", header, rows)
        else:
            rows = [
                [GAPS[metric], slack, *(runs.figure(one[key], spread=False) for key in _MEANS)]
                + [f"{sum(one[key]['all']):.0f}" for key in _COUNTS]
                for metric in GAPS
                for slack, one in part[metric].items()
            ]
            title = f"Audits on {size}, {name} columns (sex AUC {part['sex AUC']['mean']:.2f})"
            runs.print_table(console, title, ["metric", "slack", *_MEANS, *_COUNTS], rows)
        rates = ", ".join(f"{key} {runs.figure(cell)}" for key, cell in part["rates"].items())
        console.print(f"Rates: {rates}.\n", highlight=False)
    runs.print_footer(
        console,
        result,
        f"Means ± deviations, and counts, over {result['splits']} splits. Gaps are men minus "
        "women, on held-out rows. An audit's interval is conditional on the rates and the radii; "
        "it is not a confidence interval.",
    )


_MEANS, _COUNTS = ("low", "high", "width", "true"), ("covers", "vacuous")

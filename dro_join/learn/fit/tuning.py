"""Choosing the slack and the plan on complete rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from dro_join.arrays import Array, softplus
from dro_join.errors import InputError
from dro_join.learn.fit.complete import CompleteRows
from dro_join.learn.fit.logistic import folds
from dro_join.learn.fit.predictor import Predictor
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.training import FitSettings, trial_model

FOLDS = 3
FEWEST_PER_CLASS = 10
SLACK_FACTOR = 4.0


@dataclass(frozen=True)
class TuningTrial:
    """One candidate's score on complete rows that had no part in fitting it.

    ``guided`` says whether the other complete rows guided its plan.
    """

    guided: bool
    slack: float
    log_loss: float
    accuracy: float


@dataclass(frozen=True)
class Tuning:
    """The ``trials`` on so many complete ``rows``, the untuned one first, and the ``chosen``."""

    rows: int
    trials: tuple[TuningTrial, ...]
    chosen: TuningTrial

    def __str__(self) -> str:
        start = f"Tuned on {self.rows:,} complete rows"
        if self.chosen is self.trials[0]:
            return f"{start}: nothing was clearly better than the untuned model, which was kept."
        plan = ", and a plan guided by those rows" if self.chosen.guided else ""
        return (
            f"{start}: slack {self.chosen.slack:.3g}{plan}. Their log loss fell from "
            f"{self.trials[0].log_loss:.3f} to {self.chosen.log_loss:.3f}."
        )


def check_enough(complete: CompleteRows) -> None:
    """Refuse rows with too few of either class."""
    fewest = int(min((complete.y > 0).sum(), (complete.y < 0).sum()))
    if fewest < FEWEST_PER_CLASS:
        raise InputError(
            f"Tuning needs {FEWEST_PER_CLASS} rows of each class that have a label and auxiliary "
            f"values, but one class has {fewest}. Give more rows, or use the model untuned."
        )


def tune(
    sample: Sample,
    untuned: FitSettings,
    complete: CompleteRows,
    slacks: Sequence[float] | None,
    n_jobs: int | None,
) -> tuple[FitSettings, Tuning]:
    """The settings of least log loss, if it beats ``untuned`` by over one paired standard error.

    ``untuned.slack`` must be a number. The others tried are ``slacks`` or, if that is None, a
    smaller and a larger one.
    """
    complete = complete.sorted()
    candidates = _candidates(sample, untuned, complete, slacks)
    scores = Parallel(n_jobs=n_jobs)(
        delayed(_scores)(sample, each, complete) for each in candidates
    )
    margins, w = complete.y * np.array(scores), complete.weights / complete.weights.sum()
    losses, right = softplus(-margins), (np.array(scores) > 0) == (complete.y > 0)
    trials = tuple(
        TuningTrial(each.guide is not None, each.slack or 0.0, float(loss), float(accuracy))
        for each, loss, accuracy in zip(candidates, losses @ w, right @ w, strict=True)
    )
    best = int(np.argmin(losses @ w))
    gain = losses[0] - losses[best]
    if w @ gain <= np.linalg.norm(w * (gain - w @ gain)):
        best = 0
    return candidates[best], Tuning(len(w), trials, trials[best])


def _candidates(
    sample: Sample, untuned: FitSettings, complete: CompleteRows, slacks: Sequence[float] | None
) -> list[FitSettings]:
    assert untuned.slack is not None
    if slacks is not None:
        plain = guided = [untuned.slack, *slacks]
    else:
        # More slack lends the auxiliary columns weight, which a guided plan does directly.
        guided = [untuned.slack, untuned.slack / SLACK_FACTOR]
        plain = [*guided, untuned.slack * SLACK_FACTOR]
    candidates = [replace(untuned, slack=slack) for slack in dict.fromkeys(plain)]
    if untuned.formulation == "matched" and untuned.fairness is None and sample.a.shape[1]:
        candidates += [
            replace(untuned, slack=slack, guide=complete) for slack in dict.fromkeys(guided)
        ]
    return candidates


def _scores(sample: Sample, settings: FitSettings, complete: CompleteRows) -> Array:
    """Each complete row's score, from a model whose plan that row did not guide."""
    if settings.guide is None:
        return trial_model(sample, settings).decision_function(complete.rows)
    scores = np.empty(len(complete.y))
    for kept, held in folds(complete.y, FOLDS, settings.seed, every=True):
        model = trial_model(sample, replace(settings, guide=complete.subset(kept)))
        scores[held] = model.decision_function(complete.rows[held])
    return scores


def has_auxiliary(predictor: Predictor, frame: pd.DataFrame) -> Array:
    """Which rows have a value in some auxiliary column; all, if the model reads none."""
    names = [feature.name for feature in predictor.auxiliary]
    return np.asarray(frame.reindex(columns=names).notna().any(axis=1) | (not names))


def tuning_half(rows: Array, y: Array, usable: Array, count: int = 2, seed: int = 0) -> Array:
    """A mask of a random half of each class's usable rows; of none, if those would be too few.

    y numbers the ``count`` classes from 0. Rows are sorted first, so their order cannot matter.
    """
    order = np.lexsort(rows.T)
    classes = [order[(usable & (y == k))[order]] for k in reversed(range(count))]
    chosen = np.zeros(len(y), dtype=bool)
    if min(map(len, classes)) >= 2 * FEWEST_PER_CLASS:
        rng = np.random.default_rng(seed)
        for members in classes:
            chosen[rng.permutation(members)[: len(members) // 2]] = True
    return chosen

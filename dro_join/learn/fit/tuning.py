"""Choosing the slack and the plan on complete rows."""

from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from dro_join.arrays import Array
from dro_join.learn.fit.folds import folds
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.settings import Deadline, FairSettings
from dro_join.learn.fit.targets import Target
from dro_join.learn.fit.training import Recipe, Trained, train, trial_model

FOLDS = 3
FEWEST_PER_CLASS = 10  # a number needs as many rows as two classes do
SLACK_FACTOR = 4.0


@dataclass(frozen=True)
class TuningTrial:
    """One candidate's mean loss on complete rows that had no part in fitting it.

    For classes that is the log loss. ``guided`` says whether the other rows guided its plan.
    """

    guided: bool
    slack: float
    loss: float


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
            f"{start}: slack {self.chosen.slack:.3g}{plan}. Their loss fell from "
            f"{self.trials[0].loss:.4g} to {self.chosen.loss:.4g}."
        )


def lack(complete: CompleteRows, target: Target) -> str | None:
    """What tuning needs, if these rows are too few."""
    y = complete.y[np.unique(complete.person, return_index=True)[1]]
    if not target.classes:
        return None if len(y) >= 2 * FEWEST_PER_CLASS else f"{2 * FEWEST_PER_CLASS} rows"
    fewest = min(int((part == sign).sum()) for part in target.parts(y) for sign in (-1, 1))
    return None if fewest >= FEWEST_PER_CLASS else f"{FEWEST_PER_CLASS} rows of each class"


def tuning_half(complete: CompleteRows, target: Target, seed: int = 0) -> Array:
    """A mask of a random half of the rows that can tune, keeping people whole and the mix of y."""
    order = complete.order()
    order = order[complete.observed[order]]
    chosen = np.zeros(len(complete.y), dtype=bool)
    if len(order):
        for half in folds(target.strata(complete.y[order]), complete.person[order], 2, seed)[:1]:
            chosen[order] = half
    return chosen


def tuned(first: Trained, complete: CompleteRows, deadline: Deadline) -> Trained:
    """The candidate of least loss, if it beats ``first`` by over one paired standard error."""
    complete, sample = complete.subset(complete.order()), first.sample
    candidates, search = _candidates(first), deadline.share(1.25)
    scores = Parallel(n_jobs=first.recipe.settings.n_jobs)(
        delayed(_scores)(sample, each, complete, guided, search) for each, guided in candidates
    )
    losses = sample.target.losses(complete.y, np.array(scores))
    w = complete.weights / complete.weights.sum()
    trials = tuple(
        TuningTrial(guided, recipe.slack or 0.0, float(loss))
        for (recipe, guided), loss in zip(candidates, losses @ w, strict=True)
    )
    best = int(np.argmin(losses @ w))
    gain = losses[0] - losses[best]
    if w @ gain <= np.linalg.norm(w * (gain - w @ gain)):
        return replace(first, tuning=Tuning(len(w), trials, trials[0]))
    recipe, guided = candidates[best]
    found = train(sample, replace(recipe, guide=complete if guided else None), deadline)
    return replace(found, cv_scores=first.cv_scores, tuning=Tuning(len(w), trials, trials[best]))


def _candidates(first: Trained) -> list[tuple[Recipe, bool]]:
    """Recipes, each with whether to guide its plan. Unless slacks were given, they vary too."""
    settings, slack = first.recipe.settings, first.slack
    plain = guided = [slack, *settings.slack]
    if not settings.slack:
        # More slack lends the auxiliary columns weight, which a guided plan does directly.
        guided = [slack, slack / SLACK_FACTOR]
        plain = [*guided, slack * SLACK_FACTOR]
    fair = isinstance(settings, FairSettings)
    if settings.formulation != "matched" or fair or not first.sample.a.shape[1]:
        guided = []
    return [
        (replace(first.recipe, slack=each), is_guided)
        for is_guided, slacks in ((False, plain), (True, guided))
        for each in dict.fromkeys(slacks)
    ]


def _scores(
    sample: Sample, recipe: Recipe, complete: CompleteRows, guided: bool, deadline: Deadline
) -> Array:
    """Each complete row's score, from a model whose plan that row did not guide."""
    if not guided:
        return trial_model(sample, recipe, deadline).decision_function(complete.rows)
    scores, strata = np.empty(len(complete.y)), sample.target.strata(complete.y)
    seed = recipe.settings.random_state
    for held in folds(strata, complete.person, FOLDS, seed, every=True):
        model = trial_model(sample, replace(recipe, guide=complete.subset(~held)), deadline)
        scores[held] = model.decision_function(complete.rows[held])
    return scores

"""Held-out scores: of the join beside its baselines, and of one slack beside another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from dro_join.arrays import count
from dro_join.errors import InputError
from dro_join.learn.fit.baselines import fit_baselines
from dro_join.learn.fit.predictor import decision
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.scores import Scoreboard
from dro_join.learn.fit.settings import Deadline
from dro_join.learn.fit.shift import shifted_weights
from dro_join.learn.fit.training import Recipe, trial_model
from dro_join.problem.model import Model

JOIN = "data join"
TOO_FEW = "There are too few labeled people, or too few of one class, to hold any out."

Methods = dict[str, list[Model]]  # each has a model for each of the sample's parts


def baselines(sample: Sample, seed: int, rows: CompleteRows | None, deadline: Deadline) -> Methods:
    """The baselines; like the join, each fits many classes one against the rest."""
    found = [
        fit_baselines(part, seed, rows and rows.parts(sample.target)[k], deadline)
        for k, part in enumerate(sample.parts())
    ]
    names = [*list(found[0])[:-1], sample.target.constant_name]
    return {name: [[*each.values()][k] for each in found] for k, name in enumerate(names)}


def _join(sample: Sample, name: str, recipes: Sequence[Recipe], deadline: Deadline) -> Methods:
    parts = zip(sample.parts(), recipes, strict=True)
    return {name: [trial_model(part, recipe, deadline) for part, recipe in parts]}


def held_out(
    sample: Sample, joins: Mapping[str, Sequence[Recipe]], deadline: Deadline, *, shifted: bool
) -> Scoreboard:
    """Score each join, given a recipe for each of the sample's parts, on folds of labeled rows.

    The one called ``JOIN`` is scored beside the baselines.
    """
    settings = next(iter(joins.values()))[0].settings
    folds = sample.folds(count(settings.cv, "cv", low=2), settings.random_state)
    if not len(folds):
        return Scoreboard((), TOO_FEW)
    methods: list[Any] = [(_join, name, recipes) for name, recipes in joins.items()]
    methods += [(baselines, settings.random_state, None)] if JOIN in joins else []
    jobs = [(held, *method) for held in folds for method in methods]
    results = Parallel(n_jobs=settings.n_jobs)(
        delayed(method)(sample.labeled(~held), *given, deadline) for held, method, *given in jobs
    )
    rows, scores = sample.labeled_rows(), defaultdict(list)
    for (held, *_), found in zip(jobs, results, strict=True):
        for name, models in found.items():
            scores[name].append(decision(models, rows[held]))
    tested = np.nonzero(folds)[1]
    weights = (shifted_weights(sample) if shifted else sample.v)[tested]
    basis = f"Scored on {len(tested):,} held-out labeled rows"
    basis += f" ({len(folds)} folds)" if len(folds) > 1 else ""
    if (people := len(np.unique(sample.person[tested]))) < len(tested):
        basis += f", of {people:,} people, each within one fold"
    basis += ", with their auxiliary columns imputed" if sample.a.shape[1] else ""
    if shifted:
        worth = weights.sum() ** 2 / (weights @ weights)
        basis += (
            "; under the shift, each is weighted by the share of auxiliary rows nearest to it, "
            f"which leaves the evidence of about {worth:,.0f} rows"
        )
    pooled = {name: np.concatenate(parts) for name, parts in scores.items()}
    return sample.target.scoreboard(pooled, sample.y[tested], weights, basis + ".")


def sweep_slacks(
    sample: Sample, recipe: Recipe, deadline: Deadline, *, shifted: bool
) -> dict[float, Any]:
    """The held-out score at each of the settings' slacks."""
    joins = {repr(slack): [replace(recipe, slack=slack)] for slack in recipe.settings.slack}
    found = held_out(sample, joins, deadline, shifted=shifted)
    if not found.scores:
        raise InputError(f"{found.basis} Give one slack instead of cross-validating it.")
    return dict(zip(map(float, joins), found.scores, strict=True))

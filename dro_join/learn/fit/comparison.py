"""Held-out scores: of the join beside its baselines, and of one slack beside another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from dro_join.arrays import Array, count
from dro_join.errors import InputError
from dro_join.learn.fit.baselines import fit_baselines
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.scorers import Scorer, combined
from dro_join.learn.fit.scores import ClassScore, RegressionScore, Scoreboard
from dro_join.learn.fit.settings import Deadline
from dro_join.learn.fit.shift import shifted_weights
from dro_join.learn.fit.training import Recipe, trial_model

JOIN = "data join"
TOO_FEW = "There are too few labeled people, or too few of one class, to hold any out."


def baselines(
    sample: Sample, seed: int, tuned_on: CompleteRows | None, deadline: Deadline
) -> dict[str, Scorer]:
    """The baselines; like the join, each fits many classes one against the rest."""
    parts = sample.parts()
    complete: list[CompleteRows | None] = [None] * len(parts)
    if tuned_on is not None:
        complete = [replace(tuned_on, y=y) for y in sample.target.parts(tuned_on.y)]
    found = [
        fit_baselines(part, seed, rows, deadline)
        for part, rows in zip(parts, complete, strict=True)
    ]
    renamed = {parts[0].target.constant_name: sample.target.constant_name}
    return {renamed.get(name, name): combined([each[name] for each in found]) for name in found[0]}


def _join(
    sample: Sample, name: str, recipes: Sequence[Recipe], deadline: Deadline
) -> dict[str, Scorer]:
    parts = zip(sample.parts(), recipes, strict=True)
    return {name: combined([trial_model(part, recipe, deadline) for part, recipe in parts])}


def held_out(
    sample: Sample,
    joins: Mapping[str, Sequence[Recipe]],
    deadline: Deadline,
    *,
    rivals: bool,
    shifted: bool,
) -> Scoreboard:
    """Score each join, given a recipe for each of the sample's parts, on folds of labeled rows."""
    settings = next(iter(joins.values()))[0].settings
    splits = sample.folds(count(settings.cv, "cv", low=2), settings.random_state)
    if not splits:
        return Scoreboard((), TOO_FEW)
    jobs = []
    for kept, _ in splits:
        part = sample.labeled(kept)
        jobs += [delayed(_join)(part, name, each, deadline) for name, each in joins.items()]
        if rivals:
            jobs.append(delayed(baselines)(part, settings.random_state, None, deadline))
    results = Parallel(n_jobs=settings.n_jobs)(jobs)
    rows, each = sample.labeled_rows(), len(jobs) // len(splits)
    scores: dict[str, list[Array]] = {}
    for k, models in enumerate(results):
        for name, model in models.items():
            scores.setdefault(name, []).append(model.decision_function(rows[splits[k // each][1]]))
    tested = np.concatenate([test for _, test in splits])
    weights = (shifted_weights(sample) if shifted else sample.v)[tested]
    basis = f"Scored on {len(tested):,} held-out labeled rows"
    basis += f" ({len(splits)} folds)" if len(splits) > 1 else ""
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
) -> dict[float, ClassScore | RegressionScore]:
    """The held-out score at each of the settings' slacks."""
    joins = {repr(slack): [replace(recipe, slack=slack)] for slack in recipe.settings.slack}
    found = held_out(sample, joins, deadline, rivals=False, shifted=shifted)
    if not found.scores:
        raise InputError(f"{found.basis} Give one slack instead of cross-validating it.")
    return {float(found.scores[k].method): found.scores[k] for k in range(len(found.scores))}

"""Held-out scores: of the join beside its baselines, and of one slack beside another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.fit.baselines import fit_baselines
from dro_join.learn.fit.complete import CompleteRows
from dro_join.learn.fit.one_vs_rest import Scorer, combined
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.scores import ClassScore, RegressionScore, Scoreboard
from dro_join.learn.fit.shift import shifted_weights
from dro_join.learn.fit.training import FitSettings, trial_model

JOIN = "data join"


def _join(sample: Sample, settings: Sequence[FitSettings], name: str) -> dict[str, Scorer]:
    """The join, with one of ``settings`` for each of the sample's parts."""
    parts = zip(sample.parts(), settings, strict=True)
    return {name: combined([trial_model(part, each) for part, each in parts])}


def _baselines(sample: Sample, seed: int, tuning: CompleteRows | None = None) -> dict[str, Scorer]:
    """The baselines; like the join, each fits many classes one against the rest."""
    parts = sample.parts()
    complete: list[CompleteRows | None] = [None] * len(parts)
    if tuning is not None:
        complete = [replace(tuning, y=y) for y in sample.target.parts(tuning.y)]
    found = [fit_baselines(part, seed, rows) for part, rows in zip(parts, complete, strict=True)]
    renamed = {parts[0].target.constant_name: sample.target.constant_name}
    return {renamed.get(name, name): combined([each[name] for each in found]) for name in found[0]}


def _held_out(
    sample: Sample,
    candidates: dict[str, Sequence[FitSettings]],
    *,
    baselines: bool,
    shifted: bool,
    cv: int,
    seed: int,
    n_jobs: int | None,
) -> Scoreboard:
    splits = sample.target.folds(sample.y, cv, seed)
    if not splits:
        return Scoreboard((), sample.target.too_few)
    jobs = []
    for kept, _ in splits:
        part = sample.labeled(kept)
        jobs += [delayed(_join)(part, settings, name) for name, settings in candidates.items()]
        jobs += [delayed(_baselines)(part, seed)] if baselines else []
    results = Parallel(n_jobs=n_jobs)(jobs)
    donors, each = Donors.of(sample), len(jobs) // len(splits)
    scores: dict[str, list[Array]] = {}
    for k, (_, test) in enumerate(splits):
        rows = donors.complete(sample.x_p[test])
        for models in results[k * each : (k + 1) * each]:
            for name, model in models.items():
                scores.setdefault(name, []).append(model.decision_function(rows))
    tested = np.concatenate([test for _, test in splits])
    weights = (shifted_weights(sample) if shifted else sample.v)[tested]
    basis = f"Scored on {len(tested):,} held-out labeled rows"
    basis += f" ({len(splits)} folds)" if len(splits) > 1 else ""
    basis += ", through their nearest auxiliary rows" if sample.a.shape[1] else ""
    if shifted:
        worth = weights.sum() ** 2 / (weights @ weights)
        basis += (
            "; under the shift, each is weighted by the share of auxiliary rows nearest to it, "
            f"which leaves the evidence of about {worth:,.0f} rows"
        )
    pooled = {name: np.concatenate(parts) for name, parts in scores.items()}
    return sample.target.scoreboard(pooled, sample.y[tested], weights, basis + ".")


def compare_held_out(
    sample: Sample,
    settings: Sequence[FitSettings],
    *,
    shifted: bool,
    cv: int,
    seed: int,
    n_jobs: int | None,
) -> Scoreboard:
    return _held_out(
        sample, {JOIN: settings}, baselines=True, shifted=shifted, cv=cv, seed=seed, n_jobs=n_jobs
    )


def compare_on(
    sample: Sample, model: Scorer, scoring: CompleteRows, tuning: CompleteRows | None, seed: int
) -> Scoreboard:
    """Score the fitted join beside baselines fitted to ``sample`` and the ``tuning`` rows."""
    models = {JOIN: model} | _baselines(sample, seed, tuning)
    scores = {name: each.decision_function(scoring.rows) for name, each in models.items()}
    basis = f"Scored on {len(scoring.y):,} validation rows."
    return sample.target.scoreboard(scores, scoring.y, scoring.weights, basis)


def sweep_slacks(
    sample: Sample,
    settings: FitSettings,
    slacks: Sequence[float],
    *,
    shifted: bool,
    cv: int,
    seed: int,
    n_jobs: int | None,
) -> dict[float, ClassScore | RegressionScore]:
    """The held-out score at each slack."""
    candidates: dict[str, Sequence[FitSettings]] = {
        repr(slack): [replace(settings, slack=slack)] for slack in slacks
    }
    found = _held_out(
        sample, candidates, baselines=False, shifted=shifted, cv=cv, seed=seed, n_jobs=n_jobs
    )
    if not found.scores:
        raise InputError(f"{found.basis} Give one slack instead of cross-validating it.")
    return {float(found.scores[k].method): found.scores[k] for k in range(len(found.scores))}

"""From matched files to a fitted estimator, its model file and the problems that examine it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.estimators.base import JoinEstimator
from dro_join.learn.estimators.classifiers import DataJoinClassifier
from dro_join.learn.estimators.fair import FairDataJoinClassifier
from dro_join.learn.estimators.regressor import DataJoinRegressor
from dro_join.learn.estimators.stacking import stack_tables
from dro_join.learn.estimators.unstacking import encode_tables, find_layout
from dro_join.learn.files.cells import listed, name_key
from dro_join.learn.files.labels import Classes, SeveralClasses
from dro_join.learn.files.outcomes import Quantity
from dro_join.learn.fit.encoding import MOST_LEVELS, imputed
from dro_join.learn.fit.matching import Match
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.predictor import Predictor
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.training import fair_problem
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem

AUDIT_ROWS = (400, 200)  # auxiliary, labeled: an audit prices every pair
MAX_AUDIT_PAIRS = 4_000_000


def check_options(match: Match, *, eta: Any, loss: Any, support: bool) -> None:
    """Refuse what the label rules out, before any fit."""
    label = match.label
    assert label is not None
    if match.group is not None and not isinstance(label, Classes):
        raise InputError(
            f"--group compares two groups' positives, so the label {label.name!r} must have two "
            "classes. Split it with --positive, or move the group's column to --ignore."
        )
    if eta is not None and (support or loss not in (None, "logistic")):
        raise InputError("--eta takes only the logistic loss, and no --support. Leave one out.")
    if isinstance(label, SeveralClasses):
        used = set(match.y[match.labeled_weight > 0].tolist())
        if lost := [name for k, name in enumerate(label.classes) if k not in used]:
            raise InputError(
                f"Every row with {listed(lost)} in {label.name!r} was left out or has weight 0. "
                "Add rows of that class, or pass it to --missing."
            )


def fit_match(
    match: Match, *, eta: Any = None, loss: Any = None, support: bool = False, **options: Any
) -> JoinEstimator:
    """Fit the join; with ``eta``, the fair join. Otherwise the group stays out of the model.

    A ``loss`` of None is the estimator's default.
    """
    columns = match.named("auxiliary")
    estimator: JoinEstimator
    if eta is not None and match.group is not None:
        columns = [*columns, match.group.name]
        estimator = FairDataJoinClassifier(
            group=match.group.name, eta=eta, auxiliary_columns=columns, **options
        )
    else:
        kind = DataJoinRegressor if isinstance(match.label, Quantity) else DataJoinClassifier
        options |= {} if loss is None else {"loss": loss}
        estimator = kind(auxiliary_columns=columns, support=support, **options)
    return estimator.fit_tables(
        match.labeled,
        match.y,
        match.auxiliary[match.named("shared") + columns],
        labeled_weight=match.labeled_weight,
        auxiliary_weight=match.auxiliary_weight,
    )


def table_model(match: Match, estimator: JoinEstimator, missing: tuple[str, ...]) -> TableModel:
    """The estimator's predictor, with what it takes to read new files as ``match`` was read."""
    assert match.label is not None
    identifiers = tuple(use.name for use in match.uses if use.kind == "identifier")
    options, used = match.options, [use.name for use in match.uses if use.role != "left out"]
    labels = {name: options.value_labels.get(options.key(name), {}) for name in used}
    return TableModel(
        estimator.predictor_,
        match.label,
        match.group,
        identifiers,
        missing,
        options.not_missing,
        options.pairs,
        {name: each for name, each in labels.items() if each},
        log_odds=hasattr(estimator, "predict_proba"),
    )


def certified_model(estimator: JoinEstimator) -> Model:
    """The solution's model, on the columns that the predictor reads."""
    solved = estimator.solution_.model
    return Model(solved.theta[: len(estimator.predictor_.model.theta)], solved.intercept)


def pooled_notices(predictor: Predictor) -> list[str]:
    return [
        f"{f.name!r} has {len(f.levels) + len(f.others):,} categories; all but the "
        f"{MOST_LEVELS} commonest were pooled."
        for f in predictor.features
        if len(f.levels) == MOST_LEVELS and f.others
    ]


def unfitted_sample(match: Match, *, large: bool) -> Sample:
    """The tables as a fit would encode them, with ``match``'s y. Without a label, every y is 0."""
    columns = match.named("auxiliary")
    frame, y = stack_tables(
        match.labeled, np.nan_to_num(match.y), match.auxiliary[match.named("shared") + columns]
    )
    weights = np.concatenate([match.labeled_weight, match.auxiliary_weight])
    layout = find_layout(frame, y.notna().to_numpy(), weights, columns)
    return encode_tables(frame, y.to_numpy(), weights, layout, large=large)[2].sorted()


def encoded_sample(
    predictor: Predictor,
    labeled: pd.DataFrame,
    y: Array,
    auxiliary: pd.DataFrame,
    group: Array | None,
    weights: tuple[Array, Array],
) -> Sample:
    """Tables in a fitted model's encoding. ``y`` and ``group`` are 0/1; other rows are left out."""
    v, u = weights
    x_a, x_p = (imputed(predictor.shared, frame) for frame in (auxiliary, labeled))
    sample = Sample(x_a, imputed(predictor.auxiliary, auxiliary), u, x_p, 2 * y - 1, v, group)
    known = np.ones(len(u), bool) if group is None else ~np.isnan(group)
    if not ((known & (u > 0)).any() and (~np.isnan(y) & (v > 0)).any()):
        raise InputError("No row has a label, or none has a group. Fill those columns in.")
    return sample.auxiliary(known & (u > 0)).labeled(~np.isnan(y) & (v > 0)).sorted()


def audit_problem(
    sample: Sample,
    predictor: Predictor,
    group: str,
    rows: tuple[int, int] = AUDIT_ROWS,
    *,
    large: bool = False,
) -> tuple[FairProblem, Model, str]:
    """A fair problem on at most ``rows`` of each table, the model for it, and what they cover."""
    assert sample.group is not None
    pairs = min(rows[0], len(sample.u)) * min(rows[1], len(sample.v))
    if pairs > MAX_AUDIT_PAIRS and not large:
        raise InputError(
            f"An audit of {pairs:,} pairs of rows is past the limit of {MAX_AUDIT_PAIRS:,}. "
            "Give a smaller --rows, or pass --large and expect a long wait."
        )
    model, m1 = predictor.model, sample.x_a.shape[1]
    assert isinstance(model, Model)
    owner = [name_key(f.name) for f in predictor.auxiliary for _ in f.fill]
    own = np.array([key == name_key(group) for key in owner], dtype=bool)
    # If the model reads the group, its term moves to where the audit can flip it.
    term = sample.a[:, own] @ model.theta[m1:][own]
    low, high = (term[sample.group == g] for g in (0, 1))
    if not (len(low) and len(high)):
        raise InputError(f"The group column {group!r} holds one group only. Add rows of the other.")
    if max(np.ptp(low), np.ptp(high)) > 1e-9:
        own, low, high = np.zeros_like(own), np.zeros(1), np.zeros(1)  # it reads finer categories
    sample = replace(sample, a=sample.a[:, ~own])
    few = sample.at_most(*rows)
    problem = fair_problem(few, Donors.of(sample).complete(few.x_p), False, 2.0, np.inf)
    theta = np.concatenate([model.theta[:m1], model.theta[m1:][~own], [high[0] - low[0]]])
    basis = f"It covers the model as it predicts, on {rows_used(few, sample)}."
    if sample.a.shape[1]:
        basis += " Labeled rows take the other auxiliary columns from their nearest rows."
    audited = Model(theta, model.intercept + low[0])
    return replace(problem, use_group=bool(theta[-1])), audited, basis


def rows_used(few: Sample, sample: Sample) -> str:
    sizes = f"{len(few.u):,} auxiliary and {len(few.v):,} labeled rows"
    whole = (len(few.u), len(few.v)) == (len(sample.u), len(sample.v))
    return f"all {sizes}" if whole else f"a random sample of {sizes}"

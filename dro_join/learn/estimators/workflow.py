"""The problem on which a fitted model is audited."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import name_key
from dro_join.learn.fit.encoding import imputed
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.predictor import Predictor
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.training import fair_problem
from dro_join.learn.report.certificates import rows_used
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem

AUDIT_ROWS = (400, 200)  # auxiliary, labeled: an audit prices every pair
MAX_AUDIT_PAIRS = 4_000_000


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

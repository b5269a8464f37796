"""What may be wrong with a fit, though each of its solves is certified."""

from collections.abc import Sequence

import numpy as np

from dro_join.errors import InputError
from dro_join.learn.files.cells import listed
from dro_join.learn.files.labels import FEWEST_PEOPLE, Quantity
from dro_join.learn.fit.folds import folds
from dro_join.learn.fit.matching import Match
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.notices import OpenGap
from dro_join.learn.fit.plans import far_apart
from dro_join.learn.fit.predictor import Predictor
from dro_join.learn.fit.regression import scores_of
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.scores import likeliest
from dro_join.learn.fit.settings import Settings
from dro_join.learn.fit.targets import FLAT, NumberTarget, Target
from dro_join.learn.fit.training import Trained


def about_label(tables: Match, target: Target, settings: Settings) -> list[str]:
    """Notices of a wild value, or of a rare class. A class with no row is an error."""
    label, y, weights = tables.label, tables.y, tables.labeled_weight
    assert label is not None
    if isinstance(label, Quantity):
        sizes = weights * ((y - np.average(y, weights=weights)) / target.scale) ** 2
        mean = isinstance(target, NumberTarget) and target.mean and settings.calibrate
        notice = (
            f"One value of {label.name!r}, {listed([y[sizes.argmax()]])}, makes most of its "
            "variance, and the model keeps the mean. If it is a mistake, correct it; or predict "
            "the median, with --loss absolute"
        )
        return [notice] if mean and len(y) >= 20 and sizes.max() > 0.75 * sizes.sum() else []
    rows = {name: (y[weights > 0] == k).sum() for k, name in enumerate(label.shown)}
    if lost := [name for name in rows if not rows[name]]:
        raise InputError(
            f"Every row with {listed(lost)} in {label.name!r} was left out or has weight 0. "
            "Add rows of that class, or pass it to --missing."
        )
    rare = [name for name in sorted(rows) if rows[name] < FEWEST_PEOPLE]
    notice = f"The model names the class {listed(rare)}, of fewer than {FEWEST_PEOPLE} rows."
    return [notice] if rare else []


def about_overlap(sample: Sample, predictor: Predictor) -> list[str]:
    owners = np.array([feature.name for feature in predictor.shared for _ in feature.fill])
    far = [
        far_apart(a, sample.u, p, sample.v) for a, p in zip(sample.x_a.T, sample.x_p.T, strict=True)
    ]
    if not (names := dict.fromkeys(owners[far])):
        return []
    return [
        f"The tables hardly overlap in {listed(names)}, so the model extrapolates. Check it on "
        "complete rows, beside its baselines."
    ]


def about_model(model: TableModel, members: Sequence[Trained], sample: Sample) -> list[str]:
    """Notices of open gaps, and of the predictions for the auxiliary rows."""
    notices: list[str] = [
        OpenGap(
            f"A solve ended {each.status} with a gap of {each.gap:.1e}, so its model may not be "
            "the best. Its bounds are true."
            + " Raise --time-limit."
            * (each.status == "time_limit")
        )
        for each in (member.solution for member in members)
        if each.status != "optimal"
    ]
    scores = model.predictor.decision(sample.auxiliary_rows())
    if isinstance(model.label, Quantity) and np.ptp(scores) <= FLAT * sample.target.scale:
        notices.append(
            "The model predicts the same value for every auxiliary row. Try a smaller slack or "
            "penalty, or another formulation."
        )
    elif not isinstance(model.label, Quantity) and not np.ptp(likeliest(scores)):
        notices.append(
            "The model predicts only one class for every auxiliary row. Try a smaller slack or "
            "another formulation; if one class is rare, rank rows by their probability."
        )
    return notices + model.sign_notices(scores, "auxiliary row")


def check_useful(members: Sequence[Trained], formulation: str) -> None:
    """Refuse a model that has lost over half of what a plain regression finds in the labels."""
    for member in members:
        sample, target = member.sample, member.sample.target
        own, y, v = sample.own, sample.y, sample.v
        scores = member.calibrated.certified.decision_function(sample.labeled_rows())
        slope, offset = target.calibration(scores, y, v, (0.0, np.inf))
        constant = np.full(len(y), target.constant(0.0, y, v))
        if not len(held := folds(target.strata(y), sample.person, 5, 0, every=True)):
            continue
        rival = (held * scores_of(next(target.path(own, y, v * ~held, [1])), own)).sum(axis=0)
        ours, plain, none = (
            target.losses(y, np.array([slope * scores + offset, rival, constant])) @ v
        )
        if plain < 0.8 * none and none - ours < (none - plain) / 2:
            other = "relaxed" if formulation == "exact" else "matched"
            raise InputError(
                f"The tables are shifted, and {formulation!r} must guard against every pairing of "
                "their rows, however unlike. Its model has lost most of what the labeled rows "
                f"show, and reweighting does not repair that. Use --formulation {other} or a "
                "smaller slack, and check the model on complete rows."
            )

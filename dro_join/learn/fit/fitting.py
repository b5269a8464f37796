"""``fit``: from matched tables to a certified model. The command and the estimators call it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import value_key
from dro_join.learn.files.columns import Table, split_mark
from dro_join.learn.files.labels import Classes, Quantity, has_two_classes
from dro_join.learn.fit import doubts, tuning
from dro_join.learn.fit.comparison import JOIN, baselines, held_out, sweep_slacks
from dro_join.learn.fit.folds import people
from dro_join.learn.fit.matching import Match
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.predictor import Predictor, decision
from dro_join.learn.fit.restrictions import encoded_constraints, observed_support
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.scores import Scoreboard
from dro_join.learn.fit.settings import Deadline, FairSettings, Settings, checked
from dro_join.learn.fit.shift import Shift, detect_shift
from dro_join.learn.fit.tables import encode_tables, signed
from dro_join.learn.fit.targets import NumberTarget, Target
from dro_join.learn.fit.training import Recipe, Trained, check_size, train
from dro_join.monitor import OutOfTime
from dro_join.problem.formulations import as_formulation
from dro_join.problem.losses import as_loss


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model, with the tables and the solves behind it: one, or one for each of many classes."""

    match: Match
    sample: Sample
    members: Sequence[Trained]
    model: TableModel
    table_notices: Sequence[str]
    tuned_on: CompleteRows | None = None

    @property
    def settings(self) -> Settings:
        return self.members[0].recipe.settings

    @cached_property
    def shift(self) -> Shift:
        return detect_shift(self.sample, self.settings.random_state)

    @cached_property
    def notices(self) -> list[str]:
        """Those of the tables, and then those of the model."""
        return [*self.table_notices, *doubts.about_model(self.model, self.members, self.sample)]

    def part(self, k: int, model: TableModel) -> "Fitted":
        """The fit of class k against the rest, whose model is ``model``."""
        rows = self.tuned_on and self.tuned_on.parts(self.sample.target)[k]
        member = self.members[k]
        return replace(self, sample=member.sample, members=[member], model=model, tuned_on=rows)

    def complete_rows(self, table: Table, weights: Array) -> tuple[CompleteRows, list[str]]:
        """A table's rows that have a label and a weight, and notices of how they were read."""
        model = self.model
        y = model.label.read(table[model.label.name])
        if np.isnan(y).all():
            raise InputError(f"{table.path} has no row with a label. Give other rows.")
        kept = ~np.isnan(y) & (weights > 0)
        frame = model.read(table)[kept]
        notices = model.notices(table, frame)
        if lost := int(np.isnan(y).sum()):
            notices.append(f"{lost:,} rows have no label and were not used.")
        names = [feature.name for feature in model.predictor.auxiliary]
        observed = frame.reindex(columns=names).notna().any(axis=1).to_numpy() | (not names)
        person = people(frame, [table[n].codes[kept] for n in model.identifiers if n in table])
        rows, y = model.predictor.rows(frame), signed(y[kept], model.label)
        weights = weights[kept] / weights[kept].mean()
        return CompleteRows(rows, y, weights, person, observed), notices

    def tuned(self, complete: CompleteRows, deadline: Deadline) -> "Fitted":
        """The fit with the slacks and plans that do best on these rows. See ``tuning.lack``."""
        try:
            members = [
                tuning.tuned(self.members[k], rows, deadline.share(len(self.members) - k))
                for k, rows in enumerate(complete.parts(self.sample.target))
            ]
        except OutOfTime:
            notice = "The time limit left no time for tuning, so the model is untuned."
            return replace(self, table_notices=[*self.table_notices, notice])
        predictor = replace(self.model.predictor, models=[each.calibrated for each in members])
        model = replace(self.model, predictor=predictor)
        return replace(self, members=members, model=model, tuned_on=complete)

    def compare(self, scoring: CompleteRows | None, deadline: Deadline) -> Scoreboard:
        """The model beside tuned baselines: on these rows, or else on held-out labeled rows."""
        sample, members = self.sample, self.members
        try:
            deadline.check()
            if scoring is None:
                joins = {JOIN: [member.recipe for member in members]}
                found = held_out(sample, joins, deadline, shifted=self.shift.detected)
                reused = " The slack was chosen on the same rows." if members[0].cv_scores else ""
                return replace(found, basis=found.basis + reused)
            models = {JOIN: [member.calibrated.model for member in members]}
            models |= baselines(sample, self.settings.random_state, self.tuned_on, deadline)
        except OutOfTime:
            return Scoreboard((), "The time limit ended the comparison with baselines.")
        scores = {name: decision(each, scoring.rows) for name, each in models.items()}
        basis = f"Scored on {len(scoring.y):,} validation rows."
        return sample.target.scoreboard(scores, scoring.y, scoring.weights, basis)


def fit(tables: Match, settings: Settings) -> Fitted:
    """Encode the tables, choose the radii, solve and calibrate.

    ``FairSettings`` add the penalty on the gap between the tables' groups, if they have any.
    Otherwise the group stays out of the model.
    """
    deadline = Deadline.after(settings.time_limit)
    fair = isinstance(settings, FairSettings)
    settings = checked(settings, fair=fair and tables.group is not None)
    tables.check_codes()
    if fair and not has_two_classes(tables.label):
        raise InputError(
            "Only binary classification is supported with a fairness penalty, which compares the "
            "groups' positives. Merge the label's values into two (see --positive)."
        )
    check_size(len(tables.auxiliary), len(tables.labeled), settings)
    target = _target(tables, settings)
    notices = doubts.about_label(tables, target, settings)
    use_group = isinstance(settings, FairSettings) and settings.use_group
    predictor, sample, lost = encode_tables(tables, large=settings.large, use_group=use_group)
    sample = replace(sample, target=target, group=sample.group if fair else None)
    sample = sample.sorted().with_imputer()
    shifted = cache(lambda: detect_shift(sample, settings.random_state).detected)
    features = predictor.features
    recipe = Recipe(
        settings=settings,
        reweight=shifted() if settings.reweight == "auto" else bool(settings.reweight),
        constraints=encoded_constraints(settings.constraints, features, tables.order, target.scale),
        support=observed_support(features, sample) if settings.support else None,
    )
    parts = sample.parts()
    members = [
        _member(part, recipe, deadline.share(len(parts) - k), shifted, notices)
        for k, part in enumerate(parts)
    ]
    name = as_formulation(settings.formulation).name
    if name != "matched" and shifted():
        doubts.check_useful(members, name)
    notices += doubts.about_overlap(sample, predictor)
    models = [member.calibrated for member in members]
    predictor = replace(predictor, imputer=sample.imputer, models=models)
    model = _table_model(tables, predictor, settings, target)
    return Fitted(tables, sample, members, model, [*tables.notices, *lost, *dict.fromkeys(notices)])


def _target(tables: Match, settings: Settings) -> Target:
    assert tables.label is not None
    if isinstance(tables.label, Quantity):
        return NumberTarget.of(settings.loss or "huber", tables.y, tables.labeled_weight)
    return Target(loss=as_loss(settings.loss or "logistic"), classes=len(tables.label.shown))


def _member(
    part: Sample, recipe: Recipe, deadline: Deadline, shifted: Callable[[], bool], said: list[str]
) -> Trained:
    """Solve one problem, at the given slack, the best of several, or the default."""
    slacks, scores = recipe.settings.slack, {}
    if len(slacks) > 1:
        try:
            scores = sweep_slacks(part, recipe, deadline.share(1.25), shifted=shifted())
            slacks = [min(scores, key=lambda slack: scores[slack].loss)]
        except OutOfTime:
            said.append("The time limit ended the search for a slack, so the default was used.")
            slacks = []
    trained = train(part, replace(recipe, slack=slacks[0] if slacks else None), deadline)
    return replace(trained, cv_scores=scores)


def _table_model(
    tables: Match, predictor: Predictor, settings: Settings, target: Target
) -> TableModel:
    """The predictor, with what it takes to read new tables as these were read."""
    label, options = tables.label, tables.options
    assert label is not None
    words = {feature.name: set(feature.categories) for feature in predictor.features}
    words |= {c.name: set(c.words) for c in (label, tables.group) if isinstance(c, Classes)}
    marks = {split_mark(entry)[1] for entry in options.missing}
    labels = {}
    for name, known in words.items():  # the label of any other code may name a rare category
        keys = {value_key(text) for word in known | marks for text in (word, word.split(" (")[0])}
        given = options.value_labels.get(options.key(name), {})
        labels[name] = {code: text for code, text in given.items() if value_key(text) in keys}
    number = isinstance(label, Quantity)
    return TableModel(
        predictor,
        label,
        tables.group,
        tuple(use.name for use in tables.uses if use.kind == "identifier"),
        options.missing,
        options.not_missing,
        options.pairs,
        {name: each for name, each in labels.items() if each},
        tables.order,
        log_odds=not number and (settings.calibrate or target.loss.name == "logistic"),
        nonnegative=number and bool(tables.y.min() >= 0),
    )

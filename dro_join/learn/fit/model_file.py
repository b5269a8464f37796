"""The model file: versioned JSON that reads new tables as it read the first, and holds no one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from msgspec import ValidationError, convert

from dro_join.api.solution import Solution
from dro_join.arrays import Array, finite_array, number
from dro_join.errors import InputError
from dro_join.learn.files.cells import counted, listed
from dro_join.learn.files.columns import Table
from dro_join.learn.files.grids import MODEL_VERSION, ReadOptions, ValueLabels
from dro_join.learn.files.labels import Classes, Label, Quantity
from dro_join.learn.fit.encoding import Feature, fills, in_user_units
from dro_join.learn.fit.matching import typed_frame
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.predictor import Calibrated, Predictor
from dro_join.learn.fit.regression import LinearImputer
from dro_join.problem.model import Model
from dro_join.storage.documents import decode_file, encode
from dro_join.storage.files import PathLike
from dro_join.version import __version__

FORMAT = "dro_join.table_model"


@dataclass(frozen=True, eq=False)
class TableModel:
    """A predictor, with what is needed to read a table for it and to name its answers."""

    predictor: Predictor
    label: Label
    group: Classes | None = None
    identifiers: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # the user's own marks for a missing cell
    not_missing: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    columns: tuple[str, ...] = ()  # the tables' own, used or not, in the order of the coefficients
    log_odds: bool = True  # whether a class's score is its log-odds; an uncalibrated hinge's is not
    nonnegative: bool = False  # whether the label is a number that was never below 0
    version: int = MODEL_VERSION

    @property
    def names(self) -> list[str]:
        return [self.label.name, *(feature.name for feature in self.predictor.features)]

    def options(self, given: ReadOptions) -> ReadOptions:
        """The user's options for a new table, with those of the fit."""
        pairs = (*self.pairs, *given.pairs)
        key = replace(given, pairs=pairs).key
        return replace(
            given,
            missing=(*self.missing, *given.missing),
            not_missing=(*self.not_missing, *given.not_missing),
            pairs=pairs,
            value_labels={key(name): labels for name, labels in self.value_labels.items()},
            model_version=self.version,
        )

    def read(self, table: Table) -> pd.DataFrame:
        """The model's columns of ``table``, typed as in training. Only shared ones are needed."""
        if absent := [f.name for f in self.predictor.shared if f.name not in table]:
            raise InputError(
                f"{table.path} lacks the shared columns {listed(absent, 20)}. "
                f"{table.remedy(absent[0])} Add or rename them (see --pair); an empty one is "
                "imputed."
            )
        return typed_frame(
            {
                f.name: table[f.name].categories(f.categories)
                if f.is_category
                else table[f.name].numbers()
                for f in self.predictor.features
                if f.name in table
            }
        )

    def notices(self, table: Table, frame: pd.DataFrame) -> list[str]:
        """What was guessed or imputed, or looks wrong, in a table that was ``read`` as frame."""
        numbers = [f.name for f in self.predictor.features if not f.is_category and f.name in table]
        limits = [notice for name in numbers for notice in table[name].limit_notices()]
        return [*table.notices, *limits, *self.predictor.notices(frame)]

    def sign_notices(self, scores: Array, rows: str = "row") -> list[str]:
        """A notice if these predictions are of a sign that no label had."""
        if not (self.nonnegative and (below := int((scores < 0).sum()))):
            return []
        return [
            f"The prediction is negative for {counted(below, rows)} of {len(scores):,}, though no "
            "label was: the model is linear. Raising those to 0 would overstate the total."
        ]

    def coefficients(self, k: int = 0) -> tuple[pd.DataFrame, float]:
        """The k-th calibrated model in the user's units: its terms, and its intercept."""
        model = self.predictor.models[k].model
        return in_user_units(self.predictor.features, model.theta, model.intercept)


def to_document(model: TableModel, solutions: Sequence[Solution] = ()) -> dict[str, Any]:
    """The file's content. ``solutions``, one for each of its models, add both tables' rows."""
    predictor, entries = model.predictor, []
    for k, each in enumerate(predictor.models):
        terms, intercept = model.coefficients(k)
        entries.append(
            {
                "theta": each.certified.theta,
                "intercept": each.certified.intercept,
                "calibration": {"slope": each.slope, "offset": each.offset},
                "coefficients": terms.reset_index().to_dict("records"),
                "user_intercept": intercept,
            }
            | ({"solution": encode(solutions[k])} if solutions else {})
        )
    imputer = predictor.imputer and asdict(predictor.imputer)
    return {
        "format": FORMAT,
        "version": model.version,
        "dro_join": __version__,
        "label": _entry(model.label),
        "group": model.group and _entry(model.group),
        **{name: getattr(model, name) for name in _PLAIN},
        **{name: list(map(asdict, getattr(predictor, name))) for name in _ROLES},
        "imputation" if model.version > 2 else "donors": imputer,
        **(entries[0] if len(entries) == 1 else {"models": entries}),
    }


def _entry(label: Label) -> dict[str, Any]:
    if isinstance(label, Quantity):
        return {"name": label.name, "number": True}
    if len(label.values) > 2:
        return {"name": label.name, "classes": label.shown}
    negative, positive = label.values
    return {"name": label.name, "negative": negative, "positive": positive, "rest": label.rest}


def from_document(document: dict[str, Any], path: PathLike) -> TableModel:
    if document.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a model written by dro-join fit. Give the file of its --out."
        )
    if document.get("version") not in range(1, MODEL_VERSION + 1):
        raise InputError(
            f"{path} has format version {document.get('version')!r}, and this dro_join "
            f"reads versions up to {MODEL_VERSION}. Upgrade dro_join, or fit the model again."
        )
    try:
        return _parsed(document)
    except (LookupError, TypeError, ValueError, AttributeError, ValidationError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged ({cause}). Restore it, or fit again.") from error


def stored_solutions(document: dict[str, Any], path: PathLike) -> list[Solution]:
    """The solution of each of the file's models; none if it holds no rows."""
    entries = document.get("models", [document])
    if not all("solution" in entry for entry in entries):
        return []
    return [decode_file(entry["solution"], path) for entry in entries]


_ROLES = "shared", "labeled_only", "auxiliary"
_PLAIN: dict[str, Any] = {each.name: each.type for each in fields(TableModel)[3:]}  # stored as is
# What a file of an earlier version means by lacking a key, with the version that brought the key.
_BEFORE: dict[int, dict[str, Any]] = {
    2: {"not_missing": [], "pairs": [], "value_labels": {}},
    3: {"labeled_only": [], "columns": [], "nonnegative": False, "log_odds": True},
}


def _parsed(document: dict[str, Any]) -> TableModel:
    version = document["version"]
    for since, implied in _BEFORE.items():
        document = implied | document if version < since else document
    shared, only, own = (convert(document[key], list[Feature]) for key in _ROLES)
    for each in (*shared, *only, *own):
        finite_array([each.centre, each.scale, *each.fill, *(each.extent or ())], each.name)
        repeats = len(set(each.categories)) < len(each.categories)
        if repeats or len(each.fill) != len(each.terms) or each.scale <= 0:
            raise ValueError(f"the column {each.name!r} is inconsistent")
    m1, others = len(fills(shared)), len(fills([*only, *own]))
    if not m1:
        raise ValueError("it has no shared column")
    label, group = _label(document["label"]), document["group"] and _classes(document["group"])
    models = [_calibrated(entry, m1 + others) for entry in document.get("models", [document])]
    if len(models) != (needed := len(document["label"].get("classes", [label]))):
        raise ValueError(f"it holds {len(models)} models where its label needs {needed}")
    predictor = Predictor(shared, only, own, _imputer(document, m1, others), models)
    plain = {name: convert(document[name], kind) for name, kind in _PLAIN.items()}
    plain["columns"] = plain["columns"] or tuple(feature.name for feature in predictor.features)
    return TableModel(predictor, label, group, **plain)


def _imputer(document: dict[str, Any], m1: int, others: int) -> LinearImputer | Donors | None:
    def arrays(key: str, **shapes: tuple[int, ...]) -> list[Array]:
        found = [finite_array(document[key][name], key) for name in shapes]
        if [each.shape for each in found] != list(shapes.values()):
            raise ValueError(f"its {key!r} does not fit the columns")
        return found

    if document["version"] > 2:
        return LinearImputer(*arrays("imputation", slopes=(m1, others), offsets=(others,)))
    if document["donors"] is None:
        return None
    n = len(document["donors"]["weights"])
    donors = Donors(*arrays("donors", x=(n, m1), a=(n, others), weights=(n,)))
    if np.any(donors.weights <= 0):
        raise ValueError("one of its donors has no weight")
    return donors


def _calibrated(entry: dict[str, Any], width: int) -> Calibrated:
    certified = Model(entry["theta"], entry["intercept"])
    if len(certified.theta) != width:
        raise ValueError(f"{len(certified.theta)} coefficients for {width} encoded columns")
    if "solution" in entry:
        solved = entry["solution"]["model"]
        same = solved["theta"][:width] == certified.theta.tolist()
        if not (same and solved["intercept"] == certified.intercept):
            raise ValueError("its coefficients are not those of its certificate")
    slope, offset = (number(entry["calibration"][key], key) for key in ("slope", "offset"))
    return Calibrated(certified, slope, offset)


def _label(entry: dict[str, Any]) -> Label:
    return convert(entry, Quantity) if entry.get("number") else _classes(entry)


def _classes(entry: dict[str, Any]) -> Classes:
    many = [[name] for name in convert(entry.get("classes", []), list[str])]
    found = convert(entry | {"values": many or [entry["negative"], entry["positive"]]}, Classes)
    if many and len(set(found.words)) < max(len(many), 3):
        raise ValueError("its label needs three classes or more, each named once")
    if not all(found.values[found.rest :]):
        raise ValueError("a class has no name")
    return found

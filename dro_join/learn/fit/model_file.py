"""The model file of ``dro-join fit``: versioned JSON that reads new files as it read the first."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import finite_array, flag, number
from dro_join.errors import InputError
from dro_join.learn.files.cells import listed
from dro_join.learn.files.grids import MODEL_VERSION, ReadOptions, ValueLabels
from dro_join.learn.files.labels import Classes, SeveralClasses
from dro_join.learn.files.outcomes import Label, Quantity
from dro_join.learn.files.reading import Table
from dro_join.learn.fit.encoding import Feature, fills
from dro_join.learn.fit.matching import typed_frame
from dro_join.learn.fit.one_vs_rest import combined
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.predictor import Predictor, calibrated
from dro_join.problem.model import Model
from dro_join.storage.files import PathLike, read_json
from dro_join.version import __version__

FORMAT = "dro_join.table_model"


@dataclass(frozen=True, eq=False)
class TableModel:
    """A predictor, with what is needed to read a file for it and to name its answers."""

    predictor: Predictor
    label: Label
    group: Classes | None
    identifiers: tuple[str, ...]
    missing: tuple[str, ...]  # the user's own marks for a missing cell
    not_missing: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    version: int = MODEL_VERSION
    log_odds: bool = True  # whether a class's score is its log-odds; an uncalibrated hinge's is not

    @property
    def names(self) -> list[str]:
        return [self.label.name, *(feature.name for feature in self.predictor.features)]

    def options(self, given: ReadOptions) -> ReadOptions:
        """The user's options for a new file, with those of the fit."""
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

    def notices(self, table: Table) -> list[str]:
        """What ``read`` makes of top-coded numbers in ``table``."""
        numbers = [f.name for f in self.predictor.features if not f.is_category and f.name in table]
        return [notice for name in numbers for notice in table[name].limit_notices()]

    def read(self, table: Table, *, auxiliary: bool = True) -> pd.DataFrame:
        """The model's columns of ``table``, typed as in training. Auxiliary ones may be absent."""
        features = self.predictor.features if auxiliary else self.predictor.shared
        if absent := [f.name for f in self.predictor.shared if f.name not in table]:
            raise InputError(
                f"{table.path} lacks the shared columns {listed(absent, 20)}. "
                f"{table.remedy(absent[0])} Add them (an empty one is imputed), or join them to "
                "its own names with --pair."
            )
        return typed_frame(
            {
                f.name: table[f.name].categories((*f.levels, *f.others))
                if f.is_category
                else table[f.name].numbers()
                for f in features
                if f.name in table
            }
        )


def model_entry(certified: Model, calibration: tuple[float, float]) -> dict[str, Any]:
    """What prediction needs of one certified model."""
    return {
        "theta": certified.theta,
        "intercept": certified.intercept,
        "calibration": dict(zip(("slope", "offset"), calibration, strict=True)),
    }


def entries_of(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The entry of each of many classes or, for a single model, the document itself."""
    return list(document.get("models", [document]))


def to_document(
    model: TableModel, entries: Sequence[dict[str, Any]], *, rows: bool
) -> dict[str, Any]:
    """The file's content, given each ``model_entry``. Without ``rows`` it holds no donors."""
    donors = model.predictor.donors
    return {
        "format": FORMAT,
        "version": MODEL_VERSION,
        "dro_join": __version__,
        "label": asdict(model.label)
        | ({"number": True} if isinstance(model.label, Quantity) else {}),
        "group": model.group and asdict(model.group),
        "identifiers": model.identifiers,
        "missing": model.missing,
        "not_missing": model.not_missing,
        "pairs": model.pairs,
        "value_labels": model.value_labels,
        "shared": [asdict(feature) for feature in model.predictor.shared],
        "auxiliary": [asdict(feature) for feature in model.predictor.auxiliary],
        "log_odds": model.log_odds,
        **(entries[0] if len(entries) == 1 else {"models": list(entries)}),
        "donors": asdict(donors) if rows and donors and donors.a.size else None,
    }


def load_model(path: PathLike, *, large: bool = False) -> TableModel:
    """The model in a file of any version. ``large`` lifts the limit on its size."""
    return from_document(read_json(path, large=large), path)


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
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged ({cause}). Restore it, or fit again.") from error


def _parsed(document: dict[str, Any]) -> TableModel:
    if document["version"] == 1:
        document = document | {"not_missing": [], "pairs": [], "value_labels": {}}
    shared, own = ([_feature(each) for each in document[key]] for key in ("shared", "auxiliary"))
    m1, m2 = len(fills(shared)), len(fills(own))
    if not m1:
        raise ValueError("it has no shared column")
    label = _label(document["label"])
    models = [_calibrated_model(entry, m1 + m2) for entry in entries_of(document)]
    if len(models) != (needed := len(label.classes) if isinstance(label, SeveralClasses) else 1):
        raise ValueError(f"it holds {len(models)} models where its label needs {needed}")
    donors = None
    if document["donors"] is not None:
        x, a, weights = (
            finite_array(document["donors"][k], "donors") for k in ("x", "a", "weights")
        )
        n = len(weights)
        if (x.shape, a.shape, weights.shape) != ((n, m1), (n, m2), (n,)) or np.any(weights <= 0):
            raise ValueError("the donors do not fit the columns")
        donors = Donors(x, a, weights)
    return TableModel(
        Predictor(shared, own, combined(models), donors),
        label,
        None if document["group"] is None else _classes(document["group"]),
        _texts(document["identifiers"]),
        _texts(document["missing"]),
        _texts(document["not_missing"]),
        tuple((one, other) for one, other in map(_texts, document["pairs"])),
        {
            name: dict(zip(labels, _texts(list(labels.values())), strict=True))
            for name, labels in document["value_labels"].items()
        },
        document["version"],
        flag(document.get("log_odds", True), "log_odds"),
    )


def _calibrated_model(entry: dict[str, Any], width: int) -> Model:
    certified = Model(entry["theta"], entry["intercept"])
    if len(certified.theta) != width:
        raise ValueError(f"{len(certified.theta)} coefficients for {width} encoded columns")
    if "solution" in entry:
        solved = entry["solution"]["model"]
        if [*solved["theta"][:width], solved["intercept"]] != [
            *certified.theta,
            certified.intercept,
        ]:
            raise ValueError("its coefficients are not those of its certificate")
    slope, offset = (number(entry["calibration"][key], key) for key in ("slope", "offset"))
    return calibrated(certified, slope, offset)


def _label(entry: dict[str, Any]) -> Label:
    (name,) = _texts([entry["name"]])
    if entry.get("number"):
        return Quantity(name)
    if "classes" not in entry:
        return _classes(entry)
    if len(set(classes := _texts(entry["classes"]))) < max(len(classes), 3):
        raise ValueError("its label needs three classes or more, each named once")
    return SeveralClasses(name, classes)


def _texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ValueError(f"{str(values)[:40]} is not a list of text")
    return tuple(values)


def _classes(entry: dict[str, Any]) -> Classes:
    negative, positive = _texts(entry["negative"]), _texts(entry["positive"])
    if not (negative and positive):
        raise ValueError("a class has no name")
    return Classes(_texts([entry["name"]])[0], negative, positive)


def _feature(entry: dict[str, Any]) -> Feature:
    (name,), levels, others = map(_texts, ([entry["name"]], entry["levels"], entry["others"]))
    fill = finite_array(entry["fill"], "fill")
    if fill.shape != (len(levels) or 1,) or len({*levels, *others}) < len(levels + others):
        raise ValueError(f"the categories of {name!r} are inconsistent")
    centre, scale = (
        number(entry["centre"], "centre"),
        number(entry["scale"], "scale", low=0, above=True),
    )
    extent = None
    if entry.get("extent") is not None:
        low, high = (number(end, "extent") for end in entry["extent"])
        extent = low, high
    return Feature(name, tuple(fill.tolist()), centre, scale, levels, others, extent)

"""Problems and formulations from the JSON objects that ``problem/documents.py`` makes of them."""

from dataclasses import MISSING, fields
from typing import Any

import numpy as np

from dro_join.arrays import Array, finite_array
from dro_join.errors import InputError
from dro_join.problem.constraints import Constraints
from dro_join.problem.formulations import FORMULATIONS
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.losses import as_loss
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.many.table import Table
from dro_join.problem.problems import FairProblem, JoinProblem
from dro_join.problem.sparse import SparseProblem
from dro_join.problem.support import Support

KINDS: dict[str, Any] = {
    kind.kind: kind for kind in (JoinProblem, FairProblem, SparseProblem, MultiJoinProblem)
}
PARTS = {"auxiliary": Auxiliary, "labeled": Labeled, "constraints": Constraints, "support": Support}


def build(kind: Any, body: Any) -> Any:
    """The dataclass with these arguments. A misspelt key is an error, not a default."""
    if not isinstance(body, dict):
        raise InputError(f"{kind.__name__} must be a JSON object. Restore the file.")
    known = {field.name: field for field in fields(kind) if field.init}
    for name in body.keys() - known.keys():
        takes = ", ".join(known) or "no settings"
        raise InputError(f"{kind.__name__} has no entry {name!r}; it takes {takes}.")
    for name, field in known.items():
        if name not in body and field.default is MISSING and field.default_factory is MISSING:
            raise InputError(f"{kind.__name__} lacks the entry {name!r}. Add it.")
    return kind(**{name: _matrix(v) if isinstance(v, dict) else v for name, v in body.items()})


def integers(value: Any, name: str) -> Array:
    array = finite_array(value, name)
    if np.any(array != np.round(array)) or np.any(np.abs(array) > 2**53):
        raise InputError(f"{name} must hold whole numbers. Restore the file.")
    return array.astype(np.int64)


def decode_problem(body: dict[str, Any]) -> Any:
    if body["kind"] not in KINDS:
        raise InputError(f"The problem's kind must be one of {list(KINDS)}, not {body['kind']!r}.")
    rest = {key: value for key, value in body.items() if key != "kind"}
    rest |= {k: build(kind, rest[k]) for k, kind in PARTS.items() if rest.get(k) is not None}
    if isinstance(rest.get("loss"), dict):
        parameters = dict(rest["loss"])
        rest["loss"] = build(type(as_loss(parameters.pop("name"))), parameters)
    if body["kind"] == "tables":
        rest["tables"] = [_table(**table) for table in rest["tables"]]
    return build(KINDS[body["kind"]], rest)


def _table(columns: list[str], values: Any, kappa: Any = None, **ball: Any) -> Table:
    data = dict(zip(columns, finite_array(values, "values").T, strict=True))
    if len(data) < len(columns):
        raise InputError("A table has two columns of one name. Rename one.")
    costs = None if kappa is None else dict(zip(columns, kappa, strict=True))
    return Table(data, kappa=costs, **ball)


def decode_formulation(body: dict[str, Any]) -> Any:
    if body["name"] not in FORMULATIONS:
        raise InputError(
            f"The formulation must be one of {list(FORMULATIONS)}, not {body['name']!r}."
        )
    settings = {key: value for key, value in body.items() if key != "name"}
    if isinstance(settings.get("k"), float):  # some JSON writers spell 1 as 1.0
        settings["k"] = int(integers(settings["k"], "k"))
    return build(FORMULATIONS[body["name"]], settings)


def _matrix(body: dict[str, Any]) -> Any:
    from scipy import sparse

    row, column, shape = (integers(body[key], key) for key in ("row", "column", "shape"))
    return sparse.coo_array((finite_array(body["value"], "value"), (row, column)), tuple(shape))

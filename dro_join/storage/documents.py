"""``save`` and ``load``. The format is described in docs/format.md."""

import platform
from contextlib import suppress
from importlib import metadata
from typing import Any, TypeGuard

from dro_join.api.infeasible import Infeasibility
from dro_join.api.interval import Audit
from dro_join.api.solution import Solution
from dro_join.arrays import number
from dro_join.errors import InputError
from dro_join.problem.documents import FORMAT as FORMAT
from dro_join.problem.documents import NEWEST, arguments, encode_problem, version_2_keys
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.storage import evidence, problems
from dro_join.storage.files import PathLike, plain, read_json, write_json
from dro_join.version import __version__

# A file has the lowest version that can hold it, so that older readers open all that they can.
VERSION = 1
ENVELOPE = ("format", "version", "type", "notes")
LIBRARIES = ("numpy", "scipy", "pot", "cvxpy", "clarabel", "ecos", "scs", "numba")


def save(item: Any, path: PathLike, *, notes: dict[str, Any] | None = None) -> None:
    """``dj.save`` for all but estimators, which the layers below ``learn`` do not know."""
    write_json(path, _document(item, notes))


def load(path: PathLike) -> Any:
    """``dj.load`` for all but estimators."""
    return decode_file(read_json(path), path)


def decode_file(document: Any, path: PathLike) -> Any:
    """``decode``, with the file's name in any error."""
    try:
        return decode(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def encode(item: Any, notes: dict[str, Any] | None = None) -> dict[str, Any]:
    """The item as a JSON object."""
    return dict(plain(_document(item, notes)))


def _document(item: Any, notes: dict[str, Any] | None) -> dict[str, Any]:
    body: dict[str, Any]
    if isinstance(item, Model):
        body = {"version": VERSION, "type": "model"} | arguments(item)
    elif isinstance(item, tuple(problems.KINDS.values())):
        version = (
            3 if isinstance(item, MultiJoinProblem) else 2 if version_2_keys(item) else VERSION
        )
        body = {"version": version, "type": "problem"} | encode_problem(item)
    elif isinstance(item, Solution | Audit | Infeasibility):
        versions = getattr(getattr(item, "highest", item), "versions", None) or _versions()
        body = item.document() | {"versions": dict(versions)}
    else:
        raise InputError(
            f"Cannot save a {type(item).__name__}. Give a problem, a Model, a Solution or an Audit."
        )
    head = {"format": FORMAT, "version": body["version"], "type": body["type"]}
    return head | ({"notes": notes} if notes else {}) | body


def is_version(entry: Any) -> TypeGuard[float]:
    """Whether it is a whole number from 1. Some JSON writers spell 1 as 1.0."""
    return type(entry) in (int, float) and entry >= 1 and entry % 1 == 0


def decode(document: Any) -> Any:
    """The item that a JSON object holds."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(
            f'Not a dro_join file: it lacks "format": "{FORMAT}". Write it with dj.save, or add '
            f'that key, "version": {VERSION} and its "type".'
        )
    version = document.get("version")
    if not is_version(version):
        raise InputError(f'Its format "version" must be a whole number from 1, not {version!r}.')
    if version > NEWEST:
        raise InputError(
            f"It has format version {version}, newer than the version {NEWEST} that this release "
            "reads. Upgrade dro_join."
        )
    body = {key: value for key, value in document.items() if key not in ENVELOPE}
    try:
        return _decode(document["type"], body, hinted=version >= 3)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"The entry {error} is missing. Restore the file.") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"An entry has the wrong form ({error}). Restore the file.") from error


def _decode(kind: str, body: dict[str, Any], *, hinted: bool) -> Any:
    if kind == "model":
        return problems.build(Model, body)
    if kind == "problem":
        return problems.decode_problem(body)
    if kind not in ("solution", "audit", "infeasibility"):
        raise InputError(f"It has the unknown type {kind!r}. Restore the file.")
    problem = problems.decode_problem(body["problem"])
    formulation = problems.decode_formulation(body["formulation"])
    if kind == "infeasibility":
        if problem.kind == "sparse":
            raise InputError("A sparse problem is never infeasible. Restore the file.")
        return Infeasibility(problem, formulation, evidence.decode_side(body["side"], problem))
    context = {"problem": problem, "formulation": formulation, "versions": dict(body["versions"])}
    if kind == "solution":
        return evidence.decode_answer(body, context, hinted)
    ends = [evidence.decode_answer(body[name], context, hinted) for name in ("lowest", "highest")]
    audit = Audit(ends[0], ends[1], number(body["slack"], "slack"))
    if hinted and (float(body["low"]), float(body["high"])) != (audit.low, audit.high):
        raise InputError("The audit's interval is not that of its two ends. Restore the file.")
    return audit


def _versions() -> dict[str, str]:
    versions = {"dro_join": __version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions

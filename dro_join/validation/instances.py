"""The index of the reference set, and choosing instances from it."""

import difflib
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from dro_join.errors import InputError
from dro_join.storage.files import PathLike, read_json, write_json

INDEX = "index.json"
MODELING = "modeling"  # the tag of an instance that goes beyond the paper's logistic problem
MANY_TABLES = "many-tables"
# An instance with one of these tags is given only to a solver that asks for it. A solver written
# for the paper's problem would ignore what the tag stands for, and fail.
ON_REQUEST = {MODELING, MANY_TABLES}
NAME = r"\w[\w.-]*"
Words = str | Iterable[str]


@dataclass(frozen=True, kw_only=True)
class Instance:
    """One entry of a reference set's index.

    Attributes
    ----------
    name, kind, formulation, about : str
    auxiliary_rows, labeled_rows, shared_columns, auxiliary_columns : int
        Of many tables: the rows of those without and with the label, and the features that are in
        several tables and in one.
    tags : tuple of str
    lower, upper, gap : float or None
        Proved bounds on the optimum, and their difference; None if the instance is infeasible.
    sha256 : str
        The checksum of its file.
    folder : Path
    """

    name: str
    kind: str
    formulation: str
    auxiliary_rows: int
    labeled_rows: int
    shared_columns: int
    auxiliary_columns: int
    tags: tuple[str, ...]
    lower: float | None
    upper: float | None
    gap: float | None
    about: str
    sha256: str
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / f"{self.name}.json"

    @property
    def size(self) -> str:
        """Such as "24 x 16, 2 + 2": the rows of each table, then shared and auxiliary columns."""
        if self.kind == "sparse":
            return f"{self.labeled_rows}, {self.shared_columns}"
        rows = f"{self.auxiliary_rows} {'+' if self.kind == 'tables' else 'x'} {self.labeled_rows}"
        return f"{rows}, {self.shared_columns} + {self.auxiliary_columns}"

    def entry(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _STORED}

    def load(self) -> Any:
        """The stored ``Solution`` or ``Infeasibility``, if the file is the one the index lists."""
        from dro_join.storage.documents import load

        item = load(self.path)
        if checksum(self.path) != self.sha256:
            raise InputError(
                f"{self.path} does not match its checksum in the index, so one of them was "
                "edited. Restore it, or write the set again with dro-join corpus rebuild."
            )
        return item


_STORED = [field.name for field in fields(Instance) if field.name != "folder"]


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def notes_of(path: Path) -> dict[str, Any]:
    """A file's notes; none if it is damaged."""
    try:
        notes = read_json(path).get("notes")
    except InputError:
        return {}
    return notes if isinstance(notes, dict) else {}


def shipped() -> Path:
    """The set inside the installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "reference_solutions"
    return inside if (inside / INDEX).is_file() else package.parent / "reference_solutions"


def envelope(kind: str) -> dict[str, Any]:
    from dro_join.storage.documents import FORMAT, VERSION

    return {"format": FORMAT, "version": VERSION, "type": kind}


def check_envelope(document: dict[str, Any], kind: str, path: PathLike) -> None:
    """Refuse a file of another format or type, or of a version that this release cannot read."""
    from dro_join.storage.documents import is_version

    wanted, version = envelope(kind), document.get("version")
    if document.get("format") != wanted["format"] or not is_version(version):
        raise InputError(
            f'{path} needs "format": "{wanted["format"]}" and a whole "version" from 1. Restore it.'
        )
    if version > wanted["version"]:
        raise InputError(
            f"{path} has format version {version}, newer than the version {wanted['version']} "
            "that this release reads. Upgrade dro_join."
        )
    if document.get("type") != kind:
        raise InputError(f"{path} has the type {document.get('type')!r}, not {kind!r}.")


def read_index(folder: PathLike | None = None) -> list[Instance]:
    folder = shipped() if folder is None else Path(folder)
    path = folder / INDEX
    document = read_json(path)
    check_envelope(document, "index", path)
    entries = document.get("instances")
    if not isinstance(entries, list) or not entries or document.get("count") != len(entries):
        raise InputError(f'{path} must list as many "instances" as its "count" says. Restore it.')
    for place, entry in enumerate(entries, 1):
        if not _well_formed(entry):
            raise InputError(f"Instance {place} of {path} has the wrong form. Restore the file.")
    if len({entry["name"] for entry in entries}) < len(entries):
        raise InputError(f"{path} lists a name twice. Restore it.")
    return [Instance(**entry | {"tags": tuple(entry["tags"])}, folder=folder) for entry in entries]


def _well_formed(entry: Any) -> bool:
    if not isinstance(entry, dict) or entry.keys() != set(_STORED):
        return False
    texts = [entry[key] for key in ("name", "kind", "formulation", "about", "sha256")]
    bounds = [entry[key] for key in ("lower", "upper", "gap")]
    return (
        isinstance(entry["tags"], list)
        and all(isinstance(text, str) for text in texts + entry["tags"])
        and re.fullmatch(NAME, entry["name"]) is not None
        and all(type(entry[key]) is int for key in _STORED if key.endswith(("rows", "columns")))
        and (bounds == [None] * 3 or all(type(bound) in (int, float) for bound in bounds))
    )


def write_index(folder: Path, instances: list[Instance]) -> None:
    entries = [instance.entry() for instance in instances]
    write_json(folder / INDEX, envelope("index") | {"count": len(entries), "instances": entries})


def spare_other_files(paths: Iterable[Path], *types: str) -> None:
    """Answers, problems and solutions share their names; one must not overwrite another."""
    for path in filter(Path.exists, paths):
        try:
            found = read_json(path).get("type")
        except InputError:
            continue  # a damaged file is what writing again mends
        if found not in types:
            raise InputError(f"{path} exists and is not a {types[0]} file. Choose another folder.")


def reference_set(
    *, names: Words = (), tags: Words = (), exclude: Words = (), corpus: PathLike | None = None
) -> list[Instance]:
    """The instances that match one of ``names``, have all ``tags``, and have none of ``exclude``.

    Parameters
    ----------
    names : str or list of str
        They may hold the wildcards * and ?. By default all.
    tags, exclude : str or list of str
        The kind, the formulation and the size (small, medium or large) are tags.
    corpus : path, optional
        The folder of another set than the one that ships.

    Returns
    -------
    list of Instance
    """
    instances = read_index(corpus)
    wanted, unwanted = set(words(tags)), set(words(exclude))
    known = sorted({tag for instance in instances for tag in instance.tags})
    for tag in sorted((wanted | unwanted).difference(known)):
        raise InputError(f"No instance has the tag {tag!r}. The tags are {', '.join(known)}.")
    named = matching([instance.name for instance in instances], names)
    chosen = [
        one
        for one in instances
        if one.name in named and wanted.issubset(one.tags) and unwanted.isdisjoint(one.tags)
    ]
    if not chosen:
        raise InputError("No instance meets all of these conditions. Leave one out.")
    return chosen


def instances_to_solve(
    *,
    names: Words = (),
    tags: Words = (),
    exclude: Words = (),
    include: Words = (),
    corpus: PathLike | None = None,
) -> list[Instance]:
    """``reference_set``, less the shipped instances with a tag ``ON_REQUEST`` not asked for.

    ``include`` asks for a tag. So does a name, with the ``tags``, if all that it selects have it.
    """
    for tag in sorted(set(words(include)) - ON_REQUEST):
        raise InputError(f"include takes {', '.join(sorted(ON_REQUEST))}, not {tag!r}.")
    chosen = reference_set(names=names, tags=tags, exclude=exclude, corpus=corpus)
    if corpus is not None:
        return chosen
    kept = set()
    for pattern in words(names) or ["*"]:
        selected = [one for one in chosen if _matches(one.name, pattern)]
        asked = ON_REQUEST.intersection(*(one.tags for one in selected)).union(words(include))
        kept |= {one.name for one in selected if ON_REQUEST.intersection(one.tags) <= asked}
    if not kept:
        raise InputError(f"These instances run on request. Include one of {sorted(ON_REQUEST)}.")
    return [one for one in chosen if one.name in kept]


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.removesuffix(".json"))


def matching(known: list[str], patterns: Words) -> set[str]:
    """The names that match a pattern; all of them if there is no pattern."""
    found: set[str] = set()
    for pattern in words(patterns) or ["*"]:
        hits = {name for name in known if _matches(name, pattern)}
        if not hits:
            close = difflib.get_close_matches(pattern, known, 1)
            hint = f"Did you mean {close[0]}?" if close else "dro-join corpus list shows them."
            raise InputError(f"No instance is named {pattern!r}. {hint}")
        found |= hits
    return found


def words(given: Words) -> list[str]:
    """One word, several with commas between them, or a list of either."""
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"Names and tags must be strings, not {given!r}.")
    return [word.strip() for text in texts for word in text.split(",") if word.strip()]

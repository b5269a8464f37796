"""Making instances from their recipes, storing them, and comparing them with stored ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dro_join.api.infeasible import Infeasibility, prove_infeasible
from dro_join.api.solution import Solution
from dro_join.errors import InfeasibleError, InputError
from dro_join.solvers.status import judge
from dro_join.storage.documents import encode, save
from dro_join.storage.files import PathLike, read_json
from dro_join.validation.checking import GAPS, describe, proved, size_class, tags_of
from dro_join.validation.instances import (
    INDEX,
    Instance,
    Words,
    matching,
    read_index,
    reference_set,
    shipped,
    spare_other_files,
    words,
    write_index,
)
from dro_join.validation.recipes import InstanceRecipe, recipes
from dro_join.validation.references import reference_solution

OWN = "made_with"  # the note in which a user's own instance keeps its recipe's settings
Item = Solution | Infeasibility


@dataclass(frozen=True)
class Rebuilt:
    """``difference`` is the new value less the stored one. ``fault`` is empty if they agree."""

    name: str
    gap: float | None
    difference: float | None
    fault: str


def own_recipe(name: str, problem: Any, formulation: Any, **settings: Any) -> InstanceRecipe:
    """A user's own instance. The ``settings`` are its tags, tol and time_limit."""
    about, tags = "Made by make_reference_set.", tuple(settings.pop("tags"))
    return InstanceRecipe(name, about, tags, formulation, lambda: problem, own=True, **settings)


def make(recipe: InstanceRecipe) -> Item:
    """The recipe's solution with the least gap found, or its proof of infeasibility."""
    problem, formulation = recipe.problem(), recipe.formulation
    try:
        best = reference_solution(
            problem, formulation, tol=recipe.tol, time_limit=recipe.time_limit
        )
    except InfeasibleError:
        return prove_infeasible(problem, formulation)
    return _timeless(best, recipe.tol or GAPS[size_class(problem)])


def _timeless(solution: Solution, tol: float) -> Solution:
    """The solution judged at ``tol``, without the clock readings that differ from run to run."""
    return replace(
        solution,
        tol=tol,
        status=judge(solution.lower, solution.upper, tol),
        branches={name: _timeless(part, tol) for name, part in solution.branches.items()},
        history={},
        seconds=0.0,
    )


def rebuild(
    names: Words = (),
    *,
    tags: Words = (),
    exclude: Words = (),
    corpus: PathLike | None = None,
    output: PathLike | None = None,
) -> Iterator[Rebuilt]:
    """Solve each instance afresh and compare it with ``corpus``. Only ``output`` is written to.

    A user's own instance is made from its stored problem, and any other from its recipe.
    """
    folder = shipped() if corpus is None else Path(corpus)
    if output is None:
        read_index(folder)  # which must exist
    stored = indexed(folder)
    known = {recipe.name: recipe for recipe in recipes()}
    if corpus is None or not stored:
        candidates = list(known)
    else:  # a recipe that the set lacks is made only if it is named in full
        candidates = [*stored, *(n for n in words(names) if n in known and n not in stored)]
    chosen = matching(candidates, names)
    if words(tags) or words(exclude):
        chosen &= {one.name for one in reference_set(tags=tags, exclude=exclude, corpus=folder)}
    if not chosen:
        raise InputError("No instance meets all of these conditions. Leave one out.")
    if output is not None:
        indexed(Path(output))
        paths = [Path(output, f"{name}.json") for name in chosen]
        spare_other_files(paths, "solution", "infeasibility")
    for name in (name for name in candidates if name in chosen):
        try:
            recipe = _recipe(stored.get(name), known.get(name))
            item = make(recipe)
        except InputError as error:
            yield Rebuilt(name, None, None, str(error))
            continue
        result = compare(name, item, stored.get(name))
        if output is not None and math.isfinite(result.gap or 0.0):
            store(recipe, item, Path(output))
        yield result


def _recipe(instance: Instance | None, packaged: InstanceRecipe | None) -> InstanceRecipe:
    """The package's recipe, unless the instance is a user's own, which may share its name."""
    if instance is not None:
        try:
            notes = read_json(instance.path).get("notes")
        except InputError:
            notes = None  # a damaged file is what a recipe mends
        settings = notes.get(OWN) if isinstance(notes, dict) else None
        if settings is not None or packaged is None:
            item = proved(instance)
            settings = settings or {"tags": instance.tags, "tol": None, "time_limit": None}
            return own_recipe(instance.name, item.problem, item.formulation, **settings)
    assert packaged is not None
    return packaged


def indexed(folder: Path) -> dict[str, Instance]:
    """The instances in the folder's index by name; none if it has no index."""
    return {one.name: one for one in read_index(folder)} if (folder / INDEX).exists() else {}


def compare(name: str, item: Item, instance: Instance | None) -> Rebuilt:
    result = Rebuilt(name, getattr(item, "gap", None), None, "")
    if instance is None:
        return replace(result, fault="it is not in the stored set")
    try:
        old = proved(instance)
    except InputError as error:
        return replace(result, fault=str(error))
    before, after = encode(old), encode(item)
    if any(before[key] != after[key] for key in ("type", "problem", "formulation")):
        return replace(result, fault="its data differ from the stored data")
    if isinstance(old, Solution) and isinstance(item, Solution):
        result = replace(result, difference=item.upper - old.upper)
        if item.lower > old.upper or old.lower > item.upper:
            return replace(result, fault="its bounds exclude the stored ones")
        if item.status != "optimal" and old.status == "optimal":
            return replace(result, fault=f"its gap is above {item.tol:g}")
    return result


def store(recipe: InstanceRecipe, item: Item, folder: Path) -> Instance:
    """Write the instance and enter it in the folder's index, which keeps its other entries."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = indexed(folder)
    path = folder / f"{recipe.name}.json"
    notes: dict[str, object] = {
        "name": recipe.name,
        "about": recipe.about,
        "tags": tags_of(item, recipe.tags),
    }
    if recipe.own:
        notes[OWN] = {"tags": recipe.tags, "tol": recipe.tol, "time_limit": recipe.time_limit}
    save(item, path, notes=notes)
    entries[recipe.name] = describe(item, path)
    write_index(folder, list(entries.values()))
    return entries[recipe.name]

"""Making instances from their recipes, storing them, and comparing them with stored ones."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dro_join.api.infeasible import Infeasibility, prove_infeasible
from dro_join.api.solution import Solution
from dro_join.errors import InfeasibleError, InputError
from dro_join.solvers.status import judge
from dro_join.storage.documents import encode, save
from dro_join.storage.files import PathLike
from dro_join.validation import instances
from dro_join.validation.checking import GAPS, describe, proved, size_class, tags_of
from dro_join.validation.instances import INDEX, Instance, Words, notes_of, words
from dro_join.validation.recipes import InstanceRecipe, recipes
from dro_join.validation.references import reference_solution

OWN = "made_with"  # the note in which a user's own instance keeps its recipe's settings
Item = Solution | Infeasibility


def own_recipe(name: str, problem: Any, formulation: Any, **settings: Any) -> InstanceRecipe:
    """A user's own instance. The ``settings`` are its tags, tol and time_limit."""
    about, tags = "Made by make_reference_set.", tuple(settings.pop("tags"))
    return InstanceRecipe(name, about, tags, formulation, lambda: problem, own=True, **settings)


def make(recipe: InstanceRecipe) -> Item:
    """The recipe's solution with the least gap found, or its proof of infeasibility."""
    problem, formulation = recipe.problem(), recipe.formulation
    try:
        best = reference_solution(problem, formulation, recipe.tol, recipe.time_limit)
    except InfeasibleError:
        return prove_infeasible(problem, formulation)
    if not math.isfinite(best.gap):
        raise InputError("No finite bounds were proved. Raise time_limit, or scale its columns.")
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
) -> Iterator[tuple[str, bool, str]]:
    """Solve each instance afresh, and yield its name, whether ``corpus`` has the same, and how.

    Only ``output`` is written to.
    """
    folder = instances.shipped() if corpus is None else Path(corpus)
    if output is None:
        instances.read_index(folder)  # which must exist
    stored, known = indexed(folder), {recipe.name: recipe for recipe in recipes()}
    candidates = list(known)
    if corpus is not None and stored:  # a recipe that the set lacks is made only if named in full
        candidates = [*stored, *(n for n in words(names) if n in known and n not in stored)]
    chosen = instances.matching(candidates, names)
    if words(tags) or words(exclude):
        tagged = instances.reference_set(tags=tags, exclude=exclude, corpus=folder)
        chosen &= {one.name for one in tagged}
    if not chosen:
        raise InputError("No instance meets all of these conditions. Leave one out.")
    if output is not None:
        indexed(Path(output))
        paths = [Path(output, f"{name}.json") for name in chosen]
        instances.spare_other_files(paths, "solution", "infeasibility")
    for name in (name for name in candidates if name in chosen):
        try:
            recipe = _recipe(stored[name], known.get(name)) if name in stored else known[name]
            item = make(recipe)
            try:
                found = agreement(item, stored.get(name))
            finally:  # after the comparison, as the two folders may be one
                if output is not None:
                    store(recipe, item, Path(output))
        except InputError as error:
            yield name, False, str(error)
        else:
            yield name, True, found


def _recipe(instance: Instance, packaged: InstanceRecipe | None) -> InstanceRecipe:
    """The package's recipe, unless the instance is a user's own, which may share its name."""
    settings = notes_of(instance.path).get(OWN)
    if settings is None and packaged is not None:
        return packaged
    item = proved(instance)
    settings = settings or {"tags": instance.tags, "tol": None, "time_limit": None}
    return own_recipe(instance.name, item.problem, item.formulation, **settings)


def indexed(folder: Path) -> dict[str, Instance]:
    """The instances in the folder's index by name; none if it has no index."""
    listed = instances.read_index(folder) if (folder / INDEX).exists() else []
    return {one.name: one for one in listed}


def agreement(item: Item, instance: Instance | None) -> str:
    """How nearly the item is the stored instance. Raises ``InputError`` if it is another."""
    if instance is None:
        raise InputError("it is not in the stored set")
    old = proved(instance)
    before, after = encode(old), encode(item)
    if any(before[key] != after[key] for key in ("type", "problem", "formulation")):
        raise InputError("its data differ from the stored data")
    if not (isinstance(old, Solution) and isinstance(item, Solution)):
        return "same data, infeasible"
    if item.lower > old.upper or old.lower > item.upper:
        raise InputError("its bounds exclude the stored ones")
    if item.status != "optimal" and old.status == "optimal":
        raise InputError(f"its gap is above {item.tol:g}")
    return f"same data, value moved by {item.upper - old.upper:+.1e}, gap {item.gap:.1e}"


def store(recipe: InstanceRecipe, item: Item, folder: Path) -> Instance:
    """Write the instance and enter it in the folder's index, which keeps its other entries."""
    folder.mkdir(parents=True, exist_ok=True)
    entries, path = indexed(folder), folder / f"{recipe.name}.json"
    notes: dict[str, object] = {"name": recipe.name, "about": recipe.about}
    notes["tags"] = tags_of(item, recipe.tags)
    if recipe.own:
        notes[OWN] = {"tags": recipe.tags, "tol": recipe.tol, "time_limit": recipe.time_limit}
    save(item, path, notes=notes)
    entries[recipe.name] = describe(item, path)
    instances.write_index(folder, list(entries.values()))
    return entries[recipe.name]

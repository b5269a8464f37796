"""``make_reference_set``: a reference set of the user's own problems."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from dro_join.arrays import count, number
from dro_join.errors import ConvergenceWarning, InputError
from dro_join.problem.formulations import Exact, as_formulation
from dro_join.storage.documents import decode_file
from dro_join.storage.files import PathLike, check_writable, read_json
from dro_join.storage.problems import decode_formulation
from dro_join.validation.building import OWN, Item, indexed, make, own_recipe, store
from dro_join.validation.checking import WIDE_GAP, check_problem
from dro_join.validation.instances import INDEX, NAME, Instance, Words, notes_of, words
from dro_join.validation.recipes import InstanceRecipe


def make_reference_set(
    problems: Mapping[str, tuple[Any, ...]],
    folder: PathLike,
    *,
    tags: Words = (),
    tol: float | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    progress: Callable[[Instance], object] | None = None,
) -> list[Instance]:
    """Solve, prove, tag and index problems, as a set for ``validate(corpus=folder)``.

    An infeasible problem is stored with a proof of that. Each instance is written when it is done,
    so an interruption keeps those before it. A set already in the folder is added to, and an
    instance of the same name is replaced; no other file is overwritten.

    Parameters
    ----------
    problems : dict
        From each name to ``(problem, formulation)``, or to ``(problem, formulation, tags)``. A name
        becomes a file's name, so it has only letters, digits, "_", "-" and ".".
    folder : path
        Made if it does not exist.
    tags : str or list of str
        For every instance, beside the tags that are read off its data and its solution.
    tol : float, optional
        The gap that is good enough: by default 1e-7 for a small instance and 1e-6 for another. An
        instance whose gap is above the default gets the tag "wide-gap", and one above ``tol`` a
        ``ConvergenceWarning``.
    time_limit : float, optional
        Seconds for each of up to two solvers on each problem.
    n_jobs : int, optional
        As in joblib. Within ``joblib.parallel_config(backend="dask")`` the solves run on the
        cluster, whose workers need no access to ``folder``.
    progress : callable, optional
        Called with each ``Instance`` once it is stored.

    Returns
    -------
    list of Instance
        The new entries of the index.

    Raises
    ------
    InputError
        If some problem gets no finite bounds. The others are stored first.
    """
    from joblib import Parallel, delayed

    if not isinstance(problems, Mapping) or not problems:
        raise InputError('problems must be a dict such as {"mine": (problem, "relaxed")}.')
    if not (progress is None or callable(progress)):
        raise InputError(f"progress must be a function of an Instance, or None, not {progress!r}.")
    if n_jobs is not None and count(n_jobs, "n_jobs", low=-(2**31)) == 0:
        raise InputError("n_jobs must not be 0. Give the number of processes, or -1 for all cores.")
    tol = None if tol is None else number(tol, "tol", low=0, above=True)
    if time_limit is not None:
        time_limit = number(time_limit, "time_limit", low=0, above=True)
    folder, shared = Path(folder), words(tags)
    recipes = [_recipe(name, entry, shared, tol, time_limit) for name, entry in problems.items()]
    _check_room(folder, list(problems))

    jobs = (delayed(_attempt)(recipe) for recipe in recipes)
    made, unfinished, faults = [], [], []
    for recipe, item in zip(recipes, Parallel(n_jobs, return_as="generator")(jobs), strict=True):
        if isinstance(item, InputError):
            faults.append(f"{recipe.name}: {item}")
            continue
        made.append(store(recipe, item, folder))
        if getattr(item, "status", "optimal") != "optimal":
            unfinished.append(made[-1])
        if progress is not None:
            progress(made[-1])
    for instance in unfinished:
        warnings.warn(
            f"{instance.name} is stored with a gap of {instance.gap:.1e}, and no answer can be "
            "shown to be more accurate than that. Raise time_limit, scale its columns, or exclude "
            f"the tag {WIDE_GAP}.",
            ConvergenceWarning,
            stacklevel=2,
        )
    if faults:
        raise InputError(
            "\n".join([f"{len(made)} of {len(recipes)} were stored, but not", *faults])
        )
    return made


def problems_in(paths: Iterable[PathLike], formulations: list[str]) -> dict[str, tuple[Any, ...]]:
    """The problems of saved files, and of folders of them, each named after its file.

    Each is taken under every one of ``formulations``, or with none under the one its file names.
    """
    found: dict[str, tuple[Any, ...]] = {}
    for path in (file for given in paths for file in _files(Path(given))):
        problem, own = _problem_in(path)
        if problem.kind in ("sparse", "tables"):
            choices = ["exact"]
        elif formulations:  # the file's own settings, such as k, hold if it names the same one
            choices = [own if str(own) == name else name for name in dict.fromkeys(formulations)]
        elif own is not None:
            choices = [own]
        else:
            raise InputError(f"{path} names no formulation. Give one, as in --formulation relaxed.")
        stem = re.sub(r"(\.json)?(\.gz)?$", "", path.name, flags=re.I)
        stem = re.sub(r"[^\w.-]+", "-", stem).strip(".-")
        for choice in choices:
            name = stem if len(choices) == 1 else f"{stem}-{choice}"
            if name in found:
                raise InputError(f"Two files would make the instance {name}. Rename {path}.")
            found[name] = problem, choice
    return found


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.iterdir())
        if re.fullmatch(r"[^.].*\.json(\.gz)?", file.name, flags=re.I) and file.name != INDEX
    ]
    if not files:
        raise InputError(f"{path} holds no JSON file. Write the problems there with dj.save.")
    return files


def _problem_in(path: Path) -> tuple[Any, Any]:
    """The file's problem, and its formulation or None."""
    document = read_json(path)
    item = decode_file(document, path)
    if document["type"] in ("solution", "infeasibility"):
        return item.problem, item.formulation
    if document["type"] != "problem":
        raise InputError(f"{path} holds a {document['type']}. Give a problem or a solution.")
    named = notes_of(path).get("formulation")
    return item, decode_formulation(named) if isinstance(named, dict) and "name" in named else named


def _recipe(
    name: Any, entry: Any, tags: list[str], tol: float | None, time_limit: float | None
) -> InstanceRecipe:
    usable = isinstance(name, str) and re.fullmatch(NAME, name) and len(name.encode()) <= 200
    if not usable or f"{name.lower()}.json" == INDEX or name.endswith(".json"):
        raise InputError(
            f"{name!r} cannot name an instance. Use up to 200 letters, digits, '_', '-' and '.', "
            "with no '.json', and not 'index'."
        )
    if not isinstance(entry, tuple | list) or len(entry) not in (2, 3):
        raise InputError(f"{name} must be (problem, formulation), such as (problem, 'relaxed').")
    try:
        problem, formulation = check_problem(entry[0]), as_formulation(entry[1])
        if problem.kind == "sparse" and not isinstance(formulation, Exact):
            raise InputError("A SparseProblem has the one formulation 'exact'.")
        tags = tags + words(entry[2] if len(entry) == 3 else ())
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return own_recipe(name, problem, formulation, tags=tags, tol=tol, time_limit=time_limit)


def _check_room(folder: Path, names: list[str]) -> None:
    """Refuse, before any solve, what would overwrite a file that is not one of the set's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the set.")
    listed, spellings = indexed(folder), dict[str, str]()
    for name in [*listed, *names]:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(f"{name} and {other} are one file on some systems. Rename one.")
    for path in (folder / f"{name}.json" for name in names if name not in listed):
        if path.exists() and OWN not in notes_of(path):  # an interruption may have left ours
            raise InputError(f"{path} exists and is not part of a set. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / INDEX)


def _attempt(recipe: InstanceRecipe) -> Item | InputError:
    """One problem's failure must not stop the others."""
    try:
        return make(recipe)
    except InputError as error:
        return error

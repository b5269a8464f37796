"""Getting answers from a function, a command or a folder, so that a failure costs one instance."""

import os
import re
import shlex
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dro_join.errors import InputError
from dro_join.solvers.settings import SOLVERS, Settings, as_solver
from dro_join.validation.answers import Answer, read_answer
from dro_join.validation.built_in import BuiltIn
from dro_join.validation.exporting import export_problem
from dro_join.validation.instances import Instance, read_index
from dro_join.validation.processes import Child, Failure
from dro_join.validation.worker import Here, Worker

# From an instance and its stored item to the answer, with its seconds. Raises ``Failure`` if none.
Runner = Callable[[Instance, Any], Answer]


@contextmanager
def running(
    solver: Any, corpus: Path, *, tol: float, time_limit: float, isolate: bool
) -> Iterator[tuple[str, Runner]]:
    """The solver's name, and its runner.

    A string is a solver's name, else a folder, else module:function, else a command.
    """
    name = getattr(solver, "__name__", solver if isinstance(solver, str) else type(solver).__name__)
    with tempfile.TemporaryDirectory(prefix="dro_join-", ignore_cleanup_errors=True) as scratch:
        if isinstance(solver, Settings) or (isinstance(solver, str) and solver in SOLVERS):
            name, solver = as_solver(solver).name, BuiltIn(as_solver(solver), tol)
        if isinstance(solver, str | os.PathLike) and os.fspath(solver) and os.path.isdir(solver):
            yield Path(solver).resolve().name, _saved(Path(solver), corpus)
        elif callable(solver) or _names_a_function(solver):
            host = Worker(solver, name, Path(scratch)) if isolate else Here(solver, name)
            with closing(host):
                yield name, lambda _, item: host.answer(item, time_limit)
        else:
            words = _words(solver)
            yield shlex.join(words), _command(words, Path(scratch), time_limit)


def _saved(folder: Path, corpus: Path) -> Runner:
    """NAME.json for each instance. A missing file is a failure, as after a crash."""
    known, files = {instance.name for instance in read_index(corpus)}, dict[str, list[Path]]()
    for path in sorted(folder.iterdir()):
        if found := re.fullmatch(r"([^.].*)\.json(\.gz)?", path.name, flags=re.I):
            files.setdefault(found[1], []).append(path)
    if not known & files.keys():
        raise InputError(
            f"{folder} holds no answer. Name each file after its instance, such as "
            f"{min(known)}.json."
        )
    if stray := sorted(files.keys() - known - {"index"}):
        warnings.warn(f"No instance is named {', '.join(stray)}; not read.", stacklevel=2)

    def answer(instance: Instance, _: Any) -> Answer:
        paths = files.get(instance.name, [])
        if len(paths) > 1:
            raise Failure(f"bad answer: both {paths[0]} and {paths[1]} exist. Remove one.")
        if not paths:
            raise Failure(
                f"no answer: {folder / instance.path.name} is missing. Leave the instance out, or "
                'write {"status": "unsupported"} there.'
            )
        return _read(paths[0], None)

    return answer


def _command(words: list[str], scratch: Path, time_limit: float) -> Runner:
    """{problem}, {answer} and {formulation} are filled in; files not placed so are appended."""
    if not words or shutil.which(words[0]) is None:
        raise InputError(
            f"{' '.join(words[:1])!r} is not a folder of answers, a module:function, one of "
            f"{', '.join(SOLVERS)}, or a program that can be run. Check its spelling; give a "
            "script with its interpreter, as in 'python solver.py'."
        )
    words = words + [key for key in ("{problem}", "{answer}") if not any(key in w for w in words)]
    pattern = re.compile(r"\{(problem|answer|formulation)\}")

    def answer(instance: Instance, item: Any) -> Answer:
        path = scratch / f"{instance.name}.answer.json"
        problem = export_problem(instance, item, scratch)
        values = {"problem": problem, "answer": path, "formulation": instance.formulation}
        command = [pattern.sub(lambda found: str(values[found[1]]), word) for word in words]
        started = time.perf_counter()
        with closing(Child(command, scratch)) as child:
            child.wait(time_limit)
            seconds = time.perf_counter() - started
        if not path.exists():
            raise Failure("no answer: it ended without writing the answer file", seconds)
        return replace(_read(path, seconds), seconds=seconds)

    return answer


def _names_a_function(solver: Any) -> bool:
    found = isinstance(solver, str) and re.fullmatch(r"([\w.]+|.+\.py):[^\W\d][\w.]*", solver)
    return bool(found and (" " not in found[1] or os.path.isfile(found[1])))


def _words(solver: Any) -> list[str]:
    if isinstance(solver, list | tuple):
        return [str(word) for word in solver]
    if isinstance(solver, os.PathLike):
        return [os.path.abspath(solver)]
    if not isinstance(solver, str):
        raise InputError(
            "solver must be a function, 'module:function', a command or a folder of answers, not "
            f"{type(solver).__name__}."
        )
    try:
        return shlex.split(solver.replace("\\", "\\\\") if os.name == "nt" else solver)
    except ValueError as error:
        raise InputError(f"Cannot split the command {solver!r}: {error}.") from error


def _read(path: Path, seconds: float | None) -> Answer:
    try:
        return read_answer(path)
    except InputError as error:
        raise Failure(f"bad answer: {error}", seconds) from error

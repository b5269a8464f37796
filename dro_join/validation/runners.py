"""Getting answers from a function, a command or a folder, so that a failure costs one instance."""

import os
import re
import shlex
import shutil
import sys
import time
import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any

from dro_join.errors import InputError
from dro_join.solvers.settings import SOLVERS, Settings, as_solver
from dro_join.storage.documents import encode
from dro_join.validation import worker
from dro_join.validation.answers import Answer, read_answer
from dro_join.validation.built_in import BuiltIn
from dro_join.validation.exporting import export_problem
from dro_join.validation.instances import Instance, read_index
from dro_join.validation.processes import Child, Failure

LOADING_SECONDS = 120.0  # for a worker to import its solver


class Runner(ABC):
    name: str
    child: Child | None = None

    @abstractmethod
    def answer(self, instance: Instance, item: Any) -> Answer:
        """The answer with its ``seconds``. Raises ``Failure`` or ``TimeoutError`` if none."""

    def close(self) -> None:
        """End any process still running."""
        if self.child is not None:
            self.child.end()
            self.child = None


class Saved(Runner):
    """NAME.json for each instance. A missing file is a failure, as after a crash."""

    def __init__(self, folder: Path, corpus: Path) -> None:
        self.name, self.folder = folder.resolve().name, folder
        known = {instance.name for instance in read_index(corpus)}
        files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
        stems = {path: re.sub(r"\.json(\.gz)?$", "", path.name, flags=re.I) for path in files}
        self.files: dict[str, list[Path]] = {}
        for path in (path for path in files if stems[path] != path.name):
            self.files.setdefault(stems[path], []).append(path)
        if not known & self.files.keys():
            raise InputError(
                f"{folder} holds no answer. Name each file after its instance, such as "
                f"{min(known)}.json."
            )
        if stray := sorted(self.files.keys() - known - {"index"}):
            warnings.warn(f"No instance is named {', '.join(stray)}; not read.", stacklevel=2)

    def answer(self, instance: Instance, item: Any) -> Answer:
        paths = self.files.get(instance.name, [])
        if len(paths) > 1:
            raise Failure(f"bad answer: both {paths[0]} and {paths[1]} exist. Remove one.")
        if not paths:
            raise Failure(
                f"no answer: {self.folder / instance.path.name} is missing. Leave the instance "
                'out, or write {"status": "unsupported"} there.'
            )
        return _read(paths[0], None)


class Command(Runner):
    """{problem}, {answer} and {formulation} are filled in; files not placed so are appended."""

    def __init__(self, words: list[str], scratch: Path, time_limit: float) -> None:
        if not words or shutil.which(words[0]) is None:
            raise InputError(
                f"{' '.join(words[:1])!r} is not a folder of answers, a module:function, one of "
                f"{', '.join(SOLVERS)}, or a program that can be run. Check its spelling; give a "
                "script with its interpreter, as in 'python solver.py'."
            )
        self.name, self.scratch, self.time_limit = shlex.join(words), scratch, time_limit
        absent = [key for key in ("{problem}", "{answer}") if not any(key in w for w in words)]
        self.words = words + absent

    def answer(self, instance: Instance, item: Any) -> Answer:
        path = self.scratch / f"{instance.name}.answer.json"
        problem = export_problem(instance, item, self.scratch)
        values = {"problem": problem, "answer": path, "formulation": instance.formulation}
        pattern = re.compile(r"\{(problem|answer|formulation)\}")
        command = [pattern.sub(lambda found: str(values[found[1]]), word) for word in self.words]
        started = time.perf_counter()
        try:
            self.child = Child(command, self.scratch / "output.log")
        except OSError as error:
            raise InputError(f"Cannot run {command[0]}: {error.strerror}.") from error
        try:
            self.child.wait(self.time_limit)
        except Failure as failure:
            raise Failure(str(failure), time.perf_counter() - started) from None
        finally:
            seconds = time.perf_counter() - started
            self.close()
        if not path.exists():
            raise Failure("no answer: it ended without writing the answer file", seconds)
        return replace(_read(path, seconds), seconds=seconds)


class InProcess(Runner):
    """A function called here, as for a debugger. Nothing can stop it if it hangs."""

    def __init__(self, solver: Any, name: str, time_limit: float) -> None:
        self.name, self.time_limit = name, time_limit
        self.solver = worker.prepared_or_refused(solver, name)

    def answer(self, instance: Instance, item: Any) -> Answer:
        answer = worker.call(self.solver, encode(item.problem), item.formulation)
        if (answer.seconds or 0.0) > self.time_limit:
            raise TimeoutError
        return answer


class Isolated(Runner):
    """A function in a worker process, which is replaced if it hangs or dies."""

    def __init__(self, solver: Any, name: str, scratch: Path, time_limit: float) -> None:
        self.solver, self.name, self.scratch, self.time_limit = solver, name, scratch, time_limit
        self.pickled: bytes | None = None

    def answer(self, instance: Instance, item: Any) -> Answer:
        if self.pickled is None:
            self.pickled = self._loaded()
        elif self.child is None:
            self._start(self.pickled)
        answer: Answer = self._ask((encode(item.problem), item.formulation), self.time_limit)
        return answer

    def _loaded(self) -> bytes:
        """The solver in a form that a worker, now running, has loaded."""
        for by_value in (False, True):  # its module may be one that only this process can import
            pickled = _pickled(self.solver, self.name, by_value)
            try:
                self._start(pickled)
                return pickled
            except (Failure, TimeoutError) as failure:
                cause = str(failure) or f"it took over {LOADING_SECONDS:g} s"
            if isinstance(self.solver, str):
                break
        raise InputError(f"Cannot load {self.name}: {cause}.")

    def _start(self, pickled: bytes) -> None:
        self.close()
        command = [sys.executable, "-P", "-m", worker.__name__]
        self.child = Child(command, self.scratch / "output.log", talks=True)
        try:
            self._ask((sys.path, pickled), LOADING_SECONDS)
        except Failure:
            self.close()
            raise

    def _ask(self, request: Any, seconds: float) -> Any:
        assert self.child is not None
        try:
            reply = self.child.ask(request, seconds)
        except (Failure, TimeoutError):
            self.close()
            raise
        if isinstance(reply, Failure):  # the solver's, which leaves the worker fit for more
            raise reply
        return reply


def _pickled(solver: Any, name: str, by_value: bool) -> bytes:
    import cloudpickle

    function = getattr(solver, "func", solver)  # inside a functools.partial
    module = sys.modules.get(getattr(function, "__module__", "")) if by_value else None
    if module is not None:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(solver))
    except Exception as error:
        raise InputError(
            f"Cannot send {name} to another process ({error}). Name it as 'module:function', or "
            "pass isolate=False."
        ) from error
    finally:
        if module is not None:
            cloudpickle.unregister_pickle_by_value(module)


def runner_for(
    solver: Any, corpus: Path, scratch: Path, *, tol: float, time_limit: float, isolate: bool
) -> Runner:
    """A string is a solver's name, else a folder, else module:function, else a command."""
    if isinstance(solver, Settings) or (isinstance(solver, str) and solver in SOLVERS):
        name, solver = as_solver(solver).name, BuiltIn(as_solver(solver), tol)
    elif callable(solver):
        name = getattr(solver, "__name__", type(solver).__name__)
    elif isinstance(solver, str | os.PathLike) and os.fspath(solver) and os.path.isdir(solver):
        return Saved(Path(solver), corpus)
    elif isinstance(solver, str) and _names_a_function(solver):
        name = solver
    else:
        return Command(_command(solver), scratch, time_limit)
    if isolate:
        return Isolated(solver, name, scratch, time_limit)
    return InProcess(solver, name, time_limit)


def _names_a_function(text: str) -> bool:
    found = re.fullmatch(r"([\w.]+|.+\.py):[^\W\d][\w.]*", text)
    return found is not None and (" " not in found[1] or os.path.isfile(found[1]))


def _command(solver: Any) -> list[str]:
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

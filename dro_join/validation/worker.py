"""Calling a Python solver, in this process or as ``python -m dro_join.validation.worker``.

The worker reads pickled requests and pickles a reply to each. The first gives the solver, and each
later one a problem.
"""

import copy
import importlib
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from dro_join.errors import InfeasibleError, InputError
from dro_join.storage.documents import decode, encode
from dro_join.validation.answers import Answer, as_answer
from dro_join.validation.calling import as_argument
from dro_join.validation.processes import Child, Failure, timed_out

LOADING_SECONDS = 120.0  # for a worker to import its solver
Solver = Callable[[Any, Any], Any]


def imported(target: str) -> Solver:
    """The callable that "module:function" or "file.py:function" names."""
    module, _, name = target.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        if not Path(module).is_file():
            raise FileNotFoundError(f"there is no file {module}")
        folder, module = Path(module).resolve().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    solver: Any = reduce(getattr, name.split("."), importlib.import_module(module))
    if not callable(solver):
        raise TypeError(f"{name} is not a function")
    return solver  # type: ignore[no-any-return]


def prepared(solver: str | Solver) -> Solver:
    """The solver, imported and warmed up, so that neither is timed."""
    function = imported(solver) if isinstance(solver, str) else solver
    getattr(function, "warm_up", lambda: None)()
    return function


class Here:
    """A function called in this process, as for a debugger. Nothing can stop it if it hangs."""

    def __init__(self, solver: str | Solver, name: str) -> None:
        try:
            self.solver = prepared(solver)
        except Exception as error:
            raise InputError(f"Cannot load {name}: {described(error)}.") from error

    def answer(self, item: Any, seconds: float) -> Answer:
        answer = call(self.solver, encode(item.problem), item.formulation)
        if (answer.seconds or 0.0) > seconds:
            raise timed_out(seconds)
        return answer

    def close(self) -> None:
        """There is no process to end."""


class Worker:
    """A function in a process of its own, which is replaced if it hangs or dies."""

    def __init__(self, solver: str | Solver, name: str, scratch: Path) -> None:
        self.scratch = scratch
        self.child: Child | None = None
        # A function's module may be one that only this process can import.
        for by_value in [False] if isinstance(solver, str) else [False, True]:
            self.pickled = _pickled(solver, name, by_value)
            try:
                self._start()
                return
            except Failure as failure:
                self.close()
                cause = failure
        raise InputError(f"Cannot load {name}: {cause}.")

    def answer(self, item: Any, seconds: float) -> Answer:
        if self.child is None:
            self._start()
        answer: Answer = self._ask((encode(item.problem), item.formulation), seconds)
        return answer

    def _start(self) -> None:
        self.child = Child([sys.executable, "-P", "-m", __name__], self.scratch, talks=True)
        self._ask((sys.path, self.pickled), LOADING_SECONDS)

    def _ask(self, request: Any, seconds: float) -> Any:
        assert self.child is not None
        try:
            reply = self.child.ask(request, seconds)
        except BaseException:
            self.close()
            raise
        if isinstance(reply, Failure):  # the solver's, which leaves the worker fit for more
            raise reply
        return reply

    def close(self) -> None:
        if self.child is not None:
            self.child.close()
            self.child = None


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


def call(solver: Solver, document: dict[str, Any], formulation: Any) -> Answer:
    """The answer with its seconds. The problem is built anew, so that it holds no cached plan."""
    problem, formulation = decode(document), as_argument(copy.deepcopy(formulation))
    started = time.perf_counter()
    try:
        result = solver(problem, formulation)
    except NotImplementedError:
        result = Answer(status="unsupported")
    except InfeasibleError:
        result = Answer(status="infeasible")
    except (Exception, SystemExit) as error:
        raise Failure(f"crashed: {described(error)}", time.perf_counter() - started) from error
    seconds = time.perf_counter() - started
    if getattr(result, "interrupted", False) is True:
        raise KeyboardInterrupt
    try:
        return replace(as_answer(result), seconds=seconds)
    except InputError as error:
        raise Failure(f"bad answer: {error}", seconds) from error


def described(error: BaseException) -> str:
    """The exception on one line, with the place that raised it."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    text = " ".join(str(error).split())[:300]
    where = (
        "" if place.filename.startswith("<") else f" ({Path(place.filename).name}:{place.lineno})"
    )
    return f"{type(error).__name__}: {text}{where}"


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # the solver may read and print what it likes
    os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):  # a fork that kept the pipe would hide this one's death
        os.register_at_fork(after_in_child=replies.close)
    sys.path[:], pickled = pickle.load(requests)
    reply: Any = "ready"
    try:
        solver = prepared(pickle.loads(pickled))
    except (Exception, SystemExit) as error:
        reply = Failure(described(error))
    while True:  # until the harness ends it, or is gone
        pickle.dump(reply, replies)
        replies.flush()
        try:
            reply = call(solver, *pickle.load(requests))
        except Failure as failure:
            reply = failure


if __name__ == "__main__":
    main()

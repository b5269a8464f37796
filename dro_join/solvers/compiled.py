"""Compiling kernels with Numba, which keeps the result on disk for later processes.

Numba takes a second to load, so it is imported only when a kernel first runs.
"""

import pickle
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

# Reassociation lets loops vectorise. Infinities and NaN keep their meaning.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


_unregistered: list[Any] = []
_compiling = threading.Lock()


def inner(function: F) -> F:
    """A function that kernels call."""
    _unregistered.append(function)
    return function


def kernel(function: F) -> F:
    """A function that Python calls. If its cache cannot be read or written, it does without."""
    compiled: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = _compile(function, arguments)
        return compiled(*arguments)

    return cast(F, call)


def _compile(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Compiled for the types of these arguments alone, so that no later call touches the disk."""
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            _announce()

        def on_end(self, _: Any) -> None:
            pass

    types = tuple(map(numba.typeof, arguments))
    with _compiling, event.install_listener("numba:compile", Announcer()):
        while _unregistered:
            numba.extending.register_jitable(**OPTIONS)(_unregistered.pop())
        try:
            return numba.njit(types, cache=True, **OPTIONS)(function)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):
            return numba.njit(types, **OPTIONS)(function)


@cache
def _announce() -> None:
    if sys.stderr is not None:
        print("dro_join is compiling its kernels, once. It takes a few seconds.", file=sys.stderr)

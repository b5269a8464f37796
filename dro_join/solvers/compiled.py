"""Compiling kernels with Numba, which keeps the result on disk for later processes."""

import pickle
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Reassociation lets loops vectorise. Infinities and NaN keep their meaning.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def inner(function: F) -> F:
    """A function that only kernels call."""
    compile_ = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)
    return cast(F, compile_(function))


def kernel(function: F) -> F:
    """A function that Python calls. If its cache cannot be read or written, it does without."""
    compiled: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = _compile(function, tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(F, call)


def _compile(function: Any, types: tuple[Any, ...]) -> Any:
    """Compiled for these types alone, so that no later call touches the disk."""
    with event.install_listener("numba:compile", _Announcer()):
        try:
            return numba.njit(types, cache=True, **OPTIONS)(function)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):
            return numba.njit(types, **OPTIONS)(function)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        _announce()

    def on_end(self, _: Any) -> None:
        pass


@cache
def _announce() -> None:
    if sys.stderr is not None:
        print("dro_join is compiling its kernels, once. It takes a few seconds.", file=sys.stderr)

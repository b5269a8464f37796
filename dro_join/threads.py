"""Process-wide settings that solves in several threads can hold at once.

``threadpool_limits`` and ``redirect_stdout`` restore what they found on entry. Two that overlap
therefore restore each other's change, for good. Here the first user makes the change, and the last
one undoes it.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from functools import cache
from typing import Any


class SharedSetting:
    """A context that is entered once, however many threads are inside it."""

    def __init__(self, change: Callable[[], AbstractContextManager[Any]]) -> None:
        self._change, self._undo, self._lock = change, ExitStack(), threading.Lock()
        self.users: list[int] = []

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self.users:
                self._undo.enter_context(self._change())
            self.users.append(threading.get_ident())
        try:
            yield
        finally:
            with self._lock:
                self.users.remove(threading.get_ident())
                if not self.users:
                    self._undo.close()


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def allowed_threads() -> int:
    """The cores of this process, or fewer under OMP_NUM_THREADS or NUMBA_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = (os.environ.get(f"{name}_NUM_THREADS", "") for name in ("OMP", "NUMBA"))
    return min([cores or 1, *(int(limit) for limit in limits if limit.isdecimal())]) or 1


class _FilteredOutput:
    """Standard output, less what the threads inside ``muted_stdout`` write."""

    def __init__(self) -> None:
        self._stream = sys.stdout

    def write(self, text: str) -> int:
        if self._stream is None or threading.get_ident() in muted_stdout.users:
            return len(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


# BLAS threads only slow the small dense solves here, and make results depend on their number.
one_blas_thread = SharedSetting(lambda: _controller().limit(limits=1, user_api="blas"))
muted_stdout: SharedSetting = SharedSetting(lambda: redirect_stdout(_FilteredOutput()))

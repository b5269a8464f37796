"""A child process that can be given a deadline, and ended with all that it started."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dro_join.errors import InputError

TAIL_BYTES = 2000


class Failure(Exception):
    """The solver gave no answer on one instance. ``seconds`` is how long it ran, if known."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


def timed_out(seconds: float) -> Failure:
    return Failure(f"timed out after {seconds:g} s", seconds)


class Child:
    """It prints to a file in ``scratch``. If it ``talks``, its standard input and output are pipes.

    A process pool would not do: its worker outlives a harness that is killed, and its crash goes
    unseen if it has forked.
    """

    def __init__(self, command: Sequence[str], scratch: Path, *, talks: bool = False) -> None:
        self._log = scratch / "output.log"
        try:
            with open(self._log, "wb") as sink:
                self._process: Any = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
                    stdout=subprocess.PIPE if talks else sink,
                    stderr=sink,
                    start_new_session=True,
                )
        except OSError as error:
            raise InputError(f"Cannot run {command[0]}: {error.strerror}.") from error

    def wait(self, seconds: float) -> None:
        """Until it ends. Raises ``Failure`` unless its exit code is 0."""
        self._within(seconds, lambda: self._process.wait() == 0)

    def ask(self, request: Any, seconds: float) -> Any:
        """Its reply to a request, both pickled. Raises ``Failure`` if it ends instead."""

        def exchange() -> Any:
            try:
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                self._process.wait()

        return self._within(seconds, exchange)

    def _within(self, seconds: float, work: Callable[[], Any]) -> Any:
        """The result of work that blocks, and that gives none only if the process has crashed."""
        results: queue.SimpleQueue[Any] = queue.SimpleQueue()
        started = time.perf_counter()
        threading.Thread(target=lambda: results.put(work()), daemon=True).start()
        try:
            result = results.get(timeout=min(seconds, threading.TIMEOUT_MAX))
        except queue.Empty:
            raise timed_out(seconds) from None
        if not result:
            raise Failure(f"crashed: {self._last_words()}", time.perf_counter() - started)
        return result

    def _last_words(self) -> str:
        """How it ended, and the end of what it printed."""
        code = self._process.returncode
        ended = f"exit code {code}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}"
        with open(self._log, "rb") as file:
            file.seek(max(0, self._log.stat().st_size - TAIL_BYTES))
            lines = [line.strip() for line in file.read().decode(errors="replace").splitlines()]
        lines = [line for line in lines if line]
        telling = [line for line in lines if "error" in line.lower()] or lines
        return f"{ended}: {telling[-1][:300]}" if lines else ended

    def close(self) -> None:
        if sys.platform == "win32":
            if self._process.poll() is None:
                tree = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
                subprocess.run(tree, capture_output=True, check=False)
        else:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()

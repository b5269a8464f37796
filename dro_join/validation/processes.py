"""A child process that can be given a deadline, and ended with all that it started."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

TAIL_BYTES = 2000


class Failure(Exception):
    """The solver gave no answer on one instance. ``seconds`` is how long it ran, if known."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Child:
    """What it prints goes to ``log``. If it ``talks``, its standard input and output are pipes.

    A process pool would not do: its worker outlives a harness that is killed, and its crash goes
    unseen if it has forked.
    """

    def __init__(self, command: Sequence[str], log: Path, *, talks: bool = False) -> None:
        self._log = log
        with open(log, "wb") as sink:
            self._process: Any = subprocess.Popen(
                command,
                stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
                stdout=subprocess.PIPE if talks else sink,
                stderr=sink,
                start_new_session=True,
            )

    def wait(self, seconds: float) -> None:
        """Until it ends. Raises ``Failure`` unless its exit code is 0."""
        if _within(seconds, self._process.wait) != 0:
            raise self._crash()

    def ask(self, request: Any, seconds: float) -> Any:
        """Its reply to a request, both pickled. Raises ``Failure`` if it ends instead."""

        def exchange() -> Any:
            try:
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                self._process.wait()

        reply = _within(seconds, exchange)
        if reply is None:
            raise self._crash()
        return reply

    def _crash(self) -> Failure:
        """How it ended, and the end of what it printed."""
        code = self._process.returncode
        ended = f"exit code {code}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}"
        with open(self._log, "rb") as file:
            file.seek(max(0, self._log.stat().st_size - TAIL_BYTES))
            lines = [line.strip() for line in file.read().decode(errors="replace").splitlines()]
        lines = [line for line in lines if line]
        telling = [line for line in lines if "error" in line.lower()] or lines
        return Failure(f"crashed: {ended}" + (f": {telling[-1][:300]}" if lines else ""))

    def end(self) -> None:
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


def _within(seconds: float, work: Callable[[], Any]) -> Any:
    """The result of work that blocks, or ``TimeoutError``."""
    results: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=lambda: results.put(work()), daemon=True).start()
    try:
        return results.get(timeout=min(seconds, threading.TIMEOUT_MAX))
    except queue.Empty:
        raise TimeoutError from None

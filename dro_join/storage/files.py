"""Atomic writes, reads of a bounded size, and strict JSON."""

import bz2
import gzip
import io
import json
import lzma
import math
import os
import re
import secrets
import shutil
import signal
import threading
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from dro_join.errors import InputError

PathLike = str | os.PathLike[str]

MAX_JSON_BYTES = 500_000_000  # unpacked; parsing takes about five times as much memory
LARGE_VARIABLE = "DRO_JOIN_LARGE"  # in the environment, it lifts that limit

_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY": bz2, rb"\xfd7zXZ": lzma}
_MOST_LINKS = 40  # as Linux follows
_CHUNK_BYTES = 1 << 20


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Replace ``path`` whole or not at all, even on Ctrl-C, SIGTERM or a full disk.

    A device, a pipe or an open descriptor such as /dev/stdout is written to, not replaced.
    Text is written as UTF-8.
    """
    data = content.encode() if isinstance(content, str) else content
    try:
        if is_stream(path):
            number = _descriptor(path)  # opening it again would empty a log that it appends to
            with open(path if number is None else os.dup(number), "wb") as file:
                file.write(data)
            return
        target = Path(os.path.realpath(path))
        with _draft(target) as draft:
            with open(draft, "xb") as file:
                if target.is_file():  # first, so that a private file's content is never readable
                    shutil.copymode(target, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error


def is_stream(path: PathLike) -> bool:
    """Whether ``path`` names a device, a pipe or an open descriptor, which a rename would break."""
    return _descriptor(path) is not None or Path(path).is_char_device() or Path(path).is_fifo()


def check_writable(path: PathLike) -> None:
    """Raise InputError if ``write_atomically`` could not create ``path``. Nothing is changed."""
    target = Path(os.path.realpath(path))
    try:
        if is_stream(path):
            return
        if target.is_dir() or not target.parent.is_dir():
            cause = "it is a folder" if target.is_dir() else "its folder does not exist"
            raise InputError(f"Cannot write {path}: {cause}. Choose another name.")
        with _draft(target) as draft:
            draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: no such file can be made in {target.parent} ({error.strerror}). "
            "Choose another folder or name."
        ) from error


def _descriptor(path: PathLike) -> int | None:
    """N, if ``path`` is /dev/fd/N or a link to it."""
    link = Path(path)
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


@contextmanager
def _draft(target: Path) -> Iterator[Path]:
    """An unused name beside ``target``. Its file is removed at the end, or on a fatal signal."""
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")

    def remove() -> None:
        with suppress(OSError):
            draft.unlink()

    def remove_and_end(number: int, _: Any) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    with ExitStack() as undo:
        for number in fatal if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                undo.callback(signal.signal, number, signal.signal(number, remove_and_end))
        undo.callback(remove)
        yield draft


def read_unpacked(path: PathLike, limit: float, remedy: str) -> bytes:
    """A file's bytes, unpacked if it is compressed with gzip, bzip2 or xz.

    More than ``limit`` bytes, before or after unpacking, raise an InputError that ends in
    ``remedy``.
    """

    def check(size: int) -> None:
        if size > limit:
            raise InputError(
                f"{path} is past the limit of {limit / 1e6:,.0f} MB, unpacked. {remedy}"
            )

    def read(stream: Any) -> bytes:
        content = io.BytesIO()
        while chunk := stream.read(_CHUNK_BYTES):
            check(content.tell() + len(chunk))
            content.write(chunk)
        return content.getvalue()

    try:
        with open(path, "rb") as file:
            check(os.fstat(file.fileno()).st_size)
            data = read(file)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    for mark, compression in _COMPRESSIONS.items():
        if re.match(mark, data):
            try:
                with compression.open(io.BytesIO(data)) as stream:
                    return read(stream)
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                raise InputError(
                    f"{path} is not complete, valid compressed data ({error}). It may be "
                    "truncated; restore it or write it again."
                ) from error
    return data


def plain(value: Any) -> Any:
    """``value`` with lists for arrays, and "inf", "-inf" and "nan" for what JSON cannot hold."""
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind in "biu" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if finite else plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def write_json(path: PathLike, document: dict[str, Any]) -> None:
    """Write strict JSON atomically, gzipped if the name ends in .gz."""
    try:
        data = (json.dumps(plain(document), allow_nan=False, separators=(",", ":")) + "\n").encode()
    except TypeError as error:
        raise InputError(f"Cannot write {path}: {error}. Use text, numbers and lists.") from error
    packed = Path(path).suffix.lower() == ".gz"
    write_atomically(path, gzip.compress(data, mtime=0) if packed else data)


def read_json(path: PathLike, *, large: bool = False) -> dict[str, Any]:
    """The object in a JSON file, compressed or not, in UTF-8, UTF-16 or UTF-32.

    The limit is ``MAX_JSON_BYTES``, unless ``large`` or the variable DRO_JOIN_LARGE is set.
    """
    limit = math.inf if large or os.environ.get(LARGE_VARIABLE) else MAX_JSON_BYTES
    remedy = f"If the machine has the memory, set {LARGE_VARIABLE}=1 in the environment."
    try:
        document = json.loads(read_unpacked(path, limit, remedy), object_pairs_hook=_unique_keys)
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Allow more, to read it.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not complete, valid JSON ({error}). It may be truncated or edited; "
            "restore it or write it again."
        ) from error
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold a JSON object. Write it with dj.save.")
    return document


def _unique_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(items)
    if len(document) < len(items):
        ((key, _),) = Counter(key for key, _ in items).most_common(1)
        raise ValueError(f"the key {key!r} is repeated")
    return document

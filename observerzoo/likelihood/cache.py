"""Simulated arrays kept on disk, named by all that they depend on."""

import hashlib
import os
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from dask.base import tokenize
from filelock import FileLock

from observerzoo.errors import InputError
from observerzoo.files import replacing

type Arrays = dict[str, Any]

DEFAULT_GIGABYTES = 4.0
_HERE = Path(__file__).parent
# The code that stored arrays depend on. A rule's own code is part of each key.
_CODE = (
    "axes",
    "compiled",
    "direct",
    "draws",
    "kernel",
    "patch",
    "simulator",
    "../models/precision",
)
_SOURCES = [_HERE / f"{name}.py" for name in _CODE]
_VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


def folder() -> Path:
    root = os.environ.get("OBSERVERZOO_CACHE") or platformdirs.user_cache_dir("observerzoo")
    return Path(root) / "tables"


def cached(key: Any, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, or its stored result. A damaged or unwritable cache costs only time."""
    name = tokenize(_VERSION, key, ensure_deterministic=True)
    path = folder() / f"{name}.npz"
    if (stored := _read(path)) is not None:
        return stored
    # The lock only spares a second process the same work; the rename makes writing safe.
    lock = FileLock(folder() / f"{name[:3]}.lock")
    with suppress(OSError):
        lock.acquire()
    try:
        if (stored := _read(path)) is not None:
            return stored
        arrays = compute()
        with suppress(OSError), replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)
        if name[0] == "0" or sum(array.nbytes for array in arrays.values()) > _limit() / 500:
            trim()
        return arrays
    finally:
        lock.release()


def _read(path: Path) -> Arrays | None:
    """A zip file's checksums reveal a truncated or altered entry."""
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
    with suppress(OSError):
        os.utime(path)
    return arrays


def _limit() -> float:
    text = os.environ.get("OBSERVERZOO_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise InputError(f"OBSERVERZOO_CACHE_GB is {text!r}; give a number.") from None


def trim() -> None:
    """Delete the least recently used entries beyond the limit, and what killed writers left."""
    room = _limit()
    entries = []
    with suppress(OSError), os.scandir(folder()) as listing:
        for entry in listing:
            with suppress(OSError):
                entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    for used, size, path in sorted(entries, reverse=True):
        room -= size
        abandoned = path.endswith(".partial") and used < time.time() - 3600
        if abandoned or (room < 0 and path.endswith(".npz")):
            with suppress(OSError):
                Path(path).unlink()

"""Simulated arrays kept on disk, named by all that they depend on."""

import hashlib
import os
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from dask.base import tokenize
from filelock import FileLock

from observerzoo.errors import InputError
from observerzoo.files import cache_folder, replacing

type Arrays = dict[str, Any]

DEFAULT_GIGABYTES = 4.0
_PATIENCE_SECONDS, _ABANDONED_SECONDS = 300, 3600
# The code that stored arrays depend on. An observer's own function is part of each key.
_CODE = ("compiler/**/*.py", "likelihood/*.py", "inference/subject/*.py", "inference/pointwise.py")
_SOURCES = [path for code in _CODE for path in sorted(Path(__file__).parents[1].glob(code))]
_VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


def folder() -> Path:
    return cache_folder() / "simulations"


def cached(key: Any, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, or its stored result. A damaged or unwritable cache costs only time."""
    name = tokenize(_VERSION, key, ensure_deterministic=True)
    path = folder() / f"{name}.npz"
    if (stored := _read(path)) is not None:
        return stored
    with _turn(path.with_suffix(".lock")):
        if (stored := _read(path)) is not None:
            return stored
        arrays = compute()
        with (
            suppress(OSError),
            replacing(path, durable=False) as scratch,
            scratch.open("wb") as file,
        ):
            np.savez(file, **arrays)
        # Listing the folder is slow, so it is done about once for each 1% of the limit written.
        size, chance = sum(array.nbytes for array in arrays.values()), int(name[:6], 16) / 16**6
        if size > chance * _limit() / 100:
            trim()
        return arrays


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Wait for anyone who is computing the same entry, but not for ever: they may be suspended.

    This only saves work, as the rename makes writing safe. So the lock's file can be deleted too.
    """
    lock = FileLock(path, timeout=_PATIENCE_SECONDS)
    with suppress(OSError, NotImplementedError):
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):
            lock.release()
            path.unlink()


def _read(path: Path) -> Arrays | None:
    """None for a missing, truncated or altered entry, whichever of many errors that raises."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            # Only a member that is read to its end has its checksum tested.
            arrays = {
                name.removesuffix(".npy"): np.load(BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
            # No checksum covers the list of members, but the file's last record counts them.
            file.seek(-12, os.SEEK_END)
            if int.from_bytes(file.read(2), "little") != len(arrays):
                return None
    except Exception:
        return None
    with suppress(OSError):
        os.utime(path)
    return arrays


def _limit() -> float:
    text = os.environ.get("OBSERVERZOO_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = np.nan
    if not gigabytes >= 0:
        raise InputError(f"OBSERVERZOO_CACHE_GB is {text!r}; give a number, 0 or more.")
    return gigabytes * 1e9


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
        abandoned = path.endswith((".partial", ".lock")) and used < time.time() - _ABANDONED_SECONDS
        if abandoned or (room < 0 and path.endswith(".npz")):
            with suppress(OSError):
                Path(path).unlink()

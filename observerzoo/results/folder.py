"""A folder of results: `<NAME>.nc`, `mle/<NAME>.nc`, and the maximum-likelihood tables."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from observerzoo.errors import InputError
from observerzoo.files import write_csv
from observerzoo.results.fits import MaximumLikelihood, Result, holds, load, read_record
from observerzoo.results.netcdf import UnreadableError, read_tree

_TABLES = ("mle.csv", "mle_parameters.csv")
_HDF5 = b"\x89HDF\r\n\x1a\n"
_HOW = "Choose another folder, or replace it with --overwrite (overwrite=True)."


def result_path(folder: Path, name: str, method: str) -> Path:
    return (folder / "mle" if method == "mle" else folder) / f"{name}.nc"


def saved_paths(folder: Path, method: str) -> list[Path]:
    return sorted(result_path(folder, "*", method).parent.glob("[!.]*.nc"))


@contextmanager
def locked(folder: Path, *written: str) -> Iterator[None]:
    """One run at a time changes a folder. The lock ends with its process, however that ends.

    `written` are patterns of files that are written only under this lock. Any scratch copy of one
    is then from a run that was killed, and is deleted.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        for pattern in map(Path, written):
            for scratch in (folder / pattern.parent).glob(f".{pattern.name}.*.partial"):
                scratch.unlink(missing_ok=True)
        yield


def set_aside_if_damaged(path: Path) -> Path | None:
    """Rename a result that was cut short or corrupted since it was saved; return its new name."""
    with path.open("rb") as file:
        if not _HDF5.startswith(file.read(len(_HDF5))):
            return None
    try:
        read_tree(path)
    except UnreadableError:
        return path.replace(path.with_name(f"{path.name}.damaged"))
    return None


def is_finished(folder: Path, record: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether this very analysis is there. Refuses if it would displace or mix with another."""
    path = result_path(folder, record["observer"]["name"], record["method"])
    same = holds(path, record["analysis"])
    if same or overwrite:
        return same
    if path.exists():
        raise InputError(f"{path} holds a different analysis ({_difference(path, record)}). {_HOW}")
    if record["method"] == "mle":
        table = folder / "mle.csv"
        foreign = table.exists() and not path.parent.exists()
        if foreign or any(data != record["data"] for data, *_ in _maxima(folder)):
            raise InputError(f"{table} is about other data. {_HOW}")
    return False


def _difference(path: Path, record: Mapping[str, Any]) -> str:
    try:
        saved = read_record(path)
    except InputError:
        return "it cannot be read"
    names = {"data": "other data", "seed": "another seed", "priors": "other priors"}
    return next((text for key, text in names.items() if saved[key] != record[key]), "another model")


def store(folder: Path, result: Result, overwrite: bool) -> None:
    """Save a result, unless another run has just saved the same one."""
    path = result_path(folder, result.name, result.record["method"])
    with locked(folder, str(path.relative_to(folder)), *_TABLES):
        if not is_finished(folder, result.record, overwrite):
            result.save(path, overwrite=True)
        if isinstance(result, MaximumLikelihood):
            # Made afresh, so that neither the order of finishing nor any damage lives on in them.
            kept = [tables for data, *tables in _maxima(folder) if data == result.record["data"]]
            for name, parts in zip(_TABLES, zip(*kept, strict=True), strict=True):
                rows = pd.concat(parts).sort_values("model", key=natural_key, kind="stable")
                write_csv(rows, folder / name)


def _maxima(folder: Path) -> list[tuple[Any, ...]]:
    """The data's fingerprint and the two tables, of each saved maximum-likelihood fit."""
    stamped = [(path, path.stat()) for path in saved_paths(folder, "mle")]
    return [_maximum(path, (s.st_ino, s.st_size, s.st_mtime_ns)) for path, s in stamped]


@lru_cache(1024)
def _maximum(path: Path, stamp: tuple[int, ...]) -> tuple[Any, ...]:
    result = load(path)
    return result.record["data"], result.table, result.parameters


def natural_key(names: Any) -> Any:
    """Sorts VP2 before VP10."""
    return names.str.replace(r"\d+", lambda digits: digits[0].zfill(6), regex=True)


def load_folder(folder: str | Path, method: str = "nuts") -> dict[str, Any]:
    """Every result of one method in a folder, by model name."""
    results = {result.name: result for result in map(load, saved_paths(Path(folder), method))}
    return {
        name: results[name] for name in pd.Index(results, dtype=str).sort_values(key=natural_key)
    }

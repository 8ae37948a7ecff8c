"""A folder of results: `<NAME>.nc`, `mle/<NAME>.nc`, and the maximum-likelihood tables.

A folder holds one study. What a new fit outdates is moved into `outdated/`, and never deleted.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, overload

import pandas as pd
import xarray as xr
from filelock import FileLock

from observerzoo.errors import InputError, NotSavedError
from observerzoo.files import cache_folder, write_csv
from observerzoo.results.fits import Fit, MaximumLikelihood, Result, as_result, load
from observerzoo.results.matching import other_data
from observerzoo.results.netcdf import DamagedError, opened, read_tree

_TABLES = ("mle.csv", "mle_parameters.csv")
_DERIVED = {
    "comparison/ranking.csv": (
        *("comparison.csv", "report.html", "comparison/*.csv"),
        *("report/*.csv", "report/figures/*"),
    ),
    "chapter-4": ("chapter-4/*", "summary/*"),
}
"""What is made from all of a folder's fits, under a path which shows that it is ours."""
_SMALL_GROUPS = ("constant_data", "observed_data", "subjects", "estimates")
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


@dataclass(frozen=True)
class Folder:
    """Where a run saves its fits. `say` tells the user what was moved."""

    path: Path
    overwrite: bool
    say: Callable[[str], None]

    def prepare(self, planned: Iterable[Result]) -> dict[str, Path]:
        """The files of those analyses that are done, by name. They need only records and trials.

        A folder that cannot take the others is refused here, before any work.
        """
        done = {}
        with locked(self.path):
            for one in planned:
                path = self._place(one)
                if path.exists() and (moved := set_aside_if_damaged(path)):
                    self.say(f"{path} was damaged. It is kept as {moved.name}, and fitted again.")
                self._displaced_by(one)
                for candidate in (_rescue_path(one), path):
                    if _holds(candidate, one):
                        done[one.name] = candidate
                if done.get(one.name) != path:
                    _require_writable(path.parent if path.parent.exists() else self.path)
        return done

    def store(self, result: Result) -> None:
        """Save a result. If that fails it is kept in the cache, where the next run finds it."""
        rescue = _rescue_path(result)
        try:
            self._store(result)
        except (OSError, InputError) as error:
            with suppress(OSError):
                result.save(rescue, overwrite=True)
            raise NotSavedError(result, rescue if rescue.is_file() else None, error) from error
        rescue.unlink(missing_ok=True)

    def _store(self, result: Result) -> None:
        path = self._place(result)
        with locked(self.path, str(path.relative_to(self.path)), *_TABLES):
            displaced = self._displaced_by(result)
            # Another run may have just saved the same one.
            if displaced or not _holds(path, result):
                self._move_out([*displaced, *self._derived()])
                result.save(path, overwrite=True)
            if isinstance(result, MaximumLikelihood) or displaced:
                self._write_tables()

    def _place(self, result: Result) -> Path:
        return result_path(self.path, result.name, result.record["method"])

    def _displaced_by(self, new: Result) -> list[Path]:
        """The files that cannot stay beside a result. Without `overwrite`, any is an error."""
        target, table, conflicts = self._place(new), self.path / _TABLES[0], {}
        for path in saved_paths(self.path, "nuts") + saved_paths(self.path, "mle"):
            saved = _outline(path)
            if path == target:
                if how := saved.differs_from(new) if saved else "it cannot be read":
                    conflicts[path] = f"holds a different analysis ({how})"
            elif saved and (how := other_data(saved.trials, new.trials)):
                conflicts[path] = f"is a fit of {how}, and a folder holds one study"
            elif saved and saved.name == new.name and saved.likelihood != new.likelihood:
                conflicts[path] = "is another model of the same name"
        if new.record["method"] == "mle" and table.exists() and not target.parent.exists():
            conflicts[table] = "was not made from fits in this folder"
        if conflicts and not self.overwrite:
            path = target if target in conflicts else next(iter(conflicts))
            raise InputError(f"{path} {conflicts[path]}. {_HOW}")
        return list(conflicts)

    def _derived(self) -> list[Path]:
        patterns = [p for sign, own in _DERIVED.items() if (self.path / sign).exists() for p in own]
        return [path for pattern in patterns for path in self.path.glob(pattern) if path.is_file()]

    def _move_out(self, paths: list[Path]) -> None:
        """Into `outdated/`, where each replaces the last of its name."""
        names = [path.relative_to(self.path) for path in paths]
        for name in names:
            (moved := self.path / "outdated" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).replace(moved)
            for parent in name.parents[:-1]:
                with suppress(OSError):  # It is not yet empty.
                    (self.path / parent).rmdir()
        if names:
            shown = dict.fromkeys(str(n) if n.suffix == ".nc" else n.parts[0] for n in names)
            self.say(f"Moved into {self.path / 'outdated'}: {', '.join(shown)}.")

    def _write_tables(self) -> None:
        """Made afresh, so that neither the order of finishing nor any damage lives on in them."""
        saved = map(_outline, saved_paths(self.path, "mle"))
        maxima = [
            (one.table, one.parameters) for one in saved if isinstance(one, MaximumLikelihood)
        ]
        if not maxima:
            self._move_out([path for name in _TABLES if (path := self.path / name).exists()])
        for name, parts in zip(_TABLES, zip(*maxima, strict=True), strict=False):
            rows = pd.concat(parts).sort_values("model", key=natural_key, kind="stable")
            write_csv(rows, self.path / name)


def set_aside_if_damaged(path: Path) -> Path | None:
    """Rename a result that was cut short or corrupted since it was saved; return its new name."""
    try:
        read_tree(path)
    except DamagedError:
        return path.replace(path.with_name(f"{path.name}.damaged"))
    except InputError:
        pass
    return None


def _require_writable(folder: Path) -> None:
    try:
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Nothing can be saved in {folder} ({error.strerror}). Choose another folder."
        ) from error


def _rescue_path(result: Result) -> Path:
    return cache_folder() / "unsaved" / f"{result.name}-{result.record['analysis'][:16]}.nc"


def _holds(path: Path, result: Result) -> bool:
    saved = _outline(path)
    return saved is not None and not saved.differs_from(result)


def _outline(path: Path) -> Result | None:
    """A saved result without its draws; None if there is no such result."""
    if not path.is_file():
        return None
    status = path.stat()
    return _read_outline(path.resolve(), (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(64)
def _read_outline(path: Path, stamp: tuple[int, ...]) -> Result | None:
    with suppress(InputError), opened(path) as tree:
        groups = {name: tree[name].to_dataset().load() for name in _SMALL_GROUPS if name in tree}
        return as_result(xr.DataTree.from_dict(groups | {"/": tree.to_dataset()}))
    return None


def natural_key[Names: (pd.Series, pd.Index)](names: Names) -> Names:
    """Sorts VP2 before VP10."""
    return names.str.replace(r"\d+", lambda digits: digits[0].zfill(6), regex=True)


@overload
def load_folder(folder: str | Path, method: Literal["nuts"] = ...) -> dict[str, Fit]: ...
@overload
def load_folder(folder: str | Path, method: Literal["mle"]) -> dict[str, MaximumLikelihood]: ...
def load_folder(
    folder: str | Path, method: Literal["nuts", "mle"] = "nuts"
) -> dict[str, Fit] | dict[str, MaximumLikelihood]:
    """Every result of one method in a folder, by model name.

    Parameters
    ----------
    folder
        What `fit --out` or `fit_all(out=...)` wrote.
    method
        "nuts" for the hierarchical fits, or "mle" for the maximum-likelihood ones.

    Examples
    --------
    >>> load_folder("results")["VP4"].summary()  # doctest: +SKIP
    """
    results = {result.name: result for result in map(load, saved_paths(Path(folder), method))}
    return {
        name: results[name] for name in pd.Index(results, dtype=str).sort_values(key=natural_key)
    }

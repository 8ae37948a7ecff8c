"""A folder of results: `<NAME>.nc`, `mle/<NAME>.nc`, and the maximum-likelihood tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from observerzoo.errors import InputError
from observerzoo.files import unprotect, write_csv
from observerzoo.inference.results import MaximumLikelihood, Result, holds, load, read_record


def result_path(folder: Path, name: str, method: str) -> Path:
    return (folder / "mle" if method == "mle" else folder) / f"{name}.nc"


def saved_paths(folder: Path, method: str) -> list[Path]:
    return sorted(result_path(folder, "*", method).parent.glob("[!.]*.nc"))


def is_finished(folder: Path, record: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether this very analysis is there. Refuses if it would displace or mix with another."""
    path = result_path(folder, record["observer"]["name"], record["method"])
    if overwrite:
        return False
    if path.exists() and not holds(path, record["analysis"]):
        raise InputError(
            f"{path} holds a different analysis ({_difference(path, record)}). "
            "Choose another folder, or replace it with --overwrite (overwrite=True)."
        )
    for other in saved_paths(folder, "mle") if record["method"] == "mle" else ():
        if read_record(other)["data"] != record["data"]:
            raise InputError(f"{folder / 'mle.csv'} is about other data. Choose another folder.")
    return path.exists()


def _difference(path: Path, record: Mapping[str, Any]) -> str:
    try:
        saved = read_record(path)
    except InputError:
        return "it cannot be read"
    names = {"data": "other data", "seed": "another seed", "priors": "other priors"}
    return next((text for key, text in names.items() if saved[key] != record[key]), "another model")


def store(folder: Path, result: Result, overwrite: bool) -> None:
    """Save a result, unless another run has just saved the same one."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not is_finished(folder, result.record, overwrite):
            result.save(result_path(folder, result.name, result.record["method"]), overwrite=True)
        if isinstance(result, MaximumLikelihood):
            _update(folder / "mle.csv", result.table)
            _update(folder / "mle_parameters.csv", result.parameters)


def _update(path: Path, rows: pd.DataFrame) -> None:
    """Put one model's rows in a table, leaving the other models' as they are written."""
    if path.exists():
        earlier = pd.read_csv(path, dtype=str, keep_default_na=False).map(unprotect)
        others = earlier[earlier["model"] != rows["model"].iloc[0]]
        rows = pd.concat([others, rows]).sort_values("model", key=natural_key, kind="stable")
    write_csv(rows, path)


def natural_key(names: Any) -> Any:
    """Sorts VP2 before VP10."""
    return names.str.replace(r"\d+", lambda digits: digits[0].zfill(6), regex=True)


def load_folder(folder: str | Path, method: str = "nuts") -> dict[str, Any]:
    """Every result of one method in a folder, by model name."""
    results = {result.name: result for result in map(load, saved_paths(Path(folder), method))}
    return {
        name: results[name] for name in pd.Index(results, dtype=str).sort_values(key=natural_key)
    }

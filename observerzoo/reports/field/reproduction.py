"""Fit the studies of the field, and keep how long each fit took."""

import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from observerzoo.data.messages import listing
from observerzoo.errors import InputError
from observerzoo.files import write_csv
from observerzoo.inference.fitting import METHODS, fit
from observerzoo.models.zoo import observer
from observerzoo.parallel.workers import Workers
from observerzoo.reports.field.pages import TIMES, write_index, write_study
from observerzoo.reports.field.studies import STUDIES
from observerzoo.results.folder import result_path


def reproduce_field(
    data: Path,
    out: Path,
    *,
    studies: Sequence[str] = (),
    parts: Sequence[str] = (),
    models: Sequence[str] = (),
    methods: Sequence[str] = ("mle", "nuts"),
    overwrite: bool = False,
    scheduler: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Path:
    """Fit into `out/fits`, write a page for each study into `out/summary`, and return their index.

    `studies`, `parts` and `models` choose what is fitted; empty ones choose all. Finished fits are
    kept, and a page tells of all that its folder holds.
    """
    models = [observer(name).name for name in models]
    _require_known("study", studies, list(STUDIES))
    _require_known("method", methods, METHODS)
    chosen = [STUDIES[name] for name in studies or STUDIES]
    _require_known("part", parts, [part for study in chosen for part in study.parts])
    plan = {
        study.name: jobs
        for study in chosen
        if (
            jobs := [
                (part, model)
                for part, model in product(study.parts, study.family.OBSERVERS)
                if part in (parts or [part]) and model.name in (models or [model.name])
            ]
        )
    }
    _require_known("model", models, [model.name for jobs in plan.values() for _, model in jobs])
    for name in plan:
        for suffix in ("", STUDIES[name].fits):
            STUDIES[name].path(data, suffix)
    say = Workers(cores=cores, progress=progress).say
    for name, jobs in plan.items():
        study = STUDIES[name]
        for part, model in jobs:
            trials, folder = study.trials(data, part, model), out / "fits" / name / part
            for method in methods:
                say(f"{name}, {part}: {model.name} by {method}")
                path = result_path(folder, model.name, method)
                before, start, cpu = _stamp(path), time.monotonic(), time.process_time()
                fit(
                    trials,
                    model,
                    method=method,
                    out=folder,
                    overwrite=overwrite,
                    scheduler=scheduler,
                    cores=cores,
                    progress=progress,
                )
                if _stamp(path) != before:
                    taken = {"seconds": time.monotonic() - start}
                    taken["cpu_seconds"] = time.process_time() - cpu
                    _keep_time(folder / TIMES, {"model": model.name, "method": method, **taken})
        write_study(study, data, out / "fits" / name, out / "summary" / name)
    return write_index(out / "summary")


def _require_known(noun: str, given: Sequence[str], known: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise InputError(
            f"There is no {noun} {unknown[0]!r} here. Choose from {listing(known, 30)}."
        )


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _keep_time(path: Path, row: dict[str, object]) -> None:
    rows = pd.concat([*([pd.read_csv(path)] if path.exists() else []), pd.DataFrame([row])])
    write_csv(rows.drop_duplicates(["model", "method"], keep="last").round(1), path)

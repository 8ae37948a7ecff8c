"""Fit one observer or many."""

import time
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from observerzoo.data import read_trials
from observerzoo.data.trials import Trials
from observerzoo.errors import FitFailure, InputError
from observerzoo.inference.assembly import fit_hierarchy, fit_subjects
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.zoo import observer, observers
from observerzoo.parallel.workers import Workers
from observerzoo.results.fits import Result, load
from observerzoo.results.folder import Folder
from observerzoo.results.record import describe_analysis
from observerzoo.results.tree import result_tree

METHODS = {"nuts": fit_hierarchy, "mle": fit_subjects}


def fit(trials: Trials, model: str | Observer, **options: Any) -> Any:
    """One observer's `Fit`, or its `MaximumLikelihood`. The options are those of `fit_all`."""
    try:
        (result,) = fit_all(trials, [observer(model)], **options).values()
    except FitFailure as failure:
        raise next(iter(failure.errors.values())) from None
    return result


def fit_all(
    trials: Trials,
    models: str | Observer | Iterable[str | Observer] = "all",
    *,
    method: str = "nuts",
    as_published: bool = False,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Results by model name. `method` is "nuts" (hierarchical) or "mle" (subject by subject).

    `as_published` fits the models as their papers have them: the 20 with a lapse of 0.001.

    With `out`, each result is saved as it finishes, and one that is already there is not fitted
    again. If some fail, the rest are finished and saved before `FitFailure` names them.
    """
    if method not in METHODS:
        raise InputError(f"The method is {method!r}; use {' or '.join(METHODS)}.")
    trials = read_trials(trials)
    if "response" not in trials.table or trials.table["response"].isna().any():
        raise InputError("Fitting needs a response on every trial. Read the data with read_trials.")
    chosen = observers(models, as_published=as_published)
    layouts = {one.name: Layout.of(one, trials) for one in chosen}
    records = {name: describe_analysis(one, trials, method, seed) for name, one in layouts.items()}
    workers = Workers(scheduler, cores, progress)
    folder = None if out is None else Folder(Path(out), overwrite, workers.say)
    planned = (Result(result_tree(layouts[name], trials, records[name], {})) for name in layouts)
    done = folder.prepare(planned) if folder else {}
    turn = count(1)

    def job(name: str) -> Any:
        verdict, start = "failed", time.monotonic()
        try:
            if name in done:
                result = load(done[name], layouts[name].observer.rule)
            else:
                result = METHODS[method](layouts[name], trials, seed, workers)
            if folder:
                folder.store(result)
            seconds = time.monotonic() - start
            verdict = "already fitted" if name in done else f"fitted in {seconds:.0f} s"
            return result
        finally:
            workers.say(f"[{next(turn)}/{len(layouts)}] {name}: {verdict}")

    with workers:
        if left := [name for name in layouts if name not in done]:
            workers.say(f"Fitting {left[0] if len(left) == 1 else f'{len(left)} models'} ...")
        outcomes = dict(zip(layouts, workers.each(job, layouts), strict=True))
    errors = {name: x for name, x in outcomes.items() if isinstance(x, BaseException)}
    if errors:
        raise FitFailure(errors, {name: x for name, x in outcomes.items() if name not in errors})
    return outcomes

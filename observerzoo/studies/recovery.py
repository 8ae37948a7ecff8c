"""Simulate studies, fit them, and see whether the truth comes back."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product, repeat
from pathlib import Path
from typing import Any

import numpy as np

from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import FitFailure, InputError
from observerzoo.experiment.design import require_count
from observerzoo.models.designs import trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.zoo import observers
from observerzoo.parallel.workers import Workers
from observerzoo.results.record import describe_analysis
from observerzoo.studies.recovery_designs import designs
from observerzoo.studies.recovery_folder import RecoveryFolder
from observerzoo.studies.recovery_results import FORMAT, Recovery
from observerzoo.studies.recovery_study import analyse, simulate_study
from observerzoo.studies.recovery_truths import read_source

MAX_STUDIES, MAX_FITS = 5_000, 100_000
_METHODS = {"nuts": ("nuts",), "mle": ("mle",), "both": ("nuts", "mle")}
_DEFAULTS = {
    "parameters": {"studies": 20, "method": "nuts", "parameters": "prior"},
    "models": {"studies": 20, "method": "both", "parameters": "typical"},
    "calibration": {"studies": 100, "method": "nuts", "parameters": "prior"},
}


@dataclass(frozen=True, eq=False)
class _Model:
    """An observer on one design: as it is fitted, and as it is simulated. Each has its hash."""

    stimuli: Trials
    fitted: Layout
    simulated: Layout
    source: Any
    fit_hash: str
    truth_hash: str


@dataclass(frozen=True, eq=False)
class _Task:
    model: _Model
    truth: _Model
    labels: dict[str, Any]
    key: str

    def __str__(self) -> str:
        form = "{model} on study {study} of {true_model} ({subjects} subjects, {trials} trials)"
        return form.format(**self.labels)


def recover(
    models: str | Observer | Iterable[str | Observer],
    like: Trials | Source | None = None,
    *,
    kind: str | None = None,
    studies: int | None = None,
    subjects: int | Sequence[int] | None = None,
    trials: int | Sequence[int] | None = None,
    parameters: Any = None,
    method: str | None = None,
    simulate_with: Mapping[str, Any] | None = None,
    quick: bool = False,
    as_published: bool = False,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    cores: int | None = None,
    progress: bool = True,
    **design: Any,
) -> Recovery:
    """Simulate studies from each model, fit them, and compare the results with the truth.

    Parameters
    ----------
    models
        Observers or their names.
    like
        A trials table whose stimuli are used; by default, the first model's design.
    kind
        "parameters" (the default for one model), "models" (for several) or "calibration".
    studies
        How many from each model: 20, or 100 for calibration.
    subjects, trials
        The size of a study, with trials for each subject and condition. Several values plan an
        experiment: every combination is run.
    parameters
        The source of true values: "prior", "typical", a parameters table, or fits.
    method
        "nuts", "mle" or "both".
    simulate_with
        Fixed values, such as {"lapse": 0.2}, that the subjects have and the fits do not know of.
    quick
        Keep each fit's first attempt, where `fit` would go on to longer chains or more simulation.
    as_published, seed, overwrite, scheduler, cores, progress
        As for `fit`.
    out
        A folder in which each fit is saved as it finishes, and is not made again. If some fail, the
        rest are finished and saved before `FitFailure` names them.
    **design
        Without `like`, for search: any keyword of `make_design`.

    Examples
    --------
    >>> import observerzoo as oz
    >>> size = {"studies": 2, "subjects": 3, "trials": 200}
    >>> len(oz.recover("signal_detection", method="mle", progress=False, **size).estimates)
    12
    """
    chosen = observers(models, as_published=as_published)
    kind = kind or ("models" if len(chosen) > 1 else "parameters")
    if kind not in _DEFAULTS:
        raise InputError(f"The kind is {kind!r}; use {', '.join(_DEFAULTS)}.")
    given = {"studies": studies, "method": method, "parameters": parameters}
    asked: dict[str, Any] = _DEFAULTS[kind] | {k: v for k, v in given.items() if v is not None}
    _check(kind, len(chosen), np.asarray(subjects).size * np.asarray(trials).size, **asked)
    wrong = dict(simulate_with or {})
    fitting = {"kind": kind, "methods": _METHODS[asked["method"]], "quick": quick}
    grid = [
        [_prepare(one, stimuli, asked["parameters"], wrong, seed) for one in chosen]
        for stimuli in designs(chosen[0], like, subjects, trials, seed, design)
    ]
    tasks = [
        _task(model, truth, index, fitting)
        for row in grid
        for model in row
        for index, truth in product(range(asked["studies"]), row if kind == "models" else [model])
    ]
    source = grid[0][0].source
    record = {
        "format": FORMAT,
        **fitting,
        "models": [one.name for one in chosen],
        "studies": asked["studies"],
        "truths": source if isinstance(source, str) else "given",
        "stimuli": "drawn" if like is None else "given",
        "simulate_with": wrong,
        "seed": seed,
        "analysis": _hash(sorted(t.key for t in tasks if t.labels["study"] == 1)),
    }
    folder = RecoveryFolder(out, record, overwrite)
    with Workers(scheduler, cores, progress) as workers:
        fits = _run(tasks, record, folder, workers)
    recovery = Recovery.of(record, fits)
    folder.finish(recovery)
    return recovery


def _check(kind: str, models: int, sizes: int, studies: int, method: str, parameters: Any) -> None:
    require_count("studies", studies)
    if method not in _METHODS:
        raise InputError(f"The method is {method!r}; use {', '.join(_METHODS)}.")
    if models < 1 + (kind == "models"):
        raise InputError("Name a model with --model, and at least two for model recovery.")
    from_prior = isinstance(parameters, str) and parameters == "prior"
    if kind == "calibration" and not (from_prior and method == "nuts" and models == sizes == 1):
        raise InputError(
            "Calibration takes one model and one size of study, draws its true values from the "
            "prior, and fits by NUTS. Leave out --parameters and --method."
        )
    fits = studies * sizes * models ** (1 + (kind == "models"))
    if studies > MAX_STUDIES or fits > MAX_FITS:
        raise InputError(
            f"That is {studies:,} studies a model and {fits:,} fits; the limits are "
            f"{MAX_STUDIES:,} and {MAX_FITS:,}. Ask for fewer studies, models or sizes."
        )


def _prepare(
    observer: Observer, stimuli: Trials, parameters: Any, wrong: dict[str, Any], seed: int
) -> _Model:
    # A lapse that the fits are not to know of cannot be free, as it is by default.
    neutral = {name: p.neutral for name, p in observer.parameters.items() if p.neutral is not None}
    held: dict[str, Any] = {k: neutral[k] for k in (wrong.keys() & neutral) - set(observer.chosen)}
    observer = observer.variant(**held)
    stimuli = trials_for(observer, stimuli, require_response=False)
    fitted = Layout.of(observer, stimuli)
    simulated = Layout.of(observer.variant(**wrong), stimuli) if wrong else fitted
    if simulated.free_values != fitted.free_values:
        raise InputError(
            f"--simulate-with gives other numbers to parameters that {observer.name} holds fixed. "
            f"Its free ones are {', '.join(fitted.free)}."
        )
    source = read_source(fitted, stimuli, parameters)
    analysis = describe_analysis(fitted, stimuli, "nuts", seed)["analysis"]
    truth = _hash([analysis, wrong, np.asarray(source).tolist()])
    return _Model(stimuli, fitted, simulated, source, analysis, truth)


def _task(model: _Model, truth: _Model, index: int, fitting: dict[str, Any]) -> _Task:
    subjects, conditions = len(model.stimuli.subjects), len(model.stimuli.conditions)
    labels = {
        "subjects": subjects,
        "trials": round(len(model.stimuli) / subjects / conditions),
        "true_model": truth.fitted.observer.name,
        "study": index + 1,
        "model": model.fitted.observer.name,
    }
    key = _hash([FORMAT, model.fit_hash, truth.truth_hash, index, fitting])
    return _Task(model, truth, labels, key)


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:24]


def _fit(task: _Task, record: Mapping[str, Any]) -> dict[str, Any]:
    truth, index = task.truth, task.labels["study"] - 1
    study = simulate_study(truth.simulated, truth.stimuli, truth.source, index, record["seed"])
    # Each model reads the table for its own needs.
    study = replace(study, trials=trials_for(task.model.fitted.observer, study.trials))
    return analyse(study, task.model.fitted, record["kind"], record["methods"], record["quick"])


def _run(
    every: list[_Task], record: dict[str, Any], folder: RecoveryFolder, workers: Workers
) -> list[dict[str, Any]]:
    """Every task's fit, in order."""
    done = {task.key: fit for task in every if (fit := folder.read(task.key))}
    errors: dict[str, BaseException] = {}
    workers.say(f"{len(every):,} fits, of which {len(done):,} are already finished.")
    left = [task for task in every if task.key not in done]
    for i, outcome in workers.outcomes("fitting studies", _fit, left, repeat(record)):
        if isinstance(outcome, Exception):
            errors[str(left[i])] = outcome
            workers.say(f"{left[i]} failed: {outcome}")
        else:
            done[left[i].key] = folder.write(left[i].key, {"labels": left[i].labels, **outcome})
    if errors:
        raise FitFailure(errors, {str(task): done[task.key] for task in every if task.key in done})
    return [done[task.key] for task in every]

"""Fit one observer or many."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import FitFailure, InputError
from observerzoo.inference.maximum_fit import fit_subjects
from observerzoo.inference.settings import Settings
from observerzoo.models.designs import Where, trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.signal_detection import with_measurable_d_prime
from observerzoo.models.zoo import observers
from observerzoo.parallel.workers import Workers
from observerzoo.results.fits import Result, load, result_name
from observerzoo.results.folder import Folder
from observerzoo.results.record import Record, describe_analysis
from observerzoo.results.tree import result_tree

if TYPE_CHECKING:
    import pymc as pm

    from observerzoo.inference.hierarchy.model import Hierarchy

METHODS = ("nuts", "mle")


@dataclass(frozen=True, eq=False)
class Analysis:
    """One model's fit, as planned. `hierarchy` is that of a PyMC model which the user gave."""

    layout: Layout
    trials: Trials
    settings: Settings
    record: Record
    hierarchy: Hierarchy | None = None

    @classmethod
    def of(
        cls, observer: Observer, trials: Trials, method: str, seed: int, settings: Settings
    ) -> Analysis:
        layout = Layout.of(with_measurable_d_prime(observer, trials), trials)
        record = describe_analysis(layout, trials, method, seed, {"settings": asdict(settings)})
        return cls(layout, trials, settings, record)

    def run(self, workers: Workers) -> Result:
        if self.record["method"] == "mle":
            return fit_subjects(self.layout, self.trials, self.record, self.settings, workers)
        # Only now, as PyMC takes seconds to import.
        from observerzoo.inference.hierarchical_fit import fit_hierarchy
        from observerzoo.inference.hierarchy.model import built_in

        hierarchy = self.hierarchy or built_in(self.layout, self.trials)
        return fit_hierarchy(hierarchy, self.record, self.settings, workers)


def fit(
    trials: Trials | Source,
    model: str | Observer | pm.Model,
    *,
    method: str = "nuts",
    as_published: bool = False,
    where: Where = None,
    seed: int = 0,
    draws: int | None = None,
    tune: int = Settings.tune,
    chains: int = Settings.chains,
    target_accept: float | None = None,
    name: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Any:
    """Fit one model to a study.

    Parameters
    ----------
    trials
        A DataFrame, a path, or what `read_trials` gave.
    model
        An observer, its name, or a PyMC model in which `observe` was called.
    method
        "nuts" samples a hierarchical posterior. "mle" finds each subject's maximum likelihood.
    as_published
        Fit a model of the zoo as its paper has it: the dissertation's 20 with a lapse of 0.001.
    where
        Keep only the rows with these values, such as `{"subject": [1, 2]}`.
    seed
        The same seed gives the same result on one type of CPU.
    draws, tune, chains, target_accept
        As in PyMC. Unless they are given, `draws` starts at 750 and `target_accept` at 0.8, and
        both rise while the chains have not converged.
    name
        Of the result and its file. For a PyMC model, the default is the observer's with "-own".
    out, overwrite
        A folder to save the result in. One that is there already is loaded, and not fitted again.
        A different analysis of that name is an error, unless `overwrite`.
    scheduler, cores
        The address of a Dask scheduler, or else how many local cores to use.
    progress
        Show progress on standard error.

    Returns
    -------
    Fit or MaximumLikelihood

    Examples
    --------
    >>> import observerzoo as oz
    >>> trials = oz.simulate("EP1", subjects=2, trials=50)
    >>> oz.fit(trials, "EP1", method="mle", progress=False).table["n_trials"].tolist()
    [200, 200]
    """
    settings = _settings(method, draws, tune, chains, target_accept)
    if isinstance(model, str | Observer):
        chosen = observers([model], as_published=as_published)
        if len(chosen) != 1:
            raise InputError(f"{model} is {len(chosen)} models. Fit them with fit_all.")
        observer = chosen[0].variant(name) if name else chosen[0]
        analysis = Analysis.of(observer, _read(observer, trials, where), method, seed, settings)
    elif method == "mle" or as_published:
        raise InputError('A PyMC model is fitted as it is, with method="nuts".')
    else:
        analysis = _of_pymc_model(model, trials, where, name, seed, settings)
    try:
        (result,) = _run([analysis], out, overwrite, Workers(scheduler, cores, progress)).values()
    except FitFailure as failure:
        raise next(iter(failure.errors.values())) from None
    return result


def fit_all(
    trials: Trials | Source,
    models: str | Observer | Iterable[str | Observer] = "all",
    *,
    method: str = "nuts",
    as_published: bool = False,
    where: Where = None,
    seed: int = 0,
    draws: int | None = None,
    tune: int = Settings.tune,
    chains: int = Settings.chains,
    target_accept: float | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Fit several observers, by default the dissertation's 20. The keywords are those of `fit`.

    With `out`, each result is saved as it finishes. If some fail, the rest are finished and saved
    before `FitFailure` names them.

    Returns
    -------
    dict
        Results by the model's name.

    Examples
    --------
    >>> fits = oz.fit_all(trials, ["EP1", "VP1"], out="results")  # doctest: +SKIP
    """
    settings = _settings(method, draws, tune, chains, target_accept)
    chosen, read = observers(models, as_published=as_published), dict[str, Trials]()
    for one in chosen:
        if repr(one.needs) not in read:
            read[repr(one.needs)] = _read(one, trials, where)
    analyses = [Analysis.of(one, read[repr(one.needs)], method, seed, settings) for one in chosen]
    return _run(analyses, out, overwrite, Workers(scheduler, cores, progress))


def _settings(
    method: str, draws: int | None, tune: int, chains: int, target_accept: float | None
) -> Settings:
    if method not in METHODS:
        raise InputError(f"The method is {method!r}; use {' or '.join(METHODS)}.")
    return Settings(draws, tune, chains, target_accept) if method == "nuts" else Settings()


def _read(observer: Observer, source: Trials | Source, where: Where) -> Trials:
    trials = trials_for(observer, source, where=where)
    if "response" not in trials.table or trials.table["response"].isna().any():
        raise InputError("Fitting needs a response on every trial. Read the data with read_trials.")
    return trials


def _of_pymc_model(
    model: pm.Model,
    source: Trials | Source,
    where: Where,
    name: str | None,
    seed: int,
    settings: Settings,
) -> Analysis:
    from observerzoo.inference.hierarchy.own import describe_model, hierarchy_of, is_own

    hierarchy = hierarchy_of(model)
    layout, trials, observer = hierarchy.layout, hierarchy.trials, hierarchy.layout.observer
    if trials.matching(_read(observer, source, where)) is None:
        raise InputError("These are not the trials that were given to observe. Pass the same ones.")
    if not is_own(hierarchy):
        return Analysis.of(observer.variant(name), trials, "nuts", seed, settings)
    # As an observer's name, it is checked for use as a file's.
    extra: Record = {"name": observer.variant(name or f"{observer.name}-own").name}
    extra |= describe_model(hierarchy) | {"settings": asdict(settings)}
    record = describe_analysis(layout, trials, "nuts", seed, extra)
    return Analysis(layout, trials, settings, record, hierarchy)


def _run(
    analyses: Sequence[Analysis], out: str | Path | None, overwrite: bool, workers: Workers
) -> dict[str, Any]:
    named = {result_name(one.record): one for one in analyses}
    folder = None if out is None else Folder(Path(out), overwrite, workers.say)
    planned = (Result(result_tree(one.layout, one.trials, one.record, {})) for one in analyses)
    done, turn = folder.prepare(planned) if folder else {}, count(1)

    def job(name: str) -> Result:
        verdict, start, analysis = "failed", time.monotonic(), named[name]
        try:
            rule = analysis.layout.observer.rule
            result = load(done[name], rule) if name in done else analysis.run(workers)
            if folder:
                folder.store(result)
            seconds = time.monotonic() - start
            verdict = "already fitted" if name in done else f"fitted in {seconds:.0f} s"
            return result
        finally:
            workers.say(f"[{next(turn)}/{len(named)}] {name}: {verdict}")

    with workers:
        if left := [name for name in named if name not in done]:
            workers.say(f"Fitting {left[0] if len(left) == 1 else f'{len(left)} models'} ...")
        outcomes = dict(zip(named, workers.each(job, named), strict=True))
    errors = {name: x for name, x in outcomes.items() if isinstance(x, BaseException)}
    if errors:
        raise FitFailure(errors, {name: x for name, x in outcomes.items() if name not in errors})
    return outcomes

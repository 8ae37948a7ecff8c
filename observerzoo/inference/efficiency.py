"""Statistical efficiency: (d′ of a subject / d′ of the ideal observer)², with its posterior."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.errors import InputError
from observerzoo.models.layout import Layout
from observerzoo.models.performance.grid import FACTS, with_truths
from observerzoo.models.performance.ideal import ideal_observer, ideal_point
from observerzoo.models.performance.rates import rates, rounded_draws
from observerzoo.models.signal_detection import sensitivity
from observerzoo.parallel.workers import Workers
from observerzoo.results.fits import Fit

type Array = NDArray[np.float64]

DRAWS = 1 << 14
MEAN = "(mean)"
_POINTS = {False: 200, True: 2000}
"""Posterior draws, by whether the observer is exact."""
_MOST_KINDS = 12


def efficiency(
    fit: Fit, *, draws: int = DRAWS, seed: int = 0, progress: bool = True
) -> pd.DataFrame:
    """A row for each subject and condition, then the mean over subjects in each condition.

    d′ is z(hits) − z(false alarms), as the fitted observer would have them over endless trials.
    The ideal observer of photons counts them all. That of search has the subject's measurement
    noise, since without any it would be perfect. Both know the stimuli's true statistics and
    have a prior of 0.5.

    Parameters
    ----------
    fit
        A hierarchical fit of search or photon counting.
    draws, seed
        Of the simulated displays. `mcse` is the error that they add to `efficiency`.
    progress
        Show progress on standard error.

    Examples
    --------
    >>> oz.efficiency(oz.load("results/VP9.nc"))  # doctest: +SKIP
    """
    if not isinstance(fit, Fit):
        raise InputError("Efficiency needs a posterior. Fit with --method nuts, the default.")
    layout, trials = fit.layout, fit.trials
    if layout.slopes:
        raise InputError("Efficiency needs a fit without slopes, whose subjects do not change.")
    ideal = ideal_observer(fit.observer)
    posterior = fit.thinned(_POINTS[ideal.rule.exact])
    facts = trials.table.assign(set_size=trials.set_size).filter(list(FACTS))
    cells = trials.table.groupby(["subject", "condition"]).indices
    names = [(s, c) for s in trials.subjects for c in trials.conditions if (s, c) in cells]
    kinds = [facts.iloc[cells[name]].value_counts(normalize=True, sort=False) for name in names]
    if not ideal.rule.exact and max(map(len, kinds)) > _MOST_KINDS:
        raise InputError(
            f"Efficiency allows {_MOST_KINDS} kinds of display ({', '.join(facts)}) in a "
            "condition. Split the conditions."
        )
    values = [
        layout.values(np.zeros(len(layout.free_values)), condition)
        | {name: own[name].to_numpy() for name in layout.estimated}
        for subject, condition in names
        for own in [posterior.sel(subject=subject, condition=condition)]
    ]
    streams = [(rounded_draws(draws), (name, seed)) for name in names]
    with Workers(progress=progress) as workers:
        found = workers.map("efficiency", _rates, repeat(layout), values, kinds, streams)
    parts = {name: _summaries(said) for name, said in zip(names, found, strict=True)}
    for condition in trials.conditions if len(trials.subjects) > 1 else ():
        own = [parts[name] for name in names if name[1] == condition]
        draws_of, errors = zip(*own, strict=True)
        parts[MEAN, condition] = np.mean(draws_of, 0), float(np.linalg.norm(errors)) / len(own)
    columns = ["subject", "condition", "d_prime", "ideal_d_prime", "efficiency", "2.5%", "97.5%"]
    rows = [
        [*name, *sampled.mean(1), *np.quantile(sampled[2], [0.025, 0.975]), error]
        for name, (sampled, error) in parts.items()
    ]
    return pd.DataFrame(rows, columns=[*columns, "mcse"])


def _rates(
    layout: Layout, values: Mapping[str, Any], kinds: pd.Series, stream: tuple[int, Any]
) -> Array:
    """As [(subject, ideal), point, replicate, (false alarms, hits)], over the mix of trials."""
    own = pd.DataFrame(values).to_dict("records")
    pairs = (layout.observer, own), (ideal_observer(layout.observer), list(map(ideal_point, own)))
    total: Any = 0.0
    for kind, share in kinds.items():
        facts = dict(zip(kinds.index.names, kind, strict=True))
        said = [
            rates(who, [with_truths(who, facts | p, layout.rho_values) for p in points], *stream)
            for who, points in pairs
        ]
        total = total + share * np.array(said)
    return total


def _summaries(said: Array) -> tuple[Array, float]:
    """The two d′ and the efficiency at each point, and the jackknife error of its mean."""

    def measures(mean: Array) -> Array:
        with np.errstate(invalid="ignore"):
            d_prime = sensitivity(mean[..., 1], mean[..., 0])
            return np.array([*d_prime, (d_prime[0] / d_prime[1]) ** 2])

    count = said.shape[2]
    if count == 1:
        return measures(said[:, :, 0]), 0.0
    without = (said.sum(2, keepdims=True) - said) / (count - 1)
    return measures(said.mean(2)), float(measures(without)[2].mean(0).std() * (count - 1) ** 0.5)

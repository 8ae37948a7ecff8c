"""Where the true values of simulated subjects come from."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import FreeValue, Layout
from observerzoo.models.parameter_table import from_table, key_columns, read_for, typical_values
from observerzoo.results.fits import Fit, Result, load
from observerzoo.results.folder import result_path

type Array = NDArray[np.float64]

_POSTERIOR_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Truth:
    """`link_values` are [subject, value]. Only a draw from the prior has `group` and `latent`."""

    link_values: Array
    group: Array | None = None
    latent: Array | None = None


def draw_truth(
    layout: Layout, trials: Trials, source: str | Array, rng: np.random.Generator
) -> Truth:
    """`source` is "prior", "typical", or link values [draw, subject, value] to choose from."""
    count = len(trials.subjects)
    if not isinstance(source, str):
        people = source[rng.integers(len(source))]
        return Truth(people[np.resize(rng.permutation(len(people)), count)])
    terms = group_terms(layout, trials)
    prior = source == "prior"
    values = [
        term.prior.distribution().ppf(np.where(prior, rng.random(len(term.pattern)), 0.5))
        for term in terms
    ]
    pairs = list(zip(terms, values, strict=True))
    mean = sum(np.tensordot(v, t.pattern, 1) for t, v in pairs if not t.is_scale)
    covariance: Any = sum(np.tensordot(v**2, t.pattern, 1) for t, v in pairs if t.is_scale)
    noise = rng.standard_normal((count, len(layout.free_values))) @ np.linalg.cholesky(covariance).T
    if not prior:
        return Truth(layout.to_bounds(typical_values(layout) + noise))
    return Truth(layout.to_bounds(mean + noise), np.concatenate(values), mean + noise)


def read_source(layout: Layout, trials: Trials, parameters: Any) -> str | Array:
    """From "prior", "typical", a parameters table, a folder of fits, or results by model name."""
    name = layout.observer.name
    if isinstance(parameters, str) and parameters in ("prior", "typical"):
        return parameters
    if isinstance(parameters, str | Path) and Path(parameters).is_dir():
        paths = [result_path(Path(parameters), name, method) for method in ("nuts", "mle")]
        saved = [path for path in paths if path.exists()]
        parameters = {name: load(saved[0])} if saved else {}
    if isinstance(parameters, dict):
        if name not in parameters:
            raise InputError(f"The fits to take true values from lack {name}. Fit it first.")
        parameters = parameters[name]
    if isinstance(parameters, Fit):
        values = _from_posterior(layout, parameters)
    else:
        table = parameters.parameters if isinstance(parameters, Result) else parameters  # type: ignore[attr-defined]
        values = _from_rows(layout, trials, read_for(layout.observer, table))[None]
    return values.clip(
        *np.array([free_value.parameter.link_bounds for free_value in layout.free_values]).T
    )


def _from_posterior(layout: Layout, fit: Fit) -> Array:
    wanted, found = (
        [one.label(free_value) for free_value in one.free_values] for one in (layout, fit.layout)
    )
    if wanted != found:
        raise InputError(
            f"The fit of {fit.name} has the values {'; '.join(found)}, but this design needs "
            f"{'; '.join(wanted)}. Simulate on the fit's own conditions, with --like."
        )
    draws = fit.thinned(_POSTERIOR_DRAWS)
    columns = [
        draws[v.parameter.name].sel(fit.layout.where(v)).transpose("point", "subject").to_numpy()
        for v in fit.layout.free_values
    ]
    return layout.to_link(np.stack(columns, axis=-1))


def _from_rows(layout: Layout, trials: Trials, table: pd.DataFrame) -> Array:
    keys = [*key_columns(layout)[1:], getattr(trials.needs, "column", "condition")]
    kinds, people = trials.table.drop_duplicates(list(set(keys))).reset_index(drop=True), []
    for label, rows in table.groupby("subject") if "subject" in table else [("1", table)]:
        one = replace(trials, table=kinds.assign(subject=str(label)))
        # What that warns of is refused below.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            given = {name: x[0, 0] for name, x in from_table(layout, one, rows)[1].items()}
        natural = [_at(layout, given, free_value) for free_value in layout.free_values]
        people.append(layout.to_link(np.array(natural)))
        for name, values in given.items():
            allowed = layout.at(people[-1], name)
            if (wrong := np.abs(values - allowed) > 1e-3 * np.abs(allowed) + 1e-8).any():
                raise InputError(
                    f"{layout.observer.name} does not allow {name} = {values[wrong][0]:g} for "
                    f"subject {label} in condition {layout.conditions[wrong.nonzero()[0][0]]}. "
                    "Give values that it can recover; --simulate-with changes a fixed one."
                )
    return np.array(people)


def _at(layout: Layout, given: dict[str, Array], free_value: FreeValue) -> float:
    """The table's value at the first of a free value's places that the design has."""
    values = given[name := free_value.parameter.name].ravel()
    own = values[[place in free_value.places for place in layout.entries[name]]]
    return float(next(iter(own[~np.isnan(own)]), layout.parameters[name].typical))

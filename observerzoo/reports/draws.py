"""A fit's draws and estimates under readable labels, one quantity at a time."""

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from observerzoo.models.layout import FreeValue, Layout
from observerzoo.results.fits import Fit, MaximumLikelihood


def subject_slots(layout: Layout) -> list[FreeValue]:
    """A subject's free values, with any whole numbers, which have no group distribution."""
    whole = [
        FreeValue(layout.parameters[name], (place,))
        for name in layout.summed
        for place, entry in layout.entries[name].items()
        if isinstance(entry, str)
    ]
    return [*layout.free_values, *whole]


def slot_draws(fit: Fit, free_value: FreeValue, group: bool = False) -> xr.DataArray:
    """One free value in natural units: [chain, draw, subject], or the group's [chain, draw]."""
    values = fit.trace["posterior"].to_dataset()[free_value.parameter.name + "_group" * group]
    if "condition" in values.dims:
        return values.sel(condition=free_value.conditions[0], drop=True)
    return values


def hierarchy_draws(fit: Fit) -> dict[tuple[str, str], xr.DataArray]:
    """The variables that have priors, on the link scale, by name and by label within it."""
    found = {}
    for name in fit.record["priors"]:
        values = fit.trace["posterior"].to_dataset()[name]
        if values.ndim == 2:
            found[name, ""] = values
        for dimension in values.dims[2:]:
            for label in values[dimension].to_numpy():
                found[name, str(label)] = values.sel({dimension: label}, drop=True)
    return found


def group_draws(fit: Fit) -> dict[tuple[str, str], xr.DataArray]:
    """The group's free values in natural units, by name and by the conditions served."""
    return {
        (free_value.parameter.name, served(fit, free_value)): slot_draws(
            fit, free_value, group=True
        )
        for free_value in fit.layout.free_values
    }


def served(result: Fit | MaximumLikelihood, free_value: FreeValue) -> str:
    """The conditions that share a value, or nothing if all do."""
    return result.layout.served(free_value)


@np.errstate(invalid="ignore", divide="ignore")  # A whole number may never change.
def posterior_table(fit: Fit) -> pd.DataFrame:
    """Every quantity's mean, SD, 95% interval, R-hat and ESS, with its prior if it has its own."""
    rows = [("group", *key, "", "", x) for key, x in group_draws(fit).items()]
    priors = fit.record["priors"]
    effects = {f"{name}_by_{c}" for name, columns in fit.observer.effects.items() for c in columns}
    for (name, label), variable in hierarchy_draws(fit).items():
        level = "effect" if name in effects else "hierarchy"
        rows.append((level, name, label, "", priors[name], variable))
    for free_value in subject_slots(fit.layout):
        values = slot_draws(fit, free_value).transpose("subject", ...).to_numpy()
        for subject, own in zip(fit.trials.subjects, values, strict=True):
            rows.append(
                ("subject", free_value.parameter.name, served(fit, free_value), subject, "", own)
            )
    names = ["level", "parameter", "condition", "subject", "prior"]
    draws = np.array([row[-1] for row in rows])
    low, high = np.quantile(draws, [0.025, 0.975], axis=(1, 2))
    return pd.DataFrame([row[:-1] for row in rows], columns=names).assign(
        mean=draws.mean((1, 2)),
        sd=draws.std((1, 2)),
        **{"2.5%": low, "97.5%": high},
        r_hat=array_stats.rhat(draws),
        ess_bulk=array_stats.ess(draws, method="bulk"),
        ess_tail=array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
    )

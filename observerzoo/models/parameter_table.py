"""Parameter values for each subject and condition, as a table."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer, check_number
from observerzoo.models.settings import Place

LABELS = ("model", "subject", "condition")
_READ_OUT = ("lapse", "decision_noise")
# Bhardwaj (2013), Table 5.2, at σ_s = 15: where ρ_s < 1, and where ρ_s = 1.
_PUBLISHED = {
    "mean_precision": (0.111, 0.265),
    "precision_scale": (0.74, 0.74),
    "assumed_correlation": (0.40, 0.75),
    "prior_present": (0.505, 0.505),
}


def typical_values(layout: Layout) -> NDArray[np.float64]:
    """Link-scale values [value] of a typical subject: the dissertation's, where it has them."""
    link_values = []
    for free_value in layout.free_values:
        name, value = free_value.parameter.name, free_value.parameter.typical
        if name in _PUBLISHED and layout.observer.is_plain_search:
            units = (layout.sigma_s / 15) ** layout.observer.parameters[name].sigma_power
            value = units * np.mean(
                [_PUBLISHED[name][layout.identical[c]] for c in free_value.conditions]
            )
        link_values.append(free_value.parameter.to_link(value))
    return np.array(link_values)


def to_table(
    layout: Layout,
    trials: Trials,
    link_values: Sequence[NDArray[np.float64]],
    whole: Mapping[tuple[str, str], Mapping[str, float]] | None = None,
) -> pd.DataFrame:
    """A row for each subject and condition that has trials, from each subject's values [value].

    `whole` has the free whole numbers by (subject, condition); without it they are typical.
    """
    typical = {name: layout.parameters[name].typical for name in layout.summed}
    rows = []
    groups = trials.table.groupby(["subject", "condition"]).indices
    for subject, own in zip(trials.subjects, link_values, strict=True):
        for condition in (c for c in layout.conditions if (subject, c) in groups):
            values = {k: float(v) for k, v in layout.values(own, condition).items()}
            values = typical | dict(whole[subject, condition] if whole else {}) | values
            if layout.observer.settings.get("assumed_correlation") == "true":
                rho = trials.table["rho"].iloc[groups[subject, condition]].unique()
                values["assumed_correlation"] = rho[0] if len(rho) == 1 else np.nan
            if not values.get("set_size_power") and "set_size_power" not in layout.free:
                values.pop("set_size_power", None)
            rows.append({"subject": subject, "condition": condition, **values})
    table = pd.DataFrame(rows).assign(model=layout.observer.name)
    return table[[*LABELS, *(name for name in layout.parameters if name in table)]]


def rows_for(observer: Observer, table: pd.DataFrame) -> pd.DataFrame:
    """This observer's rows, without the columns that say nothing about it."""
    if "model" in table:
        own = table["model"].str.casefold() == observer.name.casefold()
        if not own.any():
            found = ", ".join(table["model"].dropna().unique())
            raise InputError(
                f"The parameters are for {found}, not {observer.name}. "
                "Name one of those models, or remove the model column."
            )
        table = table[own].drop(columns="model")
    table = table.dropna(axis=1, how="all")
    if observer.precision == "equal" and not np.any(
        table.get("precision_scale", pd.Series()).dropna()
    ):
        table = table.drop(columns="precision_scale", errors="ignore")
    if unknown := [name for name in table if name not in (*LABELS, *observer.parameters)]:
        raise InputError(
            f"The parameters table has {unknown[0]!r}, which {observer.name} lacks. "
            f"Its parameters are {', '.join(observer.parameters)}."
        )
    needed = [name for name in observer.free if observer.parameters[name].neutral is None]
    if missing := [name for name in needed if name not in table]:
        raise InputError(f"{observer.name} needs the column {missing[0]} in the parameters table.")
    return table


def from_table(
    layout: Layout, trials: Trials, table: pd.DataFrame
) -> tuple[Layout, dict[tuple[str, str], dict[str, float]]]:
    """Natural values by (subject, condition), and a layout in which they are all used.

    A table without a subject or a condition column holds for every one.
    """
    table = rows_for(layout.observer, table)
    neutral = {name: p.neutral for name, p in layout.parameters.items() if p.neutral is not None}
    values = {}
    for (subject, condition), trial in trials.table.groupby(["subject", "condition"]):
        row = _row(table, subject, condition).drop(list(LABELS), errors="ignore").dropna()
        for name, value in row.items():
            check_number(layout.parameters[name], value)
        own = {}
        for name, entries in layout.entries.items():
            entry, truth = entries[Place(condition)], layout.parameters[name].truth
            if name not in table and isinstance(entry, str) and entry != "true":
                entry = neutral[name]
            if name not in row and isinstance(entry, str) and entry != "true":
                raise InputError(f"{name} is empty for subject {subject}, condition {condition}.")
            own[name] = row.get(name, trial[truth].iloc[0] if entry == "true" else entry)
        values[subject, condition] = own
    changed = _departures(layout, trials, values, table)

    def auto(name: str) -> bool:
        return layout.observer.settings[name] == "auto"

    if surprising := [name for name in changed if name not in _READ_OUT and not auto(name)]:
        warnings.warn(
            f"{layout.observer.name} would not allow these values of {', '.join(surprising)}; "
            "they are used as given.",
            stacklevel=2,
        )
    settings: dict[str, Any] = {name: 1.0 for name in changed if name == "set_size_power"} | {
        name: layout.parameters[name].typical
        for name in changed
        if layout.observer.settings[name] == "true"
    }
    return replace(layout, observer=layout.observer.variant(**settings)), values


def _row(table: pd.DataFrame, subject: str, condition: str) -> pd.Series:
    rows = table[table["subject"].astype(str) == subject] if "subject" in table else table
    if "condition" in rows:
        labels = rows["condition"].astype(str)
        same = labels == condition
        if not same.any():
            numbers = pd.to_numeric(pd.concat([pd.Series([condition]), labels]), errors="coerce")
            same = (numbers.iloc[1:] - numbers.iloc[0]).abs() < 0.0011
        rows = rows[same]
    if len(rows) != 1:
        raise InputError(
            f"The parameters table has {len(rows)} rows for subject {subject}, "
            f"condition {condition}. It needs exactly one."
        )
    return rows.iloc[0]


def _departures(
    layout: Layout,
    trials: Trials,
    values: Mapping[tuple[str, str], Mapping[str, float]],
    table: pd.DataFrame,
) -> list[str]:
    """Parameters whose values break what the observer fixes or ties together."""
    changed, first = {}, dict[tuple[str, str, str], float]()
    groups = trials.table.groupby(["subject", "condition"]).indices
    for (subject, condition), own in values.items():
        for name in (name for name in own if name in table):
            expected = entry = layout.entries[name][Place(condition)]
            if entry == "true":
                expected = trials.table[layout.parameters[name].truth].iloc[
                    groups[subject, condition]
                ]
            elif isinstance(entry, str):
                expected = first.setdefault((subject, name, entry), own[name])
            if not np.allclose(own[name], expected, rtol=1e-3, atol=6e-4 * (entry == "true")):
                changed[name] = True
    return list(changed)

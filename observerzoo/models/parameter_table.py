"""Parameter values for each subject, condition and `by` column, as a table."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data import read_parameters
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer, check_number
from observerzoo.models.parameters import Parameter
from observerzoo.models.settings import Place

if TYPE_CHECKING:
    import xarray as xr

type Array = NDArray[np.float64]
type Values = dict[str, Array]
"""By parameter, natural values that broadcast to [point, subject, condition, level(, element)]."""

_FREELY_SET = ("lapse", "decision_noise", "set_size_power")
# Bhardwaj (2013), Table 5.2, at σ_s = 15: where ρ_s < 1, and where ρ_s = 1.
_PUBLISHED = {
    "mean_precision": (0.111, 0.265),
    "precision_scale": (0.74, 0.74),
    "assumed_correlation": (0.40, 0.75),
    "prior_present": (0.505, 0.505),
}


def typical_values(layout: Layout) -> Array:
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


def at_link_values(layout: Layout, link_values: Array) -> Values:
    """From link-scale values [point, subject, value]. Free whole numbers are left out."""
    return {x: layout.at(link_values, x) for x in layout.parameters if x not in layout.summed}


def at_draws(layout: Layout, trials: Trials, draws: xr.Dataset) -> Values:
    """From natural values along `point`, `subject` and each parameter's `dims`."""
    values = at_link_values(layout, np.zeros(len(layout.free_values)))
    for name in (name for name in layout.estimated if name in draws):
        own, axes = draws[name], {"subject": trials.subjects} | layout.axes(name)
        own = own.sel({dim: labels for dim, labels in axes.items() if dim in own.dims})
        own = own.expand_dims([dim for dim in axes if dim not in own.dims])
        values[name] = own.transpose("point", *axes).to_numpy()
    return values


def key_columns(layout: Layout) -> list[str]:
    """The columns that say which trials a row is for."""
    return ["subject", "condition", *layout.levels]


def value_columns(parameter: Parameter) -> list[str]:
    """An array has numbered columns."""
    numbers = range(1, parameter.size + 1) if parameter.size else [""]
    return [f"{parameter.name}{number}" for number in numbers]


def to_table(
    layout: Layout,
    trials: Trials,
    link_values: Sequence[Array] | Array,
    integers: Mapping[tuple[str, str], Mapping[str, float]] | None = None,
) -> pd.DataFrame:
    """A row for each subject, condition and level that has trials, from values [subject, value].

    `integers` has the free whole numbers by (subject, condition); without it they are typical.
    """
    labels = {column: trials.labels(column) for column in layout.levels}
    groups, rows = trials.table.groupby(["subject", "condition"]).indices, []
    for subject, own in zip(trials.subjects, link_values, strict=True):
        grids = {name: layout.at(own, name) for name in layout.parameters}
        for condition in (c for c in layout.conditions if (subject, c) in groups):
            members = groups[subject, condition]
            met = [
                [level for level in levels if level in labels[column][members]] or levels[:1]
                for column, levels in layout.levels.items()
            ]
            for key in product([subject], [condition], *met):
                row: dict[str, Any] = dict(zip(key_columns(layout), key, strict=True))
                for name, p in layout.parameters.items():
                    value = grids[name][layout.locate(name, row)]
                    if p.integer and np.isnan(value):
                        value = integers[subject, condition][name] if integers else p.typical
                    if layout.settings[name] == "true" and name == "assumed_correlation":
                        true = trials.table[p.truth].iloc[members].unique()
                        value = true[0] if len(true) == 1 else np.nan
                    row |= zip(value_columns(p), np.atleast_1d(value).astype(float), strict=True)
                rows.append(row | {f"{s.column}_centre": s.centre for s in layout.slopes})
    table = pd.DataFrame(rows)
    silent = [k for k, v in layout.settings.items() if v == "true" and k != "assumed_correlation"]
    silent += ["set_size_power"] * (layout.settings.get("set_size_power") == 0)
    table = table.drop(columns=silent)
    return table.assign(model=layout.observer.name)[["model", *table]]


def read_for(observer: Observer, source: Any) -> pd.DataFrame:
    """This observer's rows of a parameters table, without the columns that say nothing about it."""
    by = tuple(dict.fromkeys(p.by for p in observer.parameters.values() if p.by))
    table = read_parameters(_with_arrays_spread(observer, source), labels=by)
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
    known = [column for p in observer.parameters.values() for column in value_columns(p)]
    for name, columns in observer.effects.items():
        known += [x for column in columns for x in (f"{name}_by_{column}", f"{column}_centre")]
    if unknown := [name for name in table if name not in ("subject", "condition", *by, *known)]:
        raise InputError(
            f"The parameters table has {unknown[0]!r}, which {observer.name} lacks. "
            f"Its parameters are {', '.join(known)}."
        )
    return table


def _with_arrays_spread(observer: Observer, source: Any) -> Any:
    """A DataFrame may hold an array parameter as lists in one column."""
    for p in observer.parameters.values() if isinstance(source, pd.DataFrame) else ():
        if p.size and p.name in source and {np.size(x) for x in source[p.name]} == {p.size}:
            spread = dict(zip(value_columns(p), np.vstack(source[p.name]).T, strict=True))
            source = source.drop(columns=p.name).assign(**spread)
    return source


def from_table(layout: Layout, trials: Trials, table: pd.DataFrame) -> tuple[Layout, Values]:
    """The values of a table from `read_for`, as one point, and a layout in which all are used.

    A table without a subject, a condition or a `by` column holds for every one.
    """
    values, changed = {}, {}
    for name, p in layout.parameters.items():
        values[name], as_declared = _parameter(layout, trials, table, p)
        if not as_declared:
            changed[name] = p
    if surprising := [name for name in changed if name not in _FREELY_SET]:
        warnings.warn(
            f"{layout.observer.name} would not allow these values of {', '.join(surprising)}; "
            "they are used as given.",
            stacklevel=2,
        )
    untrue: Any = {k: p.typical for k, p in changed.items() if layout.settings[k] == "true"}
    slopes = tuple(
        replace(s, centre=table[name].mean()) if (name := f"{s.column}_centre") in table else s
        for s in layout.slopes
    )
    return replace(layout, observer=layout.observer.variant(**untrue), slopes=slopes), values


def _parameter(
    layout: Layout, trials: Trials, table: pd.DataFrame, p: Parameter
) -> tuple[Array, bool]:
    """One parameter's values, and whether they keep to what the observer fixes or ties together."""
    columns, entries = value_columns(p), layout.entries[p.name]
    missing = [column for column in columns if column not in table]
    if missing and p.name in layout.estimated and p.neutral is None:
        raise InputError(
            f"{layout.observer.name} needs the column {missing[0]} in the parameters table."
        )
    given = table.reindex(columns=columns).to_numpy(float)
    shape = (
        len(trials.subjects),
        len(layout.conditions),
        len(layout.levels_of(p.name)),
        len(columns),
    )
    values, as_declared, tied = np.full(shape, np.nan), True, dict[Any, float]()
    subjects, matching = {x: i for i, x in enumerate(trials.subjects)}, _Matching(table)
    for labels, members in _places(layout, trials, p):
        own = values[subjects[labels["subject"]], *layout.locate(p.name, labels)]
        rows, whose = matching.rows(labels), ", ".join(map(" ".join, labels.items()))
        for i, column in enumerate(given[rows].T):
            found = np.unique(column[~np.isnan(column)])
            if not len(rows) or len(found) > 1:
                raise InputError(
                    f"The parameters table has {len(rows)} rows for {whose}. "
                    f"It needs exactly one value of {columns[i]} there."
                )
            entry = entries[Place(labels["condition"], labels.get(p.by or "", ""), i)]
            expected: Any = trials.table[p.truth].to_numpy()[members] if entry == "true" else entry
            if len(found):
                check_number(p, found[0])
            elif isinstance(expected, str) and not missing:
                raise InputError(f"{columns[i]} is empty for {whose}.")
            fallback = p.neutral if isinstance(expected, str) else np.ravel(expected)[0]
            own[i] = found[0] if len(found) else fallback
            if isinstance(expected, str):
                expected = tied.setdefault((labels["subject"], entry), own[i])
            if len(found):
                as_declared &= np.allclose(own[i], expected, 1e-3, 6e-4 * (entry == "true"))
        if p.ordered and (np.diff(own) < 0).any():
            raise InputError(f"{p.name} must increase, but does not for {whose}.")
    return (values if p.size else values[..., 0])[None], as_declared


def _places(layout: Layout, trials: Trials, p: Parameter) -> list[tuple[dict[str, str], Any]]:
    """Each subject, condition and level in which a parameter acts, with its trials."""
    name = next((s.target.name for s in layout.slopes if s.name == p.name), p.name)
    users = [k for k, one in layout.simulators.items() if name in [x.name for x in one.parameters]]
    rows = np.concatenate([trials.parts[task][1] for task in users])
    names = ["subject", "condition", *filter(None, [p.by])]
    keys = pd.DataFrame({column: trials.labels(column)[rows] for column in names})
    groups: Any = keys.groupby(names).indices
    return [(dict(zip(names, key, strict=True)), rows[own]) for key, own in groups.items()]


class _Matching:
    """Finds the rows of a table that have some labels. Numbers may be rounded to three decimals."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, self.found = table, dict[tuple[str, str], NDArray[np.bool_]]()

    def rows(self, labels: Mapping[str, str]) -> NDArray[np.intp]:
        masks = [self._mask(*pair) for pair in labels.items() if pair[0] in self.table]
        return np.flatnonzero(np.all([np.ones(len(self.table), bool), *masks], axis=0))

    def _mask(self, column: str, label: str) -> NDArray[np.bool_]:
        if (column, label) not in self.found:
            written = self.table[column].astype(str)
            same = written == label
            if not same.any() and column == "condition":
                number = pd.to_numeric(pd.Series([label]), errors="coerce")[0]
                same = (pd.to_numeric(written, errors="coerce") - number).abs() < 0.0011
            self.found[column, label] = same.to_numpy()
        return self.found[column, label]

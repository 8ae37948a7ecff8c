"""The curves that a simulator declares with `Plot`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from observerzoo.arrays import Mask
from observerzoo.data.responses import Circle
from observerzoo.data.trials import Trials
from observerzoo.models.observer import Observer
from observerzoo.models.plots import Plot, Quantity, evaluate
from observerzoo.models.rule import Rule
from observerzoo.reports.curves.columns import Column, columns_named
from observerzoo.reports.curves.series import ALL, Series, binned
from observerzoo.reports.curves.statistics import Histogram, Mean, Spread, Statistic

_BINS = 21


def declared_curves(observer: Observer, trials: Trials) -> list[Series]:
    """Plots whose columns the table lacks are left out."""
    if isinstance(observer.rule, Rule):
        return []
    series: list[Series] = []
    for task, (needs, rows) in trials.parts.items():
        chosen = np.isin(np.arange(len(trials)), rows)
        period = needs.responses.period if isinstance(needs.responses, Circle) else None
        for plot in observer.rule.tasks[task].plots:
            if all(map(trials.columns_of, plot.columns)):
                series += _series(plot, trials, chosen, period if plot.y == "response" else None)
    return series


def _series(plot: Plot, trials: Trials, chosen: Mask, period: float | None) -> Iterator[Series]:
    statistic = _statistic(plot, trials, chosen, period)
    x, ticks = np.zeros(len(trials)), tuple[str, ...]()
    if isinstance(plot.x, str):
        column = _column(plot.x, trials, chosen)
        x, ticks = column.values, column.ticks
    elif plot.x:
        x = evaluate(plot.x, trials).astype(float)
    x_label, y_label = plot.x_label or _name(plot.x or plot.y), plot.y_label or _name(plot.y)
    if plot.statistic == "histogram":
        y_label = plot.y_label or "proportion of trials"
    for label, members in _lines(plot.lines, trials, chosen).items():
        own = np.where(members, x, np.nan) if ticks else binned(trials, x, members)
        yield Series("responses", plot.title, label, own, x_label, y_label, statistic, ticks)


def _name(quantity: Quantity) -> str:
    return (quantity if isinstance(quantity, str) else "").replace("_", " ")


def _column(name: str, trials: Trials, chosen: Mask) -> Column:
    return columns_named(trials, name, chosen)[0]


def _lines(quantity: Quantity | None, trials: Trials, chosen: Mask) -> dict[str, Mask]:
    if quantity is None:
        return {ALL: chosen}
    if isinstance(quantity, str):
        return replace(_column(quantity, trials, chosen), name=_name(quantity)).levels()
    values = evaluate(quantity, trials)
    return {str(value): chosen & (values == value) for value in np.unique(values[chosen])}


def _statistic(plot: Plot, trials: Trials, chosen: Mask, period: float | None) -> Statistic:
    values = partial(evaluate, plot.y, trials)
    if plot.statistic != "histogram":
        return (Mean if plot.statistic == "mean" else Spread)(values, period)
    seen = values(trials.responses)[chosen].astype(float)
    if period:
        start = 0 if seen.min() >= 0 else -period / 2
        return Histogram(np.linspace(start, start + period, _BINS + 1), values)
    if not (seen % 1).any() and np.ptp(seen) < _BINS:
        return Histogram(np.arange(seen.min() - 0.5, seen.max() + 1), values)
    return Histogram(np.linspace(seen.min(), seen.max(), _BINS + 1), values)

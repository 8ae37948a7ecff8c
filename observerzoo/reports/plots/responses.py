"""Figures of responses: the data alone, and the data over a model's predictions."""

from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from observerzoo.data.summary import summarise
from observerzoo.data.trials import Trials
from observerzoo.reports import style
from observerzoo.reports.curves import Curves, psychometric_curves
from observerzoo.reports.series import Series
from observerzoo.results.fits import Result

_COLUMNS = 4


def responses(trials: Trials) -> Figure:
    """Accuracy, hits and false alarms by condition, for each subject and on average."""
    summary = summarise(trials).dropna(axis=1, how="all")
    measures = summary.columns.drop(["subject", "condition", "trials"])
    width = min(style.WIDTH, 4.5 * len(measures))
    height = 3 if max(map(len, trials.conditions)) < 8 else 4
    figure, axes = style.panels(len(measures), height=height, width=width, sharey=True)
    for one, measure in zip(axes, measures, strict=True):
        wide = summary.pivot(index="subject", columns="condition", values=measure)
        over_subjects(one, wide[trials.conditions], np.arange(len(trials.conditions)))
        style.name_ticks(one.xaxis, trials.conditions, room=24)
        title = measure.replace("_", " ").replace("present", f"“{trials.task.answer}”")
        one.set(xlabel="condition", title=title, ylim=(-0.02, 1.02))
    axes[0].set_ylabel("proportion of trials")
    style.legend(figure, axes)
    return figure


def over_subjects(axes: Axes, values: pd.DataFrame, x: np.ndarray) -> None:
    """A grey line for each row of `values`, and their mean with its standard error."""
    lines = axes.plot(x, values.to_numpy().T, ".-", color=style.GREY, lw=0.7, ms=3, alpha=0.7)
    lines[0].set_label("one subject")
    axes.errorbar(x, values.mean(), values.sem(), **style.pen(0), zorder=3, label="mean ± SE")


def curves(result: Result | Curves, subject: str | None = None) -> Figure:
    """Psychometric curves over the model's 95% predictive bands, for the group or one subject."""
    every = result if isinstance(result, Curves) else psychometric_curves(result)
    shown = every.of(subject)
    goodness = shown.goodness_in_words
    rows = []
    for _, keys in groupby(shown.panels, lambda key: key[0]):
        own = list(keys)
        rows += [own[i : i + _COLUMNS] for i in range(0, len(own), _COLUMNS)]
    figure = style.new_figure(height=2.5 * len(rows) + 0.7)
    grid = figure.add_gridspec(len(rows), max(2, *map(len, rows)))
    for r, row in enumerate(rows):
        span = grid.ncols // len(row) if len(row) > 1 else 1
        for c, key in enumerate(row):
            axes = style.tidy(figure.add_subplot(grid[r, c * span : (c + 1) * span]))
            lines = shown.panels[key]
            for line in lines:
                _draw(axes, shown, line)
            fit = goodness.get((shown.points["subject"].iloc[0], *key), "no trials")
            axes.set_title(f"{style.wrapped(key[1])}\n{fit}", fontsize="medium")
            axes.set_xlabel(style.literal(lines[0].x_label))
            if c == 0 or lines[0].y_label != shown.panels[row[0]][0].y_label:
                axes.set_ylabel(style.literal(lines[0].y_label))
            if lines[0].ticks:
                style.name_ticks(axes.xaxis, lines[0].ticks, room=24 * span)
                axes.set_xlim(-0.5, len(lines[0].ticks) - 0.5)
            elif not np.nansum(lines[0].x % 1):
                axes.locator_params(axis="x", integer=True)
            # Rates span little of the unit interval, and need their own scale to show a misfit.
            if r > 0 and not lines[0].ticks:
                axes.set_ylim(-0.03, 1.03)
    who = "mean over subjects" if subject is None else f"subject {style.wrapped(subject)}"
    method = "posterior" if shown.method == "nuts" else "maximum-likelihood"
    figure.suptitle(f"{style.wrapped(shown.model, 44)}, {who}: data and {method} predictions")
    style.legend(figure, figure.axes)
    return figure


def _draw(axes: Axes, shown: Curves, line: Series) -> None:
    keys = pd.Series({"curve": line.curve, "panel": line.panel, "series": line.label})
    points = shown.points[(shown.points[keys.index] == keys).all(axis=1)]
    pen, x = style.pen(shown.labels.index(line.label)), points["x"]
    band = {"color": pen["color"], "alpha": 0.25}
    if line.ticks or len(points) == 1:
        axes.vlines(x, points["low"], points["high"], lw=12, **band)
        axes.plot(x, points["predicted"], "_", color=pen["color"], ms=12)
    else:
        axes.fill_between(x, points["low"], points["high"], lw=0, **band)
        axes.plot(x, points["predicted"], color=pen["color"], lw=1)
    label = style.literal(line.label)
    axes.errorbar(x, points["observed"], points["error"], ls="", ms=4, lw=1, label=label, **pen)

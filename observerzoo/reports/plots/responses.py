"""Figures of responses: the data alone, and the data over a model's predictions."""

from collections.abc import Sequence
from itertools import batched, groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from observerzoo.data.summary import summarise
from observerzoo.data.trials import Trials
from observerzoo.reports import style
from observerzoo.reports.curves import Curves, psychometric_curves
from observerzoo.reports.curves.general import histograms
from observerzoo.reports.curves.points import GROUP, tabulate
from observerzoo.reports.curves.series import ALL, Series
from observerzoo.reports.curves.statistics import Histogram, Proportion
from observerzoo.results.fits import Result

_COLUMNS = 4
_CHARACTERS = 104
"""Across a figure."""


def responses(trials: Trials) -> Figure:
    """Each subject's responses by condition: rates for a named task, and otherwise histograms.

    Examples
    --------
    >>> import observerzoo as oz
    >>> len(responses(oz.simulate("EP1", subjects=2, trials=10)).axes)
    4
    """
    if trials.needs is not None:
        return _histograms(trials)
    summary = summarise(trials).dropna(axis=1, how="all")
    measures = summary.columns.drop(["subject", "condition", "trials"])
    width = min(style.WIDTH, 4.5 * len(measures))
    figure, axes = style.panels(len(measures), height=3, width=width, sharey=True)
    for one, measure in zip(axes, measures, strict=True):
        wide = summary.pivot(index="subject", columns="condition", values=measure)
        wide = wide.loc[trials.subjects, trials.conditions]
        if len(trials.conditions) > 1:
            over_subjects(one, wide, np.arange(len(trials.conditions)))
        else:
            one.plot(wide.to_numpy(), ls="", ms=4, label="one subject", **style.pen(0))
        labels = wide.columns if len(trials.conditions) > 1 else wide.index
        style.name_ticks(one.xaxis, labels, room=24, most=16)
        title = measure.replace("_", " ").replace("present", f"“{trials.task.answer}”")
        one.set(xlabel=labels.name, title=title, ylim=(-0.02, 1.02))
    axes[0].set_ylabel("proportion of trials")
    style.legend(figure, axes)
    return figure


def _histograms(trials: Trials) -> Figure:
    series = histograms(trials)
    points = tabulate(series, trials, trials.responses[None])
    figure, axes = style.panels(len(series), 3, 2.8, min(style.WIDTH, 5 * len(series)))
    for one, line in zip(axes, series, strict=True):
        own = points[(points["panel"] == line.panel) & (points["subject"] != GROUP)]
        wide = own.pivot(index="subject", columns="x", values="observed")
        over_subjects(one, wide, wide.columns.to_numpy())
        one.set_title(style.wrapped(line.panel, 34), fontsize="medium")
        one.set(xlabel=style.wrapped(line.x_label, 34), ylabel=line.y_label, ylim=(0, None))
        if line.ticks:
            style.name_ticks(one.xaxis, line.ticks, room=34)
        elif not (wide.columns.to_numpy() % 1).any():
            one.locator_params(axis="x", integer=True)
    style.legend(figure, axes)
    return figure


def over_subjects(axes: Axes, values: pd.DataFrame, x: ArrayLike) -> None:
    """A grey line for each row of `values`, and their mean with its standard error."""
    lines = axes.plot(x, values.to_numpy().T, ".-", color=style.GREY, lw=0.7, ms=3, alpha=0.7)
    lines[0].set_label("one subject")
    axes.errorbar(x, values.mean(), values.sem(), **style.pen(0), zorder=3, label="mean ± SE")


def curves(
    result: Result | Curves,
    subject: str | None = None,
    *,
    against: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
) -> Figure:
    """The data over a model's 95% predictive bands, with a ring where it misses them.

    Parameters
    ----------
    result
        A fit of either kind, or its `psychometric_curves`.
    subject
        By default, the mean over subjects is shown.
    against, by
        The columns to plot along, and to split by. By default, those that the model uses.

    Examples
    --------
    >>> curves(fit, against="contrast", by="set_size").savefig("curves.pdf")  # doctest: +SKIP
    """
    if not isinstance(result, Curves):
        result = psychometric_curves(result, against=against, by=by)
    shown = result.of(subject)
    goodness, blocks = shown.goodness_in_words, []
    for curve, keys in groupby(shown.panels, lambda key: key[0]):
        labels = shown.labels(curve)
        blocks.append(
            (list(batched(keys, _COLUMNS, strict=False)), labels if labels != [ALL] else [])
        )
    heights = [_height(shown, *block) for block in blocks]
    figure = style.new_figure(height=sum(heights) + 0.6)
    parts = figure.subfigures(len(blocks), squeeze=False, height_ratios=heights)
    for part, (rows, labels) in zip(parts.flat, blocks, strict=True):
        grid = part.add_gridspec(len(rows), max(2, len(rows[0])))
        for r, row in enumerate(rows):
            for c, key in enumerate(row):
                axes, lines = style.tidy(part.add_subplot(grid[r, c])), shown.panels[key]
                _panel(axes, shown, lines, width=_CHARACTERS // grid.ncols)
                fit = goodness.get((shown.points["subject"].iloc[0], *key), "no trials")
                title = style.wrapped(key[1], _CHARACTERS // grid.ncols)
                axes.set_title(f"{title}\n{fit}", fontsize="medium")
                if c == 0 or lines[0].y_label != shown.panels[row[0]][0].y_label:
                    axes.set_ylabel(style.wrapped(lines[0].y_label, 24))
        if labels:
            style.legend(part, part.axes, _legend_columns(labels))
    who = "mean over subjects" if subject is None else f"subject {subject}"
    method = "posterior" if shown.method == "nuts" else "maximum-likelihood"
    title = f"{shown.model}, {who}: data and {method} predictions"
    figure.suptitle(style.wrapped(title + "; rings mark misses" * any(shown.points["missed"]), 100))
    return figure


def _legend_columns(labels: list[str]) -> int:
    return max(_CHARACTERS // (max(map(len, labels)) + 8), 1)


def _height(shown: Curves, rows: list[tuple[tuple[str, str], ...]], labels: list[str]) -> float:
    """Inches for some rows of panels and their legend, so that no text squeezes a panel."""
    width, lines, ticks = _CHARACTERS // max(2, len(rows[0])), 0, 0.0
    for key in (key for row in rows for key in row):
        first = shown.panels[key][0]
        texts = (style.wrapped(text, width) for text in (key[1], first.x_label))
        lines = max(lines, sum(text.count("\n") for text in texts))
        ticks = max(ticks, style.tick_labels(first.ticks, width)[2] if first.ticks else 0)
    legend = 0.2 + 0.22 * -(-len(labels) // _legend_columns(labels)) if labels else 0
    return len(rows) * (2.5 + style.LINE * lines + ticks) + legend


def _panel(axes: Axes, shown: Curves, lines: list[Series], width: int) -> None:
    first = lines[0]
    for i, line in enumerate(lines):
        # Side by side, where they would otherwise hide each other.
        _draw(axes, shown, line, (i - (len(lines) - 1) / 2) * 0.5 / len(lines) * bool(first.ticks))
    axes.set_xlabel(style.wrapped(first.x_label, width))
    x = first.statistic.centres if isinstance(first.statistic, Histogram) else first.x
    if first.ticks:
        style.name_ticks(axes.xaxis, first.ticks, room=width)
        axes.set_xlim(-0.5, len(first.ticks) - 0.5)
    elif not np.nansum(x % 1):
        axes.locator_params(axis="x", integer=True)
    if isinstance(first.statistic, Histogram):
        axes.set_ylim(-0.03 * axes.get_ylim()[1], None)
    # Proportions that span little of the unit interval need their own scale to show a misfit.
    if isinstance(first.statistic, Proportion) and np.ptp(axes.get_ylim()) > 0.5:
        axes.set_ylim(-0.03, 1.03)


def _draw(axes: Axes, shown: Curves, line: Series, shift: float) -> None:
    keys = pd.Series({"curve": line.curve, "panel": line.panel, "series": line.label})
    points = shown.points[(shown.points[keys.index] == keys).all(axis=1)]
    pen, x = style.pen(shown.labels(line.curve).index(line.label)), points["x"] + shift
    band = {"color": pen["color"], "alpha": 0.25}
    if line.ticks or len(points) == 1:
        axes.vlines(x, points["low"], points["high"], lw=8, **band)
        axes.plot(x, points["predicted"], "_", color=pen["color"], ms=8)
    else:
        axes.fill_between(x, points["low"], points["high"], lw=0, **band)
        axes.plot(x, points["predicted"], color=pen["color"], lw=1)
    label = style.literal(line.label)
    axes.errorbar(x, points["observed"], points["error"], ls="", ms=4, lw=1, label=label, **pen)
    style.ring(axes, x[points["missed"]], points["observed"][points["missed"]], "")

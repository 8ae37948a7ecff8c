"""Figures of responses: the data alone, and the data over a model's predictions."""

from collections.abc import Sequence
from itertools import batched, groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from observerzoo.data.summary import summarise
from observerzoo.data.trials import Trials
from observerzoo.reports import style
from observerzoo.reports.curves import Curves, psychometric_curves
from observerzoo.reports.curves.series import ALL, Series
from observerzoo.reports.curves.statistics import Histogram, Proportion
from observerzoo.results.fits import Result

_COLUMNS = 4


def responses(trials: Trials) -> Figure:
    """A summary of each subject's responses: by condition, if there are several.

    Examples
    --------
    >>> import observerzoo as oz
    >>> len(responses(oz.simulate("EP1", subjects=2, trials=10)).axes)
    4
    """
    summary = summarise(trials)
    *_, task = keys = list(summary.columns[: summary.columns.get_loc("trials")])
    tasks = summary.groupby(task, sort=False) if len(trials.parts) > 1 else [("", summary)]
    shown = [
        (f"{name}: " * bool(name), measure, own)
        for name, own in tasks
        for measure in own.dropna(axis=1, how="all").columns.drop([*keys, "trials"])
    ]
    height = 3 if max(map(len, trials.conditions)) < 8 else 4
    figure, axes = style.panels(len(shown), height=height, width=min(style.WIDTH, 4.5 * len(shown)))
    for one, (prefix, measure, own) in zip(axes, shown, strict=True):
        wide = own.pivot(index="subject", columns="condition", values=measure)
        wide = wide.reindex(trials.subjects)[[c for c in trials.conditions if c in wide]]
        if wide.shape[1] > 1:
            over_subjects(one, wide, np.arange(wide.shape[1]))
        else:
            one.plot(wide.to_numpy(), ls="", ms=4, label="one subject", **style.pen(0))
        labels = wide.columns if wide.shape[1] > 1 else wide.index
        style.name_ticks(one.xaxis, labels, room=24, most=16)
        title = str(measure)
        if trials.needs is None:
            title = title.replace("_", " ").replace("present", f"“{trials.task.answer}”")
        one.set(xlabel=labels.name, title=style.wrapped(prefix + title, 24))
        if measure in ("mean", "sd"):
            one.set_ylabel("response")
        else:
            one.set(ylabel="proportion of trials", ylim=(-0.02, 1.02))
    style.legend(figure, axes)
    return figure


def over_subjects(axes: Axes, values: pd.DataFrame, x: np.ndarray) -> None:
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
        blocks.append((list(batched(keys, _COLUMNS)), labels if labels != [ALL] else []))
    heights = [2.6 * len(rows) + 0.3 * -(-len(labels) // _COLUMNS) for rows, labels in blocks]
    figure = style.new_figure(height=sum(heights) + 0.5)
    parts = figure.subfigures(len(blocks), squeeze=False, height_ratios=heights)
    for part, (rows, labels) in zip(parts.flat, blocks, strict=True):
        grid = part.add_gridspec(len(rows), max(2, len(rows[0])))
        for r, row in enumerate(rows):
            for c, key in enumerate(row):
                axes, lines = style.tidy(part.add_subplot(grid[r, c])), shown.panels[key]
                _panel(axes, shown, lines, width=112 // grid.ncols)
                fit = goodness.get((shown.points["subject"].iloc[0], *key), "no trials")
                title = style.wrapped(key[1], 112 // grid.ncols)
                axes.set_title(f"{title}\n{fit}", fontsize="medium")
                if c == 0 or lines[0].y_label != shown.panels[row[0]][0].y_label:
                    axes.set_ylabel(style.wrapped(lines[0].y_label, 24))
        if labels:
            style.legend(part, part.axes, _COLUMNS)
    who = "mean over subjects" if subject is None else f"subject {subject}"
    method = "posterior" if shown.method == "nuts" else "maximum-likelihood"
    title = f"{shown.model}, {who}: data and {method} predictions"
    figure.suptitle(style.wrapped(title + "; rings mark misses" * any(shown.points["missed"]), 100))
    return figure


def _panel(axes: Axes, shown: Curves, lines: list[Series], width: int) -> None:
    first = lines[0]
    for line in lines:
        _draw(axes, shown, line)
    axes.set_xlabel(style.wrapped(first.x_label, width))
    x = first.statistic.centres if isinstance(first.statistic, Histogram) else first.x
    if first.ticks:
        style.name_ticks(axes.xaxis, first.ticks, room=width)
        axes.set_xlim(-0.5, len(first.ticks) - 0.5)
    elif not np.nansum(x % 1):
        axes.locator_params(axis="x", integer=True)
    # Proportions that span little of the unit interval need their own scale to show a misfit.
    if isinstance(first.statistic, Proportion) and np.ptp(axes.get_ylim()) > 0.5:
        axes.set_ylim(-0.03, 1.03)


def _draw(axes: Axes, shown: Curves, line: Series) -> None:
    keys = pd.Series({"curve": line.curve, "panel": line.panel, "series": line.label})
    points = shown.points[(shown.points[keys.index] == keys).all(axis=1)]
    pen, x = style.pen(shown.labels(line.curve).index(line.label)), points["x"]
    band = {"color": pen["color"], "alpha": 0.25}
    if line.ticks or len(points) == 1:
        axes.vlines(x, points["low"], points["high"], lw=12, **band)
        axes.plot(x, points["predicted"], "_", color=pen["color"], ms=12)
    else:
        axes.fill_between(x, points["low"], points["high"], lw=0, **band)
        axes.plot(x, points["predicted"], color=pen["color"], lw=1)
    label = style.literal(line.label)
    axes.errorbar(x, points["observed"], points["error"], ls="", ms=4, lw=1, label=label, **pen)
    style.ring(axes, x[points["missed"]], points["observed"][points["missed"]], "")

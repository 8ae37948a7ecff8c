"""Figures of what an observer can do: curves, surfaces, decision boundaries and efficiency."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from observerzoo.errors import InputError
from observerzoo.models.observer import Observer
from observerzoo.models.performance.rates import Point, margins, measurements
from observerzoo.reports.style import (
    BLACK,
    BLUE,
    COLOURS,
    GREY,
    RED,
    legend,
    literal,
    name_ticks,
    panels,
    pen,
    wrapped,
)
from observerzoo.studies.performance import Performance

MAX_BOUNDARIES = 12
_MOST_ROWS = 8
_LABELS = {
    "rho": "distractor correlation",
    "sigma_s": "distractor SD (deg)",
    "sigma_x": "measurement SD (deg)",
    "n_targets": "targets",
}


def label(name: str) -> str:
    return literal(_LABELS.get(name, name.replace("_", " ")))


def where(values: dict[str, Any]) -> str:
    return literal(", ".join(f"{name} = {value:.3g}" for name, value in values.items()))


def draw_curve(axes: Axes, table: pd.DataFrame, x: str, outcome: str, **style: Any) -> None:
    """An outcome against one setting, with bars of two Monte Carlo errors."""
    table = table.sort_values(x)
    error = 2 * table[f"{outcome}_se"] if f"{outcome}_se" in table else None
    axes.errorbar(table[x], table[outcome], error, markersize=3, linewidth=1.3, **style)
    axes.set(xlabel=label(x), ylabel=label(outcome))


def draw_surface(axes: Axes, table: pd.DataFrame, x: str, y: str, outcome: str) -> None:
    surface = table.pivot(index=y, columns=x, values=outcome)
    mesh = axes.pcolormesh(surface.columns, surface.index, surface, cmap="viridis")
    assert axes.figure
    axes.figure.colorbar(mesh, ax=axes, label=label(outcome))
    axes.set(xlabel=label(x), ylabel=label(y))


def performance_figure(result: Performance) -> Figure:
    """Curves against the setting with most values; a surface if the next has many too.

    Any further settings get a row of panels for each of their combinations.
    """
    table = result.table
    shown = ("proportion_correct", "hits", "false_alarms", "proportion_seen")
    outcomes = [name for name in shown if name in result.outcomes]
    outcomes = outcomes or [name for name in result.outcomes if not name.endswith("_se")]
    if len(result.outcomes) == table.shape[1]:
        raise InputError("There is no setting to draw against. Give one with --at.")
    x, *others = sorted(result.varied, key=lambda name: -table[name].nunique()) or [
        table.columns[0]
    ]
    rows = list(table.groupby(others[1:])) if others[1:] else [((), table)]
    if len(rows) > _MOST_ROWS:
        raise InputError(f"A figure has room for {_MOST_ROWS} combinations of {others[1:]}.")
    width = max(3.4 * len(outcomes), 5)
    figure, axes = panels(len(rows) * len(outcomes), len(outcomes), 2.9, width)
    surface = bool(others) and table[others[0]].nunique() > len(COLOURS)
    for i, one in enumerate(axes):
        (values, part), outcome = rows[i // len(outcomes)], outcomes[i % len(outcomes)]
        one.set_title(where(dict(zip(others[1:], values, strict=True))), fontsize=9)
        if surface:
            draw_surface(one, part, x, others[0], outcome)
            continue
        for j, (value, line) in enumerate(part.groupby(others[0]) if others else [(0, part)]):
            text = where({others[0]: value}) if others else None
            draw_curve(one, line, x, outcome, label=text, **pen(j))
    if others and not surface:
        legend(figure, axes, columns=len(outcomes) + 1)
    figure.suptitle(wrapped(result.observer.name, 80))
    return figure


def draw_measurements(axes: Axes, observer: Observer, point: Point, seed: int = 0) -> None:
    """Measurements of two items, from each kind of trial."""
    searching = observer.rule.task != "mean_orientation"
    names = ("target absent", "target present") if searching else ("negative", "positive")
    halves = measurements(observer, point, 700, seed)
    for x, name, colour in zip(halves, names, (BLUE, RED), strict=True):
        axes.scatter(x[0], x[1], s=4, color=colour, alpha=0.45, linewidths=0)
        axes.plot([], [], "o", color=colour, markersize=4, label=name)


def draw_boundary(axes: Axes, observer: Observer, point: Point, seed: int = 0) -> None:
    """Where the answer changes, over `draw_measurements`.

    With variable precision the boundary moves from trial to trial; this is it at the mean.
    """
    precision = point["mean_precision"] * 2 ** point["set_size_power"]
    reach = 3 * np.hypot(point["sigma_s"], precision**-0.5) + abs(point["distractor_mean"])
    draw_measurements(axes, observer, point, seed)
    grid = np.array(np.meshgrid(*[np.linspace(-reach, reach, 241)] * 2))
    margin = margins(observer, point, grid.reshape(2, -1), precision).reshape(grid.shape[1:])
    if margin.min() < 0 < margin.max():
        axes.contour(*grid, margin.clip(-80, 80), [0], colors=BLACK, linewidths=1.1)
    axes.plot([], [], color=BLACK, linewidth=1.1, label="decision boundary")
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set(xlabel="measurement 1 (deg)", ylabel="measurement 2 (deg)")


def pairs_of_items(result: Performance) -> list[Point]:
    """The points that a boundary can be drawn for."""
    return [point for point in result.points if point.get("set_size") == 2]


def boundary_figure(result: Performance, seed: int = 0) -> Figure:
    """The decision boundary at each point whose set size is 2."""
    if not 0 < len(points := pairs_of_items(result)) <= MAX_BOUNDARIES:
        raise InputError(f"Boundaries are drawn for 1 to {MAX_BOUNDARIES} points with set_size 2.")
    figure, axes = panels(len(points), 4, 3.0, max(2.8 * min(len(points), 4), 5))
    for one, point in zip(axes, points, strict=True):
        draw_boundary(one, result.observer, point, seed)
        title = where({name: point[name] for name in result.varied if name != "set_size"})
        one.set_title(title.replace(", ", "\n"), fontsize=9)
    legend(figure, axes)
    return figure


def efficiency_figure(table: pd.DataFrame) -> Figure:
    """Each subject's efficiency with its 95% interval, from `efficiency`'s table."""
    subjects = pd.Index(table["subject"].unique())
    conditions = list(table.groupby("condition", sort=False))
    figure, axes = panels(
        len(conditions), 4, 3.0, max(2.6 * min(len(conditions), 4), 6), sharey=True
    )
    for one, (condition, rows) in zip(axes, conditions, strict=True):
        x = subjects.get_indexer(rows["subject"])
        one.axhline(1, color=GREY, linewidth=0.8)
        one.vlines(x, rows["2.5%"], rows["97.5%"], color=BLUE)
        one.plot(x, rows["efficiency"], "o", color=BLUE, markersize=4)
        name_ticks(one.xaxis, subjects)
        one.set(title=wrapped(condition), xlabel="subject")
    axes[0].set(ylabel="efficiency, with 95% interval", ylim=(0, None))
    return figure

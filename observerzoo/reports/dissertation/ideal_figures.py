"""The layouts of the dissertation's ideal-observer figures."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from observerzoo.models.performance.grid import grid_points, read_grid
from observerzoo.models.performance.rates import Point
from observerzoo.models.zoo import ZOO
from observerzoo.reports.performance_figures import (
    draw_boundary,
    draw_curve,
    draw_measurements,
    draw_surface,
)
from observerzoo.reports.style import legend, panels, pen

CORRECT = "proportion_correct"
_IDEAL = ZOO["correlated_EP"]


def _two_items(**settings: Any) -> Point:
    return grid_points(_IDEAL, read_grid(_IDEAL, {"set_size": 2} | settings))[0]


def _boundary(axes: Axes, **settings: Any) -> None:
    draw_boundary(axes, _IDEAL, _two_items(**settings))
    axes.set_title("ρs = {rho:g}, ρx = {noise_correlation:g}".format(**settings), fontsize=10)


def threshold_figure(optimal: pd.DataFrame, rules: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height=3.4, width=6)
    draw_curve(axes, optimal, "sigma_s", CORRECT, label="optimal", **pen(0))
    for i, (value, table) in enumerate(rules.groupby("threshold"), 1):
        text = f"threshold at {value / table['sigma_x'].iloc[0]:g} σx"
        draw_curve(axes, table, "sigma_s", CORRECT, label=text, **pen(i))
    axes.legend(frameon=False)
    return figure


def distributions_figure() -> Figure:
    figure, axes = panels(4, height=3.2, sharex=True, sharey=True)
    cases = [(0.5, 1e-6, 0), (0.5, 4, 0), (0.99, 4, 0), (0.99, 4, 0.95)]
    for one, (rho, sigma_x, correlation) in zip(axes, cases, strict=True):
        point = _two_items(rho=rho, sigma_x=sigma_x, noise_correlation=correlation)
        draw_measurements(one, _IDEAL, point)
        kind = "stimuli" if sigma_x < 1 else f"measurements, ρx = {correlation:g}"
        one.set_title(f"ρs = {rho:g}\n{kind}", fontsize=10)
        one.set(xlim=(-48, 48), ylim=(-48, 48), aspect="equal", xlabel="item 1 (deg)")
    axes[0].set_ylabel("item 2 (deg)")
    legend(figure, axes)
    return figure


def surface_figure(
    table: pd.DataFrame, cuts: Sequence[float], rho: float, **settings: Any
) -> Figure:
    """Above, the surface and two cuts through it; below, boundaries at one ρ_s."""
    figure, axes = panels(6, columns=3, height=2.9)
    draw_surface(axes[0], table, "noise_correlation", "rho", CORRECT)
    for one, cut in zip(axes[1:3], cuts, strict=True):
        draw_curve(one, table[table["rho"] == cut], "noise_correlation", CORRECT, **pen(0))
        one.set_title(f"ρs = {cut:g}", fontsize=10)
    # One scale, lest a change in the third decimal look like an effect.
    axes[2].sharey(axes[1])
    axes[1].autoscale(axis="y")
    for one, correlation in zip(axes[3:], (0, 0.5, 0.95), strict=True):
        _boundary(one, rho=rho, noise_correlation=correlation, **settings)
    legend(figure, axes)
    return figure


def boundaries_figure(correlations: Sequence[float], **settings: Any) -> Figure:
    figure, axes = panels(len(correlations), height=3.2)
    for one, correlation in zip(axes, correlations, strict=True):
        _boundary(one, noise_correlation=correlation, **settings)
    legend(figure, axes)
    return figure


def tasks_figure(mean: pd.DataFrame, targets: pd.DataFrame) -> Figure:
    figure, axes = panels(2, height=2.9, width=7.5)
    titles = "Is the mean positive?", "Are there two targets?"
    for one, table, title in zip(axes, (mean, targets), titles, strict=True):
        draw_curve(one, table, "noise_correlation", CORRECT, **pen(0))
        one.set_title(title, fontsize=10)
    return figure

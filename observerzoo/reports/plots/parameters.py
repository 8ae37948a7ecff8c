"""Figures of one model's parameters."""

from itertools import combinations, zip_longest

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from observerzoo.errors import InputError
from observerzoo.models.hierarchy import single_subject_prior
from observerzoo.models.layout import FreeValue
from observerzoo.models.priors import Prior
from observerzoo.reports import style
from observerzoo.reports.draws import (
    group_draws,
    hierarchy_draws,
    served,
    slot_draws,
    subject_slots,
)
from observerzoo.results.fits import Fit, MaximumLikelihood

MAX_PAIRED = 10
_PAIRED_DRAWS = 500


def estimates(result: Fit | MaximumLikelihood, maximum: MaximumLikelihood | None = None) -> Figure:
    """Each subject's and the group's values, over the prior, with any maximum-likelihood ones."""
    layout, subjects = result.layout, result.trials.subjects
    if isinstance(result, MaximumLikelihood):
        maximum = result
    elif maximum and (maximum.record["data"], maximum.layout.structure) != (
        result.record["data"],
        layout.structure,
    ):
        raise InputError("The two results are of different models or data. Plot them one by one.")
    columns = 3 if len(subjects) <= 15 else 2 if len(subjects) <= 40 else 1
    free_values = subject_slots(layout)
    figure, axes = style.panels(len(free_values), columns, height=2.5)
    mean, covariance = single_subject_prior(layout)
    prior = layout.to_bounds(mean + np.outer([-1.96, 1.96], covariance.diagonal() ** 0.5))
    for one, free_value, ends in zip_longest(axes, free_values, prior.T):
        if free_value.parameter.link == "log":
            one.set_yscale("log")
        if isinstance(result, Fit):
            _intervals(one, result, free_value)
        if maximum:
            _maxima(one, maximum, free_value, beside=isinstance(result, Fit))
        conditions = served(result, free_value)
        title = f"condition {style.shortened(conditions)}" if conditions else "all conditions"
        if isinstance(result, Fit) and ends is not None:
            low, high = free_value.parameter.from_link(ends)
            title += f"\nprior: {low:.2g} to {high:.2g}"
            one.set_ylim(one.get_ylim())
            one.axhspan(low, high, color="0.93", zorder=0, label="95% of a subject's prior")
        if free_value.parameter.link == "log":
            style.plain_log_ticks(one.yaxis)
        one.set_title(title, fontsize="medium")
        one.set(xlabel="subject", ylabel=style.quantity(free_value.parameter))
        style.name_ticks(one.xaxis, subjects, room=100 // columns, most=45 // columns)
    style.legend(figure, axes)
    figure.suptitle(style.shortened(result.name, 80))
    return figure


def _intervals(axes: Axes, fit: Fit, free_value: FreeValue) -> None:
    levels, sample = [0.025, 0.5, 0.975], ("chain", "draw")
    low, middle, high = slot_draws(fit, free_value).quantile(levels, sample).to_numpy()
    error, label = [middle - low, high - middle], "median, 95% interval"
    axes.errorbar(range(len(middle)), middle, error, ls="", ms=4, label=label, **style.pen(0))
    if free_value.parameter.name in fit.layout.summed:
        return
    low, middle, high = slot_draws(fit, free_value, group=True).quantile(levels).to_numpy()
    axes.axhspan(low, high, color=style.SKY, alpha=0.3, lw=0, label="group, 95% interval")
    axes.axhline(middle, color=style.SKY, lw=1, zorder=1)


def _maxima(axes: Axes, maximum: MaximumLikelihood, free_value: FreeValue, beside: bool) -> None:
    values = maximum.estimates(free_value).to_numpy()
    x, shown = np.arange(len(values)) + 0.25 * beside, values
    if free_value.parameter.link == "log":
        # An estimate at a bound of 0 would leave the others no room on a log scale.
        shown = values.clip(axes.get_ylim()[0] / 10 if beside else np.nanmax(values) / 1e4)
    off = shown > values
    axes.plot(x[~off], shown[~off], "x", color=style.RED, ms=5, label="maximum likelihood")
    if off.any():
        axes.plot(x[off], shown[off], "v", color=style.RED, ms=5, label="below the scale")


def priors(fit: Fit) -> Figure:
    """The posterior of each variable of the hierarchy, beside its prior."""
    variables = hierarchy_draws(fit)
    figure, axes = style.panels(len(variables), height=1.6)
    for one, ((name, label), draws) in zip(axes, variables.items(), strict=True):
        prior = Prior.parse(fit.record["priors"][name]).distribution()
        x, density, _ = array_stats.kde(draws.to_numpy().ravel())
        one.fill_between(x, density / density.max(), color=style.BLUE, lw=0, label="posterior")
        x = np.linspace(min(x[0], prior.ppf(0.01)), max(x[-1], prior.ppf(0.99)), 200)
        one.plot(x, prior.pdf(x) / prior.pdf(x).max(), "--", color=style.BLACK, lw=1, label="prior")
        owner = max((known for known in fit.layout.free if name.startswith(known)), key=len)
        link = fit.layout.parameters[owner].link
        one.set_title(variable_title(name, label), fontsize="small")
        one.set_xlabel("natural scale" if link == "identity" else f"{link} scale", fontsize="small")
        one.set(yticks=[], ylim=(0, 1.05))
    figure.supylabel("relative density", fontsize="medium")
    style.legend(figure, axes)
    return figure


def variable_title(name: str, label: str) -> str:
    return style.shortened(name, 36) + (f"\n[{style.shortened(label)}]" if label else "")


def pairs(fit: Fit) -> Figure:
    """Draws of the group's first ten values against each other, with any divergences."""
    # ArviZ's pair plot can only draw through pyplot, and on at most six variables by default.
    variables = dict(list(group_draws(fit).items())[:MAX_PAIRED])
    if len(variables) == 1:
        variables |= {key: x for key, x in hierarchy_draws(fit).items() if key[0].endswith("_sd")}
    values = [draws.to_numpy().ravel() for draws in variables.values()]
    names = []
    for name, label in variables:
        known = fit.layout.parameters.get(name)
        text = style.quantity(known) if known else style.literal(name)
        names.append(text.replace(" ", "\n") + (f"\n[{style.shortened(label, 16)}]" * bool(label)))
    diverging = fit.trace["sample_stats"]["diverging"].to_numpy().ravel()
    size, step = len(values) - 1, max(len(diverging) // _PAIRED_DRAWS, 1)
    side = min(style.WIDTH, 1.5 * size + 2)
    figure = style.new_figure(side, 0.9 * side)
    grid = figure.add_gridspec(size, size)
    for across, up in combinations(range(size + 1), 2):
        axes, x, y = (
            style.tidy(figure.add_subplot(grid[up - 1, across])),
            values[across],
            values[up],
        )
        axes.plot(x[::step], y[::step], ".", ms=2, mew=0, alpha=0.7, label="draw")
        if diverging.any():
            axes.plot(x[diverging], y[diverging], "x", color=style.RED, ms=4, label="divergence")
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize="small", labelleft=across == 0, labelbottom=up == size)
        if across == 0:
            axes.set_ylabel(names[up], fontsize="small")
        if up == size:
            axes.set_xlabel(names[across], fontsize="small")
    if diverging.any():
        style.legend(figure, figure.axes)
    return figure

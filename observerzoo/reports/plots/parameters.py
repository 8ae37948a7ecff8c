"""Figures of one model's parameters."""

from collections.abc import Callable, Mapping, Sized
from itertools import combinations

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from observerzoo.arrays import Array
from observerzoo.errors import InputError
from observerzoo.models.hierarchy import single_subject_prior
from observerzoo.models.layout import FreeValue, Layout
from observerzoo.models.parameters import Parameter
from observerzoo.models.priors import Prior
from observerzoo.reports import style
from observerzoo.results.fits import Fit, MaximumLikelihood
from observerzoo.results.quantities import TAIL, Quantity, merged

type Index = Mapping[str, object]

MAX_PAIRED = 10
MOST_PANELS = 48
_PAIRED_DRAWS = 500
_LEVELS = (TAIL, 0.5, 1 - TAIL)


def estimates(result: Fit | MaximumLikelihood, maximum: MaximumLikelihood | None = None) -> Figure:
    """Each subject's and the population's values, with the prior and any maxima.

    Parameters
    ----------
    result
        A fit of either kind.
    maximum
        A maximum-likelihood fit of the same model and subjects, to draw beside a posterior.

    Examples
    --------
    >>> estimates(fit, maximum).savefig("estimates.pdf")  # doctest: +SKIP
    """
    subjects, is_posterior = result.trials.subjects, isinstance(result, Fit)
    if isinstance(result, MaximumLikelihood):
        maximum = result
    elif maximum and maximum.likelihood != result.likelihood:
        raise InputError("The two results are of different models. Plot them one by one.")
    elif maximum and maximum.trials.subjects != subjects:
        raise InputError("The two results are of different subjects. Plot them one by one.")
    columns = 3 if len(subjects) <= 15 else 2 if len(subjects) <= 40 else 1
    every = _estimated(result)
    shown = _some(every, lambda one: one[0].name)
    figure, axes = style.panels(len(shown), columns, height=2.5)
    prior = _subject_prior(result) if isinstance(result, Fit) else []
    for one, (parameter, label, index) in zip(axes, shown, strict=True):
        if parameter.link == "log":
            one.set_yscale("log")
        if isinstance(result, Fit):
            _intervals(one, result, parameter.name, index)
        if maximum and parameter.name in maximum.layout.estimated:
            values = maximum.estimates(parameter.name, index).to_numpy()
            _maxima(one, values, parameter, beside=is_posterior)
        title = style.wrapped(label or parameter.name, 100 // columns)
        for low, high in (ends for key, ends in prior if key == (parameter.name, index)):
            title += f"\nprior: {low:.2g} to {high:.2g}"
            one.set_ylim(one.get_ylim())
            one.axhspan(low, high, color="0.93", zorder=0, label="95% of a subject's prior")
        if parameter.link == "log":
            style.plain_log_ticks(one.yaxis)
        one.set_title(title, fontsize="medium")
        one.set(xlabel="subject", ylabel=style.quantity(parameter))
        style.name_ticks(one.xaxis, subjects, room=100 // columns, most=45 // columns)
    style.legend(figure, axes, columns=3)
    figure.suptitle(style.wrapped(result.title + _left_out(shown, every), 80))
    return figure


def _some[T](every: list[T], kind: Callable[[T], str]) -> list[T]:
    """As many as a figure can hold, in their order, taking from each kind in turn."""
    turns = pd.Series(map(kind, every)).groupby(list(map(kind, every))).cumcount()
    return [every[i] for i in sorted(turns.sort_values(kind="stable").index[:MOST_PANELS])]


def _left_out(shown: Sized, every: Sized) -> str:
    return f": {len(shown)} of {len(every)} values; the tables have all" * (len(shown) < len(every))


def _estimated(result: Fit | MaximumLikelihood) -> list[tuple[Parameter, str, Index]]:
    """Each value that a subject has: its parameter, its label, and what selects it."""
    layout = result.layout
    if isinstance(result, Fit):
        varying = [x for x in merged(result.summaries.sample) if np.ptp(x.draws)]
        found = [(x.name, x.label, x.index) for x in varying or result.summaries.sample]
    else:
        found = [
            (value.parameter.name, layout.served(value), layout.where(value))
            for value in _with_integers(layout)
        ]
    return [
        (layout.parameters[name], f"{next(iter(index))} {label}" if is_bare else label, index)
        for name, label, index in found
        for is_bare in [len(index) == 1 and "=" not in label]
    ]


def _with_integers(layout: Layout) -> list[FreeValue]:
    integers = [
        FreeValue(layout.parameters[name], (place,))
        for name in layout.summed
        for place, entry in layout.entries[name].items()
        if isinstance(entry, str)
    ]
    return [*layout.free_values, *integers]


def _subject_prior(fit: Fit) -> list[tuple[tuple[str, Index], Array]]:
    """The central 95% of each value's prior, except those that a user's own model supplies."""
    layout, rng = fit.layout, np.random.default_rng(0)
    latent = rng.multivariate_normal(*single_subject_prior(layout), 20_000)
    ends = np.quantile(layout.from_link(layout.to_bounds(latent)), _LEVELS[::2], axis=0).T
    return [
        ((value.parameter.name, layout.where(value)), own)
        for value, own in zip(layout.free_values, ends, strict=True)
        if value.parameter.name not in fit.record.get("given", ())
    ]


def _intervals(axes: Axes, fit: Fit, name: str, index: Index) -> None:
    def chosen(found: list[Quantity]) -> list[Quantity]:
        return [one for one in found if (one.name, one.index) == (name, index)]

    subjects = chosen(fit.summaries.subjects)
    low, middle, high = np.quantile([one.draws for one in subjects], _LEVELS, axis=(1, 2))
    error, label = [middle - low, high - middle], "subject: median, 95% interval"
    axes.errorbar(range(len(middle)), middle, error, ls="", ms=4, label=label, **style.pen(0))
    if len(bounded := np.flatnonzero([one.on_bound for one in subjects])):
        style.ring(axes, bounded, middle[bounded], "the interval reaches a bound")
    for one in chosen(fit.summaries.population) if len(subjects) > 1 else ():
        low, middle, high = np.quantile(one.draws, _LEVELS)
        label = "population's centre, 95% interval"
        axes.axhspan(low, high, color=style.SKY, alpha=0.3, lw=0, label=label)
        axes.axhline(middle, color=style.SKY, lw=1, zorder=1)


def _maxima(axes: Axes, values: Array, parameter: Parameter, beside: bool) -> None:
    x, shown = np.arange(len(values)) + 0.25 * beside, values
    if parameter.link == "log":
        # An estimate at a bound of 0 would leave the others no room on a log scale.
        shown = values.clip(axes.get_ylim()[0] / 10 if beside else np.nanmax(values) / 1e4)
    off = shown > values
    axes.plot(x[~off], shown[~off], "x", color=style.RED, ms=5, label="maximum likelihood")
    if off.any():
        axes.plot(x[off], shown[off], "v", color=style.RED, ms=5, label="below the scale")


def priors(fit: Fit) -> Figure:
    """The posterior of each variable of the hierarchy, beside its prior.

    Examples
    --------
    >>> priors(fit).savefig("priors.pdf")  # doctest: +SKIP
    """
    if not (every := fit.summaries.hierarchy):
        raise InputError(f"Every prior of {fit.name} is your own. Plot them with ArviZ.")
    variables = _some(every, lambda one: one.name)
    figure, axes = style.panels(len(variables), height=1.6)
    if left_out := _left_out(variables, every):
        figure.suptitle(f"The hierarchy{left_out}")
    scales = {v.block: f"{v.parameter.link} scale" for v in fit.layout.free_values}
    scales |= {slope.name: "change over 2 SDs of the column" for slope in fit.layout.slopes}
    for one, variable in zip(axes, variables, strict=True):
        name = variable.name
        prior = Prior.parse(fit.record["priors"][name]).distribution()
        x, density, _ = array_stats.kde(variable.draws.ravel())
        one.fill_between(x, density / density.max(), color=style.BLUE, lw=0, label="posterior")
        x = np.linspace(min(x[0], prior.ppf(0.01)), max(x[-1], prior.ppf(0.99)), 200)
        one.plot(x, prior.pdf(x) / prior.pdf(x).max(), "--", color=style.BLACK, lw=1, label="prior")
        scale = scales[max((block for block in scales if name.startswith(block)), key=len)]
        one.set_title(variable_title(variable), fontsize="small")
        one.set_xlabel(scale.replace("identity", "natural"), fontsize="small")
        one.set(yticks=[], ylim=(0, 1.05))
    figure.supylabel("relative density", fontsize="medium")
    style.legend(figure, axes)
    return figure


def variable_title(variable: Quantity, width: int = 36) -> str:
    label = f"\n[{style.wrapped(variable.label, width)}]" * bool(variable.label)
    return style.wrapped(variable.name, width) + label


def leading_variables(fit: Fit) -> list[Quantity]:
    """What describes the population: its centres, a user's own variables, its SDs and effects."""
    known = fit.summaries
    spreads = [one for one in known.hierarchy if not one.name.endswith(("_mu", "_shift"))]
    found = [*merged(known.population), *known.own(), *spreads] or known.sample
    return _some([one for one in found if np.ptp(one.draws)], lambda one: one.name)


def pairs(fit: Fit) -> Figure:
    """Draws of the population's first ten values against each other, with any divergences.

    Examples
    --------
    >>> pairs(fit).savefig("pairs.pdf")  # doctest: +SKIP
    """
    # ArviZ's pair plot can only draw through pyplot, and on at most six variables by default.
    variables = [*leading_variables(fit), *fit.summaries.subjects]
    centres = sum(
        one.of == "own model" or one.name in fit.layout.parameters for one in leading_variables(fit)
    )
    variables = variables[: np.clip(centres, 2, MAX_PAIRED)]
    values = [one.draws.ravel() for one in variables]
    names = [variable_title(one, 14) for one in variables]
    diverging = fit.sampler_statistics["diverging"].to_numpy().ravel()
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

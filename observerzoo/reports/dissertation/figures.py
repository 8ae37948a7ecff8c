"""Figures of chapter 5 of Bhardwaj (2013), from maximum-likelihood fits of its 20 models."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from observerzoo.comparison.standings import standings
from observerzoo.comparison.tables import Comparison
from observerzoo.reports import style
from observerzoo.reports.dissertation import published
from observerzoo.reports.plots.comparison import draw_standing
from observerzoo.reports.plots.responses import over_subjects
from observerzoo.results.fits import Fit, MaximumLikelihood

type Maxima = Mapping[str, MaximumLikelihood]


def figure_5_1(maxima: Maxima) -> Figure:
    """Each equal-precision model less its variable-precision twin.

    Examples
    --------
    >>> figure_5_1(maxima).savefig("figure_5_1.pdf")  # doctest: +SKIP
    """
    return _differences(maxima, published.EP_TWINS, published.EP_TWINS)


def figure_5_2(maxima: Maxima) -> Figure:
    """Each VP model with one precision less its twin with a precision for each condition.

    Examples
    --------
    >>> figure_5_2(maxima).savefig("figure_5_2.pdf")  # doctest: +SKIP
    """
    return _differences(maxima, published.PRECISION_TWINS, published.PRECISION_TWINS)


def figure_5_3(maxima: Maxima) -> Figure:
    """VP6 to VP10, against VP9 by BIC and against VP10 by AIC.

    Examples
    --------
    >>> figure_5_3(maxima).savefig("figure_5_3.pdf")  # doctest: +SKIP
    """
    bic, aic = (
        [(f"VP{n}", f"VP{reference}") for n in range(6, 11) if n != reference]
        for reference in (9, 10)
    )
    return _differences(maxima, bic, aic)


def _differences(maxima: Maxima, bic: list[tuple[str, str]], aic: list[tuple[str, str]]) -> Figure:
    figure = style.new_figure(height=6.4)
    rows = figure.subplots(2, 2, sharey="row", width_ratios=(3, 1.2))
    for (each, mean), criterion, pairs in zip(rows, ("bic", "aic"), (bic, aic), strict=True):
        gaps = published.gaps(published.by_subject(maxima, criterion), pairs)
        for i, (_, gap) in enumerate(gaps.items()):
            bar = {"color": style.COLOURS[i % 5], "hatch": "////" * (i >= 5), "hatchcolor": "white"}
            offset = 0.85 * ((i + 0.5) / len(pairs) - 0.5)
            each.bar(np.arange(len(gap)) + offset, gap, 0.85 / len(pairs), **bar)
            mean.bar(i, gap.mean(), yerr=gap.sem(), **bar)
        for axes in (each, mean):
            style.tidy(axes).axhline(0, color=style.BLACK, lw=0.8)
        each.set(xlabel="subject", ylabel=f"difference in {criterion.upper()}")
        mean.set_title("mean ± SE", fontsize="medium")
        style.name_ticks(each.xaxis, gaps.index, room=70)
        style.name_ticks(mean.xaxis, gaps.columns, room=0)
    return figure


def figure_5_5(maxima: Maxima) -> Figure:
    """Each subject's maximum-likelihood estimates under VP9 and VP10.

    Examples
    --------
    >>> figure_5_5(maxima).savefig("figure_5_5.pdf")  # doctest: +SKIP
    """
    figure, axes = style.panels(8, height=2.7)
    for row, model in zip((axes[:4], axes[4:]), ("VP9", "VP10"), strict=True):
        maximum = maxima[model]
        names = ("prior_present", "precision_scale", "mean_precision", "assumed_correlation")
        for one, name in zip(row, names, strict=True):
            values = maximum.trace["estimates"].to_dataset()[name].to_pandas()
            if maximum.layout.varies(name):
                _against_truth(one, maximum, name, values)
            else:
                one.plot(range(len(values)), values.iloc[:, 0], "o", color=style.GREY, ms=4)
                one.set(xlabel="subject", ylabel=style.quantity(maximum.layout.parameters[name]))
                style.name_ticks(one.xaxis, values.index, most=6)
            one.set_title(model, fontsize="medium")
    style.legend(figure, axes)
    return figure


def overview(comparison: Comparison, fit: Fit) -> Figure:
    """Every model's evidence, and one fit's posterior means against the true correlation.

    Examples
    --------
    >>> overview(comparison, fits["VP10"]).savefig("overview.pdf")  # doctest: +SKIP
    """
    figure, (left, *right) = style.panels(3, height=3.9)
    table = standings(comparison)["log_evidence"]
    draw_standing(left, "log_evidence", table, list(table.index))
    left.set(xlabel="log Bayes factor against it (nats)", title="Evidence")
    left.tick_params(axis="y", labelsize="small")
    posterior = fit.draws
    shown = {"assumed_correlation": "belief", "mean_precision": "precision"}
    for axes, (name, title) in zip(right, shown.items(), strict=True):
        _against_truth(axes, fit, name, posterior[name].mean(("chain", "draw")).to_pandas())
        axes.set_title(f"{fit.name}: {title}")
    style.legend(figure, right)
    return figure


def _against_truth(
    axes: Axes, result: Fit | MaximumLikelihood, name: str, values: pd.DataFrame
) -> None:
    rho = result.trials.table.groupby("condition")["rho"].mean()[values.columns].to_numpy()
    over_subjects(axes, values, rho)
    if name == "assumed_correlation":
        axes.plot([0, 1], [0, 1], "--", color=style.BLACK, lw=1, label="ideal observer")
    else:
        axes.set_yscale("log")
        style.plain_log_ticks(axes.yaxis)
    axes.set_xticks(rho, [f"{value:.2g}" for value in rho])
    axes.set(xlabel="true correlation", ylabel=style.quantity(result.layout.parameters[name]))

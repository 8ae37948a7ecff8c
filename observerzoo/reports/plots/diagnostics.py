"""Figures that tell whether a fit can be trusted. ArviZ draws those that it has."""

import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from observerzoo.comparison.scores import gather
from observerzoo.reports import style
from observerzoo.reports.plots.parameters import leading_variables, variable_title
from observerzoo.results import limits
from observerzoo.results.fits import Fit


def traces(fit: Fit) -> Figure:
    """Each chain's draws of the group's values, SDs and effects.

    Examples
    --------
    >>> traces(fit).savefig("traces.pdf")  # doctest: +SKIP
    """
    visuals = {"trace": {"width": 0.4, "alpha": 0.7}, "ticklabels": False}
    figure = _by_variable(fit, arviz_plots.plot_trace, visuals)
    figure.supxlabel("draw (a colour for each chain)", fontsize="medium")
    return figure


def ranks(fit: Fit) -> Figure:
    """Each chain's rank distribution less the uniform one; dots mark where chains disagree.

    Examples
    --------
    >>> ranks(fit).savefig("ranks.pdf")  # doctest: +SKIP
    """
    visuals = {"ecdf_lines": {"width": 0.8}, "remove_axis": False}
    # Draws beyond the effective number add nothing to the test, and take long to draw.
    sizes = fit.draws.sizes
    effective = np.fmin(fit.diagnostics["ess_bulk"], fit.diagnostics["ess_tail"]) / sizes["chain"]
    step = int(np.ceil(sizes["draw"] / np.clip(np.nan_to_num(effective), 50, 200)))
    thinned = {"draw": slice(None, None, step)}
    figure = _by_variable(fit, arviz_plots.plot_rank, visuals, coords=thinned, envelope_prob=0.99)
    figure.supxlabel("fractional rank (a colour for each chain)", fontsize="medium")
    figure.supylabel("ECDF − uniform", fontsize="medium")
    return figure


def _by_variable(
    fit: Fit, plot: Callable[..., Any], visuals: dict[str, Any], **options: Any
) -> Figure:
    variables = leading_variables(fit)
    figure, axes = style.panels(len(variables), height=1.45, sharex=True)
    # One variable along a dimension is several times faster in ArviZ than many variables.
    sample = {name: fit.draws[name].to_numpy() for name in ("chain", "draw")}
    draws = xr.DataArray([one.draws for one in variables], {"panel": range(len(axes)), **sample})
    posterior = draws.to_dataset(name="value")
    colours = [style.pen(chain)["color"] for chain in range(draws.sizes["chain"])]
    aesthetics = {"aes": {"color": ["chain"], "overlay": ["chain"]}, "color": colours}
    collection = _collection(posterior, axes, "panel", range(len(axes)), **aesthetics)
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": fit.sampler_statistics})
    visuals |= {"title": False, "xlabel": False}
    with warnings.catch_warnings():
        # The fit has its own verdict on that, from all of its draws.
        warnings.filterwarnings("ignore", "At least one parameter has an ESS below")
        plot(tree, plot_collection=collection, backend="matplotlib", visuals=visuals, **options)
    for one, variable in zip(axes, variables, strict=True):
        one.set_title(variable_title(variable), fontsize="small")
        one.tick_params(labelsize="small")
        one.locator_params(nbins=4)
    return figure


def _collection(data: xr.Dataset, axes: list[Axes], dimension: str, labels: Any, **aes: Any) -> Any:
    """Lets ArviZ draw on our axes, where it would otherwise open a figure in pyplot."""
    figure = np.array(axes[0].figure, dtype=object)
    targets = {"figure": figure, "plot": (dimension, np.array(axes, dtype=object))}
    tree = xr.DataTree(xr.Dataset(targets, {dimension: list(labels)}))
    return arviz_plots.PlotCollection(data, tree, backend="matplotlib", **aes)


def energy(fit: Fit) -> Figure:
    """Each chain's BFMI, which should pass 0.3, and the two distributions of energy behind it.

    Examples
    --------
    >>> energy(fit).savefig("energy.pdf")  # doctest: +SKIP
    """
    figure, axes = style.panels(2, height=2.4)
    kinds = ["marginal", "transition"]
    data = xr.Dataset({"energy_": ("energy", [0, 0])}, {"energy": kinds})
    colours = {"aes": {"color": ["energy"]}, "color": list(style.COLOURS[:2])}
    collection = _collection(data, axes, "column", ["bfmi", "energy"], **colours)
    visuals: Any = {"legend": False, "title": False, "remove_axis": False}
    tree = xr.DataTree.from_dict({"sample_stats": fit.sampler_statistics})
    arviz_plots.plot_energy(
        tree, plot_collection=collection, backend="matplotlib", kind="kde", visuals=visuals
    )
    axes[0].set(xlabel="BFMI", ylabel="chain", yticks=fit.draws["chain"].to_numpy())
    axes[1].set(xlabel="energy, centred (nats)", ylabel="density")
    axes[1].legend(axes[1].lines[:2], kinds, frameon=False)
    return figure


def accuracy(fit: Fit) -> Figure:
    """Each trial's Pareto k, and the measured error of each subject's surrogate.

    Examples
    --------
    >>> accuracy(fit).savefig("accuracy.pdf")  # doctest: +SKIP
    """
    figure, (left, right) = style.panels(2, height=2.6)
    pareto_k = fit.trace["loo"].to_dataset()["pareto_k"]
    collection = _collection(pareto_k.to_dataset(), [left], "column", ["k"])
    visuals: Any = {"khat": {"size": 3, "rasterized": True}, "hlines": False, "hover": False}
    loo = SimpleNamespace(pareto_k=pareto_k)
    arviz_plots.plot_khat(
        loo, plot_collection=collection, backend="matplotlib", color=style.BLUE, visuals=visuals
    )
    left.set(xlabel="trial", ylabel="Pareto k")
    left.locator_params(axis="x", nbins=5)
    subjects = fit.trials.subjects
    right.plot(
        range(len(subjects)), fit.trace["subjects"]["surrogate_error"], ls="", **style.pen(0)
    )
    right.set(xlabel="subject", ylabel="surrogate's error (SD, nats)")
    style.name_ticks(right.xaxis, subjects, room=50, most=22)
    good_k = gather([fit])[0].totals["pareto_k_limit"]
    for axes, limit in ((left, good_k), (right, limits.MAX_SURROGATE_ERROR)):
        axes.axhline(limit, color=style.RED, ls="--", lw=1, label="limit")
    style.legend(figure, [right])
    return figure

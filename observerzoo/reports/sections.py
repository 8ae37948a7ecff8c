"""One model's part of the page. This is the slow work, which runs in a process for each core."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from observerzoo.data.trials import Trials
from observerzoo.reports import style
from observerzoo.reports.curves import Curves, psychometric_curves
from observerzoo.reports.curves.misses import misses
from observerzoo.reports.curves.points import GROUP
from observerzoo.reports.curves.series import ALL
from observerzoo.reports.curves.statistics import Proportion
from observerzoo.reports.markup import embedded, render
from observerzoo.reports.methods import Fitted
from observerzoo.reports.plots import responses as curve_figures
from observerzoo.reports.plots.diagnostics import accuracy, energy, ranks, traces
from observerzoo.reports.plots.parameters import estimates, pairs, priors
from observerzoo.reports.posterior_table import posterior_table
from observerzoo.results.fits import Fit, load

_MISSING = 255


@dataclass(frozen=True)
class Gallery:
    """Turns figures into the page's images, and saves them as well if `suffix` is given."""

    folder: Path
    suffix: str | None

    def add(self, drawn: dict[str, Figure], prefix: str = "") -> dict[str, str]:
        for name, figure in drawn.items() if self.suffix else ():
            style.save(figure, self.folder / f"{prefix}{name}.{self.suffix}")
        return {name: embedded(figure) for name, figure in drawn.items()}


@dataclass(frozen=True, eq=False)
class Section:
    """`body` is HTML. `tables` are this model's rows of the page's CSV files."""

    name: str
    headline: list[str]
    misses: list[str]
    trusted: bool
    body: str
    tables: dict[str, pd.DataFrame]
    fitted: list[Fitted]


def model_section(
    paths: dict[str, Path],
    gallery: Gallery,
    against: Sequence[str],
    by: Sequence[str],
    trials: Trials | None,
) -> Section:
    """From the files of one model, by method. The rest is for `psychometric_curves`."""
    fit, maximum = (load(paths[method]) if method in paths else None for method in ("nuts", "mle"))
    result = fit or maximum
    assert result is not None
    curves = psychometric_curves(result, against=against, by=by, trials=trials)
    drawn = {"curves": curve_figures.curves(curves), "estimates": estimates(result, maximum)}
    tables = {"curves": curves.points, "goodness": curves.goodness}
    if fit:
        plots = [priors] * bool(fit.summaries.hierarchy) + [pairs, traces, ranks, energy, accuracy]
        drawn |= {plot.__name__: plot(fit) for plot in plots}
        tables |= {"posterior": posterior_table(fit), "diagnostics": _diagnostics(fit)}
        tables["contrasts"] = fit.contrasts()
    if maximum:
        tables["maximum_likelihood"] = maximum.table.drop(columns="model")
        tables["maximum_likelihood_parameters"] = maximum.parameters.drop(columns="model")
    body = render(
        "model.html",
        description=repr(result.observer),
        images=gallery.add(drawn, f"{result.name}-"),
        tables=tables,
        misses=misses(curves),
        in_words=fit and fit.in_words(),
        subject_curves=_packed(curves, result.trials.subjects),
    )
    fitted = [Fitted.of(one) for one in (maximum, fit) if one]
    trusted = fit is None or fit.trusted
    return Section(result.name, result.headline(), misses(curves), trusted, body, tables, fitted)


def _diagnostics(fit: Fit) -> pd.DataFrame:
    shown = ("r_hat", "ess_bulk", "ess_tail", "divergences", "surrogate_error")
    row = {"trusted": fit.trusted, **{name: fit.diagnostics[name] for name in shown}}
    return pd.DataFrame([row | {"largest_pareto_k": float(fit.trace["loo"]["pareto_k"].max())}])


def _packed(curves: Curves, subjects: list[str]) -> dict[str, object]:
    """Every subject's curves, for the page's script to draw: as images they would not fit.

    `values` is [subject, point, quantity] in bytes. Their steps, less than a pixel, divide the
    range between each panel's first and last `y_ticks`.
    """
    keys, quantities = ["curve", "panel", "series", "x"], ["observed", "predicted", "low", "high"]
    points = curves.of(None).points.reset_index(drop=True)
    own = curves.points[curves.points["subject"] != GROUP].set_index(["subject", *keys])
    every = pd.DataFrame({"subject": subjects}).merge(points[keys], how="cross")
    values = own.reindex(pd.MultiIndex.from_frame(every))[[*quantities, "error", "missed"]]
    scaled = values.to_numpy(float, copy=True).reshape(len(subjects), len(points), -1)
    panels, goodness = [], curves.goodness_in_words
    for (curve, panel), (first, *_) in curves.panels.items():
        here = points[(points["curve"] == curve) & (points["panel"] == panel)]
        if here.empty:
            continue
        is_share = isinstance(first.statistic, Proportion)
        y = _ticks([0, 1] if is_share else scaled[:, here.index, : len(quantities)])
        scaled[:, here.index, : len(quantities)] -= y[0][0]
        scaled[:, here.index, :-1] /= y[-1][0] - y[0][0]
        series = [
            [style.pen(curves.labels(curve).index(str(label)))["color"], rows.index.tolist()]
            for label, rows in here.groupby("series", sort=False)
        ]
        labels = [label for label in curves.labels(curve) if curves.labels(curve) != [ALL]]
        panels.append(
            {"curve": curve, "title": panel, "x": first.x_label, "y": first.y_label}
            | {
                "ticks": list(enumerate(first.ticks)) or _ticks(here["x"], counts=True),
                "y_ticks": y,
            }
            | {"joined": not first.ticks, "series": series}
            | {"legend": [[label, style.pen(i)["color"]] for i, label in enumerate(labels)]}
            | {"goodness": [goodness.get((s, curve, panel), "no trials") for s in subjects]}
        )
    packed = np.nan_to_num(np.rint(scaled.clip(0, 1) * (_MISSING - 1)), nan=_MISSING)
    return {
        "subjects": subjects,
        "x": [float(f"{x:.5g}") for x in points["x"]],
        "panels": panels,
        "values": b64encode(packed.astype(np.uint8).tobytes()).decode(),
    }


def _ticks(values: ArrayLike, counts: bool = False) -> list[tuple[float, str]]:
    """Round positions that span the values, with their labels. `counts` may be integers."""
    numbers = np.asarray(values, float)
    locator = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=counts and not (numbers % 1).any())
    low, high = locator.nonsingular(*np.nanquantile(numbers, [0, 1]))
    return [(float(at), f"{round(at, 12):zg}") for at in locator.tick_values(low, high)]

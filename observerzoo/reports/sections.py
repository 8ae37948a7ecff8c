"""One model's part of the page. This is the slow work, which runs in a process for each core."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from observerzoo.reports import style
from observerzoo.reports.curves import GROUP, Curves, psychometric_curves
from observerzoo.reports.markup import embedded, render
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
    trusted: bool
    body: str
    tables: dict[str, pd.DataFrame]
    records: list[dict[str, Any]]


def model_section(paths: dict[str, Path], gallery: Gallery) -> Section:
    """From the files of one model, by method."""
    fit, maximum = (load(paths[method]) if method in paths else None for method in ("nuts", "mle"))
    result = fit or maximum
    assert result is not None
    curves = psychometric_curves(result)
    drawn = {"curves": curve_figures.curves(curves), "estimates": estimates(result, maximum)}
    tables = {"curves": curves.points, "goodness": curves.goodness}
    records = []
    if fit:
        plots = [priors] * bool(fit.summaries.hierarchy) + [pairs, traces, ranks, energy, accuracy]
        drawn |= {plot.__name__: plot(fit) for plot in plots}
        tables |= {"posterior": posterior_table(fit), "diagnostics": _diagnostics(fit)}
        tables["contrasts"] = fit.contrasts()
        records.append(fit.record | {"sizes": dict(fit.draws.sizes)})
    if maximum:
        tables["maximum_likelihood"] = maximum.table.drop(columns="model")
        tables["maximum_likelihood_parameters"] = maximum.parameters.drop(columns="model")
        records.append(maximum.record)
    body = render(
        "model.html",
        description=repr(result.observer),
        images=gallery.add(drawn, f"{result.name}-"),
        tables=tables,
        in_words=fit and fit.summaries.in_words(),
        subject_curves=_packed(curves, result.trials.subjects),
    )
    trusted = fit is None or fit.trusted
    return Section(result.name, result.headline(), trusted, body, tables, records)


def _diagnostics(fit: Fit) -> pd.DataFrame:
    shown = ("r_hat", "ess_bulk", "ess_tail", "divergences", "surrogate_error")
    row = {"trusted": fit.trusted, **{name: fit.diagnostics[name] for name in shown}}
    return pd.DataFrame([row | {"largest_pareto_k": float(fit.trace["loo"]["pareto_k"].max())}])


def _packed(curves: Curves, subjects: list[str]) -> dict[str, Any]:
    """Every subject's curves, for the page's script to draw: as images they would not fit.

    `values` is [subject, point, quantity] in bytes, whose steps are less than a pixel.
    """
    keys, quantities = ["curve", "panel", "series", "x"], ["observed", "error", "predicted"]
    points = curves.of(None).points.reset_index(drop=True)
    own = curves.points[curves.points["subject"] != GROUP].set_index(["subject", *keys])
    every = pd.DataFrame({"subject": subjects}).merge(points[keys], how="cross")
    values = own.reindex(pd.MultiIndex.from_frame(every))[[*quantities, "low", "high"]].to_numpy()
    packed = np.nan_to_num(np.rint(values * (_MISSING - 1)), nan=_MISSING).astype(np.uint8)
    panels, goodness = [], curves.goodness_in_words
    for (curve, panel), lines in curves.panels.items():
        here = points[(points["curve"] == curve) & (points["panel"] == panel)]
        x = MaxNLocator(4).tick_values(here["x"].min(), here["x"].max())
        x = x if here["x"].nunique() > 1 else here["x"].unique()
        ticks = enumerate(lines[0].ticks) if lines[0].ticks else ((at, f"{at:zg}") for at in x)
        series = [
            [style.pen(curves.labels.index(str(label)))["color"], rows.index.tolist()]
            for label, rows in here.groupby("series", sort=False)
        ]
        panels.append(
            {"curve": curve, "title": panel, "x": lines[0].x_label, "y": lines[0].y_label}
            | {"ticks": list(ticks), "joined": not lines[0].ticks, "series": series}
            | {"goodness": [goodness.get((s, curve, panel), "no trials") for s in subjects]}
        )
    return {
        "subjects": subjects,
        "legend": [[label, style.pen(i)["color"]] for i, label in enumerate(curves.labels)],
        "x": [float(f"{x:.5g}") for x in points["x"]],
        "panels": panels,
        "values": b64encode(packed.tobytes()).decode(),
    }

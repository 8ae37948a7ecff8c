"""The folder that sums up the reproduction: tables, main figures, and a README from its numbers."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from observerzoo.comparison.answer import answer, cautions
from observerzoo.comparison.standings import short_name, standings
from observerzoo.comparison.tables import Comparison
from observerzoo.files import write_csv
from observerzoo.reports import figures, style
from observerzoo.reports.curves import psychometric_curves
from observerzoo.reports.dissertation import published
from observerzoo.reports.markup import write_page
from observerzoo.results.fits import Fit, MaximumLikelihood

_SHOWN = ("EP9", "VP9")
_COMPARED = ("ranking", "subjects", "factors", "group_selection", "factor_selection", "pareto_k")


def write_chapter_4(
    maxima: Mapping[str, MaximumLikelihood], every: Path, folder: Path
) -> pd.DataFrame:
    """Figures 4.2 to 4.21 into `every`, and two of them into `folder`. Returns RMSE and R²."""
    goodness = {}
    for number, name in enumerate(map(str, np.transpose(published.EP_TWINS).flat), start=2):
        curves = psychometric_curves(maxima[name])
        goodness[name] = curves.of(None).goodness.drop(columns="subject")
        for place in [every, folder] if name in _SHOWN else [every]:
            style.save(figures.curves(curves), place / f"figure-4.{number}-{name}.png")
    return pd.concat(goodness, names=["model"]).reset_index(level=0)


def write_findings(
    folder: Path,
    fits: Mapping[str, Fit],
    maxima: Mapping[str, MaximumLikelihood],
    comparison: Comparison,
    goodness: pd.DataFrame,
    **texts: str,
) -> Path:
    """`texts` are the README's `credit`, `caveat` and `ideal` (findings on ideal observers)."""
    trials, found = maxima["VP9"].trials, standings(comparison)
    scores = {criterion: published.by_subject(maxima, criterion) for criterion in ("aic", "bic")}
    drawn = {
        "figure-4.1": figures.responses(trials),
        "figure-5.1": figures.figure_5_1(maxima),
        "figure-5.2": figures.figure_5_2(maxima),
        "figure-5.3": figures.figure_5_3(maxima),
        "figure-5.4": figures.rejection(comparison, ("bic", "aic")),
        "figure-5.5": figures.figure_5_5(maxima),
        "criteria": figures.criteria(comparison),
        "factors": figures.factors(comparison),
        "subject-map": figures.subject_map(comparison),
        "VP9-estimates": figures.estimates(fits["VP9"], maxima["VP9"]),
    }
    if "log_evidence" in found:
        drawn["overview"] = figures.overview(comparison, fits["VP10"])
    for name, figure in drawn.items():
        style.save(figure, folder / f"{name}.png")
    diagnostics = pd.DataFrame(
        [{"model": name, "trusted": fit.trusted, **fit.diagnostics} for name, fit in fits.items()]
    )
    tables = {
        "behaviour": published.behaviour(trials),
        "goodness": goodness,
        "published_differences": published.differences(scores),
        "published_claims": published.claims(scores, goodness),
        "table_5_2": _with_posterior(published.estimates(maxima), fits),
        "diagnostics": diagnostics,
        "mle_parameters": pd.concat([one.parameters for one in maxima.values()]),
        **{name: comparison.tables[name] for name in _COMPARED},
    }
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    return write_page(
        folder / "README.md",
        "reproduction.md",
        **texts,
        **tables,
        tables=list(tables),
        has_overview="overview" in drawn,
        trials=trials,
        answer=answer(comparison),
        cautions=cautions(comparison),
        standings=_side_by_side(found, list(comparison.ranking["model"])),
        trade_off=_trade_off(fits["VP9"]),
        version=fits["VP9"].record["versions"]["observerzoo"],
    )


def _with_posterior(table: pd.DataFrame, fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Add the hierarchical posterior of the mean over subjects."""
    summaries = {
        model: fits[model].summary(of="sample").set_index(["parameter", "condition"])
        for model in table["model"].unique()
    }
    rows = [
        summaries[model].loc[(name, condition.split(", ")[0]), ["mean", "2.5%", "97.5%"]].tolist()
        for model, name, condition in table[["model", "parameter", "condition"]].to_numpy()
    ]
    return table.join(pd.DataFrame(rows, columns=["posterior_mean", "low", "high"]))


def _side_by_side(found: dict[str, pd.DataFrame], models: list[str]) -> pd.DataFrame:
    columns = {
        short_name(name): {
            model: f"{behind:,.1f} ± {error:,.1f}" if behind else "best"
            for model, behind, error in table[["behind", "error"]].itertuples()
        }
        for name, table in found.items()
        if name != "subject_evidence"
    }
    return pd.DataFrame(columns).reindex(models).reset_index(names="model")


def _trade_off(fit: Fit) -> float:
    """The median over subjects of the posterior correlation of log J̄ and log τ."""
    draws = fit.draws.stack(sample=("chain", "draw"))
    precision = np.log(draws["mean_precision"].transpose("subject", "condition", ...).values)
    scale = np.log(draws["precision_scale"].transpose("subject", ...).values)
    pairs = zip(precision.mean(1), scale, strict=True)
    return float(np.median([np.corrcoef(pair)[0, 1] for pair in pairs]))

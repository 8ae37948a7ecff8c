"""Figures of a comparison of models."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from observerzoo.comparison.scores import NATS
from observerzoo.comparison.standings import NAMES, standings, unit
from observerzoo.comparison.tables import Comparison
from observerzoo.errors import InputError
from observerzoo.reports import style

_SCALE = (0, 1, 3, 10, 30, 100, 300, 1000)
_DASHES = ("-", "--", "-.", ":")


def criteria(comparison: Comparison) -> Figure:
    """How far each model is behind the best, by every criterion, with the error of that gap.

    Examples
    --------
    >>> criteria(oz.compare("results")).savefig("criteria.pdf")  # doctest: +SKIP
    """
    found = _needed(standings(comparison), "two models with a criterion in common")
    models = list(comparison.ranking["model"])
    columns = len(found) if len(found) < 5 else 3
    height = 0.19 * len(models) + 1.1
    figure, axes = style.panels(len(found), columns, height, sharey=True)
    for one, (name, table) in zip(axes, found.items(), strict=True):
        draw_standing(one, name, table, models)
    return figure


def draw_standing(axes: Axes, criterion: str, table: pd.DataFrame, models: list[str]) -> None:
    """One of the `standings`, with a row for each of `models`."""
    table = table.reindex(models)
    _gaps(axes, table["behind"], table["error"], np.arange(len(models)), **style.pen(0))
    axes.plot(0, table["behind"].argmin(), "*", color=style.RED, ms=12, zorder=3)
    _gap_axis(axes, table["behind"].max(), f"behind the best{unit(criterion)}")
    axes.set_title(NAMES[criterion], fontsize="medium")
    _rows(axes, models)


def factors(comparison: Comparison) -> Figure:
    """How far each level of each factor is behind the best level, by every criterion.

    Examples
    --------
    >>> factors(oz.compare("results")).savefig("factors.pdf")  # doctest: +SKIP
    """
    table = _needed(comparison.factors, "models that differ in some factor")
    names = list(table["criterion"].unique())
    tallest = table.groupby("factor")["level"].nunique().max()
    figure, axes = style.panels(table["factor"].nunique(), 3, 0.45 * tallest + 1.2)
    for one, (factor, own) in zip(axes, table.groupby("factor", sort=False), strict=True):
        levels = pd.Index(own["level"].unique())
        scale = own["criterion"].map(NATS).abs()
        behind = own["difference"].abs() * scale
        error = own[["mcse", "se_subject"]].max(axis=1) * scale
        for i, name in enumerate(names):
            at = own["criterion"] == name
            y = levels.get_indexer(own["level"][at]) + 0.7 * ((i + 0.5) / len(names) - 0.5)
            _gaps(one, behind[at], error[at], y, label=NAMES[name], **style.pen(i))
        _gap_axis(one, behind.max(), "behind the best level (nats)")
        _rows(one, list(levels))
        confounded = "\n(confounded with other factors)" * (not own["balanced"].all())
        one.set_title(style.wrapped(factor) + confounded, fontsize="medium")
    style.legend(figure, axes, columns=3)
    return figure


def subject_map(comparison: Comparison, criterion: str | None = None) -> Figure:
    """How far each model is behind each subject's best, which is starred.

    Parameters
    ----------
    comparison
        What `compare` returned.
    criterion
        "subject_evidence", "elpd_loo", "elpd_loso", "aic" or "bic".

    Examples
    --------
    >>> subject_map(comparison, "bic").savefig("subject_map.pdf")  # doctest: +SKIP
    """
    available = _needed(subject_criteria(comparison), "two models with a criterion in common")
    name = criterion or available[0]
    if name not in available:
        raise InputError(f"These fits have {', '.join(available)} by subject, but not {name!r}.")
    table, compared = comparison.subjects, standings(comparison)[name].index
    models = [model for model in comparison.ranking["model"] if model in compared]
    wide = table.pivot(index="model", columns="subject", values=name)
    gain = np.sign(NATS[name]) * wide.loc[models, table["subject"].unique()]
    gain = gain.dropna(axis=1)  # Subjects whose own evidence is in doubt.
    behind = (gain.max() - gain).to_numpy()
    width = min(style.WIDTH, 0.45 * gain.shape[1] + 4.5)
    figure, (axes,) = style.panels(1, height=max(0.2 * len(models) + 0.8, 2.4), width=width)
    steps = BoundaryNorm(_SCALE, 256, extend="max")
    image = axes.imshow(behind, "viridis_r", steps, aspect="auto", interpolation="nearest")
    axes.plot(behind.argmin(0), "*", color=style.BLACK, ms=8 if gain.shape[1] < 50 else 4)
    figure.colorbar(image, label=f"behind the best{unit(name)}", format="{x:g}")
    style.name_ticks(axes.xaxis, gain.columns, room=int(7 * width))
    style.name_ticks(axes.yaxis, models, most=len(models))
    axes.set(xlabel="subject", ylabel="model", title=NAMES[name])
    return figure


def subject_criteria(comparison: Comparison) -> list[str]:
    """The criteria that are sums over subjects, with the one that ranks the models first."""
    names = [name for name in standings(comparison) if name in comparison.subjects]
    return sorted(names, key=lambda name: name not in ("subject_evidence", "bic"))


def rejection(comparison: Comparison, criteria: tuple[str, ...] | None = None) -> Figure:
    """How many subjects put every model of a level more than a threshold behind their best.

    Parameters
    ----------
    comparison
        What `compare` returned.
    criteria
        Each gets a row of panels. By default, "subject_evidence", "bic" and "aic".

    Examples
    --------
    >>> rejection(comparison, ("bic", "aic")).savefig("rejection.pdf")  # doctest: +SKIP
    """
    table = comparison.rejection
    wanted = criteria or ("subject_evidence", "bic", "aic")
    names = _needed([name for name in wanted if name in set(table["criterion"])], "a factor")
    factors, subjects = table["factor"].unique(), comparison.subjects["subject"].nunique()
    figure, axes = style.panels(len(names) * len(factors), min(len(factors), 3), height=2.9)
    pairs = [(name, factor) for name in names for factor in factors]
    for one, (name, factor) in zip(axes, pairs, strict=True):
        levels = list(table.loc[table["factor"] == factor, "level"].unique())
        own = table[(table["criterion"] == name) & (table["factor"] == factor)]
        end = np.fmax(1.2 * own["threshold"].max(), 10)
        for level, steps in own.groupby("level", sort=False):
            i, counts = levels.index(level), steps["subjects_rejecting"].tolist()
            line = {"color": style.pen(i)["color"], "ls": _DASHES[i % len(_DASHES)]}
            x, label = [*steps["threshold"], end], style.wrapped(level, 20)
            one.step(x, [*counts, counts[-1]], where="post", label=label, **line)
        _gap_axis(one, end / 2, f"threshold on {NAMES[name]}{unit(name)}")
        one.xaxis.label.set_fontsize("small")
        ticks = MaxNLocator(5, integer=True).tick_values(0, subjects)
        # The legend gets room of its own above the curves.
        top = (1.1 + 0.16 * np.ceil(len(levels) / 2)) * subjects
        one.set(yticks=ticks[ticks <= subjects], ylim=(-0.04 * subjects, top))
        one.set_ylabel("subjects rejecting")
        one.set_title(style.wrapped(factor), fontsize="medium")
        if len(own):
            one.legend(frameon=False, fontsize="small", loc="upper center", ncols=2)
    return figure


def group_selection(comparison: Comparison) -> Figure:
    """How common each model is among subjects, and the probability that it is the commonest.

    Examples
    --------
    >>> group_selection(oz.compare("results")).savefig("group_selection.pdf")  # doctest: +SKIP
    """
    table = _needed(comparison.group_selection, "two trusted hierarchical fits of two subjects")
    figure, (left, right) = style.panels(2, height=0.19 * len(table) + 0.9, sharey=True)
    y = np.arange(len(table))
    left.barh(y, table["frequency"], xerr=table["frequency_sd"], color=style.SKY)
    right.barh(y, table["protected_exceedance"], color=style.SKY)
    for axes, label in ((left, "frequency ± SD"), (right, "protected exceedance probability")):
        axes.axvline(1 / len(table), color=style.BLACK, ls="--", lw=1, label="all models alike")
        axes.set(xlabel=label, xlim=(0, 1))
    _rows(left, list(table["model"]))
    style.legend(figure, [left])
    return figure


def _needed[T: (pd.DataFrame, dict, list)](found: T, what: str) -> T:
    if not len(found):
        raise InputError(f"This figure needs {what}, which the comparison lacks.")
    return found


def _gaps(axes: Axes, behind: pd.Series, error: pd.Series, y: np.ndarray, **pen: object) -> None:
    axes.errorbar(behind, y, xerr=error.fillna(0), ls="", ms=4, lw=1, **pen)  # type: ignore[arg-type]


def _gap_axis(axes: Axes, largest: float, label: str) -> None:
    """Linear up to 10 and logarithmic beyond, so that close rivals and hopeless ones both show."""
    axes.set_xscale("symlog", linthresh=10)
    end = max(2 * largest, 11)
    ticks = [0, 5, *(10**power for power in range(1, int(np.log10(end)) + 1))]
    ticks = sorted(ticks + [30] * bool(30 < end < 300))
    axes.set_xticks(ticks, [f"{t // 1000}k" if t >= 1000 else str(t) for t in ticks])
    axes.set(xlim=(-1, end), xlabel=label)
    axes.grid(axis="x", color="0.9")


def _rows(axes: Axes, labels: list[str]) -> None:
    style.name_ticks(axes.yaxis, labels, most=len(labels))
    axes.set_ylim(len(labels) - 0.4, -0.6)

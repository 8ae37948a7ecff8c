"""Figures of a recovery: truth against estimate, confusion, planning, and rank ECDFs."""

import numpy as np
from matplotlib.figure import Figure

from observerzoo.reports import style
from observerzoo.studies.recovery_bands import rank_counts
from observerzoo.studies.recovery_results import SIZE, Recovery

METHODS = {"nuts": "posterior median and 90% interval", "mle": "maximum likelihood"}
_MOST_POINTS = 300


def parameter_recovery(recovery: Recovery, model: str | None = None) -> Figure:
    """Each subject's estimate against the truth, in the largest size of study."""
    table = recovery.largest(recovery.estimates)
    table = table[table["model"] == (model or recovery.record["models"][0])]
    groups = table.groupby(["parameter", "link"], sort=False)
    figure, axes = style.panels(len(groups))
    for one, ((label, link), rows) in zip(axes, groups, strict=True):
        ends = rows[["truth", "estimate"]].stack().dropna()
        # An estimate on a bound of 0 would otherwise squeeze all the others into a corner.
        floor = rows["truth"].min() / 10 if link == "log" else -np.inf
        for i, (method, own) in enumerate(rows.groupby("method", sort=False)):
            own = own.head(_MOST_POINTS)
            if method == "nuts":
                one.vlines(own["truth"], own["low"], own["high"], style.SKY, alpha=0.3, lw=0.8)
            shown = own["estimate"].clip(floor)
            one.plot(own["truth"], shown, ls="", ms=3, label=METHODS[method], **style.pen(i))
        line = [max(ends.min(), floor), ends.max()]
        one.plot(line, line, color=style.BLACK, lw=0.8, label="equality")
        if link == "log":
            one.set(xscale="log", yscale="log")
            style.plain_log_ticks(one.xaxis)
            style.plain_log_ticks(one.yaxis)
        one.set_title(_title(label), fontsize=9)
        one.set_xlabel("true value")
    for one in axes[::4]:
        one.set_ylabel("estimate")
    style.legend(figure, axes)
    return figure


def confusion_matrices(recovery: Recovery) -> Figure:
    """How many of each model's studies every criterion gave to each model, at the largest size."""
    models = recovery.record["models"]
    groups = recovery.largest(recovery.confusion).groupby("criterion", sort=False)
    columns = 4 if len(models) <= 5 else 2 if len(models) <= 12 else 1
    figure, axes = style.panels(len(groups), columns, style.WIDTH / columns, sharey=True)
    for one, (criterion, rows) in zip(axes, groups, strict=True):
        counts = rows["count"].to_numpy().reshape(len(models), -1)
        shares = counts / counts.sum(1, keepdims=True)
        one.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else style.BLACK
            one.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        style.name_ticks(one.xaxis, models, room=90 // columns)
        style.name_ticks(one.yaxis, models)
        one.set(title=criterion, xlabel="chosen model")
    for one in axes[::columns]:
        one.set_ylabel("true model")
    return figure


def planning(recovery: Recovery) -> Figure:
    """The share of studies in which the true model was chosen, by subjects and trials."""
    table = recovery.chances
    across, lines = SIZE[::-1] if table["trials"].nunique() > 1 else SIZE
    groups = table.groupby(["true_model", "criterion"], sort=False)
    columns = table["criterion"].nunique()
    figure, axes = style.panels(len(groups), columns, 2.3, sharex=True, sharey=True)
    for one, ((model, criterion), rows) in zip(axes, groups, strict=True):
        for i, (count, own) in enumerate(rows.groupby(lines)):
            bars = [own["share"] - own["low"], own["high"] - own["share"]]
            label = f"{lines}: {count}"
            # Moved apart a little, so that equal shares do not hide each other.
            place = own[across] * 1.015**i
            one.errorbar(place, own["share"], bars, elinewidth=0.6, label=label, **style.pen(i))
        one.set_title(f"{style.wrapped(model)} is true: {criterion}", fontsize=9)
        one.set(xscale="log", ylim=(-0.04, 1.04))
        one.set_xticks(ticks := rows[across].unique(), ticks)
        one.set_xticks([], minor=True)
    for one in axes[::columns]:
        one.set_ylabel("share chosen rightly")
    for one in axes[-columns:]:
        one.set_xlabel("trials a condition" if across == "trials" else "subjects")
    style.legend(figure, axes)
    return figure


def rank_ecdfs(recovery: Recovery) -> Figure:
    """Each quantity's ECDF of ranks less the uniform one, within the simultaneous band."""
    table, (low, high) = recovery.calibration, recovery.band
    uniform = np.linspace(0, 1, len(low) + 1)

    def departure(counts: np.ndarray) -> np.ndarray:
        return np.r_[0, counts] / counts[-1] - uniform

    figure, axes = style.panels(len(table), 5, 1.6, sharex=True, sharey=True)
    for one, row in zip(axes, table.itertuples(), strict=True):
        one.fill_between(uniform, departure(low), departure(high), color="#E3E3E3", lw=0)
        one.axhline(0, color=style.GREY, lw=0.6)
        found = departure(rank_counts(recovery.ranks[row.quantity]))
        one.plot(uniform, found, color=style.BLUE if row.inside else style.RED, lw=1.2)
        one.set_title(_title(row.quantity), fontsize=7.5)
        one.text(0.03, 0.03, "" if row.inside else "outside", transform=one.transAxes)
    figure.supxlabel("rank of the true value, as a share of the posterior draws", fontsize=10)
    figure.supylabel("ECDF − uniform", fontsize=10)
    return figure


def _title(label: str) -> str:
    name, bracket, conditions = label.partition("[")
    lines = [name.replace("_", " "), bracket + conditions]
    return "\n".join(style.wrapped(line, 34) for line in lines if line)

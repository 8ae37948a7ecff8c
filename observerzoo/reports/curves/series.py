"""What a psychometric curve is made of: which trials count towards which point."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from observerzoo.arrays import Array
from observerzoo.data.trials import Trials
from observerzoo.reports.curves.statistics import Histogram, Proportion, Statistic

MAX_POINTS = 9
ALL = "all trials"
"""The label of a line that is not one of several."""


@dataclass(frozen=True, eq=False)
class Series:
    """One line in one panel. Series with the same `curve` and `panel` are drawn together.

    x: for every trial, the position of its point, or NaN if it is not part of this line. A
        histogram has its bins for points, so only the NaNs matter.
    ticks: names for the positions 0, 1, …, where x is not a quantity.
    """

    curve: str
    panel: str
    label: str
    x: Array
    x_label: str
    y_label: str
    statistic: Statistic = field(default_factory=Proportion)
    ticks: tuple[str, ...] = ()


def varying(series: list[Series]) -> list[Series]:
    """Without the lines that have no trials, and the panels whose trials all have one x."""
    series = [line for line in series if np.isfinite(line.x).any()]
    places: dict[tuple[str, str], set[float]] = {}
    for line in series:
        x = line.statistic.centres if isinstance(line.statistic, Histogram) else line.x
        places.setdefault((line.curve, line.panel), set()).update(np.unique(x[np.isfinite(x)]))
    return [line for line in series if len(places[line.curve, line.panel]) > 1]


def binned(trials: Trials, values: ArrayLike, chosen: ArrayLike = True) -> Array:
    """For each chosen trial, the mean of its bin; NaN for the others.

    A few distinct values are their own bins. Otherwise bins hold equal numbers of trials, about
    20 or more for each subject.
    """
    x = pd.Series(np.where(chosen, np.asarray(values, float), np.nan)).round(9)
    if x.nunique() <= MAX_POINTS + 3:
        return x.to_numpy()
    count = int(np.clip(x.count() // (20 * len(trials.subjects)), 3, MAX_POINTS))
    # By rank, so that tied values stay together and take no others with them.
    bins = (x.rank() - 0.5) * count // x.count()
    return x.groupby(bins).transform("mean").to_numpy()


def condition_positions(trials: Trials) -> Array:
    """Each trial's place among `trials.conditions`, which are then the ticks."""
    return pd.Index(trials.conditions).get_indexer(trials.table["condition"]).astype(float)


def rates(
    trials: Trials, curve: str, x: Array, x_label: str, ticks: tuple[str, ...] = ()
) -> list[Series]:
    """Hits, false alarms and proportion correct; without `target_present`, only the responses."""
    present = presence(trials)

    def line(panel: str, label: str, chosen: ArrayLike, y: str, counted: ArrayLike = 1) -> Series:
        own = np.where(chosen, x, np.nan)
        return Series(curve, panel, label, own, x_label, y, Proportion(counted), ticks)

    if np.isnan(present).all():
        return [line("Responses", ALL, True, "proportion “present”")]
    return [
        line("Hits and false alarms", "target present", present == 1, "proportion “present”"),
        line("Hits and false alarms", "target absent", present == 0, "proportion “present”"),
        line("Accuracy", ALL, ~np.isnan(present), "proportion correct", present),
    ]


def presence(trials: Trials) -> Array:
    """1, 0, or NaN where the data do not say whether there was a target."""
    return trials.table.reindex(columns=["target_present"]).to_numpy(float)[:, 0]


def by_condition(trials: Trials) -> list[Series]:
    """The curves that any task has."""
    positions = condition_positions(trials)
    return rates(trials, "condition", positions, "condition", tuple(trials.conditions))

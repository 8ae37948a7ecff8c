"""The curves of any observer: its kind of response, against the columns that it uses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from observerzoo.arrays import Array, Integers, Mask
from observerzoo.data.needs import Needs
from observerzoo.data.responses import Circle, Interval, Item, Labels
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.reports.curves.columns import (
    MOST_LEVELS,
    SET_SIZE,
    Column,
    columns_named,
    stems,
)
from observerzoo.reports.curves.series import ALL, Series, binned, presence
from observerzoo.reports.curves.statistics import (
    Histogram,
    Mean,
    Proportion,
    Spread,
    Statistic,
    wrapped,
)

_BINS = 21
_SUMMARIES_OF_A_STEM = 2
_MOST_SPLITS = 3
_CLOSER = 0.8
"""Responses follow a column if their SD about it is under this share of their own."""


@dataclass(frozen=True, eq=False)
class Measure:
    """What is plotted upwards. `lines` has more than one statistic if each label has its own."""

    y_label: str
    lines: dict[str, Statistic]


@dataclass(frozen=True, eq=False)
class Distribution:
    """Where trials differ in their possible responses, `bins` is how many each trial can reach."""

    x_label: str
    histogram: Histogram
    ticks: tuple[str, ...] = ()
    bins: Integers | None = None


type Shown = tuple[list[Measure], list[Distribution]]


def general_curves(
    trials: Trials, against: Sequence[str], by: Sequence[str], effects: Sequence[str] = ()
) -> list[Series]:
    """Without `against` or `by`, the columns of the model and of its `effects` are taken."""
    series, varying = [], set()
    for task, (needs, rows) in trials.parts.items():
        chosen = np.isin(np.arange(len(trials)), rows)
        measures, distributions = _shown(trials, needs, chosen)
        used = _used(trials, needs, effects)
        found = {
            name: _informative(trials, columns_named(trials, name, chosen), measures[0])
            for name in dict.fromkeys([*(against or used), *(by or used)])
        }
        varying |= {name for name, own in found.items() if own}
        along = _distinct([column for name in against or used for column in found[name]])
        splits = [found[name][0] for name in by if found[name]] if by else _splits(trials, found)
        own = list(_curves(trials, measures, along, splits, bool(by)))
        for distribution in distributions if not (against and own) else ():
            if not own or len(distribution.histogram.centres) > 2:
                own += _histograms(distribution, splits[0].levels() if splits else {"": chosen})
        series += _of_task(trials, task, own)
    if constant := [name for name in (*against, *by) if name not in varying]:
        raise InputError(f"{constant[0]} is the same on every trial, so it can show nothing.")
    return [line for line in series if np.isfinite(line.x).any()]


def histograms(trials: Trials) -> list[Series]:
    """Of each task's responses, in each condition."""
    series = []
    for task, (needs, rows) in trials.parts.items():
        chosen = np.isin(np.arange(len(trials)), rows)
        (conditions,) = columns_named(trials, "condition", chosen)
        levels = (
            conditions.levels() if 1 < len(conditions.distinct) <= MOST_LEVELS else {"": chosen}
        )
        series += _of_task(trials, task, _histograms(_shown(trials, needs, chosen)[1][0], levels))
    return series


def _of_task(trials: Trials, task: str, series: Iterable[Series]) -> list[Series]:
    prefix = f"{task}: " * (len(trials.parts) > 1)
    return [replace(x, curve=prefix + x.curve, panel=prefix + x.panel) for x in series]


def _used(trials: Trials, needs: Needs, effects: Sequence[str]) -> list[str]:
    """The names that describe a trial. Those that lines are best split by come first."""
    if trials.needs is None:
        names = ["target_present", *trials.task.stimulus, "rho", "sigma_s", *stems(trials)]
    else:
        names = [*needs.labels, *needs.columns, *needs.optional]
    has_items = any(map(trials.is_stem, names))
    names = [name for name in (*names, *effects, "condition") if trials.columns_of(name)]
    return list(dict.fromkeys([*[SET_SIZE] * (has_items or SET_SIZE in names), *names]))


def _informative(trials: Trials, columns: list[Column], measure: Measure) -> list[Column]:
    """Those that vary. Of a stem's summaries, the few that the responses follow most."""

    def explained(column: Column) -> float:
        x = binned(trials, column.values)
        rows = np.flatnonzero(np.isfinite(x))
        terms = [
            t[0] for s in measure.lines.values() for t in s.terms(trials.responses[None], rows)
        ]
        table = pd.DataFrame(np.transpose(terms), dtype=float)
        return float((table.groupby(x[rows]).transform("mean").var() / table.var()).sum())

    columns = _distinct([column for column in columns if len(column.distinct) > 1])
    return sorted(columns, key=explained, reverse=True)[:_SUMMARIES_OF_A_STEM]


def _distinct(columns: list[Column]) -> list[Column]:
    return [x for i, x in enumerate(columns) if not any(map(x.repeats, columns[:i]))]


def _splits(trials: Trials, found: dict[str, list[Column]]) -> list[Column]:
    """The set size, and the columns with few values."""
    few = [
        column
        for name, own in found.items()
        for column in own
        if name == SET_SIZE or (not trials.is_stem(name) and len(column.distinct) <= MOST_LEVELS)
    ]
    return _distinct(few)[:_MOST_SPLITS]


def _curves(
    trials: Trials,
    measures: list[Measure],
    along: list[Column],
    splits: list[Column],
    only_split: bool,
) -> Iterator[Series]:
    """A row of panels for each measure, and for the first measure a row for each split."""
    for i, measure in enumerate(measures):
        title = measure.y_label[0].upper() + measure.y_label[1:]
        own = splits if only_split or i == 0 else []
        for split in [*[None] * (not only_split), *own]:
            curve = measure.y_label + (f" by {split.name}" if split else "")
            levels = split.levels() if split else {ALL: np.ones(len(trials), bool)}
            for column in (x for x in along if not (split and x.repeats(split))):
                panel = f"{title} against {column.name}"
                for level, chosen in levels.items():
                    x = np.where(chosen, column.values, np.nan)
                    x = x if column.ticks else binned(trials, x)
                    for label, statistic in measure.lines.items():
                        # Where the lines are taken by the labels, a split makes panels instead.
                        names = (
                            (panel + f", {level}" * bool(split), label) if label else (panel, level)
                        )
                        axes = column.name, measure.y_label
                        yield Series(curve, *names, x, *axes, statistic, column.ticks)


def _histograms(distribution: Distribution, levels: dict[str, Mask]) -> Iterator[Series]:
    name, histogram, bins = distribution.x_label, distribution.histogram, distribution.bins
    for level, chosen in levels.items():
        edges = histogram.edges if bins is None else histogram.edges[: bins[chosen].max() + 1]
        rest = replace(histogram, edges=edges), distribution.ticks
        panel, x = f"Histogram of {name}" + f", {level}" * bool(level), np.where(chosen, 0, np.nan)
        yield Series(f"histogram of {name}", panel, ALL, x, name, "proportion of trials", *rest)


def _shown(trials: Trials, needs: Needs, chosen: Mask) -> Shown:
    match kind := needs.responses:
        case Labels():
            return _of_labels(trials, kind)
        case Item():
            return _of_items(trials, needs, kind, chosen)
        case Interval() | Circle():
            return _of_measurements(trials, needs, kind, chosen)


def _places(count: int) -> Array:
    """The edges of bins around the positions 0, 1, …."""
    return np.linspace(-0.5, count - 0.5, count + 1)


def _of_labels(trials: Trials, kind: Labels) -> Shown:
    labels = tuple(map(str, kind.labels))
    distributions = [Distribution("response", Histogram(_places(len(labels))), labels)]
    if len(labels) == 2:
        name = labels[1] if trials.needs else trials.task.answer
        measures = [Measure(f"proportion “{name}”", {"": Proportion(1)})]
        if trials.needs is None and np.isfinite(presence(trials)).all():
            measures.append(Measure("proportion correct", {"": Proportion(presence(trials))}))
        return measures, distributions
    if any(isinstance(label, str) for label in kind.labels):
        lines: dict[str, Statistic] = {f"“{x}”": Proportion(i) for i, x in enumerate(labels)}
        return [Measure("proportion of each response", lines)], distributions
    ratings = np.array(kind.labels, float)
    mean = Mean(lambda responses: ratings.take(responses.astype(int), mode="clip"))
    return [Measure("mean response", {"": mean})], distributions


def _of_items(trials: Trials, needs: Needs, kind: Item, chosen: Mask) -> Shown:
    items = trials.numbers(kind.stem)
    sizes = np.isfinite(items).sum(1)
    size = int(sizes[chosen].max())

    def of_choice(table: Array, responses: Array) -> Array:
        return table[np.arange(len(table)), responses.astype(int).clip(0, size - 1)]

    measures = []
    for name in (name for name, held in needs.kinds.items() if held == kind):
        named = trials.table["response"].mask(chosen, trials.table[name])
        place = replace(trials, table=trials.table.assign(response=named)).responses
        measures.append(Measure(f"proportion choosing {name}", {"": Proportion(place)}))
    mean = Mean(lambda responses: of_choice(items, responses))
    measures.append(Measure(f"mean {kind.stem} of the chosen item", {"": mean}))
    ranks = (-items).argsort(1, kind="stable").argsort(1).astype(float)
    by_rank = Histogram(_places(size) + 1, lambda responses: of_choice(ranks, responses) + 1)
    by_place = Histogram(_places(size) + 1, lambda responses: responses + 1)
    return measures, [
        Distribution(f"the chosen item's rank by {kind.stem} (1 = largest)", by_rank, bins=sizes),
        Distribution("the chosen item's place", by_place, bins=sizes),
    ]


def _of_measurements(trials: Trials, needs: Needs, kind: Interval | Circle, chosen: Mask) -> Shown:
    """Responses that follow a column are measured from it, or it would hide every other one."""
    period = kind.period if isinstance(kind, Circle) else None
    origins = {"response": np.zeros(len(trials))}
    for column in (
        x for name in (*needs.numbers, *needs.optional) for x in trials.columns_of(name)
    ):
        if np.isfinite((origin := trials.numbers(column))[chosen]).all():
            origins[f"response − {column}"] = np.nan_to_num(origin)

    def measured(name: str, responses: Array) -> Array:
        return wrapped(responses - origins[name], period) if period else responses - origins[name]

    def scatter(name: str) -> float:
        own = measured(name, trials.responses)[chosen]
        sd = stats.circstd(own, period) if period else own.std()
        return float(sd) * (_CLOSER if name == "response" else 1)

    name = min(origins, key=scatter)
    values = partial(measured, name)
    seen = values(trials.responses)[chosen]
    edges = np.histogram_bin_edges(seen, _BINS, (-period / 2, period / 2) if period else None)
    measures = [
        Measure(f"mean {name}", {"": Mean(values, period)}),
        Measure(f"{'circular ' * bool(period)}SD of {name}", {"": Spread(values, period)}),
    ]
    return measures, [Distribution(name, Histogram(edges, values))]

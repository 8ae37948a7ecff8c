"""What describes a trial, as something to plot along or to split by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from observerzoo.arrays import Array, Mask
from observerzoo.data.messages import listing, option
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError

SET_SIZE = "set_size"
MOST_LEVELS = 8
_RANGES = 4


@dataclass(frozen=True, eq=False)
class Column:
    """A number for each trial, or NaN. With `ticks`, it is a position among those labels."""

    name: str
    values: Array
    ticks: tuple[str, ...] = ()

    @property
    def distinct(self) -> Array:
        return np.unique(self.values[np.isfinite(self.values)])

    def levels(self) -> dict[str, Mask]:
        """The trials of each value, by its label. Many numbers are grouped into quartiles."""
        if self.ticks or len(self.distinct) <= MOST_LEVELS:
            names = [self.ticks[int(x)] if self.ticks else f"{x:zg}" for x in self.distinct]
            groups = [self.values == x for x in self.distinct]
        else:
            ranks = pd.Series(self.values).rank()
            quartile = ((ranks - 0.5) * _RANGES // ranks.count()).to_numpy()
            groups = [own for i in range(_RANGES) if (own := quartile == i).any()]
            names = [f"{self.values[g].min():z.4g} to {self.values[g].max():z.4g}" for g in groups]
        return {f"{self.name} {name}": own for name, own in zip(names, groups, strict=True)}

    def repeats(self, other: Column) -> bool:
        """Whether it divides the trials just as the other does, and so shows nothing new."""
        is_few = max(len(self.distinct), len(other.distinct)) <= MOST_LEVELS
        if is_few or self.ticks or other.ticks:
            return np.array_equal(pd.factorize(self.values)[0], pd.factorize(other.values)[0])
        return np.array_equal(self.values, other.values, equal_nan=True)


def stems(trials: Trials) -> list[str]:
    """Those that the model reads."""
    return [name for name in trials.needed or ["s"] if trials.is_stem(name)]


def by_set_size(trials: Trials) -> dict[str, Mask]:
    """The trials of each set size of a named task; nothing if it has only one."""
    return (
        Column("set size", trials.set_size.astype(float)).levels()
        if np.ptp(trials.set_size)
        else {}
    )


def require_column(trials: Trials, name: str) -> None:
    if not trials.columns_of(name) and not (name == SET_SIZE and stems(trials)):
        items = {column for stem in stems(trials) for column in trials.columns_of(stem)}
        held = [column for column in trials.table if column not in {"response", *items}]
        raise InputError(
            f"There is no column {name!r} to plot. The fits hold "
            f"{listing([*held, *stems(trials), *[SET_SIZE] * bool(items)], 30)}. To save another "
            f"with them, fit with {option('keep', name)}."
        )


def columns_named(trials: Trials, name: str, chosen: Mask) -> list[Column]:
    """On the chosen trials: a column, the set size, or several summaries of a stem's items."""
    require_column(trials, name)
    if trials.is_stem(name):
        found = list(_summaries(name, trials.numbers(name)))
    elif name not in trials.table:
        sizes = [np.isfinite(trials.numbers(stem)).sum(1) for stem in stems(trials)]
        found = [Column("set size", np.max(sizes, axis=0).astype(float))]
    elif name not in ("subject", "condition") and _holds_numbers(trials, name, chosen):
        found = [Column(name, trials.numbers(name))]
    else:
        ticks = tuple(trials.levels(name))
        places = pd.Index(ticks).get_indexer(trials.labels(name))
        found = [Column(name, np.where(places < 0, np.nan, places), ticks)]
    return [Column(x.name, np.where(chosen, x.values, np.nan), x.ticks) for x in found]


def _holds_numbers(trials: Trials, name: str, chosen: Mask) -> bool:
    filled = chosen & (trials.labels(name) != "") & trials.table[name].notna().to_numpy()
    return bool(np.isfinite(trials.numbers(name)[filled]).all())


def _summaries(stem: str, items: Array) -> Iterator[Column]:
    table, sizes = pd.DataFrame(items), pd.DataFrame(np.abs(items))
    furthest = items[np.arange(len(items)), np.nan_to_num(np.abs(items), nan=-1).argmax(1)]
    summaries = {
        "mean of {}": table.mean(axis=1),
        "largest {}": table.max(axis=1),
        "smallest {}": table.min(axis=1),
        "SD of {}": table.std(axis=1),
        "{} furthest from 0": furthest,
        "smallest |{}|": sizes.min(axis=1),
        "largest |{}|": sizes.max(axis=1),
    }
    for title, values in summaries.items():
        yield Column(title.format(stem), np.asarray(values, float))

"""The trials table, once it has been read and checked."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from observerzoo.data.cells import as_labels, as_levels, parse_numbers, positions, whole
from observerzoo.data.messages import counted
from observerzoo.data.needs import AnyNeeds, JointNeeds, Needs, by_task
from observerzoo.data.responses import Item, Labels
from observerzoo.data.tasks import OWN, TASKS, Task

KNOWN = r"subject|condition|target_present|response|rho|sigma_s|distractor_mean|n_targets|s\d+"


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Trials in the order of the input, one row of `table` each, under a RangeIndex.

    `table` has `subject` and `condition` (text), the columns that describe a trial, `response` if
    the input has one, and then the input's other columns, unchanged. A saved result holds only
    those of the others that are `kept`. `notes` tell how the table was read.

    With `needs`, a trial is described by the columns that they name, and `response` is a label, an
    item's number or a number. Without, `response` is 0 or 1, and search has `rho`, `sigma_s` and
    `s1` … `sN` (degrees from the target; NaN beyond a trial's set size), and may have
    `target_present` (0, 1 or NaN), `distractor_mean` (degrees from the target) and `n_targets`.
    Any other task is named in a `task` column; one without displays has `Task.stimulus` instead.

    Examples
    --------
    >>> import observerzoo as oz
    >>> oz.make_design(subjects=2, trials=5).numbers("s").shape
    (40, 4)
    """

    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    needs: AnyNeeds | None = None
    kept: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        if self.needs is None:
            names = [n for n in self.task.stimulus or ("rho", "sigma_s") if n != "target_present"]
            facts = [self.task.title] * (self.task.name != "search")
            facts += [f"set size {span(self.set_size)}"] * self.task.has_displays
        else:
            names, facts = self.needed, []
        facts += [f"{name} {self.extent(name)}" for name in names]
        counts = (
            f"{counted(len(self), 'trial')}, {counted(len(self.subjects), 'subject')}, "
            f"{counted(len(self.conditions), 'condition')}"
        )
        return f"{counts}; {', '.join(facts)}" if facts else counts

    def extent(self, name: str) -> str:
        """In words, the values of a column or stem."""
        if self.is_stem(name) or pd.api.types.is_numeric_dtype(self.table[name]):
            filled = np.isfinite(numbers := self.numbers(name))
            items = f" in {span(filled.sum(1))} items" if self.is_stem(name) else ""
            return (span(numbers[filled]) or "nothing") + items
        levels = self.levels(name)
        return " / ".join(levels) if len(levels) <= 6 else f"with {len(levels):,} values"

    @cached_property
    def task(self) -> Task:
        if self.needs is not None:
            return OWN
        stated = self.table["task"].iloc[0] if "task" in self.table else None
        return TASKS.get(str(stated), TASKS["search"])

    @cached_property
    def parts(self) -> dict[str, tuple[Needs, NDArray[np.intp]]]:
        """The needs and the rows of each task that occurs, under "" if the model has only one."""
        if not isinstance(self.needs, JointNeeds):
            return {"": (self.needs or Needs(Labels((0, 1))), np.arange(len(self)))}
        found = positions(self.table[self.needs.column], list(self.needs.tasks))
        return {
            task: (needs, rows)
            for position, (task, needs) in enumerate(self.needs.tasks.items())
            if len(rows := np.flatnonzero(found == position))
        }

    @cached_property
    def subjects(self) -> list[str]:
        return _ordered(self.table["subject"])

    @cached_property
    def conditions(self) -> list[str]:
        return _ordered(self.table["condition"])

    def is_stem(self, name: str) -> bool:
        """Whether `name` stands for numbered columns, as `s` for `s1` … `sN`."""
        return self.columns_of(name) not in ([], [name])

    def columns_of(self, name: str) -> list[str]:
        """The column of this name, or else the numbered columns of this stem."""
        # Search's stem is never a column of the user's that happens to be called s.
        if name in self.table and (name != "s" or not self.task.has_displays):
            return [name]
        return [c for c in self.table if re.fullmatch(rf"{re.escape(name)}\d+", c)]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column [trial], or a stem's items [trial, item], packed left and padded with NaN."""
        if not self.is_stem(name):
            return parse_numbers(self.table[name])
        return packed(self.table[self.columns_of(name)].to_numpy(float))

    def labels(self, name: str) -> NDArray[np.str_]:
        """A column as text, with "" on the trials whose task has no use for it."""
        column = self.table[name]
        labels = (column if name in ("subject", "condition") else as_levels(column)).to_numpy(str)
        users = [rows for needs, rows in self.parts.values() if name in needs.columns]
        if users and name != getattr(self.needs, "column", None):
            labels[~np.isin(np.arange(len(self)), np.concatenate(users))] = ""
        return labels

    def levels(self, name: str) -> list[str]:
        """The distinct `labels`: numbers by value, then the rest alphabetically."""
        return [level for level in _ordered(pd.Series(self.labels(name))) if level]

    @cached_property
    def responses(self) -> NDArray[np.float64]:
        """As a model gives them: the position from 0 of a label or an item, or else the number."""
        coded = np.full(len(self), np.nan)
        for needs, rows in self.parts.values() if "response" in self.table else ():
            kind, written = needs.responses, self.table["response"].iloc[rows]
            if isinstance(kind, Labels):
                coded[rows] = positions(written, written_labels(kind))
                continue
            coded[rows] = parse_numbers(written)
            if isinstance(kind, Item):
                rows = rows[np.isfinite(coded[rows])]
                coded[rows] = self._ranks(kind.stem)[rows, coded[rows].astype(int) - 1]
        return coded

    def with_responses(self, coded: ArrayLike) -> Trials:
        """The same trials with other responses, given in the coding of `responses`."""
        values, columns = np.asarray(coded, float), []
        for needs, rows in self.parts.values():
            kind, own = needs.responses, pd.Series(values[rows], rows)
            if isinstance(kind, Labels):
                own = own.map(dict(enumerate(written_labels(kind))))
            elif isinstance(kind, Item):
                found = self._ranks(kind.stem)[rows] == values[rows, None]
                own = own.where(own.isna(), found.argmax(1) + 1.0)
            columns.append(own)
        return replace(self, table=self.table.assign(response=one_column(columns).array))

    def _ranks(self, stem: str) -> NDArray[np.int64]:
        """For each numbered column, the position among the items of the last one up to it."""
        return self.table[self.columns_of(stem)].notna().to_numpy().cumsum(1) - 1

    @cached_property
    def stimuli(self) -> NDArray[np.float64]:
        """Orientations, shaped [trial, item]."""
        return self.table.filter(regex=r"^s\d+$").to_numpy(float)

    @cached_property
    def set_size(self) -> NDArray[np.int64]:
        return np.isfinite(self.stimuli).sum(1)

    @property
    def mean_is_positive(self) -> NDArray[np.int64]:
        return (np.nansum(self.stimuli, axis=1) > 0).astype(np.int64)

    @property
    def needed(self) -> list[str]:
        """The columns and stems that `needs` name for the tasks that occur."""
        names = [self.needs.column] if isinstance(self.needs, JointNeeds) else []
        names += [name for needs, _ in self.parts.values() for name in needs.columns]
        return list(dict.fromkeys(names))

    @property
    def known_columns(self) -> list[str]:
        """The columns that models and curves read."""
        if self.needs is not None:
            return self._among(["subject", "condition", *self.needed, "response"])
        known = "|".join([KNOWN, *self.task.stimulus, *["task"] * (self.task.name != "search")])
        return list(self.table.filter(regex=f"^({known})$"))

    @property
    def saved_columns(self) -> list[str]:
        """The columns that a saved result holds."""
        tasks = () if self.needs is None else by_task(self.needs).values()
        optional = [name for needs in tasks for name in needs.optional]
        return self._among([*self.known_columns, *optional, *self.kept])

    def _among(self, names: Iterable[str]) -> list[str]:
        wanted = {column for name in names for column in self.columns_of(name)}
        return [column for column in self.table if column in wanted]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what a likelihood depends on, whatever the order of the rows."""
        return hashlib.sha256(np.sort(self.row_hashes).tobytes()).hexdigest()

    @cached_property
    def row_hashes(self) -> NDArray[np.uint64]:
        """Sorting by these puts the same trials in the same order."""
        return self._hashes(self._likelihood_columns)

    def matching(self, other: Trials) -> NDArray[np.intp] | None:
        """The position in `other` of each of these trials, or None if they are other trials.

        Two models may read different columns of one table, so only those that both read count,
        and the conditions do not.
        """
        shared = (self._likelihood_columns & other._likelihood_columns) - {"condition"}
        mine, theirs = self._hashes(shared), other._hashes(shared)
        if not np.array_equal(np.sort(mine), np.sort(theirs)):
            return None
        if self.needs is other.needs is None and (
            self._likelihood_columns != other._likelihood_columns
        ):
            return None  # The named tasks read every column that they know.
        return np.argsort(theirs, kind="stable")[np.argsort(np.argsort(mine, kind="stable"))]

    @property
    def _likelihood_columns(self) -> set[str]:
        unread = {"target_present"} - {*self.task.stimulus, *self.needed}
        return set(self.known_columns) - unread

    def _hashes(self, names: set[str]) -> NDArray[np.uint64]:
        columns = self.table[sorted(names)]
        numbers = columns.select_dtypes("number").astype("float32") + np.float32(0)
        return pd.util.hash_pandas_object(columns.assign(**numbers), index=False).to_numpy()


def packed(items: NDArray[np.float64]) -> NDArray[np.float64]:
    """Items [trial, item] with each trial's NaNs moved to its end."""
    empty = np.isnan(items)
    if (empty[:, :-1] > empty[:, 1:]).any():
        return np.take_along_axis(items, np.argsort(empty, axis=1, kind="stable"), axis=1)
    return items


def one_column(parts: list[pd.Series]) -> pd.Series:
    """The responses of several tasks in the order of their index: numbers, unless some are text."""
    if all(map(pd.api.types.is_numeric_dtype, parts)):
        return pd.Series(whole(pd.concat(parts).sort_index().to_numpy(float)))
    return pd.concat(map(as_labels, parts)).sort_index()


def written_labels(kind: Labels) -> list[str | int | float]:
    """A table holds False and True as 0 and 1."""
    return [int(label) if isinstance(label, bool | np.bool_) else label for label in kind.labels]


def _ordered(labels: pd.Series) -> list[str]:
    """Distinct labels: numbers by value, then the rest alphabetically."""
    distinct = pd.DataFrame({"label": labels.unique()})
    distinct["number"] = pd.to_numeric(distinct["label"], errors="coerce")
    return distinct.sort_values(["number", "label"])["label"].tolist()


def span(values: ArrayLike) -> str:
    """A few distinct values in full, and many as a range."""
    distinct = np.unique(values)
    if len(distinct) > 6:
        return f"{distinct[0]:.4g} to {distinct[-1]:.4g}"
    return " / ".join(f"{value:.4g}" for value in distinct)

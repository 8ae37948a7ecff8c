"""The trials table, once it has been read and checked."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from observerzoo.data.messages import counted
from observerzoo.data.tasks import TASKS, Task

KNOWN = r"subject|condition|target_present|response|rho|sigma_s|distractor_mean|n_targets|s\d+"


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Trials in the order of the input, one row of `table` each, under a RangeIndex.

    `table` has `subject` and `condition` (text), `rho`, `sigma_s` and `s1` … `sN` (degrees from
    the target; NaN beyond a trial's set size). Where the input has them it also has `response`
    (0 or 1), `target_present` (0, 1 or NaN), `distractor_mean` (degrees from the target) and
    `n_targets`. Other columns of the input follow, unchanged. `notes` tell how it was read.

    Any task but search is named in a `task` column. One without displays has the columns of
    `Task.stimulus` in place of `rho`, `sigma_s` and the orientations.
    """

    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        names = [n for n in self.task.stimulus or ("rho", "sigma_s") if n != "target_present"]
        facts = [self.task.title] * (self.task.name != "search")
        facts += [f"set size {_span(self.set_size)}"] * self.task.has_displays
        facts += [f"{name} {_span(self.table[name])}" for name in names]
        return (
            f"{counted(len(self), 'trial')}, {counted(len(self.subjects), 'subject')}, "
            f"{counted(len(self.conditions), 'condition')}; {', '.join(facts)}"
        )

    @cached_property
    def task(self) -> Task:
        stated = self.table["task"].iloc[0] if "task" in self.table else None
        return TASKS.get(str(stated), TASKS["search"])

    @cached_property
    def subjects(self) -> list[str]:
        return _ordered(self.table["subject"])

    @cached_property
    def conditions(self) -> list[str]:
        return _ordered(self.table["condition"])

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
    def known_columns(self) -> list[str]:
        """The columns that models and curves read."""
        known = "|".join([KNOWN, *self.task.stimulus, *["task"] * (self.task.name != "search")])
        return list(self.table.filter(regex=f"^({known})$"))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what a likelihood depends on, whatever the order of the rows."""
        return hashlib.sha256(np.sort(self.row_hashes).tobytes()).hexdigest()

    @cached_property
    def row_hashes(self) -> NDArray[np.uint64]:
        """Sorting by these puts the same trials in the same order."""
        unread = {"target_present"} - set(self.task.stimulus)
        columns = self.table[sorted(set(self.known_columns) - unread)]
        numbers = columns.select_dtypes("number").astype("float32") + np.float32(0)
        return pd.util.hash_pandas_object(columns.assign(**numbers), index=False).to_numpy()


def _ordered(labels: pd.Series) -> list[str]:
    """Distinct labels: numbers by value, then the rest alphabetically."""
    distinct = pd.DataFrame({"label": labels.unique()})
    distinct["number"] = pd.to_numeric(distinct["label"], errors="coerce")
    return distinct.sort_values(["number", "label"])["label"].tolist()


def _span(values: ArrayLike) -> str:
    """A few distinct values in full, and many as a range."""
    distinct = np.unique(values)
    if len(distinct) > 6:
        return f"{distinct[0]:.4g} to {distinct[-1]:.4g}"
    return " / ".join(f"{value:.4g}" for value in distinct)

"""Reading back the schedules that `design` wrote, which the user may since have edited."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from observerzoo.data.cells import as_labels, as_numbers, as_text, whole
from observerzoo.data.messages import listing, quoted, refuse
from observerzoo.data.reader import read_trials
from observerzoo.data.sources import load
from observerzoo.errors import InputError
from observerzoo.experiment.export import IMAGE_COLUMNS, SCHEDULE_FILES

MEASURES = ("rt_ms", "shown_ms", "frame_ms", "pixels_per_degree", "distance_cm")
ANSWER = ("response", *MEASURES, "interrupted", "answer_uuid")
"""The columns that running a trial adds to its row."""

_TIMINGS = ("fixation_ms", "stimulus_ms", "feedback_ms", "review_ms", "break_ms")
_NUMBERS = (
    *("session_number", "block_number", "trial_number", "practice"),
    *("rho", "sigma_s", "target_present"),
    *_TIMINGS,
)
_ITEM = re.compile(r"[sxy](\d+)")


@dataclass(frozen=True, eq=False)
class Schedule:
    """One subject's trials in the order of running, and the file that they came from."""

    path: Path
    table: pd.DataFrame

    @property
    def subject(self) -> str:
        return str(self.table["subject"].iloc[0])

    @cached_property
    def key(self) -> str:
        """Stands for the schedule in addresses and file names, where a label must not."""
        return hashlib.sha256(self.table.to_csv(index=False).encode()).hexdigest()[:16]


def read_schedules(folder: Path) -> list[Schedule]:
    """Every schedule of a design's folder, checked so that it can be shown and then fitted."""
    schedules = [_read_schedule(path) for path in sorted(folder.glob(SCHEDULE_FILES))]
    if not schedules:
        raise InputError(
            f"{folder} holds no schedule (subject_001.csv, …). "
            f"Write one with `observerzoo design --quick --out {folder}`."
        )
    first: dict[str, Schedule] = {}
    for schedule in schedules:
        if (other := first.setdefault(schedule.subject, schedule)) is not schedule:
            raise InputError(
                f"{other.path} and {schedule.path.name} are both for subject "
                f"{quoted(schedule.subject)}. Give each file a subject of its own."
            )
    return schedules


def read_rows(path: Path) -> pd.DataFrame:
    """A schedule, or its saved trials: our numbers as numbers, and every other cell as text."""
    return _typed(_read_cells(path))


def _read_cells(path: Path) -> pd.DataFrame:
    tables, _ = load(path, lambda name: name if name in _NUMBERS else None)
    (cells,) = tables.values()
    cells = pd.concat({str(path): cells})
    items = {match[1] for match in map(_ITEM.fullmatch, cells.columns) if match} or {"1"}
    needed = ["subject", "stage", *_NUMBERS, *(axis + i for i in sorted(items) for axis in "sxy")]
    if wrong := [name for name in needed if list(cells.columns).count(name) != 1]:
        raise InputError(f"{path} needs one column each for {listing(wrong)}, as `design` wrote.")
    cells = cells.loc[:, ~cells.columns.duplicated()]
    return cells[cells.apply(as_text).ne("").any(axis=1)] if len(cells) else cells


def _typed(cells: pd.DataFrame) -> pd.DataFrame:
    numbers = {*_NUMBERS, *filter(_ITEM.fullmatch, cells.columns), *ANSWER} - {"answer_uuid"}
    return pd.DataFrame(
        {
            name: whole(as_numbers(column)) if name in numbers else as_labels(column)
            for name, column in cells.items()
        },
        index=cells.index,
    )


def _read_schedule(path: Path) -> Schedule:
    cells = _read_cells(path)
    for name in _TIMINGS:
        grouped = as_text(cells[name]).str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}")
        refuse(cells[name], grouped, "may mean thousands. Write it as 2000, or as 16.67.")
    table = _typed(cells).drop(columns=IMAGE_COLUMNS, errors="ignore")
    if taken := [name for name in ANSWER if name in table]:
        raise InputError(f"{path} already has {listing(taken)}. Name the folder of the design.")
    read_trials(path, require_response=False)
    for name in _NUMBERS:
        refuse(table[name], ~(table[name] >= 0), "is not a number, 0 or more. Correct it.")
    for name in table.filter(regex=r"^[xy]\d+$"):
        unplaced = np.isnan(table[name]) & ~np.isnan(table[f"s{name[1:]}"])
        refuse(table[name], unplaced, "gives the item no place. Fill it in.")
    subject = table["subject"]
    refuse(subject, (subject != subject.iloc[0]) | (subject == ""), "is not the file's subject.")
    return Schedule(path, table)

"""Reading the tasks that have no displays, from rows of trials or of counts."""

import numpy as np
from numpy.typing import NDArray

from observerzoo.data.cells import as_numbers, parse_numbers
from observerzoo.data.conditions import photon_conditions
from observerzoo.data.messages import column_option, counted, refuse
from observerzoo.data.reading.rows import Rows
from observerzoo.data.sources import MAX_ROWS
from observerzoo.data.tasks import MAX_PHOTONS, Task
from observerzoo.errors import InputError

# The names that each column of counts goes by.
COUNTS = {
    "seen": "seen nseen yes nyes",
    "trials": "trials ntrials",
    "hits": "hits nhits",
    "misses": "misses nmisses",
    "false_alarms": "falsealarms nfalsealarms",
    "correct_rejections": "correctrejections ncorrectrejections",
}
OUTCOMES = ("hits", "misses", "false_alarms", "correct_rejections")


def expand_counts(rows: Rows) -> None:
    """Turn each row of counts into that many rows of trials. Rows of trials stay as they are."""
    if "response" in rows:
        return
    if "hits" in rows:
        counts = np.column_stack([_count(rows, role) for role in OUTCOMES])
        _repeat(rows, counts, target_present=[1, 1, 0, 0], response=[1, 0, 1, 0])
    elif "seen" in rows and "trials" in rows:
        seen, trials = _count(rows, "seen"), _count(rows, "trials")
        refuse(rows["seen"], seen > trials, "is more than the row's trials. Correct it.")
        if len(rows) >= 8 and seen.max() == 1 and trials.max() > 4:
            rows.doubt(
                f"No row has more than one of its {trials.max():g} trials seen. If each row is one "
                f"trial, pass {column_option('response', str(rows['seen'].name))}."
            )
        _repeat(rows, np.column_stack([seen, trials - seen]), response=[1, 0])
    elif "trials" in rows:
        _repeat(rows, _count(rows, "trials")[:, None])
    elif "seen" in rows:
        problem = f"is a count. Name the number of trials with {column_option('trials')}."
        refuse(rows["seen"], parse_numbers(rows["seen"]) > 1, problem)
        rows.cells["response"], rows.written["response"] = rows.cells["seen"], rows.written["seen"]


def _count(rows: Rows, role: str) -> NDArray[np.float64]:
    counts = as_numbers(rows[role])
    problem = "is not a number of trials. Give a whole number, not a proportion."
    refuse(rows[role], ~(counts >= 0) | (counts != np.round(counts)), problem)
    return counts


def _repeat(rows: Rows, counts: NDArray[np.float64], **kinds: list[int]) -> None:
    """`counts` is [row, kind of trial], and `kinds` gives each kind's cells."""
    if not 0 < counts.sum() <= MAX_ROWS:
        raise InputError(
            f"The counts add up to {counts.sum():,.0f} trials; there must be 1 to {MAX_ROWS:,}. "
            "Correct them, or split the study."
        )
    row, kind = np.divmod(np.arange(counts.size).repeat(counts.ravel().astype(int)), len(counts.T))
    rows.cells = rows.cells.iloc[row].assign(**{k: np.array(v)[kind] for k, v in kinds.items()})
    rows.others = rows.others.iloc[row]
    rows.notes.append(f"The counts stand for {counted(len(row), 'trial')}.")


def stimulus_columns(rows: Rows, task: Task) -> dict[str, np.ndarray]:
    """The numbers that describe each trial, and the condition that they imply."""
    columns: dict[str, np.ndarray] = {}
    for role in ("intensity", "low_mean", "high_mean", "base_rate"):
        if role in task.stimulus and role in rows:
            columns[role] = as_numbers(rows[role])
            refuse(rows[role], ~(columns[role] >= 0), "is not a number from 0 up. Correct it.")
    if "high_mean" not in columns:
        return columns | {"condition": np.full(len(rows.cells), "all")}
    low, high = columns["low_mean"], columns["high_mean"]
    refuse(rows["high_mean"], high < low, "is below low_mean. Swap the two.")
    refuse(rows["high_mean"], high > MAX_PHOTONS, f"is over the limit of {MAX_PHOTONS:,} photons.")
    if "base_rate" in columns:
        wrong = (columns["base_rate"] == 0) | (columns["base_rate"] >= 1)
        refuse(rows["base_rate"], wrong, "is not a probability between 0 and 1. Correct it.")
    else:
        columns["base_rate"] = np.full(len(low), 0.5)
        rows.notes.append("There is no base_rate column: the two stimuli count as equally likely.")
    return columns | {"condition": photon_conditions(low, high, columns["base_rate"])}

"""The rows of one or many files as a single table of cells, with each role under its own name."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from observerzoo.data.cells import as_text, is_missing
from observerzoo.data.messages import column_option, counted, listing, quoted
from observerzoo.data.reading.columns import Chosen, find_roles, recognised, task_of
from observerzoo.data.sources import Source, load
from observerzoo.data.tasks import TASKS, Task, find_task
from observerzoo.errors import InputError


@dataclass
class Rows:
    """`cells` and `others` (the columns of no known role) are indexed by (file, row)."""

    cells: pd.DataFrame
    others: pd.DataFrame
    written: dict[str, str]
    notes: list[str]
    task: Task

    def __contains__(self, role: str) -> bool:
        return role in self.cells

    def __getitem__(self, role: str) -> pd.Series:
        """A role's cells under the user's name for them, for the sake of messages."""
        return self.cells[role].rename(self.written.get(role, role))

    def drop(self, unwanted: np.ndarray, noun: str, reason: str = "") -> None:
        if unwanted.all():
            raise InputError(
                f"No trials are left: there are only {noun}s{reason}. Check the columns."
            )
        if unwanted.any():
            self.notes.append(f"Left out {counted(unwanted.sum(), noun)}{reason}.")
            self.cells, self.others = self.cells[~unwanted], self.others[~unwanted]

    def orientations(self) -> list[pd.Series]:
        return [self[role] for role in self.cells if re.fullmatch(r"s\d+", role)]


def gather(
    source: Source, chosen: Chosen, sheet: str | None, named: str | None, displays: bool
) -> Rows:
    """Load every file, and keep the rows that have a stimulus.

    `named` is the task, if the user gave it; `displays`, whether their options describe displays.
    """
    tables = load(source, lambda cell: recognised(cell, chosen), sheet)
    stems = {file: str(PurePosixPath(file).with_suffix("")) for file in tables}
    if len(set(stems.values())) < len(stems):
        twins = [file for file, stem in stems.items() if list(stems.values()).count(stem) > 1]
        raise InputError(
            f"{listing(twins)} look like the same data twice. Choose with a pattern, like '*.csv'."
        )
    tasks = {_task(table, chosen, named, displays) for table in tables.values()}
    if len(tasks) > 1:
        raise InputError(
            f"The files look like different tasks: {listing(sorted(t.name for t in tasks))}. "
            "Give them the same columns, or read them separately."
        )
    (task,) = tasks
    written: dict[str, str] = {}
    cells, others, named_by_file = {}, {}, 0
    for file, table in tables.items():
        roles = find_roles(list(table.columns), chosen, file, task)
        names = {f"s{i}": name for i, name in enumerate(roles.pop("stimuli", ()), 1)}
        names |= {role: found[0] for role, found in roles.items()}
        known = table[list(names.values())].set_axis(list(names), axis=1)
        if "subject" not in known or as_text(known["subject"]).eq("").all():
            known["subject"] = "1" if isinstance(source, pd.DataFrame) else stems[file]
            named_by_file += 1
        cells[file], others[file] = known, _unique(table.drop(columns=list(names.values())))
        written |= names
    _require_responses_in_all_or_none(cells)
    rows = Rows(pd.concat(cells), pd.concat(others), written, [], task)
    if rows.cells.empty:
        raise InputError(f"{next(iter(tables))} has a header but no rows.")
    origin = next(iter(tables)) if len(tables) == 1 else counted(len(tables), "file")
    rows.notes.append(f"Read {counted(len(rows.cells), 'row')} from {origin}.")
    if renamed := [f"{role} = {quoted(name)}" for role, name in written.items() if role != name]:
        rows.notes.append(f"Columns: {', '.join(renamed)}.")
    if named_by_file:
        whose = "Each file is one subject" if len(tables) > 1 else "All trials are one subject's"
        rows.notes.append(f"{whose}: no column names the subject.")
    shown = rows.orientations() or [rows[r] for r in (*task.stimulus, "hits") if r in rows]
    first = next(role for role in ("s1", *task.stimulus, "hits") if role in rows)
    rows.drop(np.all([is_missing(c) for c in shown], axis=0), "row", " with no stimulus")
    if not pd.api.types.is_numeric_dtype(rows[first]):  # Files joined end to end repeat the header.
        rows.drop(as_text(rows[first]).eq(written[first]).to_numpy(), "repeated header")
    return rows


def _task(table: pd.DataFrame, chosen: Chosen, named: str | None, displays: bool) -> Task:
    """By the option, else by a `task` column that holds our names, else by the other columns."""
    if named is not None:
        return find_task(named)
    if list(table.columns).count("task") == 1:
        stated = sorted(set(as_text(table["task"]).unique()) & set(TASKS))
        if len(stated) > 1:
            raise InputError(f"The task column holds {listing(stated)}. Give each its own table.")
        if stated:
            return TASKS[stated[0]]
    return TASKS["search"] if displays else task_of(list(table.columns), chosen)


def _unique(table: pd.DataFrame) -> pd.DataFrame:
    """Number repeated names, as columns must be told apart to be carried along."""
    names = pd.Series(table.columns, dtype="str")
    repeat = names.groupby(names).cumcount()
    return table.set_axis(names.where(repeat == 0, names + "." + repeat.astype("str")), axis=1)


def _require_responses_in_all_or_none(cells: dict[str, pd.DataFrame]) -> None:
    """Otherwise a subject whose column has another name would vanish as unanswered trials."""
    lacking = [file for file, table in cells.items() if "response" not in table]
    if 0 < len(lacking) < len(cells):
        raise InputError(
            f"There is no response column in {listing(lacking, 4)}, unlike the other files. Add "
            f"it, move those files away, or name it with {column_option('response')}."
        )

"""The rows of one or many files as a single table of cells, with each role under its own name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.cells import (
    as_binary,
    as_labels,
    as_levels,
    as_numbers,
    as_text,
    holds,
    is_missing,
)
from observerzoo.data.messages import column_option, counted, listing, option, quoted, refuse
from observerzoo.data.reading.columns import Roles, joined, named, plain, with_joined_labels
from observerzoo.data.reading.options import Chosen, Options
from observerzoo.errors import InputError


@dataclass
class Rows:
    """`cells` and `others` (the columns of no known role) are indexed by (file, row).

    A role with a column for each item has them in `cells` as `role 1`, `role 2`, …
    `written` has the user's name for each column of `cells` that is theirs.
    """

    cells: pd.DataFrame
    others: pd.DataFrame
    written: dict[str, str]
    notes: list[str]
    options: Options

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, role: str) -> bool:
        return role in self.cells or f"{role} 1" in self.cells

    def __getitem__(self, role: str) -> pd.Series:
        """A role's cells under the user's name for them, for the sake of messages."""
        return self.cells[role].rename(self.written.get(role, role))

    def columns(self, role: str) -> list[pd.Series]:
        """A role's one column, or its numbered ones."""
        return [self[n] for n in self.cells if re.fullmatch(rf"{re.escape(role)}( \d+)?", n)]

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        self.cells, self.others = self.cells[wanted], self.others[wanted]

    def drop(self, unwanted: NDArray[np.bool_], noun: str, reason: str = "") -> None:
        if unwanted.all():
            raise InputError(
                f"No trials are left: there are only {noun}s{reason}. Check the columns."
            )
        if unwanted.any():
            self.notes.append(f"Left out {counted(unwanted.sum(), noun)}{reason}.")
            self.keep(~unwanted)

    def blank(self, role: str, values: Sequence[object]) -> None:
        """Empty the cells of a role that hold one of these values."""
        for name in self.cells if values else ():
            if re.fullmatch(rf"{re.escape(role)}( \d+)?", name):
                self.cells[name] = self.cells[name].mask(holds(self.cells[name], values))

    def drop_empty(self, roles: Sequence[str]) -> None:
        """Leave out the rows, such as instructions, that have nothing in any of these roles."""
        empty = [is_missing(cells) for role in roles for cells in self.columns(role)]
        if empty:
            self.drop(np.all(empty, axis=0), "row", " with no stimulus")

    def doubt(self, text: str, binding: bool = True) -> None:
        """Stop at something that looks wrong, unless the user vouches for it."""
        if binding and not self.options.trust:
            raise InputError(f"{text} If the data are right, pass {option('trust', True)}.")
        if (warning := f"Warning: {text}") not in self.notes:
            self.notes.append(warning)

    def setting(self, role: str, keyword: str) -> NDArray[np.float64] | None:
        """A number for each trial, from a column or from the option that stands in for it."""
        given = getattr(self.options, keyword)
        if given is not None and not np.isfinite(given):
            raise InputError(f"{option(keyword, given)} must be a finite number.")
        if role not in self.cells:
            return None if given is None else np.full(len(self), float(given))
        values = as_numbers(self[role])
        if given is None:
            problem = f"gives no {role}. Fill it in, or pass {option(keyword, 'X')}."
            refuse(self[role], np.isnan(values), problem)
            return values
        problem = (
            f"contradicts {option(keyword, float(given))}. Drop the option, or correct the column."
        )
        refuse(self[role], np.abs(values - given) > 0.005, problem)
        return np.where(np.isnan(values), given, values)


def gather(
    tables: Mapping[str, pd.DataFrame],
    find: Callable[[pd.DataFrame, str, Chosen], Roles],
    options: Options,
    notes: list[str],
) -> Rows:
    """Join the files' tables, whose roles `find` gives, and keep the rows that `where` wants."""
    stems = {file: _stem(file) for file in tables}
    if len(set(stems.values())) < len(stems):
        twins = [file for file, stem in stems.items() if list(stems.values()).count(stem) > 1]
        raise InputError(
            f"{listing(twins)} look like the same data twice. Choose with a pattern, like '*.csv'."
        )
    written: dict[str, str] = {}
    cells, others, named_by_file = {}, {}, 0
    for file, table in tables.items():
        table = with_joined_labels(table, file, options.columns)
        chosen = {r: joined(v) if joined(v) in table else v for r, v in options.columns.items()}
        names = {
            role if len(found) == 1 and not _is_first_item(role, found) else f"{role} {i}": name
            for role, found in find(table, file, chosen).items()
            for i, name in enumerate(found, 1)
        }
        if options.present_column is not None:
            remedy = option("present_column", "NAME")
            names["present"] = named(list(table), [options.present_column], file, remedy)[0]
        known = table[list(names.values())].set_axis(list(names), axis=1)
        if "subject" not in known or as_text(known["subject"]).eq("").all():
            known["subject"] = "1" if file == "DataFrame" else stems[file]
            names.pop("subject", None)
            named_by_file += 1
        cells[file], others[file] = known, _unique(table.drop(columns=list(names.values())))
        written |= names
    _require_responses_in_all_or_none(cells)
    rows = Rows(pd.concat(cells), pd.concat(others), written, notes, options)
    if rows.cells.empty:
        raise InputError(f"{next(iter(tables))} has a header but no rows.")
    noun = "table" if any(": " in name for name in tables) else "file"
    origin = next(iter(tables)) if len(tables) == 1 else counted(len(tables), noun)
    notes.insert(0, f"Read {counted(len(rows), 'row')} from {origin}.")
    _note_columns(rows)
    if named_by_file:
        whose = f"Each {noun} is one subject" if len(tables) > 1 else "All trials are one subject's"
        notes.append(f"{whose}: no column names the subject.")
    _drop_answers_sent_again(rows)
    if options.where:
        theirs = {name: rows.cells[role] for role, name in written.items()}
        wanted = selected(dict(rows.others.items()) | theirs | dict(rows.cells.items()), options)
        notes.append(selection_note(wanted, options))
        rows.keep(wanted)
    return rows


def keep_trials(rows: Rows, read: Callable[[], NDArray[np.float64]]) -> NDArray[np.float64]:
    """The responses that `read` gives. Where they are required, only answered tests are kept."""
    if "response" not in rows:
        if not rows.options.require_response:
            return np.full(len(rows), np.nan)
        among = f" among {listing(rows.others.columns)}" if len(rows.others.columns) else ""
        raise InputError(
            f"There is no response column{among}. Add one, or name it with "
            f"{column_option('response')}."
        )
    if not rows.options.require_response:
        return read()
    if "practice" in rows:
        rows.drop(as_binary(rows["practice"], None) == 1, "practice trial")
    responses = read()
    rows.drop(np.isnan(responses), "trial", " without a response")
    return responses[~np.isnan(responses)]


def selected(columns: Mapping[str, pd.Series], options: Options) -> NDArray[np.bool_]:
    """The rows in which every column that `where` names holds one of its values."""
    wanted = np.ones(len(next(iter(columns.values()))), bool)
    for name, values in options.where.items():
        remedy = f"--where {name}=… (in Python, where=)"
        cells = as_labels(columns[named(list(columns), [name], "The table", remedy)[0]])
        found = np.zeros(len(cells), bool)
        for value in values:
            # Subjects 007 and 7 may be two people, so a value as written comes first.
            exact = cells.eq(str(value)).to_numpy()
            if name == "subject" and exact.any():
                found |= exact
            elif (spelled := holds(cells, [value])).any():
                found |= spelled
            else:
                raise InputError(
                    f"No row has {name} {quoted(value)}. That column holds "
                    f"{listing(cells.unique())}. Correct {remedy}."
                )
        wanted &= found
    if not wanted.any():
        raise InputError(
            f"No row has {_wishes(options)} at once. Correct --where (in Python, where=)."
        )
    return wanted


def selection_note(wanted: NDArray[np.bool_], options: Options) -> str:
    return f"Kept {counted(wanted.sum(), 'row')} with {_wishes(options)}."


def _stem(table: str) -> str:
    """A table's name without its file's suffix: `study: S1` for `study.xlsx: S1`."""
    file, colon, sheet = table.partition(": ")
    return f"{PurePosixPath(file).with_suffix('')}{colon}{sheet}"


def _wishes(options: Options) -> str:
    return " and ".join(f"{n} {' / '.join(map(str, v))}" for n, v in options.where.items())


def _is_first_item(role: str, found: list[str]) -> bool:
    """`s1` alone is still an item of `s`, and a list that the user gave is not."""
    return plain(found[0]) in (f"{plain(role)}0", f"{plain(role)}1")


def _drop_answers_sent_again(rows: Rows) -> None:
    """The browser experiment names each answer, which may arrive in several files or results."""
    if "answer_uuid" in rows.others:
        uuid = rows.others["answer_uuid"]
        again = rows.cells.assign(answer_uuid=uuid).apply(as_levels).duplicated().to_numpy()
        rows.drop(again & ~is_missing(uuid), "row", " with an answer_uuid that was already read")


def _note_columns(rows: Rows) -> None:
    renamed = []
    for role in dict.fromkeys(re.sub(r" \d+$", "", name) for name in rows.written):
        names = [str(cells.name) for cells in rows.columns(role)]
        own = [f"{'s' if role == 'stimuli' else role}{i + 1}" for i in range(len(names))]
        if names not in ([role], own):
            ends = dict.fromkeys([names[0], names[-1]])
            renamed.append(f"{role} = {' … '.join(map(quoted, ends))}")
    if renamed:
        rows.notes.append(f"Columns: {', '.join(renamed)}.")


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

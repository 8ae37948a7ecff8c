"""Reading answers of yes or no, however they were recorded."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.cells import as_binary, as_labels, as_text, holds, is_missing
from observerzoo.data.messages import column_option, listing, option, quoted, refuse
from observerzoo.data.reading.columns import plain
from observerzoo.data.reading.rows import Rows
from observerzoo.errors import InputError

# Each outcome's stimulus and response.
_OUTCOMES = {
    name: coding
    for names, coding in {
        "hit hits h": (1, 1),
        "miss misses m": (1, 0),
        "fa falsealarm falsealarms falsepositive": (0, 1),
        "cr correctrejection correctrejections correctreject": (0, 0),
    }.items()
    for name in names.split()
}


def yes_or_no(rows: Rows, among: NDArray[np.bool_] | slice = slice(None)) -> NDArray[np.float64]:
    """1, 0 or NaN for the response of each of these rows."""
    options, cells = rows.options, rows["response"][among]
    present, absent = options.present, options.absent
    codes = [0, 1] if present is None and absent is None and "present" not in rows else []
    labels = pd.Series([*codes, present, absent], dtype=object)
    if missing := [value for value in options.missing if not holds(labels, [value]).any()]:
        cells = cells.mask(holds(cells, missing))
    if "present" in rows:
        keys = as_labels(rows["present"][among])
        answered = ~is_missing(cells)
        refuse(keys, answered & keys.eq(""), 'names no key for "present". Fill it in.')
        answers = np.full(len(cells), np.nan)
        for key in keys[keys.ne("")].unique():
            own = keys.eq(key).to_numpy()
            if len(rest := cells[own & answered & ~holds(cells, [key])].unique()) > 1:
                raise InputError(
                    f"Where {quoted(keys.name)} is {quoted(key)}, the other responses are "
                    f"{listing(rest, 6)}. Name those that are no response with "
                    f"{option('missing', 'VALUE')}."
                )
            answers[own] = as_binary(cells[own], "present", key, absent)
    else:
        answers = as_binary(cells, "present", present, absent)
    given = answers[~np.isnan(answers)]
    if options.require_response and 0 < len(given) < len(answers) - 2 and not np.ptp(given):
        lacking = "absent" if given[0] else "present"
        if getattr(options, lacking) is None:
            raise InputError(
                f"Column {quoted(cells.name)} holds only one answer, and nothing on "
                f"{len(answers) - len(given):,} of {len(answers):,} trials. If no response means "
                f'"{lacking}", as in a go/no-go task, pass {option(lacking, "none")}. If it does '
                f"not, name the answer that was never given with {option(lacking, 'VALUE')}."
            )
    return answers


def note_coding(rows: Rows) -> None:
    if rows.options.present is not None:
        rows.notes.append(f'A response of {rows.options.present} means "present".')


def outcome_column(table: pd.DataFrame) -> str | None:
    """The column, if any, that calls each trial a hit, miss, false alarm or correct rejection."""
    for name, cells in table.head(1000).select_dtypes(exclude=["number", "bool"]).items():
        words = {plain(word) for word in as_text(cells[~is_missing(cells)]).unique()}
        if len({_OUTCOMES[word] for word in words & _OUTCOMES.keys()}) > max(2, len(words) - 2):
            return str(name)
    return None


def derive_answers(rows: Rows) -> None:
    """Work out the response from each trial's outcome, or from its stimulus and accuracy."""
    if "outcome" in rows:
        rows.blank("outcome", rows.options.missing)
        cells = rows["outcome"]
        coding = as_text(cells).map({w: _OUTCOMES.get(plain(w)) for w in as_text(cells).unique()})
        problem = (
            "is not a hit, miss, false alarm or correct rejection. If it means no response, "
            f"pass {option('missing', 'VALUE')}."
        )
        refuse(cells, coding.isna() & ~is_missing(cells), problem)
        for position, role in enumerate(("target_present", "response")):
            if role not in rows:
                rows.cells[role] = coding.map(lambda pair: pair[position], "ignore").astype(float)  # noqa: B023
        rows.notes.append(f"The stimulus and the response follow from {quoted(cells.name)}.")
    elif "correct" in rows:
        rows.blank("correct", [v for v in rows.options.missing if str(v) not in ("0", "1")])
        words = as_text(rows["correct"]).str.lower()
        words = words.replace({"correct": "1", "right": "1"})
        correct = as_binary(words.replace(["incorrect", "wrong", "error"], "0"), None)
        shown = as_binary(rows["target_present"], "target_code", rows.options.target_code)
        if np.array_equal(correct, shown, equal_nan=True):
            raise InputError(
                f"Column {quoted(words.name)} holds the right answer, not the accuracy, and there "
                f"is no response column. Name it with {column_option('response')}."
            )
        rows.cells["response"] = 1 - np.abs(shown - correct)
        rows.notes.append(
            f"No column names the response, so it follows from the stimulus and "
            f"{quoted(words.name)}. A time-out that was scored as an error counts as an answer."
        )

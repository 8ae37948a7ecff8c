"""Whether two results are of the same data, or are the same analysis."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.arrays import Mask
from observerzoo.data.messages import listed
from observerzoo.data.responses import Circle, Interval
from observerzoo.data.trials import Trials
from observerzoo.results.record import Record

_DECIDING = {
    "method_version": "another version of the method",
    "observer": "another model",
    "rule_hash": "another model",
    "function_hash": "another model",
    "model_hash": "another model",
    "priors": "other priors",
    "seed": "another seed",
    "settings": "other settings",
}
"""The entries of a record that decide a result's numbers, and what to call a change in each."""


def what_differs(saved: tuple[Record, Trials], wanted: tuple[Record, Trials]) -> str:
    """How two analyses differ, in words; empty if one can stand for the other."""
    (first, first_trials), (second, second_trials) = saved, wanted
    columns = dict.fromkeys([*first_trials.table, *second_trials.table])
    if data := other_data(first_trials, second_trials) or _other_labels(
        first_trials, second_trials, columns
    ):
        return data
    found = [words for key, words in _DECIDING.items() if first.get(key) != second.get(key)]
    if first["method_version"] != second["method_version"]:
        # The versions record a model differently, so nothing else can be told.
        return found[0]
    answers = first["rule_answers"], second["rule_answers"]
    is_same_rule = np.shape(answers[0]) == np.shape(answers[1]) and np.allclose(
        *answers, equal_nan=True
    )
    if not is_same_rule or (not found and first["analysis"] != second["analysis"]):
        found.append("another model")
    return listed(dict.fromkeys(found)) if found else ""


def other_data(first: Trials, second: Trials) -> str:
    """How two tables that a result holds disagree, in words; empty if they are of one study.

    Models read different columns and may divide the trials into other conditions, so only the
    columns that both have count, and `condition` does not.
    """
    if not is_comparable(first, second):
        return "other data"
    shared = [name for name in first.table if name in second.table and name != "condition"]
    return _other_labels(first, second, shared)


def is_comparable(first: Trials, second: Trials) -> bool:
    """Whether the likelihoods are of the same responses, with a density for the same ones."""
    order = first.matching(second)
    return order is not None and np.array_equal(has_density(first), has_density(second)[order])


def has_density(trials: Trials) -> Mask:
    """For each trial, whether its response is a measurement, and not one of a few choices."""
    found = np.zeros(len(trials), bool)
    for needs, rows in trials.parts.values():
        found[rows] = isinstance(needs.responses, Interval | Circle)
    return found


def _other_labels(first: Trials, second: Trials, columns: Iterable[str]) -> str:
    """Names the first column with which the rows are no longer the same, in any order."""
    tables, used = (first.table, second.table), ["subject", "response"]
    hashes = [_hashed(table["subject"]) * 31 + _hashed(table["response"]) for table in tables]
    # The columns that the likelihood reads are known to agree, and so come first.
    for name in sorted(set(columns) - set(used), key=lambda name: _is_label(first, name)):
        if any(name not in table for table in tables):
            return f"the column {name} in only one"
        hashes = [
            pd.util.hash_array(h) * 31 + _hashed(table[name])
            for h, table in zip(hashes, tables, strict=True)
        ]
        if not np.array_equal(np.sort(hashes[0]), np.sort(hashes[1])):
            return f"other values of {name}"
    return ""


def _is_label(trials: Trials, name: str) -> tuple[bool, str]:
    return name in ("condition", "target_present") or name not in trials.known_columns, name


def _hashed(column: pd.Series) -> NDArray[np.uint64]:
    """Numbers count in single precision, as a file that was saved again may differ beyond it."""
    if pd.api.types.is_numeric_dtype(column):
        column = column.astype("float32") + np.float32(0)
    return pd.util.hash_pandas_object(column, index=False).to_numpy()

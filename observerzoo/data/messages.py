"""Phrases that the readers' messages share."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from observerzoo.errors import InputError


def option(keyword: str, value: object) -> str:
    """Spell one option for both the command line and Python."""
    flag = "--" + keyword.replace("_", "-")
    if value is True:
        return f"{flag} (in Python, {keyword}=True)"
    if isinstance(value, float):
        return f"{flag} {value:g} (in Python, {keyword}={value:g})"
    if value in ("X", "N"):
        return f"{flag} {value} (in Python, {keyword}={value})"
    return f"{flag} {value} (in Python, {keyword}={value!r})"


def column_option(role: str, name: str = "NAME") -> str:
    return f"--column {role}={name} (in Python, columns={{{role!r}: {name!r}}})"


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "…")


def printable(text: str) -> str:
    """Labels come from users' files, and must not steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listing(values: Iterable[object], most: int = 12) -> str:
    names = list(values)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def refuse(cells: pd.Series, wrong: ArrayLike, problem: str) -> None:
    """Stop at the first wrong cell, if any. `cells` is indexed by (file, row)."""
    positions = np.flatnonzero(wrong)
    if not len(positions):
        return
    file, row = cells.index[positions[0]]
    value = cells.iloc[positions[0]]
    shown = "an empty cell" if pd.isna(value) or not str(value).strip() else quoted(value)
    others = f" and {counted(len(positions) - 1, 'other row')}" if len(positions) > 1 else ""
    raise InputError(f"{file}, column {quoted(cells.name)}, row {row}{others}: {shown} {problem}")


def listed(words: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last

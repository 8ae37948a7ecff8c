"""How a parameter is set across conditions.

    0.5          fixed              "a/b"        one value where ρ_s < 1, another where ρ_s = 1
    "true"       each trial's own   "a,a,b,0"    one entry for each condition, in order
    "shared"     one free value     "condition"  one free value for each condition
    "auto"       the power of set size: shared where set size varies within a condition, else 0

In a pattern, a number is fixed and entries with the same name share one free value. Its entries
are for the elements of an array, or else for the values of a parameter's `by` column, if it has
one. The name of that column, as a setting, gives one free value for each of its values.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import product, starmap
from typing import Any, NamedTuple

import numpy as np

from observerzoo.errors import InputError
from observerzoo.models.parameters import Parameter

type Setting = float | str


class Place(NamedTuple):
    """Where a parameter has one number: `level` is a value of its `by` column, if it has one."""

    condition: str
    level: str = ""
    element: int = 0


def read_setting(parameter: Parameter, given: Any) -> Setting:
    """The one spelling of a setting, checked against what the parameter can be."""
    text = ",".join(map(str, given)) if isinstance(given, list | tuple | np.ndarray) else str(given)
    if parameter.by and text in (parameter.by, "free"):
        return parameter.by
    text = {"free": "shared", "True": "true"}.get(text, text).replace(" ", "")
    if text == "true" and parameter.truth is None:
        raise InputError(f'{parameter.name} has no true value. Give a number, or "shared".')
    if text in ("true", "shared", "condition") or text == parameter.default == "auto":
        return text
    entries = _entries(text)
    names = [entry for entry in entries if isinstance(entry, str)]
    well_formed = len(entries) == 2 if "/" in text else len(entries) > 1 or not names
    well_formed &= not ("/" in text and "," in text)
    if not well_formed or not all(name.isidentifier() for name in names):
        raise InputError(
            f"Cannot read {parameter.name} = {given!r}. Give a number, shared, condition, true, "
            "a pattern such as a,a,b,0 (by condition), or a/b (where rho < 1, and where rho = 1)."
        )
    if "true" in names:
        raise InputError(f'{parameter.name} = {text}: "true" holds for all conditions or none.')
    if "/" in text and not names and entries[1] not in (0, 1) and float(entries[1]) % 1 == 0:
        raise InputError(
            f"{parameter.name} = {text} looks like a fraction, but a/b means a where rho < 1 and "
            "b where rho = 1. Write a decimal, or one entry for each condition."
        )
    if parameter.size:
        _check_array(parameter, text)
    for entry in entries:
        if not isinstance(entry, str):
            check_value(parameter, entry)
    return entries[0] if len(entries) == 1 else text


def check_value(parameter: Parameter, value: float) -> None:
    """Refuse a value that has no meaning. It may lie outside the bounds of a search."""
    closed = parameter.bounds[0] == 0
    if parameter.link == "logit":
        valid, span = 0 <= value <= 1 if closed else 0 < value < 1, "between 0 and 1"
    elif parameter.link == "log":
        valid, span = value >= 0 if closed else value > 0, "positive"
    else:
        valid, span = True, "finite"
    if not (valid and abs(value) < 1e12):
        raise InputError(f"{parameter.name} is {value:g}, but must be {span}.")


def is_free(setting: Setting) -> bool:
    return setting != "true" and any(isinstance(entry, str) for entry in _entries(str(setting)))


def meaning(setting: Setting) -> tuple[Any, ...]:
    """Equal for two spellings of a setting, such as "a,a,b" and "x,x,y", or a/a and shared."""
    if setting in ("true", "condition", "auto"):
        return (setting,)
    entries = _entries(str(setting))
    plain = [f"free {entries.index(x)}" if isinstance(x, str) else x for x in entries]
    return (plain[0],) if len(set(plain)) == 1 else ("/" in str(setting), *plain)


def resolve(
    parameter: Parameter, setting: Setting, identical: Mapping[str, bool], levels: Sequence[str]
) -> dict[Place, Setting]:
    """For each place, a number, "true", or the label of a free value.

    `identical` tells, for each condition, whether its distractors are identical (ρ_s = 1).
    `levels` are the values of the parameter's `by` column.
    """
    elements, entries = range(parameter.size or 1), _entries(str(setting))
    along: Sequence[Any] = elements if parameter.size else levels if parameter.by else [*identical]
    is_pattern = "," in str(setting) and setting != parameter.by
    if is_pattern and len(entries) != len(along):
        noun = f"values of {parameter.by}" if parameter.by else "conditions"
        raise InputError(
            f"{parameter.name} = {setting} has {len(entries)} entries, but the {noun} are "
            f"{', '.join(along)}. Give one entry for each, in that order."
        )

    def entry(place: Place) -> Setting:
        condition, level, element = place
        if setting in ("condition", parameter.by):
            return str(place if setting == "condition" else (level, element))
        if is_pattern:
            own = element if parameter.size else level if parameter.by else condition
            found = entries[along.index(own)]
            return f"{found} {level}" if isinstance(found, str) and parameter.size else found
        found = entries[identical[condition]] if len(entries) == 2 else entries[0]
        return f"{found} {element}" if isinstance(found, str) and found != "true" else found

    return {place: entry(place) for place in starmap(Place, product(identical, levels, elements))}


def _check_array(parameter: Parameter, text: str) -> None:
    entries = _entries(text)
    if "," in text and len(entries) != parameter.size:
        raise InputError(f"{parameter.name} = {text} needs {parameter.size} entries.")
    numbers = [entry for entry in entries if not isinstance(entry, str)]
    if parameter.ordered and (len(numbers) != parameter.size or numbers != sorted(numbers)):
        raise InputError(
            f"{parameter.name} is ordered. Give {parameter.size} increasing numbers, or shared."
        )


def _entries(text: str) -> list[Setting]:
    def entry(part: str) -> Setting:
        try:
            return float(part)
        except ValueError:
            return part

    return [entry(part) for part in re.split("[,/]", text)]

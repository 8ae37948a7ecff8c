"""How a parameter is set across conditions.

    0.5          fixed              "a/b"        one value where ρ_s < 1, another where ρ_s = 1
    "true"       each trial's own   "a,a,b,0"    one entry for each condition, in order
    "shared"     one free value     "condition"  one free value for each condition
    "auto"       the power of set size: shared where set size varies within a condition, else 0

In a pattern, a number is fixed and entries with the same name share one free value.
"""

import re
from collections.abc import Mapping
from typing import Any

from observerzoo.errors import InputError
from observerzoo.models.parameters import Parameter

type Setting = float | str


def read_setting(parameter: Parameter, given: Any) -> Setting:
    """The one spelling of a setting, checked against what the parameter can be."""
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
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


def resolve(name: str, setting: Setting, identical: Mapping[str, bool]) -> list[Setting]:
    """For each condition, a number, "true", or the label of a free value.

    `identical` tells, for each condition, whether its distractors are identical (ρ_s = 1).
    """
    if setting == "condition":
        return [f"condition {condition}" for condition in identical]
    entries = _entries(str(setting))
    if len(entries) == 1:
        return entries * len(identical)
    if "/" in str(setting):
        return [entries[flag] for flag in identical.values()]
    if len(entries) != len(identical):
        raise InputError(
            f"{name} = {setting} has {len(entries)} entries, but the conditions are "
            f"{', '.join(identical)}. Give one entry for each, in that order."
        )
    return entries


def _entries(text: str) -> list[Setting]:
    def entry(part: str) -> Setting:
        try:
            return float(part)
        except ValueError:
            return part

    return [entry(part) for part in re.split("[,/]", text)]

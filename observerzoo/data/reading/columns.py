"""Finding a table's columns by their names: what every kind of task shares."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from observerzoo.data.cells import as_labels, as_levels, as_text, is_missing
from observerzoo.data.messages import column_option, listing, quoted
from observerzoo.data.reading.options import Chosen
from observerzoo.errors import InputError

type Roles = dict[str, list[str]]

# The names that each role goes by, as `plain` spells them. Its own name comes first, and wins.
COMMON = {
    "subject": "subject subj subjnr subjectnr subjectid subjid subjectnumber subno sub subid "
    "subjidx subjectidx subjno subjectno subjnum subjectnum subjectcode subjectname sbj "
    "participant participantid participantnr participantnumber participantcode observer "
    "observerid pid ppt participantprivateid participantpublicid prolificpid prolificid workerid",
    "condition": "condition cond",
    "response": "response resp saidpresent responsekey keyrespkeys respkeys responsekeys keypress",
    "practice": "practice ispractice",
}
ORIENTATIONS = "s ort ori oris orient orientation orientations stim stimulus stimuli angle angles"
ORIENTATIONS += " theta item"
_KEYS = re.compile(r".+\.(keys|RESP)(\[\w+\])?")  # PsychoPy's and E-Prime's.


def plain(name: str) -> str:
    """A name without its case, punctuation or unit: `Ori_1 (deg)` is `ori1`."""
    return re.sub(r"[(\[][^\d]*[)\]]\s*$|[\W_]", "", name.casefold())


def stem_of(name: str) -> str | None:
    """`ori` of `Ori_1 (deg)`, and None for a name that ends in no number."""
    match = re.fullmatch(r"(.*\D)\d+", plain(name))
    return match[1] if match else None


def role_of(name: str, names: Mapping[str, str], chosen: Chosen) -> str | None:
    """The role that a column of this name may play, alone or among numbered ones."""
    for role, value in chosen.items():
        if any(_matches(name, part) or stem_of(name) == plain(part) for part in _split(value)):
            return role
    spellings = {plain(name), stem_of(name)}
    found = (role for role, known in names.items() if spellings & set(known.split()))
    return next(found, "response" if _KEYS.fullmatch(name) else None)


def find_roles(
    table: pd.DataFrame,
    file: str,
    chosen: Chosen,
    names: Mapping[str, str],
    stems: Mapping[str, str],
    notes: list[str],
) -> Roles:
    """The column of each role that the table has. Those in `stems` may have one for each item.

    `names` and `stems` give the spellings of a role's single column and of its numbered ones.
    """
    header = list(table.columns)
    if unknown := set(chosen) - set(names):
        raise InputError(f"{listing(unknown)} is no role of a column. Use {listing(names, 20)}.")
    roles = {
        role: named(header, value, file, column_option(role)) for role, value in chosen.items()
    }
    # A column that labels the conditions may still play its own part.
    taken = {name for role, found in roles.items() if role != "condition" for name in found}
    free = [name for name in header if name not in taken]
    for role in [role for role in names if role not in roles]:
        found = [name for name in free if plain(name) in names[role].split()]
        # A model may tell `s` from `S`.
        own = [n for n in found if plain(n) == plain(role) and (n == role or n not in names)]
        if role in stems and role not in own:
            found = _numbered(free, role, stems[role].split(), file) or own or found
            if len(found) > 1 and stem_of(found[0]):
                roles[role] = found
                continue
        elif role == "response" and not own:
            found = _most_answered(table, [*found, *filter(_KEYS.fullmatch, free)], found, notes)
        elif role == "subject" and not own:
            found = _distinct(table, found)
        else:
            found = own or found
        if len(found) > 1:
            _refuse_several(file, role, found)
        if found:
            roles[role] = found
    for role, found in roles.items():
        if (len(found) > 1 and role not in stems) or any(header.count(n) > 1 for n in found):
            _refuse_several(file, role, found)
    return roles


def named(header: list[str], value: str | Sequence[str], file: str, remedy: str) -> list[str]:
    """The columns that the user means by names, patterns, a stem or a range of numbers."""
    names = []
    for pattern in [value] if isinstance(value, str) and value in header else _split(value):
        found = [pattern] if pattern in header else [n for n in header if _matches(n, pattern)]
        if not (found := found or _numbered(header, pattern, [plain(pattern)], file)):
            raise InputError(
                f"{file} has no column {quoted(pattern)}, only {listing(header)}. Correct {remedy}."
            )
        if len({stem_of(name) for name in found}) == 1 and stem_of(found[0]):
            found.sort(key=_number)
        names += found
    return list(dict.fromkeys(names))


def with_joined_labels(table: pd.DataFrame, file: str, chosen: Chosen) -> pd.DataFrame:
    """Where several columns together name the subject or condition, add that label as a column."""
    for role in ("subject", "condition"):
        parts = (
            named(list(table), chosen[role], file, column_option(role)) if role in chosen else []
        )
        if len(parts) > 1:
            spell = as_labels if role == "subject" else as_levels
            values = [spell(table[part]) for part in parts]
            first, *rest = (f"{part}=" + value for part, value in zip(parts, values, strict=True))
            empty = np.all([value.eq("") for value in values], axis=0)
            table = table.assign(**{joined(chosen[role]): first.str.cat(rest, " ").mask(empty, "")})
    return table


def joined(value: str | Sequence[str]) -> str:
    return value if isinstance(value, str) else ",".join(value)


def _split(value: str | Sequence[str]) -> list[str]:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else list(value)


def _matches(name: str, pattern: str) -> bool:
    name, pattern = name.strip().casefold(), pattern.casefold()
    if name.isdecimal() and (ends := re.fullmatch(r"(\d+)[-:](\d+)", pattern)):
        return int(ends[1]) <= int(name) <= int(ends[2])
    return name == pattern or ("*" in pattern and fnmatchcase(name, pattern))


def _number(name: str) -> int:
    return int(plain(name).removeprefix(stem_of(name) or ""))


def _numbered(header: list[str], role: str, stems: list[str], file: str) -> list[str]:
    """In order, the numbered columns of the first stem, or else of the others."""
    first = [name for name in header if stem_of(name) == stems[0]]
    names = sorted(first or [name for name in header if stem_of(name) in stems], key=_number)
    numbers = list(map(_number, names))
    if numbers not in (list(range(len(names))), list(range(1, len(names) + 1))):
        raise InputError(
            f"{file}: the columns {listing(names)} skip or repeat a number. "
            f"Rename them, or list them with {column_option(role, 'A,B,C')}."
        )
    return names


def _distinct(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Leave out empty columns, and those that part the rows just as an earlier one does."""
    groupings: dict[bytes, str] = {}
    for name in names:
        for _, cells in table[[name]].items():
            if (text := as_text(cells)).ne("").any():
                groupings.setdefault(pd.factorize(text)[0].tobytes(), name)
    return list(groupings.values())


def _most_answered(
    table: pd.DataFrame, names: list[str], usual: list[str], notes: list[str]
) -> list[str]:
    """Every screen that takes a key has a column. That of the trials has the most answers."""
    names = list(dict.fromkeys(names))
    if len(names) < 2 or not all(map(_KEYS.fullmatch, names)) or table.columns.has_duplicates:
        return usual or names
    # E-Prime repeats the key of a welcome screen on every row.
    keys = table.loc[~table.apply(is_missing).all(axis=1), names]
    varied = [name for name in names if as_text(keys[name]).nunique() > 1] or names
    answers = {name: (~is_missing(table[name])).sum() for name in varied}
    fullest = [name for name in varied if answers[name] > max(answers.values()) / 2]
    found = [name for name in fullest if name in usual] or _distinct(table, fullest) or names[:1]
    note = (
        f"Of the columns of keys {listing(names)}, the response was taken from "
        f"{quoted(found[0])}. Choose another with {column_option('response')}."
    )
    notes += [note] * (note not in notes)
    return found


def _refuse_several(file: str, role: str, names: list[str]) -> None:
    raise InputError(
        f"{file} has more than one column for {role}: {listing(names)}. "
        f"Rename one, or choose with {column_option(role)}."
    )

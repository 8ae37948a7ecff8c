"""Which column of a trials table plays which role."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from observerzoo.data.messages import column_option, listing, quoted
from observerzoo.data.tasks import TASKS, Task
from observerzoo.errors import InputError

type Chosen = Mapping[str, str | Sequence[str]]

# The names that each role goes by, as `plain` spells them. Its own name comes first, and wins.
_NAMES = {
    "subject": "subject subj subjnr subjectnr subjectid subjid subjectnumber subno sub subid "
    "participant participantid participantnr participantnumber observer pid ppt",
    "condition": "condition cond",
    "rho": "rho rhos ρ ρs correlation distractorcorrelation",
    "sigma_s": "sigmas σs distractorsd",
    "target_present": "targetpresent tpresent targetpresence istargetpresent hastarget",
    "response": "response resp saidpresent responsekey keyrespkeys respkeys responsekeys keypress",
    "practice": "practice ispractice",
    "n_targets": "ntargets numtargets",
    "target": "targetorientation targetori targetangle",
    "distractor_mean": "distractormean",
    "stimuli": "stimuli orientations oris angles orientation ori s",
}
# Tasks without displays have roles of their own, which in a table of displays mean nothing.
_COUNTING_NAMES = {role: _NAMES[role] for role in ("subject", "condition", "practice")} | {
    "target_present": _NAMES["target_present"] + " signal issignal signalpresent isold ishigh",
    "response": _NAMES["response"] + " sayold saidold sayyes saidyes",
    "intensity": "intensity quanta photons",
    "low_mean": "lowmean darkmean",
    "high_mean": "highmean brightmean",
    "base_rate": "baserate",
    "seen": "seen nseen yes nyes",
    "trials": "trials ntrials",
    "hits": "hits nhits",
    "misses": "misses nmisses",
    "false_alarms": "falsealarms nfalsealarms",
    "correct_rejections": "correctrejections ncorrectrejections",
}
OUTCOMES = ("hits", "misses", "false_alarms", "correct_rejections")
_ROLES, _COUNTING_ROLES = (
    {name: role for role, names in spellings.items() for name in names.split()}
    for spellings in (_NAMES, _COUNTING_NAMES)
)
_ITEM = re.compile(r"(s|ort|ori|orient|orientations?|stim|stimulus|angle|theta|item)(\d+)")


def plain(name: str) -> str:
    """A name without its case, punctuation or unit: `Ori_1 (deg)` is `ori1`."""
    return re.sub(r"[(\[][^\d]*[)\]]\s*$|[\W_]", "", name.casefold())


def recognised(cell: str, chosen: Chosen) -> bool:
    name = plain(cell)
    wanted = (_matches(cell, pattern) for value in chosen.values() for pattern in _split(value))
    return name in _ROLES or name in _COUNTING_ROLES or bool(_ITEM.fullmatch(name)) or any(wanted)


def task_of(header: list[str], chosen: Chosen) -> Task:
    """The task that the columns suggest. Anything that hints at displays means search."""
    names = [plain(name) for name in header]
    displays = {*chosen, *map(_ROLES.get, names)} & {"stimuli", "rho", "sigma_s"}
    roles = {*chosen, *map(_COUNTING_ROLES.get, names)}
    if displays or any(map(_ITEM.fullmatch, names)):
        return TASKS["search"]
    if roles & {"low_mean", "high_mean"}:
        return TASKS["photon_yes_no"]
    if "intensity" in roles:
        return TASKS["frequency_of_seeing"]
    return TASKS["signal_detection" if roles & {"target_present", "hits"} else "search"]


def find_roles(header: list[str], chosen: Chosen, file: str, task: Task) -> dict[str, list[str]]:
    """The columns of each role that the file has: one, or for `stimuli` one for each item."""
    known, role_of = (_NAMES, _ROLES) if task.has_displays else (_COUNTING_NAMES, _COUNTING_ROLES)
    if unknown := set(chosen) - set(known):
        raise InputError(f"{listing(unknown)} is no role of a column. Use {listing(known, 20)}.")
    roles = {role: _named(header, role, value, file) for role, value in chosen.items()}
    free = [name for name in header if not any(name in names for names in roles.values())]
    if task.has_displays and "stimuli" not in roles and (items := _items(free, file)):
        roles["stimuli"] = items
    for role in [role for role in known if role not in roles]:
        found = [name for name in free if role_of.get(plain(name)) == role]
        if found:
            roles[role] = [name for name in found if plain(name) == plain(role)] or found
    for role, names in roles.items():
        numbered = role == "stimuli" and (role in chosen or _ITEM.fullmatch(plain(names[0])))
        if (len(names) > 1 and not numbered) or any(header.count(name) > 1 for name in names):
            raise InputError(
                f"{file} has more than one column for {role}: {listing(names)}. "
                f"Rename one, or choose with {column_option(role)}."
            )
    if task.has_displays and "stimuli" not in roles:
        raise InputError(
            f"{file} has no orientation columns (s1, s2, …) among {listing(header)}. "
            f"Name them with {column_option('stimuli', 'A,B,C')}."
        )
    needed = [role for role in task.stimulus if role != "base_rate"]
    if "target_present" in needed and "response" not in roles and roles.keys() & set(OUTCOMES):
        needed = [*(role for role in needed if role != "target_present"), *OUTCOMES]
    else:
        roles = {role: names for role, names in roles.items() if role not in OUTCOMES}
    if missing := [role for role in needed if role not in roles]:
        raise InputError(
            f"{file} has no {missing[0]} column among {listing(header)}, which {task.title} "
            f"needs. Name it with {column_option(missing[0])}."
        )
    return roles


def _split(value: str | Sequence[str]) -> list[str]:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else list(value)


def _matches(name: str, pattern: str) -> bool:
    name, pattern = name.strip().casefold(), pattern.casefold()
    return name == pattern or ("*" in pattern and fnmatchcase(name, pattern))


def _named(header: list[str], role: str, value: str | Sequence[str], file: str) -> list[str]:
    names = []
    for pattern in [value] if isinstance(value, str) and value in header else _split(value):
        found = [pattern] if pattern in header else [n for n in header if _matches(n, pattern)]
        if not found:
            raise InputError(
                f"{file} has no column {quoted(pattern)}, only {listing(header)}. "
                f"Correct {column_option(role)}."
            )
        names += found
    return list(dict.fromkeys(names))


def _items(header: list[str], file: str) -> list[str]:
    families: dict[str, list[tuple[int, str]]] = {}
    for name in header:
        if match := _ITEM.fullmatch(plain(name)):
            families.setdefault(match[1], []).append((int(match[2]), name))
    if not families:
        return []
    items = sorted(families.get("s") or [item for family in families.values() for item in family])
    numbers, names = [number for number, _ in items], [name for _, name in items]
    if numbers not in (list(range(len(items))), list(range(1, len(items) + 1))):
        raise InputError(
            f"{file}: the orientation columns {listing(names)} skip or repeat a number. "
            f"Rename them, or list them with {column_option('stimuli', 'A,B,C')}."
        )
    return names

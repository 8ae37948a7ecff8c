"""Reading a table for what its models need, whatever the task."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from observerzoo.data.cells import holds, parse_numbers, positions, required_labels
from observerzoo.data.messages import column_option, listing, option, quoted, refuse
from observerzoo.data.needs import AnyNeeds, JointNeeds, Needs, by_task
from observerzoo.data.reading.columns import (
    COMMON,
    ORIENTATIONS,
    Roles,
    find_roles,
    plain,
    role_of,
)
from observerzoo.data.reading.items import holds_lists, read_items
from observerzoo.data.reading.options import Chosen, Options
from observerzoo.data.reading.rows import Rows, gather
from observerzoo.data.reading.slips import check_assembly, warn_of_pooling
from observerzoo.data.reading.values import Part, read_values
from observerzoo.data.responses import Circle
from observerzoo.data.sources import Source, load
from observerzoo.errors import InputError

# Other spellings of names that are usual in the field.
_ALSO = {
    "s": "stimuli orientations oris angles orientation",
    "target": "targetorientation targetori targetangle targetcolour targetcolor targetfeature",
    "target_orientation": "targetori targetangle",
    "target_present": "tpresent targetpresence istargetpresent hastarget",
    "nontarget": "nontargets distractor distractors",
    "set_size": "nitems numitems",
    "error": "errors err responseerror",
}
# Published data sets hold copied blocks, up to one session in three, and their authors' fits count
# them. A table that was saved twice is half copies.
_COPIES_TOLERATED = 0.4


def read_own_task(
    source: Source, wanted: Sequence[AnyNeeds], options: Options
) -> tuple[Rows, pd.DataFrame]:
    """The rows that are trials, and the columns of `Trials.table` that any of the models need."""
    names, stems = _vocabulary(wanted)
    aliases = {"stimuli": "s", "target": "target_orientation"}
    tables, notes = load(source, lambda n: role_of(n, names, options.columns), options.sheet)

    def find(table: pd.DataFrame, file: str, chosen: Chosen) -> Roles:
        own = {r if r in names else aliases.get(r, r): value for r, value in chosen.items()}
        return find_roles(table, file, own, names, stems, notes)

    rows = gather(tables, find, options, notes)
    # Read again, a column that lost to another of the same role would be taken in its place.
    rows.others = rows.others.rename(columns=lambda n: f"input_{n}" if role_of(n, names, {}) else n)
    _apply_stand_ins(rows, wanted, names)
    needs = [own for one in wanted for own in by_task(one).values()]
    numbers = [
        name for own in needs for name in own.numbers if name not in ("subject", "condition")
    ]
    for name in numbers:
        rows.blank(name, options.missing)
    _choose_form_of_errors(rows, needs)
    if stimulus := [name for name in (*numbers, "target") if name in rows.written or name in rows]:
        # Trials without items are still trials, if the response is all that the model reads.
        rows.drop_empty(stimulus + ["response"] * any(map(_origin, needs)))
    if options.require_response:
        check_assembly(rows, _COPIES_TOLERATED)
        warn_of_pooling(rows)

    def parts() -> list[Part]:
        return [part for one in wanted for part in _parts(rows, one)]

    for own, _ in parts():
        _require_columns(rows, own)
    columns = read_values(rows, parts)
    labels = {"subject": required_labels(rows["subject"], "subject"), "condition": "all"}
    if "condition" in rows:
        labels["condition"] = required_labels(rows["condition"], "condition")
    for one in wanted:
        if isinstance(one, JointNeeds) and one.column not in labels:
            found = positions(rows[one.column], list(one.tasks)).astype(int)
            labels[one.column] = pd.array(list(map(str, one.tasks)), "str").take(found)
    return rows, pd.DataFrame(labels | {n: c for n, c in columns.items() if n not in labels})


def _origin(needs: Needs) -> str | None:
    """The column from which the response is measured, if it is an error."""
    return needs.responses.origin if isinstance(needs.responses, Circle) else None


def _vocabulary(wanted: Sequence[AnyNeeds]) -> tuple[dict[str, str], dict[str, str]]:
    """The spellings of each role's single column, and of its numbered ones."""
    single = [one.column for one in wanted if isinstance(one, JointNeeds)]
    numbered: list[str] = []
    for needs in (own for one in wanted for own in by_task(one).values()):
        numbered += [*needs.numbers, *needs.stems, *needs.optional]
        single += needs.labels
        for name, kind in needs.kinds.items():
            if isinstance(kind, Circle) and kind.origin:
                numbered.append(kind.origin)
                numbered += [f"{name}_error"] * (kind.origin == _origin(needs))
        if origin := _origin(needs):
            single += [origin, "error"]
            numbered += ["nontarget", "nontarget_error"] * ("set_size" in needs.columns)
    roles = [role for role in dict.fromkeys([*numbered, *single]) if role not in COMMON]
    own = {plain(role) for role in roles}

    def spellings(known: str) -> str:
        """No role goes by a name that a model gave to another."""
        first, *others = known.split()
        return " ".join([first, *(name for name in others if name not in own)])

    names = {role: spellings(known) for role, known in COMMON.items()}
    names |= {role: spellings(f"{plain(role) or role} {_ALSO.get(role, '')}") for role in roles}
    stems = {role: names[role] for role in roles if role in numbered}
    return names, stems | ({"s": spellings(ORIENTATIONS)} if "s" in stems else {})


def _apply_stand_ins(rows: Rows, wanted: Sequence[AnyNeeds], names: dict[str, str]) -> None:
    """Let options stand in for the columns that they name."""
    options = rows.options
    origins = [role for role in ("target", "target_orientation") if role in names] or ["target"]
    for keyword in options.given("sigma_s", "rho", "distractor_mean", "target"):
        role = origins[0] if keyword == "target" else keyword
        if role not in names:
            raise InputError(f"{option(keyword, 'X')} has no meaning here: no model reads {role}.")
        rows.drop_empty([name for name in names if name not in COMMON])
        rows.cells[role] = rows.setting(role, keyword)
    joint = [one for one in wanted if isinstance(one, JointNeeds)]
    if options.task is not None and not (joint and joint[0].column not in rows):
        raise InputError(
            f"{option('task', options.task)} has no meaning here, as the model says what the task "
            f"is. To choose rows, pass --where task={options.task} (in Python, where=)."
        )
    for one in joint:
        if one.column not in rows and options.task is None:
            raise InputError(
                f"There is no {one.column} column to say which of {listing(one.tasks)} each trial "
                f"is. Name it with {column_option(one.column)}, or give one for all trials with "
                f"{option('task', 'NAME')}."
            )
        if one.column not in rows:
            rows.cells[one.column] = options.task


def _choose_form_of_errors(rows: Rows, needs: Sequence[Needs]) -> None:
    """An error is the response less its origin where both are given, and else the file's own."""
    origin = next(filter(None, map(_origin, needs)), None)
    both = "response" in rows and origin in rows.cells
    if origin and "error" in rows and (not both or "error" in rows.options.columns):
        if "response" in rows and origin not in rows:
            rows.cells[origin] = parse_numbers(rows["response"]) - parse_numbers(rows["error"])
        rows.cells["response"], rows.written["response"] = (
            rows.cells["error"],
            rows.written["error"],
        )
    elif origin and "error" in rows:
        del rows.cells["error"]


def _parts(rows: Rows, needs: AnyNeeds) -> list[Part]:
    """The needs and the rows of each of a model's tasks that occurs."""
    if not isinstance(needs, JointNeeds):
        return [(needs, np.ones(len(rows), bool))]
    cells = rows[needs.column]
    found = positions(cells, list(needs.tasks))
    known = ",".join(str(task) for task in needs.tasks if holds(cells, [task]).any())
    remedy = f"Recode it, or keep those with --where {cells.name}={known} (in Python, where=)."
    problem = f"is none of the model's tasks, {listing(needs.tasks)}. "
    refuse(cells, np.isnan(found), problem + (remedy if known else "Recode the column."))
    tasks = enumerate(needs.tasks.values())
    return [(own, found == position) for position, own in tasks if (found == position).any()]


def _require_columns(rows: Rows, needs: Needs) -> None:
    for name in needs.columns:
        if name == "set_size" and name not in rows:
            _count_items(rows, needs)
        derived = f"{name}_error" in rows and "response" in rows
        if name not in rows and name != "condition" and not derived:
            numbered = f" (or {name}1, {name}2, …)" * (name not in needs.labels)
            theirs = [*rows.written.values(), *rows.others.columns]
            raise InputError(
                f"{needs.asked_by or 'The model'} needs a column {quoted(name)}{numbered}, which "
                f"is not among {listing(theirs, 20)}. Name it with {column_option(name)}."
            )


def _count_items(rows: Rows, needs: Needs) -> None:
    """Add `set_size`: the items of the first stem, or the target and the non-targets."""
    roles = ["nontarget", "nontarget_error"] if _origin(needs) else needs.columns
    for role in [role for role in roles if role in rows]:
        if _origin(needs) or role not in rows.cells or holds_lists(rows[role]):
            count = np.isfinite(read_items(rows, role, np.zeros(1))).sum(1)
            rows.cells["set_size"] = count + bool(_origin(needs))
            rows.notes.append(f"The set size was counted from {role}.")
            return

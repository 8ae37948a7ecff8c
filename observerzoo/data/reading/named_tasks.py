"""Reading the tasks that are known by name: search and the yes/no tasks."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from observerzoo.data.cells import as_binary, as_text, holds, required_labels, whole
from observerzoo.data.conditions import default_conditions
from observerzoo.data.messages import column_option, listing, option, refuse
from observerzoo.data.reading.answers import derive_answers, note_coding, outcome_column, yes_or_no
from observerzoo.data.reading.columns import (
    COMMON,
    ORIENTATIONS,
    Roles,
    find_roles,
    role_of,
    stem_of,
)
from observerzoo.data.reading.counts import COUNTS, OUTCOMES, expand_counts, stimulus_columns
from observerzoo.data.reading.displays import read_displays, read_rho, read_sigma_s
from observerzoo.data.reading.items import holds_lists
from observerzoo.data.reading.options import Chosen, Options
from observerzoo.data.reading.plausibility import doubts, suspicions
from observerzoo.data.reading.rows import Rows, gather, keep_trials
from observerzoo.data.reading.slips import check_assembly, warn_of_pooling
from observerzoo.data.sources import Source, load
from observerzoo.data.tasks import TASKS, Task, find_task
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError

_SIGNAL = "signal issignal signalpresent isold ishigh"
_OF_DISPLAYS = COMMON | {
    "rho": "rho rhos ρ ρs correlation distractorcorrelation",
    "sigma_s": "sigmas σs distractorsd",
    "target_present": "targetpresent tpresent targetpresence istargetpresent hastarget",
    "n_targets": "ntargets numtargets",
    "target": "targetorientation targetori targetangle",
    "distractor_mean": "distractormean",
    "stimuli": "stimuli orientations oris angles orientation ori s",
    "correct": "correct iscorrect acc accuracy",
}
# Tasks without displays have roles of their own, which in a table of displays mean nothing.
_OF_COUNTING = COMMON | {
    "target_present": f"{_OF_DISPLAYS['target_present']} {_SIGNAL}",
    "response": f"{COMMON['response']} sayold saidold sayyes saidyes",
    "correct": _OF_DISPLAYS["correct"],
    "outcome": "",
    "intensity": "intensity quanta photons",
    "low_mean": "lowmean darkmean",
    "high_mean": "highmean brightmean",
    "base_rate": "baserate",
    **COUNTS,
}
_ABOUT_DISPLAYS = ("sigma_s", "rho", "target", "distractor_mean")


def read_named_task(source: Source, options: Options) -> tuple[Rows, pd.DataFrame]:
    """The rows that are trials, and the columns of `Trials.table` that they give."""
    tables, notes = load(source, lambda name: _role(name, options.columns), options.sheet)
    task = _common_task(tables, options)

    def find(table: pd.DataFrame, file: str, chosen: Chosen) -> Roles:
        return _roles(table, file, replace(options, columns=chosen), task, notes)

    rows = gather(tables, find, options, notes)
    if not task.has_displays and (given := options.given(*_ABOUT_DISPLAYS)):
        raise InputError(f"{option(given[0], 'X')} has no meaning in {task.title}.")
    rows.blank("stimuli", options.missing)
    rows.drop_empty(["stimuli", *task.stimulus, "hits", "outcome"])
    if options.require_response:
        check_assembly(rows)
        warn_of_pooling(rows)
    derive_answers(rows)
    expand_counts(rows)
    answers = keep_trials(rows, lambda: yes_or_no(rows))
    note_coding(rows)

    table = {"subject": required_labels(rows["subject"], "subject")}
    if task.has_displays:
        table["rho"] = read_rho(rows)
    if "target_present" in rows:
        shown = as_binary(rows["target_present"], "target_code", options.target_code)
        if "target_present" in task.stimulus:
            problem = "does not say which stimulus was shown. Fill it in."
            refuse(rows["target_present"], np.isnan(shown), problem)
        table["target_present"] = whole(shown)
    if not np.isnan(answers).all():
        table["response"] = whole(answers)
    frame = pd.DataFrame(
        table | (read_displays(rows) if task.has_displays else stimulus_columns(rows, task))
    )

    if task.has_displays:
        frame.insert(2, "sigma_s", read_sigma_s(rows, frame))
        labels = default_conditions(frame["rho"].to_numpy(), frame["sigma_s"].to_numpy())
    else:
        labels = frame.pop("condition")
    if "condition" in rows:
        labels = required_labels(rows["condition"], "condition")
    frame.insert(1, "condition", labels)
    if task.name == "mean_orientation":
        frame = _judged_by_mean(frame)
    if task.name != "search":
        frame["task"] = task.name
        notes.append(f'The task is {task.title}; a 1 means "{task.answer}".')
    if doubt := next(doubts(Trials(frame)), None):
        # Displays without responses may be probes, made up to see what an observer would say.
        rows.doubt(doubt, binding="response" in frame)
    elif doubt := next(suspicions(Trials(frame)), None):
        rows.doubt(doubt, binding=False)
    if "task" in rows.others and rows.others["task"].isin(TASKS).any():
        rows.others = rows.others.drop(columns="task")
    return rows, frame


def _role(name: str, chosen: Chosen) -> str | None:
    numbered = "stimuli" if stem_of(name) in ORIENTATIONS.split() else None
    return role_of(name, _OF_DISPLAYS, chosen) or role_of(name, _OF_COUNTING, {}) or numbered


def _common_task(tables: Mapping[str, pd.DataFrame], options: Options) -> Task:
    tasks = {_task(table, file, options) for file, table in tables.items()}
    if len(tasks) > 1:
        raise InputError(
            f"The files look like different tasks: {listing(sorted(t.name for t in tasks))}. "
            "Give them the same columns, or read them separately."
        )
    return tasks.pop()


def _task(table: pd.DataFrame, file: str, options: Options) -> Task:
    """By the option, else by a `task` column that holds our names, else by the other columns."""
    if options.task is not None:
        return find_task(options.task)
    if list(table.columns).count("task") == 1:
        column = pd.Series(as_text(table["task"]).unique())
        if "task" in options.where:
            column = column[holds(column, options.where["task"])]
        if len(stated := sorted(set(column) & set(TASKS))) > 1:
            raise InputError(
                f"The task column holds {listing(stated)}. Choose with --where task={stated[0]} "
                "(in Python, where=)."
            )
        if stated:
            return TASKS[stated[0]]
    roles = {name: _role(name, options.columns) for name in table.columns}
    found = {*options.columns, *roles.values()}
    if (
        options.given(*_ABOUT_DISPLAYS)
        or found & {"rho", "sigma_s"}
        or "stimuli" in options.columns
    ):
        return TASKS["search"]
    # A lone orientation, or stimuli beside a `signal`, may be just what a yes/no trial showed.
    shown = [name for name, role in roles.items() if role == "stimuli"]
    several = len(shown) > 1 or any(stem_of(n) or holds_lists(table[n].head(100)) for n in shown)
    if several and not any(role_of(name, {"signal": _SIGNAL}, {}) for name in roles):
        return TASKS["search"]
    if found & {"low_mean", "high_mean"}:
        return TASKS["photon_yes_no"]
    if "intensity" in found:
        return TASKS["frequency_of_seeing"]
    if found & {"target_present", "hits", "outcome"} or outcome_column(table):
        return TASKS["signal_detection"]
    if shown:
        return TASKS["search"]
    raise InputError(
        f"{file} has no column that says what each trial showed, among {listing(table.columns)}. "
        f"In a yes/no task, name the signal's with {column_option('target_present')}; in search, "
        f"the items' with {column_option('stimuli', 'A,B,C')}. For any other task, name its "
        "model with --model NAME (in Python, needs=model.needs)."
    )


def _roles(table: pd.DataFrame, file: str, options: Options, task: Task, notes: list[str]) -> Roles:
    """The columns of each role that the task has a use for."""
    names, chosen = _OF_DISPLAYS if task.has_displays else _OF_COUNTING, options.columns
    # Accuracy and counts are looked for only where no column has each trial's response.
    secondary = ["correct", *([] if task.has_displays else ["outcome", *COUNTS])]
    first = names | dict.fromkeys(secondary, "")
    roles = find_roles(table, file, chosen, first, {"stimuli": ORIENTATIONS}, notes)
    if "response" in roles:
        roles = {role: found for role, found in roles.items() if role not in secondary}
    else:
        roles = find_roles(table, file, chosen, names, {"stimuli": ORIENTATIONS}, notes)
        keyed = options.given("present", "absent", "present_column")
        if keyed or "target_present" not in roles or roles.keys() & COUNTS.keys() - {"trials"}:
            roles.pop("correct", None)
    needed = [role for role in task.stimulus if role != "base_rate"]
    if "target_present" in needed and not {"target_present", "response"} <= roles.keys():
        if "outcome" not in roles and (outcome := outcome_column(table)):
            roles["outcome"] = [outcome]
        if "outcome" in roles:
            needed.remove("target_present")
        elif roles.keys() & set(OUTCOMES):
            needed = [*(role for role in needed if role != "target_present"), *OUTCOMES]
    else:
        roles = {role: found for role, found in roles.items() if role not in OUTCOMES}
    if task.has_displays and "stimuli" not in roles:
        raise InputError(
            f"{file} has no orientation columns (s1, s2, …) among {listing(table.columns)}. "
            f"Name them with {column_option('stimuli', 'A,B,C')}."
        )
    if task.has_displays and "rho" not in roles and options.rho is None:
        raise InputError(
            f"{file} has no rho column for the distractors' correlation. Name it with "
            f"{column_option('rho')}, or give one value with {option('rho', 'X')}. If the task is "
            "another, name its model with --model NAME (in Python, needs=model.needs), or pass "
            f"{option('task', 'signal_detection')}."
        )
    if missing := [role for role in needed if role not in roles]:
        raise InputError(
            f"{file} has no {missing[0]} column among {listing(table.columns)}, which "
            f"{task.title} needs. Name it with {column_option(missing[0])}."
        )
    return roles


def _judged_by_mean(frame: pd.DataFrame) -> pd.DataFrame:
    if np.any(frame.get("distractor_mean", 0)) or "n_targets" in frame:
        raise InputError(
            "In mean-orientation discrimination the items are centred on the reference, and none "
            "is a target. Remove distractor_mean and n_targets."
        )
    return frame.assign(target_present=Trials(frame).mean_is_positive)

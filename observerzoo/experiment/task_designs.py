"""Trials without responses, for any task."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from observerzoo.data.reader import read_trials
from observerzoo.data.tasks import Task
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.experiment.design import make_design, require_count, require_room

STIMULI: dict[str, Any] = {
    "low_mean": 4.0,
    "high_mean": (7.0, 9.0),
    "base_rate": 0.5,
    "intensity": (24.0, 38.0, 60.0, 95.0, 150.0, 240.0),
}
"""By default: two pairs of lights, and flashes like those of Hecht, Shlaer and Pirenne (1942)."""
_ALWAYS = ("subjects", "trials", "seed")


def design_for(task: Task, **design: Any) -> Trials:
    """`make_design` for displays. Otherwise `subjects`, `trials`, `seed` and the task's stimuli.

    There are `trials` for each pair of means, or in all for frequency of seeing.
    """
    own = [name for name in task.stimulus if name in STIMULI]
    allowed = inspect.signature(make_design).parameters if task.has_displays else own
    if "target_present" in task.stimulus:
        allowed = [*own, "base_rate"]
    if unknown := [name for name in design if name not in {*allowed, *_ALWAYS} - {"task"}]:
        raise InputError(f"{unknown[0]} has no meaning in {task.title}. Leave it out.")
    if task.has_displays:
        return make_design(task=task.name, **design)
    return _counted(task, **{name: STIMULI[name] for name in own} | design)


def _counted(
    task: Task, subjects: int = 11, trials: int = 900, seed: int = 0, **stimuli: Any
) -> Trials:
    require_count("subjects", subjects)
    require_count("trials", trials)
    try:
        columns = np.broadcast_arrays(*map(np.atleast_1d, stimuli.values()))
    except ValueError:
        raise InputError(f"Give one value, or equally many, of {', '.join(stimuli)}.") from None
    kinds = pd.DataFrame(dict(zip(stimuli, columns, strict=True)) or {"base_rate": np.full(1, 0.5)})
    each = trials if "intensity" in kinds else trials * len(kinds)
    require_room(subjects * each)
    if "base_rate" in kinds and not kinds["base_rate"].between(0, 1, "neither").all():
        raise InputError("base_rate must be a probability between 0 and 1.")
    rng = np.random.default_rng(seed)
    turn = rng.permuted(np.tile(np.arange(each), (subjects, 1)), axis=1).ravel()
    table = kinds.iloc[turn % len(kinds)].assign(subject=np.arange(subjects).repeat(each) + 1)
    if "base_rate" in table:
        table["target_present"] = (turn // len(kinds) + 0.5 < trials * table["base_rate"]) * 1
    table = table[["subject", *task.stimulus]]
    return Trials(read_trials(table, task=task.name, require_response=False).table)

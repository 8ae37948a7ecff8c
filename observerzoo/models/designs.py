"""The trials that an observer meets: a user's table, or its default design."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from observerzoo.compiler import FunctionError
from observerzoo.data import read_trials
from observerzoo.data.sources import Source
from observerzoo.data.tasks import TASKS
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.experiment.design import require_count, require_room
from observerzoo.experiment.task_designs import design_for
from observerzoo.models.observer import Observer
from observerzoo.models.rule import Rule
from observerzoo.models.simulator import Joint, Simulator, definition

type Where = Mapping[str, Any] | None


def trials_for(
    observer: Observer, source: Trials | Source, where: Where = None, require_response: bool = True
) -> Trials:
    """A table, read for what this observer needs. The reader's doubts become warnings."""
    needs, known = observer.needs, source.notes if isinstance(source, Trials) else ()
    trials = read_trials(source, needs=needs, where=where, require_response=require_response)
    for note in trials.notes:
        if note.startswith("Warning: ") and note not in known:
            warnings.warn(note.removeprefix("Warning: "), stacklevel=2)
    return trials


def default_design(observer: Observer, **design: Any) -> Trials:
    """Trials of the observer's task, without responses; for search, the dissertation's.

    For an effect of `trial`, they are numbered within each condition and task.
    """
    rule = observer.rule
    if isinstance(rule, Rule) or not observer.needs:
        made = design_for(TASKS[rule.task], **observer.design | design)
        if not any("trial" in columns for columns in observer.effects.values()):
            return made
        # The conditions are taken to be interleaved, so that none is earlier than another.
        numbers = made.table.groupby(["subject", "condition"]).cumcount() + 1
        return replace(made, table=made.table.assign(trial=numbers))
    if unknown := design.keys() - {"subjects", "trials", "seed"}:
        raise InputError(f"{min(unknown)} has no meaning for {observer.name}. Leave it out.")
    subjects, trials = design.get("subjects", 10), design.get("trials", 500)
    require_count("subjects", subjects)
    require_count("trials", trials)
    require_room(subjects * trials * len(rule.tasks))
    rng, parts = np.random.default_rng(design.get("seed", 0)), []
    for subject, (task, simulator) in product(range(1, subjects + 1), rule.tasks.items()):
        chosen = {rule.column: task} if isinstance(rule, Joint) else {}
        drawn = enumerate(draw_trials(simulator, trials, rng), start=1)
        parts += [{"subject": subject, **chosen, "trial": i, **as_row(x)} for i, x in drawn]
    return trials_for(observer, pd.DataFrame(parts), require_response=False)


def draw_trials(
    simulator: Simulator, count: int, rng: np.random.Generator
) -> list[Mapping[str, Any]]:
    """One subject's trials, from the simulator's own design."""
    if simulator.design is None and simulator.needs.columns:
        raise FunctionError(
            "it declares no design, so its stimuli are unknown. Pass a trials table with --like "
            "(like=...), or give oz.simulator a design.",
            definition(simulator.function),
            simulator.name,
        )
    if callable(design := simulator.design or {}):
        return [design(rng) for _ in range(count)]
    crossed = [dict(zip(design, x, strict=True)) for x in product(*design.values())]
    return [crossed[i] for i in rng.permutation(np.resize(rng.permutation(len(crossed)), count))]


def as_row(trial: Mapping[str, Any]) -> dict[str, Any]:
    """An array becomes numbered columns."""
    return {
        f"{name}{i if np.ndim(values) else ''}": value
        for name, values in trial.items()
        for i, value in enumerate(np.atleast_1d(values).tolist(), start=1)
    }


def design_for_table(observer: Observer, table: pd.DataFrame | None, **design: Any) -> Trials:
    """The default design, with the subjects and conditions that a parameters table names."""
    table = pd.DataFrame() if table is None else table
    named = list(table["subject"].unique()) if "subject" in table else []
    design |= {"subjects": len(named)} if named else {}
    is_search = isinstance(observer.rule, Rule)
    if "condition" in table and "rho" not in design and is_search:
        rho = pd.to_numeric(table["condition"], errors="coerce")
        if not rho.between(0, 1).all():
            raise InputError(
                "The parameters' conditions are not values of rho, so the stimuli are unknown. "
                "Pass a trials table with --like (like=...)."
            )
        design |= {"rho": sorted(rho.unique())}
    trials = default_design(observer, **design)
    labels = dict(zip(trials.subjects, named or trials.subjects, strict=True))
    rows = trials.table.assign(subject=trials.table["subject"].map(labels).astype(str))
    if (
        "condition" in table
        and not is_search
        and len(trials.conditions) == 1
        and "low_mean" not in rows
    ):
        # Here a condition is only a name, so each gets the same trials.
        parts = [rows.assign(condition=name) for name in table["condition"].unique()]
        rows = pd.concat(parts, ignore_index=True)
    return Trials(rows, needs=trials.needs)

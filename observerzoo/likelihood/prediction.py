"""Response probabilities and simulated responses, by direct simulation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data import read_parameters, read_trials
from observerzoo.data.tasks import TASKS
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.experiment.task_designs import design_for
from observerzoo.likelihood.cells import Cell, split
from observerzoo.likelihood.draws import generator
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.parameter_table import from_table, rows_for, to_table, typical_values
from observerzoo.models.zoo import observer
from observerzoo.parallel.workers import Workers

type Array = NDArray[np.float64]

DRAWS = 32768


def predict(
    trials: Trials, model: str | Observer, parameters: Any, *, seed: int = 0, draws: int = DRAWS
) -> Array:
    """P(say present) for each trial, under a parameters table (a DataFrame or a file)."""
    trials = read_trials(trials, require_response=False)
    cells, values = _bind(Layout.of(observer(model), trials), trials, read_parameters(parameters))
    return probabilities(cells, values, draws, seed)


def probabilities(
    cells: Sequence[Cell], values: Sequence[Mapping[str, Any]], draws: int, seed: int
) -> Array:
    """In the order of the trials; where values are vectors, the mean over them."""
    with Workers(progress=False) as workers:
        parts = workers.map("predicting", _mean, cells, values, repeat(draws), repeat(seed))
    return in_order(cells, parts)


def _mean(cell: Cell, values: Mapping[str, Any], draws: int, seed: int) -> Array:
    return cell.likelihood.probabilities(values, draws, ("predict", cell.name, seed)).mean(0)


def in_order(cells: Sequence[Cell], parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join the cells' arrays, whose last axis is their trials, in the order of the table."""
    joined = np.empty((*parts[0].shape[:-1], sum(len(c.rows) for c in cells)), parts[0].dtype)
    for cell, part in zip(cells, parts, strict=True):
        joined[..., cell.rows] = part
    return joined


def respond(
    cells: Sequence[Cell], values: Sequence[Mapping[str, Any]], rng: np.random.Generator
) -> NDArray[np.int64]:
    """One response to each trial. No trials share draws, so responses are independent.

    A free whole number that `values` lack is drawn from its prior.
    """
    parts = []
    for cell, own in zip(cells, values, strict=True):
        own = cell.completed(own, rng, informed=False)
        p = cell.likelihood.probabilities(own, 1, int(rng.integers(1 << 62)), 1)[0]
        parts.append((rng.random(len(p)) < p).astype(np.int64))
    return in_order(cells, parts)


def simulate(
    model: str | Observer,
    parameters: Any = None,
    like: Trials | None = None,
    *,
    seed: int = 0,
    **design: Any,
) -> Trials:
    """An observer's responses to the stimuli of `like`, or else of `design_for(task, **design)`.

    Without a parameters table, every subject has typical values: in search, the dissertation's.
    """
    chosen = observer(model)
    table = None if parameters is None else rows_for(chosen, read_parameters(parameters))
    if like is None:
        like = _design_for(chosen, table, seed, design)
    elif design:
        raise InputError(f"{', '.join(design)} cannot be set: the stimuli are those of the data.")
    trials = read_trials(like, require_response=False)
    layout = Layout.of(chosen, trials)
    layout.require_fit_to(trials)
    if table is None:
        table = to_table(layout, trials, [typical_values(layout)] * len(trials.subjects))
        neutral = {name for name, p in chosen.parameters.items() if p.neutral is not None}
        table = table.drop(columns=list(neutral - chosen.chosen.keys()), errors="ignore")
    response = respond(*_bind(layout, trials, table), generator("simulate", seed))
    # Any other record of the real responses would contradict the simulated ones.
    stimuli = trials.table.drop(columns="correct", errors="ignore")
    return replace(trials, table=stimuli.assign(response=response), notes=())


def default_design(chosen: Observer, **design: Any) -> Trials:
    """Trials of the observer's task, without responses; for search, the dissertation's."""
    return design_for(
        TASKS.get(chosen.rule.task, TASKS["search"]), **{**chosen.rule.design, **design}
    )


def _design_for(
    chosen: Observer, table: pd.DataFrame | None, seed: int, design: dict[str, Any]
) -> Trials:
    """The default design, with the subjects and correlations that a table names."""
    named: list[str] = []
    if table is not None and "subject" in table:
        named = list(table["subject"].unique())
        design = design | {"subjects": len(named)}
    if table is not None and "condition" in table and "rho" not in design and not chosen.rule.exact:
        rho = pd.to_numeric(table["condition"], errors="coerce")
        if not rho.between(0, 1).all():
            raise InputError(
                "The parameters' conditions are not values of rho, so the stimuli are unknown. "
                "Pass a trials table with --like (like=...)."
            )
        design = design | {"rho": sorted(rho.unique())}
    trials = default_design(chosen, seed=seed, **design)
    labels = dict(zip(trials.subjects, named or trials.subjects, strict=True))
    rows = trials.table.assign(subject=trials.table["subject"].map(labels).astype(str))
    if table is not None and "condition" in table and chosen.rule.exact and "low_mean" not in rows:
        # Here a condition is only a name, so each gets the same trials.
        parts = [rows.assign(condition=name) for name in table["condition"].unique()]
        rows = pd.concat(parts, ignore_index=True)
    return Trials(rows)


def _bind(
    layout: Layout, trials: Trials, table: pd.DataFrame
) -> tuple[list[Cell], list[dict[str, Any]]]:
    layout.require_fit_to(trials)
    layout, values = from_table(layout, trials, table)
    cells = [cell for own in split(layout, trials).values() for cell in own]
    return cells, [cell.effective(values[cell.subject, cell.condition]) for cell in cells]

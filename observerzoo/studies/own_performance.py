"""How a simulator does on its own design, over a grid of its parameters and columns."""

import inspect
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from observerzoo.arrays import Array
from observerzoo.compiler.sobol import CHUNK, generator
from observerzoo.data.responses import Circle, Interval, Labels, Responses
from observerzoo.errors import InputError
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.prediction import guessed_outputs, spread_of
from observerzoo.models.designs import as_row, draw_trials, trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.parameter_table import typical_values
from observerzoo.models.performance.grid import checked_grid
from observerzoo.models.performance.rates import REPLICATES
from observerzoo.models.simulator import Simulator

type Grid = dict[str, list[float]]


def read_own_grid(observer: Observer, settings: Mapping[str, Any]) -> Grid:
    """A setting is a parameter or a column of the design, and takes one number on a trial."""
    if not isinstance(simulator := observer.rule, Simulator):
        raise InputError(f"{observer.name} has several tasks. Give the observer of one of them.")
    (trial,) = draw_trials(simulator, 1, generator("performance"))
    known = [name for name, x in trial.items() if not np.ndim(x)]
    known += [
        k for k, p in observer.parameters.items() if not p.size and observer.settings[k] != "true"
    ]
    if unknown := [name for name in settings if name not in known]:
        raise InputError(f"{observer.name} has no setting {unknown[0]!r}. Use {', '.join(known)}.")
    return checked_grid(observer, settings)


def own_outcomes(observer: Observer, grid: Grid, draws: int, seed: int) -> pd.DataFrame:
    """A row for each point: its settings, then each outcome with its jackknife error."""
    simulator, tables = observer.rule, []
    assert isinstance(simulator, Simulator)
    given = {name: x for name, x in grid.items() if name in observer.parameters}
    columns = {name: x for name, x in grid.items() if name not in given}
    points = pd.DataFrame(list(product(*given.values())), columns=list(given))
    # Each replicate holds a crossed design a whole number of times.
    crossed = 1 if callable(design := simulator.design or {}) else prod(map(len, design.values()))
    count = crossed * -(-draws // (REPLICATES * CHUNK * crossed))
    rng = generator("performance", seed)
    drawn = [trial for _ in range(REPLICATES) for trial in draw_trials(simulator, count, rng)]
    for values in product(*columns.values()):
        fixed = dict(zip(columns, values, strict=True))
        means = _mean_outputs(observer, [{**trial, **fixed} for trial in drawn], points, seed)
        others = (means.sum(0) - means) / (REPLICATES - 1)
        table = points.assign(**fixed)[list(grid)]
        for name, found in _named(simulator, np.stack([means.mean(0), *others])).items():
            table[name], table[f"{name}_se"] = found[0], found[1:].std(0) * (REPLICATES - 1) ** 0.5
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _mean_outputs(
    observer: Observer, drawn: Sequence[Mapping[str, Any]], points: pd.DataFrame, seed: int
) -> Array:
    """As [replicate, point, output], measured from the correct response if that is known."""
    simulator, count = observer.rule, len(drawn) // REPLICATES
    assert isinstance(simulator, Simulator)
    table = pd.DataFrame(map(as_row, drawn)).assign(subject=np.arange(len(drawn)) // count)
    trials = trials_for(observer, table, require_response=False)
    layout, replicates = Layout.of(observer, trials), []
    unset = {name: layout.parameters[name].typical for name in layout.summed}
    unset |= {"lapse": 0.0} if "lapse" in layout.free else {}
    given = unset | {name: points[name].to_numpy() for name in points}
    for cells in split(layout, trials, responding=True).values():
        total: Any = 0.0
        for cell in cells:
            values = cell.values(typical_values(layout)) | given
            lapse = np.reshape(values["lapse"], (-1, 1, 1))
            draws = CHUNK * np.bincount(cell.display)
            means = cell.means(values, draws, ("performance", seed), len(points), len(points))
            means = (lapse * guessed_outputs(cell) + (1 - lapse) * means)[:, cell.display]
            if simulator.correct:
                names = inspect.signature(simulator.correct).parameters
                right = [simulator.correct(*(drawn[i][x] for x in names)) for i in cell.rows]
                means = _from_correct(means, np.array(right, float), simulator.needs.responses)
            total = total + means.sum(1)
        replicates.append(total / count)
    return np.array(replicates)


def _from_correct(means: Array, right: Array, kind: Responses) -> Array:
    """From [point, trial, output]: the same outputs of the error, or the chance of being right."""
    if isinstance(kind, Interval):
        first, second = np.moveaxis(means, -1, 0)
        return np.stack([first - right, second - 2 * right * first + right**2], -1)
    if isinstance(kind, Circle):
        turned = (means @ [1, 1j]) * np.exp(-2j * np.pi * right / kind.period)
        return np.stack([turned.real, turned.imag], -1)
    if not np.isin(right, range(means.shape[2])).all():
        raise InputError(f"correct must give a position from 0 to {means.shape[2] - 1}.")
    return means[:, np.arange(len(right)), right.astype(int), None]


def _named(simulator: Simulator, means: Array) -> dict[str, Array]:
    kind, outputs = simulator.needs.responses, np.moveaxis(means, -1, 0)
    if isinstance(kind, Interval | Circle):
        of, centre = "error" if simulator.correct else "response", outputs[0]
        if isinstance(kind, Circle):
            # Measured from the first, so that those near half a turn do not fall on both sides.
            vectors = means @ [1, 1j]
            centre = np.angle(vectors[0]) + np.angle(vectors * vectors[0].conj())
            centre *= kind.period / (2 * np.pi)
        return {f"mean_{of}": centre, f"sd_{of}": spread_of(means, kind)}
    if simulator.correct:
        return {"proportion_correct": outputs[0]}
    items = [f"item{number}" for number in range(1, len(outputs) + 1)]
    labels = kind.labels if isinstance(kind, Labels) else items
    return {f"p_{label}": output for label, output in zip(labels, outputs, strict=True)}

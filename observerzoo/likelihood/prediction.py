"""Probabilities of responses, and simulated responses, by direct simulation."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.arrays import Array
from observerzoo.data.responses import Circle, Interval, Item, Labels
from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.likelihood.cells import Cell, split
from observerzoo.models.designs import Where, trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.parameter_table import Values, from_table, read_for
from observerzoo.models.zoo import observer
from observerzoo.parallel.workers import Workers

DRAWS = 32768
_CASES = 1 << 18


def log_likelihood(
    trials: Trials | Source,
    model: str | Observer,
    parameters: Source,
    *,
    where: Where = None,
    seed: int = 0,
    draws: int = DRAWS,
) -> Array:
    """Each trial's log probability or density of its response, by direct simulation.

    Parameters
    ----------
    trials, model
        A trials table, and an observer or its name.
    parameters
        A table with a row for each subject, condition, and value of a `by` column. One without
        such a column holds for all. An array has numbered columns. A `lapse` left out is 0.001.
    where
        Keep only the rows with these values.
    seed, draws
        Of the simulation, for each trial.

    Examples
    --------
    >>> import observerzoo as oz, pandas as pd
    >>> values = pd.DataFrame({"d_prime": [0], "criterion": [0]})
    >>> trials = oz.simulate("signal_detection", subjects=1, trials=2)
    >>> oz.log_likelihood(trials, "signal_detection", values).round(3).tolist()
    [-0.693, -0.693]
    """
    chosen = observer(model)
    trials = trials_for(chosen, trials, where=where)
    layout, values = with_values(chosen, trials, read_for(chosen, parameters))
    cells, own = _cells(layout, trials, values, responding=False)
    with Workers(progress=False) as workers:
        parts = workers.map("simulating", _log_p, cells, own, repeat(draws), repeat(seed))
    return in_order(cells, parts)


def _log_p(cell: Cell, values: Mapping[str, Array], draws: int, seed: int) -> Array:
    p = cell.means(values, draws, ("log_likelihood", seed))[0, cell.display, cell.output]
    with np.errstate(divide="ignore"):
        return np.log(values["lapse"] * cell.guess + (1 - values["lapse"]) * p.clip(0))


def predict(
    trials: Trials | Source,
    model: str | Observer,
    parameters: Source,
    *,
    where: Where = None,
    seed: int = 0,
    draws: int = DRAWS,
) -> Array | pd.DataFrame:
    """What an observer would answer on each trial.

    Parameters
    ----------
    trials, model, parameters, where, seed, draws
        As for `log_likelihood`. The trials need no responses.

    Returns
    -------
    ndarray or DataFrame
        A table with `p_<label>` for each label, `p_item<number>` for each item, or `mean_response`
        and `sd_response`. For search and the other named yes/no tasks, an array of P(response = 1).

    Examples
    --------
    >>> import observerzoo as oz, pandas as pd
    >>> values = pd.DataFrame({"d_prime": [0], "criterion": [0]})
    >>> trials = oz.simulate("signal_detection", subjects=1, trials=2)
    >>> oz.predict(trials, "signal_detection", values).tolist()
    [0.5, 0.5]
    """
    chosen = observer(model)
    trials = trials_for(chosen, trials, where=where, require_response=False)
    layout, values = with_values(chosen, trials, read_for(chosen, parameters))
    return predict_at(layout, trials, values, draws, seed)[0]


def predict_at(
    layout: Layout, trials: Trials, values: Values, draws: int, seed: int, batches: int = 1
) -> tuple[Any, Any]:
    """What `predict` returns, averaged over the points, and its standard error.

    The error comes from the scatter of `batches` runs of neighbouring points.
    """
    cells, own = _cells(layout, trials, values, responding=True)
    with Workers(progress=False) as workers:
        jobs = cells, own, repeat(draws), repeat(seed), repeat(batches)
        parts = workers.map("predicting", _expected, *jobs)
    means, errors = [], []
    for cell, part in zip(cells, parts, strict=True):
        means.append(_named(cell, trials, part.mean(0)))
        gaps = [_named(cell, trials, batch) - means[-1] for batch in part]
        if isinstance(kind := cell.task.responses, Circle):
            gaps = [(gap + kind.period / 2) % kind.period - kind.period / 2 for gap in gaps]
        errors.append((sum(gap**2 for gap in gaps) / (batches * max(batches - 1, 1))) ** 0.5)
    mean, error = (pd.concat(x).sort_index().reset_index(drop=True) for x in (means, errors))
    return (mean, error) if trials.needs else (mean["p_1"].to_numpy(), error["p_1"].to_numpy())


def guessed_outputs(cell: Cell) -> Array:
    """The mean outputs of a lapse, which broadcast to [display, output]."""
    kind = cell.task.responses
    if isinstance(kind, Interval):
        low, high = kind.low, kind.high
        return np.array([(low + high) / 2, (low**2 + low * high + high**2) / 3])
    share = np.zeros((len(cell.program), 1))
    share[cell.display, 0] = 0 if isinstance(kind, Circle) else cell.guess
    return share * (np.arange(cell.program.n_outputs) * share < 1 - share / 2)


def spread_of(features: Array, kind: Interval | Circle) -> Array:
    """The SD, or the circular SD, from the means [..., 2] of a number's or an angle's outputs."""
    first, second = np.moveaxis(features, -1, 0)
    if isinstance(kind, Interval):
        return np.sqrt((second - first**2).clip(0))
    length = np.hypot(first, second).clip(1e-300, 1)
    return np.sqrt(-2 * np.log(length)) * kind.period / (2 * np.pi)


def _expected(
    cell: Cell, values: Mapping[str, Array], draws: int, seed: int, batches: int
) -> Array:
    """The mean outputs with the lapse, as [batch, display, output]."""
    guess = guessed_outputs(cell)
    count, means = len(values["lapse"]), []
    points = np.arange(max(count, batches)) % count
    for batch, members in enumerate(np.array_split(points, batches)):
        total: Array | float = 0.0
        for some in np.array_split(members, -(-len(members) * len(cell.program) // _CASES)):
            own = {name: x[some] for name, x in values.items()}
            if len(some):
                lapse, stream = own["lapse"][:, None, None], ("predict", seed, batch, int(some[0]))
                total += (lapse * guess + (1 - lapse) * cell.means(own, draws, stream)).sum(0)
        means.append(total / len(members))
    return np.array(means)


def _named(cell: Cell, trials: Trials, means: Array) -> pd.DataFrame:
    """A cell's predictions under the names of their columns, indexed by its rows."""
    kind, means = cell.task.responses, means[cell.display]
    if isinstance(kind, Labels):
        columns = dict(zip((f"p_{label}" for label in kind.labels), means.T, strict=True))
    elif isinstance(kind, Item):
        items = trials.table[trials.columns_of(kind.stem)].iloc[cell.rows].notna().to_numpy()
        shares = np.take_along_axis(means, (items.cumsum(1) - 1).clip(0), 1) * items
        columns = {f"p_item{i}": share for i, share in enumerate(shares.T, start=1)}
    else:
        centre = means[:, 0] if isinstance(kind, Interval) else _angle(means, kind, trials)
        columns = {"mean_response": centre, "sd_response": spread_of(means, kind)}
    return pd.DataFrame(columns, index=cell.rows)


def _angle(vectors: Array, kind: Circle, trials: Trials) -> Array:
    """The directions of [..., (cos, sin)]: around 0, unless the table's own responses never are."""
    angle = np.arctan2(vectors[..., 1], vectors[..., 0]) * kind.period / (2 * np.pi)
    given = trials.responses[np.isfinite(trials.responses)]
    is_signed = kind.origin or not len(given) or given.min() < 0
    return angle if is_signed else angle % kind.period


def in_order(cells: Sequence[Cell], parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join the cells' arrays, whose last axis is their trials, in the order of the table."""
    joined = np.empty((*parts[0].shape[:-1], sum(len(c.rows) for c in cells)), parts[0].dtype)
    for cell, part in zip(cells, parts, strict=True):
        joined[..., cell.rows] = part
    return joined


def respond_at(layout: Layout, trials: Trials, values: Values, rng: np.random.Generator) -> Array:
    """A response to each trial at each point, as [point, trial], coded as `Trials.responses`.

    No trials share draws, so responses are independent. A free whole number that `values` lack is
    drawn from its prior.
    """
    cells, own = _cells(layout, trials, values, responding=True)
    parts = []
    for cell, given in zip(cells, own, strict=True):
        given = cell.completed(given, rng, informed=False)
        points, step = len(given["lapse"]), max(_CASES // len(cell.rows), 1)
        chunks = [{k: x[at : at + step] for k, x in given.items()} for at in range(0, points, step)]
        parts.append(np.vstack([_respond(cell, trials, chunk, rng) for chunk in chunks]))
    return in_order(cells, parts)


def _respond(
    cell: Cell, trials: Trials, values: Mapping[str, Array], rng: np.random.Generator
) -> Array:
    kind, shape = cell.task.responses, (len(values["lapse"]), len(cell.rows))
    if cell.program.draws_nothing:
        outputs = cell.program.sample(values, rng).take(cell.display, axis=1)
    else:
        # Without parameters, the program cannot tell how many points there are.
        copies = 1 if cell.program.shapes else shape[0]
        outputs = cell.program.take(np.tile(cell.display, copies)).sample(values, rng)
        outputs = outputs.reshape(*shape, -1)
    cell.require_probabilities(outputs)
    lapses, chance = rng.random(shape) < values["lapse"][:, None], rng.random(shape)
    if isinstance(kind, Interval):
        return np.where(lapses, kind.low + chance / cell.guess, outputs[..., 0])
    if isinstance(kind, Circle):
        anywhere = rng.standard_normal(outputs.shape)
        return _angle(np.where(lapses[..., None], anywhere, outputs), kind, trials)
    # No chance reaches the last sum, the total. A product is faster than so short a cumsum.
    sums = np.tensordot(np.tri(outputs.shape[-1]), outputs, (1, -1))
    passed = (sums <= chance * sums[-1]).sum(0)
    return np.where(lapses, np.floor(chance / cell.guess), passed)


def with_values(chosen: Observer, trials: Trials, table: pd.DataFrame) -> tuple[Layout, Values]:
    """An observer's layout for these trials, and the values of a table from `read_for`."""
    layout = Layout.of(chosen, trials)
    layout.require_fit_to(trials)
    return from_table(layout, trials, table)


def _cells(
    layout: Layout, trials: Trials, values: Values, responding: bool
) -> tuple[list[Cell], list[dict[str, Array]]]:
    """All cells, and the values [point(, element)] that act in each."""
    by_subject, full = split(layout, trials, responding), {}
    ranks = {name: 2 + len(layout.axes(name)) for name in values}
    points = max(len(x) if np.ndim(x) == ranks[name] else 1 for name, x in values.items())
    for name, x in values.items():
        sizes = map(len, layout.axes(name).values())
        full[name] = np.broadcast_to(x, (points, len(by_subject), *sizes))
    cells, own = [], []
    for subject, members in enumerate(by_subject.values()):
        for cell in members:
            places = {name: at for name, at in cell.places.items() if name in full}
            cells.append(cell)
            own.append({name: full[name][:, subject, *at] for name, at in places.items()})
            if any(np.isnan(x).any() for x in own[-1].values()):
                whose = ", ".join(map(" ".join, cell.labels.items()))
                raise InputError(f"The fit had no trials of {whose}, so it cannot predict them.")
    return cells, own

"""Fit each subject by maximum likelihood, and lay the numbers out as a DataTree."""

from itertools import repeat
from typing import Any

import numpy as np
import xarray as xr

from observerzoo.data.trials import Trials
from observerzoo.inference.replicates import replicates
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.maximum import Maximum, maximise
from observerzoo.likelihood.cells import split
from observerzoo.models.layout import Layout
from observerzoo.models.parameter_table import at_link_values, key_columns, to_table
from observerzoo.parallel.workers import Workers
from observerzoo.results.fits import MaximumLikelihood
from observerzoo.results.tree import result_tree

_REPLICATES = 200


def fit_subjects(
    layout: Layout, trials: Trials, record: dict[str, Any], settings: Settings, workers: Workers
) -> MaximumLikelihood:
    cells, name, seed = list(split(layout, trials).values()), layout.observer.name, record["seed"]
    maxima = workers.map(f"{name}: maximising", maximise, cells, repeat(settings), repeat(seed))
    labels = np.array([layout.label(free_value) for free_value in layout.free_values])
    subjects = {
        "log_likelihood": [maximum.log_likelihood for maximum in maxima],
        "log_likelihood_se": [maximum.error for maximum in maxima],
        "n_parameters": [m.used.sum() + sum(map(len, m.whole)) for m in maxima],
        "n_trials": [sum(len(cell.rows) for cell in own) for own in cells],
        "on_bound": ["; ".join([*labels[m.on_bound], *_at_ends(layout, m)]) for m in maxima],
    }
    link_values = np.array([maximum.link_values for maximum in maxima])
    values, whole = at_link_values(layout, np.tile(link_values, (_REPLICATES, 1, 1))), {}
    for summed in layout.summed:
        shape = 1, len(cells), *map(len, layout.axes(summed).values())
        values[summed] = np.full(shape, layout.parameters[summed].typical, float)
    for subject, (own, maximum) in enumerate(zip(cells, maxima, strict=True)):
        for cell, numbers in zip(own, maximum.whole, strict=True):
            whole[cell.subject, cell.condition] = numbers
            for summed, number in numbers.items():
                values[summed][0, subject, *cell.places[summed]] = number

    keys = key_columns(layout)
    table = to_table(layout, trials, link_values, whole).drop(columns="model")
    order = {"subject": trials.subjects, "condition": layout.conditions}
    order |= {column: list(levels) for column, levels in layout.levels.items()}
    responses = replicates(
        layout, trials, values, ("maximum", seed), workers, f"{name}: predicting"
    )
    groups = {
        "estimates": table.astype(dict.fromkeys(keys, object))
        .set_index(keys)
        .to_xarray()
        .reindex(order),
        "subjects": xr.Dataset(
            {name: ("subject", values) for name, values in subjects.items()},
            {"subject": trials.subjects},
        ),
        "predictions": xr.Dataset(
            {"response": (("draw", "trial"), responses)}, {"trial": np.arange(len(trials))}
        ),
    }
    return MaximumLikelihood(result_tree(layout, trials, record, groups), layout.observer.rule)


def _at_ends(layout: Layout, maximum: Maximum) -> list[str]:
    """The whole numbers that lie on a bound in any condition."""
    pairs = [pair for numbers in maximum.whole for pair in numbers.items()]
    return sorted({name for name, value in pairs if value in layout.parameters[name].bounds})

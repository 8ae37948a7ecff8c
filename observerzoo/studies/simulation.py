"""Trials with simulated responses, from given parameters or from a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from observerzoo.compiler.sobol import generator
from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.likelihood.prediction import respond_at, with_values
from observerzoo.models.designs import Where, design_for_table, trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.parameter_table import Values, read_for, to_table, typical_values
from observerzoo.models.zoo import observer
from observerzoo.results.fits import Result


def simulate(
    model: str | Observer | Result,
    parameters: Source | None = None,
    like: Trials | Source | None = None,
    *,
    where: Where = None,
    seed: int = 0,
    **design: Any,
) -> Trials:
    """An observer's responses to a design, or a fit's to its own stimuli.

    Parameters
    ----------
    model
        An observer or its name; or a fit, whose subjects then respond again. They have the values
        of one posterior draw, which the seed chooses, or their maximum-likelihood estimates.
    parameters
        A table as for `log_likelihood`. Without one, every subject has typical values (in search,
        the dissertation's), with a lapse of 0.001.
    like, where
        A trials table whose stimuli are used, and which of its rows.
    seed
        Of the stimuli and the responses.
    **design
        Without `like`: `subjects`, `trials`, and for search any keyword of `make_design`.

    Examples
    --------
    >>> import observerzoo as oz
    >>> len(oz.simulate("VP4", subjects=2, trials=10, rho=[0, 1]))
    40
    >>> again = oz.simulate(fit, seed=1)  # doctest: +SKIP
    """
    rng = generator(("simulate", seed))
    if design and (like is not None or isinstance(model, Result)):
        raise InputError(f"{', '.join(design)} cannot be set: the stimuli are those of the data.")
    if isinstance(model, Result):
        if parameters is not None:
            raise InputError("A fit has parameters of its own. For others, pass fit.observer.")
        layout, source = model.layout, model.trials if like is None else like
        trials = trials_for(layout.observer, source, where=where, require_response=False)
        values = _one_point(layout, *model.values_for(trials), rng)
    else:
        chosen = observer(model)
        table = None if parameters is None else read_for(chosen, parameters)
        source = design_for_table(chosen, table, seed=seed, **design) if like is None else like
        trials = trials_for(chosen, source, where=where, require_response=False)
        table = _typical(chosen, trials) if table is None else table
        layout, values = with_values(chosen, trials, table)
    (responses,) = respond_at(layout, trials, values, rng)
    # Any other record of the real responses would contradict the simulated ones.
    stimuli = trials.table.drop(columns="correct", errors="ignore")
    return replace(trials, table=stimuli, notes=()).with_responses(responses)


def _one_point(layout: Layout, values: Values, count: int, rng: np.random.Generator) -> Values:
    point = rng.integers(count)
    varying = [name for name, x in values.items() if np.ndim(x) == 2 + len(layout.axes(name))]
    return values | {name: values[name][[point]] for name in varying}


def _typical(chosen: Observer, trials: Trials) -> pd.DataFrame:
    layout = Layout.of(chosen, trials)
    layout.require_fit_to(trials)
    table = to_table(layout, trials, [typical_values(layout)] * len(trials.subjects))
    neutral = {name for name, p in chosen.parameters.items() if p.neutral is not None}
    return table.drop(columns=["model", *neutral - chosen.chosen.keys()], errors="ignore")

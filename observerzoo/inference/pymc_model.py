"""An observer inside a `pm.Model`: the built-in hierarchy, or one of the user's own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.inference.hierarchy.given import matched, read_given
from observerzoo.inference.hierarchy.model import PYTENSOR, Hierarchy, declare
from observerzoo.inference.hierarchy.responses import Responses
from observerzoo.models.designs import trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.parameters import level_off
from observerzoo.models.zoo import observers


def pymc_model(
    trials: Trials | Source,
    model: str | Observer,
    *,
    as_published: bool = False,
    seed: int = 0,
    progress: bool = True,
) -> pm.Model:
    """The hierarchical model that `fit` samples. Nothing is simulated until PyMC needs it.

    Parameters
    ----------
    trials, model
        A trials table, and an observer or its name.
    as_published, seed, progress
        As for `fit`.

    Examples
    --------
    >>> import observerzoo as oz
    >>> model = oz.pymc_model(oz.simulate("EP1", subjects=2, trials=10), "EP1")
    >>> [variable.name for variable in model.observed_RVs]
    ['response']
    """
    with pm.Model(model=None) as made:
        observe(trials, model, as_published=as_published, seed=seed, progress=progress)
    return made


def observe(
    trials: Trials | Source,
    model: str | Observer,
    /,
    *,
    as_published: bool = False,
    seed: int = 0,
    progress: bool = True,
    **parameters: Any,
) -> TensorVariable:
    """Add an observer's responses to the PyMC model in context, which `fit` can then sample.

    Parameters
    ----------
    trials, model
        A trials table, and an observer or its name.
    as_published, seed, progress
        As for `fit`. The last two matter only if PyMC itself samples the model.
    **parameters
        The observer's, in natural units: a number, or a tensor along `subject` and perhaps
        `condition` or its `by` column. These are matched to the data by the model's coords. A value
        is cut off at the parameter's bounds. One that is left out gets the built-in hierarchy.

    Returns
    -------
    TensorVariable
        The observed variable, `response`.

    Examples
    --------
    >>> import observerzoo as oz, pymc as pm
    >>> trials = oz.simulate("EP1", subjects=2, trials=10)
    >>> with pm.Model(coords={"subject": trials.subjects}) as model:
    ...     precision = pm.LogNormal("precision", -2, 1, dims="subject")
    ...     response = oz.observe(trials, "EP1", mean_precision=precision, lapse=0.02)
    """
    context = pm.Model.get_context(error_if_none=False)
    if context is None or context.name:
        raise InputError("Call observe inside `with pm.Model():`, in a model without a name.")
    (chosen,) = observers([model], as_published=as_published)
    chosen, given = read_given(chosen, parameters, context)
    trials = trials_for(chosen, trials)
    layout = Layout.of(chosen, trials)
    layout.require_fit_to(trials)
    if not layout.free_values:
        raise InputError(f"Nothing of {chosen.name} is left to fit. Give a parameter as a tensor.")
    kept = {name for name in given if context.named_vars.get(name) is parameters[name]}
    if taken := [x for x in ("response", "latent", *layout.free) if x in context and x not in kept]:
        raise InputError(
            f"The model already has a variable {taken[0]}, which observe adds. Rename it."
        )

    labels = {"subject": trials.subjects} | layout.coords
    orders = {dim: matched(dim, context.coords.get(dim), own) for dim, own in labels.items()}
    for dim in (dim for dim in orders if dim not in context.coords):
        context.add_coord(dim, orders[dim])
    with PYTENSOR:
        tensors = {k: x.link_values(layout, k, trials.subjects, context) for k, x in given.items()}
        hierarchy = declare(layout, trials, tensors, orders)
        natural = _natural(hierarchy, {name: name not in kept for name in layout.free})
        response = Responses(layout, trials, seed, progress).declare(natural)
    context.observerzoo_hierarchy = replace(hierarchy, response=response)
    return response


def _natural(hierarchy: Hierarchy, named: Mapping[str, bool]) -> TensorVariable:
    """Declare each parameter in natural units, and give those at the free values' places.

    Responses depend on these variables, so that `pm.do` can set them.
    """
    layout, subjects, orders = hierarchy.layout, hierarchy.trials.subjects, hierarchy.orders
    rows = [list(orders["subject"]).index(subject) for subject in subjects]
    link_values, left = hierarchy.mean, np.flatnonzero(~hierarchy.is_given)
    if hierarchy.latent is not None:
        low, high, softness = hierarchy.bounds[:, left]
        levelled = level_off(hierarchy.latent[rows], low, high, softness, pt)
        link_values = pt.zeros_like(link_values)[:, left].set(levelled)
        if hierarchy.given:
            link_values = pt.where(hierarchy.is_given, hierarchy.mean, link_values)
    columns = []
    for name, (dims, values) in layout.variables(link_values, pt).items():
        axes, dims = {"subject": subjects} | layout.axes(name), ("subject", *dims)
        values = values[np.ix_(*([axes[dim].index(x) for x in orders[dim]] for dim in dims))]
        if named[name]:
            values = pm.Deterministic(name, values, dims=dims)
        places = [layout.where(x) for x in layout.free_values if x.parameter.name == name]
        index = [[list(orders[dim]).index(x[dim]) for x in places] for dim in dims[1:]]
        columns.append(values[np.array(rows)[:, None], *index])
    return pt.concatenate(columns, axis=1)

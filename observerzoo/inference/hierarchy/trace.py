"""A model's posterior and prior draws, as labelled ArviZ groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import ancestors

from observerzoo.arrays import Array
from observerzoo.compiler.sobol import generator
from observerzoo.inference.hierarchy.model import PYTENSOR, Hierarchy
from observerzoo.inference.hierarchy.nuts import Run, flat
from observerzoo.inference.hierarchy.own import own_variables
from observerzoo.likelihood.cells import Cell
from observerzoo.models.hierarchy import with_contrasts
from observerzoo.models.parameters import level_off

SAMPLE = ("chain", "draw")
_UNCOMPILED = "FAST_COMPILE"
"""For graphs that run too few times to repay compiling."""


def posterior(hierarchy: Hierarchy, run: Run, cells: list[Cell], seed: int) -> xr.Dataset:
    draws = _labelled(hierarchy, run.values, run.latent, run.mean, cells, generator("whole", seed))
    model = hierarchy.model
    if names := [x.name for x in model.deterministics if x.name in own_variables(hierarchy)]:
        with PYTENSOR:
            found = pm.compute_deterministics(
                draws,
                var_names=names,
                model=model,
                progressbar=False,
                compile_kwargs={"mode": _UNCOMPILED},
            )
        draws = draws.assign(
            _variables(hierarchy, {name: found[name].to_numpy() for name in names})
        )
    return draws


def prior(hierarchy: Hierarchy, count: int, cells: list[Cell], seed: int) -> xr.Dataset:
    """That many draws, as one chain."""
    model, rng = hierarchy.model, generator("prior", seed)
    wanted = [
        *model.free_RVs,
        *(x for x in model.deterministics if x.name in own_variables(hierarchy)),
    ]
    with PYTENSOR:
        drawn: Any = pm.draw([hierarchy.mean, *wanted], count, rng, mode=_UNCOMPILED)
    mean, values = drawn[0][None], {x.name: y[None] for x, y in zip(wanted, drawn[1:], strict=True)}
    latent = mean.copy()
    if "latent" in values:
        rows = [list(hierarchy.orders["subject"]).index(x) for x in hierarchy.trials.subjects]
        latent[..., ~hierarchy.is_given] = values.pop("latent")[:, :, rows]
    return _labelled(hierarchy, values, latent, mean, cells, rng, informed=False)


def log_prior(hierarchy: Hierarchy, run: Run) -> xr.Dataset:
    """Of the variables at the top of the hierarchy, which are those that power-scaling concerns."""
    free = hierarchy.model.free_RVs
    top = {rv.name for rv in free if not set(ancestors(rv.owner.inputs)) & set(free)}
    found = hierarchy.by_term({name: x for name, x in run.log_priors.items() if name in top})
    return _dataset(hierarchy, _variables(hierarchy, found))


def _labelled(
    hierarchy: Hierarchy,
    values: Mapping[str, Array],
    latent: Array,
    mean: Array,
    cells: list[Cell],
    rng: np.random.Generator,
    informed: bool = True,
) -> xr.Dataset:
    """The parameters in natural units, their group's centre, and the model's own variables."""
    layout, (low, high, softness) = hierarchy.layout, hierarchy.bounds
    link_values = level_off(latent, low, high, softness)
    variables = {
        name: ((*SAMPLE, "subject", *dims), x)
        for name, (dims, x) in layout.variables(link_values).items()
    }
    for name, (dims, x) in layout.variables(level_off(mean.mean(-2), low, high, softness)).items():
        if name not in hierarchy.given:
            variables[f"{name}_group"] = (*SAMPLE, *dims), x
    for name in layout.summed:
        drawn = _whole(hierarchy, name, link_values, cells if informed else [], rng)
        variables[name] = (*SAMPLE, "subject", *layout.dims(name)), drawn
    left = np.flatnonzero(~hierarchy.is_given)
    coords: dict[str, Any] = {"subject": hierarchy.trials.subjects} | layout.coords
    if len(left):
        variables["latent"] = (*SAMPLE, "subject", "value"), latent[..., left]
        coords["value"] = [layout.label(layout.free_values[i]) for i in left]
    ordered = xr.Dataset(variables, coords).sel(hierarchy.orders)
    declared = _variables(hierarchy, hierarchy.by_term(values))
    return with_contrasts(_dataset(hierarchy, dict(ordered.variables) | declared), hierarchy.terms)


def _variables(hierarchy: Hierarchy, values: Mapping[str, Array]) -> dict[str, xr.Variable]:
    """The model's variables, with its names for their dimensions."""
    known: dict[str, Any] = dict(hierarchy.model.named_vars_to_dims)
    known |= {term.name: [term.dimension] for term in hierarchy.terms}
    variables = {}
    for name, x in values.items():
        given = [*known.get(name, ()), *[None] * x.ndim][: x.ndim - 2]
        dims = [dim or f"{name}_dim_{i}" for i, dim in enumerate(given)]
        variables[name] = xr.Variable((*SAMPLE, *dims), x)
    return variables


def _dataset(hierarchy: Hierarchy, variables: Mapping[Any, xr.Variable]) -> xr.Dataset:
    labels: dict[Any, Any] = {k: x for k, x in hierarchy.model.coords.items() if x is not None}
    labels |= {term.dimension: term.labels for term in hierarchy.terms} | dict(hierarchy.orders)
    found = xr.Dataset(variables)
    return found.assign_coords({k: list(labels.get(k, range(n))) for k, n in found.sizes.items()})


def _whole(
    hierarchy: Hierarchy, name: str, link_values: Array, cells: list[Cell], rng: np.random.Generator
) -> Array:
    """A whole number [chain, draw, subject, *dims]: from its posterior in `cells`, or prior."""
    layout, subjects = hierarchy.layout, hierarchy.trials.subjects
    numbers, log_prior = layout.parameters[name].support
    points, axes = flat(link_values), layout.axes(name)
    drawn = rng.choice(numbers, (*points.shape[:2], *map(len, axes.values())), p=np.exp(log_prior))
    for cell in (cell for cell in cells if name in cell.places):
        subject = subjects.index(cell.subject)
        drawn[:, subject, *cell.places[name]] = cell.completed(
            cell.values(points[:, subject]), rng
        )[name]
    drawn = drawn[..., *(slice(None) if dim in layout.dims(name) else 0 for dim in axes)]
    return drawn.reshape(*link_values.shape[:2], *drawn.shape[1:])

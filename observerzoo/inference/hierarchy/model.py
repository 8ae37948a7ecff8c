"""The hierarchy, as a `pm.Model`.

Each of `models.hierarchy`'s terms is a random variable, and they give the mean and covariance of
`latent`, the subjects' free values on the link scale, before these level off at their bounds.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from observerzoo.arrays import Array, Mask
from observerzoo.data.trials import Trials
from observerzoo.models.hierarchy import Term, group_terms
from observerzoo.models.layout import Layout

PYTENSOR = threading.RLock()
"""Held while graphs are built or compiled, which PyTensor cannot do in two threads."""

_HARD = 1e4
"""The softness of a bound at which values are simply cut off."""


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """What a fit needs to know of a model. Subjects are in the order of the trials.

    mean [subject, value], covariance: of the subjects' values on the link scale.
    given: the parameters that a user's model gives. Their values are `mean`, and not in `latent`.
    stacks: the terms that each variable holds, if it holds several.
    orders: by dimension, its labels in the model's order.
    """

    model: pm.Model
    layout: Layout
    trials: Trials
    terms: Sequence[Term]
    mean: TensorVariable
    covariance: TensorVariable
    latent: TensorVariable | None
    given: Sequence[str]
    stacks: Mapping[str, Sequence[Term]]
    orders: Mapping[str, Sequence[Any]]
    response: TensorVariable | None = None

    @property
    def is_given(self) -> Mask:
        return np.array([x.parameter.name in self.given for x in self.layout.free_values])

    @property
    def bounds(self) -> Array:
        """As [(low, high, softness), value]."""
        low, high, softness = self.layout.bounds
        return np.array([low, high, np.where(self.is_given, _HARD, softness)])

    def by_term(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        """Draws of the model's variables, with each stack taken apart."""
        found = {name: x for name, x in draws.items() if name not in self.stacks}
        for name, terms in self.stacks.items():
            edges = np.cumsum([len(term.pattern) for term in terms])[:-1]
            for term, x in zip(terms, np.split(draws[name], edges, axis=-1), strict=True):
                found[term.name] = x if term.dimension else x[..., 0]
        return found


def declare(
    layout: Layout,
    trials: Trials,
    given: Mapping[str, TensorVariable],
    orders: Mapping[str, Sequence[Any]],
    stacked: bool = False,
    width: float = 1.0,
) -> Hierarchy:
    """Add the hierarchy to the model in context.

    given: by parameter, link-scale free values [subject, its value], which get no hierarchy.
    stacked: hold all terms of one family of priors in one variable, and their numbers as data. The
        density is the same, but then one compiled function serves every observer and study.
    width: stretches every prior, a location's around its median and an SD's from 0.
    """
    model, names = pm.modelcontext(None), np.array([x.parameter.name for x in layout.free_values])
    left = np.flatnonzero(~np.isin(names, list(given)))
    terms = [term for term in group_terms(layout, trials) if term.pattern[..., left].any()]
    stacks: dict[str, list[Term]] = {}
    for term in sorted(terms, key=lambda term: term.prior.family) if stacked else ():
        stacks.setdefault(term.prior.family, []).append(term)
    variables = [_stack(*pair) for pair in stacks.items()] or [_variable(term) for term in terms]
    in_order = [term for own in stacks.values() for term in own] or terms

    data: Any = pytensor.shared if stacked else pt.as_tensor
    shape = len(trials.subjects), len(names)
    offset, locations, scales = map(data, _patterns(in_order, shape, width))
    mean, covariance, latent = offset, pt.zeros((shape[1],) * 2), None
    if terms:
        group = pt.concatenate([pt.atleast_1d(x) for x in variables])[:, None, None]
        mean, covariance = offset + (group * locations).sum(0), (group**2 * scales).sum(0)
        model.add_coord("value", [layout.label(layout.free_values[i]) for i in left])
        rows = [trials.subjects.index(subject) for subject in orders["subject"]]
        moments = mean[rows][:, left], covariance[left][:, left]
        latent = pm.MvNormal("latent", *moments, dims=("subject", "value"))
    for name, values in given.items():
        mean = mean[:, np.flatnonzero(names == name)].set(values)
    return Hierarchy(
        model, layout, trials, terms, mean, covariance, latent, list(given), stacks, orders
    )


def built_in(layout: Layout, trials: Trials, width: float = 1.0) -> Hierarchy:
    """An observer's own hierarchy, stacked."""
    orders = {"subject": trials.subjects} | layout.coords
    with PYTENSOR, pm.Model(coords={"subject": trials.subjects}, model=None):
        return declare(layout, trials, {}, orders, True, width)


def _variable(term: Term) -> TensorVariable:
    if term.dimension:
        pm.modelcontext(None).add_coord(term.dimension, term.labels)
    return getattr(pm, term.prior.family)(term.name, **term.prior.keywords, dims=term.dimension)


def _stack(family: str, terms: Sequence[Term]) -> TensorVariable:
    each = [term.prior.keywords for term in terms for _ in term.pattern]
    arguments = {key: pytensor.shared(np.array([one[key] for one in each])) for key in each[0]}
    return getattr(pm, family)(family, **arguments)


def _patterns(
    terms: Sequence[Term], shape: tuple[int, int], width: float
) -> tuple[Array, Array, Array]:
    """The mean where all terms are 0; what each element adds to it; and what its square adds to
    the covariance."""
    elements = [(term, pattern) for term in terms for pattern in term.pattern]
    offset, locations = np.zeros(shape), np.zeros((len(elements), *shape))
    scales = np.zeros((len(elements), shape[1], shape[1]))
    for i, (term, pattern) in enumerate(elements):
        if term.is_scale:
            scales[i] = width**2 * pattern
        else:
            locations[i] = width * pattern
            offset += (1 - width) * term.prior.distribution().median() * pattern
    return offset, locations, scales

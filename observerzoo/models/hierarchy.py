"""Group distributions over subjects.

On the link scale a subject's free values are jointly normal. Their mean is linear in the group's
locations, and their covariance is Σ_j scale_j² · pattern_j. For a parameter with several values,

    value[subject, c] = mu + shift[c] + effects + a[subject] + residual[subject, c]

where a has SD `subject_sd` and the residual has SD `condition_sd`. The PyMC model is built from the
terms listed here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from observerzoo.errors import InputError
from observerzoo.models.layout import Layout
from observerzoo.models.priors import Prior, normal, spread
from observerzoo.models.slopes import effect_column

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from observerzoo.data.trials import Trials

type Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Term:
    """A group-level variable: a scalar, or a vector with `labels` along `dimension`.

    A location's `pattern` is [element, subject, value] and adds to the mean; a scale's is
    [element, value, value] and adds to the covariance. Where the elements are the offsets of
    groups, `contrast` names the variable that `with_contrasts` makes of their differences.
    """

    name: str
    prior: Prior
    pattern: Array
    is_scale: bool = False
    dimension: str | None = None
    labels: tuple[str, ...] = ()
    contrast: str | None = None


def group_terms(layout: Layout, trials: Trials | None = None) -> list[Term]:
    """The terms of the hierarchy, locations first, with the observer's own priors in place."""
    subjects = np.ones((len(trials.subjects) if trials else 1, 1))
    terms = []
    for name in layout.free:
        for block in (name, f"{name}_gap")[: 1 + layout.parameters[name].ordered]:
            terms += _parameter_terms(layout, block, subjects)
        for column in layout.effects.get(name, ()) if trials else ():
            assert trials is not None
            terms.append(_effect(layout, name, column, trials))
    known = [term.contrast or term.name for term in terms]
    replaced = layout.observer.priors
    if trials and (unknown := [name for name in replaced if name not in known]):
        raise InputError(
            f"{layout.observer.name} has no prior {unknown[0]!r}. It has {', '.join(known)}."
        )
    terms = [_with_prior(term, replaced.get(term.contrast or term.name)) for term in terms]
    return sorted(terms, key=lambda term: term.is_scale)


def _with_prior(term: Term, text: str | None) -> Term:
    if text is None:
        return term
    prior = Prior.parse(text)
    if term.is_scale and prior.distribution().support()[0] < 0:
        raise InputError(f"{term.name} is an SD, so its prior cannot be {text}. Try HalfNormal.")
    return Term(**{**vars(term), "prior": prior})


def _indicators(layout: Layout, name: str) -> Array:
    """Shaped [the parameter's value, value]."""
    return np.eye(len(layout.free_values))[
        [free_value.block == name for free_value in layout.free_values]
    ]


def _parameter_terms(layout: Layout, name: str, subjects: Array) -> list[Term]:
    own = [free_value for free_value in layout.free_values if free_value.block == name]
    if not own:
        return []
    p = own[0].parameter
    assert p.mean_sd and p.subject_sd and p.condition_sd
    each = _indicators(layout, name)
    every = each.sum(0, keepdims=True)
    axis = f"{name}_conditions", tuple(map(layout.served, own))
    centre = normal(p.to_link(p.typical), p.mean_sd)
    mean = Term(f"{name}_mu", centre, every[:, None] * subjects)
    common = every[:, None] * every[..., None]
    if len(each) == 1:
        # Without shifts, condition_sd is the whole spread of a value that has no companions.
        size = p.subject_sd if p.shift_sd else max(p.subject_sd, p.condition_sd)
        return [mean, Term(f"{name}_subject_sd", spread(size), common, True)]
    between = Term(f"{name}_subject_sd", spread(p.subject_sd), common, True)
    separate, diagonal = each[:, None] * subjects, each[:, None] * each[..., None]
    residual = (f"{name}_condition_sd", spread(p.condition_sd))
    if p.shift_sd:
        shift = Term(f"{name}_shift", normal(0, p.shift_sd), separate, False, *axis)
        return [mean, shift, between, Term(*residual, diagonal.sum(0, keepdims=True), True)]
    mean = Term(f"{name}_mu", centre, separate, False, *axis)
    return [mean, between, Term(*residual, diagonal, True, *axis)]


def _effect(layout: Layout, name: str, column: str, trials: Trials) -> Term:
    """A slope for each unit of a number, the contrast of two groups, or the offsets of more.

    Offsets are alike for every group, so that no group's name or place matters. They are in units
    of 1/√2, which gives the contrast of any two the SD of the term's prior.
    """
    import pandas as pd

    values = _subject_values(column, trials)
    numbers = pd.to_numeric(values, errors="coerce")
    width = layout.parameters[name].mean_sd
    assert width
    effect, levels = f"{name}_by_{column}", sorted(values.astype(str).unique())
    members = np.array([values.astype(str) == level for level in levels], float)

    def pattern(design: Array) -> Array:
        centred = design - design.mean(1, keepdims=True)
        return centred[..., None] * _indicators(layout, name).sum(0)

    if numbers.notna().all():
        prior = normal(0, width / (2 * numbers.std(ddof=0)))
        return Term(effect, prior, pattern(numbers.to_numpy(float)[None]))
    if len(levels) == 2:
        axis = f"{column}_contrast", (f"{levels[1]} - {levels[0]}",)
        return Term(effect, normal(0, width), pattern(members[1:]), False, *axis)
    offsets = pattern(members / np.sqrt(2)), False, f"{column}_level", tuple(levels)
    return Term(f"{effect}_offset", normal(0, width), *offsets, contrast=effect)


def with_contrasts(draws: xr.Dataset, terms: Sequence[Term]) -> xr.Dataset:
    """Draws of the terms, with each group's contrast with the first wherever there are offsets."""
    for term in terms:
        if term.contrast and term.dimension:
            offsets, (first, *others) = draws[term.name] / np.sqrt(2), term.labels
            along = term.dimension.removesuffix("level") + "contrast"
            differences = offsets.isel({term.dimension: slice(1, None)})
            differences = differences - offsets.isel({term.dimension: 0}, drop=True)
            labels = {along: [f"{level} - {first}" for level in others]}
            contrasts = differences.rename({term.dimension: along}).assign_coords(labels)
            draws = draws.assign({term.contrast: contrasts})
    return draws


def _subject_values(column: str, trials: Trials) -> pd.Series:
    values = effect_column(trials, column).groupby(trials.table["subject"]).first()[trials.subjects]
    if values.isna().any():
        raise InputError(f"{column} is empty for subject {values.isna().idxmax()}. Fill it in.")
    if values.nunique() < 2:
        raise InputError(f"{column} is the same for every subject, so it can shift nothing.")
    return values


@lru_cache(maxsize=32)
def single_subject_prior(layout: Layout) -> tuple[Array, Array]:
    """Mean and covariance of the fixed normal prior that a subject taken alone has.

    These are the moments of one subject's latent values under the hierarchy's priors. A prior's
    moments are taken over its central 99.9%, so that those with heavy tails have them too.
    """
    size = len(layout.free_values)
    mean, covariance = np.zeros(size), np.zeros((size, size))
    probability = np.linspace(0.0005, 0.9995, 1000)
    for term in group_terms(layout):
        quantiles = term.prior.distribution().ppf(probability)
        if term.is_scale:
            covariance += np.mean(quantiles**2) * term.pattern.sum(0)
        else:
            mean += quantiles.mean() * term.pattern[:, 0].sum(0)
            covariance += quantiles.var() * term.pattern[:, 0].T @ term.pattern[:, 0]
    return mean, covariance

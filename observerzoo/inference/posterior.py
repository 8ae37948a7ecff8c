"""Assemble the compiled posterior from a hierarchy and its subjects' tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from observerzoo.inference import density
from observerzoo.inference.locating import Located
from observerzoo.inference.mixture import Mixture
from observerzoo.likelihood.lookup import Surface, workspace
from observerzoo.likelihood.table import pack
from observerzoo.models.hierarchy import Term
from observerzoo.models.layout import Layout

type Array = NDArray[np.float64]

_KNOTS = np.linspace(-density.QUANTILE_LIMIT, density.QUANTILE_LIMIT, 321)
_LEAST_CURVATURE = 0.05


@dataclass(frozen=True, eq=False)
class Posterior:
    """`width` stretches every prior: a location's around its median, and an SD's from 0."""

    terms: Sequence[Term]
    subjects: Sequence[Located]
    width: float = 1.0
    frame: Array | None = None

    @property
    def layout(self) -> Layout:
        return self.subjects[0].table.cells[0].layout

    @cached_property
    def locations(self) -> Array:
        return np.concatenate([term.pattern for term in self.terms if not term.is_scale])

    @cached_property
    def scales(self) -> Array:
        return np.concatenate([term.pattern for term in self.terms if term.is_scale])

    @property
    def blocks(self) -> list[int]:
        """The lengths of the group's part of a position, and of each subject's."""
        group = len(self.locations) + len(self.scales)
        return [group, *[self.scales.shape[1]] * len(self.subjects)]

    def only(self, kept: Sequence[int]) -> "Posterior":
        """The same model, given the data of these subjects alone."""
        terms = [t if t.is_scale else replace(t, pattern=t.pattern[:, kept]) for t in self.terms]
        return replace(self, terms=terms, subjects=[self.subjects[i] for i in kept])

    def _frame(self) -> Array:
        return np.eye(self.blocks[0], self.blocks[0] + 1) if self.frame is None else self.frame

    def framed(self, positions: Array) -> "Posterior":
        """The same posterior, with group coordinates in which these draws are uncorrelated."""
        frame = self._frame()
        normals = positions[:, : len(frame)] @ frame[:, :-1].T + frame[:, -1]
        covariance = np.cov(normals.T) + 1e-4 * np.eye(len(frame))
        return replace(
            self, frame=np.column_stack([np.linalg.cholesky(covariance), normals.mean(0)])
        )

    def predictive(self, group: Array) -> list[Mixture]:
        """For each subject, a normal prior implied by draws of the group's values."""
        locations, scales = np.split(group, [len(self.locations)], axis=1)
        within = np.tensordot((scales**2).mean(0), self.scales, 1)
        return [
            Mixture.normal(means.mean(0), within + np.cov(means.T))
            for means in np.einsum("nh,hsd->snd", locations, self.locations)
        ]

    @cached_property
    def _fixed(self) -> tuple[tuple[Array, ...], Surface]:
        quantiles = [_quantiles(t, self.width) for t in self.terms for _ in range(len(t.pattern))]
        sites = [_sites(subject) for subject in self.subjects]
        offsets = np.cumsum([0, *(len(constant) for *_, constant in sites)])
        arrays = np.array(quantiles), self._frame(), self.locations, self.scales, offsets
        arrays += tuple(np.concatenate(part) for part in zip(*sites, strict=True))
        return tuple(map(np.ascontiguousarray, arrays)), pack([s.table for s in self.subjects])

    def compiled(self) -> density.Density:
        """The arrays that `density` reads, with scratch of their own."""
        arrays, surface = self._fixed
        sites, size = len(arrays[-1]), self.scales.shape[1]
        shapes = [(4, self.blocks[0]), (density.MATRICES, size, size), (density.VECTORS, size)]
        shapes += [(sites,), (sites, size), (sites,), (sites, size + 2, size)]
        return density.Density._make([*arrays, surface, workspace(surface), *map(np.zeros, shapes)])

    def evaluate(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The log density [n], the group's values [n, value] and latents [n, subject, value]."""
        compiled, count = self.compiled(), len(positions)
        shapes = (
            (count,),
            (count, self.blocks[0]),
            (count, len(self.subjects), self.scales.shape[1]),
        )
        values, group, latent = map(np.empty, shapes)
        gumbel, gradient = rng.gumbel(size=(count, len(compiled.terms))), np.empty(sum(self.blocks))
        positions = np.ascontiguousarray(positions)
        density.evaluate(compiled, positions, gumbel, gradient, (values, group, latent))
        return values, group, latent

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_fixed"}


def _quantiles(term: Term, width: float) -> Array:
    prior, tail = term.prior.distribution(), stats.norm.sf(np.abs(_KNOTS))
    values = np.where(_KNOTS < 0, prior.ppf(tail), prior.isf(tail))
    slopes = np.exp(stats.norm.logpdf(_KNOTS) - prior.logpdf(values).clip(-700))
    centre = 0 if term.is_scale else prior.median()
    return np.column_stack([centre + width * (values - centre), width * slopes])


def _sites(subject: Located) -> tuple[Array, Array, Array]:
    """Curvatures, linear terms and constants of sites that turn the prior into the modes."""
    modes, (mean,), (covariance,) = subject.modes, subject.prior.means, subject.prior.covariances
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    variances, directions = np.linalg.eigh(whiten @ modes.covariances @ whiten.T)
    gains = np.maximum(1 / variances - 1, _LEAST_CURVATURE)
    axes = whiten.T @ directions
    curvature, precision = axes * gains[:, None] @ axes.swapaxes(1, 2), whiten.T @ whiten
    pull = np.einsum("kij,kj->ki", curvature + precision, modes.means)
    constant = np.log(modes.weights) + (np.log1p(gains) - pull * modes.means).sum(1) / 2
    return curvature, pull - precision @ mean, constant

"""One subject's maximum likelihood: the surrogate proposes, and direct simulation decides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from observerzoo.arrays import Array, Mask
from observerzoo.compiler.sobol import generator
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.exact_maximum import Whole, exact_maximum
from observerzoo.inference.subject.knowledge import Knowledge, remembered
from observerzoo.inference.subject.refinement import refine, with_steps
from observerzoo.inference.subject.search import broad_prior, search
from observerzoo.likelihood import direct
from observerzoo.likelihood.cache import Arrays
from observerzoo.likelihood.cells import Cell

ERROR = 0.2
"""The Monte Carlo error of a reported log-likelihood, in nats."""

_POWERS = (2, 4, 8, 24, 72, 216)
"""Of the likelihood: it is learnt at the first, and the rest close in on its peaks."""
_JUDGING_DRAWS = 1024
_NO_LOSS = 0.02


@dataclass(frozen=True, eq=False)
class Maximum:
    """`link_values`, `on_bound` and `used` are by value; a value with no trials is unused.

    `whole` is by cell.
    """

    link_values: Array
    on_bound: Mask
    used: Mask
    log_likelihood: float
    error: float
    whole: Whole


def maximise(cells: Sequence[Cell], settings: Settings, seed: int) -> Maximum:
    used = np.any([cell.weights.any(0) for cell in cells], axis=0)
    if all(cell.exact for cell in cells):
        link_values, on_bound, whole, value = exact_maximum(cells, seed)
        return Maximum(link_values, on_bound, used, value, 0.0, whole)
    found = search(cells, settings, seed)

    def learn() -> tuple[Knowledge, Arrays]:
        prior, stream = broad_prior(found.layout, 4), ("maximum", seed)
        tolerance = 2 * settings.tolerance
        known = refine(found, prior, tolerance, 2 * tolerance, settings, stream, _POWERS[0])
        candidates = _peaks(known, generator("peaks", known.stream))
        best = candidates[direct.total(cells, candidates, _JUDGING_DRAWS, stream).argmax()]
        best, on_bound = _to_bounds(cells, best, used, seed)
        value = direct.log_likelihood(cells, best, ERROR, stream)
        return known, {"link_values": best, "on_bound": on_bound, "value": value}

    findings = remembered(cells, ("maximum", found.key), learn)[1]
    best, (value, error) = findings["link_values"], findings["value"].tolist()
    whole = [_whole(cell, best) for cell in cells]
    return Maximum(best, findings["on_bound"], used, value, error, whole)


def _whole(cell: Cell, link_values: Array) -> dict[str, float]:
    values = cell.values(link_values[None])
    return {k: float(x[0]) for k, x in cell.completed(values, None).items() if k not in values}


def _peaks(known: Knowledge, rng: np.random.Generator) -> Array:
    """Link-scale candidates: the best particles at each power, and the best simulated points."""
    population, found = known.wide, []
    log_prior = with_steps(broad_prior(known.layout, 4), known.layout)
    for power in _POWERS[1:]:
        population = population.follow(known.target(log_prior, power), rng, 12, 128)
        best = population.latent[[population.log_density.argmax()]]
        found.append(known.layout.to_bounds(np.vstack([best, np.median(population.latent, 0)])))
    for batch in known.examples[-2:]:
        exact = known.likelihood.exact_part(points := batch[0].link_values)
        found.append(points[np.argsort(exact + sum(own.total for own in batch))[-2:]])
    return np.vstack(found)


def _to_bounds(
    cells: Sequence[Cell], link_values: Array, used: Mask, seed: int
) -> tuple[Array, Mask]:
    """Move onto its nearer bound, one at a time, any value that the data cannot tell from it."""
    bounds = np.array([x.parameter.link_bounds for x in cells[0].layout.free_values])
    nearer = np.where(link_values < bounds.mean(1), *bounds.T)
    on_bound, each = np.zeros(len(used), bool), np.eye(len(used), dtype=bool)
    trying = np.flatnonzero(used)
    while len(trying):
        points = np.vstack([link_values, np.where(each[trying], nearer, link_values)])
        values = direct.total(cells, points, _JUDGING_DRAWS // 2, ("bounds", seed))
        order = np.argsort(-values[1:])
        if not len(order := order[values[1:][order] > values[0] - _NO_LOSS]):
            break
        link_values, on_bound[trying[order[0]]] = points[1 + order[0]], True
        trying = trying[order[1:]]
    return link_values, on_bound

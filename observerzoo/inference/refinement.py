"""The one loop: simulate where the posterior is, check the surrogate there, and fit it again.

It serves the search for modes, maximum likelihood, a subject's own evidence and the hierarchy,
which differ only in the prior, the power of the likelihood and the tolerance.
"""

import os
from itertools import count
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from observerzoo.arrays import Array
from observerzoo.inference.population import LogDensity, Population, bearable
from observerzoo.inference.settings import Settings
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.check import Check
from observerzoo.likelihood.draws import generator
from observerzoo.likelihood.surrogate import Examples, SubjectLikelihood, fit_surrogate
from observerzoo.models.layout import Layout

WIDE = 0.5
"""The power of the posterior that half of the points follow, so that they cover its tails."""

_MOVES = 12


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What has been learnt of one subject's likelihood.

    examples: [round][simulated cell]. difficulties: [simulated cell][trial], as last measured.
    wide: a population from (prior × likelihood ** `power`) ** WIDE.
    error: the typical error of the surrogate before the present one, in nats.
    """

    layout: Layout
    likelihood: SubjectLikelihood
    examples: Sequence[Sequence[Examples]]
    difficulties: Sequence[Array]
    wide: Population
    power: float
    error: float

    @property
    def simulated(self) -> list[Cell]:
        return [cell for cell in self.likelihood.cells if not cell.exact]

    def target(self, log_prior: LogDensity, power: float, width: float = 1.0) -> LogDensity:
        def log_density(latent: Array) -> Array:
            log_likelihood = self.likelihood(self.layout.to_bounds(latent))
            return width * (log_prior(latent) + power * log_likelihood)

        return log_density

    def simulate(
        self, link_values: Array, variance: float, stream: Hashable
    ) -> list[direct.Simulated]:
        """By cell, with about this variance in the subject's log-likelihood at each point."""
        pairs = zip(self.simulated, direct.allocate(self.difficulties, variance), strict=True)
        return [direct.simulate(cell, link_values, draws, stream) for cell, draws in pairs]

    def learn(
        self,
        link_values: Array,
        parts: Sequence[direct.Simulated],
        settings: Settings,
        rng: np.random.Generator,
    ) -> "Knowledge":
        """With the surrogates fitted again, to these simulations as well."""
        pairs = zip(self.simulated, parts, strict=True)
        batch = [Examples.of(cell, link_values, part) for cell, part in pairs]
        # Of an old batch, only the surprises are kept, lest a false optimum come back.
        residuals = Check.of(self.likelihood.simulated_part(link_values), [parts]).residuals
        order = np.argsort(-np.abs(residuals - np.median(residuals)))
        examples = [*self.examples, [own[order] for own in batch]]
        if len(examples) > settings.batches:
            old = examples[-settings.batches - 1]
            examples[-settings.batches - 1] = [own[: len(own.total) // 8] for own in old]
        by_cell = zip(self.simulated, zip(*examples, strict=True), strict=True)
        surrogates = [fit_surrogate(cell, own, min(self.power, 1), rng) for cell, own in by_cell]
        likelihood = SubjectLikelihood(self.likelihood.cells, surrogates)
        difficulties = [part.difficulty for part in parts]
        return replace(self, likelihood=likelihood, examples=examples, difficulties=difficulties)


def batch_size(cells: Sequence[Cell], settings: Settings) -> int:
    inputs = max((len(cell.inputs) for cell in cells if not cell.exact), default=0)
    return settings.points_per_input * max(inputs + 1, 4)


def begin(
    layout: Layout, cells: Sequence[Cell], prior: Population, settings: Settings, stream: Hashable
) -> Knowledge:
    """From a population of the prior ** WIDE."""
    rng, subject = generator("begin", cells[0].subject, stream), SubjectLikelihood(cells, ())
    difficulties = [np.zeros(len(cell.rows)) for cell in cells if not cell.exact]
    known = Knowledge(layout, subject, (), difficulties, prior, 1e-3, np.inf)
    link_values = layout.to_bounds(prior.latent[: 2 * batch_size(cells, settings)])
    return known.learn(link_values, known.simulate(link_values, 1.0, stream), settings, rng)


def refine(
    known: Knowledge,
    log_prior: LogDensity,
    tolerance: float,
    settings: Settings,
    stream: Hashable,
    power: float = 1.0,
) -> Knowledge:
    """Learn until the surrogate is within `tolerance` across prior × likelihood ** `power`."""
    rng = generator("refine", known.likelihood.cells[0].subject, stream)
    half, failures = batch_size(known.simulated, settings) // 2, 0
    for turn in count():
        reached = _next_power(known, power)
        wide = known.wide.follow(known.target(log_prior, reached, WIDE), rng, _MOVES)
        narrow = wide.follow(known.target(log_prior, reached), rng, _MOVES, max(half, 128))
        link_values = known.layout.to_bounds(np.vstack([narrow.latent[:half], wide.latent[:half]]))
        # With this much noise, a round can both measure an error and reduce it.
        needed = 2.4 * tolerance * 0.9**failures
        noise = max(needed, known.error if reached == power else np.inf)
        parts = known.simulate(link_values, noise**2, (stream, turn))
        check = _weighed(Check.of(known.likelihood.simulated_part(link_values), [parts]))
        if os.environ.get("OZV"):
            print(f"  {turn} power {reached:.3g} err {check.error:.2f} typ {check.typical_error:.2f} v {(check.noise**2).sum(0).mean()/.625:.2f} draws {np.mean([p.draws.mean() for p in parts])*2:.0f} best {sum(p.total for p in parts).max():.1f} med {np.median(sum(p.total for p in parts)[:half]):.1f}")
        known = replace(known, wide=wide, power=reached, error=check.typical_error)
        known = known.learn(link_values, parts, settings, rng)
        # The surrogate is by now better than the one that was checked.
        if reached == power and noise == needed and check.error <= tolerance:
            break
        if (failures := failures + (reached == power)) == settings.rounds:
            break
    return known


def _next_power(known: Knowledge, goal: float) -> float:
    """As high as the population can follow, and as the surrogate's error leaves no mode lost."""
    if known.power >= goal:
        return goal
    log_likelihood = known.likelihood(known.layout.to_bounds(known.wide.latent))
    step = (goal - known.power) * bearable(WIDE * (goal - known.power) * log_likelihood)
    return min(goal, max(min(known.power + step, 2 / (known.error + 1e-9)), 2 * known.power))


def _weighed(check: Check) -> Check:
    """With errors at the second half of the points, which are in the tails, counting less."""
    weights = np.repeat([1, WIDE], len(check.residuals) // 2)
    centre = np.average(check.residuals, weights=weights**2)
    return Check(weights * (check.residuals - centre), weights * check.noise)

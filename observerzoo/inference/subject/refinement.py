"""The one loop: simulate where the posterior is, check the surrogate there, and fit it again.

It serves the search for modes, maximum likelihood, a subject's own evidence and the hierarchy,
which differ only in the prior, the power of the likelihood and the tolerance.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from observerzoo.arrays import Array
from observerzoo.compiler.sobol import generator
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.knowledge import Knowledge, steps_of
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import LogDensity, Population, bearable
from observerzoo.inference.subject.scouts import Scouts
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.check import Check
from observerzoo.likelihood.surrogate import SubjectLikelihood
from observerzoo.models.layout import Layout

WIDE = 0.5
"""The power of the posterior that half of the points follow, so that they cover its tails."""

_MOVES_PER_INPUT = 4
_AHEAD = 16
"""How many times the population's power the scouts feel."""


def moves_of(known: Knowledge) -> int:
    """Enough for a population to spread over a new density."""
    return _MOVES_PER_INPUT * _inputs(known.simulated)


def batch_size(cells: Sequence[Cell], settings: Settings) -> int:
    return settings.points_per_input * (_inputs(cells) + 1)


def _inputs(cells: Sequence[Cell]) -> int:
    return max([3, *(len(cell.inputs) for cell in cells if not cell.exact)])


def with_steps(normal: Mixture, layout: Layout) -> LogDensity:
    """A prior to learn under, which has more weight at any step of the likelihood.

    A step is narrow, so that a peak within it, true or false, would otherwise be passed over.
    """
    steps, spread = steps_of(layout), np.sqrt(normal.covariances[0].diagonal())

    def log_density(latent: Array) -> Array:
        total = normal.log_density(latent)
        for i, (place, width) in steps.items():
            total += np.log1p(0.2 * spread[i] / np.hypot(latent[:, i] - place, width))
        return total

    return log_density


def begin(
    cells: Sequence[Cell], prior: Mixture, wide: Population, settings: Settings, stream: Hashable
) -> Knowledge:
    """From a population of the prior ** WIDE."""
    rng, subject = generator("begin", cells[0].subject, stream), SubjectLikelihood(cells, ())
    difficulties = [np.zeros(len(cell.rows)) for cell in cells if not cell.exact]
    known = Knowledge(cells[0].layout, subject, (), difficulties, (), wide, prior, 1e-3, np.inf)
    link_values = known.layout.to_bounds(wide.latent[: batch_size(cells, settings)])
    return known.learn(known.simulate(link_values, 1.0, stream), prior, settings, rng)


def refine(
    known: Knowledge,
    prior: Mixture,
    tolerance: float,
    noise: float,
    settings: Settings,
    stream: Hashable,
    power: float = 1.0,
    scouts: Scouts | None = None,
) -> Knowledge:
    """Learn until the surrogate is within `tolerance` across prior × likelihood ** `power`.

    The last round is simulated with this much `noise` at each point, an SD in nats. It improves on
    the surrogate that it checks, so `noise` decides the error that is left. Any `scouts` give half
    of each round's points, and the knowledge its `peaks`.
    """
    rng = generator("refine", known.likelihood.cells[0].subject, stream)
    log_prior, failures = with_steps(prior, known.layout), 0
    moves = moves_of(known)
    for turn in count():
        more = 1 + known.detail / 2
        half = int(more * batch_size(known.simulated, settings) / 2)
        wide, reached = _tempered(known, log_prior, power, rng)
        # The first round may have a new prior to settle under.
        target = known.target(log_prior, reached, WIDE)
        wide = wide.follow(target, rng, 0).offered(known.peaks, target, rng)
        wide = wide.follow(target, rng, moves * (1 if turn else 2), max(half, settings.particles))
        if scouts:
            scouts = scouts.moved(known.target(log_prior, min(_AHEAD * reached, power)), rng)
            known, narrow = replace(known, peaks=scouts.surroundings), scouts.places
        else:
            target = known.target(log_prior, reached)
            narrow = wide.follow(target, rng, moves // 2, max(half, 128)).latent
        link_values = known.layout.to_bounds(np.vstack([narrow[:half], wide.latent[:half]]))
        # Precision is wasted while the surrogate is far off, and more points need less of it.
        needed = noise * more**0.5
        allowed = max(needed, known.error if reached == power else np.inf)
        batch = known.simulate(link_values, allowed**2, (stream, turn))
        check = _weighed(batch.check, half)
        known = replace(known, wide=wide, power=reached, error=check.typical_error)
        passed = allowed == needed and check.error <= tolerance
        failures += reached == power and not passed
        if reached == power and not passed and failures % 2 == 0:
            known = known.finer()
        known = known.learn(batch, prior, settings, rng)
        if (reached == power and passed) or failures == settings.rounds:
            break
    return known


def _tempered(
    known: Knowledge, log_prior: LogDensity, goal: float, rng: np.random.Generator
) -> tuple[Population, float]:
    """Raise the power as far as the surrogate's error leaves no mode lost, in steps that the
    population can follow. The last step is left to the caller."""
    wide, power = known.wide, known.power
    goal = min(goal, max(2 / (known.error + 1e-9), 2 * power))
    while power < goal:
        log_likelihood = known.likelihood(known.layout.to_bounds(wide.latent))
        share = bearable(WIDE * (goal - power) * log_likelihood)
        if (power := max(power + share * (goal - power), 1.5 * power)) >= goal or share == 1:
            break
        wide = wide.follow(known.target(log_prior, power, WIDE), rng, moves_of(known) // 4)
    return wide, goal


def _weighed(check: Check, half: int) -> Check:
    """With errors counting less after the first `half` of the points, in the tails."""
    weights = np.where(np.arange(len(check.residuals)) < half, 1, WIDE)
    centre = np.average(check.residuals, weights=weights**2)
    return Check(weights * (check.residuals - centre), weights * check.noise)

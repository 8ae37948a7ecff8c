"""The one loop: simulate where the posterior is, check the surrogate there, and fit it again.

It serves the search for modes, maximum likelihood, a subject's own evidence and the hierarchy,
which differ only in the prior, the power of the likelihood and the tolerance.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from observerzoo.compiler.sobol import generator
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.knowledge import Knowledge
from observerzoo.inference.subject.population import LogDensity, Population, bearable
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.check import Check
from observerzoo.likelihood.surrogate import SubjectLikelihood
from observerzoo.models.layout import Layout

WIDE = 0.5
"""The power of the posterior that half of the points follow, so that they cover its tails."""

_MOVES = 12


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
    link_values = layout.to_bounds(prior.latent[: batch_size(cells, settings)])
    return known.learn(link_values, known.simulate(link_values, 1.0, stream), settings, rng)


def refine(
    known: Knowledge,
    log_prior: LogDensity,
    tolerance: float,
    noise: float,
    settings: Settings,
    stream: Hashable,
    power: float = 1.0,
) -> Knowledge:
    """Learn until the surrogate is within `tolerance` across prior × likelihood ** `power`.

    The last round is simulated with this much `noise` at each point, an SD in nats. It improves on
    the surrogate that it checks, so `noise` decides the error that is left.
    """
    rng = generator("refine", known.likelihood.cells[0].subject, stream)
    failures = 0
    for turn in count():
        half = known.detail * batch_size(known.simulated, settings) // 2
        wide, reached = _tempered(known, log_prior, power, rng)
        # The first round may have a new prior to settle under.
        wide = wide.follow(known.target(log_prior, reached, WIDE), rng, _MOVES * (1 if turn else 2))
        narrow = wide.follow(known.target(log_prior, reached), rng, _MOVES // 2, max(half, 128))
        link_values = known.layout.to_bounds(np.vstack([narrow.latent[:half], wide.latent[:half]]))
        # Precision is wasted while the surrogate is far off, and more points need less of it.
        needed = noise * known.detail**0.5
        allowed = max(needed, known.error if reached == power else np.inf)
        parts = known.simulate(link_values, allowed**2, (stream, turn))
        check = _weighed(Check.of(known.likelihood.simulated_part(link_values), [parts]), half)
        known = replace(known, wide=wide, power=reached, error=check.typical_error)
        passed = allowed == needed and check.error <= tolerance
        failures += reached == power and not passed
        if reached == power and not passed and failures % 3 == 0:
            known = known.finer()
        known = known.learn(link_values, parts, settings, rng)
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
        wide = wide.follow(known.target(log_prior, power, WIDE), rng, _MOVES // 2)
    return wide, goal


def _weighed(check: Check, half: int) -> Check:
    """With errors counting less after the first `half` of the points, in the tails."""
    weights = np.where(np.arange(len(check.residuals)) < half, 1, WIDE)
    centre = np.average(check.residuals, weights=weights**2)
    return Check(weights * (check.residuals - centre), weights * check.noise)

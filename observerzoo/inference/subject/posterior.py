"""One subject's posterior under a normal prior: its modes, and the subject's own evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import logsumexp

from observerzoo.arrays import Array
from observerzoo.compiler.sobol import generator
from observerzoo.inference.bridging import Estimate
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.knowledge import Knowledge, remembered
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import bearable, effective_share, resample
from observerzoo.inference.subject.refinement import moves_of, refine, with_steps
from observerzoo.inference.subject.rivals import find_rivals, with_rivals, with_strays
from observerzoo.inference.subject.search import search
from observerzoo.likelihood.cache import Arrays
from observerzoo.likelihood.cells import Cell
from observerzoo.models.hierarchy import single_subject_prior

LEAST_ESS = 100
"""Of the importance sample behind an evidence that is trusted."""
_GAINS = 0.3, 0.06
"""Nats a draw that a further component must gain: in a rough mixture, and in one for sampling."""

_PROPOSALS = 8192
_MOST_ADAPTATIONS = 4
_DRAWS = 2048
_CHECKED, _SCREENED, _ATTEMPTS = 128, 160, 3
_FALSE = 6
"""Nats by which a point must be overrated to count as a false peak."""


@dataclass(frozen=True, eq=False)
class Subject:
    """What is known of a subject's likelihood, and the `modes` of the posterior under `prior`."""

    known: Knowledge
    prior: Mixture
    modes: Mixture


@dataclass(frozen=True, eq=False)
class OwnEvidence:
    """`contraction` is, by value, the share of the prior's variance that the data remove."""

    estimate: Estimate
    trusted: bool
    contraction: Array


def alone(cells: Sequence[Cell], settings: Settings, seed: int) -> tuple[Subject, OwnEvidence]:
    """A subject under the single-subject prior.

    The evidence is an importance sample on the surrogate, corrected by direct simulation at draws
    of that very posterior. Both have to pass their checks.
    """
    prior = Mixture.normal(*single_subject_prior(cells[0].layout))
    found, tolerance = search(cells, settings, seed), 2 * settings.tolerance

    def learn() -> tuple[Knowledge, Arrays]:
        known, rng = found, generator("alone", cells[0].subject, seed)
        for attempt in range(_ATTEMPTS):
            stream = "alone", seed, attempt
            noise = 2.4 * tolerance * 0.7**attempt
            known = refine(known, prior, 1.5 * tolerance, noise, settings, stream)
            latent, estimate, ess = importance_sample(known, prior, rng)
            link_values = known.layout.to_bounds(latent[:_CHECKED])
            batch = known.simulate(link_values, 3 * tolerance**2 * known.steadiness, stream)
            known, check = known.learn(batch, prior, settings, rng), batch.check
            if trusted := ess >= LEAST_ESS and not check.fails(tolerance):
                break
        estimate += Estimate(*check.correction)
        return known, vars(Mixture.fit(latent[: _DRAWS // 2], _GAINS[0])) | {
            "evidence": [estimate.value, estimate.error, trusted],
            "contraction": 1 - latent.var(0) / prior.covariances[0].diagonal(),
        }

    known, findings = remembered(cells, ("alone", found.key), learn)
    value, error, trusted = findings.pop("evidence").tolist()
    evidence = OwnEvidence(Estimate(value, error), bool(trusted), findings.pop("contraction"))
    return Subject(known, prior, Mixture(**findings)), evidence


def focus(
    known: Knowledge,
    prior: Mixture,
    tolerance: float,
    settings: Settings,
    draws: Array | None = None,
) -> Subject:
    """Make the surrogate accurate under a prior that the group has informed.

    `draws` are link-scale points [point, value] at which it failed a check.
    """

    def learn() -> tuple[Knowledge, Arrays]:
        better, rng = replace(known.finer(), error=0.0), generator("focus", known.stream)
        if draws is not None:
            batch = known.simulate(draws, (3 * tolerance) ** 2, ("draws", known.stream))
            better = better.learn(batch, prior, settings, rng, is_visited=True)
        how = 1.15 * tolerance, 1.5 * tolerance, settings, ("focus", known.stream)
        better = refine(better, prior, *how)
        if known.simulated:
            better = _with_tails(better, prior, settings, rng)
        better, modes = _screened(better, known, prior, settings, rng)
        return better, {f.name: getattr(modes, f.name) for f in fields(modes)}

    key = "focus", known.key, prior.means, prior.covariances, tolerance, draws
    better, findings = remembered(known.likelihood.cells, key, learn)
    return Subject(better, prior, Mixture(**findings))


def _with_tails(
    known: Knowledge, prior: Mixture, settings: Settings, rng: np.random.Generator
) -> Knowledge:
    """Roughly learnt across prior ** 0.3 × likelihood ** 0.6, as far as a sampler may stray."""
    target = known.target(with_steps(prior, known.layout), 2, 0.3)
    tails = known.wide.follow(target, rng, moves_of(known), 2 * _SCREENED)
    points = known.layout.to_bounds(tails.latent)
    batch = known.simulate(points, np.inf, ("tails", known.stream))
    return known.learn(batch, prior, settings, rng)


def _screened(
    known: Knowledge,
    earlier: Knowledge,
    prior: Mixture,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Knowledge, Mixture]:
    """A surrogate without false peaks, and the modes of its posterior.

    Any fit may raise one. So the draws that rose most since an `earlier` fit are simulated, and so
    are their rivals.
    """
    for attempt in range(1, 2 * _ATTEMPTS + 1):
        modes, draws, rivals = _modes(known, prior, rng)
        if not known.simulated or attempt == 2 * _ATTEMPTS:
            break
        pool = known.layout.to_bounds(np.unique(draws, axis=0))
        risen = pool[np.argsort(earlier.likelihood(pool) - known.likelihood(pool))]
        far = known.layout.to_bounds(rivals[: _SCREENED // 4])
        points = np.vstack([risen[: _SCREENED // 2], far])
        batch = known.simulate(points, 1.5 * known.steadiness, ("screen", known.stream, attempt))
        residuals = batch.check.residuals
        if residuals.min() > np.median(residuals) - _FALSE:
            break
        earlier, known = known, known.learn(batch, prior, settings, rng)
    return known, modes


def _modes(
    known: Knowledge, prior: Mixture, rng: np.random.Generator
) -> tuple[Mixture, Array, Array]:
    """Of the posterior, with its draws and their rivals. Closed forms cost too much to scout."""
    draws, target = importance_sample(known, prior, rng)[0], known.target(prior.log_density, 1)
    modes, some = Mixture.fit(draws, _GAINS[1]), draws[: _DRAWS // 4]
    if not known.simulated:
        return modes, draws, draws[:0]
    rivals = find_rivals(target, some, known.peaks, rng)
    return with_rivals(modes, rivals, target, some), draws, rivals.places


def under(known: Knowledge, prior: Mixture) -> Subject:
    """The posterior of the surrogate as it stands."""
    rng = generator("modes", known.stream, prior.means.tobytes())
    return Subject(known, prior, _modes(known, prior, rng)[0])


def revisited(subject: Subject, visited: Array) -> Subject:
    """With modes that cover the latent values [draw, value] that a sampler has `visited`."""
    known, rng = subject.known, generator("strays", subject.known.stream)
    target = known.target(subject.prior.log_density, 1)
    return replace(subject, modes=with_strays(subject.modes, visited, target, rng))


def importance_sample(
    known: Knowledge, prior: Mixture, rng: np.random.Generator
) -> tuple[Array, Estimate, float]:
    """Draws of the surrogate's posterior, its log evidence, and the effective sample size.

    The proposal starts from the population, and adapts until enough draws carry weight.
    """
    target, broad = known.target(prior.log_density, 1), Mixture.fit(known.wide.latent)
    latent = known.wide.follow(target, rng, moves_of(known) // 3, _DRAWS // 2).latent
    for _ in range(_MOST_ADAPTATIONS):
        proposal = Mixture.fit(latent).defensive().joined(broad, 0.15)
        points = proposal.sample(_PROPOSALS, rng)
        log_weights = target(points) - proposal.log_density(points)
        if (ess := _PROPOSALS * effective_share(log_weights)) >= _DRAWS / 2:
            break
        softened = bearable(log_weights, _DRAWS / 2 / _PROPOSALS) * log_weights
        latent = points[resample(softened, _DRAWS // 2, rng)]
    value = float(logsumexp(log_weights) - np.log(_PROPOSALS))
    estimate = Estimate(value, float(np.sqrt(max(1 / ess - 1 / _PROPOSALS, 0))))
    return points[resample(log_weights, _DRAWS, rng)], estimate, ess

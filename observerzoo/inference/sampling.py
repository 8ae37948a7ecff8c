"""From a model to a converged posterior, on surrogates that have passed their check."""

from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from observerzoo.arrays import Array, Integers
from observerzoo.compiler.sobol import generator
from observerzoo.inference.bridging import Estimate, bridge
from observerzoo.inference.hierarchy.density import Density, Graph
from observerzoo.inference.hierarchy.model import Hierarchy
from observerzoo.inference.hierarchy.nuts import Run, Sampler, flat, sample
from observerzoo.inference.pointwise import Pointwise, checked, pointwise, shuffled
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.posterior import (
    OwnEvidence,
    Subject,
    alone,
    focus,
    revisited,
    under,
)
from observerzoo.likelihood.cells import split
from observerzoo.models.hierarchy import single_subject_prior
from observerzoo.parallel.workers import Workers

_PILOT = Sampler(chains=2, tune=120, draws=100, target_accept=0.8)
_LOOSE = 0.02
"""While the group is sought, subjects stray from given values by this share of a prior variance."""
_DRAWS, _MOST_DRAWS = 750, 6000
_ACCEPTANCES = (0.8, 0.95, 0.99)
_OUTLIERS, _FAR_OFF = 160, 5
_MOST_RUNS, _ADAPTATIONS = 12, 2
_CAUGHT = 1 / 20
"""With a smaller effective share of the draws, a chain was caught where no mode serves it."""
_POINTWISE_VALUES = 4_000_000, 16_000_000
"""How many pointwise log-likelihoods a result usually has, and at most."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """A model, what is known of its subjects' likelihoods, and its latest draws.

    without: a subject whose responses are left out.
    """

    hierarchy: Hierarchy
    graph: Graph
    subjects: Sequence[Subject]
    run: Run
    sampler: Sampler
    without: int | None = None

    @property
    def density(self) -> Density:
        return Density.of(self.graph, self.hierarchy, self.subjects, without=self.without)

    @property
    def priors(self) -> list[Mixture]:
        """What the group says of each subject."""
        return self.run.predictive(self.hierarchy.is_given * _loose(self.hierarchy))

    def evidence(self, seed: int) -> Estimate:
        """The log evidence, taking the surrogates for the likelihood."""
        density, run, rng = self.density, self.run, generator("bridge", seed)
        return bridge(density, run.positions, run.statistics["lp"], density.blocks, rng)


@dataclass(frozen=True, eq=False)
class Sampled:
    """`pointwise` is by subject, at the `kept` draws of each chain."""

    posterior: Posterior
    kept: Integers
    pointwise: Sequence[Pointwise]
    diagnostics: dict[str, Any]

    def evidence(self, seed: int) -> Estimate:
        """The log evidence, corrected by direct simulation."""
        corrections = (Estimate(*own.check.correction) for own in self.pointwise)
        return sum(corrections, self.posterior.evidence(seed))


def sample_posterior(
    hierarchy: Hierarchy, settings: Settings, seed: int, workers: Workers, name: str
) -> tuple[Sampled, list[OwnEvidence]]:
    """The posterior, and each subject's evidence when taken alone."""
    cells = list(split(hierarchy.layout, hierarchy.trials).values())
    graph = Graph.of(hierarchy, cells)
    with ThreadPoolExecutor(1) as compiler:
        compiler.submit(graph.prepare)
        found = workers.map(f"{name}: searching", alone, cells, repeat(settings), repeat(seed))
    subjects = [subject for subject, _ in found]
    density = Density.of(graph, hierarchy, subjects, _loose(hierarchy))
    pilot = sample(density, _PILOT, None, ("pilot", seed), workers, f"{name}: finding the group")
    acceptance = settings.target_accept or _ACCEPTANCES[0]
    sampler = Sampler(settings.chains, settings.tune, settings.draws or _DRAWS, acceptance)
    posterior = Posterior(hierarchy, graph, subjects, pilot, sampler)
    known = [subject.known for subject in subjects]
    jobs = known, posterior.priors, repeat(settings.tolerance), repeat(settings)
    posterior = replace(posterior, subjects=workers.map(f"{name}: simulating", focus, *jobs))
    return sample_and_check(posterior, settings, seed, workers, name), [x for _, x in found]


def sample_and_check(
    posterior: Posterior,
    settings: Settings,
    stream: Hashable,
    workers: Workers,
    name: str,
    passed: Sequence[Pointwise] = (),
) -> Sampled:
    """Sample and check in turn, until the chains agree on surrogates that pass.

    The check comes first, as a chain that disagrees may have found a false peak. `passed` are the
    subjects' checks from a posterior much like this one, where only the evidence is wanted.
    """
    present = [i for i in range(len(posterior.subjects)) if i != posterior.without]
    errors = {i: passed[i].error if passed else np.nan for i in present}
    tolerance, refinements, adaptations = settings.tolerance, 0, 0
    earlier, visited = None, list[Array]()
    for attempt in range(1, _MOST_RUNS + 1):
        posterior = _sampled(posterior, earlier, (stream, attempt), workers, name)
        run, kept = posterior.run, _kept(posterior, settings)
        diagnostics = run.diagnostics()
        harder = _harder(posterior, diagnostics, settings) if attempt < _MOST_RUNS else None
        wanted = [not (harder or (passed and error <= tolerance)) for error in errors.values()]
        found, failed = _checked(posterior, kept, errors, wanted, tolerance, workers, name)
        errors = {i: own.error for i, own in zip(present, found, strict=True)}

        is_short = harder == posterior.sampler
        if failed and refinements < settings.refinements and attempt < _MOST_RUNS:
            refinements += 1
            failed = _with_outliers(posterior, present, failed, tolerance, workers, name)
            errors |= dict.fromkeys(failed, np.nan)
            posterior = _refined(posterior, failed, 0.85**refinements, settings, workers, name)
        elif harder is None:
            break
        elif is_short and (adaptations == _ADAPTATIONS or not _is_caught(run, diagnostics)):
            earlier = run
            continue
        else:
            adaptations += is_short
            known = [subject.known for subject in posterior.subjects]
            subjects = workers.map(f"{name}: adapting", under, known, posterior.priors)
            posterior = replace(posterior, subjects=subjects, sampler=harder)
        visited.append(flat(run.latent))
        jobs = posterior.subjects, np.vstack(visited).swapaxes(0, 1)
        subjects = workers.map(f"{name}: adapting", revisited, *jobs)
        posterior, earlier = replace(posterior, subjects=subjects), None
    error = float(np.max(list(errors.values())))
    diagnostics |= {"surrogate_error": error, "refinements": refinements}
    return Sampled(posterior, kept, found, diagnostics)


def _is_caught(run: Run, diagnostics: dict[str, Any]) -> bool:
    effective = min(diagnostics["ess_bulk"], diagnostics["ess_tail"])
    return bool(effective < _CAUGHT * len(flat(run.positions)))


def _checked(
    posterior: Posterior,
    kept: Integers,
    proven: dict[int, float],
    wanted: Sequence[bool],
    tolerance: float,
    workers: Workers,
    name: str,
) -> tuple[list[Pointwise], dict[int, Array]]:
    """`checked` for the subjects in `proven`; and for those that fail, their worst draws."""
    points = flat(posterior.run.link_values[:, kept]).swapaxes(0, 1)[list(proven)]
    known = [posterior.subjects[i].known for i in proven]
    jobs = known, points, repeat(tolerance), proven.values(), wanted
    found = workers.map(f"{name}: checking", checked, *jobs)
    triples = zip(proven, points, found, strict=True)
    return found, {i: _worst(draws, own) for i, draws, own in triples if own.error > tolerance}


def _with_outliers(
    posterior: Posterior,
    present: Sequence[int],
    failed: dict[int, Array],
    tolerance: float,
    workers: Workers,
    name: str,
) -> dict[int, Array]:
    """Also each failed subject's most outlying draws, and any subject who is far off at those.

    A check meets few such draws, so these subjects would otherwise fail one run after another.
    """
    outliers = []
    for draws in flat(posterior.run.link_values).swapaxes(0, 1)[list(present)]:
        outliers.append(draws[np.argsort(Mixture.around(draws).log_density(draws))[:_OUTLIERS]])
    known = [posterior.subjects[i].known for i in present]
    jobs = known, outliers, repeat(2 * tolerance), repeat(1)
    found = workers.map(f"{name}: screening", pointwise, *jobs)
    return {
        i: np.vstack([draws, *([failed[i]] if i in failed else [])])
        for i, draws, own in zip(present, outliers, found, strict=True)
        if i in failed or own.check.error > _FAR_OFF * tolerance
    }


def _worst(draws: Array, own: Pointwise) -> Array:
    """The quarter of a subject's checked draws at which the surrogate was farthest off."""
    misses = np.abs(own.check.residuals - np.median(own.check.residuals))
    return draws[shuffled(len(draws))[np.argsort(-misses)[: len(draws) // 4]]]


def _sampled(
    posterior: Posterior, earlier: Run | None, stream: Hashable, workers: Workers, name: str
) -> Posterior:
    """With new draws, which double the length of any `earlier` ones."""
    sampler = posterior.sampler
    sampler = replace(sampler, draws=earlier.positions.shape[1]) if earlier else sampler
    run = sample(posterior.density, sampler, posterior.run, stream, workers, f"{name}: sampling")
    return replace(posterior, run=earlier.followed_by(run) if earlier else run)


def _harder(
    posterior: Posterior, diagnostics: dict[str, Any], settings: Settings
) -> Sampler | None:
    """Shorter steps after divergences; the same sampler again for chains that are too short; or
    None, if they have converged or all that is left to try was set by the user."""
    sampler = posterior.sampler
    if diagnostics["divergences"]:
        higher = [x for x in _ACCEPTANCES if x > sampler.target_accept]
        return (
            replace(sampler, target_accept=higher[0])
            if higher and not settings.target_accept
            else None
        )
    is_short = not settings.draws and posterior.run.positions.shape[1] < _MOST_DRAWS
    return sampler if is_short and not diagnostics["converged"] else None


def _refined(
    posterior: Posterior,
    failed: dict[int, Array],
    share: float,
    settings: Settings,
    workers: Workers,
    name: str,
) -> Posterior:
    """With these subjects' surrogates learnt at these draws, to this share of the tolerance."""
    subjects, priors, tolerance = (
        list(posterior.subjects),
        posterior.priors,
        share * settings.tolerance,
    )
    jobs = [(subjects[i].known, priors[i], tolerance, settings, x) for i, x in failed.items()]
    refined = workers.map(f"{name}: refining", focus, *zip(*jobs, strict=True))
    for i, subject in zip(failed, refined, strict=True):
        subjects[i] = subject
    return replace(posterior, subjects=subjects)


def _loose(hierarchy: Hierarchy) -> Array:
    return _LOOSE * single_subject_prior(hierarchy.layout)[1].diagonal()


def _kept(posterior: Posterior, settings: Settings) -> Integers:
    """The draws of each chain that get pointwise values: as many as a file can well hold."""
    chains, draws = posterior.run.positions.shape[:2]
    usual, most = np.divide(_POINTWISE_VALUES, len(posterior.hierarchy.trials))
    wanted = max(min(most, np.inf if settings.draws else max(usual, 1000)), 400)
    each = min(int(np.ceil(wanted / chains)), draws)
    return np.arange(each) * draws // each

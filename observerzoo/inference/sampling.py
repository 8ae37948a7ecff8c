"""From a model to a converged posterior, on surrogates that have passed their check."""

from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count, repeat
from typing import Any

import numpy as np

from observerzoo.arrays import Array, Integers
from observerzoo.compiler.sobol import generator
from observerzoo.inference.bridging import Estimate, bridge
from observerzoo.inference.hierarchy.density import Density, Graph
from observerzoo.inference.hierarchy.model import Hierarchy
from observerzoo.inference.hierarchy.nuts import Effort, Run, flat, sample
from observerzoo.inference.pointwise import Pointwise, pointwise
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.posterior import OwnEvidence, Subject, alone, focus, under
from observerzoo.likelihood.cells import split
from observerzoo.models.hierarchy import single_subject_prior
from observerzoo.parallel.workers import Workers

_PILOT = Effort(chains=2, tune=120, draws=100, target_accept=0.8)
_LOOSE = 0.02
"""While the group is sought, subjects stray from given values by this share of a prior variance."""
_DRAWS, _MOST_DRAWS = 750, 6000
_ACCEPTANCES = (0.8, 0.95, 0.99)
_MOST_RUNS = 8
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
    effort: Effort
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
    effort = Effort(settings.chains, settings.tune, settings.draws or _DRAWS, acceptance)
    posterior = Posterior(hierarchy, graph, subjects, pilot, effort)
    known = [subject.known for subject in subjects]
    jobs = known, posterior.priors, repeat(settings.tolerance), repeat(settings)
    posterior = replace(posterior, subjects=workers.map(f"{name}: simulating", focus, *jobs))
    return sample_and_check(posterior, settings, seed, workers, name), [x for _, x in found]


def sample_and_check(
    posterior: Posterior, settings: Settings, stream: Hashable, workers: Workers, name: str
) -> Sampled:
    """Converge and check; where a surrogate fails, refine it there and start again."""
    tolerance, passed = settings.tolerance, dict[int, Pointwise]()
    for refinements in count():
        posterior, diagnostics = converge(posterior, settings, (stream, refinements), workers, name)
        kept = _kept(posterior, settings)
        points = flat(posterior.run.link_values[:, kept]).swapaxes(0, 1)
        known = [subject.known for subject in posterior.subjects]
        # A surrogate that has passed keeps its check, as its posterior is all but the same.
        tolerances = [tolerance * (1.5 if i in passed else 1) for i in range(len(known))]
        checked = workers.map(f"{name}: checking", pointwise, known, points, tolerances)
        for i, own in passed.items():
            checked[i] = replace(checked[i], total=own.total, check=own.check)
        passed = {i: own for i, own in enumerate(checked) if own.check.passes(tolerance)}
        failed = [i for i in range(len(known)) if i not in passed]
        import os; os.environ.get("OZV") and print(name, [round(x.check.stated_error, 2) for x in checked], flush=True)
        if not failed or refinements == settings.refinements:
            break
        subjects, priors = list(posterior.subjects), posterior.priors
        tighter = tolerance * 0.8 ** (refinements + 1)
        jobs = [(known[i], priors[i], tighter, settings, points[i, :: len(points[i]) // 400 or 1]) for i in failed]
        refined = workers.map(f"{name}: refining", focus, *zip(*jobs, strict=True))
        for i, subject in zip(failed, refined, strict=True):
            subjects[i] = subject
        posterior = replace(posterior, subjects=subjects)
    error = float(np.max([own.check.stated_error for own in checked]))
    diagnostics |= {"surrogate_error": error, "refinements": refinements}
    return Sampled(posterior, kept, checked, diagnostics)


def converge(
    posterior: Posterior, settings: Settings, stream: Hashable, workers: Workers, name: str
) -> tuple[Posterior, dict[str, Any]]:
    """Start again with shorter steps after divergences, and go on while the chains disagree."""
    earlier, effort = None, posterior.effort
    for attempt in range(1, _MOST_RUNS + 1):
        more = replace(effort, draws=earlier.positions.shape[1]) if earlier else effort
        how = more, posterior.run, (stream, attempt), workers, f"{name}: sampling"
        run = sample(posterior.density, *how)
        run = earlier.followed_by(run) if earlier else run
        posterior, diagnostics = replace(posterior, run=run, effort=effort), run.diagnostics()
        import os; os.environ.get("OZV") and print(name, effort, run.positions.shape, diagnostics, run.statistics["n_steps"].mean(), [len(s.modes.weights) for s in posterior.subjects], flush=True)
        higher = [x for x in _ACCEPTANCES if x > effort.target_accept and not settings.target_accept]
        if diagnostics["converged"] or attempt == _MOST_RUNS:
            break
        if diagnostics["divergences"] and higher:
            known = [subject.known for subject in posterior.subjects]
            subjects = workers.map(f"{name}: adapting", under, known, posterior.priors)
            posterior = replace(posterior, subjects=subjects)
            earlier, effort = None, replace(effort, target_accept=higher[0])
        elif diagnostics["divergences"] or settings.draws or run.positions.shape[1] >= _MOST_DRAWS:
            break
        else:
            earlier = run
    return posterior, diagnostics


def _loose(hierarchy: Hierarchy) -> Array:
    return _LOOSE * single_subject_prior(hierarchy.layout)[1].diagonal()


def _kept(posterior: Posterior, settings: Settings) -> Integers:
    """The draws of each chain that get pointwise values: as many as a file can well hold."""
    chains, draws = posterior.run.positions.shape[:2]
    usual, most = np.divide(_POINTWISE_VALUES, len(posterior.hierarchy.trials))
    wanted = max(min(most, np.inf if settings.draws else max(usual, 1000)), 400)
    each = min(int(np.ceil(wanted / chains)), draws)
    return np.arange(each) * draws // each

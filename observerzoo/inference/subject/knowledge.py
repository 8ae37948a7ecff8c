"""What simulation has shown of one subject's likelihood, and how that is cached."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from dask.base import tokenize

from observerzoo.arrays import Array, Integers
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import LogDensity, Population, Steps
from observerzoo.likelihood import direct
from observerzoo.likelihood.cache import Arrays, cached
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.check import Check
from observerzoo.likelihood.examples import DEPTH, Examples, typical
from observerzoo.likelihood.surrogate import SubjectLikelihood, Surrogate, fit_surrogate
from observerzoo.models.layout import Layout

_MOST_DETAIL = 4
_STEADIEST = 0.1
"""Fewer draws than this implies would miss rare responses, at all of a group's points alike."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Points [point, value] and, by simulated cell, what was simulated and what was expected."""

    link_values: Array
    parts: Sequence[direct.Simulated]
    expected: Sequence[Array]

    @property
    def check(self) -> Check:
        return Check.of(sum(self.expected, np.zeros(len(self.link_values))), [self.parts])


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What has been learnt of one subject's likelihood.

    examples: [round][simulated cell].
    difficulties, fewest_draws: [simulated cell][trial], as last measured.
    steadiness: the share of simulation's variance that is left between points with common draws.
    wide: a population from (prior × likelihood ** `power`) ** WIDE.
    peaks: around all that the search found to be high.
    error: the typical error of the surrogate before the present one, in nats.
    detail: how many steps finer the surrogates may be. Each adds to the points of a round.
    key: names all that led to it, for the cache.
    """

    layout: Layout
    likelihood: SubjectLikelihood
    examples: Sequence[Sequence[Examples]]
    difficulties: Sequence[Array]
    fewest_draws: Sequence[Integers]
    wide: Population
    peaks: Mixture
    power: float
    error: float
    steadiness: float = 1.0
    detail: int = 0
    key: str = ""

    @property
    def simulated(self) -> list[Cell]:
        return [cell for cell in self.likelihood.cells if not cell.exact]

    @property
    def stream(self) -> bytes:
        """Names random streams that depend on all that led here, but not on the source's text."""
        return self.wide.latent[:4].tobytes()

    def finer(self) -> Knowledge:
        return replace(self, detail=min(self.detail + 1, _MOST_DETAIL))

    def target(self, log_prior: LogDensity, power: float, width: float = 1.0) -> LogDensity:
        def log_density(latent: Array) -> Array:
            log_likelihood = self.likelihood(self.layout.to_bounds(latent))
            return width * (log_prior(latent) + power * log_likelihood)

        return log_density

    def simulate(self, link_values: Array, variance: float, stream: Hashable) -> Batch:
        """With about this variance in the subject's log-likelihood, between a group's points."""
        draws = direct.allocate(self.difficulties, variance / self.steadiness)
        if self.fewest_draws and variance < np.inf:
            draws = [*map(np.maximum, draws, self.fewest_draws, strict=True)]
        pairs = zip(self.simulated, draws, strict=True)
        parts = [direct.simulate(cell, link_values, own, stream) for cell, own in pairs]
        expected = [SubjectLikelihood((), [x])(link_values) for x in self.likelihood.surrogates]
        return Batch(link_values, parts, expected or [part.total for part in parts])

    def learn(
        self,
        batch: Batch,
        prior: Mixture,
        settings: Settings,
        rng: np.random.Generator,
        is_visited: bool = False,
    ) -> Knowledge:
        """With the surrogates fitted again, to this batch as well, for use under a normal prior.

        A batch that `is_visited` by the sampler counts in full, however unlikely under that prior.
        """
        if not batch.parts:
            return self
        # Of an old batch, only the surprises are kept, lest a false optimum come back.
        residuals = batch.check.residuals
        order = np.argsort(-np.abs(residuals - np.median(residuals)))
        expected = [x + np.inf if is_visited else x for x in batch.expected]
        triples = zip(self.simulated, batch.parts, expected, strict=True)
        new = [
            Examples.of(cell, batch.link_values, part, old)[order] for cell, part, old in triples
        ]
        examples = [*self.examples, new]
        if len(examples) > settings.batches:
            old = examples[-settings.batches - 1]
            examples[-settings.batches - 1] = [own[: settings.points_per_input // 2] for own in old]
        how = self._plausible(examples, prior), min(self.power, 1), self.detail, rng
        surrogates = [
            fit_surrogate(cell, own, prior.marginal(cell.weights[:-1]).log_density, *how)
            for cell, own in zip(self.simulated, zip(*examples, strict=True), strict=True)
        ]
        apart = sum(part.contrast_variance for part in batch.parts)
        whole = sum(part.trial_variance.sum() for part in batch.parts)
        return replace(
            self,
            likelihood=SubjectLikelihood(self.likelihood.cells, surrogates),
            examples=examples,
            difficulties=[part.difficulty for part in batch.parts],
            fewest_draws=[part.fewest_draws for part in batch.parts],
            steadiness=max(apart / (whole + 1e-12), _STEADIEST),
        )

    def _plausible(self, examples: Sequence[Sequence[Examples]], prior: Mixture) -> Array:
        """The points of the examples that are not far below the posterior, over all cells."""
        points, heights = [cells[0].link_values for cells in examples], []
        for at, cells in zip(points, examples, strict=True):
            total = self.likelihood.exact_part(at) + sum(own.total for own in cells)
            heights.append(min(self.power, 1) * total + prior.log_density(at))
        return np.vstack(points)[np.concatenate(heights) > typical(heights) - DEPTH]


def steps_of(layout: Layout) -> Steps:
    return {i: x.parameter.step for i, x in enumerate(layout.free_values) if x.parameter.step}


def remembered(
    cells: Sequence[Cell], key: object, learn: Callable[[], tuple[Knowledge, Arrays]]
) -> tuple[Knowledge, Arrays]:
    """`learn()`, which gives knowledge and any findings, or the same from the cache."""
    name, layout = tokenize(key, ensure_deterministic=True), cells[0].layout
    arrays = dict(cached(name, lambda: _to_arrays(*learn())))
    simulated = range(sum(not cell.exact for cell in cells))

    def take[T](kind: Callable[..., T], *place: object) -> T:
        return kind(*(arrays.pop(_name(f.name, *place)) for f in fields(kind)))  # type: ignore[arg-type]

    power, error, steadiness, detail, batches = arrays.pop("state").tolist()
    known = Knowledge(
        layout,
        SubjectLikelihood(cells, [take(Surrogate, cell) for cell in simulated]),
        [[take(Examples, cell, batch) for cell in simulated] for batch in range(int(batches))],
        [arrays.pop(_name("difficulty", cell)) for cell in simulated],
        [arrays.pop(_name("fewest", cell)) for cell in simulated],
        Population(arrays.pop("latent"), arrays.pop("log_density"), steps_of(layout)),
        take(Mixture, "peaks"),
        power,
        error,
        steadiness,
        int(detail),
        name,
    )
    return known, arrays


def _name(*parts: object) -> str:
    return "-".join(map(str, parts))


def _to_arrays(known: Knowledge, findings: Arrays) -> Arrays:
    arrays = findings | {"latent": known.wide.latent, "log_density": known.wide.log_density}
    arrays |= {_name(f.name, "peaks"): getattr(known.peaks, f.name) for f in fields(Mixture)}
    arrays["state"] = [
        known.power,
        known.error,
        known.steadiness,
        known.detail,
        len(known.examples),
    ]
    for cell, surrogate in enumerate(known.likelihood.surrogates):
        arrays[_name("difficulty", cell)] = known.difficulties[cell]
        arrays[_name("fewest", cell)] = known.fewest_draws[cell]
        arrays |= {_name(name, cell): x for name, x in vars(surrogate).items()}
        for batch, examples in enumerate(known.examples):
            arrays |= {_name(name, cell, batch): x for name, x in vars(examples[cell]).items()}
    return {name: np.asarray(x) for name, x in arrays.items()}

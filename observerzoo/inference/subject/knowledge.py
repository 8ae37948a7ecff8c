"""What simulation has shown of one subject's likelihood, and how that is cached."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from dask.base import tokenize

from observerzoo.arrays import Array
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.population import LogDensity, Population, Steps
from observerzoo.likelihood import direct
from observerzoo.likelihood.cache import Arrays, cached
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.check import Check
from observerzoo.likelihood.surrogate import Examples, SubjectLikelihood, Surrogate, fit_surrogate
from observerzoo.models.layout import Layout

_MOST_DETAIL = 3


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What has been learnt of one subject's likelihood.

    examples: [round][simulated cell]. difficulties: [simulated cell][trial], as last measured.
    wide: a population from (prior × likelihood ** `power`) ** WIDE.
    error: the typical error of the surrogate before the present one, in nats.
    detail: multiplies the points of a round and the surrogates' radial functions.
    key: names all that led to it, for the cache.
    """

    layout: Layout
    likelihood: SubjectLikelihood
    examples: Sequence[Sequence[Examples]]
    difficulties: Sequence[Array]
    wide: Population
    power: float
    error: float
    detail: int = 1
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
    ) -> Knowledge:
        """With the surrogates fitted again, to these simulations as well."""
        earlier: Sequence[Surrogate | None] = self.likelihood.surrogates or [None] * len(parts)
        triples = zip(self.simulated, parts, earlier, strict=True)
        batch = [Examples.of(cell, link_values, part, old) for cell, part, old in triples]
        # Of an old batch, only the surprises are kept, lest a false optimum come back.
        residuals = Check.of(self.likelihood.simulated_part(link_values), [parts]).residuals
        order = np.argsort(-np.abs(residuals - np.median(residuals)))
        examples = [*self.examples, [own[order] for own in batch]]
        if len(examples) > settings.batches:
            old = examples[-settings.batches - 1]
            examples[-settings.batches - 1] = [own[: settings.points_per_input // 2] for own in old]
        by_cell = zip(self.simulated, zip(*examples, strict=True), strict=True)
        how = min(self.power, 1), self.detail, rng
        surrogates = [fit_surrogate(cell, own, *how) for cell, own in by_cell]
        likelihood = SubjectLikelihood(self.likelihood.cells, surrogates)
        difficulties = [part.difficulty for part in parts]
        return replace(self, likelihood=likelihood, examples=examples, difficulties=difficulties)


def steps_of(layout: Layout) -> Steps:
    return {i: x.parameter.step for i, x in enumerate(layout.free_values) if x.parameter.step}


def remembered(
    cells: Sequence[Cell], key: object, learn: Callable[[], tuple[Knowledge, Arrays]]
) -> tuple[Knowledge, Arrays]:
    """`learn()`, which gives knowledge and any findings, or the same from the cache."""
    name, layout = tokenize(key, ensure_deterministic=True), cells[0].layout
    arrays = dict(cached(name, lambda: _to_arrays(*learn())))
    simulated = range(sum(not cell.exact for cell in cells))

    def take[T](kind: Callable[..., T], *place: int) -> T:
        return kind(*(arrays.pop(_name(f.name, *place)) for f in fields(kind)))  # type: ignore[arg-type]

    power, error, detail, batches = arrays.pop("state").tolist()
    known = Knowledge(
        layout,
        SubjectLikelihood(cells, [take(Surrogate, cell) for cell in simulated]),
        [[take(Examples, cell, batch) for cell in simulated] for batch in range(int(batches))],
        [arrays.pop(_name("difficulty", cell)) for cell in simulated],
        Population(arrays.pop("latent"), arrays.pop("log_density"), steps_of(layout)),
        power,
        error,
        int(detail),
        name,
    )
    return known, arrays


def _name(*parts: object) -> str:
    return "-".join(map(str, parts))


def _to_arrays(known: Knowledge, findings: Arrays) -> Arrays:
    arrays = findings | {"latent": known.wide.latent, "log_density": known.wide.log_density}
    arrays["state"] = [known.power, known.error, known.detail, len(known.examples)]
    for cell, surrogate in enumerate(known.likelihood.surrogates):
        arrays[_name("difficulty", cell)] = known.difficulties[cell]
        arrays |= {_name(name, cell): x for name, x in vars(surrogate).items()}
        for batch, examples in enumerate(known.examples):
            arrays |= {_name(name, cell, batch): x for name, x in vars(examples[cell]).items()}
    return {name: np.asarray(x) for name, x in arrays.items()}

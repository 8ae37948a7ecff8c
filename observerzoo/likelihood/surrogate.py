"""A cell's surrogate: a smooth log-likelihood, regressed on simulations at scattered points.

Each trial's probability p of its response is written as an angle, arcsin √(p / ceiling), in which
simulation's noise is even. The trials' angles move in few directions, and how far they move in each
is a smooth function of the inputs:

    angle[trial] = mean[trial] + Σ_k loading[k, trial] · component_k(inputs)
    log-likelihood = Σ_trial log(lapse · guess + (1 − lapse) · ceiling · sin² angle) + remainder

The components and the remainder are linear in features of the inputs, plus multiquadric radial
functions. So the sharp peak of a likelihood, and the lapse, are computed and not fitted. Beyond
the points that were simulated, the log-likelihood falls away; `check` notices if that matters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from observerzoo.arrays import Array, Integers, Singles
from observerzoo.likelihood import evaluation
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.direct import Simulated, inputs_of, mix_in_lapse
from observerzoo.likelihood.regression import Basis, leading_directions
from observerzoo.parallel.bulky import Bulky

_CENTRES_PER_INPUT = 40
_DEPTH = 25
"""Nats below a typical point, past which a likelihood only has to be known to be low."""


@dataclass(frozen=True, eq=False)
class Examples:
    """What a surrogate learns from: one batch of points, simulated in one cell."""

    link_values: Array  # [point, value]
    angles: NDArray[np.float16]  # [point, trial]
    total: Array  # [point]
    variance: Array  # [point], of `total`
    expected: Array  # [point], by the surrogate of the time

    @classmethod
    def of(
        cls, cell: Cell, link_values: Array, simulated: Simulated, earlier: Surrogate | None
    ) -> Examples:
        share = (simulated.probability / np.float32(_ceiling(cell))).clip(0, 1)
        own = (simulated.noise**2).sum(1, dtype=float) + 1e-9
        variance = np.maximum(own, np.median(own)) * np.mean(simulated.total_noise**2) / own.mean()
        angles = np.arcsin(np.sqrt(share)).astype(np.float16)
        total = simulated.total
        expected = SubjectLikelihood([cell], [earlier])(link_values) if earlier else total
        return cls(link_values, angles, total, variance, expected)

    def __getitem__(self, points: Integers | slice) -> Examples:
        return Examples(*(field[points] for field in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Surrogate(Bulky):
    """The numbers that `evaluation` reads. `sizes` are those that follow a cell's offsets."""

    sizes: Integers
    reals: Array
    singles: Singles

    @property
    def nbytes(self) -> int:
        return self.reals.nbytes + self.singles.nbytes


def pack(subjects: Sequence[Sequence[Surrogate]]) -> tuple[Integers, Array, Singles]:
    """Each subject's surrogates, as the three arrays of `evaluation`."""
    sizes, reals, singles = [], 0, 0
    for subject, own in enumerate(subjects):
        for surrogate in own:
            sizes.append((subject, reals, singles, *surrogate.sizes))
            reals, singles = reals + len(surrogate.reals), singles + len(surrogate.singles)
    every = [surrogate for own in subjects for surrogate in own]
    return (
        np.array(sizes, np.int64).reshape(-1, 8),
        np.concatenate([np.empty(0), *(surrogate.reals for surrogate in every)]),
        np.concatenate([np.empty(0, np.float32), *(surrogate.singles for surrogate in every)]),
    )


@dataclass(frozen=True, eq=False)
class SubjectLikelihood:
    """A subject's log-likelihood: surrogates for the cells that are simulated, and closed forms."""

    cells: Sequence[Cell]
    surrogates: Sequence[Surrogate]

    @cached_property
    def _packed(self) -> tuple[Integers, Array, Singles]:
        return pack([self.surrogates])

    def simulated_part(self, link_values: Array) -> Array:
        points = np.ascontiguousarray(link_values[:, None])
        return evaluation.evaluate(points, np.ones((len(points), 1), bool), *self._packed, False)[
            0
        ][:, 0]

    def __call__(self, link_values: Array) -> Array:
        """At link-scale values [point, value]."""
        exact = sum(cell.exact_total(link_values) for cell in self.cells if cell.exact)
        return self.simulated_part(link_values) + exact


def fit_surrogate(
    cell: Cell, batches: Sequence[Examples], power: float, detail: int, rng: np.random.Generator
) -> Surrogate:
    """For use where the last batch lies, with the likelihood raised to `power`.

    `detail` multiplies the number of radial functions.
    """
    link_values, angles, total, weights = _weighed(batches, power)
    inputs, lapse = inputs_of(cell, link_values)
    share, ceiling, n_inputs = weights**2 / (weights**2).sum(), _ceiling(cell), inputs.shape[1]

    mean = share.astype(np.float32) @ angles
    # Rare responses count for more, as their logarithms are more sensitive to the angle.
    typical = share @ lapse + ceiling * np.sin(mean) ** 2 / cell.guess
    scale = ((typical + 0.02) ** -0.5).astype(np.float32)
    scores = (angles - mean) * scale
    weighted = scores * np.sqrt(share[:, None], dtype=np.float32)
    directions = leading_directions(weighted, min(2 * n_inputs + 2, *scores.shape), rng)
    components, loadings = (scores @ directions).astype(float), directions.T / scale

    recipes = _recipes(cell)
    features = evaluation.features(recipes, np.ascontiguousarray(inputs))
    basis = Basis.learn(features, components, weights, _CENTRES_PER_INPUT * n_inputs * detail)
    coefficients = basis.ridge.fit(components)[0]
    smooth = (basis.columns @ coefficients).astype(np.float32) @ loadings + mean
    probability = np.float32(ceiling) * np.sin(smooth.clip(0, np.pi / 2)) ** 2
    fitted = np.log(mix_in_lapse(probability, lapse, cell.guess)).sum(1, dtype=float)
    floor = _typical(batches) - _DEPTH / power
    missing = np.maximum(total, floor) - np.maximum(fitted, floor)
    remainder, level, lapse_slope, limit = _remainder(basis, missing, lapse, share)

    # The evaluation does not centre the features.
    coefficients = np.hstack([coefficients, remainder]).T
    coefficients[:, -1] -= coefficients[:, len(basis.centres) : -1] @ basis.centre
    reach, radius = _reach(inputs, weights / weights.sum())
    reals = [
        np.array([ceiling, radius, level, lapse_slope, limit]),
        np.column_stack([cell.weights, cell.offset.clip(-700)]),
        recipes,
        reach,
        np.column_stack([basis.metric, -basis.metric @ basis.centre]),
        basis.centres.T,
        coefficients,
    ]
    singles = np.vstack([loadings, mean, cell.guess, np.ones_like(mean)]).astype(np.float32).ravel()
    sizes = np.array([n_inputs, len(recipes), len(basis.centres), len(loadings), len(mean)])
    return Surrogate(sizes, np.concatenate([part.ravel() for part in reals]), singles)


def _typical(batches: Sequence[Examples]) -> float:
    """The log-likelihood where the posterior now lies. The last batch may be of its far tails."""
    return max(float(np.median(batch.total)) for batch in batches[-2:])


def _weighed(batches: Sequence[Examples], power: float) -> tuple[Array, Singles, Array, Array]:
    """The points that are worth learning from, with their angles, totals and weights."""
    link_values, angles, total, variance, expected = (
        np.concatenate([getattr(batch, name) for batch in batches])
        for name in ("link_values", "angles", "total", "variance", "expected")
    )
    # An error matters in proportion to the power, and less at points far below the best.
    # A false peak matters however low it really is, or it would come back.
    height = np.maximum(total, expected - _DEPTH / 3 / power)
    drop = (power * (_typical(batches) - height) - 2).clip(0)
    weights = 1 / np.sqrt(variance + (0.1**2 + (0.15 * drop) ** 2) / power**2)
    kept = drop < 60
    return link_values[kept], angles[kept].astype(np.float32), total[kept], weights[kept]


def _remainder(
    basis: Basis, missing: Array, lapse: Array, share: Array
) -> tuple[Array, float, float, float]:
    """What the trials' sum misses: coefficients, level, slope by the lapse, and a soft limit."""
    level, log_lapse = share @ missing, np.log(lapse + evaluation.SMALL_LAPSE)
    both = np.column_stack([missing - level, log_lapse - share @ log_lapse])
    left = both[:, 0] - basis.columns @ basis.ridge.fit(both[:, :1])[0][:, 0]
    slope = share @ (left * both[:, 1]) / (share @ both[:, 1] ** 2 + 1e-3)
    coefficients = basis.ridge.fit(both @ [[1], [-slope]])[0]
    coefficients[-1] -= slope * (share @ log_lapse)
    return coefficients, float(level), float(slope), 1 + 6 * np.sqrt(share @ both[:, 0] ** 2)


def _ceiling(cell: Cell) -> float:
    """Far above any density, so that its angle is as good as its square root."""
    return 1e4 * float(cell.guess.max()) if cell.is_density else 1.0


def _recipes(cell: Cell) -> Array:
    """Each input on its link scale; in natural units, where plateaus end; and across any step."""
    recipes = [(i, evaluation.IDENTITY, 0.0, 1.0) for i in range(len(cell.inputs))]
    for i, parameter in enumerate(cell.inputs):
        if parameter.step:
            recipes.append((i, evaluation.STEP, *parameter.step))
        elif parameter.link != "identity":
            kind = evaluation.LOGISTIC if parameter.link == "logit" else evaluation.EXPONENTIAL
            recipes.append((i, kind, 0.0, 1.0))
    return np.array(recipes, float).reshape(-1, 4)


def _reach(inputs: Array, share: Array) -> tuple[Array, float]:
    """An affine map to where the points are round, and the radius that holds them there."""
    mean = share @ inputs
    covariance = (inputs - mean).T * share @ (inputs - mean) + 1e-6 * np.eye(len(mean))
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    radius = np.linalg.norm((inputs - mean) @ whiten.T, axis=1).max()
    return np.column_stack([whiten, -whiten @ mean]), float(radius)

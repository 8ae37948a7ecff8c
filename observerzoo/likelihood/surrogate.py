"""A cell's surrogate: a smooth log-likelihood, regressed on simulations at scattered points.

Each trial's probability p of its response is written as an angle, arcsin √(p / ceiling), in which
simulation's noise is even. The trials' angles move in few directions, and how far they move in each
is a smooth function of the inputs:

    angle[trial] = mean[trial] + Σ_k loading[k, trial] · component_k(inputs)
    log-likelihood = Σ_trial log(lapse · guess + (1 − lapse) · ceiling · sin² angle) + remainder

The components and the remainder are linear in features of the inputs, plus multiquadric radial
functions. So the sharp peak of a likelihood, and the lapse, are computed and not fitted. Where they
cannot follow a cliff, it becomes a feature. The sum is taken over a few weighted trials that stand
for all. Beyond the plausible points that were simulated, and beyond the components that were seen,
the log-likelihood falls away; `check` notices if that matters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from observerzoo.arrays import Array, Integers, Singles
from observerzoo.likelihood import evaluation
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.cliffs import across, find_cliff
from observerzoo.likelihood.direct import inputs_of, mix_in_lapse
from observerzoo.likelihood.examples import DEPTH, Examples, ceiling_of, typical, weighed
from observerzoo.likelihood.regression import Regression, leading_directions
from observerzoo.likelihood.representatives import representatives
from observerzoo.parallel.bulky import Bulky

_CENTRES_PER_INPUT, _MOST_CENTRES = 40, 240
_NEGLIGIBLE = 0.07
"""Nats of error in a cell, from smoothing its components, that need no finer detail."""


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
        np.array(sizes, np.int64).reshape(-1, 9),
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
        wanted = np.ones((len(points), 1), bool)
        return evaluation.evaluate(points, wanted, *self._packed, False)[0][:, 0]

    def exact_part(self, link_values: Array) -> Array:
        parts = (cell.exact_total(link_values) for cell in self.cells if cell.exact)
        return sum(parts, np.zeros(len(link_values)))

    def __call__(self, link_values: Array) -> Array:
        """At link-scale values [point, value]."""
        return self.simulated_part(link_values) + self.exact_part(link_values)


def fit_surrogate(
    cell: Cell,
    batches: Sequence[Examples],
    log_prior: Callable[[Array], Array],
    plausible: Array,
    power: float,
    detail: int,
    rng: np.random.Generator,
) -> Surrogate:
    """For use under `log_prior`, of the cell's inputs, with the likelihood raised to `power`.

    It reaches as far as the `plausible` points [point, value]. It may take `detail` steps, each
    of which adds radial functions and looks for a cliff.
    """
    examples, errors = weighed(cell, batches, log_prior, power)
    (inputs, lapse), angles = inputs_of(cell, examples.link_values), examples.angles.astype("f4")
    share, ceiling, n_inputs = errors.share, ceiling_of(cell), inputs.shape[1]

    mean = share.astype(np.float32) @ angles
    # Rare responses count for more, as their logarithms are more sensitive to the angle.
    usual = share @ lapse + ceiling * np.sin(mean) ** 2 / cell.guess
    scale = ((usual + 0.02) ** -0.5).astype(np.float32)
    scores = (angles - mean) * scale
    count = min(3 * n_inputs // 2 + 2, *scores.shape)
    directions = leading_directions(errors.whiten.astype(np.float32) @ scores, count, rng)
    components, loadings = (scores @ directions).astype(float), directions.T / scale

    def by_trial(components: Array) -> Singles:
        angles = (components.astype(np.float32) @ loadings + mean).clip(0, np.float32(np.pi / 2))
        return np.log(mix_in_lapse(np.float32(ceiling) * np.sin(angles) ** 2, lapse, cell.guess))

    floor, recipes = typical([batch.total for batch in batches]) - DEPTH / power, _recipes(cell)
    features = evaluation.features(recipes, np.ascontiguousarray(inputs))
    centres = min(_CENTRES_PER_INPUT * n_inputs, _MOST_CENTRES)
    regression, cliffs = _smoothed(
        Regression.learn(features, components, errors, centres),
        lambda x: power * np.maximum(by_trial(x).sum(1, dtype=float), floor),
        detail,
        rng,
    )
    smooth = regression.fitted
    logs = by_trial(smooth)
    chosen, counts, tilt = representatives(logs, smooth, share, _NEGLIGIBLE / 3 / power, rng)
    fitted = logs[:, chosen] @ counts + smooth @ tilt[:-1] + tilt[-1]
    missing = np.maximum(examples.total, floor) - np.maximum(fitted, floor)
    remainder, level, lapse_slope, limit = _remainder(regression, missing, lapse)

    # The evaluation does not centre the features.
    coefficients, centre = np.hstack([regression.coefficients, remainder]).T, regression.centre
    coefficients[:, -1] -= coefficients[:, len(regression.centres) : -1] @ centre
    reach, radius = _reach(inputs_of(cell, plausible)[0])
    reals = [
        np.array(
            [
                ceiling,
                radius,
                np.linalg.norm(smooth, axis=1).max(),
                level + tilt[-1],
                lapse_slope,
                limit,
            ]
        ),
        np.column_stack([cell.weights, cell.offset.clip(-700)]),
        recipes,
        np.array(cliffs),
        tilt[:-1],
        reach,
        np.column_stack([regression.metric, -regression.metric @ centre]),
        regression.centres.T,
        coefficients,
    ]
    singles = np.vstack([np.vstack([loadings, mean, cell.guess])[:, chosen], counts], dtype="f4")
    sizes = [n_inputs, len(recipes), len(cliffs), len(regression.centres), count, len(chosen)]
    return Surrogate(np.array(sizes), np.concatenate([x.ravel() for x in reals]), singles.ravel())


def _smoothed(
    regression: Regression, total: Callable[[Array], Array], detail: int, rng: np.random.Generator
) -> tuple[Regression, list[Array]]:
    """Finer, and with cliffs, while smoothing the components changes the `total` that they give."""
    features, cliffs, count = regression.features, list[Array](), len(regression.centres)
    unsmoothed = total(regression.targets) if detail else 0
    for step in range(1, detail + 1):
        harm = regression.ridge.errors.share * (total(regression.fitted) - unsmoothed) ** 2
        if harm.sum() < _NEGLIGIBLE**2:
            break
        cliffs.append(find_cliff(features, regression, harm, rng))
        regression = regression.with_feature(
            across(cliffs[-1], features), count + count * step // 2
        )
    return regression, cliffs


def _remainder(
    regression: Regression, missing: Array, lapse: Array
) -> tuple[Array, float, float, float]:
    """What the trials' sum misses: coefficients, level, slope by the lapse, and a soft limit."""
    ridge, share = regression.ridge, regression.ridge.errors.share
    level, log_lapse = share @ missing, np.log(lapse + evaluation.SMALL_LAPSE)
    both = np.column_stack([missing - level, log_lapse - share @ log_lapse])
    left = both[:, 0] - regression.columns @ ridge.fit(both[:, :1])[0][:, 0]
    left, along = ridge.errors.whiten @ left, ridge.errors.whiten @ both[:, 1]
    slope = left @ along / (along @ along + 1e-3 * (ridge.errors.weights**2).sum())
    coefficients = ridge.fit(both @ [[1], [-slope]])[0]
    coefficients[-1] -= slope * (share @ log_lapse)
    return coefficients, float(level), float(slope), 1 + 6 * np.sqrt(share @ both[:, 0] ** 2)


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


def _reach(inputs: Array) -> tuple[Array, float]:
    """An affine map to where the points are round, and the radius that holds them there."""
    mean = inputs.mean(0)
    covariance = (inputs - mean).T @ (inputs - mean) / len(inputs) + 1e-6 * np.eye(len(mean))
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    radius = np.linalg.norm((inputs - mean) @ whiten.T, axis=1).max()
    return np.column_stack([whiten, -whiten @ mean]), float(radius)

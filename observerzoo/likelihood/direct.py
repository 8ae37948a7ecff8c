"""Log-likelihoods by direct simulation, and their Monte Carlo errors.

Every trial is simulated twice, with independent draws. The difference between the two halves
measures the noise, and so the bias that noise gives a logarithm, for any kind of response.

A posterior rests on differences of log-likelihoods, which are far less noisy between points that
share their draws. So points are simulated in small groups that do, and compared within them.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from observerzoo.arrays import Array, Integers, Singles
from observerzoo.likelihood.cells import Cell

GROUP = 4
"""Points in a row that share draws. With more, too few sets of draws would be averaged."""
LEAST_DRAWS = 64
MOST_DRAWS = 1 << 16
"""For one half of one trial at one point."""
_LEAST_AT_A_POINT = 1 << 15
"""Over all trials. So many cost little, and with few trials a rare response needs them."""
_HITS = 4
LEAST_LAPSE = 1e-6
"""Keeps the logarithm finite where no draw gave the response."""


@dataclass(frozen=True, eq=False)
class Simulated:
    """A cell's trials at several points.

    probability: of each response given, or its density, before the lapse; [point, trial].
    with_lapse: the same, with the lapse mixed in.
    noise: half the difference between the halves, over `with_lapse`. Its variance is that of the
        log of `with_lapse`.
    draws: for each half, by trial. guess: the probability or density under a lapse, by trial.
    """

    probability: Singles
    with_lapse: Singles
    noise: Singles
    draws: Integers
    guess: Array

    @property
    def total(self) -> Array:
        """The log-likelihood at each point, less the bias that noise gives it."""
        return (np.log(self.with_lapse) + self.noise**2 / 2).sum(1, dtype=float)

    @property
    def total_noise(self) -> Array:
        """At each point, one sample of an error such as `total` has."""
        return self.noise.sum(1, dtype=float)

    @property
    def trial_variance(self) -> Array:
        """Of each trial's log-likelihood, as a mean over the points."""
        return (self.noise**2).mean(0, dtype=float)

    @property
    def contrast_variance(self) -> float:
        """That part of the variance of `total` which is not common to a group."""
        return float(np.mean(contrasts(self.total_noise) ** 2))

    @property
    def difficulty(self) -> Array:
        """`trial_variance`, as it would be with one draw in each half."""
        return self.trial_variance * self.draws

    @property
    def fewest_draws(self) -> Integers:
        """By trial, for a rare response to show at most points, unless the lapse outweighs it.

        If no draw gives it, the error is large, and the halves show none.
        """
        # Relative to a guess between two, so that a density counts as a probability does.
        seen, lapse = (x / (2 * self.guess) for x in (self.probability, self.with_lapse))
        lapse, rate = lapse - seen, np.where(seen > 0, seen, seen.any(0) / (4 * self.draws))
        wanted = (rate > 2 * lapse) / (rate + 1e-30)
        draws = (_HITS * np.quantile(wanted, 0.75, axis=0)).clip(1, MOST_DRAWS / 8)
        return 2 ** np.round(np.log2(draws)).astype(np.int64)


def groups(count: int) -> Integers:
    return np.arange(count) // GROUP


def contrasts(values: Array) -> Array:
    """Values [point] less their group's mean, scaled so that independent ones keep their SD."""
    group = groups(len(values))
    size = np.bincount(group)[group]
    return (values - np.bincount(group, values)[group] / size) * np.sqrt(size / (size - 1).clip(1))


def inputs_of(cell: Cell, link_values: Array) -> tuple[Array, Array]:
    """A cell's link-scale inputs [point, input] and its lapse [point]."""
    mapped = link_values @ cell.weights.T + cell.offset
    return mapped[:, :-1], LEAST_LAPSE + (1 - LEAST_LAPSE) * expit(mapped[:, -1])


def mix_in_lapse(probability: Singles, lapse: Array, guess: Array) -> Singles:
    share = lapse.astype(np.float32)[:, None]
    return share * guess.astype(np.float32) + (1 - share) * probability


def simulate(
    cell: Cell, link_values: Array, draws: Integers, stream: Hashable, common: int = GROUP
) -> Simulated:
    """At a subject's link-scale values [point, value], with `draws` [trial] in each half.

    They are `common` to that many points in a row.
    """
    inputs, lapse = inputs_of(cell, link_values)
    first, second = (
        cell.simulate(inputs, draws, (stream, half), common).astype(np.float32) for half in (0, 1)
    )
    probability = (first + second) / 2
    with_lapse = mix_in_lapse(probability, lapse, cell.guess)
    noise = (first - second) * ((1 - lapse[:, None]) / 2).astype(np.float32) / with_lapse
    return Simulated(probability, with_lapse, noise, draws, cell.guess)


def allocate(difficulties: Sequence[Array], variance: float) -> list[Integers]:
    """By cell, the fewest draws for each trial that bring a total's variance down to this.

    They go as the square root of each trial's difficulty, in powers of two, as Sobol points like.
    """
    roots = [np.sqrt(difficulty) for difficulty in difficulties]
    scale = sum(root.sum() for root in roots) / variance
    least = max(LEAST_DRAWS, _LEAST_AT_A_POINT / (sum(map(len, roots)) or 1))
    wanted = [(scale * root).clip(least, MOST_DRAWS) for root in roots]
    return [2 ** np.round(np.log2(draws)).astype(np.int64) for draws in wanted]


def first_draws(cell: Cell, draws: int = LEAST_DRAWS) -> Integers:
    return np.full(len(cell.rows), draws)


def total(cells: Sequence[Cell], link_values: Array, draws: int, stream: Hashable) -> Array:
    """A subject's log-likelihood at nearby points, whose common draws steady the differences."""
    parts = [
        cell.exact_total(link_values)
        if cell.exact
        else simulate(cell, link_values, first_draws(cell, draws), stream, len(link_values)).total
        for cell in cells
    ]
    return np.sum(parts, axis=0)


def log_likelihood(
    cells: Sequence[Cell], link_values: Array, error: float, stream: Hashable, replicates: int = 16
) -> tuple[float, float]:
    """A subject's log-likelihood at one point, and its standard error, which is below `error`."""
    exact = sum(float(cell.exact_total(link_values[None])[0]) for cell in cells if cell.exact)
    if not (cells := [cell for cell in cells if not cell.exact]):
        return exact, 0.0
    points = np.tile(link_values, (replicates, 1))
    parts = [simulate(cell, points, first_draws(cell, 512), (stream, "trial"), 1) for cell in cells]
    draws = allocate([part.difficulty for part in parts], replicates * error**2 / 2)
    made: list[Singles] = []
    while True:
        pairs = zip(cells, draws, strict=True)
        parts = [simulate(cell, points, own, (stream, len(made)), 1) for cell, own in pairs]
        made.append(np.hstack([part.with_lapse for part in parts]))
        p = np.vstack(made).astype(float)
        mean = p.mean(0)
        standard_error = float((p / mean).sum(1).std(ddof=1) / np.sqrt(len(p)))
        if standard_error <= error:
            bias = p.var(0, ddof=1) / len(p) / (2 * mean**2)
            return exact + float((np.log(mean) + bias).sum()), standard_error


def by_trial(cell: Cell, link_values: Array, draws: int, stream: Hashable) -> Array:
    """Each trial's log-likelihood, as [point, trial]."""
    if cell.exact:
        return cell.exact_pointwise(link_values)
    simulated = simulate(cell, link_values, first_draws(cell, draws), stream, 1)
    return np.log(simulated.with_lapse, dtype=float)

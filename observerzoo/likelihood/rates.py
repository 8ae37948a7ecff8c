"""An observer's rates of hits and false alarms, over all the trials that a design can make."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import qmc

from observerzoo.errors import InputError
from observerzoo.experiment.design import require_count
from observerzoo.likelihood.draws import (
    PRECISION_LEVELS,
    generator,
    precision_quantiles,
    quantile_row,
)
from observerzoo.likelihood.eager import decisions
from observerzoo.models.observer import Observer

type Array = NDArray[np.float64]
type Point = Mapping[str, Any]
"""A number for each of an observer's parameters, and for each fact of the design."""

REPLICATES = 16
"""Independently scrambled Sobol sets. Their scatter is the Monte Carlo error."""

MAX_DRAWS = 1 << 24

_CHUNK = 1 << 17


def rates(observer: Observer, points: Sequence[Point], draws: int, seed: Any) -> Array:
    """P(say present) as [point, replicate, (absent, present)]; an exact rule has one replicate.

    `draws`, a power of 2, is the number of displays of each kind. Points with the same set size
    share their random numbers, so differences between them are more exact than their values.
    """
    lapse = np.array([point["lapse"] for point in points])[:, None, None]
    if observer.rule.exact:
        return lapse / 2 + (1 - lapse) * _closed_form(observer, points)
    each, said = draws // REPLICATES, np.zeros((len(points), REPLICATES, 2))
    for size in {int(point["set_size"]) for point in points}:
        for replicates, random in _batches(size, observer.precision, each, seed):
            for i in (i for i, point in enumerate(points) if point["set_size"] == size):
                answers = Sample.of(observer, points[i], random).answers(observer, points[i])
                counts = answers.reshape(2, len(replicates), -1).sum(2)
                said[i, replicates] += counts.T / each
    return lapse / 2 + (1 - lapse) * said


def _closed_form(observer: Observer, points: Sequence[Point]) -> Array:
    names, function = set(observer.rule.arguments) - {"target_present"}, observer.rule.function
    given = {name: np.array([[point[name]] for point in points], float) for name in names}
    if "target_present" in observer.rule.arguments:
        given["target_present"] = np.array([0.0, 1.0])
    elif "intensity" in given:  # Without a target, there is no flash.
        given["intensity"] = given["intensity"] * [0, 1]
    assert function is not None
    return function(**given)[:, None]


@dataclass(frozen=True, eq=False)
class Random:
    """The random numbers of displays, as [display] or [item, display].

    Items are in an order of their own in each display; the targets are those of lowest `rank`.
    """

    shared: Any
    own: Any
    shared_error: Any
    own_error: Any
    epsilon: Any
    level: Any
    rank: Any

    @classmethod
    def of(cls, uniform: Array, size: int, rng: np.random.Generator) -> "Random":
        """From points [display, dimension], whose first and most even dimensions matter most."""
        rank = rng.permuted(np.tile(np.arange(size)[:, None], len(uniform)), axis=0)
        normal = ndtri(uniform.T[: 2 * size + 3].clip(1e-10, 1 - 1e-10)).astype(np.float32)
        level: Any = (uniform.T[2 * size + 3 :] * PRECISION_LEVELS).astype(np.intp)
        own, error = (np.take_along_axis(normal[2 + i : -1 : 2], rank, 0) for i in (0, 1))
        level = np.take_along_axis(level, rank, 0) if len(level) else None
        return cls(normal[0], own, normal[1], error, normal[-1], level, rank.astype(np.int8))


def _dimensions(size: int, precision: str) -> int:
    return 2 * size + 3 + size * (precision != "equal")


def _batches(size: int, precision: str, each: int, seed: Any) -> Iterator[tuple[range, Random]]:
    """Whole small replicates together, or parts of a large one, which bounds the memory."""
    rng, together = (
        generator("performance", size, seed),
        int(np.clip(_CHUNK // each, 1, REPLICATES)),
    )
    for first in range(0, REPLICATES, together):
        engines = [qmc.Sobol(_dimensions(size, precision), rng=rng) for _ in range(together)]
        for _ in range(max(each // _CHUNK, 1)):
            uniform = np.vstack([engine.random(min(each, _CHUNK)) for engine in engines])
            yield range(first, first + together), Random.of(uniform, size, rng)


@dataclass(frozen=True, eq=False)
class Sample:
    """Displays [item, display] whose first half is "absent" and whose second is "present"."""

    x: Any
    precision: Any
    epsilon: Any

    @classmethod
    def of(cls, observer: Observer, point: Point, random: Random) -> "Sample":
        stimuli = _mixed(random.own, random.shared, point["rho"], point["sigma_s"])
        if observer.rule.task == "mean_orientation":
            present = stimuli * np.sign(stimuli.sum(0))
            absent = -present
        else:
            absent = stimuli + float(point["distractor_mean"])
            present = absent * (random.rank >= point["n_targets"])
        power = point["set_size_power"]
        precision: Any = float(point["mean_precision"] * point["set_size"] ** power)
        if random.level is not None and point["precision_scale"]:
            ratio = point["precision_scale"] / precision
            precision = precision * _relative_precisions(observer.precision, ratio)[random.level]
        correlation = point.get("noise_correlation", 0)
        error = _mixed(random.own_error, random.shared_error, correlation) / precision**0.5
        precision = np.tile(precision, 2) if np.ndim(precision) else precision
        return cls(np.hstack([absent + error, present + error]), precision, random.epsilon)

    def answers(self, observer: Observer, point: Point) -> NDArray[np.bool_]:
        noise = float(point["decision_noise"])
        margin = margins(observer, point, self.x, self.precision)
        return margin > (noise * np.tile(self.epsilon, 2) if noise else 0)


def sample(observer: Observer, point: Point, count: int, seed: int) -> Sample:
    """That many independent displays of each kind, to look at."""
    rng, size = generator("sample", seed), int(point["set_size"])
    uniform = rng.random((count, _dimensions(size, observer.precision)))
    return Sample.of(observer, point, Random.of(uniform, size, rng))


def margins(observer: Observer, point: Point, x: Any, precision: Any) -> Any:
    """How far the decision variable lies on the side of "present", for `x` as [item, display]."""
    shift = observer.rule.criterion.offset(point[observer.rule.criterion.name])
    known = {**point, "n_targets": int(point["n_targets"])}
    return decisions(observer.rule, x, precision, known) + float(shift)


def _mixed(own: Any, shared: Any, correlation: float, sd: float = 1.0) -> Any:
    return float(sd * (1 - correlation) ** 0.5) * own + float(sd * correlation**0.5) * shared


def _relative_precisions(distribution: str, ratio: float) -> NDArray[np.float32]:
    """J / J̄ at evenly spaced probabilities, between two rows of the table that likelihoods use."""
    table, row = precision_quantiles(distribution), float(quantile_row(ratio))
    below = min(int(row), len(table) - 2)
    return table[below] + (row - below) * (table[below + 1] - table[below])


def rounded_draws(draws: int) -> int:
    require_count("draws", draws)
    if draws > MAX_DRAWS:
        raise InputError(f"draws is {draws:,}; the limit is {MAX_DRAWS:,}.")
    return max(1 << (int(draws) - 1).bit_length(), 16 * REPLICATES)

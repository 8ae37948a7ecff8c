"""An observer's rates of hits and false alarms, over all the trials that a design can make."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.compiler import compile_function
from observerzoo.compiler.sobol import generator
from observerzoo.errors import InputError
from observerzoo.experiment.design import require_count
from observerzoo.models.noise import RELATIVE_PRECISIONS, as_simulator, measure
from observerzoo.models.observer import Observer
from observerzoo.models.records import is_built_in
from observerzoo.models.rule import Rule
from observerzoo.models.simulator import Simulator, require_function

type Array = NDArray[np.float64]
type Point = Mapping[str, Any]
"""A number for each of an observer's parameters, and for each fact of the design."""

REPLICATES = 16
"""Independent runs. Their scatter is the Monte Carlo error."""

MAX_DRAWS = 1 << 24

_DISPLAY = ("sigma_s", "rho", "distractor_mean")


def rates(observer: Observer, points: Sequence[Point], draws: int, seed: Any) -> Array:
    """P(say present) as [point, replicate, (absent, present)]; an exact rule has one replicate.

    `draws`, a power of 2, is the number of displays of each kind. Points with the same set size
    share their random numbers, so differences between them are more exact than their values.
    """
    lapse, rule = np.array([point["lapse"] for point in points])[:, None, None], observer.rule
    if isinstance(rule, Simulator):
        return lapse / 2 + (1 - lapse) * _closed_form(rule, points)
    said, kinds = np.zeros((len(points), REPLICATES, 2)), [_kind(point) for point in points]
    for kind in dict.fromkeys(kinds):
        own = [i for i, other in enumerate(kinds) if other == kind]
        said[own] = _simulated(observer, [points[i] for i in own], draws // REPLICATES, seed)
    return lapse / 2 + (1 - lapse) * said


def _kind(point: Point) -> tuple[int, int]:
    return int(point["set_size"]), int(point["n_targets"])


def _closed_form(simulator: Simulator, points: Sequence[Point]) -> Array:
    def trial(function: Any, /, random: Any, target_present: Any, **given: Any) -> Any:
        if "intensity" in given:  # Without a target, there is no flash.
            return function(**given | {"intensity": given["intensity"] * target_present})[1]
        return function(target_present=target_present, **given)[1]

    names = [name for name in simulator.arguments if name != "target_present"]
    given = {name: np.array([point[name] for point in points], float) for name in names}
    columns = {"target_present": [0.0, 1.0]}
    program = compile_function(partial(trial, simulator.function), columns, given, verify=False)
    return program.evaluate({name: x[:, None] for name, x in given.items()})[:, None, :, 0]


def _stimuli(task: str, random: Any, is_target: Any, given: Mapping[str, Any]) -> Any:
    """A display with targets in these places; in judging a mean, any target makes it positive."""
    rho, shared = given["rho"], random.standard_normal()
    own = random.standard_normal(len(is_target))
    s = given["sigma_s"] * (np.sqrt(rho) * shared + np.sqrt(1 - rho) * own)
    if task == "mean_orientation":
        return s * (np.sign(s.sum()) * (2 * is_target.max() - 1))
    return (s + given["distractor_mean"]) * (1 - is_target)


def _trial(
    function: Callable[..., Any], task: str, /, random: Any, is_target: Any, **given: Any
) -> Any:
    return function(random=random, s=_stimuli(task, random, is_target, given), **given)


def _simulated(observer: Observer, points: Sequence[Point], each: int, seed: Any) -> Array:
    """For points with one set size and one number of targets."""
    rule, (size, targets) = observer.rule, _kind(points[0])
    assert isinstance(rule, Rule)
    parameters = tuple(observer.parameters.values())
    simulator = as_simulator(rule, observer.precision, parameters, points[0]["rho_values"])
    names = {*simulator.arguments, *_DISPLAY} - {"random", "s", "n_targets"}
    given = {name: np.array([point[name] for point in points], float) for name in sorted(names)}
    # A rule may favour some places, so each replicate has a set of places in every rotation.
    rng, rows = generator(("performance", size, seed)), []
    for _ in range(REPLICATES):
        places = rng.permutation(size) < targets
        rows += [np.zeros(size), *(np.roll(places, shift) for shift in range(size))]
    function = partial(_trial, require_function(rule.name, simulator.function), rule.task)
    program = compile_function(
        function,
        {"is_target": rows},
        given,
        {"n_targets": targets},
        rule.name,
        not is_built_in(rule),
    )
    draws, said = [each, *[each / size] * size], np.zeros((len(points), REPLICATES, 2))
    for replicate, own in enumerate(np.split(np.arange(len(rows)), REPLICATES)):
        stream = ("performance", size, seed, replicate)
        means = program.take(own).mean(given, draws, stream, common=len(points))[..., 0]
        said[:, replicate] = np.column_stack([means[:, 0], means[:, 1:].mean(1)])
    return said


def measurements(observer: Observer, point: Point, count: int, seed: int) -> Array:
    """That many displays of each kind, to look at, as [(absent, present), item, display]."""
    rng, (size, targets) = generator(("sample", seed)), _kind(point)
    vary, x = RELATIVE_PRECISIONS.get(observer.precision), np.empty((2, count, size))
    for present, display in np.ndindex(2, count):
        s = _stimuli(observer.rule.task, rng, present * (rng.permutation(size) < targets), point)
        x[present, display] = measure(vary, rng, s, point)[0]
    return x.swapaxes(1, 2)


def margins(observer: Observer, point: Point, x: Array, precision: float) -> Array:
    """How far the decision variable lies on the side of "present", for `x` as [item, display]."""
    rule = observer.rule
    assert isinstance(rule, Rule)
    known = {**point, "n_targets": int(point["n_targets"]), "precision": np.full(len(x), precision)}

    def variable(function: Any, /, random: Any, x: Any) -> Any:
        return function(**{name: {**known, "x": x}[name] for name in rule.arguments})

    program = compile_function(partial(variable, rule.function), {"x": x.T}, {}, name=rule.name)
    return program.evaluate({})[:, 0] + rule.criterion.offset(point[rule.criterion.name])


def rounded_draws(draws: int) -> int:
    require_count("draws", draws)
    if draws > MAX_DRAWS:
        raise InputError(f"draws is {draws:,}; the limit is {MAX_DRAWS:,}.")
    return max(1 << (int(draws) - 1).bit_length(), 128 * REPLICATES)

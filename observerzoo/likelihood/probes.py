"""Displays and parameter values on which a rule's compiled forms are compared with NumPy."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.errors import InputError
from observerzoo.likelihood.machine import CHUNK
from observerzoo.likelihood.record import Operand, Record
from observerzoo.models.parameters import DECISION_NOISE, MEAN_PRECISION, PRECISION_SCALE, Parameter
from observerzoo.models.rule import Rule

type Array = NDArray[np.float64]

_CALL = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)
_NOISE_REACH = 4.5 * DECISION_NOISE.bounds[1]


@dataclass(frozen=True, eq=False)
class Form:
    """A rule and one kind of display.

    `static` holds arguments with known values; `aliases` says where "true" values come from.
    """

    rule: Rule
    set_size: int
    equal: bool = False
    static: Mapping[str, Any] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def constants(self) -> tuple[str, ...]:
        named = [self.aliases.get(x, x) for x in self.rule.arguments if x not in self.static]
        return tuple(sorted({"mean_precision", *named} - {"x", "precision"}))

    def measure(
        self, constants: Mapping[str, Any], random: Callable[[Any], Any]
    ) -> tuple[Any, Any]:
        """Errors and precisions, shaped [item, ...], from rows of random numbers."""
        size = self.set_size
        same = np.ones((size, *[1] * np.ndim(constants["mean_precision"])))
        relative = same if self.equal else random(range(size, 2 * size))
        precision, error = constants["mean_precision"] * relative, random(range(size))
        if "noise_correlation" in constants:
            share = constants["noise_correlation"]
            error = np.sqrt(1 - share) * error + np.sqrt(share) * random([2 * size])
        return error / np.sqrt(precision), precision

    def arguments(self, values: Mapping[str, Any]) -> dict[str, Any]:
        known = {**values, **self.static}
        return {name: known[self.aliases.get(name, name)] for name in self.rule.arguments}


class Probes:
    """A chunk of draws at each of many points, which cover the bounds and their ends.

    Without `sigma_s`, each point has its own. With `typical`, all have the typical values.
    """

    def __init__(
        self, form: Form, sigma_s: float | None = None, typical: bool = False, points: int = 256
    ) -> None:
        self.form, self.points, size = form, points, form.set_size
        rng = np.random.default_rng(size)
        sigma = np.full(points, sigma_s) if sigma_s else np.geomspace(3, 45, points).round(1)
        rho = rng.choice([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1], points)
        mean = form.static.get("distractor_mean", sigma * rng.choice([0, 0, 0.5, -1], points))
        values = {"sigma_s": sigma, "rho": rho, "distractor_mean": mean + 0 * sigma}
        for p in (MEAN_PRECISION, PRECISION_SCALE, *form.rule.parameters):
            values[p.name] = (
                p.typical if typical else _spread(p, points, rng)
            ) * sigma**p.sigma_power
        self.values = {k: np.array([float(f"{x:.6g}") for x in v]) for k, v in values.items()}
        shared, own = rng.standard_normal(points), rng.standard_normal((size, points))
        stimuli = mean + sigma * (np.sqrt(rho) * shared + np.sqrt(1 - rho) * own)
        places = rng.random((size, points)).argsort(0)
        stimuli[(places < form.static.get("n_targets", 1)) & (np.arange(points) % 2 == 0)] = 0
        self.stimuli = stimuli.astype(np.float32)
        self.random = rng.standard_normal((2 * size + 2, points, CHUNK), np.float32)
        ratio = (values["precision_scale"] / values["mean_precision"]).clip(1e-5)[:, None]
        relative = rng.gamma(1 / ratio, ratio, (size, points, CHUNK))
        self.random[size : 2 * size] = relative.clip(np.exp(-35))
        self.failures: list[tuple[Exception, dict[str, Any]]] = []

    def displays(self, draws: int = 2) -> Iterator[dict[str, Any]]:
        """The rule's arguments on the first draws at each point."""
        constants = {name: self.values[name][:, None] for name in self.form.constants}
        error, precision = np.broadcast_arrays(
            *self.form.measure(constants, lambda rows: self.random[rows, :, :draws].astype(float))
        )
        x = self.stimuli[..., None] + error
        for point, draw in np.ndindex(self.points, draws):
            given = {name: values[point, 0] for name, values in constants.items()}
            measured = {
                "x": x[:, point, draw].copy(),
                "precision": precision[:, point, draw].copy(),
            }
            yield self.form.arguments(given | measured)

    def by_numpy(self) -> Array:
        """The function's own answers, [point, draw]; NaN, noted in `failures`, if it raises."""
        function, answers, self.failures = self.form.rule.function, [], []
        assert function is not None
        for arguments in self.displays():
            try:
                with np.errstate(all="ignore"):
                    answers.append(function(**arguments))
            except Exception as error:
                answers.append(np.nan)
                self.failures.append((error, arguments))
        for answer in answers:
            if not isinstance(answer, float):
                _require_number(answer, self.form)
        return np.reshape(np.array(answers, float), (self.points, -1))

    @cached_property
    def answers(self) -> Array:
        """`by_numpy`, once the rule is known to be a function that gives a number."""
        answers, name = self.by_numpy(), self.form.rule.name
        if len(self.failures) == answers.size:
            raise InputError(
                f"Rule {name} fails at set size {self.form.set_size}: {describe_failure(self)}."
            )
        if not np.array_equal(answers, self.by_numpy(), equal_nan=True):
            raise InputError(
                f"Rule {name} gives different answers for the same display. It must not draw "
                "random numbers or keep a state: for random decisions, free decision_noise."
            )
        return answers

    def by_record(self, record: Record, result: Operand) -> Array:
        """A record's answers in float64, [point, draw]. Blocks of points keep its memory small."""
        answers = np.empty((self.points, CHUNK))
        for block in np.array_split(np.arange(self.points), 8):
            inputs = {
                **{f"random[i + {i * CHUNK}]": row[block] for i, row in enumerate(self.random)},
                **{f"stimulus{i}": row[block, None] for i, row in enumerate(self.stimuli)},
            }
            for i, name in enumerate(self.form.constants):
                inputs[f"constants[{i}]"] = self.values[name][block, None]
            with np.errstate(all="ignore"):
                answers[block] = record.evaluate(result, inputs)
        return answers

    def by_code(self, addresses: tuple[int, int], rows: int) -> Array:
        """The answers of `prepare` and `decide`, [point, draw]."""
        prepare, decide = map(_CALL, addresses)
        prepared = np.zeros((rows + 1, CHUNK), np.float32)
        answers = np.empty((self.points, CHUNK), np.float32)
        for point, decisions in enumerate(answers):
            constants = np.array([self.values[x][point] for x in self.form.constants], np.float32)
            random, stimulus = self.random[:, point].copy(), self.stimuli[:, point].copy()
            prepare(random.ctypes.data, constants.ctypes.data, prepared.ctypes.data)
            decide(prepared.ctypes.data, stimulus.ctypes.data, decisions.ctypes.data)
        return answers.astype(float)

    @property
    def reach(self) -> Array:
        """The least and greatest decision variable that some criterion can offset, [2, point]."""
        criterion = self.form.rule.criterion
        bounds = criterion.link_bounds if criterion.acts_as_log_odds else criterion.bounds
        return -np.outer(bounds[::-1], self.values["sigma_s"] ** criterion.sigma_power)

    def agree(self, answers: Array, expected: Array) -> bool:
        """Whether two forms of a rule decide alike, wherever criterion and noise can reach.

        Rounding may move one answer in 500 by 1%, and take one in 10,000 across a step.
        """
        low, high = self.reach[..., None] + [[[-_NOISE_REACH]], [[_NOISE_REACH]]]
        a, b = answers[:, : expected.shape[1]].clip(low, high), expected.clip(low, high)
        gap = np.where(np.isnan(a) | np.isnan(b), 1e9 * (np.isnan(a) != np.isnan(b)), abs(a - b))
        size = np.nan_to_num(np.minimum(abs(a), abs(b)))
        slight, gross = np.mean(gap > 2e-4 + size / 100), np.mean(gap > 0.5 + size / 10)
        return bool(slight <= 2e-3 and gross <= 1e-4)

    def agree_with_numpy(self, answers: Array) -> bool:
        """Where Python raises, as math.exp does on overflow, compiled code may go on."""
        expected = self.answers
        if self.failures:
            expected = np.where(np.isnan(expected), answers[:, : expected.shape[1]], expected)
        return self.agree(answers, expected)


def _spread(parameter: Parameter, points: int, rng: np.random.Generator) -> Array:
    """Even on the parameter's scale, with one value in twenty at each bound."""
    (low, high), share = parameter.bounds, rng.uniform(-0.055, 1.055, points).clip(0, 1)
    if parameter.link != "log":
        return low + share * (high - low)
    low = low or parameter.typical / 1000
    return low * (high / low) ** share


def _require_number(answer: Any, form: Form) -> None:
    kind = np.asarray(answer, None if np.isscalar(answer) else getattr(answer, "dtype", object))
    if kind.dtype == bool and not kind.ndim:
        found, remedy = "True or False", "Return how strongly it favours present: a - b for a > b"
    elif kind.ndim:
        found, remedy = f"an array of shape {kind.shape}", "Combine the items, as .max() does"
    elif kind.dtype.kind not in "iuf":
        found, remedy = repr(answer)[:40], "End every path through it with `return` and a number"
    else:
        return
    raise InputError(f"Rule {form.rule.name} returns {found}, not one number. {remedy}.")


def describe_failure(probes: Probes) -> str:
    """The first exception, and the line of the rule or its helper that it came from."""
    error = probes.failures[0][0]
    home, place = (
        getattr(getattr(probes.form.rule.function, "__code__", None), "co_filename", ""),
        "",
    )
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == home:
            place = f" (line {trace.tb_lineno})"
        trace = trace.tb_next
    return f"{type(error).__name__}: {error}{place}"

"""A function of one trial, made ready to run on a table of trials."""

import hashlib
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from observerzoo.compiler import sobol, verification
from observerzoo.compiler.errors import FunctionError, SlowFunctionWarning, UndefinedError, place_of
from observerzoo.compiler.evaluation import first_undefined
from observerzoo.compiler.kernel.blocks import Indices
from observerzoo.compiler.parts import Part, by_length, recorded
from observerzoo.compiler.record import ARGUMENTS, Array
from observerzoo.compiler.recording.references import fingerprint
from observerzoo.compiler.sobol import CHUNK
from observerzoo.compiler.tensors import as_data, express, is_expressible
from observerzoo.errors import InputError

_CASES = 1 << 14
"""In one pass of NumPy through the steps: few enough for their values to stay in cache."""


@dataclass(frozen=True, eq=False)
class Program:
    """What `compile_function` gives.

    `method` is "float32" or "float64" for machine code, and otherwise "python", with the reason in
    `obstacle`. `shapes` are those of the parameters. `identity` tells unrecorded functions apart.
    """

    name: str
    parts: tuple[Part, ...]
    shapes: Mapping[str, tuple[int, ...]]
    n_outputs: int
    method: str = "float32"
    obstacle: str = ""
    identity: str = ""

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    def take(self, rows: ArrayLike) -> Self:
        """The same code for some of the trials, in this order."""
        rows, parts = np.arange(len(self))[np.asarray(rows)], []
        for part in self.parts:
            position = np.full(len(self), -1)
            position[part.rows] = np.arange(len(part.rows))
            if len(kept := np.flatnonzero(position[rows] >= 0)):
                parts.append(part.take(position[rows[kept]], kept))
        return replace(self, parts=tuple(parts))

    @cached_property
    def key(self) -> str:
        """A hash of all that `mean` depends on."""
        digest = hashlib.sha256(repr((_version(), self.method, self.identity)).encode())
        for part in self.parts:
            digest.update(repr((part.graph and part.graph.key, self.n_outputs)).encode())
            for name, values in [("", part.rows), *sorted(part.columns.items())]:
                digest.update(repr((name, values.shape)).encode() + values.astype(float).tobytes())
        return digest.hexdigest()[:24]

    @cached_property
    def _order(self) -> Indices:
        """Each trial's place among those of all the parts, one after another."""
        return np.argsort(np.concatenate([part.rows for part in self.parts]))

    @property
    def draws_nothing(self) -> bool:
        return not any(part.dimensions for part in self.parts)

    @property
    def has_expression(self) -> bool:
        return self.draws_nothing and all(p.graph and is_expressible(p.graph) for p in self.parts)

    @property
    def unused(self) -> frozenset[str]:
        """The columns and parameters that no output depends on; none, if there is no record."""
        names = {*self.shapes, *(name for part in self.parts for name in part.columns)}
        for part in self.parts:
            names -= {name for name, _ in part.graph.details(*ARGUMENTS)} if part.graph else names
        return frozenset(names)

    def mean(
        self,
        parameters: Mapping[str, ArrayLike],
        draws: ArrayLike,
        stream: object,
        common: int = 1,
    ) -> Array:
        """An unbiased estimate of the outputs' means, [point, trial, output].

        A parameter is given once, or for each point. `draws` is given once or for each trial, and
        is rounded up to a multiple of CHUNK. `stream` names the random numbers, which are
        `common` to that many points in a row.
        """
        values = _by_case(parameters, self.shapes)
        points = max(map(len, values.values()), default=1)
        chunks = np.broadcast_to(np.ceil(np.divide(draws, CHUNK)).clip(1), len(self)).astype(int)
        rngs, results = sobol.generator(stream).spawn(len(self.parts)), []
        for part, rng in zip(self.parts, rngs, strict=True):
            job = values, points, chunks[part.rows], rng, common
            if part.kernel:
                results.append(part.kernel.mean(*job, self._precision))
            else:
                results.append(_mean_in_numpy(part, *job, self.n_outputs))
        return self._joined(results, values)

    def sample(self, parameters: Mapping[str, ArrayLike], rng: np.random.Generator) -> Array:
        """One draw, [point, trial, output]. No two share any random number."""
        values = _by_case(parameters, self.shapes)
        points = max(map(len, values.values()), default=1)
        results = [
            part.kernel.sample(values, points, rng, self._precision)
            if part.kernel
            else _sample_in_numpy(part, values, points, rng, self.n_outputs)
            for part in self.parts
        ]
        return self._joined(results, values)

    @property
    def _precision(self) -> str:
        return "float64" if self.method == "python" else self.method

    def _joined(self, results: list[Array], values: Mapping[str, Array]) -> Array:
        """The parts' [point, trial, output] in the order of the trials. None may be NaN."""
        for i, result in enumerate(results):
            if lacking := self.n_outputs - result.shape[2]:
                results[i] = np.pad(result, [(0, 0), (0, 0), (0, lacking)])
        joined = np.concatenate(results, axis=1).take(self._order, axis=1)
        if np.isnan(joined).any():
            point, trial, _ = np.argwhere(np.isnan(joined))[0].tolist()
            raise self._undefined({name: x[point] for name, x in values.items()}, point, trial)
        return joined

    def evaluate(self, parameters: Mapping[str, ArrayLike]) -> Array:
        """The outputs of a function that draws nothing, [..., trial, output], NaN included.

        A parameter is shaped [..., trial or 1], followed by its own axis if it is an array.
        """
        assert self.draws_nothing
        values = {name: np.asarray(parameters[name], float) for name in self.shapes}
        leading = {name: x.shape[: x.ndim - len(self.shapes[name])] for name, x in values.items()}
        *shape, _ = np.broadcast_shapes((len(self),), *leading.values())
        for name, own in self.shapes.items():
            rest = (*(leading[name][-1:] or [1]), *own)
            values[name] = np.broadcast_to(values[name], (*shape, *rest)).reshape(-1, *rest)
        outputs = np.zeros((int(np.prod(shape)), len(self), self.n_outputs))
        for part in self.parts:
            step = max(_CASES // len(part.rows), 1)
            for some in (slice(start, start + step) for start in range(0, len(outputs), step)):
                given = {
                    k: x[some][:, part.rows % x.shape[1]] if x.shape[1] > 1 else x[some]
                    for k, x in values.items()
                }
                tails = np.empty((len(outputs[some]), len(part.rows), 0))
                outputs[some, part.rows] = part.outputs(
                    {**part.columns, **given}, tails, self.n_outputs
                )
        return outputs.reshape(*shape, len(self), self.n_outputs)

    def expression(
        self, parameters: Mapping[str, Any], owners: Indices, trials: Indices, outputs: Indices
    ) -> Any:
        """Chosen outputs of chosen trials in PyTensor, as [..., case].

        `owners`, `trials` and `outputs` go by case. A parameter is a tensor or an array, shaped
        [..., owner(, element)]. An owners' axis of length 1 must be declared as such.
        """
        import pytensor.tensor as pt

        assert self.has_expression
        given: dict[str, Any] = {
            name: x if isinstance(x, pt.TensorVariable) else np.asarray(x, float)
            for name, x in parameters.items()
        }
        blank, places, results = pt.zeros(1), [], []
        for name, shape in self.shapes.items():
            value = given[name][..., *[0] * len(shape)]
            blank = blank + pt.zeros_like(value[..., 0, None] if value.ndim else value, "float64")
        for part in self.parts:
            assert part.graph is not None
            own = np.flatnonzero(np.isin(trials, part.rows) & (outputs < len(part.graph.results)))
            order = np.argsort(part.rows)
            columns = part.take(order[np.searchsorted(part.rows[order], trials[own])]).columns
            for cases, values in express(part.graph, columns, given, owners[own], outputs[own]):
                places.append(own[cases])
                results.append(values + blank + as_data(np.zeros(len(cases))))
        # An output that a trial lacks, such as a fifth item among four, is the 0 at the end.
        position = np.full(len(trials), sum(map(len, places)))
        position[np.concatenate(places)] = np.arange(position[0])
        return pt.concatenate([*results, blank], axis=-1)[..., as_data(position)]

    def _undefined(self, values: Mapping[str, Array], point: int, trial: int) -> UndefinedError:
        """Draw again on this trial, to find the line at which the NaN arises."""
        (part,) = self.take([trial]).parts
        count = _CASES if part.graph else 4 * CHUNK
        tails = sobol.to_tail(sobol.random_bits(np.random.default_rng(0), count, part.dimensions))
        given = {name: x[0] for name, x in part.columns.items()} | dict(values)
        error = UndefinedError("it gives NaN")
        if not part.graph:
            cases = {name: np.broadcast_to(x, (count, *x.shape)) for name, x in given.items()}
            raised = next((x for x in part.answers(cases, tails) if isinstance(x, Exception)), None)
            error = verification.failure(raised, UndefinedError) if raised else error
        elif found := first_undefined(part.graph, given, tails):
            step, error.place = found
            if step.operation in ARGUMENTS:
                error.problem = f"it uses the {step.operation} {step.detail[0]}, which is missing"
        shown = [f"{k} = {np.array2string(np.asarray(x), precision=4)}" for k, x in given.items()]
        error.problem += f", where {', '.join(shown)}."
        error.name, error.point, error.trial = self.name, point, trial
        return error


def compile_function(
    function: Callable[..., Any],
    columns: Mapping[str, ArrayLike],
    parameters: Mapping[str, ArrayLike],
    static: Mapping[str, Any] | None = None,
    name: str = "",
    verify: bool = True,
) -> Program:
    """Record a function of one trial, for the trials of a table.

    Parameters
    ----------
    function : callable
        Takes `random`, the columns, the parameters and the static values as keywords. It returns
        a number, or an array or tuple of them.
    columns : mapping
        Numbers shaped [trial], or [trial, item] padded with NaN.
    parameters : mapping
        Examples, shaped [point] or [point, size]. They should cover the values to come.
    static : mapping, optional
        Any other arguments.
    name : str
        What messages call the function.
    verify : bool
        Whether to compare, at the examples, the record with the function and float32 with float64.

    Returns
    -------
    Program

    Examples
    --------
    >>> def says_right(random, tilt, sigma):
    ...     return random.normal(tilt, sigma) > 0
    >>> program = compile_function(says_right, {"tilt": [0, 2]}, {"sigma": [0.1, 1, 10]})
    >>> program.mean({"sigma": 2}, draws=4096, stream="example").round(2).ravel().tolist()
    [0.5, 0.84]
    """
    name = name or getattr(function, "__name__", "The function")
    function = partial(function, **static or {})
    examples = {key: np.asarray(values, float) for key, values in parameters.items()}
    shapes = {key: values.shape[1:] for key, values in examples.items()}
    table = {key: np.asarray(values) for key, values in columns.items()}
    table = {key: x.astype(int if x.dtype.kind in "biu" else float) for key, x in table.items()}
    parts, obstacle, identity = list[Part](), "", ""
    try:
        for part in by_length(function, table):
            pieces, reason = _prepared(part, examples, verify)
            parts, obstacle = parts + pieces, obstacle or reason
        widths = [len(part.graph.results) for part in parts if part.graph]
        for part in (part for part in parts if not part.graph):
            answers = verification.own_answers(part, examples)
            verification.require_repeatable(part, examples, answers)
            widths += map(len, answers)
            # Its answers reveal what its code cannot, such as the contents of a file.
            identity += fingerprint(function) + "".join(f"{x.sum():.4g}" for x in answers)
    except FunctionError as error:
        error.name = name
        raise
    if obstacle:
        message = f"{name} runs in Python, and up to thousands of times slower, because {obstacle}."
        warnings.warn(message, SlowFunctionWarning, stacklevel=2)
    narrow = not verify or all(verification.float32_agrees(part, examples) for part in parts)
    method = "python" if obstacle else "float32" if narrow else "float64"
    # A record needs no function, which might not pickle.
    parts = [replace(part, function=None) if part.graph else part for part in parts]
    return Program(name, tuple(parts), shapes, max(widths), method, obstacle, identity)


def _prepared(part: Part, examples: Mapping[str, Array], verify: bool) -> tuple[list[Part], str]:
    """The part's records if it has any, and what keeps it from becoming machine code."""
    try:
        pieces = recorded(part, {name: values.shape[1:] for name, values in examples.items()})
    except InputError:
        raise
    except Exception as error:  # A fault of the function's own comes up again when it is called.
        place = place_of(error)
        return [part], f"{error} ({place})" if place else str(error)
    if verify and not all(verification.record_agrees(piece, examples) for piece in pieces):
        return [part], "its recorded steps do not give its own answers"
    for piece in pieces:
        if piece.graph and piece.dimensions and piece.uncompiled:
            first = piece.uncompiled[0]
            step, place = piece.graph.steps[first], piece.graph.places[first]
            return pieces, f"there is no machine code for {step.operation} ({place})"
    return pieces, ""


def _by_case(
    parameters: Mapping[str, ArrayLike], shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, Array]:
    """Each parameter with one leading axis, of the same length for all."""
    values = {k: np.asarray(parameters[k], float).reshape(-1, *x) for k, x in shapes.items()}
    (cases,) = np.broadcast_shapes((1,), *(x.shape[:1] for x in values.values()))
    return {name: np.broadcast_to(x, (cases, *x.shape[1:])) for name, x in values.items()}


def _sample_in_numpy(
    part: Part, parameters: Mapping[str, Array], points: int, rng: np.random.Generator, width: int
) -> Array:
    outputs = np.zeros((points * len(part.rows), width))
    for start in range(0, len(outputs), _CASES):
        cases = np.arange(start, min(start + _CASES, len(outputs)))
        point, trial = np.divmod(cases, len(part.rows))
        given = {**part.take(trial).columns, **{name: x[point] for name, x in parameters.items()}}
        tails = sobol.to_tail(sobol.random_bits(rng, part.dimensions, len(cases))).T
        outputs[cases] = part.outputs(given, tails, width)
    return outputs.reshape(points, -1, width)


def _mean_in_numpy(
    part: Part,
    parameters: Mapping[str, Array],
    points: int,
    chunks: Indices,
    rng: np.random.Generator,
    common: int,
    width: int,
) -> Array:
    """The fallback, [point, trial, output], in which each trial has draws of its own."""
    if not part.dimensions:
        given = {name: values[:, None] for name, values in parameters.items()}
        shapes = {name: values.shape[1:] for name, values in parameters.items()}
        alone = Program("", (part.take(slice(None), np.arange(len(chunks))),), shapes, width)
        return alone.evaluate(given).reshape(points, len(chunks), width)
    within, sums = sobol.sobol_set(part.dimensions)[0].T, np.zeros((points, len(chunks), width))
    across = sobol.chunk_shifts(part.dimensions, int(chunks.max()), rng)
    trials = np.repeat(np.arange(len(chunks)), chunks)
    chunk = np.arange(len(trials)) - np.searchsorted(trials, trials)
    for point in range(points):
        if point % common == 0:
            shifts = sobol.random_bits(rng, len(chunks), part.dimensions)
        for start in range(0, len(trials), _CASES // CHUNK):
            some = slice(start, start + _CASES // CHUNK)
            bits = within ^ (across[chunk[some]] ^ shifts[trials[some]])[:, None]
            tails = sobol.to_tail(np.ascontiguousarray(bits)).reshape(-1, part.dimensions)
            given = {
                k: np.broadcast_to(x[point], (len(tails), *x.shape[1:]))
                for k, x in parameters.items()
            }
            given |= {k: x[trials[some].repeat(CHUNK)] for k, x in part.columns.items()}
            outputs = part.outputs(given, tails, width).reshape(-1, CHUNK, width)
            np.add.at(sums[point], trials[some], outputs.mean(1))
    return sums / chunks[:, None]


@cache
def _version() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()

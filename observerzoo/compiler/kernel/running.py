"""Compile a graph, and average it over draws for many points and trials."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.compiler.evaluation import argument
from observerzoo.compiler.kernel.approximations import FORMULAS, lowered
from observerzoo.compiler.kernel.assembly import ARRAYS, INSTRUCTIONS, Inputs, assemble
from observerzoo.compiler.kernel.blocks import Indices, deal
from observerzoo.compiler.kernel.hoisting import hoisted
from observerzoo.compiler.kernel.machine import load
from observerzoo.compiler.kernel.schedule import BLOCK, schedule
from observerzoo.compiler.loops import rolled
from observerzoo.compiler.record import ARGUMENTS, DRAWS, Array, Graph, Operand, Record, Step, Table
from observerzoo.compiler.sobol import CHUNK, Bits, chunk_shifts, random_bits, sobol_set

OPERATIONS = {*ARGUMENTS, *INSTRUCTIONS, *FORMULAS}
"""All that a kernel can do."""


@dataclass(frozen=True)
class _Code:
    function: Any
    inputs: Inputs
    tables: list[NDArray[Any]]
    work: int


@lru_cache(256)
def _compiled(graph: Graph, shared: tuple[str, ...], precision: str) -> _Code:
    graph = lowered(hoisted(rolled(graph), shared), precision)
    tables = dict.fromkeys([*graph.details("grid"), *(x for x, _ in graph.details("lookup"))])
    tails = graph.details("tail", "trial_tail")
    inputs = Inputs(graph.details("parameter"), graph.details("column"), tails, list(tables))
    plan = schedule(graph, shared)
    arguments = [ctypes.c_void_p] * len(ARRAYS) + [ctypes.c_int64] * 2
    function = load(assemble(plan, inputs, precision), arguments)
    return _Code(function, inputs, [_typed(table, precision) for table in tables], plan.size)


@lru_cache(64)
def _typed(table: Table, precision: str) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(table.values(), precision)


@dataclass(frozen=True)
class Kernel:
    """A graph and its trials. Those with the same `group` agree in the `shared` columns."""

    graph: Graph
    columns: Mapping[str, Array]
    shared: tuple[str, ...]
    group: Indices

    def mean(
        self,
        parameters: Mapping[str, Array],
        points: int,
        chunks: Indices,
        rng: np.random.Generator,
        common: int,
        precision: str,
    ) -> Array:
        """Over each trial's `chunks` of draws, as [point, trial, output]."""
        trials, needed = deal(self.group, chunks, rng)
        dimensions = len(self.graph.details(*DRAWS))
        across = chunk_shifts(dimensions, int(chunks.max()), rng)
        shifts = random_bits(rng, -(-points // common), len(trials), dimensions)
        shifts = shifts[np.arange(points) // common]
        return self._run(parameters, trials, needed, across, shifts, precision)

    def sample(
        self, parameters: Mapping[str, Array], points: int, rng: np.random.Generator, precision: str
    ) -> Array:
        """One independent draw, [point, trial, output]."""
        once, dimensions = np.ones(len(self.group), int), len(self.graph.details(*DRAWS))
        trials, needed = deal(once, once, rng)
        bits = random_bits(rng, points, len(trials), dimensions, BLOCK)
        single = replace(self, graph=_drawn_by_trial(self.graph), shared=())
        return single._run(parameters, trials, needed, bits[0, :1, :, 0], bits, precision)

    def _run(
        self,
        parameters: Mapping[str, Array],
        trials: Indices,
        needed: Indices,
        across: Bits,
        shifts: Bits,
        precision: str,
    ) -> Array:
        """A point that overflows in float32 is run again in float64."""
        code = _compiled(self.graph, self.shared, precision)
        given = _gathered(code.inputs.parameters, parameters, len(shifts))
        columns = _gathered(code.inputs.columns, self.columns, len(self.group))[:, trials]
        sums = np.zeros((len(shifts), trials.size, len(self.graph.results)))
        with np.errstate(over="ignore"):
            arrays: dict[str, NDArray[Any]] = {
                "parameters": np.ascontiguousarray(given.T, precision),
                "columns": np.ascontiguousarray(columns.swapaxes(0, 1), precision),
                "chunks": needed,
                "tables": np.array([table.ctypes.data for table in code.tables], np.uintp),
                "within": sobol_set(across.shape[1])[0],
                "across": np.ascontiguousarray(across),
                "shifts": np.ascontiguousarray(shifts),
                "work": _aligned_zeros(code.work, precision),
                "sums": sums,
            }
        code.function(*(arrays[name].ctypes.data for name in ARRAYS), len(sums), len(trials))
        lanes = np.flatnonzero(needed)[np.argsort(trials[needed > 0])]
        means = sums.take(lanes, axis=1)
        means *= np.repeat(1 / (CHUNK * needed.ravel()[lanes, None]), sums.shape[2], axis=1)
        if precision == "float32" and (failed := ~np.isfinite(means).all((1, 2))).any():
            again = {name: values[failed] for name, values in parameters.items()}
            means[failed] = self._run(again, trials, needed, across, shifts[failed], "float64")
        return means


@lru_cache(64)
def _drawn_by_trial(graph: Graph) -> Graph:
    """The same, but each trial of a block has one random number where it had a chunk of them."""
    record = Record()

    def rewrite(_: str, step: Step) -> Operand:
        if step.operation in DRAWS:
            step = step._replace(operands=(record.add(Step("trial_tail", (), step.detail)),))
        return record.add(step)

    return graph.rewritten(record, rewrite)


def _gathered(details: list[Any], arguments: Mapping[str, Array], length: int) -> Array:
    values = np.empty((len(details), length))
    for row, detail in zip(values, details, strict=True):
        row[:] = argument(Step("", (), detail), arguments)
    return values


def _aligned_zeros(size: int, precision: str) -> NDArray[Any]:
    """They start on a cache line, as a vector load across two lines takes twice as long."""
    padded = np.zeros(size + 16, precision)
    return padded[-padded.ctypes.data % 64 // padded.itemsize :][:size]

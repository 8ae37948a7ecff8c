"""The simulated likelihood of a set of trials that share their parameter values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.errors import InputError
from observerzoo.likelihood import draws as random
from observerzoo.likelihood.axes import Axis, Grid
from observerzoo.likelihood.kernel import FLOOR, Batch, Readout, count, score
from observerzoo.likelihood.program import CHUNK, Program
from observerzoo.models.parameters import Parameter

type Array = NDArray[np.float64]
type Values = Mapping[str, Any]

BLOCK = 16
"""Trials that share draws. More would save little time, and their errors would add up."""


@dataclass(frozen=True, eq=False)
class Displays:
    """Those trials (`rows`) that one program decides. `facts` is [trial, constant]."""

    program: Program
    rows: NDArray[np.intp]
    stimuli: NDArray[np.float32]
    facts: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Simulator:
    """`draws` is a number for all trials or for each; `stream` names the random numbers."""

    rule: str
    precision: str
    criterion: Parameter
    displays: tuple[Displays, ...]

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.displays)

    @property
    def key(self) -> Any:
        """All that the probabilities depend on."""
        parts = [(d.program.key, d.rows, d.stimuli, d.facts) for d in self.displays]
        return self.precision, self.criterion.link, parts

    def probabilities(self, values: Values, draws: Any, stream: Any, block: int = BLOCK) -> Array:
        """P(say present), shaped [point, trial], for values that are numbers or shaped [point].

        Every point sees the same draws.
        """
        columns = np.broadcast_arrays(*map(np.atleast_1d, values.values()))
        points = [dict(zip(values, point, strict=True)) for point in zip(*columns, strict=True)]
        p = np.empty((len(points), len(self)))
        for program, rows, batch in self._batches(draws, stream, block):
            for i, point in enumerate(points):
                counts = self._count(program, batch, point, self._readout(point, None))
                p[i, rows] = counts[:, 0, 0] / counts[:, 0, 1]
        lapse = np.array([[point["lapse"]] for point in points])
        return (lapse / 2 + (1 - lapse) * p).clip(FLOOR, 1 - FLOOR)

    def tabulate(
        self, grid: Grid, fixed: Values, present: Array, draws: Any, stream: Any
    ) -> tuple[Array, Array]:
        """The mean of P(say present), shaped as the axes, and log-likelihoods, [data set, axes].

        `present` is [data set, trial]. The axes are the simulated ones, then those of the decision
        noise, the lapse and the criterion; these three cost no further simulation.
        """
        axes = grid.used
        nodes = grid.nodes([axis for axis in axes if axis.parameter.role == "simulated"])
        criteria = next((axis for axis in axes if axis.parameter.role == "criterion"), None)
        values = {**fixed, **{axis.parameter.name: axis.values() for axis in axes}}
        readout, lapses = self._readout(values, criteria), np.atleast_1d(values["lapse"])
        shares = grid.shares.ravel()
        inner = (len(readout.noise), len(lapses), criteria.count if criteria else 1)
        rates, totals = (
            np.zeros((len(shares), *inner)),
            np.zeros((len(shares), len(present), *inner)),
        )
        work = np.empty((2, inner[-1]), np.float32)
        for program, rows, batch in self._batches(draws, stream, BLOCK):
            said = np.ascontiguousarray(present[:, rows].T, np.float32)
            for i, share in enumerate(shares):
                point = values | {name: column[i] for name, column in nodes.items()}
                turn = 0 if grid.points is None else i
                counts = self._count(program, batch, point, readout, inner[-1], share, turn)
                score(counts, lapses, said, work, rates[i], totals[i])
        return rates.reshape(grid.shape) / len(self), totals.swapaxes(0, 1).reshape(-1, *grid.shape)

    def _readout(self, values: Values, axis: Axis | None) -> Readout:
        noise = np.atleast_1d(values["decision_noise"]).astype(np.float32)
        p = axis.parameter if axis else self.criterion
        if axis:
            return Readout(noise, float(p.anchor), float(p.resolution or 0), axis.low, axis.step)
        return Readout(noise, float(p.offset(values[p.name])), 1.0, 0.0, 0.0)

    def _count(
        self,
        program: Program,
        batch: Batch,
        point: Values,
        readout: Readout,
        criteria: int = 1,
        share: float = 1.0,
        turn: int = 0,
    ) -> NDArray[np.int32]:
        values = np.array([point.get(name, np.nan) for name in program.constants], np.float32)
        row = random.quantile_row(point.get("precision_scale", 0) / point["mean_precision"])
        counts = np.zeros((len(batch.stimuli), len(readout.noise), criteria + 1), np.int32)
        if count(batch, values, row, share, turn, readout, counts):
            shown = ", ".join(f"{k} = {point[k]:.3g}" for k in program.constants if k in point)
            raise InputError(
                f"Rule {self.rule} gave NaN or failed at {shown}. Run check_rule on it, "
                "and narrow the bounds of its parameters to where it is defined."
            )
        return counts

    def _batches(
        self, draws: Any, stream: Any, block: int
    ) -> Iterator[tuple[Program, NDArray[np.intp], Batch]]:
        rng = random.generator(stream)
        all_chunks = np.broadcast_to(-(-np.asarray(draws) // CHUNK), len(self)).astype(np.int64)
        for part in self.displays:
            program, size = part.program, part.program.set_size
            traits = np.column_stack([np.nan_to_num(part.facts), all_chunks[part.rows]])
            # Similar trials in one block would err alike, so they are dealt out at random.
            order = np.lexsort([rng.random(len(traits)), *traits.T])
            runs = np.flatnonzero(np.r_[True, np.diff(traits[order], axis=0).any(1), True])
            starts = np.concatenate(
                [*map(np.arange, runs, runs[1:], [block] * len(runs)), runs[-1:]]
            )
            leaders = order[starts[:-1]]
            yield (
                program,
                part.rows[order],
                Batch(
                    *program.addresses(),
                    stimuli=part.stimuli[order],
                    starts=starts,
                    chunks=all_chunks[part.rows[leaders]],
                    shifts=rng.integers(
                        random.POINTS, size=(len(leaders), 2 * size + 2), dtype="u2"
                    ),
                    facts=part.facts[leaders],
                    drawn=np.array([*program.drawn, 2 * size + 1]),
                    sobol=random.sobol_points(size),
                    normal=random.normal_quantiles(),
                    quantiles=random.precision_quantiles(self.precision),
                    levels=_aligned(random.PRECISION_LEVELS),
                    random=_aligned((2 * size + 2) * CHUNK).reshape(-1, CHUNK),
                    constants=_aligned(len(program.constants)),
                    prepared=_aligned((program.rows + len(program.constants) + 8) * CHUNK),
                    decisions=_aligned(block * CHUNK),
                    work=_aligned(block * CHUNK),
                    bins=_aligned(block * CHUNK // 4).view(np.uint8),
                ),
            )


def _aligned(size: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line, as a vector load across two lines takes twice as long."""
    padded = np.zeros(size + 16, np.float32)
    return padded[-padded.ctypes.data % 64 // 4 :][:size]

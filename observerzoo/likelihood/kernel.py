"""The inner loops: draw, decide, and count the decisions that pass each criterion."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from observerzoo.compiler.compiled import call, f32, i32, inline, jit, log
from observerzoo.likelihood.draws import POINTS, PRECISION_LEVELS
from observerzoo.likelihood.program import CHUNK

_LEVEL_SHIFT = int(np.log2(POINTS // PRECISION_LEVELS))
FLOOR = 1e-9
"""The least probability of a response, which matters only where the lapse is 0."""
MOST_CRITERIA = 255
"""A draw's place among the criteria is held in one byte."""


class Batch(NamedTuple):
    """Trials of one kind of display, in blocks that share draws, with room to work."""

    prepare: int
    decide: int
    stimuli: Any  # [trial, item]
    starts: Any  # [block + 1]
    chunks: Any  # [block]: how many chunks of draws it gets
    shifts: Any  # [block, row]
    facts: Any  # [block, constant]: NaN where a parameter goes
    drawn: Any  # the rows of `random` that are read
    sobol: Any
    normal: Any
    quantiles: Any
    levels: Any
    random: Any
    constants: Any
    prepared: Any
    decisions: Any  # this and the next two: [trial in a block, CHUNK], flattened
    work: Any
    bins: Any


class Readout(NamedTuple):
    """Criteria at anchor + resolution · sinh(low + k · step); just one where `step` is 0."""

    noise: Any
    anchor: float
    resolution: float
    low: float
    step: float


@jit
def count(
    batch: Batch, values: Any, row: float, share: float, turn: int, readout: Readout, counts: Any
) -> int:
    """Count in counts[trial, noise, k] the draws that criterion k makes "present", and last, all.

    `values` are the parameters among the constants, and `row` is the fractional row of the
    precision quantiles. Each trial gets `share` of its draws, and each `turn` has other draws.
    Returns how many decision variables were NaN.
    """
    undefined = 0
    if len(batch.quantiles):
        below = min(int(row), len(batch.quantiles) - 2)
        part, lower, upper = f32(row - below), batch.quantiles[below], batch.quantiles[below + 1]
        for level in range(PRECISION_LEVELS):
            batch.levels[level] = lower[level] + part * (upper[level] - lower[level])
    decisions, epsilon = batch.decisions, batch.random[-1]
    for block in range(len(batch.chunks)):
        for i in range(len(values)):
            fact = batch.facts[block, i]
            batch.constants[i] = values[i] if np.isnan(fact) else fact
        first, last = batch.starts[block], batch.starts[block + 1]
        chunks = max(int(share * batch.chunks[block] + 0.5), 1)
        skipped = turn * -(-batch.chunks[block] * CHUNK // POINTS) * (POINTS // CHUNK)
        for chunk in range(skipped, skipped + chunks):
            _draw(batch, block, chunk)
            call(batch.prepare, batch.random, batch.constants, batch.prepared)
            # Each step is taken for the whole block, so that none waits for the one before it.
            for trial in range(last - first):
                stimulus = batch.stimuli[first + trial]
                call(batch.decide, batch.prepared, stimulus, decisions[trial * CHUNK :])
            for i in range((last - first) * CHUNK):
                undefined += decisions[i] != decisions[i]
            for n in range(len(readout.noise)):
                _place(batch, last - first, epsilon, readout.noise[n], readout)
                for trial in range(last - first):
                    tally, bins = counts[first + trial, n], batch.bins[trial * CHUNK :]
                    for k in range(len(tally) - 1):
                        tally[k] += _at_most(bins, k)
                    tally[-1] += CHUNK
    return undefined


@inline
def _draw(batch: Batch, block: int, chunk: int) -> None:
    size, start, lap = batch.stimuli.shape[1], chunk * CHUNK % POINTS, chunk * CHUNK // POINTS
    for row in batch.drawn:
        # Past the end of the Sobol set, it is used again under another shift.
        shift = np.uint16(batch.shifts[block, row] + lap * (2 * batch.shifts[block, row - 1] + 1))
        points, random = batch.sobol[row, start : start + CHUNK], batch.random[row]
        if size <= row < 2 * size:
            for i in range(CHUNK):
                random[i] = batch.levels[np.uint16((points[i] ^ shift) >> _LEVEL_SHIFT)]
        else:
            for i in range(CHUNK):
                random[i] = batch.normal[np.uint16(points[i] ^ shift)]


@inline
def _place(batch: Batch, trials: int, epsilon: Any, noise: Any, readout: Readout) -> None:
    """Put in `bins`, for each decision, the first criterion that makes it "present"."""
    anchor, scale = f32(readout.anchor), f32(1 / readout.resolution)
    if readout.step == 0:
        for trial in range(trials):
            decisions, bins = batch.decisions[trial * CHUNK :], batch.bins[trial * CHUNK :]
            for i in range(CHUNK):
                bins[i] = decisions[i] + noise * epsilon[i] <= -anchor
        return
    for trial in range(trials):
        decisions, work = batch.decisions[trial * CHUNK :], batch.work[trial * CHUNK :]
        for i in range(CHUNK):
            needed = -(decisions[i] + noise * epsilon[i] + anchor) * scale
            size = abs(needed) if abs(needed) < f32(1e15) else f32(1e15)
            work[i] = np.copysign(size + np.sqrt(size * size + f32(1)), needed)
    low, density, last = f32(readout.low), f32(1 / readout.step), f32(MOST_CRITERIA)
    for i in range(trials * CHUNK):
        asinh = np.copysign(log(abs(batch.work[i])), batch.work[i])
        position = (asinh - low) * density + f32(1)
        position = position if position > 0 else f32(0)
        batch.bins[i] = i32(position if position < last else last)


@intrinsic
def _at_most(context: Any, bins: Any, limit: Any) -> Any:
    """How many of a chunk's bytes are at most `limit`, by one vector comparison.

    A histogram's increments would wait for each other, and take longer than the rule itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, index = ir.IntType(8), ir.IntType(32)
        chunk = ir.VectorType(byte, CHUNK)
        data = context.make_array(bins)(context, builder, arguments[0]).data
        values = builder.load(builder.bitcast(data, chunk.as_pointer()), align=1, typ=chunk)
        first = builder.insert_element(chunk(None), builder.trunc(arguments[1], byte), index(0))
        limits = builder.shuffle_vector(first, first, ir.VectorType(index, CHUNK)(None))
        passed = builder.bitcast(builder.icmp_unsigned("<=", values, limits), ir.IntType(CHUNK))
        return builder.trunc(builder.ctpop(passed), index)

    return types.int32(bins, types.int64), generate


@jit
def score(counts: Any, lapses: Any, present: Any, work: Any, rates: Any, totals: Any) -> None:
    """Add each trial's P(present) to rates[noise, lapse, criterion], and its log-likelihood to
    totals[data set, noise, lapse, criterion], for responses present[trial, data set]."""
    criteria = counts.shape[2] - 1
    yes, no = work[0], work[1]
    for trial in range(len(counts)):
        for n in range(counts.shape[1]):
            tally, draws = counts[trial, n], counts[trial, n, criteria]
            for m in range(len(lapses)):
                guess, share = f32(max(lapses[m] / 2, FLOOR)), f32((1 - lapses[m]) / draws)
                rate = rates[n, m]
                for k in range(criteria):
                    p = guess + share * f32(tally[k])
                    rate[k] += p
                    no[k] = log(guess + share * f32(i32(draws - tally[k])))
                    yes[k] = log(p) - no[k]
                for dataset in range(present.shape[1]):
                    total, said = totals[dataset, n, m], present[trial, dataset]
                    for k in range(criteria):
                        total[k] += no[k] + said * yes[k]

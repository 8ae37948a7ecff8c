"""Compiled reading of likelihood tables, with gradients."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from observerzoo.compiler.compiled import inline, jit
from observerzoo.likelihood.axes import EXPONENTIAL, PROPORTION

FADE = 0.08
"""The share of a patch, at each end of an axis, over which it gives way to the one beneath."""


class Surface(NamedTuple):
    """The tables of one or more subjects. `patches` and `cells` are offsets into the rest."""

    coefficients: Any
    boxes: Any  # [patch, axis, (low, high, fades at low, fades at high, shear)]
    counts: Any  # [patch, nodes on each axis and then the first coefficient]
    patches: Any  # [cell + 1]
    cells: Any  # [subject + 1]
    responses: Any  # [cell, (trials, "present" responses)]
    mapping: Any  # [cell, axis, a weight for each value and then an offset]
    axes: Any  # [axis, the three numbers of `axes.form`]
    bounds: Any  # [value, (low, high, softness)]


class Workspace(NamedTuple):
    """Scratch for one thread."""

    vectors: Any  # [the rows named below, axis]
    basis: Any  # [axis, (weight, slope), 4]
    used: Any  # [axis that a patch has, (its index, its stride)]
    offsets: Any  # [run of coefficients]
    partial: Any  # [axis, run, 8], flattened


@register_jitable
def workspace(surface: Surface) -> Workspace:
    axes = len(surface.axes)
    runs = 4 ** max(axes - 2, 0)
    used, offsets = np.zeros((axes, 2), np.int64), np.zeros(runs, np.int64)
    vectors, basis = np.zeros((6, axes)), np.zeros((axes, 2, 4))
    return Workspace(vectors, basis, used, offsets, np.zeros(axes * runs * 8))


_POINT, _STRETCH, _SLOPE, _FADING, _LEFT, _TOTAL = range(6)


@inline
def softplus(x: float) -> float:
    return max(x, 0.0) + (math.log(1 + math.exp(-abs(x))) if abs(x) < 30 else 0.0)


@inline
def to_bounds(bounds: Any, free_value: int, latent: float) -> tuple[float, float]:
    """`Parameter.confine`, and its derivative."""
    low, high, k = bounds[free_value, 0], bounds[free_value, 1], bounds[free_value, 2]
    below, above = softplus(k * (low - latent)), softplus(k * (latent - high))
    slope = (math.exp(-below) if below else 1.0) + (math.exp(-above) if above else 1.0) - 1
    return latent + (below - above) / k, slope


@inline
def _locate(surface: Surface, vectors: Any, cell: int, link_values: Any) -> None:
    """The cell's table coordinates, and their derivatives by its link-scale values."""
    free_values = len(link_values)
    for axis in range(len(surface.axes)):
        value, slope = surface.mapping[cell, axis, free_values], 1.0
        for free_value in range(free_values):
            value += surface.mapping[cell, axis, free_value] * link_values[free_value]
        kind, a, b = surface.axes[axis, 0], surface.axes[axis, 1], surface.axes[axis, 2]
        if kind == PROPORTION:
            value = 1 / (1 + math.exp(-value))
            vectors[_POINT, axis] = math.log((value + a) / (1 - value + b))
            vectors[_STRETCH, axis] = value * (1 - value) * (1 / (value + a) + 1 / (1 - value + b))
            continue
        if kind == EXPONENTIAL:
            value = slope = math.exp(value)
        scaled = (value - a) / b
        root = math.sqrt(scaled * scaled + 1)
        vectors[_POINT, axis] = math.copysign(math.log(abs(scaled) + root), scaled)
        vectors[_STRETCH, axis] = slope / (root * b)


@inline
def _weight(surface: Surface, vectors: Any, patch: int) -> float:
    """How much this patch counts here, from 0 to 1. Its log-gradient goes to _FADING."""
    weight = 1.0
    for axis in range(len(surface.axes)):
        low, high = surface.boxes[patch, axis, 0], surface.boxes[patch, axis, 1]
        vectors[_FADING, axis] = 0
        for side in range(2):
            if surface.boxes[patch, axis, 2 + side]:
                rate = (1 - 2 * side) / (FADE * (high - low))
                depth = (vectors[_POINT, axis] - (high if side else low)) * rate
                if depth <= 0:
                    return 0.0
                if depth < 1:
                    weight *= depth * depth * (3 - 2 * depth)
                    vectors[_FADING, axis] += rate * 6 * (1 - depth) / (depth * (3 - 2 * depth))
    return weight


@intrinsic
def _blend(
    context: Any, out: Any, at: Any, source: Any, start: Any, stride: Any, weights: Any
) -> Any:
    """out[at:][:8] = Σ_i weights[i] · source[start + i · stride:][:8], as one vector.

    numba would take eight scalar steps, and a table of six axes needs hundreds of these.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def eight(position: int, offset: Any) -> Any:
            array = context.make_array(signature.args[position])
            element = builder.gep(array(context, builder, arguments[position]).data, [offset])
            kind = ir.VectorType(context.get_data_type(signature.args[position].dtype), 8)
            return builder.bitcast(element, kind.as_pointer()), kind

        doubles, index = ir.VectorType(ir.DoubleType(), 8), ir.IntType(32)
        total, offset = doubles(None), arguments[3]
        for i in range(4):
            pointer, kind = eight(2, offset)
            values = builder.fpext(builder.load(pointer, align=4, typ=kind), doubles)
            weight = builder.extract_value(arguments[5], i)
            first = builder.insert_element(doubles(None), weight, index(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(index, 8)(None))
            total = builder.fadd(total, builder.fmul(spread, values))
            offset = builder.add(offset, arguments[4])
        builder.store(total, eight(0, arguments[1])[0], align=8)

    whole = types.int64
    return types.void(out, whole, source, whole, whole, types.UniTuple(types.float64, 4)), generate


@inline
def _basis(work: Workspace, axis: int, row: int) -> tuple[float, float, float, float]:
    basis = work.basis
    return basis[axis, row, 0], basis[axis, row, 1], basis[axis, row, 2], basis[axis, row, 3]


@inline
def _stencil(surface: Surface, work: Workspace, patch: int) -> tuple[int, int]:
    """Fill in the B-spline basis, and list the axes that the patch has, the last first.

    Returns how many there are, and where the nearest coefficients start.
    """
    axes = len(surface.axes)
    used, stride, start = 0, 2, surface.counts[patch, axes]
    for axis in range(axes - 1, -1, -1):
        count = surface.counts[patch, axis]
        if count == 1:
            continue
        low, high = surface.boxes[patch, axis, 0], surface.boxes[patch, axis, 1]
        density = (count - 1) / (high - low)
        position = (work.vectors[_POINT, axis] - low) * density
        node = int(min(position, count - 2.0)) if position > 0 else 0
        t = min(max(position - node, 0.0), 1.0)
        for outer, inner, near, sign in ((3, 1, t, density), (0, 2, 1 - t, -density)):
            work.basis[axis, 0, outer] = near**3 / 6
            work.basis[axis, 1, outer] = sign * near * near / 2
            work.basis[axis, 0, inner] = 2 / 3 - near * near * (1 - near / 2)
            work.basis[axis, 1, inner] = sign * near * (1.5 * near - 2)
        work.used[used, 0], work.used[used, 1] = axis, stride
        used, start, stride = used + 1, start + node * stride, stride * (count + 2)
    return used, start


@inline
def _contract(table: Any, work: Workspace, used: int, start: int, slopes: bool) -> None:
    """Sum out every axis but the last, along which four pairs of coefficients lie side by side.

    Row 0 of `partial` then starts with those eight numbers, and row k with their slope along the
    k-th of the used axes.
    """
    partial, width, runs = work.partial, len(work.offsets) * 8, 1
    work.offsets[0] = start
    if used == 1:
        _blend(partial, 0, table, start, 0, (1.0, 0.0, 0.0, 0.0))
        return
    for k in range(2, used):
        for i in range(runs, 4 * runs):
            work.offsets[i] = work.offsets[i - runs] + work.used[k, 1]
        runs *= 4
    axis, stride = work.used[1, 0], work.used[1, 1]
    weights, derivatives = _basis(work, axis, 0), _basis(work, axis, 1)
    for run in range(runs):
        _blend(partial, 8 * run, table, work.offsets[run], stride, weights)
        if slopes:
            _blend(partial, width + 8 * run, table, work.offsets[run], stride, derivatives)
    for k in range(2, used):
        runs //= 4
        weights, derivatives = _basis(work, work.used[k, 0], 0), _basis(work, work.used[k, 0], 1)
        for run in range(runs):
            if slopes:
                _blend(partial, k * width + 8 * run, partial, 32 * run, 8, derivatives)
            for row in range(k if slopes else 1):
                _blend(partial, row * width + 8 * run, partial, row * width + 32 * run, 8, weights)


@inline
def _along(partial: Any, start: int, weights: tuple[float, float, float, float]) -> float:
    first = weights[0] * partial[start] + weights[1] * partial[start + 2]
    return first + weights[2] * partial[start + 4] + weights[3] * partial[start + 6]


@inline
def _spline(surface: Surface, work: Workspace, cell: int, patch: int, slopes: bool) -> float:
    """One patch's log-likelihood. If `slopes`, its gradient by the coordinates goes to _SLOPE."""
    used, start = _stencil(surface, work, patch)
    trials, present = surface.responses[cell, 0], surface.responses[cell, 1]
    for axis in range(len(surface.axes)):
        work.vectors[_SLOPE, axis] = 0
    if used == 0:
        odds, remainder = float(surface.coefficients[start]), float(surface.coefficients[start + 1])
    else:
        _contract(surface.coefficients, work, used, start, slopes)
        partial, last = work.partial, work.used[0, 0]
        odds = _along(partial, 0, _basis(work, last, 0))
        remainder = _along(partial, 1, _basis(work, last, 0))
        pull = present - trials / (1 + math.exp(-odds)) if slopes else 0.0
        for k in range(used if slopes else 0):
            row, weights = k * len(work.offsets) * 8, _basis(work, last, int(k == 0))
            slope = pull * _along(partial, row, weights) + _along(partial, row + 1, weights)
            work.vectors[_SLOPE, work.used[k, 0]] = slope
    return remainder + present * odds - trials * softplus(odds)


@jit
def cell_log_likelihood(
    surface: Surface, work: Workspace, cell: int, link_values: Any, gradient: Any
) -> float:
    """At a subject's link-scale values. Unless `gradient` is empty, it is added to."""
    vectors, axes, slopes = work.vectors, len(surface.axes), len(gradient) > 0
    _locate(surface, vectors, cell, link_values)
    total, left, upright = 0.0, 1.0, vectors[_POINT, 0]
    for axis in range(axes):
        vectors[_LEFT, axis] = vectors[_TOTAL, axis] = 0
    # Each patch, from the finest down, takes its weight's share of what is left.
    for patch in range(surface.patches[cell + 1] - 1, surface.patches[cell] - 1, -1):
        vectors[_POINT, 0] = upright
        for axis in range(1, axes):
            vectors[_POINT, 0] -= surface.boxes[patch, axis, 4] * vectors[_POINT, axis]
        weight = _weight(surface, vectors, patch)
        if weight == 0:
            continue
        value = _spline(surface, work, cell, patch, slopes)
        total += left * weight * value
        for axis in range(axes if slopes else 0):
            shear = surface.boxes[patch, axis, 4]
            fading = vectors[_FADING, axis] - shear * vectors[_FADING, 0]
            slope = vectors[_SLOPE, axis] - shear * vectors[_SLOPE, 0]
            share = weight * (vectors[_LEFT, axis] + left * fading)
            vectors[_TOTAL, axis] += share * value + left * weight * slope
            vectors[_LEFT, axis] -= share
        left *= 1 - weight
        if left == 0:
            break
    for axis in range(axes if slopes else 0):
        slope = vectors[_TOTAL, axis] * vectors[_STRETCH, axis]
        for free_value in range(len(link_values)):
            gradient[free_value] += slope * surface.mapping[cell, axis, free_value]
    return total


@inline
def subject_log_likelihood(
    surface: Surface, work: Workspace, subject: int, link_values: Any, gradient: Any
) -> float:
    for free_value in range(len(gradient)):
        gradient[free_value] = 0
    total = 0.0
    for cell in range(surface.cells[subject], surface.cells[subject + 1]):
        total += cell_log_likelihood(surface, work, cell, link_values, gradient)
    return total


@jit
def evaluate(
    surface: Surface, work: Workspace, subject: int, link_values: Any, values: Any, gradients: Any
) -> None:
    """One subject's log-likelihood and its gradient at each of many points."""
    for i in range(len(link_values)):
        values[i] = subject_log_likelihood(surface, work, subject, link_values[i], gradients[i])

"""Compiled reading of likelihood tables, with gradients."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from observerzoo.likelihood.axes import EXPONENTIAL, PROPORTION
from observerzoo.likelihood.compiled import inline, jit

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
    mapping: Any  # [cell, axis, a weight for each slot and then an offset]
    axes: Any  # [axis, the three numbers of `axes.form`]
    bounds: Any  # [slot, (low, high, softness)]


class Workspace(NamedTuple):
    """Scratch for one thread."""

    vectors: Any  # [the rows named below, axis]
    basis: Any  # [axis, (weight, slope / weight), 4]
    stencil: Any  # [corner, (weight, log-odds, remainder)]
    offsets: Any  # [corner]


@register_jitable
def workspace(surface: Surface) -> Workspace:
    axes = len(surface.axes)
    corners = 4 ** (axes - 1)
    vectors, basis = np.zeros((6, axes)), np.zeros((axes, 2, 4))
    return Workspace(vectors, basis, np.zeros((corners, 3)), np.zeros(corners, np.uint64))


_POINT, _STRETCH, _SLOPE, _FADING, _LEFT, _TOTAL = range(6)


@inline
def softplus(x: float) -> float:
    return max(x, 0.0) + (math.log(1 + math.exp(-abs(x))) if abs(x) < 30 else 0.0)


@inline
def confine(bounds: Any, slot: int, latent: float) -> tuple[float, float]:
    """`Parameter.confine`, and its derivative."""
    low, high, k = bounds[slot, 0], bounds[slot, 1], bounds[slot, 2]
    below, above = softplus(k * (low - latent)), softplus(k * (latent - high))
    slope = (math.exp(-below) if below else 1.0) + (math.exp(-above) if above else 1.0) - 1
    return latent + (below - above) / k, slope


@inline
def _locate(surface: Surface, vectors: Any, cell: int, linked: Any) -> None:
    """The cell's table coordinates, and their derivatives by its link-scale values."""
    slots = len(linked)
    for axis in range(len(surface.axes)):
        value, slope = surface.mapping[cell, axis, slots], 1.0
        for slot in range(slots):
            value += surface.mapping[cell, axis, slot] * linked[slot]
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


@inline
def _stencil(surface: Surface, work: Workspace, patch: int) -> tuple[int, int]:
    """Fill in the B-spline basis, and the offset and weight of each run of four coefficients.

    Returns the number of runs and the axis along which they lie, or −1 if the patch has no axis.
    """
    axes = len(surface.axes)
    corners, stride, inner = 1, 2, -1
    work.offsets[0], work.stencil[0, 0] = surface.counts[patch, axes], 1.0
    for axis in range(axes - 1, -1, -1):
        count = surface.counts[patch, axis]
        if count == 1:
            continue
        low, high = surface.boxes[patch, axis, 0], surface.boxes[patch, axis, 1]
        density = (count - 1) / (high - low)
        position = (work.vectors[_POINT, axis] - low) * density
        node = int(min(position, count - 2.0)) if position > 0 else 0
        t = min(max(position - node, 1e-12), 1 - 1e-12)
        for i, near, sign in ((0, 1 - t, -density), (3, t, density)):
            work.basis[axis, 0, i], work.basis[axis, 1, i] = near**3 / 6, sign * 3 / near
        for i, near, sign in ((1, t, density), (2, 1 - t, -density)):
            weight = 2 / 3 - near * near * (1 - near / 2)
            work.basis[axis, 0, i] = weight
            work.basis[axis, 1, i] = sign * near * (1.5 * near - 2) / weight
        if inner < 0:
            inner = axis
            work.offsets[0] += node * stride
        else:
            for corner in range(corners):
                offset, weight = work.offsets[corner], work.stencil[corner, 0]
                for i in range(4):
                    target = np.uint64(i * corners + corner)
                    work.offsets[target] = offset + np.uint64((node + i) * stride)
                    work.stencil[target, 0] = weight * work.basis[axis, 0, i]
            corners *= 4
        stride *= count + 2
    return corners, inner


@inline
def _run(coefficients: Any, start: Any, a: float, b: float, c: float, d: float) -> float:
    two = np.uint64(2)
    first = a * coefficients[start] + b * coefficients[start + two]
    return first + c * coefficients[start + two + two] + d * coefficients[start + two + two + two]


@inline
def _spline(surface: Surface, work: Workspace, cell: int, patch: int, slopes: bool) -> float:
    """One patch's log-likelihood. If `slopes`, its gradient by the coordinates goes to _SLOPE."""
    corners, inner = _stencil(surface, work, patch)
    table, one, basis = surface.coefficients, np.uint64(1), work.basis
    odds = remainder = 0.0
    if inner < 0:
        odds, remainder = table[work.offsets[0]], table[work.offsets[0] + one]
        corners = inner = 0
    a, b, c, d = basis[inner, 0, 0], basis[inner, 0, 1], basis[inner, 0, 2], basis[inner, 0, 3]
    for corner in range(corners):
        start = work.offsets[corner]
        first, second = _run(table, start, a, b, c, d), _run(table, start + one, a, b, c, d)
        work.stencil[corner, 1], work.stencil[corner, 2] = first, second
        odds += work.stencil[corner, 0] * first
        remainder += work.stencil[corner, 0] * second
    trials, present = surface.responses[cell, 0], surface.responses[cell, 1]
    if slopes:
        pull, along = present - trials / (1 + math.exp(-odds)), 0.0
        a, b = a * basis[inner, 1, 0], b * basis[inner, 1, 1]
        c, d = c * basis[inner, 1, 2], d * basis[inner, 1, 3]
        for corner in range(corners):
            start, weight = work.offsets[corner], work.stencil[corner, 0]
            along += weight * (
                pull * _run(table, start, a, b, c, d) + _run(table, start + one, a, b, c, d)
            )
            work.stencil[corner, 1] = weight * (
                pull * work.stencil[corner, 1] + work.stencil[corner, 2]
            )
        # The first axis varies slowest among the corners: sum each out in turn.
        for axis in range(len(surface.axes)):
            slope = along if axis == inner else 0.0
            if axis < inner and surface.counts[patch, axis] > 1:
                corners //= 4
                for corner in range(corners):
                    total = 0.0
                    for i in range(4):
                        part = work.stencil[np.uint64(i * corners + corner), 1]
                        total += part
                        slope += part * basis[axis, 1, i]
                    work.stencil[corner, 1] = total
            work.vectors[_SLOPE, axis] = slope
    return remainder + present * odds - trials * softplus(odds)


@jit
def cell_log_likelihood(
    surface: Surface, work: Workspace, cell: int, linked: Any, gradient: Any
) -> float:
    """At a subject's link-scale values. Unless `gradient` is empty, it is added to."""
    vectors, axes, slopes = work.vectors, len(surface.axes), len(gradient) > 0
    _locate(surface, vectors, cell, linked)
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
        for slot in range(len(linked)):
            gradient[slot] += slope * surface.mapping[cell, axis, slot]
    return total


@inline
def subject_log_likelihood(
    surface: Surface, work: Workspace, subject: int, linked: Any, gradient: Any
) -> float:
    for slot in range(len(gradient)):
        gradient[slot] = 0
    total = 0.0
    for cell in range(surface.cells[subject], surface.cells[subject + 1]):
        total += cell_log_likelihood(surface, work, cell, linked, gradient)
    return total


@jit
def evaluate(
    surface: Surface, work: Workspace, subject: int, linked: Any, values: Any, gradients: Any
) -> None:
    """One subject's log-likelihood and its gradient at each of many points."""
    for i in range(len(linked)):
        values[i] = subject_log_likelihood(surface, work, subject, linked[i], gradients[i])

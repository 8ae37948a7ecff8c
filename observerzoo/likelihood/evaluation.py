"""The compiled evaluation of surrogates, with their gradients. `surrogate` gives the formula.

A subject's cells, or a study's, are packed into three flat arrays, so that one compiled graph
serves every model. For each cell, a row of `sizes` gives its subject, where its numbers begin in
`reals` and in `singles`, and its numbers of inputs, recipes, cliffs, centres, components
and trials.
"""

import math
from typing import Any

import numpy as np

from observerzoo.arrays import Array, Integers, Mask, Singles
from observerzoo.compiler.compiled import allocating, inline, log
from observerzoo.likelihood.direct import LEAST_LAPSE

IDENTITY, EXPONENTIAL, LOGISTIC, STEP = range(4)
SMALL_LAPSE = 0.002
"""Below this, the lapse no longer changes the remainder."""

f32 = np.float32


@inline
def _feature(recipe: Array, inputs: Array) -> tuple[float, float]:
    """A feature and its slope. A recipe is an input, a kind, and a step's place and width."""
    x, kind = inputs[int(recipe[0])], recipe[1]
    if kind == EXPONENTIAL:
        return math.exp(x), math.exp(x)
    if kind == LOGISTIC:
        p = 1 / (1 + math.exp(-x))
        return p, p * (1 - p)
    if kind == STEP:
        return math.asinh((x - recipe[2]) / recipe[3]), 1 / math.hypot(x - recipe[2], recipe[3])
    return x, 1.0


@allocating
def features(recipes: Array, inputs: Array) -> Array:
    """As [point, feature]."""
    result = np.empty((len(inputs), len(recipes)))
    for point in range(len(inputs)):
        for j in range(len(recipes)):
            result[point, j] = _feature(recipes[j], inputs[point])[0]
    return result


@allocating
def _take(numbers: Any, start: int, rows: int, columns: int) -> tuple[Any, int]:
    end = start + rows * columns
    return numbers[start:end].reshape(rows, columns), end


@inline
def _dot(first: Any, second: Any) -> Any:
    total = first.dtype.type(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inline
def _add(out: Any, factor: Any, row: Any) -> None:
    for i in range(len(out)):
        out[i] += factor * row[i]


@inline
def _sine(x: Any) -> Any:
    """On 0 to π/2, with a relative error under 1e-6."""
    s = x * x
    high = (f32(2.60190307e-6) * s - f32(1.98074187e-4)) * s + f32(8.33302514e-3)
    return x * ((high * s - f32(0.166666567)) * s + f32(1))


@inline
def _trials(angles: Singles, terms: Singles, guess: Singles, ceiling: Any, lapse: Any) -> None:
    """Fill `terms` with each trial's log-likelihood and its slope by the lapse.

    `angles` become their own slopes.
    """
    logs, by_lapse = terms[0], terms[1]
    rest, right = (f32(1) - lapse) * ceiling, f32(math.pi / 2)
    for t in range(len(angles)):
        angle = angles[t] if angles[t] > f32(0) else f32(0)
        angle = angle if angle < right else right
        sine, cosine = _sine(angle), _sine(right - angle)
        p = lapse * guess[t] + rest * sine * sine
        inverse = f32(1) / p
        logs[t] = log(p)
        by_lapse[t] = (guess[t] - ceiling * sine * sine) * inverse
        angles[t] = f32(2) * rest * sine * cosine * inverse


@allocating
def _cell(
    sizes: Integers, reals: Array, singles: Singles, values: Array, gradient: Array, sloped: bool
) -> float:
    """One cell's log-likelihood at a subject's link-scale values. If `sloped`, add its gradient."""
    _, at, first_single, n_inputs, n_recipes, n_cliffs, n_centres, n_components, n_trials = sizes
    n_features = n_recipes + n_cliffs
    constants, at = _take(reals, at, 1, 6)
    ceiling, radius, largest, level, lapse_slope, limit = constants[0]
    mapping, at = _take(reals, at, n_inputs + 1, len(values) + 1)
    recipes, at = _take(reals, at, n_recipes, 4)
    cliffs, at = _take(reals, at, n_cliffs, n_recipes + 1)
    tilt, at = _take(reals, at, 1, n_components)
    reach, at = _take(reals, at, n_inputs, n_inputs + 1)
    metric, at = _take(reals, at, n_features, n_features + 1)
    centres, at = _take(reals, at, n_features, n_centres)
    coefficients, at = _take(reals, at, n_components + 1, n_centres + n_features + 1)
    by_trial, _ = _take(singles, first_single, n_components + 3, n_trials)

    inputs = np.empty(n_inputs + 1)
    for i in range(n_inputs + 1):
        inputs[i] = _dot(mapping[i, :-1], values) + mapping[i, -1]
    share = 1 / (1 + math.exp(-inputs[-1]))
    lapse = LEAST_LAPSE + (1 - LEAST_LAPSE) * share
    basis, slopes, place = (
        np.ones(n_centres + n_features + 1),
        np.empty(n_features),
        np.empty(n_features),
    )
    radial, linear = basis[:n_centres], basis[n_centres:]
    for j in range(n_recipes):
        linear[j], slopes[j] = _feature(recipes[j], inputs)
    for j in range(n_cliffs):
        across = _dot(cliffs[j, :-1], linear) + cliffs[j, -1]
        inverse = 1 / math.sqrt(1 + across**2)
        linear[n_recipes + j], slopes[n_recipes + j] = across * inverse, inverse**3
    for j in range(n_features):
        place[j] = _dot(metric[j], linear)
        for c in range(n_centres):
            radial[c] += (place[j] - centres[j, c]) ** 2
    for c in range(n_centres):
        radial[c] = math.sqrt(radial[c])

    # Sums over trials and centres are left to BLAS, as strict arithmetic does not vectorise them.
    outputs, terms = coefficients @ basis, np.empty((2, n_trials), np.float32)
    components = outputs.astype(np.float32)
    components[-1] = 1
    angles = components @ by_trial[:-2]
    _trials(angles, terms, by_trial[-2], f32(ceiling), f32(lapse))
    total, by_lapse = terms @ by_trial[-1]
    raw = outputs[-1] + lapse_slope * math.log(lapse + SMALL_LAPSE)
    squashed = math.tanh(raw / limit)
    away = np.empty(n_inputs)
    for i in range(n_inputs):
        away[i] = _dot(reach[i, :-1], inputs[:-1]) + reach[i, -1]
    distance = math.sqrt(_dot(away, away))
    beyond = max(distance - radius, 0.0)
    length = math.sqrt(_dot(outputs[:-1], outputs))
    unseen = max(length - largest, 0.0)
    value = total + _dot(tilt[0], outputs) + level + limit * squashed - beyond**2 - unseen**2
    if not sloped:
        return value

    angles *= by_trial[-1]
    by_outputs, by_inputs = (by_trial[:-2] @ angles).astype(np.float64), np.zeros(n_inputs + 1)
    _add(by_outputs[:-1], 1.0, tilt[0])
    _add(by_outputs[:-1], -2 * unseen / (length + 1e-300), outputs)
    by_outputs[-1] = 1 - squashed**2
    by_basis = by_outputs @ coefficients
    by_radial, by_linear = by_basis[:n_centres], by_basis[n_centres:]
    for c in range(n_centres):
        by_radial[c] /= radial[c]
    pull, towards = by_radial.sum(), centres @ by_radial
    for j in range(n_features):
        _add(by_linear, pull * place[j] - towards[j], metric[j])
    for j in range(n_cliffs):
        _add(by_linear[:n_recipes], by_linear[n_recipes + j] * slopes[n_recipes + j], cliffs[j])
    for j in range(n_recipes):
        by_inputs[int(recipes[j, 0])] += by_linear[j] * slopes[j]
    for i in range(n_inputs if beyond else 0):
        _add(by_inputs[:-1], -2 * beyond * away[i] / distance, reach[i])
    by_remainder = (1 - squashed**2) * lapse_slope / (lapse + SMALL_LAPSE)
    by_inputs[-1] = (by_lapse + by_remainder) * share * (1 - share)
    for i in range(n_inputs + 1):
        _add(gradient, by_inputs[i], mapping[i])
    return value


@allocating
def evaluate(
    link_values: Array, wanted: Mask, sizes: Integers, reals: Array, singles: Singles, sloped: bool
) -> tuple[Array, Array]:
    """Log-likelihoods [point, subject] and gradients at link-scale values [point, subject, value].

    Those that are not `wanted` [point, subject] are 0, and so are the gradients unless `sloped`.
    """
    totals, gradients = np.zeros(link_values.shape[:2]), np.zeros(link_values.shape)
    for cell in sizes:
        subject = cell[0]
        for point in range(len(link_values)):
            if wanted[point, subject]:
                values, gradient = link_values[point, subject], gradients[point, subject]
                totals[point, subject] += _cell(cell, reals, singles, values, gradient, sloped)
    return totals, gradients

"""NUTS that shortens its steps only where it has to (WALNUTS; Bou-Rabee et al. 2026).

Where the data say little about a subject, the posterior reaches the step that the likelihood has at
even odds, a hundred times narrower than the rest, and any one step size diverges or crawls. Here a
step is halved until it keeps the energy. If the way back would be halved less often, the orbit ends
before it, which keeps the chain reversible.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.compiler.compiled import inline, jit
from observerzoo.inference.density import Density, log_density

type Array = NDArray[np.float64]

_DEPTH, _MOST_HALVINGS = 8, 12
_CENTRE, _SPARE = 1 << _DEPTH, 0
_TOLERANCE, _DIVERGENCE = 0.5, 1000.0
_WHOLE = 0.93
"""The share of steps that tuning aims to leave whole."""

_POSITION, _MOMENTUM, _GRADIENT = range(3)
_VALUE, _ENERGY = range(2)
_GRADIENTS, _STEPS, _HALVED, _DIVERGED, _ACCEPTANCE, _DOUBLINGS = range(6)


def chain(
    density: Density, start: Array, tune: int, draws: int, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]]:
    """Positions [draw, coordinate], and nutpie's statistics. The coordinates need no scaling."""
    states, levels = np.zeros((2 * _CENTRE, 3, len(start))), np.zeros((2 * _CENTRE, 2))
    states[_CENTRE, _POSITION] = start
    levels[_CENTRE, _VALUE] = log_density(density, start, states[_CENTRE, _GRADIENT])
    positions, rows, step = np.empty((draws, len(start))), [], 0.2
    for draw in range(-tune, draws):
        states[_CENTRE, _MOMENTUM] = rng.standard_normal(len(start))
        random, tally = (rng.random((_DEPTH, 2)), rng.gumbel(size=len(states))), np.zeros(6)
        # Orbits of one length can keep missing their U-turn.
        chosen = _orbit(density, states, levels, step * rng.uniform(0.8, 1.2), random, tally)
        states[_CENTRE], levels[_CENTRE] = states[chosen], levels[chosen]
        if draw < 0:
            spare = ((1 - _WHOLE) * tally[_STEPS] - tally[_HALVED]) / (tally[_STEPS] + 4)
            step *= math.exp(np.clip(3 * spare / (1 + draw + tune) ** 0.5, -0.2, 0.2))
        else:
            positions[draw] = states[chosen, _POSITION]
            rows.append([*tally, *levels[chosen]])
    gradients, steps, _, diverged, acceptance, depth, value, energy = np.array(rows).T
    return positions, {
        "diverging": diverged > 0,
        "energy": energy,
        "step_size": np.full(draws, step),
        "n_steps": gradients.astype(np.uint64),
        "depth": depth.astype(np.uint64),
        "mean_tree_accept": acceptance / steps,
        "logp": value,
    }


@inline
def _set_energy(states: Any, levels: Any, index: int) -> None:
    total = 0.0
    for momentum in states[index, _MOMENTUM]:
        total += momentum * momentum / 2
    levels[index, _ENERGY] = total - levels[index, _VALUE]


@jit
def _leapfrog(d: Density, states: Any, levels: Any, move: Any, step: float, count: int) -> float:
    """Go from one state to another in `count` parts, and return how much the energy changed."""
    start, end = move
    state, part = states[end], step / count
    for row in range(3):
        for i in range(state.shape[1]):
            state[row, i] = states[start, row, i]
    for _ in range(count):
        for i in range(state.shape[1]):
            state[_MOMENTUM, i] += part / 2 * state[_GRADIENT, i]
            state[_POSITION, i] += part * state[_MOMENTUM, i]
        levels[end, _VALUE] = log_density(d, state[_POSITION], state[_GRADIENT])
        if not math.isfinite(levels[end, _VALUE]):
            return np.inf
        for i in range(state.shape[1]):
            state[_MOMENTUM, i] += part / 2 * state[_GRADIENT, i]
    _set_energy(states, levels, end)
    return abs(levels[end, _ENERGY] - levels[start, _ENERGY])


@inline
def _step(d: Density, states: Any, levels: Any, move: Any, step: float, tally: Any) -> bool:
    """Whether the step could be made, and would be made in the same way backwards."""
    count, error = 1, np.inf
    for halvings in range(_MOST_HALVINGS + 1):
        count = 1 << halvings
        error = _leapfrog(d, states, levels, move, step, count)
        tally[_GRADIENTS] += count
        if error <= _TOLERANCE:
            break
    tally[_STEPS] += 1
    tally[_HALVED] += count > 1
    if not error < _DIVERGENCE:
        tally[_DIVERGED] = 1
        return False
    tally[_ACCEPTANCE] += math.exp(min(levels[_CENTRE, _ENERGY] - levels[move[1], _ENERGY], 0.0))
    while count > 1:
        count //= 2
        tally[_GRADIENTS] += count
        if _leapfrog(d, states, levels, (move[1], np.int64(_SPARE)), -step, count) <= _TOLERANCE:
            return False
    return True


@inline
def _turns(states: Any, one: int, other: int) -> bool:
    first, last = states[min(one, other)], states[max(one, other)]
    leaving = arriving = 0.0
    for i in range(first.shape[1]):
        span = last[_POSITION, i] - first[_POSITION, i]
        leaving += span * first[_MOMENTUM, i]
        arriving += span * last[_MOMENTUM, i]
    return min(leaving, arriving) < 0


@jit
def _orbit(d: Density, states: Any, levels: Any, step: float, random: Any, tally: Any) -> Any:
    """Double the orbit around the central state until it turns, and pick one of its states."""
    uniform, gumbel = random
    low = high = chosen = np.int64(_CENTRE)
    _set_energy(states, levels, chosen)
    weight = 1.0
    for depth in range(_DEPTH):
        way = 1 if uniform[depth, 0] < 0.5 else -1
        index, best, top, added = high if way > 0 else low, chosen, -np.inf, 0.0
        for made in range(1, (1 << depth) + 1):
            if not _step(d, states, levels, (index, index + way), way * step, tally):
                return chosen
            index, size = index + way, 2
            while made % size == 0:
                if _turns(states, index, index - way * (size - 1)):
                    return chosen
                size *= 2
            gain = levels[_CENTRE, _ENERGY] - levels[index, _ENERGY]
            added += math.exp(gain)
            if gain + gumbel[index] > top:
                best, top = index, gain + gumbel[index]
        if uniform[depth, 1] * weight < added:
            chosen = best
        low, high, weight = min(low, index), max(high, index), weight + added
        tally[_DOUBLINGS] += 1
        if _turns(states, low, high):
            break
    return chosen

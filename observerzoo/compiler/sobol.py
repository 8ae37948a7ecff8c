"""Quasi-random numbers.

One scrambled Sobol set serves everything. Each use sees it under a random digital shift of its own,
which keeps its evenness, and makes the estimates unbiased and their errors independent.

A draw u is held as its signed tail: u below ½, and u − 1 above. That is its 32 bits read as a
signed number, and keeps the digits of both tails, even in float32.
"""

import hashlib
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

CHUNK = 64
"""Draws that are made and used together."""
CHUNKS_IN_SET = 1024
"""After these, the set is used again under another shift."""
MAX_DIMENSIONS = 1024
"""Random numbers in one trial."""

type Bits = NDArray[np.uint32]


def generator(*key: object) -> np.random.Generator:
    """A random stream that depends on the key alone, and so not on what else is running."""
    return np.random.default_rng(list(hashlib.sha256(repr(key).encode()).digest()))


def random_bits(rng: np.random.Generator, *shape: int) -> Bits:
    return rng.integers(1 << 32, size=shape, dtype=np.uint32)


@cache
def sobol_set(dimensions: int) -> tuple[Bits, Bits]:
    """`within` [dimension, CHUNK] and `across` [chunk, dimension], whose XOR is a point."""
    from scipy.stats import qmc

    engine = qmc.Sobol(dimensions, bits=32, rng=np.random.default_rng(0))

    def take(count: int) -> Bits:
        return (engine.random(count) * 2.0**32).astype(np.uint32)

    within, across = take(CHUNK), np.zeros((1, dimensions), np.uint32)
    while len(across) < CHUNKS_IN_SET:
        engine.fast_forward(len(across) * CHUNK - engine.num_generated)
        across = np.vstack([across, across ^ take(1) ^ within[0]])
    return np.ascontiguousarray(within.T), across


def chunk_shifts(dimensions: int, chunks: int, rng: np.random.Generator) -> Bits:
    """What turns the first chunk into each of these many, [chunk, dimension]."""
    laps = random_bits(rng, -(-chunks // CHUNKS_IN_SET), 1, dimensions)
    return (laps ^ sobol_set(dimensions)[1][:chunks]).reshape(-1, dimensions)[:chunks]


def to_tail(bits: Bits) -> NDArray[np.float64]:
    return (bits.view(np.int32) + 0.5) / 2.0**32


def from_tail(distribution: str, tail: Any) -> Any:
    """A "normal" or a "uniform" number."""
    return np.copysign(ndtri(abs(tail)), -tail) if distribution == "normal" else tail + (tail < 0)

"""How this package compiles with numba, and the few primitives that numba lacks."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from observerzoo.files import cache_folder


def _source_hash() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    compiled = [text for text in sources if b"compiler.compiled import" in text]
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:16]


VERSION = _source_hash()
"""A hash of all compiled source: numba itself misses an edit to a function in another file."""

FOLDER = cache_folder("NUMBA_CACHE_DIR") / f"compiled-{VERSION}"

# With fast math, code rounds differently when it is fresh than when it comes from the cache.
OPTIONS: dict[str, Any] = {"fastmath": False, "error_model": "numpy"}
_folder_lock = threading.RLock()


@contextmanager
def own_folder() -> Iterator[None]:
    """Functions decorated inside this block keep their machine code in `FOLDER`."""
    with _folder_lock:
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(FOLDER)
        try:
            yield
        finally:
            numba.config.CACHE_DIR = previous


def jit(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing, which spares it all reference counting."""
    with own_folder():
        return numba.njit(cache=True, nogil=True, _nrt=False, **OPTIONS)(function)


def allocating(function: Callable[..., Any]) -> Any:
    """Compile a function that makes arrays of its own."""
    with own_folder():
        return numba.njit(cache=True, nogil=True, **OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small function into its callers, so that their loops still vectorise."""
    return numba.njit(forceinline=True, _nrt=False, **OPTIONS)(function)


@intrinsic
def _reinterpret(context: Any, value: Any) -> Any:
    """The bits of a float32 as an int32, and the reverse."""
    result = types.int32 if value == types.float32 else types.float32

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


f32, i32 = np.float32, np.int32


@inline
def log(x: Any) -> Any:
    """A float32 logarithm that vectorises. It is −88 at 0, and NaN below."""
    bits = _reinterpret(x)
    exponent = i32(i32(bits - 0x3F3504F3) >> 23)
    mantissa = _reinterpret(i32(bits - (exponent << 23)))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    q = s * s
    series = ((f32(0.2987) * q + f32(0.39978)) * q + f32(0.6666677)) * q + f32(2)
    value = f32(exponent) * f32(0.6931471805599453) + s * series
    return value if x >= 0 else f32(np.nan)

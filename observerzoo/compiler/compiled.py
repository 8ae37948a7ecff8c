"""How this package compiles with numba, and the few primitives that numba lacks."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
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

# No "nnan" or "ninf": a rule that returns NaN must be noticed.
OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "error_model": "numpy",
}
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


@intrinsic
def call(context: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    """Call the C function at `address` with the data of three float32 arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[1:], arguments[1:], strict=True)
        ]
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), pointers)

    return types.void(address, first, second, third), generate


@intrinsic
def stash(context: Any, buffer: Any, value: Any) -> Any:
    """Write a tuple of arrays, as pointers, into a byte buffer. The caller keeps them alive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(buffer)(context, builder, arguments[0]).data
        builder.store(arguments[1], builder.bitcast(data, arguments[1].type.as_pointer()), align=1)

    return types.void(buffer, value), generate


@intrinsic
def unstash(context: Any, pointer: Any, kind: Any) -> Any:
    """Read what `stash` wrote, given its numba type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        layout = context.get_value_type(kind.instance_type)
        return builder.load(builder.bitcast(arguments[0], layout.as_pointer()), align=1, typ=layout)

    return kind.instance_type(pointer, kind), generate


f32, i32 = np.float32, np.int32


@inline
def exp(x: Any) -> Any:
    """A float32 exponential that vectorises, for |x| ≤ 87, with relative error under 2e-7 |x|."""
    t = x * f32(1.4426950408889634)
    whole = np.rint(t)
    r = t - whole
    p = f32(1.3276472e-3) * r + f32(9.6755413e-3)
    p = (((p * r + f32(5.5507133e-2)) * r + f32(0.24022120)) * r + f32(0.69314697)) * r + f32(1)
    return p * _reinterpret(i32((i32(whole) + 127) << 23))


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

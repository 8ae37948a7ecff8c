"""NumPy's and SciPy's functions in terms of the few that are recorded, with no branches."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

_LARGEST = 3e38


def log_sum_exp(a: Any, axis: int | None = None, b: Any = 1, keepdims: Any = False) -> Any:
    """log Σ b·exp(a). The shift is kept finite, as ∞ − ∞ would be NaN."""
    top = np.clip(np.max(a, axis, keepdims=True), -_LARGEST, _LARGEST)
    total = np.sum(np.exp(a - top) * b, axis, keepdims=keepdims)
    return np.log(total) + top.reshape(total.shape)


def softmax(x: Any, axis: int | None = None) -> Any:
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)


def _reduction(ufunc: Any) -> Callable[..., Any]:
    def over(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        return ufunc.reduce(a, axis=axis, keepdims=keepdims)

    return over


def _mean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    total = np.sum(a, axis, keepdims=keepdims)
    return total / (a.size / total.size)


def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    return np.sum(a * weights, axis) / np.sum(weights, axis if np.ndim(weights) > 1 else None)


def _variance(a: Any, axis: int | None = None, *, ddof: int = 0) -> Any:
    squares = np.sum((a - np.mean(a, axis, keepdims=True)) ** 2, axis)
    return squares / (a.size / squares.size - ddof)


def _clip(a: Any, min: Any = None, max: Any = None) -> Any:
    a = a if min is None else np.maximum(a, min)
    return a if max is None else np.minimum(a, max)


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = np.where(condition, choice, default)
    return default


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    return start + (stop - start) * np.linspace(0, 1, num, endpoint=endpoint)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    **dict.fromkeys((np.max, np.amax), _reduction(np.maximum)),
    **dict.fromkeys((np.min, np.amin), _reduction(np.minimum)),
    np.any: lambda a, axis=None: np.sum(a != 0, axis) != 0,
    np.all: lambda a, axis=None: np.sum(a == 0, axis) == 0,
    np.count_nonzero: lambda a, axis=None: np.sum(a != 0, axis),
    np.ptp: lambda a, axis=None: np.max(a, axis) - np.min(a, axis),
    np.mean: _mean,
    np.average: _average,
    np.var: _variance,
    np.std: lambda a, axis=None, *, ddof=0: np.sqrt(_variance(a, axis, ddof=ddof)),
    np.linalg.norm: lambda a, *, axis=None: np.sqrt(np.sum(a**2, axis)),
    np.clip: _clip,
    np.round: lambda a, decimals=0: np.rint(a * 10**decimals) / 10**decimals,
    np.select: _select,
    np.linspace: _linspace,
    np.full_like: lambda a, fill_value, dtype=None: np.ones_like(a, dtype=dtype) * fill_value,
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8: abs(a - b) <= atol + rtol * abs(b),
    np.i0: special.i0,
}
UFUNCS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("positive", "conjugate"), lambda a: a * 1),
    "fabs": abs,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "float_power": np.power,
    "sign": lambda a: (a > 0) * 1 - (a < 0),
    "heaviside": lambda a, middle: np.where(a == 0, middle, (a > 0) * 1),
    "exp2": lambda a: np.exp(a * np.log(2)),
    "log2": lambda a: np.log(a) / np.log(2),
    "log10": lambda a: np.log(a) / np.log(10),
    "hypot": lambda a, b: np.sqrt(a**2 + b**2),
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": lambda a, b: a - np.floor(a / b) * b,
    "isinf": lambda a: np.where(np.isnan(a), False, abs(a) == np.inf),
    "isfinite": lambda a: np.where(np.isnan(a), False, abs(a) < np.inf),
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_xor": lambda a, b: (a != 0) != (b != 0),
    **dict.fromkeys(("logical_not", "invert"), lambda a: a == 0),
    **dict.fromkeys(("deg2rad", "radians"), lambda a: a * (np.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda a: a * (180 / np.pi)),
    "logit": lambda a: np.log(a / (1 - a)),
    "xlogy": lambda a, b: a * np.log(np.where(a == 0, 1, b)),
    "xlog1py": lambda a, b: a * np.log1p(np.where(a == 0, 0, b)),
    "i0": lambda a: special.i0e(a) * np.exp(abs(a)),
    "i1": lambda a: special.i1e(a) * np.exp(abs(a)),
}

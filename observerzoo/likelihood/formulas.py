"""NumPy's and SciPy's functions in terms of the few that can be recorded, with no branches."""

from collections.abc import Callable
from functools import partial, reduce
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


def normal_log_density(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return -(((x - loc) / scale) ** 2) / 2 - np.log(scale * np.sqrt(2 * np.pi))


def _log_add_exp(a: Any, b: Any) -> Any:
    gap = np.where(a == b, 0, abs(a - b))
    return np.maximum(a, b) + np.log1p(np.exp(-gap))


def _reduction(ufunc: Any) -> Callable[..., Any]:
    def over(a: Any, axis: int | None = None, *, keepdims: Any = False) -> Any:
        return ufunc.reduce(np.ravel(a) if axis is None else a, axis=axis or 0, keepdims=keepdims)

    return over


def _mean(a: Any, axis: int | None = None, *, keepdims: Any = False) -> Any:
    return np.sum(a, axis, keepdims=keepdims) / (a.size if axis is None else a.shape[axis])


def _variance(a: Any, ddof: int = 0) -> Any:
    return np.sum((a - np.mean(a)) ** 2) / (a.size - ddof)


def _clip(a: Any, min: Any = None, max: Any = None) -> Any:
    a = a if min is None else np.maximum(a, min)
    return a if max is None else np.minimum(a, max)


def _vector(a: Any) -> Any:
    if a.ndim != 1:
        raise TypeError("only a vector can be ordered")
    return a


def _sort(a: Any) -> Any:
    """Insertion by comparators."""

    def insert(ordered: list[Any], item: Any) -> list[Any]:
        result = []
        for other in ordered:
            result.append(np.minimum(other, item))
            item = np.maximum(other, item)
        return [*result, item]

    return np.stack(reduce(insert, _vector(a), []))


def _median(a: Any) -> Any:
    return np.mean(_sort(a)[(len(a) - 1) // 2 : len(a) // 2 + 1])


def _first(extreme: Callable[..., Any], a: Any) -> Any:
    """The first place of the largest or the smallest value."""
    return np.min(np.where(_vector(a) == extreme(a), np.arange(len(a)), len(a) - 1))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    **dict.fromkeys((np.max, np.amax), _reduction(np.maximum)),
    **dict.fromkeys((np.min, np.amin), _reduction(np.minimum)),
    np.any: lambda a, axis=None: np.max(a != 0, axis) != 0,
    np.all: lambda a, axis=None: np.min(a != 0, axis) != 0,
    np.count_nonzero: lambda a, axis=None: np.sum(a != 0, axis) * 1,
    np.ptp: lambda a, axis=None: np.max(a, axis) - np.min(a, axis),
    np.mean: _mean,
    np.average: lambda a, *, weights=None: (
        np.mean(a) if weights is None else np.sum(a * weights) / np.sum(weights)
    ),
    np.var: lambda a, *, ddof=0: _variance(a, ddof),
    np.std: lambda a, *, ddof=0: np.sqrt(_variance(a, ddof)),
    np.linalg.norm: lambda a: np.sqrt(np.sum(a**2)),
    np.clip: _clip,
    np.round: lambda a, decimals=0: np.rint(a * 10**decimals) / 10**decimals,
    np.sort: _sort,
    np.median: _median,
    np.argmax: partial(_first, np.max),
    np.argmin: partial(_first, np.min),
}
UFUNCS: dict[str, Callable[..., Any]] = {
    "fabs": abs,
    "reciprocal": lambda a: 1 / a,
    "log1p": lambda a: np.log(a + 1),
    "log2": lambda a: np.log(a) / np.log(2),
    "log10": lambda a: np.log(a) / np.log(10),
    "expm1": lambda a: np.exp(a) - 1,
    "logaddexp": _log_add_exp,
    "hypot": lambda a, b: np.sqrt(a**2 + b**2),
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": lambda a, b: a - np.floor(a / b) * b,
    "isnan": lambda a: a != a,
    "isfinite": lambda a: abs(a) < np.inf,
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_not": lambda a: a == 0,
    "expit": lambda a: 1 / (1 + np.exp(-a)),
    "logit": lambda a: np.log(a / (1 - a)),
    "ndtr": lambda a: special.erfc(a / -np.sqrt(2)) / 2,
    **dict.fromkeys(("deg2rad", "radians"), lambda a: a * (np.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda a: a * (180 / np.pi)),
}

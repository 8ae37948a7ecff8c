"""Versions of the functions that would turn a recorded value into a plain number or array.

While a function is recorded, a copy of it sees these under the names `math.exp`, `max`, `np.array`
and so on. The function itself, and the modules, are never changed.
"""

import math
import random
import sys
import types
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from scipy import special

from observerzoo.compiler.errors import FunctionError, current_place
from observerzoo.compiler.recording import formulas, ordering
from observerzoo.compiler.recording.paths import Recorder
from observerzoo.compiler.recording.references import rebind
from observerzoo.compiler.recording.tracing import Constant, Traced, as_array, lift

_MATH = {
    **{name: name for name in ("exp", "expm1", "log1p", "log2", "log10", "sqrt", "fabs", "hypot")},
    **{name: name for name in ("sin", "cos", "tan", "tanh", "floor", "ceil", "radians", "degrees")},
    **{name: name for name in ("sinh", "cosh", "trunc", "copysign", "isnan", "isinf", "isfinite")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2")},
    "pow": "power",
}
_FORMULAS: list[tuple[Any, Callable[..., Any]]] = [
    *((getattr(math, name), getattr(np, same)) for name, same in _MATH.items()),
    (math.log, lambda a, base=math.e: np.log(a) / np.log(base)),
    (math.erf, special.erf),
    (math.erfc, special.erfc),
    (math.lgamma, special.gammaln),
    (max, lambda *each: reduce(np.maximum, each if len(each) > 1 else each[0])),
    (min, lambda *each: reduce(np.minimum, each if len(each) > 1 else each[0])),
    (sorted, lambda a, reverse=False: list(np.sort(a))[:: -1 if reverse else 1]),
    *((kind, partial(Traced.astype, dtype=kind)) for kind in (float, int)),
    (np.array, lambda a, dtype=None: a.copy() if dtype is None else a.astype(dtype)),
    (np.asarray, lambda a, dtype=None: a if dtype is None else a.astype(dtype)),
    (np.full, lambda shape, fill_value, dtype=None: np.ones(shape) * fill_value),
    (np.take, ordering.take),
    (special.logsumexp, formulas.log_sum_exp),
    (special.softmax, formulas.softmax),
    (special.log_softmax, lambda x, axis=None: x - formulas.log_sum_exp(x, axis, keepdims=True)),
]
_BLANKS = (np.zeros, np.ones, np.empty, np.full)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def _normal_log_density(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return -(((x - loc) / scale) ** 2) / 2 - np.log(scale * np.sqrt(2 * np.pi))


def _von_mises_log_density(x: Any, kappa: Any, loc: Any = 0) -> Any:
    return kappa * (np.cos(x - loc) - 1) - np.log(2 * np.pi * special.i0e(kappa))


def _densities(log_density: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {"logpdf": log_density, "pdf": lambda *a, **k: np.exp(log_density(*a, **k))}


_DISTRIBUTIONS = {
    "norm": {
        **_densities(_normal_log_density),
        "cdf": lambda x, loc=0, scale=1: special.ndtr((x - loc) / scale),
        "sf": lambda x, loc=0, scale=1: special.ndtr((loc - x) / scale),
        "logcdf": lambda x, loc=0, scale=1: special.log_ndtr((x - loc) / scale),
        "logsf": lambda x, loc=0, scale=1: special.log_ndtr((loc - x) / scale),
        "ppf": lambda q, loc=0, scale=1: loc + scale * special.ndtri(q),
    },
    "vonmises": _densities(_von_mises_log_density),
}


class _Standin:
    """An object with some of its attributes replaced."""

    def __init__(self, original: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _original=original)

    def __call__(self, *given: Any, **named: Any) -> Any:
        return self._original(*given, **named)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


class _Either:
    """Calls `formula` if it is given a recorded value, and otherwise `original`."""

    def __init__(self, original: Any, formula: Callable[..., Any]) -> None:
        self.original, self.formula = original, formula
        if original is float or original is int:
            # So that it still names a type.
            self.dtype = np.dtype(original)

    def __call__(self, *given: Any, **named: Any) -> Any:
        given = tuple(list(x) if isinstance(x, types.GeneratorType | map) else x for x in given)
        lifted = [lift(x) for x in given]
        if any(isinstance(x, Traced) for x in (*lifted, *named.values())):
            return self.formula(*(as_array(x) if type(x) is list else x for x in lifted), **named)
        return _indexable(self.original(*given, **named))

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self.original)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.original, name)
        return _Either(value, value) if callable(value) else value


def _indexable(value: Any) -> Any:
    return value.view(Constant) if type(value) is np.ndarray and value.ndim else value


def recordable(function: Callable[..., Any], record: Recorder) -> Callable[..., Any]:
    """A copy of a function that, like its helpers, sees the stand-ins."""

    def blank(make: Callable[..., Any], *given: Any, **named: Any) -> Any:
        """An array that is about to be filled, so it must be able to hold recorded values."""
        array = make(*given, **named)
        return array if isinstance(array, Traced) else Traced(record, array, array.dtype == bool)

    def substitute(value: Any) -> Any:
        if (guarded := _guarded(value)) is not value:
            methods = _DISTRIBUTIONS.get(getattr(value, "name", ""), {})
            either = {name: _Either(getattr(value, name), f) for name, f in methods.items()}
            return _Standin(guarded, **either) if either else guarded
        formula = next((formula for original, formula in _FORMULAS if value is original), None)
        if any(value is maker for maker in _BLANKS):
            make = np.zeros if value is np.empty else value
            return partial(blank, _Either(make, formula) if formula else make)
        is_numpy = callable(value) and getattr(value, "__module__", "") in ("numpy", "numpy.linalg")
        if formula or isinstance(value, np.ufunc) or (is_numpy and not isinstance(value, type)):
            return _Either(value, formula or value)
        return _indexable(value)

    return rebind(function, substitute)


def without_other_randomness(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of a function that stops at the line where it draws from a generator of its own."""
    return rebind(function, _guarded)


def _guarded(value: Any) -> Any:
    if isinstance(getattr(value, "__self__", None), _GENERATORS):
        return _refuse
    if isinstance(value, _GENERATORS):
        return _Standin(value, **{x: _refuse for x in dir(value) if not x.startswith("_")})
    if value is np.random.default_rng:
        return lambda seed=None: _refuse() if seed is None else value(seed)
    stats = sys.modules.get("scipy.stats")
    if stats and isinstance(value, stats.rv_continuous | stats.rv_discrete):
        return _Standin(value, rvs=_refuse)
    return value


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise FunctionError(
        "it draws from random numbers of its own, such as NumPy's global ones. "
        "Draw from the argument `random`, as in random.normal(mean, sd).",
        current_place(),
    )

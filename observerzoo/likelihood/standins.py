"""Versions of the functions that would turn a recorded value into a plain number or array.

While a rule is recorded, a copy of it sees these under the names `math.exp`, `max`, `np.array`
and so on. The rule itself, and the modules, are never changed.
"""

import math
import types
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special, stats

from observerzoo.likelihood import formulas
from observerzoo.likelihood.record import Record
from observerzoo.likelihood.references import rebind
from observerzoo.likelihood.tracing import Traced, lift

_MATH = {
    **{name: name for name in ("exp", "expm1", "log1p", "log2", "log10", "sqrt", "fabs", "hypot")},
    **{name: name for name in ("sin", "cos", "tan", "tanh", "floor", "ceil", "radians", "degrees")},
    **{"atan": "arctan", "atan2": "arctan2", "pow": "power", "isnan": "isnan"},
}
_FORMULAS: list[tuple[Any, Callable[..., Any]]] = [
    *((getattr(math, name), getattr(np, same)) for name, same in _MATH.items()),
    (math.log, lambda a, base=math.e: np.log(a) / np.log(base)),
    (math.erf, special.erf),
    (math.erfc, special.erfc),
    (max, lambda *each: reduce(np.maximum, each if len(each) > 1 else each[0])),
    (min, lambda *each: reduce(np.minimum, each if len(each) > 1 else each[0])),
    (sorted, lambda a, reverse=False: list(np.sort(a))[:: -1 if reverse else 1]),
    (float, lambda a: a * 1),
    (np.array, lambda a, dtype=None: a.astype(dtype)),
    (np.asarray, lambda a, dtype=None: a),
    (special.logsumexp, formulas.log_sum_exp),
    (special.softmax, formulas.softmax),
]
_NORMAL = {
    "logpdf": formulas.normal_log_density,
    "pdf": lambda *given, **named: np.exp(formulas.normal_log_density(*given, **named)),
    "cdf": lambda x, loc=0, scale=1: special.ndtr((x - loc) / scale),
}


class _Either:
    """Calls `formula` if it is given a recorded value, and otherwise `original`."""

    dtype = np.dtype(float)
    """Lets the stand-in for `float` still name a type."""

    def __init__(self, original: Any, formula: Callable[..., Any]) -> None:
        self.original, self.formula = original, formula

    def __call__(self, *given: Any, **named: Any) -> Any:
        given = tuple(list(x) if isinstance(x, types.GeneratorType | map) else x for x in given)
        lifted = [lift(x) for x in given]
        if any(isinstance(x, Traced) for x in (*lifted, *named.values())):
            return self.formula(*lifted, **named)
        return self.original(*given, **named)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self.original)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.original, name)
        return _Either(value, value) if callable(value) else value


def recordable(function: Callable[..., Any], record: Record) -> Callable[..., Any]:
    """A copy of a rule that, like its helpers, sees the stand-ins."""

    def blank(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
        """An array that is about to be filled, so it must be able to hold recorded values."""
        array = np.zeros(*given, **named) if original is np.empty else original(*given, **named)
        plain = isinstance(array, Traced) or array.dtype != float
        return array if plain else Traced(record, array)

    def substitute(value: Any) -> Any:
        if value is stats.norm:
            methods = {name: _Either(getattr(value, name), f) for name, f in _NORMAL.items()}
            return types.SimpleNamespace(**methods)
        if any(value is maker for maker in (np.zeros, np.ones, np.empty)):
            return partial(blank, value)
        for original, formula in _FORMULAS:
            if value is original:
                return _Either(value, formula)
        if isinstance(value, np.ufunc | type(np.sum)):
            return _Either(value, value)
        return value

    return rebind(function, substitute)

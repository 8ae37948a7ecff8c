"""A rule that cannot be recorded is called once for each draw, by numba or else by Python."""

import ctypes
import inspect
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from scipy import special

from observerzoo.likelihood.machine import CHUNK, decimal
from observerzoo.likelihood.references import rebind

type Plan = list[tuple[str, Any]]
"""Each argument with its value, or with source text that gives its value."""

CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_float)] * 3)

_LOOP = """
def decide(prepared, stimulus, decisions):
    rows = view(prepared, ({rows}, {chunk}))
    constants = np.array([decimal(value) for value in rows[2 * {size} :, 0]])
    for i in range({chunk}):
        x = view(stimulus, ({size},)) + rows[: {size}, i].astype(np.float64)
        precision = rows[{size} : 2 * {size}, i].astype(np.float64)
        try:
            decisions[i] = rule({arguments})
        except Exception:
            decisions[i] = np.nan
"""


def stepwise_function(function: Any, plan: Plan, size: int, rows: int, compiled: bool) -> Any:
    """A `decide` whose `prepared` holds the errors, the precisions and then the constants."""
    arguments = ", ".join(f"{name}={value}" for name, value in plan)
    source = _LOOP.format(rows=rows, chunk=CHUNK, size=size, arguments=arguments)

    def loop(rule: Any, view: Any) -> Any:
        namespace = {"np": np, "rule": rule, "view": view, "decimal": decimal}
        exec(source, namespace)
        return namespace["decide"]

    if compiled:
        signature = numba.void(*[numba.types.CPointer(numba.float32)] * 3)
        rule = rebind(function, _compilable, modules=False)
        return numba.cfunc(signature)(loop(rule, numba.carray))
    callback = CALLBACK(np.errstate(all="ignore")(loop(function, np.ctypeslib.as_array)))
    address = ctypes.cast(callback, ctypes.c_void_p).value
    return types.SimpleNamespace(callback=callback, address=address)


def _compilable(value: Any) -> Callable[..., Any]:
    value = _log_sum_exp if value is special.logsumexp else value
    options: dict[str, Any] = {"error_model": "numpy", "boundscheck": True}
    return numba.njit(**options)(value) if inspect.isfunction(value) else value


def _log_sum_exp(a: Any) -> Any:
    total = -np.inf
    for value in a:
        total = np.logaddexp(total, value)
    return total

"""A rule that cannot be recorded is called once for each draw, compiled if numba can."""

import ctypes
import hashlib
import inspect
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

type Plan = list[tuple[str, Any]]
"""Each argument with its value, or with source text that gives its value."""

_LOOP = """
def decide(prepared, stimulus, decisions):
    rows = view(prepared, ({rows}, {chunk}))
    constants = rows[2 * {size} :, 0].astype(np.float64)
    for i in range({chunk}):
        x = view(stimulus, ({size},)) + rows[: {size}, i].astype(np.float64)
        precision = rows[{size} : 2 * {size}, i].astype(np.float64)
        try:
            decisions[i] = rule({arguments})
        except Exception:
            decisions[i] = np.nan
"""


def stepwise_function(function: Callable[..., Any], plan: Plan, size: int, chunk: int) -> Any:
    """A `decide` whose `prepared` holds the errors, the precisions and then the constants."""
    arguments = ", ".join(f"{name}={value}" for name, value in plan)
    source = _LOOP.format(
        rows=2 * size + len(plan) + 1, chunk=chunk, size=size, arguments=arguments
    )

    def loop(rule: Any, view: Any) -> Any:
        namespace = {"np": np, "rule": rule, "view": view}
        exec(source, namespace)
        return namespace["decide"]

    try:
        signature = numba.void(*[numba.types.CPointer(numba.float32)] * 3)
        return numba.cfunc(signature)(loop(_compilable(function), numba.carray))
    except (numba.core.errors.NumbaError, numba.core.errors.UnsupportedBytecodeError):
        kind = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_float)] * 3)
        callback = kind(loop(function, np.ctypeslib.as_array))
        return types.SimpleNamespace(
            callback=callback, address=ctypes.cast(callback, ctypes.c_void_p).value
        )


def _compilable(function: Any) -> Any:
    """The function under numba, and likewise the plain functions that it calls."""
    helpers = {
        name: _compilable(value)
        for name, value in inspect.getclosurevars(function).globals.items()
        if inspect.isfunction(value) and value is not function and _is_own(value, function)
    }
    scope = function.__globals__ | helpers
    copy = types.FunctionType(
        function.__code__, scope, None, function.__defaults__, function.__closure__
    )
    return numba.njit(error_model="numpy")(copy)


def _is_own(helper: Any, caller: Any) -> bool:
    package = helper.__module__.partition(".")[0]
    return helper.__module__ == caller.__module__ or package not in ("numpy", "scipy")


def behaviour(function: Callable[..., Any], plan: Plan, size: int) -> str:
    """A hash of the function's code, of all that it refers to, and of its answers on probes."""
    rng = np.random.default_rng(0)
    digest = hashlib.sha256(repr((plan, _references(function, set()))).encode())
    for _ in range(64):
        scope = {
            "x": rng.normal(0, 10, size),
            "precision": rng.gamma(1, 0.2, size),
            "constants": rng.random(len(plan) + 1),
        }
        with np.errstate(all="ignore"):
            answer = function(**{name: eval(str(value), scope) for name, value in plan})
        digest.update(np.asarray(answer, np.float32).tobytes())
    return digest.hexdigest()


def _references(value: Any, seen: set[int]) -> Any:
    value = getattr(value, "py_func", value)
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, [_references(c, seen) for c in value.co_consts]
    if inspect.isfunction(value) and id(value) not in seen:
        seen.add(id(value))
        variables = inspect.getclosurevars(value)
        used = [*variables.globals.values(), *variables.nonlocals.values()]
        modules = [module for module in used if inspect.ismodule(module)]
        used += [vars(module).get(name) for module in modules for name in value.__code__.co_names]
        own = [x for x in used if not inspect.isfunction(x) or _is_own(x, value)]
        return [_references(x, seen) for x in (value.__code__, value.__defaults__, *own)]
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return repr(value) if isinstance(value, int | float | str | tuple | list | dict) else None

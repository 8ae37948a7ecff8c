"""What a user's function refers to: its helpers, its constants, and theirs in turn."""

import builtins
import hashlib
import inspect
import types
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from observerzoo.compiler.errors import LIBRARIES


def _is_own(value: Any) -> bool:
    """Whether it is a function of the user's, or of the zoo's."""
    module = str(getattr(value, "__module__", ""))
    foreign = module.split(".")[0] in LIBRARIES or module.startswith("observerzoo.compiler")
    return inspect.isfunction(value) and not foreign


def _names(code: types.CodeType) -> list[str]:
    """Its globals and attributes, with those of the functions and generators inside it."""
    inner = [part for part in code.co_consts if isinstance(part, types.CodeType)]
    return [*code.co_names, *(name for part in inner for name in _names(part))]


def _globals(function: Any) -> dict[str, Any]:
    scope = vars(builtins) | function.__globals__
    return {name: scope[name] for name in _names(function.__code__) if name in scope}


def _enclosed(function: Any) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def rebind(function: Any, substitute: Callable[[Any], Any]) -> Any:
    """A copy that sees `substitute(value)` for each value that it names, as do its helpers.

    The same holds for what it takes from a module.
    """
    copies: dict[int, Any] = {}

    def swap(value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return _View(value, swap)
        if isinstance(value, partial):
            named = {name: swap(x) for name, x in value.keywords.items()}
            return partial(swap(value.func), *map(swap, value.args), **named)
        value = getattr(value, "py_func", value)
        if not _is_own(value):
            return substitute(value)
        if id(value) not in copies:
            # A function that calls itself finds the original.
            copies[id(value)] = value
            scope = value.__globals__ | {name: swap(x) for name, x in _globals(value).items()}
            cells = tuple(types.CellType(swap(x)) for x in _enclosed(value))
            copy = types.FunctionType(value.__code__, scope, None, value.__defaults__, cells)
            copy.__kwdefaults__ = value.__kwdefaults__
            copies[id(value)] = copy
        return copies[id(value)]

    return swap(function)


class _View:
    def __init__(self, module: types.ModuleType, swap: Callable[[Any], Any]) -> None:
        self._module, self._swap = module, swap

    def __getattr__(self, name: str) -> Any:
        return self._swap(getattr(self._module, name))


def fingerprint(function: Callable[..., Any]) -> str:
    """A hash that an edit to a function, to its helpers or to its constants changes."""
    return hashlib.sha256(repr(_contents(function)).encode()).hexdigest()[:24]


def _contents(value: Any, names: tuple[str, ...] = (), within: tuple[int, ...] = ()) -> Any:
    """Plain data that change with a function's code or with anything that it refers to.

    Of a module or any other object, only the attributes that the code `names` count.
    """
    value = getattr(value, "py_func", value)
    if id(value) in within:
        return None
    inside = partial(_contents, names=names, within=(*within, id(value)))
    if _is_own(value):
        # The docstring is a constant too, but its wording decides nothing.
        constants = [c for c in value.__code__.co_consts if c is not value.__doc__]
        used = [_globals(value), _enclosed(value), value.__defaults__, value.__kwdefaults__]
        named = tuple(_names(value.__code__))
        return value.__code__.co_code, named, inside([constants, used], names=named)
    if isinstance(value, types.CodeType):
        return value.co_code, inside(value.co_consts)
    if isinstance(value, np.ndarray | np.generic):
        return inside(value.tolist())
    if isinstance(value, Mapping):
        return inside(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(repr(inside(item)) for item in value)
    if isinstance(value, list | tuple):
        return [inside(item) for item in value]
    if isinstance(value, partial):
        return inside([value.func, value.args, value.keywords])
    if value is None or isinstance(value, int | float | str | bytes | range):
        return value
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "builtins")
    if str(home).split(".")[0] in LIBRARIES and not isinstance(value, types.SimpleNamespace):
        return getattr(value, "__name__", None)
    return [inside(inspect.getattr_static(value, name, None)) for name in names]

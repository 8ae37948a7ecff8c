"""Arrays that write what NumPy does to them in a `Record`."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from observerzoo.likelihood.formulas import FUNCTIONS, UFUNCS, log_sum_exp
from observerzoo.likelihood.record import Record
from observerzoo.likelihood.source import OPERATIONS, TESTS


class Traced(NDArrayOperatorsMixin):
    """`items` holds operands. Slices of it are views, so changes in place act as in NumPy."""

    def __init__(self, record: Record, items: Any, boolean: bool = False) -> None:
        self.record, self.items, self.boolean = record, np.asarray(items, object), boolean
        self.shape, self.size, self.ndim = self.items.shape, self.items.size, self.items.ndim

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, Traced):
            return Traced(self.record, self.items[index], self.boolean)
        if index.boolean:
            raise TypeError("it selects items by a mask; use np.where(mask, items, 0)")
        chosen = self[0]
        for place in range(1, len(self)):
            chosen = np.where((index == place) | (index == place - len(self)), self[place], chosen)
        return chosen

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, Traced):
            if np.ndim(value) or (index.ndim and not index.boolean):
                raise TypeError("it assigns an array to chosen items; use np.where")
            mask = index if index.boolean else index % len(self) == np.arange(len(self))
            index, value = ..., np.where(mask, value, self)
        self.items[index] = _items(lift(value))[()]

    def __iter__(self) -> Iterator["Traced"]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return self.record.truth(self.items.item())

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("it passes values to a function that cannot be recorded")

    def __float__(self) -> float:
        return self.__array__()

    def __index__(self) -> int:
        raise TypeError("it uses a value as a whole number or an index")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """An array's methods are NumPy's functions of the same names."""
        if name.startswith("_") or not callable(function := getattr(np, name, None)):
            raise AttributeError(f".{name} cannot be recorded")
        return functools.partial(function, self)

    @property
    def T(self) -> Any:
        return Traced(self.record, self.items.T, self.boolean)

    def astype(self, _: Any) -> Any:
        """Truncation to whole numbers would be missed here, and is caught on the probes."""
        return Traced(self.record, self.items.copy())

    def reshape(self, *shape: Any) -> Any:
        return Traced(self.record, self.items.reshape(*shape), self.boolean)

    def sort(self) -> None:
        self[...] = np.sort(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        (out,), name = options.pop("out", [None]), ufunc.__name__
        inputs = tuple(map(lift, inputs))
        if ufunc is np.matmul:
            result = self._on_scalars(ufunc, inputs, options)
        elif ufunc is np.logaddexp and method == "reduce":
            result = log_sum_exp(*inputs, **{"axis": 0, **options})
        elif name in UFUNCS and method == "__call__":
            result = UFUNCS[name](*inputs, **options)
        else:
            if name == "add" and all(map(_is_boolean, inputs)) and method == "__call__":
                name = "bitwise_or"
            result = self._map(name, ufunc.nin, method, *inputs, **options)
        # For a number, `a += b` means `a = a + b`.
        if out is None or not np.ndim(out):
            return result
        if not isinstance(out, Traced):
            raise TypeError("it adds to a plain array in place; write a = a + b")
        out[...] = result
        return out

    def _map(self, operation: str, arity: int, method: str, *inputs: Any, **options: Any) -> Any:
        if operation not in OPERATIONS:
            raise TypeError(f"{operation} cannot be recorded")
        scalar = np.frompyfunc(functools.partial(self.record.apply, operation), arity, 1)
        items = getattr(scalar, method)(*map(_items, inputs), **options)
        return Traced(self.record, items, operation in TESTS)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.ndim, np.shape, np.size):
            return function(self.items, *args[1:], **kwargs)
        if function is np.where and len(args) == 3:
            return self._map("where", 3, "__call__", *map(lift, args))
        if function in (np.ravel, np.flip, np.transpose):
            return Traced(self.record, function(self.items, *args[1:], **kwargs), self.boolean)
        try:
            if function in FUNCTIONS:
                return FUNCTIONS[function](*args, **kwargs)
            return self._on_scalars(function, args, kwargs)
        except (TypeError, ValueError) as error:
            raise TypeError(f"this use of np.{function.__name__} cannot be recorded") from error

    def _on_scalars(self, function: Any, args: Any, kwargs: Any) -> Any:
        """Let NumPy itself rearrange, add and multiply single values, as it does for objects."""
        result = function(*_unpack(args), **{key: _unpack(x) for key, x in kwargs.items()})
        return tuple(map(self._pack, result)) if isinstance(result, tuple) else self._pack(result)

    def _pack(self, scalars: Any) -> Any:
        if not isinstance(scalars, _Scalar) and getattr(scalars, "dtype", None) != object:  # noqa: E721
            return scalars
        operands = np.frompyfunc(lambda x: getattr(x, "operand", x), 1, 1)
        return Traced(self.record, operands(scalars))


class _Scalar:
    """One operand with only arithmetic, so that NumPy takes it for an element and not an array."""

    def __init__(self, record: Record, operand: Any) -> None:
        self.record, self.operand = record, operand

    def _do(self, operation: str, *others: Any, reflected: bool = False) -> Any:
        if any(isinstance(other, np.ndarray) for other in others):
            return NotImplemented
        operands = [getattr(x, "operand", x) for x in (self, *others)][:: -1 if reflected else 1]
        return _Scalar(self.record, self.record.apply(operation, *operands))

    __add__ = __radd__ = functools.partialmethod(_do, "add")
    __mul__ = __rmul__ = functools.partialmethod(_do, "multiply")
    __sub__ = functools.partialmethod(_do, "subtract")
    __rsub__ = functools.partialmethod(_do, "subtract", reflected=True)
    __truediv__ = functools.partialmethod(_do, "divide")
    __rtruediv__ = functools.partialmethod(_do, "divide", reflected=True)

    def __bool__(self, *_: Any) -> bool:
        raise TypeError("a comparison inside NumPy cannot be recorded")

    __eq__ = __ne__ = __bool__


def _unpack(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_unpack, value))
    if not isinstance(value, Traced):
        return value
    return np.frompyfunc(functools.partial(_Scalar, value.record), 1, 1)(value.items)


def lift(value: Any) -> Any:
    """A list that holds recorded values, as one array; anything else as it is."""
    if not isinstance(value, list | tuple):
        return value
    parts = [lift(part) for part in value]
    traced = [part for part in parts if isinstance(part, Traced)]
    if not traced or len({np.shape(part) for part in parts}) > 1:
        return value
    boolean = all(map(_is_boolean, parts))
    return Traced(traced[0].record, np.stack([_items(part) for part in parts]), boolean)


def _items(value: Any) -> Any:
    return value.items if isinstance(value, Traced) else np.asarray(value, object)


def _is_boolean(value: Any) -> bool:
    return value.boolean if isinstance(value, Traced) else np.asarray(value).dtype == bool

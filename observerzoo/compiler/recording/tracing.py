"""Arrays that write what NumPy does to them in a record."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from observerzoo.compiler.errors import Unrecordable, current_place
from observerzoo.compiler.record import COMPARISONS, Scalar, numpy_function
from observerzoo.compiler.recording import formulas, ordering
from observerzoo.compiler.recording.algebra import ALGEBRA
from observerzoo.compiler.recording.paths import Recorder

_FUNCTIONS = formulas.FUNCTIONS | ordering.FUNCTIONS | ALGEBRA
_LOGICAL = {"bitwise_and": "multiply", "bitwise_or": "maximum", "bitwise_xor": "not_equal"}
_REARRANGING = (
    *(np.ravel, np.flip, np.transpose, np.reshape, np.squeeze, np.expand_dims, np.moveaxis),
    *(np.broadcast_to, np.copy, np.roll, np.tile, np.repeat, np.atleast_1d),
)


class Traced(NDArrayOperatorsMixin):
    """`items` holds operands. Slices of it are views, so changes in place act as in NumPy."""

    def __init__(self, record: Recorder, items: Any, boolean: bool = False) -> None:
        self.record, self.items, self.boolean = record, np.asarray(items, object), boolean
        self.shape, self.size, self.ndim = self.items.shape, self.items.size, self.items.ndim

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Traced]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        parts = _index(index, self.shape)
        if any(isinstance(part, Traced) for part in parts):
            return _chosen(self, parts)
        return Traced(self.record, self.items[parts], self.boolean)

    def __setitem__(self, index: Any, value: Any) -> None:
        value = as_array(value)
        if isinstance(index, Traced) and index.boolean and not value.ndim:
            index, value = ..., np.where(index, value, self)
        parts = _index(index, self.shape)
        if not any(isinstance(part, Traced) for part in parts):
            self.items[parts] = _items(value)[()]
        elif self.ndim == 1:
            places = ordering.position(np.ravel(parts[0]), len(self))
            for place, item in zip(places, np.broadcast_to(value, places.shape), strict=True):
                self[...] = np.where(place == np.arange(len(self)), item, self)
        else:
            raise Unrecordable("it assigns to chosen items of a matrix; use np.where")

    def __bool__(self) -> bool:
        return self.record.truth(self.items.item())

    def __index__(self) -> int:
        if self.ndim:
            raise Unrecordable("it indexes a plain array by an array; use np.take")
        return self.record.whole_number(self.items.item())

    def __hash__(self) -> int:
        return hash(float(self))

    def __float__(self) -> float:
        return self.__array__().item()

    def __round__(self, decimals: int = 0) -> Any:
        return np.round(self, decimals)

    def __array__(self, *_: Any, **__: Any) -> Any:
        known = [self.record.known(item) for item in self.items.flat]
        if None in known:
            raise Unrecordable("it passes values to a function that cannot be recorded")
        return np.array(known, bool if self.boolean else float).reshape(self.shape)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """An array's methods are NumPy's functions of the same names."""
        if name.startswith("_") or not callable(function := getattr(np, name, None)):
            raise AttributeError(f".{name} cannot be recorded")
        return functools.partial(function, self)

    @property
    def T(self) -> Any:
        return np.transpose(self)

    @property
    def span(self) -> tuple[float, float]:
        """Bounds on all its values."""
        spans = [self.record.span(self.record.apply("add", x, 0)) for x in self.items.flat]
        return min((x[0] for x in spans), default=0), max((x[1] for x in spans), default=0)

    @property
    def is_constant(self) -> bool:
        return not any(isinstance(item, str) for item in self.items.flat)

    def astype(self, dtype: Any) -> Any:
        kind = np.dtype(dtype).kind
        if kind == "b":
            return self != 0
        return np.trunc(self) if kind in "iu" and not self.boolean else self * 1.0

    def reshape(self, *shape: Any) -> Any:
        return Traced(self.record, self.items.reshape(*shape), self.boolean)

    def flatten(self) -> Any:
        return np.ravel(self).copy()

    def item(self) -> Any:
        return self.reshape(())

    def sort(self) -> None:
        self[...] = np.sort(self)

    def as_step(self, operation: str, detail: Any) -> Any:
        """An operation that is no ufunc, on each value."""
        scalar = functools.partial(self.record.apply, operation, detail=detail)
        return Traced(self.record, np.frompyfunc(scalar, 1, 1)(self.items))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        (out,), name = options.pop("out", [None]), ufunc.__name__
        inputs = tuple(map(lift, inputs))
        if ufunc.signature:
            result = self._on_scalars(ufunc, inputs, options)
        elif ufunc is np.logaddexp and method == "reduce":
            result = formulas.log_sum_exp(*inputs, **{"axis": 0, **options})
        elif name in formulas.UFUNCS and method == "__call__":
            result = formulas.UFUNCS[name](*inputs, **options)
        else:
            boolean = all(map(_is_boolean, inputs))
            if name == "add" and boolean and method == "__call__":
                name = "bitwise_or"
            elif ufunc.nout > 1 or not _is_named(ufunc):
                raise Unrecordable(f"{name} cannot be recorded")
            result = self._map(_LOGICAL.get(name, name), method, *inputs, nin=ufunc.nin, **options)
            result.boolean = name in (*COMPARISONS, "isnan") or (boolean and name in _LOGICAL)
        # For a number, `a += b` means `a = a + b`.
        if out is None or not np.ndim(out):
            return result
        if not isinstance(out, Traced):
            raise Unrecordable("it adds to a plain array in place; write a = a + b")
        out[...] = result
        return out

    def _map(self, operation: str, method: str, *inputs: Any, nin: int, **options: Any) -> Any:
        self.record.place = current_place()
        identity = {"identity": {"add": 0.0, "multiply": 1.0}.get(operation)}
        scalar = np.frompyfunc(functools.partial(self.record.apply, operation), nin, 1, **identity)
        return Traced(self.record, getattr(scalar, method)(*map(_items, inputs), **options))

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.ndim, np.shape, np.size):
            return function(self.items, *args[1:], **kwargs)
        if function is np.where and len(args) == 3:
            condition, *sides = map(lift, args)
            result = self._map("where", "__call__", condition, *sides, nin=3)
            return Traced(self.record, result.items, all(map(_is_boolean, sides)))
        if function in _REARRANGING and args[0] is self:
            return Traced(self.record, function(self.items, *args[1:], **kwargs), self.boolean)
        if function in (np.zeros_like, np.ones_like, np.empty_like):
            blank = np.empty(self.shape, bool if self.boolean else float)
            blank = (np.ones_like if function is np.ones_like else np.zeros_like)(blank, **kwargs)
            return Traced(self.record, blank, blank.dtype == bool)
        try:
            if function in _FUNCTIONS:
                return _FUNCTIONS[function](*map(lift, args), **kwargs)
            return self._on_scalars(function, args, kwargs)
        except TypeError as error:
            raise Unrecordable(f"this use of np.{function.__name__} cannot be recorded") from error

    def _on_scalars(self, function: Any, args: Any, kwargs: Any) -> Any:
        """Let NumPy itself rearrange, add and multiply single values, as it does for objects."""
        self.record.place = current_place()
        result = function(*_unpack(args), **{key: _unpack(x) for key, x in kwargs.items()})
        several = isinstance(result, tuple | list)
        return type(result)(map(self._pack, result)) if several else self._pack(result)

    def _pack(self, scalars: Any) -> Any:
        if not isinstance(scalars, Scalar) and getattr(scalars, "dtype", None) != object:  # noqa: E721
            return scalars
        operands = np.frompyfunc(lambda x: getattr(x, "operand", x), 1, 1)
        return Traced(self.record, operands(scalars))


class Constant(np.ndarray):
    """A plain array that a recorded value can index."""

    def __getitem__(self, index: Any) -> Any:
        parts = _index(index, self.shape)
        if any(isinstance(part, Traced) for part in parts):
            return _chosen(self, parts)
        return super().__getitem__(parts)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(Constant)


def as_array(value: Any) -> Any:
    """`np.asarray`, which also takes recorded values and lists of them."""
    value = lift(value)
    return value if isinstance(value, Traced) else np.asarray(value)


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


def _index(index: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """An index's parts. Masks and slices set the result's shape, so each case is a path."""

    def bound(value: Any) -> Any:
        return np.clip(value, -max(shape), max(shape)) if isinstance(value, Traced) else value

    def plain(part: Any) -> Any:
        if isinstance(part, slice):
            return slice(bound(part.start), bound(part.stop), part.step)
        if isinstance(part, Traced) and part.boolean:
            return np.array([bool(x) for x in np.ravel(part)], bool).reshape(part.shape)
        return part.items.astype(int) if isinstance(part, Traced) and part.is_constant else part

    return tuple(plain(lift(part)) for part in (index if isinstance(index, tuple) else (index,)))


def _chosen(array: Any, parts: tuple[Any, ...]) -> Any:
    """`array[parts]`, where some parts are recorded whole numbers."""
    axis = next(i for i, part in enumerate(parts) if isinstance(part, Traced))
    before, index, after = parts[:axis], parts[axis], parts[axis + 1 :]
    if any(part is None or part is ... for part in before) or (
        index.ndim and (before or any(np.ndim(part) for part in after))
    ):
        raise Unrecordable("this mixture of indices cannot be recorded")
    if before or after:
        array = as_array([array[*before, k, *after] for k in range(array.shape[axis])])
    result = ordering.take(array, index, axis=0)
    return Traced(index.record, _items(result), _is_boolean(array))


def _unpack(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_unpack, value))
    if not isinstance(value, Traced):
        return value
    return np.frompyfunc(functools.partial(Scalar, value.record), 1, 1)(value.items)


def _items(value: Any) -> Any:
    return value.items if isinstance(value, Traced) else np.asarray(value, object)


def _is_boolean(value: Any) -> bool:
    return value.boolean if isinstance(value, Traced) else np.asarray(value).dtype == bool


def _is_named(ufunc: Any) -> bool:
    """Whether a record can find this function again by its name."""
    try:
        return numpy_function(ufunc.__name__) is ufunc
    except AttributeError:
        return False

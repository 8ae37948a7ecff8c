"""Sorting, searching and indexing of recorded values, with no branches."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from observerzoo.compiler.record import Table

_LONGEST_SCAN = 8
"""Longer arrays of constants are looked up, and not compared item by item."""


def position(index: Any, length: int) -> Any:
    """An index, counted from the start."""
    return index if index.span[0] >= 0 else np.where(index < 0, index + length, index)


def take(a: Any, indices: Any, axis: int | None = None) -> Any:
    """An index out of range gives NaN."""
    a = np.ravel(a) if axis is None else np.moveaxis(a, axis, 0)
    if not hasattr(indices, "span"):
        chosen = a[indices]
    else:
        index = position(indices, len(a)).reshape(indices.shape + (1,) * (a.ndim - 1))
        if _is_table(a):
            entry = np.arange(a[0].size).reshape(a.shape[1:])
            chosen = Table.of(np.ravel(a)).at(index * entry.size + entry)
        else:
            chosen = sum(np.where(index == k, item, 0) for k, item in enumerate(a))
        chosen = np.where(abs(index - (len(a) - 1) / 2) < len(a) / 2, chosen, np.nan)
    count = np.ndim(indices)
    return np.moveaxis(chosen, range(count), np.arange(count) + axis % a.ndim) if axis else chosen


def _is_table(a: Any) -> bool:
    return len(a) > _LONGEST_SCAN and getattr(a, "is_constant", True)


def _along_axis(function: Callable[[list[Any]], Any], default: int | None) -> Callable[..., Any]:
    """`function` takes the slices along an axis, and gives a list of them or a single one."""

    def apply(a: Any, axis: int | None = default, kind: str | None = None) -> Any:
        result = function(list(np.ravel(a) if axis is None else np.moveaxis(a, axis, 0)))
        return np.stack(result, axis or 0) if isinstance(result, list) else result

    return apply


def _sort(items: list[Any]) -> list[Any]:
    """Insertion by comparators."""

    def insert(ordered: list[Any], item: Any) -> list[Any]:
        result = []
        for other in ordered:
            result.append(np.minimum(other, item))
            item = np.maximum(other, item)
        return [*result, item]

    return reduce(insert, items, [])


def _argsort(items: list[Any]) -> list[Any]:
    """Stable: an item's rank is the number of items that come before it."""
    count = len(items)
    ranks = [
        sum(items[j] <= item if j < i else 1 - (item <= items[j]) for j in range(count) if j != i)
        for i, item in enumerate(items)
    ]
    places = [sum((rank == k) * i for i, rank in enumerate(ranks)) for k in range(count)]
    return [np.minimum(place + np.zeros_like(items[0]), count - 1) for place in places]


def _median(items: list[Any]) -> Any:
    ordered = _sort(items)
    return (ordered[(len(items) - 1) // 2] + ordered[len(items) // 2]) / 2


def _first(extreme: Callable[..., Any], items: list[Any]) -> Any:
    """The first place of the largest or the smallest value."""
    best, last = reduce(extreme, items), len(items) - 1
    return reduce(np.minimum, [np.where(item == best, k, last) for k, item in enumerate(items)])


def _search_sorted(a: Any, v: Any, side: str = "left") -> Any:
    before = np.less if side == "left" else np.less_equal
    if not _is_table(a):
        return sum(before(item, v) for item in a)
    count: Any = 0
    steps = 2 ** np.arange(len(a).bit_length())
    table = Table.of(np.pad(a, (0, 2 * steps[-1] - len(a)), "edge"))
    for step in steps[::-1].tolist():
        count = count + step * before(table.at(count, step - 1), v)
    return np.minimum(count, len(a))


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    if _is_table(xp) and np.allclose(np.diff(xp), xp[1] - xp[0], rtol=1e-9, atol=0):
        cell = np.floor((x - xp[0]) / (xp[1] - xp[0]))
    else:
        cell = np.searchsorted(xp, x, "right") - 1
    cell = np.clip(cell, 0, len(xp) - 2)
    (x0, x1), (y0, y1) = ((take(a[:-1], cell), take(a[1:], cell)) for a in (xp, fp))
    y = y0 + np.clip((x - x0) / np.where(x1 > x0, x1 - x0, 1), 0, 1) * (y1 - y0)
    y = y if left is None else np.where(x < xp[0], left, y)
    return y if right is None else np.where(x > xp[-1], right, y)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.take: take,
    np.sort: _along_axis(_sort, -1),
    np.argsort: _along_axis(_argsort, -1),
    np.median: _along_axis(_median, None),
    np.argmax: _along_axis(partial(_first, np.maximum), None),
    np.argmin: _along_axis(partial(_first, np.minimum), None),
    np.searchsorted: _search_sorted,
    np.digitize: lambda x, bins, right=False: _search_sorted(bins, x, "left" if right else "right"),
    np.interp: _interp,
}

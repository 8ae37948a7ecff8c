"""Linear algebra on small matrices of recorded values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class SignAndLog(NamedTuple):
    sign: Any
    logabsdet: Any


def _eliminate(matrix: Any) -> tuple[list[Any], Any]:
    """Gaussian elimination with pivoting: each row from its diagonal on, and the swaps' sign."""
    if np.ndim(matrix) != 2:
        raise TypeError("only one matrix at a time can be recorded")
    rest, rows, sign = list(matrix), [], 1.0
    while rest:
        pivot, *rest = rest
        for i, row in enumerate(rest):
            swap = abs(row[0]) > abs(pivot[0])
            pivot, rest[i] = np.where(swap, row, pivot), np.where(swap, pivot, row)
            sign = sign * (1 - 2 * swap)
        divisor = np.where(pivot[0] == 0, 1, pivot[0])
        rest = [row[1:] - row[0] / divisor * pivot[1:] for row in rest]
        rows.append(pivot)
    return rows, sign


def _solve(a: Any, b: Any) -> Any:
    rows, _ = _eliminate(np.concatenate([a, np.reshape(b, (len(a), -1))], axis=1))
    solved: list[Any] = []
    for row in reversed(rows):
        known = sum(row[1 + j] * value for j, value in enumerate(solved))
        solved.insert(0, (row[1 + len(solved) :] - known) / row[0])
    return np.reshape(np.stack(solved), np.shape(b))


def _signed_diagonal(a: Any) -> Any:
    """Factors of the determinant."""
    rows, sign = _eliminate(a)
    return np.stack([sign * rows[0][0], *(row[0] for row in rows[1:])])


def _slogdet(a: Any) -> SignAndLog:
    factors = _signed_diagonal(a)
    return SignAndLog(np.prod(np.sign(factors)), np.sum(np.log(abs(factors))))


def _cholesky(a: Any) -> Any:
    columns = []
    for k in range(len(a)):
        columns.append(np.where(np.arange(len(a)) >= k, a[:, k] / np.sqrt(a[k, k]), 0))
        a = a - columns[-1][:, None] * columns[-1]
    return np.stack(columns, axis=1)


ALGEBRA: dict[Any, Callable[..., Any]] = {
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: _solve(a, np.eye(len(a))),
    np.linalg.det: lambda a: np.prod(_signed_diagonal(a)),
    np.linalg.slogdet: _slogdet,
    np.linalg.cholesky: _cholesky,
}

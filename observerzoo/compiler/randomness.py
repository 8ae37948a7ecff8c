"""The `random` that a function is given: NumPy's Generator, by inverse CDFs.

Each value uses one number of a Sobol point, so it moves smoothly with the parameters.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from observerzoo.compiler.errors import FunctionError, current_place
from observerzoo.compiler.quantiles import gamma_quantile, poisson_quantile, von_mises_quantile
from observerzoo.compiler.recording.ordering import take
from observerzoo.compiler.recording.tracing import Traced, as_array
from observerzoo.compiler.sobol import MAX_DIMENSIONS

type Size = int | tuple[int, ...] | None


class Source:
    """`numbers(distribution, dimensions)` gives "normal" or "uniform" values, recorded or not."""

    def __init__(self, numbers: Callable[[str, range], Any]) -> None:
        self._numbers, self._used = numbers, 0

    def standard_normal(self, size: Size = None) -> Any:
        return self._draw("normal", size)[0]

    def random(self, size: Size = None) -> Any:
        return self._draw("uniform", size)[0]

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None) -> Any:
        z, loc, scale = self._draw("normal", size, loc, scale)
        return loc + _not_negative(scale) * z

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Size = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None) -> Any:
        u, low, high = self._draw("uniform", size, low, high)
        return low + (high - low) * u

    def exponential(self, scale: Any = 1.0, size: Size = None) -> Any:
        u, scale = self._draw("uniform", size, scale)
        return -_not_negative(scale) * np.log(u)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Size = None) -> Any:
        z, shape, scale = self._draw("normal", size, shape, scale)
        return gamma_quantile(shape, z) * _not_negative(scale)

    def vonmises(self, mu: Any, kappa: Any, size: Size = None) -> Any:
        z, mu, kappa = self._draw("normal", size, mu, kappa)
        angle = mu + von_mises_quantile(kappa, z)
        return angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))

    def poisson(self, lam: Any = 1.0, size: Size = None) -> Any:
        z, lam = self._draw("normal", size, lam)
        return _whole(poisson_quantile(lam, z))

    def integers(
        self, low: Any, high: Any = None, size: Size = None, *, endpoint: bool = False
    ) -> Any:
        u, low, high = self._draw("uniform", size, *((0, low) if high is None else (low, high)))
        count = high - low + endpoint
        return _whole(low + np.minimum(np.floor(u * count), _not_negative(count - 1)))

    def permutation(self, x: Any) -> Any:
        x = as_array(x)
        order = np.argsort(self.random(len(x) if x.ndim else operator.index(x)))
        return take(x, order, axis=0) if x.ndim else order

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        known = ", ".join(sorted(x for x in vars(Source) if not x.startswith("_")))
        raise FunctionError(f"`random` has no {name}. It has {known}.", current_place())

    def _draw(self, distribution: str, size: Any, *parameters: Any) -> tuple[Any, ...]:
        """Standard draws, followed by the parameters as arrays."""
        parameters = tuple(map(as_array, parameters))
        shape = np.broadcast_shapes(*(parameter.shape for parameter in parameters))
        if size is not None:
            wanted = tuple(map(operator.index, size if isinstance(size, tuple | list) else [size]))
            if np.broadcast_shapes(shape, wanted) != wanted:
                raise ValueError(f"parameters of shape {shape} do not fit the size {wanted}")
            shape = wanted
        start, self._used = self._used, self._used + math.prod(shape)
        if self._used > MAX_DIMENSIONS:
            problem = f"it draws over {MAX_DIMENSIONS:,} random numbers in a trial, the limit."
            raise FunctionError(problem, current_place())
        return self._numbers(distribution, range(start, self._used)).reshape(shape)[()], *parameters


def _not_negative(value: Any) -> Any:
    """NaN, where a Generator would refuse the value."""
    return np.where(value < 0, np.nan, value)


def _whole(value: Any) -> Any:
    if isinstance(value, Traced):
        return value
    if np.isnan(value).any():
        raise ValueError("a parameter of the distribution is negative or NaN")
    return value.astype(int)

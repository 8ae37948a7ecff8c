"""Functions of the von Mises distribution, for arrays and recorded values alike."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import ArrayLike
from scipy.special import i0e, i1e

from observerzoo.compiler.record import Array
from observerzoo.compiler.recording.tracing import as_array

_MIDDLE = 3.0
"""The precision at the middle of the range over which κ is a polynomial."""


def log_i0(kappa: ArrayLike) -> Array:
    """The log of the modified Bessel function I₀, which does not overflow.

    Parameters
    ----------
    kappa : array_like
        Concentrations of von Mises distributions.

    Returns
    -------
    ndarray
        log I₀(κ). A von Mises log density is κ cos x − log I₀(κ) − log 2π.

    Examples
    --------
    >>> import observerzoo as oz
    >>> print(oz.log_i0([0, 1, 1000]).round(3).tolist())
    [0.0, 0.236, 995.627]
    """
    size = abs(as_array(kappa))
    # Near 0 the sum loses its digits, and two terms of the series have them all.
    return np.where(size < 1e-2, size**2 / 4 * (1 - size**2 / 16), np.log(i0e(size)) + size)[()]


def concentration(precision: ArrayLike) -> Array:
    """The von Mises concentration that has a given precision (Fisher information).

    Parameters
    ----------
    precision : array_like
        J ≥ 0, in 1/radian².

    Returns
    -------
    ndarray
        The κ for which κ I₁(κ) / I₀(κ) = J, to six digits.

    Examples
    --------
    >>> import observerzoo as oz
    >>> print(oz.concentration([0, 1, 100]).round(3).tolist())
    [0.0, 1.608, 100.501]
    """
    j = as_array(precision)
    correction = polynomial(_correction, 1 - 2 * _MIDDLE / (j + _MIDDLE), -1, 1, degree=20)
    return np.sqrt(j) * np.sqrt(j + 2) * correction


def _correction(y: Array) -> Array:
    """κ / √(J² + 2J), which is 1 at both ends. Newton's method uses dJ/dκ = κ − J²/κ."""
    precision = _MIDDLE * (1 + y) / (1 - y)
    kappa = start = np.sqrt(precision * (precision + 2))
    for _ in range(8):
        reached = kappa * i1e(kappa) / i0e(kappa)
        kappa = kappa - (reached - precision) / (kappa - reached**2 / kappa)
    return kappa / start


def polynomial(
    function: Callable[[Array], Array], x: Any, low: float, high: float, degree: int
) -> Any:
    """A function of x between `low` and `high`, as the polynomial through its Chebyshev points."""
    *rest, value = _coefficients(function, low, high, degree)
    for coefficient in reversed(rest):
        value = x * value + coefficient
    return value


@cache
def _coefficients(
    function: Callable[[Array], Array], low: float, high: float, degree: int
) -> list[float]:
    series = Chebyshev.interpolate(function, degree, (low, high))
    # Rounded, as processors differ in the last digits, and these are part of a program's key.
    return [float(f"{x:.13g}") for x in series.convert(kind=Polynomial).coef]

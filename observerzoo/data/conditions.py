"""Conditions where the table names none."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MAX_DEFAULT_CONDITIONS = 12


def merge_roundings(rho: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give 0.33, 0.333 and 0.33333 the value of the most precise of them.

    Two decimals count as a rounding only of thirds and sixths: 0.99 and 0.995 are both meant.
    """
    codes, values = pd.factorize(rho)
    if len(values) > 5 * MAX_DEFAULT_CONDITIONS:  # A continuum, not spellings of a few values.
        return rho
    merged = values.copy()
    decimals = np.array([len(f"{value:.7f}".rstrip("0")) - 2 for value in values])
    for i in np.flatnonzero(decimals >= 3):
        same = np.abs(values - values[i]) <= 0.51 * 10.0 ** -decimals[i]
        merged[i] = values[np.where(same, decimals, -1).argmax()]
    for fraction in (1 / 6, 1 / 3, 2 / 3, 5 / 6):
        distance = np.abs(values - fraction)
        same = (decimals >= 2) & (distance < 10.0**-decimals)
        if same.any():
            merged[same] = values[distance.argmin()]
    return merged[codes]


def default_conditions(rho: NDArray[np.float64], sigma_s: NDArray[np.float64]) -> pd.Series:
    """One label for each distinct pair, or a single label if there are too many pairs."""
    codes, pairs = pd.factorize(rho + 1j * sigma_s)
    if len(pairs) > MAX_DEFAULT_CONDITIONS:
        return pd.Series("all", index=range(len(rho)))
    for decimals in range(3, 18):  # More than three only where three would merge two conditions.
        labels = [f"{round(pair.real, decimals) + 0:.{decimals + 3}g}" for pair in pairs]
        if len(set(pairs.imag)) > 1:
            labels = [
                f"rho={label} sigma_s={pair.imag:.{decimals + 3}g}"
                for label, pair in zip(labels, pairs, strict=True)
            ]
        if len(set(labels)) == len(pairs):
            break
    return pd.Series(pd.array(labels, dtype="str").take(codes))


def photon_conditions(*columns: NDArray[np.float64]) -> NDArray[np.str_]:
    """Such as "4 vs 7", from each trial's low mean, high mean and base rate."""
    kinds, codes = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    if len(kinds) > MAX_DEFAULT_CONDITIONS:
        return np.full(len(codes), "all")
    rated = np.ptp(kinds[:, 2]) > 0
    labels = [f"{low:g} vs {high:g}" + f" at {rate:g}" * int(rated) for low, high, rate in kinds]
    return np.array(labels)[codes]

"""Reading displays of oriented items, and how they were drawn."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.cells import as_numbers
from observerzoo.data.conditions import merge_roundings
from observerzoo.data.messages import option, refuse
from observerzoo.data.reading.angles import from_target
from observerzoo.data.reading.items import read_items
from observerzoo.data.reading.plausibility import observed_sd
from observerzoo.data.reading.rows import Rows
from observerzoo.data.trials import Trials, packed
from observerzoo.errors import InputError


def read_rho(rows: Rows) -> NDArray[np.float64]:
    given = rows.options.rho
    if given is not None and not 0 <= given <= 1:
        raise InputError(f"{option('rho', given)} must be between 0 and 1.")
    rho = rows.setting("rho", "rho")
    assert rho is not None
    if "rho" in rows:
        refuse(rows["rho"], (rho < 0) | (rho > 1), "is not a correlation from 0 to 1. Correct it.")
    merged = merge_roundings(rho)
    if (changed := merged != rho).any():
        values = ", ".join(f"{value:g}" for value in np.unique(merged[changed]))
        rows.notes.append(f"Different roundings of rho were read as one value: {values}.")
    return merged


def read_sigma_s(rows: Rows, frame: pd.DataFrame) -> NDArray[np.float64]:
    given = rows.options.sigma_s
    if given is not None and given <= 0:
        raise InputError(f"{option('sigma_s', given)} must be above 0.")
    sigma_s = rows.setting("sigma_s", "sigma_s")
    if sigma_s is None:
        sd = observed_sd(Trials(frame))
        seen = f" Those in the data have an SD of {sd:.3g}." if sd > 0 else ""
        raise InputError(
            f"sigma_s, the SD in degrees that the distractors were drawn with, is not given.{seen} "
            f"Pass the design's value with {option('sigma_s', 'X')}, or add a sigma_s column."
        )
    if "sigma_s" in rows:
        refuse(rows["sigma_s"], sigma_s <= 0, "is not an SD above 0. Correct it.")
    return sigma_s


def read_displays(rows: Rows) -> dict[str, np.ndarray]:
    """`s1` … `sN` in degrees from the target, and the other columns that describe a display."""
    angles = rows.options.angles or "degrees"
    origin = rows.setting("target", "target")
    mean = rows.setting("distractor_mean", "distractor_mean")
    target = np.zeros(1) if origin is None else origin
    items = packed(read_items(rows, "stimuli", target, displayed=True))
    set_size = np.isfinite(items).sum(axis=1)
    problem = "holds no orientation. Correct it, or empty the cell."
    refuse(rows.columns("stimuli")[0], set_size == 0, problem)
    items = items[:, : set_size.max()]
    if origin is not None or angles != "degrees":
        rows.notes.append(f"Orientations ({angles}) were turned into degrees from the target.")
    origin = np.zeros(len(items)) if origin is None else origin
    items, offset = from_target(items, origin, origin if mean is None else mean, angles)
    displays: dict[str, np.ndarray] = {f"s{i}": item for i, item in enumerate(items.T, 1)}
    if mean is not None:
        displays["distractor_mean"] = offset
    if "n_targets" in rows:
        displays["n_targets"] = _n_targets(rows, set_size)
    return displays


def _n_targets(rows: Rows, set_size: NDArray[np.int64]) -> NDArray[np.int64]:
    """The number of targets that a trial has if it has any, which is what the observer knows."""
    count = pd.Series(as_numbers(rows["n_targets"]))
    count = count.where(count != 0)
    if count.nunique() == 1:  # Files often have 0 or nothing on target-absent trials.
        count = count.fillna(count.max())
    refuse(
        rows["n_targets"],
        ~count.between(1, set_size) | (count % 1 != 0),
        "is not a whole number from 1 to the set size. On target-absent trials too, give the "
        "number of targets that there would have been.",
    )
    return count.to_numpy(np.int64)

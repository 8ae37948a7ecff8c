"""The scales of angles, and checks that a file is on the one that it is said to be."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from observerzoo.data.messages import option

# For each scale: degrees per unit, and the period in degrees if it is stated to be circular.
SCALES = {
    "degrees": (1.0, None),
    "0-180": (1.0, 180),
    "0-360": (1.0, 360),
    "radians": (180 / np.pi, None),
    "0-pi": (180 / np.pi, 180),
}
TURNS = 1.5
"""How far from 0 an angle may lie. A response may be a stimulus plus an error, left unwrapped."""
_FEWEST = 30


def full_turn(scale: str | None, own: float = 0) -> float:
    """A full turn in a file on this scale, for a model whose own is `own`.

    Degrees leave a model of orientations in degrees as it is, and radians likewise.
    """
    if scale is None:
        return own
    unit, period = SCALES[scale]
    return own if period is None and np.isclose(own * unit, 180) else (period or 360) / unit


def wrapped(angles: NDArray[np.float64], period: float) -> NDArray[np.float64]:
    return angles - period * np.round(angles / period)


def from_target(
    items: NDArray[np.float64],
    target: NDArray[np.float64],
    distractor_mean: NDArray[np.float64],
    scale: str,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Items and the distractors' mean, from the file's scale to degrees from the target."""
    unit, period = SCALES[scale]
    items, mean = (items - target[:, None]) * unit, (distractor_mean - target) * unit
    if period:
        mean = wrapped(mean, period)
        # Cut the circle opposite the distractors, so that their distribution stays in one piece.
        items = items - period * np.round((items - mean[:, None]) / period)
    return items, mean


def likely_scale(angles: NDArray[np.float64]) -> str:
    """The smallest scale that holds these angles."""
    low, high = np.nanmin(angles), np.nanmax(angles)
    fitting = (s for s in ("0-pi", "radians", "0-180") if high - low <= 1.01 * full_turn(s))
    return next(
        (scale for scale in fitting if max(high, -low) <= TURNS * full_turn(scale)), "degrees"
    )


def scale_doubts(angles: NDArray[np.float64], period: float) -> Iterator[str]:
    """Whether all of a file's angles, as written, seem to be on a smaller circle than `period`."""
    angles = angles[np.isfinite(angles)]
    if len(angles) < _FEWEST:
        return
    low, high = angles.min(), angles.max()
    seen = (
        f"The angles run from {low:.4g} to {high:.4g}, but a full turn was taken as {period:.4g}."
    )
    if period > 8 * np.pi and high - low < 2.02 * np.pi and (angles % 1).any():
        yield f"{seen} They look like radians: pass {option('angles', likely_scale(angles))}."
    for start in (0, -period / 4):
        # Half a circle that is filled up to both of its ends, with nothing beyond them.
        place = (angles - start) / (period / 2)
        ends = (place < 0.1).sum(), (place > 0.9).sum()
        if place.min() > -0.01 and place.max() < 1.01 and min(ends) >= 3 and sum(ends) >= 12:
            scale = "0-180" if period > 8 * np.pi else "0-pi"
            if np.isclose(full_turn(scale), period):
                yield f"{seen} They fill only half of it. Give angles, not their sizes."
            else:
                yield f"{seen} They look like orientations: pass {option('angles', scale)}."

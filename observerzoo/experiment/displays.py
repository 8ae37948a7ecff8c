"""Pictures of a schedule's displays: Gabor patches around a fixation cross."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from observerzoo.experiment.schedule import GABOR_SD

CYCLES_PER_DEGREE = 2.67
REACH = 4 * GABOR_SD  # Beyond this a patch is fainter than one grey level.
GREY = 128


def gabor(x: NDArray[np.float64], y: NDArray[np.float64], tilt: float) -> NDArray[np.float64]:
    """exp(−(x² + y²) / 2σ²) cos(2π f x′), with x′ = x cos θ − y sin θ (dissertation, appendix C).

    x (right) and y (up) are in degrees of visual angle, and θ in degrees clockwise from vertical.
    """
    across = x * np.cos(np.radians(tilt)) - y * np.sin(np.radians(tilt))
    envelope = np.exp(-(x**2 + y**2) / (2 * GABOR_SD**2))
    return envelope * np.cos(2 * np.pi * CYCLES_PER_DEGREE * across)


def draw_display(
    trial: Mapping[Any, Any], pixels_per_degree: float, mark_targets: bool = False
) -> Image.Image:
    """One row of a schedule as a square image with fixation at its centre."""
    numbers = [i for i in range(1, len(trial)) if np.isfinite(trial.get(f"s{i}", np.nan))]
    items = [(trial[f"x{i}"], trial[f"y{i}"], trial[f"s{i}"]) for i in numbers]
    # Whole degrees, so that rounding of the places does not change the size from trial to trial.
    extent = np.ceil(round(np.hypot(*items[0][:2]), 1) + REACH)
    centre = round(extent * pixels_per_degree)
    degrees = (np.arange(2 * centre) + 0.5 - centre) / pixels_per_degree
    contrast = np.zeros((len(degrees), len(degrees)))
    for x, y, tilt in items:
        columns, rows = np.abs(degrees - x) < REACH, np.abs(-degrees - y) < REACH
        patch = gabor(degrees[columns] - x, -degrees[rows, None] - y, tilt)
        contrast[np.ix_(rows, columns)] += patch
    image = Image.fromarray(np.rint(GREY + 127 * contrast).clip(0, 255).astype(np.uint8))
    image = image.convert("RGB") if mark_targets else image

    pen = ImageDraw.Draw(image)
    arm, half = round(0.2 * pixels_per_degree), max(1, round(0.025 * pixels_per_degree))
    for wide, high in ((arm, half), (half, arm)):
        pen.rectangle((centre - wide, centre - high, centre + wide - 1, centre + high - 1), "black")
    for x, y, tilt in items:
        if mark_targets and trial["target_present"] and tilt == 0:
            place = (centre + x * pixels_per_degree, centre - y * pixels_per_degree)
            pen.circle(place, 3 * GABOR_SD * pixels_per_degree, outline="blue", width=2 * half)
    return image

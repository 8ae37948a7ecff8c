"""From a file's orientations to degrees from the target."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from observerzoo.data.cells import as_numbers, as_text, is_missing, parse_numbers
from observerzoo.data.messages import refuse
from observerzoo.data.tasks import MAX_SET_SIZE

# For each scale of angles: degrees per unit, and the period in degrees if it is circular.
SCALES = {
    "degrees": (1.0, None),
    "0-180": (1.0, 180),
    "0-360": (1.0, 360),
    "radians": (180 / np.pi, None),
    "0-pi": (180 / np.pi, 180),
}


def read_items(columns: list[pd.Series]) -> NDArray[np.float64]:
    """Orientations shaped [trial, item], packed to the left and padded with NaN."""
    first = columns[0]
    if len(columns) == 1 and not is_missing(first[np.isnan(parse_numbers(first))]).all():
        items = _from_lists(first)
    else:
        items = np.column_stack([as_numbers(column) for column in columns])
    empty = np.isnan(items)
    if (empty[:, :-1] > empty[:, 1:]).any():
        items = np.take_along_axis(items, np.argsort(empty, axis=1, kind="stable"), axis=1)
    set_size = (~empty).sum(1)
    _limit_set_size(first, set_size)
    return items[:, : set_size.max()]


def from_target(
    items: NDArray[np.float64],
    target: NDArray[np.float64],
    distractor_mean: NDArray[np.float64],
    angles: str,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Items and the distractors' mean, from the file's scale to degrees from the target."""
    unit, period = SCALES[angles]
    items, mean = (items - target[:, None]) * unit, (distractor_mean - target) * unit
    if period:
        mean = mean - period * np.round(mean / period)
        # Cut the circle opposite the distractors, so that their distribution stays in one piece.
        items = items - period * np.round((items - mean[:, None]) / period)
    return items, mean


def _limit_set_size(cells: pd.Series, set_size: NDArray[np.int64]) -> None:
    problem = f"is in a display of over {MAX_SET_SIZE} items, the limit. Leave such trials out."
    refuse(cells, set_size > MAX_SET_SIZE, problem)


def _from_lists(cells: pd.Series) -> NDArray[np.float64]:
    """Lists as Python, NumPy, JSON, MATLAB and R print them, or as people type them."""
    text = as_text(cells).str.replace(r"np\.\w+|array|^c\(|[\[\](){}'\"]", "", regex=True)
    text = text.str.strip(" ,;|")
    # A comma is a decimal mark only where something else parts the items.
    decimal_commas = text.str.contains(r"[;|\s]").any() and not text.str.contains(r"\.").any()
    separator = r"\s*[;|]\s*|\s*,\s+|\s+" if decimal_commas else r"\s*[;|,]\s*|\s+"
    lists = pc.split_pattern_regex(pa.array(text), separator)
    lengths = np.asarray(pc.list_value_length(lists), dtype=np.int64)
    _limit_set_size(cells, lengths)
    parts = pc.list_flatten(lists).to_pandas().set_axis(cells.index.repeat(lengths))
    items = np.full((len(cells), lengths.max()), np.nan)
    items[np.arange(lengths.max()) < lengths[:, None]] = as_numbers(parts.rename(cells.name))
    return items

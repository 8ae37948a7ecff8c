"""A trial's items, from numbered columns or from one column of lists."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from observerzoo.data.cells import as_numbers, as_text, parse_numbers
from observerzoo.data.messages import counted, option, quoted, refuse
from observerzoo.data.reading.columns import plain
from observerzoo.data.reading.rows import Rows
from observerzoo.data.tasks import MAX_SET_SIZE

# How a spreadsheet may show one number: (4.07) for −4.07, and 1,358.8.
_FORMATTED = r"\([\d.]+\)|-?[1-9]\d{0,2}([,. ]\d{3})+([.,]\d+)?"


def holds_lists(cells: pd.Series) -> bool:
    """Whether any cell has several numbers, or one in brackets."""
    if pd.api.types.is_numeric_dtype(cells):
        return False
    text = as_text(cells)
    text = text[text.str.contains(r"^(?:array|c)?[\[({].*\d|\d[\s,;|]+-?\.?\d")]
    return bool((np.isnan(parse_numbers(text)) & ~text.str.fullmatch(_FORMATTED)).any())


def read_items(
    rows: Rows, role: str, target: NDArray[np.float64] | None, displayed: bool = False
) -> NDArray[np.float64]:
    """The items shaped [trial, item], as they stand, with NaN for an empty place.

    `target` is the value that an item may have on many trials without being padding.
    Items that are `displayed` are those that a `set_size` column counts.
    """
    columns = rows.columns(role)
    parts = [_from_lists(c) if holds_lists(c) else as_numbers(c)[:, None] for c in columns]
    if len(columns) > 1:
        for cells, part in zip(columns, parts, strict=True):
            refuse(cells, np.isfinite(part[:, 1:]).any(1), "is not one number. Correct it.")
    items = np.hstack(parts)
    items[np.isin(items, parse_numbers(pd.Series(rows.options.missing, dtype=object)))] = np.nan
    if displayed:
        _hold_to_set_size(rows, role, items)
    _limit_set_size(columns[0], np.isfinite(items).sum(1))
    if (padding := _padding(items, target)) is not None:
        rows.doubt(
            f"The value {padding:g} fills the last places of "
            f"{(items == padding).any(1).sum():,} trials, up to column {quoted(columns[-1].name)}, "
            f"and lies beyond all others. If it is padding, pass {option('missing', padding)}."
        )
    return items[:, : np.flatnonzero(np.isfinite(items).any(0)).max(initial=0) + 1]


def warn_of_one_item(rows: Rows, role: str) -> None:
    """A model that reads no set size counts the items, so it takes a single column for one."""
    for sizes in _unread_sizes(rows):
        if (parse_numbers(sizes) > 1).any():
            rows.doubt(
                f"The model gets one item of {role} on each trial, and does not read "
                f"{quoted(sizes.name)}. If it needs them all, give {role}1, {role}2, …",
                binding=False,
            )


def _unread_sizes(rows: Rows) -> list[pd.Series]:
    return [rows.others[name] for name in rows.others if plain(name) == "setsize"]


def _hold_to_set_size(rows: Rows, role: str, items: NDArray[np.float64]) -> None:
    """Empty the places beyond a stated set size, if one value fills them all, as MATLAB's 0 may."""
    if not (stated := [rows["set_size"]] if "set_size" in rows.written else _unread_sizes(rows)):
        _doubt_zeros(rows, role, items)
        return
    count = parse_numbers(stated[0]) - role.startswith("nontarget")
    beyond = (np.arange(items.shape[1]) >= count[:, None]) & np.isfinite(items)
    surplus = np.isfinite(items).sum(1) - count
    if (
        len(fill := np.unique(items[beyond])) == 1
        and (beyond.sum(1) == surplus)[surplus >= 0].all()
    ):
        items[beyond] = np.nan
        rows.notes.append(f"In {role}, {fill[0]:g} beyond the set size was read as no item.")
    shown = np.isfinite(items).sum(1)
    if (wrong := np.abs(shown - count) > 0).any():
        file, row = stated[0].index[wrong.argmax()]
        rows.doubt(
            f"On {counted(wrong.sum(), 'trial')}, such as row {row} of {file}, the number of items "
            f"in {role} does not fit {quoted(stated[0].name)}. Check for missing or padded cells.",
            binding=False,
        )


def _doubt_zeros(rows: Rows, role: str, items: NDArray[np.float64]) -> None:
    """A display may end in a target at 0, but not in two. Changes are 0 in the first place too."""
    zero, places = items == 0, 1 if role.startswith("nontarget") else 2
    ending = zero[:, -places:].all(1)
    if "n_targets" in rows or items.shape[1] < places or zero[:, 0].mean() > 0.4:
        return
    if ending.sum() > max(8, len(items) / 10) and len(pd.unique(items[:1000].ravel())) > 20:
        rows.doubt(
            f"Zeros fill the last places of {role} on {counted(ending.sum(), 'trial')}. If they "
            "are padding, empty those cells, or add a set_size column."
        )


def _padding(items: NDArray[np.float64], target: NDArray[np.float64] | None) -> float | None:
    """An extreme value that recurs, and that no other item ever follows."""
    values = items[np.isfinite(items)]
    for extreme in (values.max(), values.min()) if len(values) else ():
        padded, rest = items == extreme, values[values != extreme]
        followed = (padded[:, :-1] & ~padded[:, 1:] & np.isfinite(items[:, 1:])).any()
        if followed or padded.sum() < 3 or len(pd.unique(rest[:1000])) < 10:
            continue
        if target is not None and (target == extreme).any():
            continue
        far = np.abs(rest - extreme).min() > np.ptp(rest) / 2
        # Where every trial ends in it, it may be a fixed reference.
        often = padded.sum() >= 20 and items.shape[1] > 1 and np.ptp(padded.sum(1)) > 0
        if far or often:
            return float(extreme)
    return None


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

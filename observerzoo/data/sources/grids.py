"""Finding the header in a grid of cells."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from observerzoo.data.cells import as_text, is_missing, parse_numbers

type Recogniser = Callable[[str], str | None]

HEADER_ROWS = 100


def under_header(grid: pd.DataFrame, recognise: Recogniser) -> pd.DataFrame:
    """The rows below the header, numbered as in the grid. Bare numbers get the names 1, 2, …"""
    grid = grid.set_axis(pd.RangeIndex(1, len(grid) + 1))
    header = header_row(grid, recognise)
    table = grid.iloc[header:]
    names = as_text(grid.iloc[header - 1]).tolist() if header else [""] * grid.shape[1]
    # Trailing separators and margins leave columns with neither a name nor a value.
    used = [i for i, name in enumerate(names) if name or as_text(table.iloc[:, i]).ne("").any()]
    unnamed = "unnamed_" if header else ""
    return table.iloc[:, used].set_axis([names[i] or f"{unnamed}{i + 1}" for i in used], axis=1)


def header_row(grid: pd.DataFrame, recognise: Recogniser) -> int:
    """The number, from 1, of the row that names the most wanted columns; 0 if none has a word."""
    top = grid.head(HEADER_ROWS)
    text = as_text(pd.Series(top.to_numpy(object).ravel(), dtype=object))
    words = (np.isnan(parse_numbers(text)) & ~is_missing(text)).reshape(top.shape)
    cells = text.to_numpy(object).reshape(top.shape)
    words[pd.Index(map(tuple, cells), tupleize_cols=False).duplicated()] = False
    if not words.any():
        return 0
    # A word that recurs down its column is a value, such as "S1" or "yes", not a name.
    rows, columns = np.nonzero(words)
    names = pd.DataFrame({"word": cells[words], "column": columns}, rows).drop_duplicates(
        keep=False
    )
    wanted = [row for row, word in names["word"].items() if recognise(word)]
    scores = np.bincount(wanted, minlength=len(top)) + words.sum(1) / (top.shape[1] + 1)
    return int(scores.argmax()) + 1


def without_repeated_headers(table: pd.DataFrame) -> pd.DataFrame:
    """Files that were joined end to end repeat the header, in every column."""
    rows = np.arange(len(table))
    for position, name in enumerate(table.columns):
        cells = table.iloc[rows, position]
        if not len(rows) or pd.api.types.is_numeric_dtype(cells):
            return table
        if not name.startswith("unnamed_"):
            rows = rows[as_text(cells).str.strip('\ufeff"').eq(name).to_numpy()]
    return table.drop(table.index[rows]) if len(rows) < len(table) else table

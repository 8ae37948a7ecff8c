"""Tables of delimited text."""

import csv
import io
import re
from itertools import islice

import charset_normalizer
import clevercsv
import pandas as pd

from observerzoo.data.cells import as_text
from observerzoo.data.sources.grids import HEADER_ROWS, Recogniser, header_row, under_header
from observerzoo.errors import InputError
from observerzoo.files import unprotect

# A table of numbers has too few letters to tell more encodings apart, or to be judged as prose.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# A cell in quotes, or a very long word. jsPsych saves whole pages and images in cells.
_BULKY = re.compile(r'(?<![^,;\t| \n])"[^"]*+(?:""[^"]*+)*+"|[^,;\t| \n"]{1000,}')


def decoded(file: str, content: bytes) -> bytes:
    """As UTF-8, without a byte-order mark."""
    best = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if best is None:
        raise InputError(f"{file} is not text. Save it as CSV (UTF-8), .xlsx or Parquet.")
    return best.output().removeprefix("\ufeff".encode())


def read_delimited(file: str, content: bytes, recognise: Recogniser) -> pd.DataFrame:
    """The table in UTF-8 text, whatever its separator."""
    if content.startswith(b"*** Header Start ***"):
        raise InputError(
            f"{file} is E-Prime's log. Open the run in E-DataAid, and export it as tabbed text."
        )
    stream = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    # Only the shape of the first rows is needed, and `csv` refuses a cell over 131,072 characters.
    top = _BULKY.sub("x", "".join(islice(stream, 50 * HEADER_ROWS))).split("\n")[: 2 * HEADER_ROWS]
    dialect = clevercsv.Detector().detect("\n".join(top)[:50_000], delimiters=list(",;\t| "))
    if dialect is None or not dialect.delimiter:
        raise InputError(
            f"{file} has no clear separator between columns. Save it with commas, semicolons or "
            "tabs, and with nothing but the table in it."
        )
    unended = content[max(content.rfind(b"\n"), content.rfind(b"\r")) + 1 :].decode()
    lines = [*top[:-1], _BULKY.sub("x", unended)]
    separator = dialect.delimiter
    readers = (csv.reader([line], delimiter=separator, skipinitialspace=True) for line in lines)
    widths = [len(next(reader)) for reader in readers]
    stream.seek(0)
    # Chunks keep down the memory of cells on their way to compact Arrow strings.
    chunks = pd.read_csv(
        stream,
        names=range(max(widths) + 1),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        chunksize=200_000,
        sep=separator,
        skipinitialspace=True,
    )
    grid = pd.concat(chunks, ignore_index=True).apply(_unprotected)
    header = max(header_row(grid, recognise), 1)
    _check_widths(file, grid.iloc[header:], widths[header - 1], widths[header:])
    return under_header(grid, recognise)


def _check_widths(file: str, grid: pd.DataFrame, width: int, widths: list[int]) -> None:
    """Refuse rows whose cells have slipped from under their names, and a last row cut short.

    `widths` are those of the first rows, and then of the last line if it is unended.
    """
    for column in grid.columns[width:]:
        if (beyond := as_text(grid[column]).ne("")).any():
            raise InputError(
                f"{file}, row {beyond.idxmax() + 1}: there are more cells than the header's "
                f"{width}. Name every column, and put quotes around cells that contain the "
                "separator."
            )
    if len(widths) > 2 and 1 < widths[-1] < min(filter(None, [*widths[:-1], width])):
        raise InputError(
            f"{file}, row {grid.index[-1] + 1}: the file ends in the middle of a row, after "
            f"{widths[-1]} of {width} cells. Complete or delete that row."
        )


def _unprotected(cells: pd.Series) -> pd.Series:
    guarded = cells.str.startswith("'")
    return cells.mask(guarded, cells[guarded].map(unprotect)) if guarded.any() else cells

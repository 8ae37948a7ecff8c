"""From a file, a folder, a pattern or a DataFrame to tables of cells under their headers."""

import csv
import glob
import io
import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import charset_normalizer
import clevercsv
import pandas as pd
from clevercsv.exceptions import Error as CleverCSVError

from observerzoo.data.cells import as_text
from observerzoo.data.messages import listing, option
from observerzoo.errors import InputError
from observerzoo.files import unprotect

type Source = str | os.PathLike[str] | pd.DataFrame
type Recogniser = Callable[[str], bool]

MAX_ROWS = 10_000_000
MAX_BYTES = 2_000_000_000
_HEADER_ROWS = 100
# A table of numbers has too few letters to tell more encodings apart, or to be judged as prose.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DAMAGED = (OSError, ValueError, KeyError, SyntaxError, BadZipFile, csv.Error, CleverCSVError)
_WORKBOOKS = {".xlsx", ".xlsm"}
_PARQUET = {".parquet", ".pq"}
_TABLES = {".csv", ".tsv", *_WORKBOOKS, *_PARQUET}
_UNREADABLE = {".xls", ".ods", ".mat", ".json", ".psydat", ".sav", ".rds", ".gz", ".zip", ".nc"}


def load(
    source: Source, recognise: Recogniser, sheet: str | None = None
) -> dict[str, pd.DataFrame]:
    """Each file's table by its name, indexed by row number as a spreadsheet would show it.

    `recognise` says whether a cell is the name of a wanted column, which finds the header.
    """
    if isinstance(source, pd.DataFrame):
        _limit_rows(len(source))
        return {"DataFrame": _from_frame(source)}
    paths = _find(Path(source).expanduser())
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES / 1e9:g} GB. Split the study.")
    root = os.path.commonpath([path.absolute().parent for path in paths])
    tables, rows = {}, 0
    for path in paths:
        try:
            table = _read(path, recognise, sheet)
        except InputError:
            raise
        except _DAMAGED as error:
            raise InputError(
                f"{path} cannot be read as a table ({str(error).strip()}). "
                "Mend it, or save it again as CSV."
            ) from error
        _limit_rows(rows := rows + len(table))
        tables[path.absolute().relative_to(root).as_posix()] = table
    return tables


def _find(path: Path) -> list[Path]:
    if path.is_dir():
        files = _visible(list(path.iterdir()))
        # Beside real tables, a .txt file is a README or a log.
        found = [file for file in files if file.suffix.lower() in _TABLES]
        found = found or [file for file in files if file.suffix.lower() in {".txt", ".dat"}]
        if not found:
            raise InputError(f"The folder {path} holds no CSV, TSV, Excel or Parquet file.")
        return found
    if path.exists():
        return [path]
    matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (the pattern may be absolute)
    if found := _visible([Path(match) for match in matches]):
        return found
    raise InputError(f"There is no file at {path}. Check the path.")


def _visible(paths: list[Path]) -> list[Path]:
    """Leave out hidden files and Excel's lock files."""
    return sorted(p for p in paths if p.is_file() and not p.name.startswith((".", "~$")))


def _limit_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"The data have more than the limit of {MAX_ROWS:,} rows. Split them.")


def _read(path: Path, recognise: Recogniser, sheet: str | None) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(f"{path}: {suffix} files are not read. Save it as CSV, .xlsx or Parquet.")
    if suffix in _PARQUET:
        from pyarrow.parquet import read_metadata

        _limit_rows(read_metadata(path).num_rows)
        return _from_frame(pd.read_parquet(path))
    if suffix in _WORKBOOKS:
        grid, widths = _read_workbook(path, recognise, sheet), None
    else:
        grid, widths = _read_text(path)
    if grid.empty:
        raise InputError(f"{path} is empty. It needs a header and at least one row.")
    header = int(_header_scores(grid, recognise).argmax())
    names = as_text(grid.iloc[header]).tolist()
    table = grid.set_axis(pd.RangeIndex(1, len(grid) + 1)).iloc[header + 1 :]
    if widths:
        _check_widths(path, table, widths[header], widths[header + 1 :])
    # Trailing separators and margins leave columns with neither a name nor a value.
    used = [i for i, name in enumerate(names) if name or as_text(table.iloc[:, i]).ne("").any()]
    return table.iloc[:, used].set_axis([names[i] or f"unnamed_{i + 1}" for i in used], axis=1)


def _check_widths(path: Path, table: pd.DataFrame, width: int, widths: list[int]) -> None:
    """Refuse rows whose cells have slipped from under their names, and a last row cut short."""
    for column in table.columns[width:]:
        if (beyond := as_text(table[column]).ne("")).any():
            raise InputError(
                f"{path}, row {beyond.idxmax()}: there are more cells than the header's {width}. "
                "Name every column, and put quotes around cells that contain the separator."
            )
    if len(widths) > 2 and 1 < widths[-1] < min(filter(None, [*widths[:-1], width])):
        raise InputError(
            f"{path}, row {table.index[-1]}: the file ends in the middle of a row, after "
            f"{widths[-1]} of {width} cells. Complete or delete that row."
        )


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Named index levels are data (a table indexed by subject); any other index is dropped."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    table = frame.reset_index(levels) if levels else frame
    return table.rename(columns=str).set_axis(pd.RangeIndex(1, len(table) + 1))


def _header_scores(grid: pd.DataFrame, recognise: Recogniser) -> pd.Series:
    """How many wanted columns each of the first rows names."""
    top = grid.head(_HEADER_ROWS).to_numpy()
    return pd.Series([sum(isinstance(c, str) and recognise(c) for c in row) for row in top])


def _read_workbook(path: Path, recognise: Recogniser, sheet: str | None) -> pd.DataFrame:
    grids = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    if sheet is not None:
        if sheet not in grids:
            raise InputError(f"{path} has no sheet {sheet!r}. Choose from {listing(grids)}.")
        return grids[sheet]
    tables = [name for name, grid in grids.items() if _header_scores(grid, recognise).max() > 2]
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on the sheets {listing(tables)}. "
            f"Choose one with {option('sheet', 'NAME')}, or save each as a file in one folder."
        )
    return grids[tables[0] if tables else next(iter(grids))]


def _read_text(path: Path) -> tuple[pd.DataFrame, list[int]]:
    """The cells, and how many each of the first lines has, and then the last if it is unended."""
    content = path.read_bytes()
    _limit_rows(content.count(b"\n") - _HEADER_ROWS)
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None:
        raise InputError(f"{path} is not text. Save it as CSV (UTF-8), .xlsx or Parquet.")
    content = decoded.output()
    unended = content[max(content.rfind(b"\n"), content.rfind(b"\r")) + 1 :].decode()
    stream = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")
    del content, decoded
    top = list(islice(stream, 2 * _HEADER_ROWS))
    if not "".join(top).strip():
        return pd.DataFrame(), []
    dialect = clevercsv.Detector().detect("".join(top)[:50_000], delimiters=list(",;\t| "))
    if dialect is None or not dialect.delimiter:
        raise InputError(
            f"{path} has no clear separator between columns. Save it with commas, semicolons or "
            "tabs, and with nothing but the table in it."
        )
    lines = [*(line for line in top if line.endswith("\n")), unended]
    widths = list(map(len, csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=True)))
    stream.seek(0)
    # Chunks keep down the memory of cells on their way to compact Arrow strings.
    chunks = pd.read_csv(
        stream,
        sep=dialect.delimiter,
        names=range(max(widths) + 1),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        chunksize=200_000,
    )
    return pd.concat(chunks, ignore_index=True).apply(_unprotected), widths


def _unprotected(cells: pd.Series) -> pd.Series:
    guarded = cells.str.startswith("'")
    return cells.mask(guarded, cells[guarded].map(unprotect)) if guarded.any() else cells

"""From a file, a folder, a pattern or a DataFrame to tables of cells under their headers."""

import csv
import glob
import os
import zlib
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
from clevercsv.exceptions import Error as CleverCSVError

from observerzoo.data.messages import listing, option
from observerzoo.data.sources.grids import Recogniser, under_header, without_repeated_headers
from observerzoo.data.sources.structures import read_json, read_matlab, with_timeline_variables
from observerzoo.data.sources.text import decoded, read_delimited
from observerzoo.errors import InputError

type Source = str | os.PathLike[str] | pd.DataFrame

MAX_ROWS = 10_000_000
MAX_BYTES = 2_000_000_000
_DAMAGED = (OSError, ValueError, LookupError, TypeError, SyntaxError, RecursionError, EOFError)
_DAMAGED_FORMAT = (BadZipFile, csv.Error, CleverCSVError, zlib.error)
_WORKBOOKS = {".xlsx", ".xlsm", ".xls"}
_PARQUET = {".parquet", ".pq"}
# A folder's files are those of the first kind that it has: beside tables, a .txt is a README.
_KINDS = ({".csv", ".tsv", *_WORKBOOKS, *_PARQUET}, {".mat"}, {".json", ".jsonl"}, {".txt", ".dat"})
_UNREADABLE = {".ods", ".psydat", ".sav", ".rds", ".gz", ".zip", ".nc", ".edat2", ".edat3"}


def load(
    source: Source, recognise: Recogniser, sheet: str | None = None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Each file's table by its name, indexed by row number as a spreadsheet shows it; and notes.

    `recognise` gives the role of a wanted column from its name, which finds the table and header.
    """
    if isinstance(source, pd.DataFrame):
        _limit_rows(len(source))
        return {"DataFrame": _tidied(_from_frame(source))}, []
    paths, passed_over = _find(Path(source).expanduser())
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES / 1e9:g} GB. Split the study.")
    root = os.path.commonpath([path.absolute().parent for path in paths])
    tables, rows = {}, 0
    for path in paths:
        try:
            table = _tidied(_choose(path, _read(path, recognise), recognise, sheet))
        except InputError:
            raise
        except (*_DAMAGED, *_DAMAGED_FORMAT) as error:
            raise InputError(
                f"{path} cannot be read as a table ({str(error).strip()}). "
                "Mend it, or save it again as CSV."
            ) from error
        _limit_rows(rows := rows + len(table))
        tables[path.absolute().relative_to(root).as_posix()] = table
    remark = f"Warning: {listing(passed_over, 4)} in that folder went unread, as another format."
    return tables, [remark] * bool(passed_over)


def _find(path: Path) -> tuple[list[Path], list[str]]:
    """The files to read, and the names of others in the folder that may hold further trials."""
    if path.is_dir():
        files = _visible(list(path.iterdir()))
        kinds = [[file for file in files if file.suffix.lower() in kind] for kind in _KINDS]
        if not (found := next(filter(None, kinds), None)):
            raise InputError(
                f"The folder {path} holds no CSV, Excel, Parquet, MATLAB or JSON file. For files "
                "in folders below it, use a pattern such as '**/*.csv'."
            )
        stems = {file.stem for file in found}
        return found, [file.name for file in kinds[1] + kinds[2] if file.stem not in stems]
    if path.exists():
        return [path], []
    matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (the pattern may be absolute)
    if found := _visible([Path(match) for match in matches]):
        return found, []
    raise InputError(f"There is no file at {path}. Check the path.")


def _visible(paths: list[Path]) -> list[Path]:
    """Leave out hidden files and Excel's lock files."""
    return sorted(p for p in paths if p.is_file() and not p.name.startswith((".", "~$")))


def _limit_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"The data have more than the limit of {MAX_ROWS:,} rows. Split them.")


def _read(path: Path, recognise: Recogniser) -> dict[str, pd.DataFrame]:
    """The file's tables, by the names of their sheets or variables, or else under ""."""
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(f"{path}: {suffix} files are not read. Save or export it as CSV or .xlsx.")
    if suffix in _PARQUET:
        from pyarrow.parquet import read_metadata

        _limit_rows(read_metadata(path).num_rows)
        return {"": _from_frame(pd.read_parquet(path))}
    if suffix in _WORKBOOKS:
        from xlrd import XLRDError
        from xlrd.compdoc import CompDocError

        try:
            grids = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
        except (XLRDError, CompDocError) as error:
            raise ValueError(error) from error
        return {name: under_header(g, recognise) for name, g in grids.items() if not g.empty}
    if suffix == ".mat":
        return read_matlab(path, recognise)
    content = path.read_bytes()
    _limit_rows(content.count(b"\n") - 100)  # Some lines may stand above the header.
    content = decoded(path, content)
    if content[:1000].lstrip().startswith((b"[", b"{") if "json" in suffix else (b"[{", b'{"')):
        return read_json(path, content.decode(), recognise)
    return {"": read_delimited(path, content, recognise)} if content.strip() else {}


def _choose(
    path: Path, tables: dict[str, pd.DataFrame], recognise: Recogniser, sheet: str | None
) -> pd.DataFrame:
    if not tables:
        raise InputError(f"{path} is empty, or holds no table. It needs at least one row.")
    if sheet is not None and list(tables) != [""]:
        if sheet not in tables:
            raise InputError(f"{path} has no table {sheet!r}. Choose from {listing(tables)}.")
        return tables[sheet]
    names = [name for name, table in tables.items() if sum(map(bool, map(recognise, table))) > 1]
    if len(names := names or list(tables)) > 1:
        sizes = [f"{name!r} ({len(tables[name]):,} × {tables[name].shape[1]})" for name in names]
        raise InputError(
            f"{path} has {len(names)} tables: {', '.join(sizes[:20])}. Choose one with "
            f"{option('sheet', 'NAME')}, or save each as a file in one folder."
        )
    return tables[names[0]]


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Named index levels are data (a table indexed by subject); any other index is dropped."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    table = frame.reset_index(levels) if levels else frame
    return table.rename(columns=str).set_axis(pd.RangeIndex(1, len(table) + 1))


def _tidied(table: pd.DataFrame) -> pd.DataFrame:
    return with_timeline_variables(without_repeated_headers(table))

"""From a file, a folder, a pattern or a DataFrame to tables of cells under their headers."""

import csv
import os
import re
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd
from clevercsv.exceptions import Error as CleverCSVError
from python_calamine import CalamineError

from observerzoo.data.messages import column_option, listing, option
from observerzoo.data.sources.finding import PARQUET, WORKBOOKS, find_files
from observerzoo.data.sources.grids import Recogniser, under_header, without_repeated_headers
from observerzoo.data.sources.structures import read_json, read_matlab, with_nested_variables
from observerzoo.data.sources.text import decoded, read_delimited
from observerzoo.errors import InputError

type Source = str | os.PathLike[str] | pd.DataFrame

MAX_ROWS = 10_000_000
_DAMAGED = (
    *(OSError, ValueError, LookupError, TypeError, SyntaxError, RecursionError, EOFError),
    *(CalamineError, csv.Error, CleverCSVError, zlib.error),
)
_UNREADABLE = {".psydat", ".sav", ".rds", ".gz", ".zip", ".nc", ".edat2", ".edat3"}


def load(
    source: Source, recognise: Recogniser, sheet: str | None = None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Each file's table by its name, indexed by row number as a spreadsheet shows it; and notes.

    `recognise` gives the role of a wanted column from its name, which finds the table and header.
    """
    if isinstance(source, pd.DataFrame):
        _limit_rows(len(source))
        return {"DataFrame": _tidied(_from_frame(source))}, []
    with find_files(Path(source).expanduser()) as found:
        tables, rows, idle = dict[str, pd.DataFrame](), 0, []
        for name, path in found.files.items():
            shown = name if found.archived else str(path)
            own = _tables(path, shown, recognise)
            # JATOS has a result for every component of a study, such as its consent form.
            if found.from_jatos and not any("response" in map(recognise, t) for t in own.values()):
                idle.append(name)
                continue
            chosen = _choose(shown, own, recognise, sheet)
            _limit_rows(rows := rows + sum(len(own[key]) for key in chosen))
            tables |= {f"{name}: {key}" if len(chosen) > 1 else name: own[key] for key in chosen}
    if not tables:
        raise InputError(
            f"No result in {source} has a response. Name its column with "
            f"{column_option('response')}."
        )
    remarks = {"as another format": found.passed_over, "as they hold no responses": idle}
    return tables, [
        f"Warning: {listing(names, 4)} went unread, {reason}."
        for reason, names in remarks.items()
        if names
    ]


def _tables(path: Path, name: str, recognise: Recogniser) -> dict[str, pd.DataFrame]:
    try:
        return {key: _tidied(table) for key, table in _read(path, name, recognise).items()}
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(
            f"{name} cannot be read as a table ({str(error).strip()}). "
            "Mend it, or save it again as CSV."
        ) from error


def _limit_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"The data have more than the limit of {MAX_ROWS:,} rows. Split them.")


def _read(path: Path, name: str, recognise: Recogniser) -> dict[str, pd.DataFrame]:
    """The file's tables, by the names of their sheets or variables, or else under ""."""
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(f"{name}: {suffix} files are not read. Save or export it as CSV or .xlsx.")
    if suffix in PARQUET:
        from pyarrow.parquet import read_metadata

        _limit_rows(read_metadata(path).num_rows)
        return {"": _from_frame(pd.read_parquet(path))}
    if suffix in WORKBOOKS:
        grids = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
        return {key: under_header(g, recognise) for key, g in grids.items() if not g.empty}
    if suffix == ".mat":
        return read_matlab(path, name, recognise)
    content = path.read_bytes()
    _limit_rows(content.count(b"\n") - 100)  # Some lines may stand above the header.
    content = decoded(name, content)
    if "json" in suffix or re.match(rb'\s*(\[\s*)?\{\s*"', content):
        return read_json(name, content.decode(), recognise)
    return {"": read_delimited(name, content, recognise)} if content.strip() else {}


def _choose(
    file: str, tables: dict[str, pd.DataFrame], recognise: Recogniser, sheet: str | None
) -> list[str]:
    """The table to read, or those that a pattern with a star asks for."""
    if not tables:
        raise InputError(
            f"{file} is empty, or holds no table: no rows, list of records, matrix or columns of "
            "one length."
        )
    if sheet is not None and list(tables) != [""]:
        names = [sheet] if sheet in tables else [n for n in tables if fnmatchcase(n, sheet)]
        if not names:
            raise InputError(f"{file} has no table {sheet!r}. Choose from {listing(tables)}.")
        return names
    names = [name for name, table in tables.items() if sum(map(bool, map(recognise, table))) > 1]
    if len(names := names or list(tables)) > 1:
        sizes = [f"{name!r} ({len(tables[name]):,} × {tables[name].shape[1]})" for name in names]
        raise InputError(
            f"{file} has {len(names)} tables: {', '.join(sizes[:20])}. Choose one with "
            f"{option('sheet', 'NAME')}, or several with a pattern such as 'subject*'."
        )
    return names


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Named index levels are data (a table indexed by subject); any other index is dropped."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    table = frame.reset_index(levels) if levels else frame
    return table.rename(columns=str).set_axis(pd.RangeIndex(1, len(table) + 1))


def _tidied(table: pd.DataFrame) -> pd.DataFrame:
    return with_nested_variables(without_repeated_headers(table))

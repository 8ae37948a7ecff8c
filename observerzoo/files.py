"""Writing files so that a reader sees either the whole of one or none of it."""

import filecmp
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import platformdirs

from observerzoo.errors import InputError

_FORMULA = re.compile(r"(?!-\d+\.?\d*$)'*[=+\-@\t\r]")


def cache_folder(variable: str = "OBSERVERZOO_CACHE") -> Path:
    """The folder that this environment variable names, or else the user's."""
    return Path(os.environ.get(variable) or platformdirs.user_cache_dir("observerzoo"))


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds.

    A file that is not `durable` may be damaged by a power cut, and is written much sooner.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def protect(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def protected(table: pd.DataFrame) -> pd.DataFrame:
    """`protect` every name and cell."""
    safe = table.rename(columns=protect)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(protect)
    return safe


def unprotect(text: str) -> str:
    """Undo `protect`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(table: pd.DataFrame, path: Path, overwrite: bool = True) -> None:
    """Write plain UTF-8 CSV, without the index, in which text stays text.

    Without `overwrite`, a file with other contents is left alone, and that is an error.
    """
    with replacing(path) as scratch:
        protected(table).to_csv(scratch, index=False, lineterminator="\n")
        if not overwrite and path.exists() and not filecmp.cmp(path, scratch, shallow=False):
            raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")

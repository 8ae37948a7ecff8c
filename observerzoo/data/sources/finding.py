"""The files that a path stands for: itself, a folder's, an archive's or a pattern's."""

import glob
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from observerzoo.errors import InputError

MAX_BYTES = 2_000_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
# A folder's files are those of the first kind that it has: beside tables, a .txt is a README.
_KINDS = ({".csv", ".tsv", *WORKBOOKS, *PARQUET}, {".mat"}, {".json", ".jsonl"}, {".txt", ".dat"})
_ARCHIVES = {".zip", ".jrzip"}
_JATOS = "study_result_*/comp-result_*/data.txt"


@dataclass(frozen=True)
class Found:
    """`files` go by their paths below the folder that they share.

    `passed_over` names others there that may hold further trials.
    """

    files: dict[str, Path]
    passed_over: Sequence[str] = ()
    archived: bool = False

    @property
    def from_jatos(self) -> bool:
        return all(path.match(_JATOS) for path in self.files.values())


@contextmanager
def find_files(path: Path) -> Iterator[Found]:
    """The files to read. Those of an archive exist only inside the context."""
    if path.suffix.lower() in _ARCHIVES and path.is_file():
        with TemporaryDirectory() as folder:
            _unpack(path, folder)
            yield _found(path, *_in_folder(Path(folder), path), archived=True)
    elif path.is_dir():
        yield _found(path, *_in_folder(path, path))
    elif path.exists():
        yield _found(path, [path])
    else:
        matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (it may be absolute)
        if not (files := [match for match in _visible(map(Path, matches)) if match.is_file()]):
            raise InputError(f"There is no file at {path}. Check the path.")
        yield _found(path, files)


def _found(
    source: Path, files: list[Path], passed_over: Sequence[str] = (), archived: bool = False
) -> Found:
    _limit_bytes(source, sum(file.stat().st_size for file in files))
    root = os.path.commonpath([file.absolute().parent for file in files])
    named = {file.absolute().relative_to(root).as_posix(): file for file in files}
    return Found(named, passed_over, archived)


def _unpack(path: Path, folder: str) -> None:
    try:
        with ZipFile(path) as archive:
            _limit_bytes(path, sum(member.file_size for member in archive.infolist()))
            archive.extractall(folder)
    except (BadZipFile, OSError, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Unpack it yourself.") from error


def _in_folder(folder: Path, source: Path) -> tuple[list[Path], list[str]]:
    if results := sorted(folder.glob(_JATOS)):
        return results, []
    entries = _visible(folder.iterdir())
    if len(entries) == 1 and entries[0].is_dir():
        return _in_folder(entries[0], source)
    kinds = [[e for e in entries if e.suffix.lower() in kind and e.is_file()] for kind in _KINDS]
    if not (files := next(filter(None, kinds), None)):
        raise InputError(
            f"{source} holds no CSV, Excel, Parquet, MATLAB or JSON file. For files in folders "
            "below a folder, use a pattern such as '**/*.csv'."
        )
    stems = {file.stem for file in files}
    return files, [file.name for file in kinds[1] + kinds[2] if file.stem not in stems]


def _visible(paths: Iterator[Path]) -> list[Path]:
    """Leave out hidden files, Excel's lock files and what macOS adds to an archive."""
    return sorted(path for path in paths if not path.name.startswith((".", "~$", "__MACOSX")))


def _limit_bytes(source: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES / 1e9:g} GB. Split the study.")

"""A result's file: NetCDF 4, with checksums.

HDF5 keeps one for each array of numbers, which any program checks. It keeps none for text, nor for
its index of an array's chunks, where damage gives other values or an endless loop. So the file also
ends with a checksum of the whole. HDF5 ignores that, and drops it when a program edits the file.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path

import xarray as xr

from observerzoo.errors import InputError
from observerzoo.files import replacing
from observerzoo.results.migration import FORMAT, upgrade

_HDF5 = b"\x89HDF\r\n\x1a\n"
_MARK = b"\nobserverzoo CRC-32 "
_SUPERBLOCK = 48
"""The first bytes, where HDF5 notes that a program has the file open."""


class DamagedError(InputError):
    """An HDF5 file that was cut short or corrupted."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Fit it again, or restore a copy.")


def write_tree(tree: xr.DataTree, path: Path) -> None:
    """Whole or not at all."""
    checked = {"fletcher32": True, "zlib": True, "complevel": 4, "shuffle": True}
    encoding = {
        node.path: {
            name: checked | {"chunksizes": _chunk(variable)}
            for name, variable in node.to_dataset(inherit=False).variables.items()
            if variable.ndim and variable.size and variable.dtype.kind in "fiub"
        }
        for node in tree.subtree
    }
    # HDF5 does not survive a full disk, so the file is built in memory.
    with (
        tree.to_netcdf(engine="h5netcdf", encoding=encoding) as content,
        replacing(path) as scratch,
        scratch.open("wb") as file,
    ):
        file.writelines([content, _ending(content)])


def _chunk(variable: xr.Variable) -> tuple[int, ...]:
    """All the draws of a few trials are alike, and so compress best together."""
    return tuple(min(size, 256 if dim == "trial" else 1024) for dim, size in variable.sizes.items())


def _ending(content: bytes | memoryview) -> bytes:
    return _MARK + f"{zlib.crc32(content[_SUPERBLOCK:]):08x}".encode()


def _is_altered(content: bytes) -> bool:
    size = len(_ending(b""))
    ending = content[-size:]
    return ending.startswith(_MARK) and ending != _ending(memoryview(content)[:-size])


@contextmanager
def opened(path: Path) -> Iterator[xr.DataTree]:
    """The tree in today's format. Its arrays are decoded on demand, while the context lasts."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    # Given bytes, HDF5 takes no lock, so another program's lock does not stop it.
    content, foreign = path.read_bytes(), InputError(f"{path} is not a result of observerzoo.")
    if _is_altered(content):
        raise DamagedError(path)
    if not _HDF5.startswith(content[: len(_HDF5)]):
        raise foreign
    with ExitStack() as stack:
        try:
            tree = stack.enter_context(xr.open_datatree(BytesIO(content), engine="h5netcdf"))
            record = json.loads(tree.attrs.get("observerzoo", "{}"))
        except MemoryError:
            raise
        except Exception as error:
            raise DamagedError(path) from error
        if "format" not in record:
            raise foreign
        if record["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer observerzoo. Upgrade to open it.")
        try:
            yield upgrade(tree)
        except OSError as error:
            raise DamagedError(path) from error


def read_tree(path: Path) -> xr.DataTree:
    with opened(path) as tree:
        return tree.load().map_over_datasets(xr.Dataset.drop_encoding)

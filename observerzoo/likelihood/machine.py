"""Compile generated source, and keep its machine code on disk."""

import hashlib
import importlib.util
import sys
from typing import Any

import numba
import numpy as np

from observerzoo.compiler.compiled import FOLDER, own_folder
from observerzoo.files import replacing

CHUNK = 128
"""Draws in one call. `random` is [row, CHUNK]: N errors, N precisions, a shared error, and ε."""

HEADER = """\
import numpy as np
from numba import cfunc, types

from observerzoo.compiler.compiled import OPTIONS, exp, f32, log

signature = types.void(*[types.CPointer(types.float32)] * 3)
"""


@numba.njit(error_model="numpy")
def decimal(value: Any) -> Any:
    """The float64 that a float32 stands for, so that `rho == 0.3` holds where it should."""
    value = np.float64(value)
    scale = 10.0 ** (6 - np.floor(np.log10(abs(value)))) if value else 1.0
    return np.rint(value * scale) / scale


def source_key(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:24]


def load(source: str) -> Any:
    """Import generated source from a file, as numba caches only what has one."""
    name = f"observerzoo_rule_{source_key(source)}"
    path = FOLDER / f"{name}.py"
    if not path.exists() or path.read_text(encoding="utf-8") != source:
        with replacing(path) as scratch:
            scratch.write_text(source, encoding="utf-8")
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification and specification.loader
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    with own_folder():
        specification.loader.exec_module(module)
    return module

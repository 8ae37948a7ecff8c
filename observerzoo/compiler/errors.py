"""What is wrong with a function, and at which of the user's lines."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from types import FrameType
from typing import NamedTuple

from observerzoo.errors import InputError

LIBRARIES = {"numpy", "scipy", "numba", "pandas", *sys.stdlib_module_names}
_CALLER = "observerzoo.compiler.parts"
"""The module that calls users' functions. Frames beyond it belong to whoever asked for the call."""


class Place(NamedTuple):
    filename: str
    line: int

    def __str__(self) -> str:
        return f"{PurePath(self.filename).name} line {self.line}"


class FunctionError(InputError):
    """A function cannot be used. `filename` and `line` are None where no line is to blame."""

    def __init__(self, problem: str, place: Place | None = None, name: str = "") -> None:
        super().__init__(problem)
        self.problem, self.place, self.name = problem, place, name

    @property
    def filename(self) -> str | None:
        return self.place.filename if self.place else None

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None

    def __str__(self) -> str:
        where = f", at {self.place}" if self.place else ""
        return f"{self.name or 'The function'}{where}: {self.problem}"


class UndefinedError(FunctionError):
    """A function gave NaN. `point` and `trial` are the positions of the first such case."""

    point: int = 0
    trial: int = 0


class Unrecordable(TypeError):
    """A function does something that a record cannot hold."""


class SlowFunctionWarning(UserWarning):
    """A function runs in Python, and not as machine code."""


def current_place() -> Place | None:
    """The user's line that is running now."""

    def frames(frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
        while frame:
            yield frame, frame.f_lineno
            frame = frame.f_back

    return _innermost(frames(sys._getframe(1)))


def place_of(error: BaseException) -> Place | None:
    """The user's line from which an exception came."""
    return _innermost(reversed(list(traceback.walk_tb(error.__traceback__))))


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> Place | None:
    """A line of this package's own functions serves where the user has none."""
    ours = None
    for frame, line in frames:
        module = str(frame.f_globals.get("__name__"))
        if module == _CALLER:
            break
        if module.partition(".")[0] in LIBRARIES or module.startswith("observerzoo.compiler"):
            continue
        if not module.startswith("observerzoo."):
            return Place(frame.f_code.co_filename, line)
        ours = ours or Place(frame.f_code.co_filename, line)
    return ours

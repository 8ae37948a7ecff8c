"""What a model needs of a trials table."""

from collections.abc import Mapping
from dataclasses import dataclass

from observerzoo.data.responses import Responses


@dataclass(frozen=True)
class Needs:
    """The columns that one simulator reads, and the responses that it can give.

    `numbers` names columns of numbers, or stems of numbered columns (`s` for `s1` … `sN`).
    `labels` names the columns whose values each have a parameter value of their own.
    """

    responses: Responses
    numbers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class JointNeeds:
    """Several tasks in one table: each value of `column` has needs of its own."""

    column: str
    tasks: Mapping[str, Needs]

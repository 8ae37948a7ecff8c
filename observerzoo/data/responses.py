"""The kinds of response that a trial can have. They also describe what other columns hold."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Labels:
    """One of a few labels, such as "left" and "right", or the ratings 1 to 8."""

    labels: tuple[str | int | float, ...]


@dataclass(frozen=True)
class Item:
    """The number, from 1, of one of the items in the numbered columns `stem`1 … `stem`N.

    Examples
    --------
    >>> which_was_the_target = Item("s")
    """

    stem: str


@dataclass(frozen=True)
class Interval:
    """A number from `low` to `high`. Values up to `margin` beyond either end are read too.

    Examples
    --------
    >>> location = Interval(-45, 45, margin=5)
    """

    low: float
    high: float
    margin: float = 0.0


@dataclass(frozen=True)
class Circle:
    """An angle, in a unit of which `period` make a full turn.

    With `origin`, the name of a column, the angle is measured from that column's, and lies within
    half a turn of 0. In a table without that column, it counts as so measured already.

    Examples
    --------
    >>> orientation = Circle(180)
    >>> error = Circle(360, origin="target")
    """

    period: float
    origin: str | None = None


type Responses = Labels | Item | Interval | Circle

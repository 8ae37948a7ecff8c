"""The kinds of response that a trial can have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Labels:
    """One of a few labels, such as "left" and "right", or the ratings 1 to 8."""

    labels: tuple[str | int | float, ...]


@dataclass(frozen=True)
class Item:
    """The number, from 1, of one of the items in the numbered columns `stem`1 … `stem`N."""

    stem: str


@dataclass(frozen=True)
class Interval:
    """A number from `low` to `high`."""

    low: float
    high: float


@dataclass(frozen=True)
class Circle:
    """An angle, in a unit of which `period` make a full turn."""

    period: float


type Responses = Labels | Item | Interval | Circle

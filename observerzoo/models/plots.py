"""The plots that a field expects of its data, declared beside the observer."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from observerzoo.data.trials import Trials
from observerzoo.errors import InputError

type Quantity = str | Callable[..., ArrayLike]
Statistic = Literal["mean", "sd", "histogram"]


@dataclass(frozen=True)
class Plot:
    """One panel of a report, in which the data lie over the model's predictions.

    Each of `x`, `y` and `lines` is a column's name, or a function whose arguments name columns.
    A function gets all trials at once: a column as [trial], and numbered columns as [trial, item]
    with NaN for no item. `response` is as the simulator gives it, so a label is a position from 0.

    Parameters
    ----------
    title
        Of the panel.
    x
        Along the horizontal axis. Many distinct values are binned. A histogram has none.
    y
        What is summarised. Only this may depend on `response`.
    lines
        Each of its values gets a line.
    statistic
        "mean", "sd" or "histogram". Those of an angular `response` are circular.
    x_label, y_label
        By default, the columns' names.

    Examples
    --------
    >>> spread = Plot("Error", x="set_size", statistic="sd")
    >>> bias = Plot("Bias", x="s", y=lambda response, s: response - s, lines="contrast")
    """

    title: str
    x: Quantity | None = None
    y: Quantity = "response"
    lines: Quantity | None = None
    statistic: Statistic = "mean"
    x_label: str = ""
    y_label: str = ""

    def __post_init__(self) -> None:
        if self.statistic not in get_args(Statistic):
            known = ", ".join(get_args(Statistic))
            raise InputError(f"The statistic of a plot is one of {known}, not {self.statistic!r}.")
        if (self.x is None) != (self.statistic == "histogram"):
            raise InputError(f"The plot {self.title!r} needs an x, unless it is a histogram of y.")
        if "response" in (*names_in(self.x), *names_in(self.lines)):
            raise InputError(f"In the plot {self.title!r}, only y may depend on the response.")

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it reads, besides the response."""
        names = (name for quantity in (self.x, self.y, self.lines) for name in names_in(quantity))
        return tuple(name for name in dict.fromkeys(names) if name != "response")


def names_in(quantity: Quantity | None) -> tuple[str, ...]:
    if callable(quantity):
        return tuple(inspect.signature(quantity).parameters)
    return (quantity,) if quantity else ()


def evaluate(
    quantity: Quantity, trials: Trials, responses: NDArray[np.float64] | None = None
) -> NDArray[np.generic]:
    """A quantity as [..., trial], for responses [..., trial] coded as `Trials.responses`."""
    given = [responses if x == "response" else trials.numbers(x) for x in names_in(quantity)]
    return np.asarray(quantity(*given) if callable(quantity) else given[0])

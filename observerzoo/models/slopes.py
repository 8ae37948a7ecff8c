"""Effects of columns that vary within a subject, such as the trial's number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.models.parameters import Parameter


@dataclass(frozen=True)
class Slope:
    """On its link scale, the `target` parameter gains slope · (column − `centre`) on each trial.

    A column of two `labels` counts as 0 and 1. `sd` is the column's SD over the study.
    """

    target: Parameter
    column: str
    centre: float
    sd: float
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, target: Parameter, column: str, trials: Trials) -> Slope:
        values = effect_column(trials, column)
        is_text = pd.to_numeric(values.dropna(), errors="coerce").isna().any()
        labels = tuple(sorted(values.dropna().astype(str).unique())) if is_text else ()
        if len(labels) > 2 or target.name == "lapse":
            raise InputError(
                f"{column} varies within a subject, and {target.name} cannot have a slope on it. "
                f"Make it the condition (--column condition={column}), and then set "
                f"{target.name}=condition."
            )
        # Sorted, so that the order of the rows cannot change the rounding.
        numbers = np.sort(cls(target, column, 0, 1, labels).centred(trials))
        return cls(target, column, float(numbers.mean()), float(numbers.std()), labels)

    @property
    def name(self) -> str:
        return f"{self.target.name}_by_{self.column}"

    @property
    def parameter(self) -> Parameter:
        """Its link scale is the change over two SDs of the column, whatever the column's unit."""
        target, unit = self.target, 1 / (2 * self.sd)
        assert target.mean_sd
        step = "{1} against {0}".format(*self.labels) if self.labels else f"unit of {self.column}"
        return Parameter(
            self.name,
            (-5 * target.mean_sd * unit, 5 * target.mean_sd * unit),
            0.0,
            f"the change in {target.name}, on its {target.link} scale, for one {step}",
            link_unit=unit,
            mean_sd=target.mean_sd,
            subject_sd=target.subject_sd,
        )

    def centred(self, trials: Trials) -> NDArray[np.float64]:
        """Each trial's column − centre."""
        values = effect_column(trials, self.column)
        if self.labels:
            values = values.astype(str).map({label: i for i, label in enumerate(self.labels)})
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
        if not np.isfinite(numbers).all():
            raise InputError(
                f"{self.column} needs {' or '.join(self.labels) or 'a number'} on every trial, "
                f"but trial {np.isfinite(numbers).argmin() + 1:,} has none."
            )
        return numbers - self.centre

    def shifted(self, value: Any, change: Any) -> Any:
        """The target's natural value after a change on its link scale, within its bounds."""
        target = self.target
        return target.from_link(np.clip(target.to_link(value) + change, *target.link_bounds))


def effect_column(trials: Trials, column: str) -> pd.Series:
    if column not in trials.table:
        raise InputError(f"No column {column!r}. The data have {', '.join(trials.table)}.")
    if "/" in column:
        raise InputError(f"The column {column!r} will name a variable: rename it without a slash.")
    return trials.table[column]


def varies_within_subjects(trials: Trials, column: str) -> bool:
    varies = effect_column(trials, column).groupby(trials.table["subject"]).nunique().max() > 1
    if varies and not f"_{column}".isidentifier():
        raise InputError(f"{column!r} will name a parameter: rename it with letters, digits and _.")
    return bool(varies)

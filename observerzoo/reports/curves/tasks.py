"""The psychometric curves of each named task."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from observerzoo.data.trials import Trials
from observerzoo.reports.curves.columns import by_set_size
from observerzoo.reports.curves.search import search_curves
from observerzoo.reports.curves.series import ALL, Series, binned, by_condition


def _outcomes(present: str, absent: str) -> Callable[[Trials], list[Series]]:
    """`by_condition`, in the words of a task that has no targets."""

    def curves(trials: Trials) -> list[Series]:
        names = {"target present": present, "target absent": absent}
        return [
            replace(
                line,
                label=names.get(line.label, line.label),
                y_label=line.y_label.replace("present", trials.task.answer),
            )
            for line in by_condition(trials)
        ]

    return curves


def _against(trials: Trials, curve: str, values: np.ndarray, x_label: str) -> list[Series]:
    """The responses against one number that describes a trial, in a panel for each condition."""
    y_label, conditions = f"proportion “{trials.task.answer}”", trials.table["condition"]
    lines = by_set_size(trials) or {ALL: np.ones(len(trials), bool)}
    return [
        Series(curve, name, label, x, x_label, y_label)
        for name in trials.conditions
        for label, chosen in lines.items()
        for x in [binned(trials, values, chosen & (conditions == name).to_numpy())]
    ]


def mean_orientation_curves(trials: Trials) -> list[Series]:
    means = np.nanmean(trials.stimuli, axis=1)
    outcomes = _outcomes("mean positive", "mean negative")(trials)
    return [*outcomes, *_against(trials, "mean", means, "mean orientation (deg)")]


def seeing_curves(trials: Trials) -> list[Series]:
    """On the usual logarithmic axis, unless there are blank trials."""
    intensity = trials.table["intensity"].to_numpy(float)
    if intensity.min() > 0:
        return _against(trials, "intensity", np.log10(intensity), "log₁₀ intensity (quanta)")
    return _against(trials, "intensity", intensity, "intensity (quanta)")


CURVES: dict[str, Callable[[Trials], list[Series]]] = {
    "search": search_curves,
    "mean_orientation": mean_orientation_curves,
    "photon_yes_no": _outcomes("brighter light", "dimmer light"),
    "photon_two_alternative": _outcomes("first brighter", "second brighter"),
    "frequency_of_seeing": seeing_curves,
    "signal_detection": _outcomes("signal", "noise"),
}
"""By the name of a task. Any other gets the general curves."""

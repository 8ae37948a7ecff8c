"""The ideal observer of two lights, in one figure."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import poisson

from observerzoo.models.photons import map_criterion, posterior_high
from observerzoo.reports.style import BLACK, BLUE, GREEN, GREY, RED, panels
from observerzoo.studies.performance import performance


def photon_figure(low_mean: float, high_mean: float) -> Figure:
    """The distributions of counts, the posterior, and the ROC with two rules' places in it."""
    figure, (counted, believed, roc) = panels(3, height=3)
    counts = np.arange(int(poisson.isf(1e-4, high_mean)))
    for mean, colour, shift in ((low_mean, BLUE, -0.2), (high_mean, RED, 0.2)):
        chance = poisson.pmf(counts, mean)
        counted.bar(counts + shift, chance, 0.4, color=colour, label=f"mean {mean:g}")
    believed.plot(
        counts, posterior_high(counts, low_mean, high_mean), "o-", color=RED, markersize=3
    )
    for axes, name in ((counted, "probability"), (believed, "P(brighter light | count)")):
        axes.axvline(map_criterion(low_mean, high_mean), color=BLACK, lw=1, label="criterion")
        axes.set(xlabel="count (photons)", ylabel=name)
        axes.locator_params(axis="x", integer=True)

    roc.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    lights = {"low_mean": low_mean, "high_mean": high_mean, "quantum_efficiency": 1}
    for model, thresholds, name, style in (
        ("photon_criterion", {"count_threshold": counts}, "each criterion", {"c": BLUE}),
        ("photon_map", {}, "most probable", {"c": RED, "marker": "s", "ls": ""}),
        ("photon_matching", {}, "probability matching", {"c": GREEN, "marker": "^", "ls": ""}),
    ):
        table = performance(model, **lights, **thresholds).table  # type: ignore[arg-type]
        drawn: dict[str, Any] = {"marker": ".", "label": name} | style
        roc.plot(table["false_alarms"], table["hits"], **drawn)
    roc.set(xlabel="false alarms", ylabel="hits", aspect="equal")
    counted.legend(frameon=False, fontsize=9)
    roc.legend(frameon=False, fontsize=9, loc="lower right")
    return figure

"""Every figure, as a function that returns a Matplotlib figure.

from observerzoo.reports import figures
figures.curves(fit).savefig("curves.pdf")
"""

from observerzoo.reports.comparison_figures import (
    criteria,
    factors,
    group_selection,
    rejection,
    subject_map,
)
from observerzoo.reports.curve_figures import curves, responses
from observerzoo.reports.diagnostic_figures import accuracy, energy, ranks, traces
from observerzoo.reports.dissertation_figures import (
    figure_5_1,
    figure_5_2,
    figure_5_3,
    figure_5_5,
    overview,
)
from observerzoo.reports.estimate_figures import estimates, pairs, priors

__all__ = [
    "accuracy",
    "criteria",
    "curves",
    "energy",
    "estimates",
    "factors",
    "figure_5_1",
    "figure_5_2",
    "figure_5_3",
    "figure_5_5",
    "group_selection",
    "overview",
    "pairs",
    "priors",
    "ranks",
    "rejection",
    "responses",
    "subject_map",
    "traces",
]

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
from observerzoo.reports.estimate_figures import estimates, pairs, priors

__all__ = [
    "accuracy",
    "criteria",
    "curves",
    "energy",
    "estimates",
    "factors",
    "group_selection",
    "pairs",
    "priors",
    "ranks",
    "rejection",
    "responses",
    "subject_map",
    "traces",
]

"""Every figure, as a function that returns a Matplotlib figure.

from observerzoo.reports import figures
figures.curves(fit).savefig("curves.pdf")
"""

from observerzoo.reports.dissertation.figures import (
    figure_5_1,
    figure_5_2,
    figure_5_3,
    figure_5_5,
    overview,
)
from observerzoo.reports.performance_figures import (
    boundary_figure,
    efficiency_figure,
    performance_figure,
)
from observerzoo.reports.plots.comparison import (
    criteria,
    factors,
    group_selection,
    rejection,
    subject_map,
)
from observerzoo.reports.plots.diagnostics import accuracy, energy, ranks, traces
from observerzoo.reports.plots.parameters import estimates, pairs, priors
from observerzoo.reports.plots.photons import photon_figure
from observerzoo.reports.plots.recovery import (
    confusion_matrices,
    parameter_recovery,
    planning,
    rank_ecdfs,
)
from observerzoo.reports.plots.responses import curves, responses

__all__ = [
    "accuracy",
    "boundary_figure",
    "confusion_matrices",
    "criteria",
    "curves",
    "efficiency_figure",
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
    "parameter_recovery",
    "performance_figure",
    "photon_figure",
    "planning",
    "priors",
    "rank_ecdfs",
    "ranks",
    "rejection",
    "responses",
    "subject_map",
    "traces",
]

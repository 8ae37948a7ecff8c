"""The manual's gallery, made from the families' own files.

python -m observerzoo.reports.field.gallery docs
"""

import sys
from pathlib import Path

import numpy as np

from observerzoo.likelihood.prediction import respond_at
from observerzoo.models.designs import default_design
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.parameter_table import at_link_values, typical_values
from observerzoo.reports import figures, style
from observerzoo.reports.curves import Curves
from observerzoo.reports.curves.declared import declared_curves
from observerzoo.reports.curves.points import tabulate
from observerzoo.reports.field.studies import STUDIES
from observerzoo.reports.markup import render, write_page

_SUBJECTS, _TRIALS, _REPLICATES = 4, 1200, 60


def gallery_text() -> str:
    return render("gallery.md", studies=STUDIES.values())


def write_gallery(folder: Path) -> Path:
    """Write `gallery.md`, and a figure of each family's example into `gallery/`."""
    for study in STUDIES.values():
        model = study.family.EXAMPLE
        figure = figures.curves(_simulated(model))
        figure.suptitle(f"{model.name}, simulated")
        style.save(figure, folder / "gallery" / f"{study.name}.png")
    return write_page(folder / "gallery.md", "gallery.md", studies=STUDIES.values())


def _simulated(model: Observer) -> Curves:
    """One simulated study, over the bands of others with the same stimuli."""
    trials = default_design(model, subjects=_SUBJECTS, trials=_TRIALS)
    layout = Layout.of(model, trials)
    values = typical_values(layout)
    # Levels of noise would otherwise all be alike.
    levels = [
        x.parameter.name.endswith("noise") and bool(x.parameter.by) for x in layout.free_values
    ]
    values[levels] += np.linspace(-0.7, 0.7, sum(levels))
    typical = np.tile(values, (_REPLICATES, _SUBJECTS, 1))
    responses = respond_at(
        layout, trials, at_link_values(layout, typical), np.random.default_rng(0)
    )
    trials = trials.with_responses(responses[0])
    series = declared_curves(model, trials)
    return Curves(model.name, "mle", series, tabulate(series, trials, responses[1:]))


if __name__ == "__main__":
    print(write_gallery(Path(sys.argv[1])))

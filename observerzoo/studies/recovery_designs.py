"""The stimuli of simulated studies, at each size that is asked for."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.experiment.design import require_count, require_room
from observerzoo.models.designs import default_design, trials_for
from observerzoo.models.observer import Observer

type Sizes = int | Sequence[int] | None


def designs(
    observer: Observer,
    like: Trials | Source | None,
    subjects: Sizes,
    trials: Sizes,
    seed: int,
    design: dict[str, Any],
) -> list[Trials]:
    """Trials without responses, for every combination of the numbers of subjects and trials."""
    asked = {"subjects": subjects, "trials": trials}
    counts = {k: np.unique(v).tolist() for k, v in asked.items() if v is not None and np.size(v)}
    sizes = [dict(zip(counts, size, strict=True)) for size in product(*counts.values())]
    if like is None:
        return [default_design(observer, seed=seed, **design, **size) for size in sizes]
    if design:
        raise InputError(f"{', '.join(design)} cannot be set: the stimuli are those of the data.")
    given = trials_for(observer, like, require_response=False)
    table = given.table.drop(columns=["response", "correct"], errors="ignore")
    stimuli = Trials(table, needs=given.needs)
    return [resize(stimuli, **size) for size in sizes]


def resize(stimuli: Trials, subjects: int | None = None, trials: int | None = None) -> Trials:
    """The first subjects, and trials spread evenly over each condition's; reused where too few."""
    for keyword, count in {"subjects": subjects, "trials": trials}.items():
        require_count(keyword, 1 if count is None else count)
    known, table = stimuli.subjects, stimuli.table
    subjects = subjects or len(known)
    require_room(
        subjects * (trials * len(stimuli.conditions) if trials else len(table) / len(known))
    )
    if trials:
        cells = table.groupby(["subject", "condition"]).indices.values()
        table = table.iloc[
            np.hstack([own[np.arange(trials) * len(own) // trials] for own in cells])
        ]
    rows, parts = table.groupby("subject").indices, []
    for position in range(subjects):
        lap, subject = position // len(known), known[position % len(known)]
        label = f"{subject} (copy {lap})" if lap else subject
        parts.append(table.iloc[rows[subject]].assign(subject=label))
    return Trials(pd.concat(parts, ignore_index=True), needs=stimuli.needs)

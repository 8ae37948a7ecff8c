"""The psychometric curves of target detection (Bhardwaj 2013, section 3.5)."""

from itertools import product

import numpy as np
import pandas as pd

from observerzoo.arrays import Array
from observerzoo.data.trials import Trials
from observerzoo.reports.curves.columns import by_set_size
from observerzoo.reports.curves.series import ALL, Series, binned, by_condition, presence, rates


def search_curves(trials: Trials) -> list[Series]:
    """Rates against ρ_s; then responses against two statistics of a display."""
    table, present = trials.table, presence(trials)
    rho = table.groupby("condition")["rho"]
    is_rho = (rho.nunique() == 1).all() and rho.first().is_unique
    if is_rho or len(trials.conditions) == 1:
        lines = rates(trials, "correlation", binned(trials, table["rho"]), "distractor correlation")
    else:
        lines = by_condition(trials)
    if np.ptp(trials.set_size):
        lines += rates(trials, "set size", binned(trials, trials.set_size), "set size (items)")
    if np.isnan(present).all():
        parts = {ALL: np.ones(len(trials), bool)}
        nearest = _nearest(trials, np.zeros(len(trials), int)), "nearest item (deg)"
    else:
        parts = {"target present": present == 1, "target absent": present == 0}
        targets = np.where(present == 1, np.nan_to_num(table.get("n_targets", 1), nan=1), 0)
        nearest = _nearest(trials, targets.astype(int)), "nearest distractor (deg)"
    spread = pd.DataFrame(trials.stimuli).std(axis=1).to_numpy(), "SD of the display (deg)"
    conditions = {}
    for condition in trials.conditions:
        named_by_rho = is_rho and condition == f"{round(rho.first()[condition], 3):g}"
        title = f"ρ = {condition}" if named_by_rho else condition
        conditions[title] = (table["condition"] == condition).to_numpy()
    splits = {"": conditions, " by set size": by_set_size(trials)}
    if len(conditions) == 1 and np.ptp(trials.set_size):
        del splits[""]
    for curve, (values, x_label) in {"nearest": nearest, "spread": spread}.items():
        for split, panels in splits.items():
            for (panel, here), (label, chosen) in product(panels.items(), parts.items()):
                x = binned(trials, values, chosen & here)
                lines.append(
                    Series(curve + split, panel, label, x, x_label, "proportion “present”")
                )
    return lines


def _nearest(trials: Trials, targets: np.ndarray) -> Array:
    """The smallest |s| once the targets, which are at 0, are set aside; NaN if nothing is left."""
    ordered = np.sort(np.abs(trials.stimuli), axis=1)
    padded = np.pad(ordered, ((0, 0), (0, 1)), constant_values=np.nan)
    return padded[np.arange(len(trials)), targets]

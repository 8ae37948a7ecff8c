"""Every quantity of a posterior, with its diagnostics."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from observerzoo.results import quantities
from observerzoo.results.fits import Fit
from observerzoo.results.quantities import merged


@np.errstate(invalid="ignore", divide="ignore")  # A whole number may never change.
def posterior_table(fit: Fit) -> pd.DataFrame:
    """Every quantity's mean, SD, 95% interval, R-hat and ESS, with its prior if it has its own."""
    known = fit.summaries
    levels = {
        "group": merged(known.population),
        "sample": merged(known.sample),
        "effect": known.effects,
        "hierarchy": [one for one in known.hierarchy if one.name not in known.effect_names],
        "own": [*known.own(), *known.own(by_subject=True)],
        "subject": merged(known.subjects),
    }
    rows = [one for found in levels.values() for one in found]
    table, draws = quantities.table(rows), np.array([one.draws for one in rows])
    table = table.assign(
        level=np.repeat(list(levels), list(map(len, levels.values()))),
        prior=[known.priors.get(one.name, "") for one in rows],
        r_hat=array_stats.rhat(draws),
        ess_bulk=array_stats.ess(draws, method="bulk"),
        ess_tail=array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
    )
    labels = ["level", "parameter", "condition", "subject", "prior"]
    return table[[*labels, *table.columns.drop([*labels, "of"])]]

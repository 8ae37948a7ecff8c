"""A first look at the responses."""

import numpy as np
import pandas as pd

from observerzoo.data.trials import Trials


def summarise(trials: Trials) -> pd.DataFrame:
    """One row for each subject and condition that has trials.

    The columns after `trials` are proportions, and NaN where the data cannot give them.
    """
    table = trials.table
    unknown = pd.Series(np.nan, index=table.index)
    response, present = table.get("response", unknown), table.get("target_present", unknown)
    outcomes = pd.DataFrame(
        {
            "subject": pd.Categorical(table["subject"], trials.subjects),
            "condition": pd.Categorical(table["condition"], trials.conditions),
            "proportion_correct": 1 - (response - present).abs(),
            "hit_rate": response.where(present == 1),
            "false_alarm_rate": response.where(present == 0),
            "proportion_present": response,
        }
    )
    cells = outcomes.groupby(["subject", "condition"], observed=True)
    summary = cells.mean()
    summary.insert(0, "trials", cells.size())
    return summary.reset_index().astype({"subject": "str", "condition": "str"})

"""Where each model stands by each criterion."""

import pandas as pd

from observerzoo.comparison.frames import Frames
from observerzoo.comparison.scores import NATS

NAMES = {
    "log_evidence": "evidence",
    "elpd_loo": "LOO, new trials",
    "elpd_loso": "LOSO, new subjects",
    "subject_evidence": "evidence by subject",
    "aic": "AIC",
    "bic": "BIC",
}


def short_name(criterion: str) -> str:
    return NAMES[criterion].partition(",")[0]


def unit(criterion: str) -> str:
    return " (nats)" if NATS[criterion] == 1 else ""


def standings(comparison: Frames) -> dict[str, pd.DataFrame]:
    """For each criterion that two models have, a table by model, best first.

    behind: the gap to the best model, in the criterion's units.
    error: the largest of that gap's errors: numerical, across trials and across subjects.
    subjects_better: how many subjects prefer this model to the best one.
    """
    found = {}
    for name in NAMES:
        pairs = comparison.differences[comparison.differences["criterion"] == name]
        if pairs.empty:
            continue
        best = pairs.loc[(NATS[name] * pairs["difference"]).idxmax(), "model"]
        rivals = pairs[pairs["reference"] == best].set_index("model")
        table = pd.DataFrame(
            {
                "behind": rivals["difference"].abs(),
                "error": rivals[["mcse", "se_trial", "se_subject"]].max(axis=1),
                "subjects_better": rivals["subjects_better"],
            }
        )
        order = [best, *table.sort_values("behind").index]
        found[name] = table.reindex(order).fillna({"behind": 0.0, "error": 0.0})
    return found

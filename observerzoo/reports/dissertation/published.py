"""The published numbers of Bhardwaj (2013) and Bhardwaj et al. (2016), each beside ours."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from observerzoo.data.summary import summarise
from observerzoo.data.trials import Trials
from observerzoo.results.fits import MaximumLikelihood

EP_TWINS = [(f"EP{n}", f"VP{n}") for n in range(1, 11)]
PRECISION_TWINS = [(f"VP{n}", f"VP{n + 5}") for n in range(1, 6)]
"""Pairs that differ only in whether mean precision is shared or free by condition."""

_DIFFERENCES = [
    ("bic", "VP10", "VP9", 6.91, "dissertation"),
    ("bic", "VP6", "VP9", 24.4, "dissertation"),
    ("aic", "VP9", "VP10", 5.46, "dissertation"),
    ("aic", "VP6", "VP10", 42.3, "dissertation"),
    # The paper calls these VP1 to VP4, and calls VP10 VP5.
    ("aic", "VP1", "VP10", 108, "paper"),
    ("aic", "VP2", "VP10", 185, "paper"),
    ("aic", "VP3", "VP10", 123, "paper"),
    ("aic", "VP5", "VP10", 58, "paper"),
    ("bic", "VP1", "VP10", 66, "paper"),
    ("bic", "VP2", "VP10", 142, "paper"),
    ("bic", "VP3", "VP10", 86, "paper"),
    ("bic", "VP5", "VP10", 39, "paper"),
]
_TABLE_5_2 = {  # The mean, its standard error and the median, for each free value in order.
    "VP9": {
        "mean_precision": [
            (0.1097, 0.0184, 0.1036),
            (0.1077, 0.0206, 0.1036),
            (0.1148, 0.0227, 0.1225),
            (0.2651, 0.0816, 0.1447),
        ],
        "assumed_correlation": [(0.4030, 0.0793, 0.5), (0.7515, 0.1010, 0.9333)],
        "precision_scale": [(0.7433, 0.2877, 0.3683)],
        "prior_present": [(0.5048, 0.0046, 0.5)],
    },
    "VP10": {
        "mean_precision": [
            (0.0981, 0.0158, 0.0877),
            (0.0937, 0.0167, 0.0742),
            (0.1022, 0.0185, 0.0877),
            (0.2376, 0.0623, 0.1447),
        ],
        "assumed_correlation": [
            (0.4333, 0.0737, 0.5),
            (0.3939, 0.0818, 0.4667),
            (0.4818, 0.0896, 0.4667),
            (0.7939, 0.0856, 0.9333),
        ],
        "precision_scale": [(0.5691, 0.1718, 0.3683)],
        "prior_present": [(0.5036, 0.0043, 0.5)],
    },
}


def by_subject(maxima: Mapping[str, MaximumLikelihood], criterion: str) -> pd.DataFrame:
    """AIC or BIC, with a row for each subject and a column for each model."""
    return pd.DataFrame({k: one.table.set_index("subject")[criterion] for k, one in maxima.items()})


def gaps(scores: pd.DataFrame, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    return pd.DataFrame({f"{a} − {b}": scores[a] - scores[b] for a, b in pairs})


def behaviour(trials: Trials) -> pd.DataFrame:
    """Rates by condition, averaged over subjects."""
    rates = ["proportion_correct", "hit_rate", "false_alarm_rate"]
    means = summarise(trials).groupby("condition")[rates].mean()
    return means.loc[trials.conditions].reset_index()


def differences(scores: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Mean differences of AIC and BIC. `scores` holds `by_subject` for each criterion."""
    rows = []
    for criterion, model, reference, value, source in _DIFFERENCES:
        gap = scores[criterion][model] - scores[criterion][reference]
        label = f"{criterion.upper()}, {model} − {reference}"
        rows.append((label, source, float(value), gap.mean(), gap.sem()))
    return pd.DataFrame(rows, columns=["difference", "source", "published", "ours", "our_se"])


def claims(scores: Mapping[str, pd.DataFrame], goodness: pd.DataFrame) -> pd.DataFrame:
    """The dissertation's other statements. `goodness` has each model's `r_squared` by panel."""
    shared = [f"{family}{n}" for family in ("EP", "VP") for n in range(1, 6)]
    equal, variable = map(list, zip(*EP_TWINS, strict=True))
    rows: list[tuple[str, str, object]] = []
    for criterion, winner, by_condition in (("bic", "VP9", 7), ("aic", "VP10", 9)):
        own, name = scores[criterion], criterion.upper()
        twins = gaps(own, EP_TWINS).mean()
        rejection = own[equal].min(axis=1) - own[variable].min(axis=1)
        rows += [
            (f"best model by mean {name}", winner, own.mean().idxmin()),
            (f"mean {name}, an EP model − its VP twin", "over 200", _span(twins, ".0f")),
            (f"subjects whose best model is VP, {name}", "11", (rejection > 0).sum()),
            (f"subjects who reject all EP models at 100, {name}", "11", (rejection > 100).sum()),
            (f"subjects who reject all EP models at 200, {name}", "11", (rejection > 200).sum()),
            (
                f"subjects whose best model has precision by condition, {name}",
                str(by_condition),
                (~own.idxmin(axis=1).isin(shared)).sum(),
            ),
        ]
    sides = gaps(scores["bic"], PRECISION_TWINS) > 0
    every, none = sides.all(axis=1).sum(), (~sides).all(axis=1).sum()
    rows.append(
        (
            "subjects for whom precision by condition wins in all, none and some VP pairs, BIC",
            "5, 4, 2",
            f"{every}, {none}, {len(sides) - every - none}",
        )
    )
    for model, value in (("VP6", "0.88 or more"), ("VP9", "0.91 to 1")):
        explained = goodness.loc[goodness["model"] == model, "r_squared"]
        rows.append((f"R² of {model}'s psychometric curves", value, _span(explained, ".2f")))
    return pd.DataFrame(rows, columns=["quantity", "published", "ours"]).astype(str)


def _span(values: pd.Series, form: str) -> str:
    return f"{values.min():{form}} to {values.max():{form}}"


def estimates(maxima: Mapping[str, MaximumLikelihood]) -> pd.DataFrame:
    """Table 5.2: maximum-likelihood estimates, summarised over subjects."""
    rows = []
    for model, table in _TABLE_5_2.items():
        for name, values in table.items():
            free_values = [
                free_value
                for free_value in maxima[model].layout.free_values
                if free_value.parameter.name == name
            ]
            for free_value, published in zip(free_values, values, strict=True):
                ours = maxima[model].estimates(name, maxima[model].layout.where(free_value))
                labels = (model, name, maxima[model].layout.served(free_value))
                rows.append((*labels, *published, ours.mean(), ours.sem(), np.nanmedian(ours)))
    numbers = [f"{who}_{what}" for who in ("published", "our") for what in ("mean", "se", "median")]
    return pd.DataFrame(rows, columns=["model", "parameter", "condition", *numbers])

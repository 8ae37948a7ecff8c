"""What a comparison shows, in plain sentences."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from observerzoo.comparison.scores import NATS
from observerzoo.comparison.standings import short_name, standings
from observerzoo.comparison.tables import Comparison

_STRENGTHS = ((5, "very strong"), (3, "strong"), (1, "positive"), (0, "weak"))
"""Kass and Raftery's words for log Bayes factors above these, in nats."""

_CLAIMS = {
    "elpd_loo": "predicts a known subject's new trials best (LOO)",
    "elpd_loso": "predicts a new subject best (LOSO)",
    "bic": "has the best BIC",
    "aic": "has the best AIC",
}


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def answer(comparison: Comparison) -> list[str]:
    """Paragraphs, the verdict first."""
    found, models = standings(comparison), comparison.ranking["model"]
    found.pop("subject_evidence", None)
    if len(models) == 1:
        return [f"Only {models[0]} was fitted, so there is nothing to compare it with."]
    if not found:
        return [
            "These models cannot be ranked: no two of them have trusted fits by the same method."
        ]
    subjects = comparison.subjects["subject"].nunique()
    paragraphs = [_evidence(found["log_evidence"])] if "log_evidence" in found else []
    paragraphs += [_lead(name, found[name], subjects) for name in _CLAIMS if name in found]
    first = "log_evidence" if "log_evidence" in found else "bic"
    if left_out := [model for model in models if model not in found[first].index]:
        kind = "trusted hierarchical" if first == "log_evidence" else "maximum-likelihood"
        paragraphs[0] += f" This leaves out {listed(left_out)}, for lack of a {kind} fit."
    if len(found) > 1:
        paragraphs.append(_agreement(found))
    return [*paragraphs, *_under_other_priors(comparison), *_families(comparison, first)]


def _under_other_priors(comparison: Comparison) -> Iterator[str]:
    table = comparison.sensitivity.dropna(subset="log_bayes_factor")
    winners = [
        f"{own.set_index('model')['log_bayes_factor'].idxmax()} at {width:g} times"
        for width, own in table.groupby("width")
        if width != 1 and len(own) > 1
    ]
    if winners:
        yield f"With the priors' widths changed, the leader is {listed(winners)} the width."


def _evidence(table: pd.DataFrame) -> str:
    (best, rival), (gap, error) = table.index[:2], table.iloc[1][["behind", "error"]]
    size = f"a log Bayes factor of {gap:,.1f} ± {error:.2f} nats"
    if gap < 2 * error:
        return f"{best} and {rival} tie for the most evidence: {size} is within its own error."
    odds = f"{np.exp(gap):,.{int(gap < 2.3)}f} to 1" if gap < 6.9 else "over 1,000 to 1"
    strength = next(word for least, word in _STRENGTHS if gap >= least)
    return (
        f"{best} has the most evidence of the {len(table)} models. It leads {rival} by {size} "
        f"({odds}), which is {strength} evidence under these priors."
    )


def _lead(name: str, table: pd.DataFrame, subjects: int) -> str:
    (best, rival), (gap, error, against) = table.index[:2], table.iloc[1]
    is_nats = NATS[name] == 1
    text = f"{best} {_CLAIMS[name]}, by {gap:,.1f} ± {error:,.1f}{' nats' * is_nats} over {rival}"
    if subjects == 1:
        # One subject's AIC or BIC has only its numerical error, which says nothing of chance.
        return text + (", which is within chance." if is_nats and gap < 2 * error else ".")
    verdict = "within two standard errors" if gap < 2 * error else "more than two standard errors"
    return f"{text}: {verdict}, and better for {subjects - against:.0f} of {subjects} subjects."


def _agreement(found: dict[str, pd.DataFrame]) -> str:
    backers: dict[str, list[str]] = {}
    for name, table in found.items():
        backers.setdefault(table.index[0], []).append(short_name(name))
    if len(backers) == 1:
        return f"The criteria agree on {next(iter(backers))}."
    sides = "; ".join(f"{model} by {listed(names)}" for model, names in backers.items())
    return (
        f"The criteria disagree: {sides}. They charge differently for a parameter, and need not "
        "cover the same fits, so report more than one."
    )


def _families(comparison: Comparison, criterion: str) -> Iterator[str]:
    factors = comparison.factors[comparison.factors["criterion"] == criterion]
    wins = []
    for factor, levels in factors.groupby("factor", sort=False):
        gaps = levels.set_index("level")["difference"].abs().sort_values()
        caveat = "" if levels["balanced"].all() else ", confounded with other factors"
        size = f"{gaps.iloc[1]:,.1f}{' nats' * (NATS[criterion] == 1)}"
        wins.append(f"{factor} “{gaps.index[0]}” (by {size} over “{gaps.index[1]}”{caveat})")
    if wins:
        yield f"Factor by factor, {short_name(criterion)} favours {listed(wins)}."
    if len(comparison.group_selection):
        top = comparison.group_selection.iloc[0]
        doubt = ", so no one model is shown to be the commonest"
        yield (
            f"If subjects may follow different models, {top['model']} is the most frequent "
            f"({top['frequency']:.0%} ± {top['frequency_sd']:.0%} of people). Its protected "
            f"exceedance probability is {top['protected_exceedance']:.2f}"
            f"{doubt * bool(top['protected_exceedance'] < 0.95)}."
        )


def cautions(comparison: Comparison) -> list[str]:
    """What cannot be trusted, and what to do about it."""
    bounded = comparison.subjects[comparison.subjects["on_bound"].fillna("") != ""]
    found = list(comparison.notes)
    if len(bounded):
        found.append(
            f"Some maximum-likelihood estimates of {listed(bounded['model'].unique())} lie on a "
            "bound, and are marked in each model's table. Read them as limits, not as values."
        )
    return found

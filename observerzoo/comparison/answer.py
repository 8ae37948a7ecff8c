"""What a comparison shows, in plain sentences. The first says what holds across people."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from observerzoo.arrays import Array
from observerzoo.comparison.factors import HIERARCHY
from observerzoo.comparison.frames import Frames
from observerzoo.comparison.scores import NATS
from observerzoo.comparison.standings import short_name, standings
from observerzoo.data.messages import listed

_STRENGTHS = ((5, "very strong"), (3, "strong"), (1, "positive"), (0, "weak"))
"""Kass and Raftery's words for log Bayes factors above these, in nats."""

_CLAIMS = {
    "elpd_loo": "predicts a known subject's new trials best (LOO)",
    "elpd_loso": "predicts a new subject best (LOSO)",
    "bic": "has the best BIC",
    "aic": "has the best AIC",
}
_RANKED_BY = {
    "log_evidence": "a trusted hierarchical fit with an evidence",
    "elpd_loo": "a trusted hierarchical fit",
    "bic": "a maximum-likelihood fit",
}
"""The verdict follows the first of these that two models have. Each needs such a fit."""
_BY_SUBJECT = {"subject_evidence": "their own evidence", "elpd_loo": "LOO", "bic": "BIC"}
"""What stands for the ranking subject by subject: the first of these that the fits have."""

_LEAST_LEAD = np.log(10)
"""A smaller log Bayes factor shows nothing, however alike the subjects are in it."""

_MOST_NAMED = 4


def answer(comparison: Frames) -> list[str]:
    """Paragraphs, the verdict first."""
    found, models = standings(comparison), comparison.ranking["model"]
    if len(models) == 1:
        return [f"Only {models[0]} was fitted, so there is nothing to compare it with."]
    if not found:
        return [
            "These models cannot be ranked: no two of them have trusted fits by the same method."
        ]
    first = next(name for name in _RANKED_BY if name in found)
    by_subject = next(n for n in _BY_SUBJECT if n in found) if first == "log_evidence" else first
    verdict = _verdict(comparison, found[first], first, by_subject)
    if left_out := [model for model in models if model not in found[first].index]:
        verdict += f" This leaves out {listed(left_out)}, for lack of {_RANKED_BY[first]}."
    leads = {
        name: _leads(comparison, name, found[name].index[0]).loc[found[name].index[1]]
        for name in _CLAIMS
        if name in found
    }
    found.pop("subject_evidence", None)
    return [
        verdict,
        *(_claim(name, lead) for name, lead in leads.items()),
        *([_agreement(found, leads)] if len(found) > 1 else []),
        *_under_other_priors(comparison),
        *_families(comparison, first, by_subject),
    ]


def _needed(subjects: pd.Series | int) -> Array:
    """The standard errors that a mean of this many subjects must pass, at 5% on two sides."""
    return np.where(subjects > 1, stats.t.ppf(0.975, np.maximum(subjects - 1, 1)), 2.0)


def _leads(comparison: Frames, criterion: str, model: str) -> pd.DataFrame:
    """By rival, closest first: the `lead` of a model, its `error`, and whether it `holds`."""
    pairs = comparison.differences
    table = pairs[(pairs["criterion"] == criterion) & (pairs["model"] == model)]
    lead, subjects = np.sign(NATS[criterion]) * table["difference"], table["subjects"].astype(int)
    error = table[["mcse", "se_trial", "se_subject"]].max(axis=1)
    holds = (lead > _needed(subjects) * error) & (2 * table["subjects_better"] > subjects)
    table = table.assign(lead=lead, error=error, holds=holds).set_index("reference")
    return table.sort_values(["holds", "lead"])


def _size(criterion: str, lead: pd.Series) -> str:
    return f"{lead['lead']:z,.1f} ± {lead['error']:,.1f}{' nats' * (NATS[criterion] == 1)}"


def _verdict(comparison: Frames, table: pd.DataFrame, first: str, by_subject: str) -> str:
    best, has_evidence = table.index[0], first == "log_evidence"
    if comparison.subjects["subject"].nunique() == 1:
        text = f"{best} is the best of the {len(table)} models for this one subject, who says "
        return text + "nothing of other people." + f" {_evidence(table, True)}" * has_evidence
    leads = _leads(comparison, by_subject, best)
    holds = leads["holds"].reindex(table.index[1:])
    if has_evidence:
        # No subject alone can tell hierarchies apart. Their Bayes factor is itself about people.
        levels = comparison.levels.set_index("model").drop(columns=HIERARCHY, errors="ignore")
        alike = levels.fillna("").eq(levels.fillna("").loc[best]).all(axis=1)[holds.index]
        holds = (holds | alike) & (table["behind"].iloc[1:] > _LEAST_LEAD)
        leads = leads[~alike[leads.index]]
    rivals = list(holds.index[~holds])
    if len(rivals) > _MOST_NAMED:
        rivals[_MOST_NAMED - 1 :] = [f"{len(rivals) - _MOST_NAMED + 1} others"]
    text = (
        f"No model is shown to be the best across people: {best} ranks first, but is not clearly "
        f"ahead of {listed(rivals)}."
        if rivals
        else f"{best} is the best of the {len(table)} models, and that holds across people."
    )
    for rival, lead in leads.head(1).iterrows():
        text += (
            f" By {_BY_SUBJECT[by_subject]}, {lead['subjects_better']} of {lead['subjects']} "
            f"subjects favour it over {rival}, and its lead in all is {_size(by_subject, lead)}."
        )
    if has_evidence:
        text += f" If all follow one model, {_evidence(table, not rivals)}"
    return text


def _evidence(table: pd.DataFrame, holds: bool) -> str:
    (best, rival), (gap, error) = table.index[:2], table.iloc[1][["behind", "error"]]
    size = f"a log Bayes factor of {gap:,.1f} ± {error:.2f} nats"
    if gap < 2 * error:
        return f"{best} and {rival} tie for the most evidence: {size} is within its own error."
    if not holds:
        return f"{best} leads {rival} by {size}; other subjects could reverse that."
    odds = f"{np.exp(gap):,.{int(gap < 2.3)}f} to 1" if gap < 6.9 else "over 1,000 to 1"
    strength = next(word for least, word in _STRENGTHS if gap >= least)
    return (
        f"{best} leads {rival} by {size} ({odds}), which is {strength} evidence under these priors."
    )


def _claim(name: str, lead: pd.Series) -> str:
    text = f"{lead['model']} {_CLAIMS[name]}, by {_size(name, lead)} over {lead.name}"
    if lead["subjects"] == 1:
        # One subject's AIC or BIC has only its numerical error, which says nothing of chance.
        return text + (
            ", which is within chance." if NATS[name] == 1 and not lead["holds"] else "."
        )
    return (
        f"{text}, and for {lead['subjects_better']} of {lead['subjects']} subjects: "
        f"{'beyond' if lead['holds'] else 'within'} chance across people."
    )


def _agreement(found: dict[str, pd.DataFrame], leads: dict[str, pd.Series]) -> str:
    backers: dict[str, list[str]] = {}
    for name, table in found.items():
        backers.setdefault(table.index[0], []).append(short_name(name))
    if len(backers) > 1:
        sides = "; ".join(f"{model} by {listed(names)}" for model, names in backers.items())
        return (
            f"The criteria disagree: {sides}. They charge differently for a parameter, and need "
            "not cover the same fits, so report more than one."
        )
    (best,) = backers
    if weak := [short_name(name) for name, lead in leads.items() if not lead["holds"]]:
        return f"Each criterion ranks {best} first, but by {listed(weak)} that may be chance."
    return f"The criteria agree on {best}."


def _under_other_priors(comparison: Frames) -> Iterator[str]:
    table = comparison.sensitivity.dropna(subset="log_bayes_factor")
    winners = [
        f"{own.set_index('model')['log_bayes_factor'].idxmax()} at {width:g} times"
        for width, own in table.groupby("width")
        if width != 1 and len(own) > 1
    ]
    if winners:
        yield f"With the priors' widths changed, the leader is {listed(winners)} the width."


def _families(comparison: Frames, criterion: str, by_subject: str) -> Iterator[str]:
    factors, pairs, wins = comparison.factors, comparison.differences, []
    subjects = int(pairs.loc[pairs["criterion"] == by_subject, "subjects"].iloc[0])
    for factor, levels in factors[factors["criterion"] == criterion].groupby("factor", sort=False):
        gaps = levels.set_index("level")["difference"].abs().sort_values()
        size = f"{gaps.iloc[1]:,.1f}{' nats' * (NATS[criterion] == 1)}"
        own = factors[(factors["criterion"] == by_subject) & (factors["factor"] == factor)]
        others = own[own["level"] != gaps.index[0]]
        error = others[["mcse", "se_subject"]].max(axis=1)
        holds = (others["difference"].abs() > _needed(subjects) * error).all()
        if criterion == "log_evidence":
            holds = (holds or factor in HIERARCHY) and gaps.iloc[1] > _LEAST_LEAD
        remarks = [f"by {size} over “{gaps.index[1]}”"]
        if not levels["balanced"].all():
            remarks.append("which may be another factor's doing")
        elif subjects > 1:
            remarks.append(f"{'holds' if holds else 'not shown'} across people")
        wins.append(f"{factor} “{gaps.index[0]}” ({'; '.join(remarks)})")
    if wins and len(comparison.ranking) > 2:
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


def cautions(comparison: Frames) -> list[str]:
    """What cannot be trusted, and what to do about it."""
    bounded = comparison.subjects[comparison.subjects["on_bound"].astype("string").fillna("") != ""]
    found = list(comparison.notes)
    if len(bounded):
        found.append(
            f"Some maximum-likelihood estimates of {listed(bounded['model'].unique())} lie on a "
            "bound, and are marked in each model's table. Read them as limits, not as values."
        )
    return found

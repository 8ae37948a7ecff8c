"""Compare families of models: the levels of each way in which the compared observers differ."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from observerzoo.arrays import Array
from observerzoo.comparison.criteria import Criterion
from observerzoo.comparison.scores import Scores
from observerzoo.inference import group_selection

HIERARCHY = ["hierarchy", "group effects", "group priors"]
"""The factors that no subject taken alone can tell apart."""

_KEYS = ["factor", "criterion", "level"]
_COLUMNS = ["n_models", "balanced", "best_model", "value", "difference", "mcse", "se_subject"]


def find_levels(scores: Sequence[Scores]) -> pd.DataFrame:
    """Each model's level of each factor; empty where it has no such parameter.

    Settings that mean the same in this design, such as a/b and a,a,a,b, are one level.
    """
    labels: dict[str, dict[Hashable, str]] = {}
    rows: dict[str, dict[str, str]] = {}
    # A maximum-likelihood fit ignores priors and effects, so the hierarchical fit speaks last.
    for one in sorted(scores, key=lambda one: one.is_hierarchical):
        for factor, meaning, label in _traits(one):
            known = labels.setdefault(factor, {})
            if meaning not in known:
                known[meaning] = f"{label} ({one.name})" if label in known.values() else label
            rows.setdefault(one.name, {})[factor] = known[meaning]
    table = pd.DataFrame.from_dict(rows, orient="index")
    table = table.reindex(list(dict.fromkeys(one.name for one in scores)))
    return table.loc[:, table.nunique() > 1].rename_axis("model")


def _traits(one: Scores) -> Iterator[tuple[str, Hashable, str]]:
    """For each possible factor: its name, what this observer's level means, and a label."""
    layout, observer = one.layout, one.layout.observer
    yield "rule", one.rule, observer.rule.name
    yield "precision", observer.precision, observer.precision
    slopes = [slope.name for slope in layout.slopes]
    yield "slopes", frozenset(slopes), "; ".join(slopes) or "none"
    for name, setting in layout.settings.items():
        if name in (*slopes, *one.record.get("given", ())):
            continue
        meaning, is_taken = (
            layout.pattern(name),
            name in ("model", "rule", "precision", "slopes", *HIERARCHY),
        )
        factor = f"{name} (parameter)" if is_taken else name
        yield factor, meaning, setting if isinstance(setting, str) else f"{setting:g}"
    if one.is_hierarchical:
        effects = [f"{k} by {c}" for k, columns in layout.effects.items() for c in columns]
        priors = [f"{name} ~ {prior}" for name, prior in observer.priors.items()]
        yield "hierarchy", one.own_model, one.name if one.own_model else "built in"
        yield "group effects", frozenset(effects), "; ".join(sorted(effects)) or "none"
        yield "group priors", frozenset(priors), "; ".join(sorted(priors)) or "default"


def _families(
    levels: pd.DataFrame, measured: Sequence[Criterion]
) -> Iterator[tuple[str, Criterion, dict[str, list[str]]]]:
    """The models of each level, wherever a criterion has at least two levels of a factor."""
    for factor in levels:
        for criterion in measured:
            own = levels.loc[criterion.totals.index, factor].dropna()
            if own.nunique() > 1:
                members = {level: list(own.index[own == level]) for level in own.unique()}
                yield str(factor), criterion, members


def by_factor(levels: pd.DataFrame, measured: Sequence[Criterion]) -> pd.DataFrame:
    """Levels have equal prior mass, which the models of a level share equally.

    So a level's value in nats is the log of the mean, not the sum, of its models' exponentials.
    """
    rows = []
    for factor, criterion, members in _families(levels, measured):
        nats = criterion.nats * criterion.totals
        value = pd.Series({k: _log_mean(nats[models]) for k, models in members.items()})
        shares = {k: pd.Series(softmax(nats[models]), models) for k, models in members.items()}
        best, balanced = str(value.idxmax()), _is_balanced(levels.drop(columns=factor), members)
        for level, models in members.items():
            errors = criterion.contrast(shares[level].sub(shares[best], fill_value=0))
            rows.append(
                dict(zip(_KEYS, (factor, criterion.name, level), strict=True))
                | {"n_models": len(models), "balanced": balanced}
                | {"best_model": nats[models].idxmax(), "value": value[level] / criterion.nats}
                | {"difference": (value[level] - value[best]) / criterion.nats + 0.0, **errors}
                | {"weight": np.exp(value[level] - logsumexp(value))}
            )
    return pd.DataFrame(rows, columns=[*_KEYS, *_COLUMNS, "weight"])


def _log_mean(nats: Array | pd.Series) -> Array:
    return logsumexp(nats, axis=-1) - np.log(nats.shape[-1])


def _is_balanced(others: pd.DataFrame, members: dict[str, list[str]]) -> bool:
    """Whether every level meets the other factors' levels alike, so that none is confounded."""
    shared = others.loc[[model for models in members.values() for model in models]].dropna(axis=1)
    first, *rest = (Counter(map(tuple, shared.loc[m].to_numpy())) for m in members.values())
    return all(mix == first for mix in rest)


def selection_by_factor(levels: pd.DataFrame, alone: Sequence[Criterion]) -> pd.DataFrame:
    """Group selection among levels, where each subject may follow any model of a level."""
    rows = []
    for factor, criterion, members in _families(levels, alone):
        evidence = {k: _log_mean(criterion.by_subject[m].to_numpy()) for k, m in members.items()}
        table = group_selection.select(pd.DataFrame(evidence))
        rows += [(factor, *row) for row in table.itertuples()]
    return pd.DataFrame(rows, columns=["factor", "level", *group_selection.COLUMNS])


def rejection_curves(levels: pd.DataFrame, measured: Sequence[Criterion]) -> pd.DataFrame:
    """How many subjects put every model of a level more than `threshold` behind their best model.

    Bhardwaj (2013), section 5.5. Each row holds from its threshold up to the next row's.
    """
    rows = []
    for factor, criterion, members in _families(levels, [c for c in measured if len(c.by_subject)]):
        gain = np.sign(criterion.nats) * criterion.by_subject
        best = pd.DataFrame({level: gain[models].max(axis=1) for level, models in members.items()})
        for level in members:
            behind = best.max(axis=1) - best[level]
            rows += [
                (factor, criterion.name, level, threshold, (behind > threshold).sum())
                for threshold in np.unique([0, *behind])
            ]
    return pd.DataFrame(rows, columns=[*_KEYS, "threshold", "subjects_rejecting"])

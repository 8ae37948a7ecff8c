"""Take from each result the few numbers that a comparison needs, and see that they match."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from observerzoo.arrays import Array, Mask
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.models.layout import Layout
from observerzoo.models.rule import Rule
from observerzoo.results.fits import Fit, MaximumLikelihood, Result, as_result
from observerzoo.results.folder import natural_key, saved_paths
from observerzoo.results.matching import is_comparable
from observerzoo.results.netcdf import opened
from observerzoo.results.record import Record

type Compared = Result | str | Path | Mapping[str, Compared] | Iterable[Compared]

NATS = {
    "log_evidence": 1.0,
    "subject_evidence": 1.0,
    "elpd_loo": 1.0,
    "elpd_loso": 1.0,
    "aic": -0.5,
    "bic": -0.5,
}
"""The criteria, each with the factor that turns it into nats, of which more is better."""

MONTE_CARLO = {
    "log_evidence": "log_evidence_se",
    "subject_evidence": "subject_evidence_se",
    "elpd_loo": "elpd_loo_mcse",
    "elpd_loso": "elpd_loso_mcse",
    "aic": "aic_mcse",
    "bic": "bic_mcse",
}
"""The column that holds each criterion's numerical error."""


@dataclass(frozen=True, eq=False)
class Scores:
    """One result, without its draws.

    `pointwise` has a row for each trial, in an order that the fits gathered together share.
    `trials` keeps the fit's own order and columns, which a refit needs.
    """

    name: str
    origin: str
    record: Record
    layout: Layout
    trials: Trials
    as_published: bool | None
    likelihood: tuple[object, ...]
    problems: list[str]
    totals: dict[str, float]
    subjects: pd.DataFrame
    pointwise: pd.DataFrame | None = None
    path: Path | None = None

    @property
    def is_hierarchical(self) -> bool:
        return self.pointwise is not None

    @property
    def rule(self) -> Hashable:
        """Tells two rules of one name apart, with or without their functions."""
        rule, own_hash = self.layout.observer.rule, self.record["rule_hash"]
        # A simulator's `rule_hash` covers its answers, which change with what a variant fixes.
        is_simulator = own_hash and not isinstance(rule, Rule)
        return rule.name, tuple(self.record["function_hash"]) if is_simulator else own_hash

    @property
    def own_model(self) -> str | None:
        """Tells a user's PyMC models apart; None for the built-in hierarchy."""
        is_own = "own_variables" in self.record
        return self.record.get("model_hash", self.name) if is_own else None


def gather(sources: Iterable[Compared]) -> list[Scores]:
    """Scores in the natural order of their names. A mapping's keys rename its results."""
    found = list(_walk(sources, None))
    if not found:
        raise InputError("There is nothing to compare. Give a folder of results, or some fits.")
    seen: dict[str, list[Scores]] = {}
    for one in found:
        if not is_comparable(one.trials, found[0].trials):
            raise InputError(
                f"{found[0].origin} and {one.origin} are fits of different data "
                f"({_contrast(found[0].trials, one.trials)}), so they cannot be compared. "
                "Fit every model to the same trials, and keep each study in a folder of its own."
            )
        for other in seen.setdefault(one.name, []):
            _check_namesakes(other, one)
        seen[one.name].append(_in_order_of(found[0].trials, one))
    names = pd.Index(seen).sort_values(key=natural_key)
    return [_with_evidence_total(one, seen[name]) for name in names for one in seen[name]]


def _in_order_of(trials: Trials, one: Scores) -> Scores:
    if one.pointwise is None:
        return one
    ordered = one.pointwise.iloc[trials.matching(one.trials)]
    return replace(one, pointwise=ordered.reset_index(drop=True))


def _with_evidence_total(one: Scores, namesakes: Sequence[Scores]) -> Scores:
    """An evidence is a mean of the likelihood, so one above the maximum is not to be trusted."""
    if not one.is_hierarchical:
        return one
    subjects, columns = one.subjects.copy(), ["subject_evidence", "subject_evidence_se"]
    for maxima in (other.subjects for other in namesakes if not other.is_hierarchical):
        excess = subjects["subject_evidence"] - maxima["log_likelihood"]
        error = (subjects["subject_evidence_se"] ** 2 + maxima["log_likelihood_se"] ** 2) ** 0.5
        subjects.loc[excess > 3 * error, columns] = np.nan
    values, errors = subjects[columns].to_numpy().T
    totals = dict(zip(columns, (values.sum(), np.linalg.norm(errors)), strict=True))
    return replace(one, subjects=subjects, totals=one.totals | totals)


def doubtful_evidence(scores: Sequence[Scores]) -> dict[str, list[str]]:
    """By subject, the otherwise trusted fits in which its own evidence is not."""
    found: dict[str, list[str]] = {}
    for one in scores:
        if one.is_hierarchical and not one.problems:
            for subject in one.subjects.index[one.subjects["subject_evidence"].isna()]:
                found.setdefault(subject, []).append(one.name)
    return found


def _contrast(first: Trials, second: Trials) -> str:
    if first.matching(second) is not None:
        return "one takes the responses as labels, and the other as measurements with a density"
    if repr(first) != repr(second):
        return f"the first has {first!r}; the second has {second!r}"
    changed = np.isin(first.row_hashes, second.row_hashes, invert=True).sum()
    return f"{max(changed, 1):,} of {len(first):,} trials differ"


def _check_namesakes(first: Scores, second: Scores) -> None:
    """A name may serve one hierarchical and one maximum-likelihood fit, of the same observer."""
    both = f"{first.origin} and {second.origin} are both named {first.name}"
    if first.is_hierarchical == second.is_hierarchical:
        raise InputError(
            f"{both}. Remove one, or give compare() a dict whose keys tell them apart."
        )
    if (first.rule, first.likelihood) != (second.rule, second.likelihood):
        raise InputError(f"{both}, but are different observers. Fit one again under another name.")


def _walk(source: object, name: str | None) -> Iterator[Scores]:
    if isinstance(source, Fit | MaximumLikelihood):
        kind = "hierarchical" if isinstance(source, Fit) else "maximum-likelihood"
        yield _score(source, name, f"the {kind} fit of {name or source.name}")
    elif isinstance(source, str | os.PathLike):
        for path in _paths(Path(source)):
            # Opened lazily: the posterior is never read, nor most pointwise log-likelihoods.
            with opened(path) as trace:
                scores = _score(as_result(trace), name, str(path))
            yield replace(scores, path=path)
    elif isinstance(source, Mapping) and not isinstance(source, xr.DataTree | xr.Dataset):
        for key, value in source.items():
            yield from _walk(value, str(key))
    elif isinstance(source, Iterable) and not hasattr(source, "attrs"):
        for value in source:
            yield from _walk(value, name)
    else:
        raise InputError(
            f"Cannot compare a {type(source).__name__}. Give a folder, or what fit, fit_all or "
            "load returned."
        )


def _paths(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if paths := saved_paths(path, "nuts") + saved_paths(path, "mle"):
        return paths
    cause = "holds no fits" if path.is_dir() else "does not exist"
    raise InputError(f"{path} {cause}. Give the folder that `observerzoo fit --out` wrote.")


def _score(result: Fit | MaximumLikelihood, name: str | None, origin: str) -> Scores:
    described = result.record, result.layout, result.trials, result.as_published, result.likelihood
    known = (name or result.name, origin, *described)
    if isinstance(result, Fit):
        return Scores(*known, result.problems, *_hierarchical(result))
    subjects = result.table.drop(columns=["model", "n_trials"]).set_index("subject")
    error = 2 * subjects["log_likelihood_se"]
    totals = dict(subjects[["log_likelihood", "aic", "bic"]].sum())
    totals |= dict.fromkeys(["aic_mcse", "bic_mcse"], np.linalg.norm(error))
    return Scores(*known, [], totals, subjects)


def _harmless(log_likelihood: xr.DataArray, pareto_k: Array, limit: float) -> Mask:
    """Which trials have no good Pareto k, and yet importance ratios that are nearly even.

    k sees a tail's shape but not its size, so it also flags ratios that hardly vary: none is above
    twice their mean. Ratios that tie, as simulated proportions do, give no k at all. Those are
    judged by their effective sample size, which must be over half of the draws.
    """
    flagged = ~(pareto_k <= limit)
    ratios = np.exp(-log_likelihood[..., np.flatnonzero(flagged)].to_numpy())
    ratios /= ratios.mean((0, 1))
    size = np.where(np.isnan(pareto_k[flagged]), (ratios**2).mean((0, 1)), ratios.max((0, 1)))
    harmless = np.zeros_like(flagged)
    harmless[flagged] = size < 2
    return harmless


def _hierarchical(fit: Fit) -> tuple[dict[str, float], pd.DataFrame, pd.DataFrame]:
    pointwise = fit.trace["loo"].to_dataset().to_dataframe()
    draws = fit.trace["log_likelihood"].to_dataset()["response"]
    # Vehtari et al. (2024): fewer draws tolerate a smaller Pareto k.
    limit = min(1 - 1 / np.log10(draws.sizes["chain"] * draws.sizes["draw"]), 0.7)
    pointwise["harmless"] = _harmless(draws, pointwise["pareto_k"].to_numpy(), limit)
    pointwise["subject"] = fit.trials.table["subject"].to_numpy()
    alone = fit.trace["subjects"].to_dataset()[["log_evidence", "log_evidence_se"]].to_dataframe()
    subjects = alone.set_axis(["subject_evidence", "subject_evidence_se"], axis=1)
    totals = {
        "converged": fit.trusted,
        "elpd_loo": pointwise["elpd"].sum(),
        "elpd_loo_se": pointwise["elpd"].sem() * len(pointwise),
        "elpd_loo_mcse": fit.record["elpd_loo_mcse"],
        "pareto_k_limit": limit,
    }
    if fit.trusted and fit.has_evidence:
        totals |= {key: fit.record[key] for key in ("log_evidence", "log_evidence_se")}
    subjects[~(fit.evidence_trusted & fit.trusted)] = np.nan
    return totals, subjects.assign(elpd_loo=pointwise.groupby("subject")["elpd"].sum()), pointwise

"""Compare fitted observers by every criterion that their fits allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from observerzoo.comparison import factors, refitting
from observerzoo.comparison import text as comparison_text
from observerzoo.comparison.criteria import (
    Criterion,
    criteria,
    differences,
    pareto_counts,
    stacking_weights,
)
from observerzoo.comparison.frames import Frames
from observerzoo.comparison.scores import Compared, Scores, gather
from observerzoo.files import write_csv
from observerzoo.inference import group_selection
from observerzoo.models.observer import Description, Observer
from observerzoo.parallel.workers import Workers

SUMMARY = ["model", "elpd_loo", "elpd_loo_se", "log_evidence", "log_evidence_se", "converged"]
SUMMARY += ["aic", "bic"]
_RANKING = """log_bayes_factor log_bayes_factor_se probability
elpd_loo_mcse elpd_loo_diff elpd_loo_diff_se_trial elpd_loo_diff_se_subject stacking_weight
subject_evidence subject_evidence_se elpd_loso elpd_loso_mcse elpd_loso_diff
elpd_loso_diff_se_subject log_likelihood aic_mcse aic_diff aic_diff_se_subject bic_mcse bic_diff
bic_diff_se_subject as_published"""
_SUBJECTS = """model subject n_trials elpd_loo subject_evidence subject_evidence_se elpd_loso
elpd_loso_mcse log_likelihood log_likelihood_se n_parameters aic bic on_bound"""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Frames):
    """What `compare` returns: plain tables, which print as a verdict and a ranking."""

    def save(self, folder: str | Path) -> None:
        """Write `comparison.csv`, and every table, even an empty one, into `comparison/`.

        Parameters
        ----------
        folder
            Usually the one that holds the fits. Earlier tables there are replaced.

        Examples
        --------
        >>> compare("results").save("results")  # doctest: +SKIP
        """
        for name, table in self.tables.items():
            write_csv(table, Path(folder, "comparison", f"{name}.csv"))
        write_csv(self.ranking[SUMMARY], Path(folder, "comparison.csv"))

    def __repr__(self) -> str:
        return comparison_text.as_text(self)

    def _repr_html_(self) -> str:
        return comparison_text.as_html(self)


def compare(
    *results: Compared,
    leave_subject_out: bool = False,
    prior_sensitivity: bool = False,
    leading: int = 3,
    rules: Sequence[Description | Observer] = (),
    scheduler: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Compare fits of the same data.

    Parameters
    ----------
    *results
        Folders, files, results, or lists and dicts of them. A hierarchical and a maximum-likelihood
        fit of one name make one row. A dict's keys rename its results.
    leave_subject_out
        Also score the prediction of a new subject, by one refit for each subject.
    prior_sensitivity
        Also find the evidence under priors half and twice as wide.
    leading
        How many models, best first by evidence, those two refit. Refits of a saved fit are kept in
        `refits/` beside it, and are part of every later comparison.
    rules
        Your own rules and simulators, which only refitting a saved fit needs.
    scheduler, cores, progress
        As for `fit`.

    Returns
    -------
    Comparison
        Plain tables, which print as a verdict and a ranking. Its `save` writes them.

    Examples
    --------
    >>> compare("results").ranking[["model", "log_bayes_factor"]]  # doctest: +SKIP
    """
    scores = gather(results)
    kinds = list(compress(refitting.KINDS, (leave_subject_out, prior_sensitivity)))
    refits = refitting.refit(scores, kinds, leading, rules, Workers(scheduler, cores, progress))
    scores = [refitting.with_new_subject(one, refits.get(one.name, {})) for one in scores]
    return _tabulate(scores, refitting.sensitivity(scores, refits))


def _tabulate(scores: Sequence[Scores], sensitivity: pd.DataFrame) -> Comparison:
    measured, levels = criteria(scores), factors.find_levels(scores)
    every = list(measured.values())
    alone = [criterion for criterion in every if criterion.name == "subject_evidence"]
    pairs, pareto_k = differences(every), pareto_counts(scores)
    bayes = pairs.loc[pairs["criterion"] == "log_evidence", "model":"mcse"].reset_index(drop=True)
    selection = pd.DataFrame(columns=group_selection.COLUMNS)
    if alone and min(alone[0].by_subject.shape) > 1:
        selection = group_selection.select(alone[0].by_subject)
        selection = selection.sort_values("frequency", ascending=False, kind="stable")
    return Comparison(
        ranking=_ranking(scores, measured),
        subjects=_subjects(scores),
        bayes_factors=bayes.rename(
            columns={"difference": "log_bayes_factor", "mcse": "log_bayes_factor_se"}
        ),
        differences=pairs,
        pareto_k=pareto_k,
        levels=levels.reset_index(),
        factors=factors.by_factor(levels, every),
        rejection=factors.rejection_curves(levels, every),
        group_selection=selection.reset_index(names="model"),
        factor_selection=factors.selection_by_factor(levels, alone if len(selection) else []),
        sensitivity=sensitivity,
        ranked_by=next((name for name in ("log_evidence", "bic") if name in measured), None),
        notes=tuple(comparison_text.notes(scores, pareto_k)),
    )


def _ranking(scores: Sequence[Scores], measured: dict[str, Criterion]) -> pd.DataFrame:
    rows: dict[str, dict[str, object]] = {}
    for one in scores:
        row = rows.setdefault(one.name, {"model": one.name, "as_published": one.as_published})
        row |= one.totals
    for name, criterion in measured.items():
        best = pd.Series({criterion.best: 1.0})
        for model, gap in (criterion.totals - criterion.totals[criterion.best]).items():
            errors = criterion.contrast(pd.Series({model: 1.0}).sub(best, fill_value=0))
            own = {f"{name}_diff": gap} | {f"{name}_diff_{k}": v for k, v in errors.items()}
            rows[str(model)] |= own
    table = pd.DataFrame.from_dict(rows, orient="index")
    if "log_evidence" in measured:
        evidence = measured["log_evidence"].totals
        table = table.assign(
            log_bayes_factor=table["log_evidence_diff"],
            log_bayes_factor_se=table["log_evidence_diff_mcse"],
            probability=pd.Series(softmax(evidence), evidence.index),
        )
    if "elpd_loo" in measured:
        elpd = measured["elpd_loo"].by_trial
        table["stacking_weight"] = pd.Series(stacking_weights(elpd.to_numpy()), elpd.columns)
    table = table.reindex(columns=SUMMARY + _RANKING.split())
    table = table.astype({"converged": "boolean", "as_published": "boolean"})
    order = np.lexsort((table["bic"], -table["log_evidence"]))
    return table.iloc[order].reset_index(drop=True)


def _subjects(scores: Sequence[Scores]) -> pd.DataFrame:
    trials = scores[0].trials
    sizes = trials.table.groupby("subject").size()[trials.subjects].to_frame("n_trials")
    tables: dict[str, pd.DataFrame] = {}
    for one in scores:
        tables[one.name] = tables.get(one.name, sizes).join(one.subjects)
    table = pd.concat(tables, names=["model", "subject"]).reset_index()
    return table.reindex(columns=_SUBJECTS.split()).astype({"n_parameters": "Int64"})

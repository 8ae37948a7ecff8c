"""What a recovery gives back: every fit's numbers, and the tables that sum them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from observerzoo.comparison.scores import NATS
from observerzoo.studies.recovery_bands import CONFIDENCE, RANK_DRAWS, Counts, band, rank_counts

FORMAT = 1
TABLES = ("scores", "estimates", "ranks", "accuracy", "confusion", "chances", "calibration")
SIZE = ["subjects", "trials"]
CRITERIA = {"AIC": "aic", "BIC": "bic", "LOO": "elpd_loo", "Bayes factor": "log_evidence"}
_TITLES = {"parameters": "Parameter recovery", "models": "Model recovery"}
_EDGE = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Recovery:
    """`scores` has a row for each fit, `estimates` for each true value, `ranks` for each rank."""

    record: dict[str, Any]
    scores: pd.DataFrame
    estimates: pd.DataFrame
    ranks: pd.DataFrame

    @classmethod
    def of(cls, record: dict[str, Any], fits: Sequence[dict[str, Any]]) -> Recovery:
        scores = [fit["labels"] | fit["scores"] for fit in fits]
        estimates = [fit["labels"] | row for fit in fits for row in fit["estimates"]]
        ranks = [{"study": fit["labels"]["study"], **fit["ranks"]} for fit in fits if fit["ranks"]]
        own = pd.DataFrame(estimates).drop(columns="true_model")
        return cls(record, pd.DataFrame(scores), own, pd.DataFrame(ranks))

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """Bias, RMSE and correlation on each parameter's link scale, and coverage."""
        rows = []
        keys = [*SIZE, "model", "method", "parameter", "link"]
        for labels, own in self.estimates.dropna(subset="estimate").groupby(keys, sort=False):
            truth, estimate = (on_link(own[c], labels[-1]) for c in ("truth", "estimate"))
            varied = truth.nunique() > 1 and estimate.nunique() > 1
            errors = {
                "values": len(own),
                "bias": (estimate - truth).mean(),
                "bias_se": _error_of_mean(estimate - truth, own["study"]),
                "rmse": ((estimate - truth) ** 2).mean() ** 0.5,
                "correlation": truth.corr(estimate) if varied else np.nan,
            }
            rows.append(dict(zip(keys, labels, strict=True)) | errors | _coverage(own))
        return pd.DataFrame(rows)

    @property
    def coverage(self) -> dict[str, float]:
        """Of all subjects' 90% intervals together, with its standard error; empty without NUTS."""
        return _coverage(self.estimates[self.estimates["method"] == "nuts"])

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """How often each criterion chose each model, with an exact 95% interval of that share.

        `lead` is the mean, in nats, of the true model's score less the chosen model's, over all of
        the true model's studies.
        """
        if self.record["kind"] != "models":
            return pd.DataFrame()
        rows, models = [], self.record["models"]
        for criterion, column in CRITERIA.items():
            groups = self.scores.groupby([*SIZE, "true_model"], sort=False)
            for (*size, truth), own in groups if column in self.scores else ():
                nats = own.pivot(index="study", columns="model", values=column)[models]
                nats *= NATS[column]
                for model in models:
                    count, studies = int((nats.idxmax(axis=1) == model).sum()), len(nats)
                    low, high = stats.binomtest(count, studies).proportion_ci()
                    lead = (nats[truth] - nats[model]).mean()
                    labels = *size, criterion, truth, model
                    rows.append((*labels, count, studies, count / studies, low, high, lead))
        names = ["criterion", "true_model", "chosen", "count", "studies", "share", "low", "high"]
        return pd.DataFrame(rows, columns=[*SIZE, *names, "lead"])

    @property
    def chances(self) -> pd.DataFrame:
        """The diagonal of `confusion`: how often the true model was chosen."""
        if not len(table := self.confusion):
            return table
        return table[table["chosen"] == table["true_model"]].drop(columns=["chosen", "lead"])

    @property
    def is_plan(self) -> bool:
        """Whether there are several sizes of study."""
        return len(self.scores[SIZE].drop_duplicates()) > 1

    def largest(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of one of these tables that are about the largest size of study."""
        return table[(table[SIZE] == self.scores[SIZE].iloc[-1]).all(axis=1)]

    def matrix(self, criterion: str) -> pd.DataFrame:
        """Counts at the largest size: a row for each true model, a column for each chosen one."""
        own = self.largest(self.confusion[self.confusion["criterion"] == criterion])
        return own.pivot_table("count", "true_model", "chosen", "sum", sort=False)

    @cached_property
    def band(self) -> tuple[Counts, Counts]:
        """Limits on `rank_counts` that all quantities keep together, with a chance of 99%."""
        return band(len(self.ranks), (1 - CONFIDENCE) / (self.ranks.shape[1] - 1))

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """For each quantity: whether its ECDF stays in the band, and its largest departure."""
        rows = []
        for quantity in self.ranks.columns[1:]:
            counts, (low, high) = rank_counts(self.ranks[quantity]), self.band
            ecdf = counts / counts[-1] - np.arange(1, RANK_DRAWS + 2) / (RANK_DRAWS + 1)
            inside = bool(((low <= counts) & (counts <= high)).all())
            rows.append((quantity, inside, ecdf[np.abs(ecdf).argmax()]))
        return pd.DataFrame(rows, columns=["quantity", "inside", "largest_departure"])

    @property
    def calibrated(self) -> bool | None:
        """The verdict of a calibration; None for the other kinds."""
        return bool(self.calibration["inside"].all()) if len(self.ranks) else None

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name in TABLES if len(table := getattr(self, name))}

    @property
    def title(self) -> str:
        kind = _TITLES.get(self.record["kind"], "Calibration")
        return f"{kind} of {', '.join(self.record['models'])}"

    def headline(self) -> list[str]:
        record = self.record
        subjects, trials = (" / ".join(map(str, self.scores[name].unique())) for name in SIZE)
        truths = {"prior": "from the prior", "typical": "around typical ones", "given": "as given"}
        lines = [
            f"Studies a model: {record['studies']}; subjects: {subjects}; trials a condition: "
            f"{trials}; true values {truths[record['truths']]}."
        ]
        if wrong := ", ".join(f"{k} = {v}" for k, v in record["simulate_with"].items()):
            lines.append(f"The subjects were simulated with {wrong}, unknown to the fits.")
        if len(self.ranks):
            outside = self.calibration["quantity"][~self.calibration["inside"]]
            bands = f"their simultaneous {CONFIDENCE:.0%} bands"
            lines.append(
                f"Passed: the ranks of all {len(self.calibration)} quantities stay within {bands}."
                if self.calibrated
                else f"FAILED: the ranks of {'; '.join(outside)} leave {bands}."
            )
        if found := self.coverage:
            error = f" (SE {found['coverage_se']:.1%})" * (record["studies"] > 1)
            lines.append(f"90% intervals held {found['coverage']:.1%}{error} of subjects' values.")
        if doubtful := (~self.scores["trusted"]).sum():
            lines.append(
                f"Fits that missed the limits on convergence or surrogate error: {doubtful} of "
                f"{len(self.scores)}. They are counted, and marked in the scores."
            )
        return lines

    def __repr__(self) -> str:
        parts = ["\n".join([self.title, *self.headline()])]
        if len(self.confusion) and self.is_plan:
            shares = self.chances.pivot_table(
                "share", [*SIZE, "true_model"], "criterion", sort=False
            )
            parts.append(f"How often the true model was chosen:\n{shares.round(2).to_string()}")
        elif len(self.confusion):
            for criterion in self.confusion["criterion"].unique():
                parts.append(f"Studies by {criterion}:\n{self.matrix(criterion).to_string()}")
        else:
            table = self.accuracy.drop(
                columns=["values", "bias_se", "coverage_se"], errors="ignore"
            )
            same = [c for c in (*SIZE, "model", "method") if table[c].nunique() == 1]
            parts.append(table.drop(columns=same).round(2).to_string(index=False, na_rep=""))
        return "\n\n".join(parts)


def on_link(values: pd.Series, link: str) -> pd.Series:
    """Estimates of 0 and 1, which are infinitely far away, count as a thousandth from there."""
    if link == "logit":
        return special.logit(values.clip(_EDGE, 1 - _EDGE))
    return np.log(values.clip(_EDGE * values.mean())) if link == "log" else values


def _coverage(estimates: pd.DataFrame) -> dict[str, float]:
    if "low" not in estimates or estimates["low"].isna().all():
        return {}
    held = estimates["truth"].between(estimates["low"], estimates["high"])
    return {"coverage": held.mean(), "coverage_se": _error_of_mean(held, estimates["study"])}


def _error_of_mean(values: pd.Series, study: pd.Series) -> float:
    """Studies are independent, and the values within one are not."""
    return values.groupby(study).mean().sem()

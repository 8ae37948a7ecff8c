"""The tables of a comparison."""

from dataclasses import dataclass, fields

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Frames:
    """Plain tables. Each always has all its columns; what the fits cannot give is NaN or no row.

    Higher is better for log_evidence, subject_evidence, elpd_loo and elpd_loso; lower for aic and
    bic. A fit that cannot be trusted keeps its elpd_loo, and enters no comparison.

    ranking: a row for each model, best first by `ranked_by`. `*_diff` and `log_bayes_factor` are
        the model less the best one by that criterion.
    subjects: a row for each model and subject.
    bayes_factors: every ordered pair, in nats; positive favours `model` over `reference`.
    differences: the same for every criterion, with its errors: numerical, by trial and by subject.
    pareto_k: how many trials' LOO values are reliable.
    levels: each model's level of each factor. factors: the levels compared, by every criterion.
    rejection: the corners of each level's rejection curve, a step function.
    group_selection, factor_selection: how common each model, and each level, is among subjects.
    sensitivity: on request, the leading Bayes factors under narrower and wider priors.
    notes: what a reader must know before relying on the numbers.
    """

    ranking: pd.DataFrame
    subjects: pd.DataFrame
    bayes_factors: pd.DataFrame
    differences: pd.DataFrame
    pareto_k: pd.DataFrame
    levels: pd.DataFrame
    factors: pd.DataFrame
    rejection: pd.DataFrame
    group_selection: pd.DataFrame
    factor_selection: pd.DataFrame
    sensitivity: pd.DataFrame
    ranked_by: str | None
    notes: tuple[str, ...]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, pd.DataFrame)}

"""Each criterion across the models that have it, and the differences between those models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.optimize import LinearConstraint, minimize

from observerzoo.arrays import Array
from observerzoo.comparison.scores import MONTE_CARLO, NATS, Scores


@dataclass(frozen=True, eq=False)
class Criterion:
    """In the criterion's own units, for trusted fits only. The frames have a column a model.

    The hierarchy's evidence is no sum over subjects, so its `by_subject` has no rows; only
    `elpd_loo` has rows in `by_trial`. `subject_evidence` covers the subjects for whom it is trusted
    under every model.
    """

    name: str
    totals: pd.Series
    errors: pd.Series
    by_subject: pd.DataFrame
    by_trial: pd.DataFrame

    @property
    def nats(self) -> float:
        return NATS[self.name]

    @property
    def best(self) -> str:
        return str((self.nats * self.totals).idxmax())

    @cached_property
    def covariances(self) -> dict[str, Array]:
        """Of the totals: numerical, and from the sample of trials or of subjects."""
        return {
            "mcse": np.diag(self.errors**2),
            "se_trial": _covariance_of_sums(self.by_trial),
            "se_subject": _covariance_of_sums(self.by_subject),
        }

    def contrast(self, weights: pd.Series) -> dict[str, float]:
        """The errors of Σ weight · total."""
        w = weights.reindex(self.totals.index, fill_value=0).to_numpy()
        return {name: np.sqrt(np.abs(w @ c @ w)) for name, c in self.covariances.items()}


def _covariance_of_sums(parts: pd.DataFrame) -> Array:
    if len(parts) < 2:
        return np.full((parts.shape[1],) * 2, np.nan)
    return len(parts) * parts.cov().to_numpy()


def criteria(scores: Sequence[Scores]) -> dict[str, Criterion]:
    found = {}
    for name, error in MONTE_CARLO.items():
        own = {
            one.name: one
            for one in scores
            if (name in one.totals or (name == "subject_evidence" and one.is_hierarchical))
            and not one.problems
        }
        if not own:
            continue
        by_subject = pd.DataFrame(
            {k: one.subjects.get(name, []) for k, one in own.items()}, dtype=float
        )
        if name == "subject_evidence":
            # Dropping the model instead would hand its subjects to its rivals.
            if len(by_subject := by_subject.dropna()) < min(2, len(scores[0].trials.subjects)):
                continue
            spreads = pd.DataFrame({model: one.subjects[error] for model, one in own.items()})
            totals, errors = by_subject.sum(), (spreads.loc[by_subject.index] ** 2).sum() ** 0.5
        else:
            totals = pd.Series({model: one.totals[name] for model, one in own.items()})
            errors = pd.Series({model: one.totals[error] for model, one in own.items()})
        by_trial: dict[str, pd.Series | list[float]] = {
            model: one.pointwise["elpd"] if name == "elpd_loo" and one.pointwise is not None else []
            for model, one in own.items()
        }
        found[name] = Criterion(
            name, totals, errors, by_subject, pd.DataFrame(by_trial, dtype=float)
        )
    return found


def differences(measured: Sequence[Criterion]) -> pd.DataFrame:
    """`model` less `reference`, for every ordered pair and every criterion."""
    rows = []
    for criterion in measured:
        names, totals = list(criterion.totals.index), criterion.totals.to_numpy()
        gains, spreads = criterion.nats * criterion.by_subject.to_numpy(), criterion.covariances
        for i, j in permutations(range(len(names)), 2):
            errors = [np.sqrt(abs(c[i, i] + c[j, j] - 2 * c[i, j])) for c in spreads.values()]
            counts = ((gains[:, i] > gains[:, j]).sum(), len(gains)) if len(gains) else (None, None)
            rows.append(
                (criterion.name, names[i], names[j], totals[i] - totals[j], *errors, *counts)
            )
    columns = ["criterion", "model", "reference", "difference", "mcse", "se_trial", "se_subject"]
    table = pd.DataFrame(rows, columns=[*columns, "subjects_better", "subjects"])
    return table.astype({"subjects_better": "Int64", "subjects": "Int64"})


def stacking_weights(elpd: Array) -> Array:
    """Weights on the simplex that maximise Σ_trial log Σ_model weight · exp(elpd[trial, model])."""
    density, count = np.exp(elpd - elpd.max(1, keepdims=True)), elpd.shape[1]

    def loss(weights: Array) -> tuple[float, Array]:
        mixed = density @ weights + 1e-300
        return -np.log(mixed).mean(), -(1 / mixed) @ density / len(density)

    weights = minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * count,
        constraints=LinearConstraint(np.ones(count), 1, 1),
        options={"ftol": 1e-14, "maxiter": 2000},
    ).x.clip(0)
    return weights / weights.sum()


def pareto_counts(scores: Sequence[Scores]) -> pd.DataFrame:
    """Trials by their Pareto k: up to the limit; above it but harmless; up to 1; the rest."""
    rows = []
    for one in scores:
        if one.pointwise is not None:
            k, limit = one.pointwise["pareto_k"], one.totals["pareto_k_limit"]
            good, harmless = k <= limit, one.pointwise["harmless"]
            doubtful = k[~good & ~harmless]
            counts = good.sum(), harmless.sum(), (doubtful <= 1).sum(), (~(doubtful <= 1)).sum()
            rows.append((one.name, limit, *counts, k.max()))
    return pd.DataFrame(
        rows, columns=["model", "limit", "good", "harmless", "bad", "very_bad", "largest"]
    )

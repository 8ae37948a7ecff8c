"""Psychometric curves: the data beside what a fitted model predicts for the same trials."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from observerzoo.errors import InputError
from observerzoo.reports.series import Array, Series, by_condition
from observerzoo.reports.task_curves import CURVES
from observerzoo.results.fits import Result

BAND = (0.025, 0.975)
GROUP = ""
"""The `subject` of the rows that hold the mean over subjects."""

_REPLICATES = 1000


@dataclass(frozen=True, eq=False)
class Curves:
    """`points` has a row for each subject and point, and `series` describes its lines.

    observed, error: a subject's proportion and its binomial standard error; for the group, the
        mean over subjects and its standard error.
    predicted, low, high: the model's mean, and the central 95% of data sets simulated from it.
    """

    model: str
    method: str
    series: list[Series]
    points: pd.DataFrame

    @property
    def goodness(self) -> pd.DataFrame:
        """RMSE and R² of each panel, for the group and for each subject."""
        points, keys = self.points, ["subject", "curve", "panel"]
        centred = points["observed"] - points.groupby(keys)["observed"].transform("mean")
        squares = points[keys].assign(
            missed=(points["observed"] - points["predicted"]) ** 2, total=centred**2
        )
        means = squares.groupby(keys, sort=False).mean()
        explained = 1 - means["missed"] / means["total"].where(means["total"] > 1e-12)
        return pd.DataFrame({"rmse": means["missed"] ** 0.5, "r_squared": explained}).reset_index()

    @property
    def goodness_in_words(self) -> dict[tuple[str, str, str], str]:
        """By (subject, curve, panel)."""
        return {
            (subject, curve, panel): f"RMSE {rmse:.3f}"
            + f", R² {r_squared:z.2f}".replace("-", "−") * bool(np.isfinite(r_squared))
            for subject, curve, panel, rmse, r_squared in self.goodness.to_numpy()
        }

    def of(self, subject: str | None) -> "Curves":
        """Only one subject's rows, or with None the group's."""
        points = self.points[self.points["subject"] == (GROUP if subject is None else str(subject))]
        if points.empty:
            known = ", ".join(name for name in self.points["subject"].unique() if name != GROUP)
            raise InputError(f"There is no subject {subject!r}. The fit has {known}.")
        return Curves(self.model, self.method, self.series, points)

    @property
    def panels(self) -> dict[tuple[str, str], list[Series]]:
        """The lines of each (curve, panel), in order."""
        panels: dict[tuple[str, str], list[Series]] = {}
        for line in self.series:
            panels.setdefault((line.curve, line.panel), []).append(line)
        return panels

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(line.label for line in self.series))


def psychometric_curves(result: Result) -> Curves:
    """The curves of a `Fit` or a `MaximumLikelihood`, from the probabilities that it holds."""
    trials = result.trials
    described = CURVES.get(result.observer.rule.task, by_condition)(trials)
    series = [line for line in described if np.isfinite(line.x).any()]
    points, ones, zeros = _membership(series)
    response = trials.table["response"].to_numpy(float)
    rows = trials.table.groupby("subject").indices
    by_subject, replicated = [], np.zeros((len(points), _REPLICATES))
    for subject, (probability, simulated) in zip(trials.subjects, _replicate(result), strict=True):
        own = rows[subject]
        weights, base = (ones[own] - zeros[own]).T, zeros[own].sum(0)
        count = ones[own].sum(0) + base
        observed, predicted, replicates = (
            (weights @ values.reshape(len(own), -1) + base[:, None]) / count.clip(1)[:, None]
            for values in (response[own], probability, simulated)
        )
        replicated += replicates
        # Wilson's half-width at one SD, which does not vanish at proportions of 0 and 1.
        error = np.sqrt(count * (observed * (1 - observed))[:, 0] + 0.25) / (count + 1)
        values = {"trials": count.astype(int), "observed": observed[:, 0], "error": error}
        table = points.assign(subject=subject, **values, predicted=predicted[:, 0])
        by_subject.append(table.assign(**_band(replicates))[count > 0])
    subjects = pd.concat(by_subject)
    across = subjects.groupby(level=0)
    group = points.assign(
        subject=GROUP,
        trials=across["trials"].sum(),
        observed=across["observed"].mean(),
        error=across["observed"].sem().fillna(across["error"].first()),
        predicted=across["predicted"].mean(),
        **_band(replicated / across.size().to_numpy()[:, None]),
    )
    table = pd.concat([group, subjects], ignore_index=True)
    table.insert(0, "subject", table.pop("subject"))
    return Curves(result.name, result.record["method"], series, table)


def _band(replicates: Array) -> dict[str, Array]:
    return dict(zip(("low", "high"), np.quantile(replicates, BAND, axis=1), strict=True))


def _membership(series: list[Series]) -> tuple[pd.DataFrame, sparse.csr_array, sparse.csr_array]:
    """The points, and [trial, point] indicators of trials on which a 1, or a 0, is counted."""
    points = []
    ones: list[sparse.coo_array] = []
    zeros: list[sparse.coo_array] = []
    for line in series:
        rows = np.flatnonzero(np.isfinite(line.x))
        x, columns = np.unique(line.x[rows], return_inverse=True)
        counted = np.broadcast_to(line.counted, line.x.shape)[rows].astype(np.float32)
        for matrices, values in ((ones, counted), (zeros, 1 - counted)):
            matrices.append(sparse.coo_array((values, (rows, columns)), (len(line.x), len(x))))
        names = {"curve": line.curve, "panel": line.panel, "series": line.label}
        ticks = [line.ticks[int(place)] for place in x] if line.ticks else ""
        points.append(pd.DataFrame({**names, "x": x, "x_name": ticks}))
    table = pd.concat(points, ignore_index=True)
    return table, sparse.hstack(ones, "csr"), sparse.hstack(zeros, "csr")


def _replicate(result: Result) -> Iterator[tuple[Array, np.ndarray]]:
    """For each subject, the mean P(response = 1) [trial] and new responses [trial, replicate].

    A replicate uses the same posterior draw for every subject.
    """
    trials, rng = result.trials, np.random.default_rng(result.record["seed"])
    rows = trials.table.groupby("subject").indices
    for subject in trials.subjects:
        own = rows[subject]
        if "log_likelihood" in result.trace:
            stored = result.trace["log_likelihood"]["response"].isel(trial=own).to_numpy()
            given = np.exp(stored.reshape(-1, len(own)).T).clip(0, 1)
            said = trials.table["response"].to_numpy()[own, None]
            probability = np.where(said == 1, given, 1 - given)
        else:
            probability = result.trace["predictions"]["p_present"].to_numpy()[own, None]
        draws = np.arange(_REPLICATES) % probability.shape[1]
        uniform = rng.random((len(own), _REPLICATES), np.float32)
        yield probability.mean(1, dtype=float), uniform < probability[:, draws]

"""The points of a result's curves, with the bands of data sets that were simulated from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from observerzoo.arrays import Array
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.reports.curves.declared import declared_curves
from observerzoo.reports.curves.general import general_curves
from observerzoo.reports.curves.series import Series, varying
from observerzoo.reports.curves.statistics import Histogram, Mean, Moments, Spread, wrapped
from observerzoo.reports.curves.tasks import CURVES
from observerzoo.results.fits import Result
from observerzoo.results.replicates import replicated_responses

BAND = (0.025, 0.975)
FALSE_ALARMS = 0.05
"""At most this share of the data sets that a model itself gives have any point marked `missed`."""
GROUP = ""
"""The `subject` of the rows that hold the mean over subjects."""

_BLOCK = 1 << 20
"""How many simulated responses are summarised at a time."""


@dataclass(frozen=True, eq=False)
class Curves:
    """`points` has a row for each subject and point, and `series` describes its lines.

    observed, error: a subject's statistic and its standard error; for the group, the mean over
        subjects and its standard error.
    predicted, low, high: the mean and the central 95% of data sets simulated from the model.
    z: the observed less the predicted value, in SDs of those data sets.
    missed: whether that is beyond chance, allowing for the number of points.
    """

    model: str
    method: str
    series: list[Series]
    points: pd.DataFrame

    @property
    def goodness(self) -> pd.DataFrame:
        """RMSE and R² of each panel, for the group and for each subject. R² needs three points."""
        points, keys = self.points, ["subject", "curve", "panel"]
        centred = points["observed"] - points.groupby(keys)["observed"].transform("mean")
        squares = points[keys].assign(
            residual=(points["observed"] - points["predicted"]) ** 2, total=centred**2
        )
        panels = squares.groupby(keys, sort=False)
        means = panels.mean()
        total = means["total"].where((means["total"] > 1e-12) & (panels.size() > 2))
        found = {"rmse": means["residual"] ** 0.5, "r_squared": 1 - means["residual"] / total}
        return pd.DataFrame(found).reset_index()

    @property
    def goodness_in_words(self) -> dict[tuple[str, str, str], str]:
        """By (subject, curve, panel)."""
        return {
            (subject, curve, panel): f"RMSE {rmse:#.2g}".rstrip(".")
            + f", R² {r_squared:z.2f}".replace("-", "−") * bool(np.isfinite(r_squared))
            for subject, curve, panel, rmse, r_squared in self.goodness.to_numpy()
        }

    def of(self, subject: str | None) -> Curves:
        """Only one subject's rows, or with None the group's."""
        points = self.points[self.points["subject"] == (GROUP if subject is None else str(subject))]
        if points.empty:
            known = ", ".join(name for name in self.points["subject"].unique() if name != GROUP)
            raise InputError(f"There is no subject {subject!r}. The fit has {known}.")
        return replace(self, points=points)

    @property
    def panels(self) -> dict[tuple[str, str], list[Series]]:
        """The lines of each (curve, panel), in order."""
        panels: dict[tuple[str, str], list[Series]] = {}
        for line in self.series:
            panels.setdefault((line.curve, line.panel), []).append(line)
        return panels

    def labels(self, curve: str) -> list[str]:
        """Of the lines in one row of panels, which share a legend."""
        return list(dict.fromkeys(line.label for line in self.series if line.curve == curve))


def psychometric_curves(
    result: Result,
    *,
    against: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    trials: Trials | None = None,
) -> Curves:
    """The curves of a result, from the simulated responses that it holds.

    Parameters
    ----------
    result
        A `Fit` or a `MaximumLikelihood`.
    against, by
        The columns to plot along, and those whose values each get a line. Either may name a stem
        of numbered columns, or `set_size`. By default they are those that the model uses.
    trials
        The fitted trials in any order, with further columns for `against` and `by`.

    Examples
    --------
    >>> psychometric_curves(fit, against="contrast").of(None).goodness  # doctest: +SKIP
    """
    against, by = ([x] if isinstance(x, str) else list(x) for x in (against, by))
    fitted = result.trials if trials is None else with_columns(result.trials, trials)
    series = _described(result, fitted, against, by)
    return Curves(
        result.name,
        result.record["method"],
        series,
        tabulate(series, fitted, replicated_responses(result)),
    )


def with_columns(trials: Trials, other: Trials) -> Trials:
    """With those columns that only `other`, a table of the same trials, has."""
    if (order := trials.matching(other)) is None:
        raise InputError("These are not the trials that were fitted.")
    further = other.table.drop(columns=list(trials.table), errors="ignore")
    return replace(trials, table=trials.table.join(further.iloc[order].reset_index(drop=True)))


def _described(result: Result, trials: Trials, against: list[str], by: list[str]) -> list[Series]:
    effects = [column for own in result.layout.observer.effects.values() for column in own]
    own = CURVES.get(trials.task.name, partial(declared_curves, result.layout.observer))
    if not (against or by) and (series := varying(own(trials))):
        return series + (general_curves(trials, effects, []) if effects else [])
    return general_curves(trials, against, by, effects)


def tabulate(
    series: Sequence[Series], trials: Trials, replicates: NDArray[np.number]
) -> pd.DataFrame:
    """`Curves.points`, given simulated responses [draw, trial]."""
    subjects = pd.Index(trials.subjects).get_indexer(trials.table["subject"])
    responses = np.vstack([trials.responses.astype(replicates.dtype), replicates])
    tables, parts = [], []
    for line in series:
        x, *part = _summarised(line, subjects, responses)
        names = {"curve": line.curve, "panel": line.panel, "series": line.label}
        ticks = [line.ticks[int(place)] for place in x] if line.ticks else ""
        is_count = not isinstance(line.statistic, Moments)
        tables.append(pd.DataFrame({**names, "x": x, "x_name": ticks, "is_count": is_count}))
        parts.append(part)
    points = pd.concat(tables, ignore_index=True)
    count, errors, values = (np.concatenate(own, -1) for own in zip(*parts, strict=True))
    kept = count.any(0)
    points, count, errors, values = points[kept], count[:, kept], errors[:, kept], values[..., kept]
    # One trial moves a proportion by this much, however sure of it the model is.
    steps = points.pop("is_count").to_numpy() / count.clip(1)

    who, where = np.nonzero(count)
    own = points.iloc[where].assign(trials=count[who, where], error=errors[who, where])
    own = own.assign(**_compared(values[:, who, where], steps[who, where]))
    own.insert(0, "subject", np.array(trials.subjects)[who])

    across, people = own.groupby(level=0), np.count_nonzero(count, axis=0)
    means = np.where(count > 0, values, 0).sum(1) / people
    group = points.assign(
        subject=GROUP,
        trials=count.sum(0),
        error=across["observed"].sem().fillna(across["error"].first()),
        **_compared(means, (steps * (count > 0)).max(0) / people),
    )
    columns = ["subject", *points, "trials", "observed", "error", "predicted", "low", "high"]
    return pd.concat([group, own], ignore_index=True)[[*columns, "z", "missed"]]


def _summarised(
    line: Series, subjects: NDArray[np.intp], responses: NDArray[np.number]
) -> tuple[Array, NDArray[np.intp], Array, Array]:
    """The points' x; their trials and errors [subject, point]; and values [draw, subject, point].

    The first draw is the data. A subject has 0 trials at a point that its data cannot give.
    """
    rows, statistic = np.flatnonzero(np.isfinite(line.x)), line.statistic
    is_histogram = isinstance(statistic, Histogram)
    x, places = np.unique(line.x[rows] * (not is_histogram), return_inverse=True)
    shape, cells = (int(subjects.max()) + 1, len(x)), subjects[rows] * len(x) + places
    count = np.bincount(cells, minlength=shape[0] * shape[1])
    mean = sparse.csr_array((1 / count[cells], (cells, range(len(rows)))), (len(count), len(rows)))
    count, blocks = count.reshape(shape), []
    for block in np.array_split(responses, min(responses.size // _BLOCK + 1, len(responses))):
        means = np.array([(mean @ term.T).T for term in statistic.terms(block, rows)])
        blocks.append(
            statistic.estimate(means.reshape(*means.shape[:2], *shape), count.astype(float))
        )
    values, errors = np.concatenate([value for value, _ in blocks]), blocks[0][1][0]
    if isinstance(statistic, Histogram):
        x, count = statistic.centres, count.repeat(len(statistic.centres), 1)
    elif isinstance(statistic, Spread):
        count = count * (count > 1)
    elif isinstance(statistic, Mean) and (period := statistic.period):
        # Cut the circle opposite to where they lie, so that angles can be averaged and ordered.
        turns = (np.exp(2j * np.pi / period * values) * (count > 0)).sum((0, 1))
        centre = np.angle(turns) * period / (2 * np.pi)
        values = centre + wrapped(values - centre, period)
    return x, count, errors, values


def _compared(values: Array, steps: Array) -> dict[str, NDArray[np.generic]]:
    """The data, which are the first of `values` [draw, point], against the simulated data sets.

    A point is missed if its |z| passes the largest of nearly every simulated data set. The data
    count as one more of these, so that under the model its rank among them is uniform.
    """
    z = (values - values.mean(0)) / np.sqrt(values.var(0) + steps**2 + 1e-24)
    # The group and the subjects are each tested, and share the false alarms.
    limit = np.quantile(np.abs(z).max(1), 1 - FALSE_ALARMS / 2, method="higher")
    low, high = np.quantile(values[1:], BAND, axis=0)
    found = {"observed": values[0], "predicted": values[1:].mean(0), "low": low, "high": high}
    return found | {"z": z[0], "missed": np.abs(z[0]) > limit}

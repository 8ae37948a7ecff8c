"""What a fit gives back: an ArviZ DataTree that describes itself, and ways to read it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from observerzoo.data import read_trials
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.models.layout import FreeValue, Layout
from observerzoo.models.observer import Observer
from observerzoo.models.records import from_record
from observerzoo.models.rule import Rule
from observerzoo.results import limits
from observerzoo.results.netcdf import opened, read_tree, write_tree
from observerzoo.results.tree import saved_trials


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`trace` is a plain DataTree. `rule` is a user's own, which a file cannot hold."""

    trace: xr.DataTree
    rule: Rule | None = None

    @cached_property
    def record(self) -> dict[str, Any]:
        """The observer, priors, seed, versions, a hash of the data, and the diagnostics."""
        return json.loads(self.trace.attrs["observerzoo"])

    @cached_property
    def observer(self) -> Observer:
        return from_record(self.record["observer"], self.rule)

    @property
    def name(self) -> str:
        return result_name(self.record)

    @cached_property
    def trials(self) -> Trials:
        return saved_trials(self.trace)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.observer, self.trials)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write NetCDF, whole or not at all."""
        path = Path(path)
        if path.exists() and not overwrite and not holds(path, self.record["analysis"]):
            raise InputError(
                f"{path} holds a different analysis. Pass overwrite=True to replace it."
            )
        write_tree(self.trace, path)

    def predict(self, trials: Any, *, seed: int = 0) -> NDArray[np.float64]:
        """P(say present) on any trials of the fitted subjects and conditions."""
        from observerzoo.likelihood.cells import split
        from observerzoo.likelihood.prediction import DRAWS, probabilities

        trials = read_trials(trials, require_response=False)
        for kind in ("subjects", "conditions"):
            known = getattr(self.trials, kind)
            if new := [label for label in getattr(trials, kind) if label not in known]:
                raise InputError(f"The fit has the {kind} {', '.join(known)}, but not {new[0]}.")
        cells = [cell for own in split(self.layout, trials).values() for cell in own]
        points = self._points()
        values = []
        for cell in cells:
            fitted = points.sel(subject=cell.subject, condition=cell.condition)
            own = self.layout.values(np.zeros(len(self.layout.free_values)), cell.condition)
            own |= {name: fitted[name].to_numpy() for name in self.layout.estimated}
            if np.isnan(np.hstack(list(own.values()))).any():
                raise InputError(
                    f"Subject {cell.subject} had no trials in condition {cell.condition}."
                )
            values.append(cell.effective(own))
        return probabilities(cells, values, max(DRAWS // points.sizes["point"], 2048), seed)

    def _points(self) -> xr.Dataset:
        """Parameter values that predictions average over, along `point`."""
        raise NotImplementedError

    def summary(self) -> pd.DataFrame:
        raise NotImplementedError

    def headline(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        table = self.summary().to_string(index=False, float_format=lambda x: f"{x:.4g}", na_rep="")
        return "\n".join([*self.headline(), "", table])

    def _repr_html_(self) -> str:
        from html import escape

        lines = "".join(f"<p>{escape(line)}</p>" for line in self.headline())
        return lines + self.summary().to_html(index=False, float_format="{:.4g}".format, na_rep="")

    def _size(self) -> str:
        count = len(self.trials.subjects)
        return f"{count} subject{'s' * (count != 1)}, {len(self.trials):,} trials"


class Fit(Result):
    """A hierarchical posterior."""

    @property
    def diagnostics(self) -> dict[str, Any]:
        """The worst r_hat, ess_bulk, ess_tail and table_error, the divergences, and `converged`."""
        return self.record["diagnostics"]

    @property
    def problems(self) -> list[str]:
        """Why this fit cannot be trusted, and what to do; empty if it can."""
        return limits.problems(self.diagnostics)

    @property
    def trusted(self) -> bool:
        return not self.problems

    @property
    def poorly_determined(self) -> dict[str, list[str]]:
        """By subject, the values whose prior variance its own data do not even halve."""
        contraction = self.trace["subjects"]["contraction"].to_pandas()
        weak = {subject: list(row.index[row < 0.5]) for subject, row in contraction.iterrows()}
        return {str(subject): names for subject, names in weak.items() if names}

    def summary(self, by_subject: bool = False) -> pd.DataFrame:
        """Posterior means, SDs and 95% intervals, in natural units.

        By default these are of the mean over subjects, followed by any effects, which are on their
        parameter's link scale.
        """
        posterior = self.trace["posterior"].to_dataset()
        variables = {name: posterior[name] for name in self.layout.estimated}
        if not by_subject:
            variables = {name: values.mean("subject") for name, values in variables.items()}
            for name, columns in self.observer.effects.items():
                variables |= {f"{name}_by_{c}": posterior[f"{name}_by_{c}"] for c in columns}
        rows = []
        for name, values in variables.items():
            labels = [d for d in values.dims if d not in ("chain", "draw")]
            draws = values.stack(sample=("chain", "draw")).transpose(*labels, "sample")
            for index in np.ndindex(draws.shape[:-1]):
                own = draws.to_numpy()[index]
                where = {
                    "subject" if d == "subject" else "condition": str(draws[d].to_numpy()[i])
                    for d, i in zip(labels, index, strict=True)
                }
                low, high = np.quantile(own, [0.025, 0.975])
                row = {"mean": own.mean(), "sd": own.std(), "2.5%": low, "97.5%": high}
                rows.append({"parameter": name, "subject": "", "condition": "", **where, **row})
        table = pd.DataFrame(rows)
        return table if by_subject else table.drop(columns="subject")

    def headline(self) -> list[str]:
        d = self.diagnostics
        lines = [
            f"{self.name}: hierarchical fit of {self._size()}; "
            + ("converged." if self.trusted else "NOT TO BE TRUSTED."),
            f"R-hat ≤ {d['r_hat']:.3f}, bulk ESS ≥ {d['ess_bulk']:.0f}, tail ESS ≥ "
            f"{d['ess_tail']:.0f}, {d['divergences']} divergences; "
            f"table error ≤ {d['table_error']:.2f} nats a subject.",
            *self.problems,
            *self.record["notes"],
        ]
        weak = self.poorly_determined
        for label in dict.fromkeys(label for labels in weak.values() for label in labels):
            who = ", ".join(subject for subject in weak if label in weak[subject])
            lines.append(f"Poorly determined by their own data: {label} of subjects {who}.")
        return lines

    def thinned(self, count: int) -> xr.Dataset:
        """That many evenly spaced posterior draws, along `point`."""
        draws = self.trace["posterior"].to_dataset().stack(point=("chain", "draw"))
        return draws.isel(point=np.arange(count) * draws.sizes["point"] // count)

    def _points(self) -> xr.Dataset:
        return self.thinned(64)


class MaximumLikelihood(Result):
    """Each subject's maximum-likelihood estimates."""

    @property
    def table(self) -> pd.DataFrame:
        """A row for each subject: the log-likelihood with its error, AIC and BIC."""
        table = self.trace["subjects"].to_dataset().to_dataframe().reset_index()
        k, deviance = table["n_parameters"], -2 * table["log_likelihood"]
        table = table.assign(model=self.name, aic=deviance + 2 * k)
        table["bic"] = deviance + k * np.log(table["n_trials"])
        fitted = ["log_likelihood", "log_likelihood_se", "n_parameters", "n_trials"]
        return table[["model", "subject", *fitted, "aic", "bic", "on_bound"]]

    @property
    def parameters(self) -> pd.DataFrame:
        """A parameters table, as `predict` and `simulate` read."""
        table = self.trace["estimates"].to_dataset().to_dataframe(["subject", "condition"])
        table = table.dropna(how="all").reset_index()
        return table.assign(model=self.name)[["model", *table]]

    def estimates(self, free_value: FreeValue) -> pd.Series:
        """By subject; NaN for one who had no trials in the conditions that the value serves."""
        values = self.trace["estimates"].to_dataset()[free_value.parameter.name]
        return values.sel(condition=list(free_value.conditions)).max("condition").to_series()

    def summary(self) -> pd.DataFrame:
        table = self.table.drop(columns=["model", "n_trials"]).round(1)
        table["log_likelihood_se"] = self.table["log_likelihood_se"].round(2)
        return table.astype({"log_likelihood": str, "aic": str, "bic": str})

    def headline(self) -> list[str]:
        return [f"{self.name}: maximum likelihood for {self._size()}.", *self.record["notes"]]

    def _points(self) -> xr.Dataset:
        return self.trace["estimates"].to_dataset().expand_dims("point")


def load(path: str | Path, rule: Rule | None = None) -> Any:
    """Open a saved `Fit` or `MaximumLikelihood`. This runs no code from the file.

    To predict with a user's own rule, give it again; it must be the one that was fitted.
    """
    result = as_result(read_tree(Path(path)))
    if rule is None:
        return result
    saved = result.record["rule_answers"]
    if not np.allclose(rule.answers()[: len(saved)], saved, equal_nan=True):
        raise InputError(f"The rule {rule.name} is not the one that {path} was fitted with.")
    return replace(result, rule=rule)


def result_name(record: Mapping[str, Any]) -> str:
    """The observer's, unless the user gave another to a PyMC model of their own."""
    return record.get("name") or record["observer"]["name"]


def as_result(tree: xr.DataTree) -> Any:
    is_posterior = json.loads(tree.attrs["observerzoo"])["method"] == "nuts"
    return Fit(tree) if is_posterior else MaximumLikelihood(tree)


def read_record(path: Path) -> dict[str, Any]:
    """A saved result's description, without its arrays."""
    with opened(path) as tree:
        return Result(tree).record


def holds(path: Path, analysis: str) -> bool:
    try:
        return read_record(path)["analysis"] == analysis
    except InputError:
        return False

"""What a fit gives back: an ArviZ DataTree that describes itself, and ways to read it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
import xarray as xr

from observerzoo.arrays import Array
from observerzoo.data.messages import counted, printable
from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.models.describe import aligned, describe
from observerzoo.models.designs import trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Description, Observer
from observerzoo.models.parameter_table import Values, at_draws, from_table, key_columns
from observerzoo.models.records import from_record
from observerzoo.models.zoo import ZOO
from observerzoo.results import limits
from observerzoo.results.matching import what_differs
from observerzoo.results.netcdf import opened, read_tree, write_tree
from observerzoo.results.record import Record
from observerzoo.results.summaries import Summaries, Whose
from observerzoo.results.tree import saved_trials

PROVENANCE = {True: " (as published)", False: " (not as published)", None: ""}

_PREDICTED_DRAWS = 1024
_BATCHES = 16


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `Fit` and `MaximumLikelihood` share.

    Attributes
    ----------
    trace
        A plain DataTree, which is all that a saved file holds.
    rule
        A user's own rule or simulator, which a file cannot hold.
    """

    trace: xr.DataTree
    rule: Description | None = None

    @cached_property
    def record(self) -> Record:
        """The observer, priors, seed, versions, a hash of the data, and the diagnostics."""
        return json.loads(self.trace.attrs["observerzoo"])

    @cached_property
    def observer(self) -> Observer:
        """The model. It prints itself with this study's design, bounds and priors."""
        observer = self.layout.observer
        priors = self.record["priors"] if self.record["method"] == "nuts" else {}
        given = self.record.get("given", ())
        return observer.described(describe(observer, self.layout, priors, given))

    @cached_property
    def as_published(self) -> bool | None:
        """Whether a model of the zoo is exactly its paper's; None where that is no question."""
        observer, usual = self.layout.observer, ZOO.get(self.name)
        is_ours = self.record["observer"]["rule"]["built_in"]
        if usual is None or not is_ours or observer.rule.name != usual.rule.name:
            return None
        paper = replace(usual, as_published=True)
        if not observer.as_published:
            return None if paper.parameters == usual.parameters else False
        return replace(observer, rule=paper.rule) == paper and "own_variables" not in self.record

    @property
    def title(self) -> str:
        """Its name, and whether it is as published."""
        return self.name + PROVENANCE[self.as_published]

    @property
    def name(self) -> str:
        return result_name(self.record)

    @cached_property
    def trials(self) -> Trials:
        return saved_trials(self.trace)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(from_record(self.record["observer"], self.rule), self.trials)

    @property
    def likelihood(self) -> tuple[object, ...]:
        """Equal for observers that differ, in this design, only in their hierarchies."""
        layout = self.layout
        patterns = {name: layout.pattern(name) for name in layout.entries}
        return layout.observer.rule.name, layout.observer.precision, patterns

    def differs_from(self, other: Result) -> str:
        """How the data, labels, model or method of two analyses differ; empty if they do not."""
        return what_differs((self.record, self.trials), (other.record, other.trials))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write a NetCDF file that `load` opens, whole or not at all.

        Parameters
        ----------
        path
            By custom it ends in `.nc`.
        overwrite
            Replace a file that holds anything but this same analysis.

        Examples
        --------
        >>> fit.save("VP4.nc")  # doctest: +SKIP
        """
        path = Path(path)
        if path.exists() and not overwrite:
            try:
                with opened(path) as saved:
                    how = Result(saved).differs_from(self)
            except InputError:
                how = "it cannot be read"
            if how:
                raise InputError(
                    f"{path} holds a different analysis ({how}). Pass overwrite=True to replace it."
                )
        write_tree(self.trace, path)

    @overload
    def predict(
        self, trials: Trials | Source, *, seed: int = ..., return_error: Literal[False] = ...
    ) -> Array: ...
    @overload
    def predict(
        self, trials: Trials | Source, *, seed: int = ..., return_error: Literal[True]
    ) -> tuple[Array, Array]: ...
    def predict(
        self, trials: Trials | Source, *, seed: int = 0, return_error: bool = False
    ) -> Array | tuple[Array, Array]:
        """What `oz.predict` gives, on any trials of the fitted subjects and conditions.

        A posterior's prediction is the mean over 1,024 of its draws.

        Parameters
        ----------
        trials
            Anything that `read_trials` takes. It needs no responses.
        seed
            Of the simulation.
        return_error
            Also return each probability's Monte Carlo standard error. It covers the simulation and
            the finite number of posterior draws, and is not the posterior's own uncertainty.

        Examples
        --------
        >>> p, error = fit.predict(new_trials, return_error=True)  # doctest: +SKIP
        """
        from observerzoo.likelihood.prediction import DRAWS, predict_at

        layout = self.layout
        trials = trials_for(layout.observer, trials, require_response=False)
        values, count = self.values_for(trials)
        draws = max(DRAWS // max(count, _BATCHES), 128)
        mean, error = predict_at(layout, trials, values, draws, seed, _BATCHES)
        return (mean, error) if return_error else mean

    def values_for(self, trials: Trials) -> tuple[Values, int]:
        """The parameter values that predict these trials, and how many points they are."""
        layout = self.layout
        met = {"subjects": (self.trials.subjects, trials.subjects)}
        met["conditions"] = layout.conditions, trials.conditions
        met["tasks"] = list(self.trials.parts), list(trials.parts)
        for by in layout.levels.keys() & set(trials.needed):
            met[f"values of {by}"] = list(layout.levels[by]), trials.levels(by)
        for kind, (known, asked) in met.items():
            if new := [label for label in asked if label not in known]:
                raise InputError(f"The fit has the {kind} {', '.join(known)}, but not {new[0]}.")
        return self._values(trials)

    def _values(self, trials: Trials) -> tuple[Values, int]:
        raise NotImplementedError

    def summary(self) -> pd.DataFrame:
        raise NotImplementedError

    def headline(self) -> list[str]:
        raise NotImplementedError

    def _printed(self) -> list[str | pd.DataFrame]:
        """What follows the headline: paragraphs, and tables of text."""
        raise NotImplementedError

    def __repr__(self) -> str:
        blocks = [
            printable(block)
            if isinstance(block, str)
            else aligned([list(block), *block.astype(str).map(printable).to_numpy()])
            for block in self._printed()
        ]
        return "\n\n".join(["\n".join(map(printable, self.headline())), *blocks])

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(block)}</p>" if isinstance(block, str) else block.to_html(index=False)
            for block in (*self.headline(), *self._printed())
        )

    def _size(self) -> str:
        subjects = counted(len(self.trials.subjects), "subject")
        return f"{subjects}, {counted(len(self.trials), 'trial')}"


class Fit(Result):
    """A hierarchical posterior. Printing it gives its diagnostics and its summary.

    Examples
    --------
    >>> fit = oz.fit(trials, "VP4")  # doctest: +SKIP
    >>> fit.trusted, fit.summary(), fit.contrasts()  # doctest: +SKIP
    """

    @property
    def diagnostics(self) -> dict[str, Any]:
        """The worst r_hat, ess_bulk, ess_tail and surrogate_error, divergences and `converged`."""
        found = self.record["diagnostics"]
        return found | {"converged": limits.chains_converged(found)}

    @cached_property
    def draws(self) -> xr.Dataset:
        """Every posterior draw, which summaries rest on. `trace["posterior"]` may hold fewer."""
        draws = self.trace["all_draws" if "all_draws" in self.trace else "posterior"].to_dataset()
        # A user's model has its own order, and may name subjects by numbers.
        for name, labels in (
            ("subject", self.trials.subjects),
            ("condition", self.trials.conditions),
        ):
            if name in draws.dims and set(own := draws[name].to_numpy().astype(str)) >= set(labels):
                draws = draws.assign_coords({name: own}).sel({name: labels})
        return draws

    @property
    def sampler_statistics(self) -> xr.Dataset:
        """Such as `diverging` and `energy`, for each of `draws`."""
        group = "all_sample_stats" if "all_sample_stats" in self.trace else "sample_stats"
        return self.trace[group].to_dataset()

    @property
    def problems(self) -> list[str]:
        """Why this fit cannot be trusted, and what to do; empty if it can."""
        # A user's model with a potential has no normalised prior, and so no evidence to check.
        needed = limits.ESTIMATES if self.has_evidence or not self.is_own else ["elpd_loo_mcse"]
        return limits.problems(self.diagnostics | {key: self.record[key] for key in needed})

    @property
    def is_own(self) -> bool:
        """Whether it is of a PyMC model that the user wrote."""
        return "own_variables" in self.record

    @property
    def has_evidence(self) -> bool:
        return bool(np.isfinite(self.record["log_evidence"]))

    @property
    def trusted(self) -> bool:
        return not self.problems

    @property
    def evidence_trusted(self) -> pd.Series:
        """By subject, whether its own evidence, and all that comes from it, passed its checks."""
        subjects = self.trace["subjects"].to_dataset()
        known = subjects["log_evidence"].notnull() & (subjects["log_evidence_se"] < np.inf)
        return (known & subjects.get("evidence_trusted", True)).to_series()

    @property
    def poorly_determined(self) -> dict[str, list[str]]:
        """By subject, the values whose prior variance its own data do not even halve."""
        subjects = self.trace["subjects"].to_dataset()
        contraction = subjects["contraction"].to_pandas()[self.evidence_trusted]
        weak = {subject: list(row.index[row < 0.5]) for subject, row in contraction.iterrows()}
        return {str(subject): names for subject, names in weak.items() if names}

    @cached_property
    def summaries(self) -> Summaries:
        effects = self.layout.effects
        return Summaries(
            self.draws,
            self.layout.parameters,
            self.record["priors"],
            [f"{name}_by_{column}" for name, columns in effects.items() for column in columns],
            self.record.get("own_variables", ()),
            list(self.trials.table),
        )

    def summary(self, by_subject: bool = False, *, of: Whose = "population") -> pd.DataFrame:
        """Posterior means, SDs and 95% intervals.

        The observer's parameters come first, in natural units. Then come their differences between
        conditions (as in `contrasts`, but only of neighbours where there are over four), effects on
        their parameter's link scale, and the variables of a PyMC model of your own. The column `of`
        says whom each row is about, and `on_bound` whether its interval reaches a bound.

        Parameters
        ----------
        by_subject
            Give each subject's parameters instead.
        of
            "population" is the centre of the distribution that the subjects were drawn from: use it
            for claims about people. "sample" is the mean of just these subjects, whose interval is
            narrower. With one subject, both give that subject's values.

        Examples
        --------
        >>> fit.summary().set_index("parameter").loc["prior_present"]  # doctest: +SKIP
        """
        return self.summaries.table(by_subject, of)

    def contrasts(self, by_subject: bool = False, *, of: Whose = "population") -> pd.DataFrame:
        """The difference between every two conditions in each parameter, in natural units.

        The values of a `by` column count as conditions. Besides the mean, SD and 95% interval,
        `p_positive` is the posterior probability that the difference is above 0.

        Parameters
        ----------
        by_subject, of
            As for `summary`.

        Examples
        --------
        >>> fit.contrasts().set_index("contrast").loc["hard - easy"]  # doctest: +SKIP
        """
        return self.summaries.contrasts(by_subject, of)

    @property
    def on_bound(self) -> dict[str, list[str]]:
        """By parameter and condition, the subjects whose 95% interval reaches a bound."""
        return self.summaries.on_bound

    def in_words(self) -> tuple[pd.DataFrame, str]:
        """The summary as a table of text, and its key."""
        table, key = self.summaries.in_words()
        slopes = [f"{x.name} is {x.parameter.description}." for x in self.layout.slopes]
        return table, " ".join([key, *slopes])

    def _printed(self) -> list[str | pd.DataFrame]:
        return list(self.in_words())

    def headline(self) -> list[str]:
        d = self.diagnostics
        error = np.ceil(100 * d["surrogate_error"]) / 100
        likelihood = f"surrogate error ≤ {error:.2f} nats a subject"
        likelihood = likelihood if error else "no error in the likelihood"
        lines = [
            f"{self.title}: hierarchical fit of {self._size()}; "
            + ("converged." if self.trusted else "NOT TO BE TRUSTED."),
            f"R-hat ≤ {d['r_hat']:.3f}, bulk ESS ≥ {d['ess_bulk']:.0f}, tail ESS ≥ "
            f"{d['ess_tail']:.0f}, {d['divergences']} divergences; {likelihood}.",
            *self.problems,
            *self.record["notes"],
        ]
        lines += [
            f"On a bound, so to be read as a limit: {title} of subjects {', '.join(who)}."
            for title, who in self.on_bound.items()
        ]
        weak = self.poorly_determined
        for label in dict.fromkeys(label for labels in weak.values() for label in labels):
            who = ", ".join(subject for subject in weak if label in weak[subject])
            lines.append(f"Poorly determined by their own data: {label} of subjects {who}.")
        return lines

    def thinned(self, count: int) -> xr.Dataset:
        """That many evenly spaced posterior draws, along `point`."""
        draws = self.draws.stack(point=("chain", "draw"))
        return draws.isel(point=np.arange(count) * draws.sizes["point"] // count)

    def _values(self, trials: Trials) -> tuple[Values, int]:
        sizes = self.draws.sizes
        count = min(_PREDICTED_DRAWS, sizes["chain"] * sizes["draw"])
        return at_draws(self.layout, trials, self.thinned(count)), count


class MaximumLikelihood(Result):
    """Each subject's maximum-likelihood estimates.

    Examples
    --------
    >>> result = oz.fit(trials, "VP4", method="mle")  # doctest: +SKIP
    >>> result.table["bic"].sum(), result.parameters  # doctest: +SKIP
    """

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
        table = self.trace["estimates"].to_dataset().to_dataframe(key_columns(self.layout))
        table = table.dropna(how="all").reset_index()
        return table.assign(model=self.name)[["model", *table]]

    def estimates(self, name: str, index: Mapping[str, object]) -> pd.Series:
        """By subject, the value that `index` selects; NaN for one who had no trials that use it."""
        layout, element = self.layout, index.get(f"{name}_element", "")
        values = self.trace["estimates"].to_dataset()[f"{name}{element}"]
        values = values.sel(
            {d: x for d, x in index.items() if d in values.dims and d != "condition"}
        )
        values = values.max([by for by in layout.levels if by in values.dims])
        for value in layout.free_values:
            if (value.parameter.name, layout.where(value)) == (name, index):
                return values.sel(condition=list(value.conditions)).max("condition").to_series()
        return values.sel(condition=index.get("condition", layout.conditions[0])).to_series()

    def summary(self) -> pd.DataFrame:
        table = self.table.drop(columns=["model", "n_trials"]).round(1)
        table["log_likelihood_se"] = self.table["log_likelihood_se"].round(2)
        return table.astype({"log_likelihood": str, "aic": str, "bic": str})

    def _printed(self) -> list[str | pd.DataFrame]:
        return [self.summary()]

    def headline(self) -> list[str]:
        return [f"{self.title}: maximum likelihood for {self._size()}.", *self.record["notes"]]

    def _values(self, trials: Trials) -> tuple[Values, int]:
        # A true value was the fitted trials', and new ones have their own.
        true = [name for name, setting in self.layout.settings.items() if setting == "true"]
        table = self.parameters.drop(columns=["model", *true], errors="ignore")
        return from_table(self.layout, trials, table)[1], 1


def load(path: str | Path, rule: Description | Observer | None = None) -> Any:
    """Open a saved `Fit` or `MaximumLikelihood`. This runs no code from the file.

    Parameters
    ----------
    path
        A `.nc` file of this or an earlier release.
    rule
        Your own rule or simulator, which only predicting needs. It must be the one that was fitted.

    Examples
    --------
    >>> load("results/VP4.nc").summary()  # doctest: +SKIP
    """
    result = as_result(read_tree(Path(path)))
    if rule is None:
        return result
    from observerzoo.likelihood.identity import was_fitted

    rule = rule.rule if isinstance(rule, Observer) else rule
    if not was_fitted(rule, result.record, result.trials):
        raise InputError(f"The rule {rule.name} is not the one that {path} was fitted with.")
    return replace(result, rule=rule)


def result_name(record: Record) -> str:
    """The observer's, unless the user gave another to a PyMC model of their own."""
    return record.get("name") or record["observer"]["name"]


def as_result(tree: xr.DataTree) -> Fit | MaximumLikelihood:
    is_posterior = json.loads(tree.attrs["observerzoo"])["method"] == "nuts"
    return Fit(tree) if is_posterior else MaximumLikelihood(tree)


def read_record(path: Path) -> Record:
    """A saved result's description, without its arrays."""
    with opened(path) as tree:
        return Result(tree).record

"""What a posterior says of the population, of the sample and of each subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from observerzoo.errors import InputError
from observerzoo.models.parameters import Parameter
from observerzoo.results import quantities
from observerzoo.results.quantities import Quantity, elements

type Whose = Literal["population", "sample"]

_MOST_ELEMENTS = 200
"""A variable of a user's own with more elements than this for each subject is left to ArviZ."""


@dataclass(frozen=True, eq=False)
class Summaries:
    """`parameters` are the observer's, and `columns` those of the trials table."""

    posterior: xr.Dataset
    parameters: Mapping[str, Parameter]
    priors: Mapping[str, str]
    effect_names: Sequence[str]
    own_names: Sequence[str]
    columns: Sequence[str]

    @cached_property
    def _estimated(self) -> dict[str, Parameter]:
        found = {name: p for name, p in self.parameters.items() if name in self.posterior}
        return {name: p for name, p in found.items() if "subject" in self.posterior[name].dims}

    @cached_property
    def subjects(self) -> list[Quantity]:
        return [
            one
            for name, parameter in self._estimated.items()
            for one in elements("subject", name, self.posterior[name], parameter)
        ]

    @cached_property
    def sample(self) -> list[Quantity]:
        return [
            one
            for name, parameter in self._estimated.items()
            for one in elements("sample", name, self.posterior[name].mean("subject"), parameter)
        ]

    @cached_property
    def population(self) -> list[Quantity]:
        """Whole numbers, and parameters that a user's own model supplies, have none."""
        return [
            one
            for name, parameter in self._estimated.items()
            if f"{name}_group" in self.posterior
            for one in elements("population", name, self.posterior[f"{name}_group"], parameter)
        ]

    @cached_property
    def effects(self) -> list[Quantity]:
        """Differences between groups and slopes, on the link scale of the parameter they shift."""
        return [
            one
            for name in self.effect_names
            for one in elements("population", name, self.posterior[name])
        ]

    @cached_property
    def hierarchy(self) -> list[Quantity]:
        """The variables of the built-in hierarchy that have priors, on the link scale."""
        return [
            one
            for name in self.priors
            if name in self.posterior
            for one in elements("population", name, self.posterior[name])
        ]

    def own(self, by_subject: bool = False) -> list[Quantity]:
        """The variables of a user's own model that have, or have not, the dimension `subject`."""
        found: list[Quantity] = []
        for name in self.own_names:
            values = self.posterior[name]
            sizes = [n for d, n in values.sizes.items() if d not in ("chain", "draw", "subject")]
            is_new = name not in self._estimated and np.prod(sizes) <= _MOST_ELEMENTS
            if is_new and ("subject" in values.dims) == by_subject:
                found += elements("own model", name, values)
        return found

    def leading(self, of: Whose = "population") -> list[Quantity]:
        """The population's values, with the sample's for the parameters that have no others."""
        if of not in ("population", "sample"):
            raise InputError(f"of is {of!r}; use population or sample.")
        if self.posterior.sizes["subject"] == 1:
            return [replace(one, of="subject") for one in self.sample]
        preferred = {one.title: one for one in self.population if of == "population"}
        return [preferred.get(one.title, one) for one in self.sample]

    def table(self, by_subject: bool, of: Whose) -> pd.DataFrame:
        if by_subject:
            return quantities.table([*self.subjects, *self.own(True)]).drop(columns="of")
        rows = self.leading(of)
        rows += quantities.differences(rows, self.columns, every_pair=False)
        rows += [*self.effects, *self.own()] if of == "population" else []
        return quantities.table(rows).drop(columns="subject")

    def contrasts(self, by_subject: bool, of: Whose) -> pd.DataFrame:
        values = self.subjects if by_subject else self.leading(of)
        found = quantities.differences(values, self.columns, every_pair=True)
        table = quantities.table(found).rename(columns={"condition": "contrast"})
        return table.drop(columns=["on_bound", "of" if by_subject else "subject"]).assign(
            parameter=[one.name.removesuffix(quantities.DIFFERENCE) for one in found],
            p_positive=[(one.draws > 0).mean() for one in found],
        )

    @cached_property
    def on_bound(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for one in quantities.merged(one for one in self.subjects if one.on_bound):
            found.setdefault(one.title, []).append(one.subject)
        return found

    def in_words(self) -> tuple[pd.DataFrame, str]:
        """A table of text with a column for each kind of interval, and its key."""
        both = pd.concat([self.table(False, "population"), self.table(False, "sample")])
        titles = {"population": "population", "own model": "your model", "subject": "this subject"}
        titles["sample"] = f"mean of these {self.posterior.sizes['subject']} subjects"
        shown = quantities.side_by_side(
            {text: both[both["of"] == of] for of, text in titles.items()}
        )
        key = "Posterior means [95% intervals]."
        if "population" in shown:
            key += " For a claim about people, cite the population's."
        if self.effects:
            key += " Effects are on their parameter's log, logit or natural scale."
        return shown, key

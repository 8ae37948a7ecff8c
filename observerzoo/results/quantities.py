"""A posterior as labelled quantities, and tables of their means and intervals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise, product
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from observerzoo.arrays import Array
from observerzoo.models.parameters import Parameter

type Level = Literal["population", "sample", "subject", "own model"]

TAIL = 0.025
"""The mass beyond each end of an interval."""

DIFFERENCE = "_difference"

_MOST_PAIRED = 4


@dataclass(frozen=True, eq=False)
class Quantity:
    """One number's draws, shaped [chain, draw].

    of: "population" is the centre of the distribution that subjects are drawn from, and "sample"
        the mean of these very subjects.
    where: its label along each further dimension of its variable, such as `condition`.
    index: what selects it from its variable, besides the subject.
    """

    of: Level
    name: str
    draws: Array
    where: tuple[tuple[str, str], ...] = ()
    subject: str = ""
    parameter: Parameter | None = None
    index: Mapping[str, object] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """Such as "easy", or "contrast=0.5" for a parameter that depends on that column."""
        if len(self.where) == 1 and (self.parameter is None or self.where[0][0] == "condition"):
            return self.where[0][1]
        return "; ".join(f"{d.removeprefix(f'{self.name}_')}={label}" for d, label in self.where)

    @property
    def title(self) -> str:
        return f"{self.name}[{self.label}]" if self.where else self.name

    @property
    def on_bound(self) -> bool:
        """Whether the interval reaches a bound of the parameter, which then shapes it."""
        if self.parameter is None or not np.ptp(self.draws):
            return False
        parameter = self.parameter
        low, high = parameter.bounds
        if not parameter.integer:
            # Values level off towards a bound, and have got this far when the latent one passes it.
            low, high = parameter.from_link(parameter.to_bounds(np.array(parameter.link_bounds)))
        return bool(max((self.draws <= low).mean(), (self.draws >= high).mean()) > TAIL)


def elements(
    of: Level, name: str, values: xr.DataArray, parameter: Parameter | None = None
) -> Iterator[Quantity]:
    """Every scalar of a posterior variable, subject by subject."""
    values = values.transpose("subject", ..., "chain", "draw", missing_dims="ignore")
    axes = [[(str(d), x) for x in values[d].to_numpy()] for d in values.dims[:-2]]
    flat = values.to_numpy().astype(float).reshape(-1, *values.shape[-2:])
    for labels, draws in zip(product(*axes), flat, strict=True):
        index = dict(labels)
        subject = str(index.pop("subject", ""))
        where = tuple((d, str(label)) for d, label in index.items())
        yield Quantity(of, name, draws, where, subject, parameter, index)


def merged(quantities: Iterable[Quantity]) -> list[Quantity]:
    """Conditions that share a value become one quantity, labelled with them all."""
    alike: dict[tuple[object, ...], list[Quantity]] = {}
    for one in quantities:
        others = tuple(pair for pair in one.where if pair[0] != "condition")
        key = one.of, one.name, one.subject, others, one.draws.tobytes()
        alike.setdefault(key, []).append(one)
    found = []
    for first, *rest in alike.values():
        shared = ", ".join(dict(one.where).get("condition", "") for one in (first, *rest))
        where = tuple((d, shared if d == "condition" else label) for d, label in first.where)
        found.append(replace(first, where=where))
    return found


def differences(
    quantities: Iterable[Quantity], columns: Sequence[str], every_pair: bool
) -> list[Quantity]:
    """A parameter's later value less its earlier one, along any of `columns`.

    Unless `every_pair`, more than four values are compared only with their neighbours.
    """
    rows: dict[tuple[object, ...], tuple[int, list[Quantity]]] = {}
    for one in merged(quantities):
        for i, (dimension, _) in enumerate(one.where):
            if dimension in columns:
                key = one.name, one.subject, dimension, one.where[:i], one.where[i + 1 :]
                rows.setdefault(key, (i, []))[1].append(one)
    found = []
    for i, row in rows.values():
        pairs = combinations(row, 2) if every_pair or len(row) <= _MOST_PAIRED else pairwise(row)
        for first, second in pairs:
            label = " - ".join(_bracketed(one.where[i][1]) for one in (second, first))
            where = (*first.where[:i], (first.where[i][0], label), *first.where[i + 1 :])
            text = replace(first, where=where).label
            name, draws = first.name + DIFFERENCE, second.draws - first.draws
            found.append(Quantity(first.of, name, draws, (("contrast", text),), first.subject))
    return found


def _bracketed(label: str) -> str:
    return f"({label})" if " " in label or label.startswith("-") else label


def table(quantities: Sequence[Quantity]) -> pd.DataFrame:
    """Each quantity's posterior mean, SD and central 95% interval."""
    rows = [
        (
            *(one.name, one.subject, one.label, one.of, one.draws.mean(), one.draws.std()),
            *np.quantile(one.draws, [TAIL, 1 - TAIL]),
            one.on_bound,
        )
        for one in quantities
    ]
    labels = ["parameter", "subject", "condition", "of"]
    return pd.DataFrame(rows, columns=[*labels, "mean", "sd", "2.5%", "97.5%", "on_bound"])


def side_by_side(summaries: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """As text: a column of means and intervals for each of these tables, by its title."""
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for title, summary in summaries.items():
        for row in summary.to_dict("records"):
            mean, low, high = _rounded(row["mean"], row["2.5%"], row["97.5%"])
            text = f"{mean} [{low}, {high}]" if row["sd"] else mean
            own = cells.setdefault((row["parameter"], row["condition"]), {})
            own[title] = text + " on a bound" * row["on_bound"]
    rows = [{"parameter": name, "condition": label} | own for (name, label), own in cells.items()]
    shown = pd.DataFrame(rows, columns=["parameter", "condition", *summaries], dtype=object).fillna(
        ""
    )
    return shown.loc[:, (shown != "").any()]


def _rounded(mean: float, low: float, high: float) -> list[str]:
    """To three digits, or as many more as tell the ends of a narrow interval apart."""
    digits = np.ceil(np.log10(abs(mean) / (high - low))) + 2 if high > low and mean else 3
    form = f"z#.{int(np.clip(digits, 3, 8))}g"
    return [f"{x:{form if abs(x) < 999 else '.0f'}}".rstrip(".") for x in (mean, low, high)]

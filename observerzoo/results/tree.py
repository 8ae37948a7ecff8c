"""Lay a result out as a DataTree, with its trials and its record."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from observerzoo.data import needs
from observerzoo.data.trials import Trials
from observerzoo.models.layout import Layout
from observerzoo.results.matching import has_density
from observerzoo.results.record import Record


def by_trial(columns: Mapping[str, NDArray[np.generic]]) -> xr.Dataset:
    trial = np.arange(len(next(iter(columns.values()))))
    variables = {}
    for number, (name, values) in enumerate(columns.items()):
        # NetCDF takes only some names, and `trial` is the dimension's.
        usable = name.isidentifier() and name != "trial"
        attributes = {} if usable else {"column": name}
        variables[name if usable else f"column {number}"] = ("trial", values, attributes)
    return xr.Dataset(variables, {"trial": trial})


def result_tree(
    layout: Layout, trials: Trials, record: Record, groups: Mapping[str, xr.Dataset]
) -> xr.DataTree:
    """`observed_data` has the responses coded as `Trials.responses`, as simulated ones are.

    Where that is not how the table writes them, `constant_data` has them as written.
    """
    effects = [column for columns in layout.observer.effects.values() for column in columns]
    table = trials.table[list(dict.fromkeys([*trials.saved_columns, *effects]))]
    columns = {
        name: column.to_numpy() if column.dtype.kind in "fiub" else column.to_numpy(str)
        for name, column in table.items()
    }
    coded = trials.responses if has_density(trials).any() else trials.responses.astype(int)
    if np.array_equal(columns["response"], coded):
        del columns["response"]
    about = {} if trials.needs is None else {"needs": needs.to_json(trials.needs)}
    about |= {"kept": json.dumps(trials.kept)} if trials.kept else {}
    described = {
        "/": xr.Dataset(attrs={"observerzoo": json.dumps(record)}),
        "observed_data": by_trial({"response": coded}),
        "constant_data": by_trial(columns).assign_attrs(about),
    }
    return xr.DataTree.from_dict({**groups, **described})


def saved_trials(tree: xr.DataTree) -> Trials:
    """The trials that `result_tree` laid out."""
    constant = tree["constant_data"]
    columns = {v.attrs.get("column", v.name): v.to_numpy() for v in constant.data_vars.values()}
    columns.setdefault("response", tree["observed_data"]["response"].to_numpy())
    table = pd.DataFrame(columns)
    labels = table.select_dtypes(exclude=["number", "bool"]).astype(str)
    read_for = needs.from_json(constant.attrs["needs"]) if "needs" in constant.attrs else None
    kept = tuple(json.loads(constant.attrs.get("kept", "[]")))
    return Trials(table.assign(**labels), needs=read_for, kept=kept)

"""Lay a result out as a DataTree, with its trials and its record."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from observerzoo.data import needs
from observerzoo.data.trials import Trials
from observerzoo.models.layout import Layout


def by_trial(columns: dict[str, Any]) -> xr.Dataset:
    trial = np.arange(len(next(iter(columns.values()))))
    variables = {}
    for number, (name, values) in enumerate(columns.items()):
        # NetCDF takes only some names, and `trial` is the dimension's.
        usable = name.isidentifier() and name != "trial"
        attributes = {} if usable else {"column": name}
        variables[name if usable else f"column {number}"] = ("trial", values, attributes)
    return xr.Dataset(variables, {"trial": trial})


def result_tree(
    layout: Layout, trials: Trials, record: dict[str, Any], groups: dict[str, xr.Dataset]
) -> xr.DataTree:
    effects = [column for columns in layout.observer.effects.values() for column in columns]
    table = trials.table[list(dict.fromkeys([*trials.saved_columns, *effects]))]
    columns = {
        name: column.to_numpy() if column.dtype.kind in "fiub" else column.to_numpy(str)
        for name, column in table.items()
    }
    about = {} if trials.needs is None else {"needs": needs.to_json(trials.needs)}
    about |= {"kept": json.dumps(trials.kept)} if trials.kept else {}
    groups = groups | {
        "/": xr.Dataset(attrs={"observerzoo": json.dumps(record)}),
        "observed_data": by_trial({"response": columns.pop("response")}),
        "constant_data": by_trial(columns).assign_attrs(about),
    }
    return xr.DataTree.from_dict(groups)


def saved_trials(tree: xr.DataTree) -> Trials:
    """The trials that `result_tree` laid out."""
    constant = tree["constant_data"]
    variables = [*constant.data_vars.values(), tree["observed_data"]["response"]]
    table = pd.DataFrame({v.attrs.get("column", v.name): v.to_numpy() for v in variables})
    labels = table.select_dtypes(exclude=["number", "bool"]).astype(str)
    read_for = needs.from_json(constant.attrs["needs"]) if "needs" in constant.attrs else None
    kept = tuple(json.loads(constant.attrs.get("kept", "[]")))
    return Trials(table.assign(**labels), needs=read_for, kept=kept)

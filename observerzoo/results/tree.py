"""Lay a result out as a DataTree, with its trials and its record."""

import json
from typing import Any

import numpy as np
import xarray as xr

from observerzoo.data.trials import Trials
from observerzoo.models.layout import Layout


def by_trial(columns: dict[str, Any]) -> xr.Dataset:
    trial = np.arange(len(next(iter(columns.values()))))
    return xr.Dataset(
        {name: ("trial", values) for name, values in columns.items()}, {"trial": trial}
    )


def result_tree(
    layout: Layout, trials: Trials, record: dict[str, Any], groups: dict[str, xr.Dataset]
) -> xr.DataTree:
    effects = [column for columns in layout.observer.effects.values() for column in columns]
    table = trials.table[list(dict.fromkeys([*trials.known_columns, *effects]))]
    columns = {
        name: column.to_numpy() if column.dtype.kind in "fiub" else column.to_numpy(str)
        for name, column in table.items()
    }
    groups = groups | {
        "/": xr.Dataset(attrs={"observerzoo": json.dumps(record)}),
        "observed_data": by_trial({"response": columns.pop("response")}),
        "constant_data": by_trial(columns),
    }
    return xr.DataTree.from_dict(groups)

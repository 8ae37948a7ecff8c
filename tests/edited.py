"""Saved results with other numbers put in, so that a test knows the right answer."""

import json
from dataclasses import replace
from pathlib import Path

import xarray as xr

FORMAT_1 = Path(__file__).parent / "results" / "format1"


def changed(result, change=lambda group: group, **record):
    """A copy of a result with `change` applied to each group, and other entries in its record."""
    groups = {name: change(node.to_dataset()) for name, node in result.trace.children.items()}
    root = xr.Dataset(attrs={"observerzoo": json.dumps(result.record | record)})
    return replace(result, trace=xr.DataTree.from_dict(groups | {"/": root}), rule=None)


def with_group(result, name, change, /, **record):
    """Likewise, for one group."""
    copy = changed(result, **record)
    copy.trace[name] = change(copy.trace[name].to_dataset())
    return copy

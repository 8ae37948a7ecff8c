"""Bring a result of an earlier release up to date, in memory. The file stays as it is."""

import json
from typing import Any

import xarray as xr

from observerzoo.models.records import from_format_1

FORMAT = 2

_MAX_EVIDENCE_ERROR = 0.9
"""Nats. An importance sample whose whole weight is on one draw states an error of about 1."""


def upgrade(tree: xr.DataTree) -> xr.DataTree:
    """The tree as this release would have written it. Large arrays are not read."""
    record = json.loads(tree.attrs["observerzoo"])
    if record["format"] == 1:
        tree = tree.copy()
        _from_format_1(record, tree)
        tree.attrs["observerzoo"] = json.dumps(record | {"format": FORMAT})
    return tree


def _from_format_1(record: dict[str, Any], tree: xr.DataTree) -> None:
    record["method_version"] = 1
    record["observer"] = from_format_1(record["observer"])
    if record["method"] == "nuts":
        record["diagnostics"]["surrogate_error"] = record["diagnostics"].pop("table_error")
        subjects = tree["subjects"].to_dataset().rename(table_error="surrogate_error")
        trusted = subjects["log_evidence_se"] < _MAX_EVIDENCE_ERROR
        tree["subjects"] = subjects.assign(evidence_trusted=trusted)

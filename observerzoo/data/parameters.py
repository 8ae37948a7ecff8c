"""Reading a parameters table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from observerzoo.data.cells import as_levels, as_numbers, is_missing, required_labels
from observerzoo.data.messages import listing
from observerzoo.data.sources import Source, load
from observerzoo.errors import InputError

_LABELS = ("model", "subject", "condition")
_COMMON = ("mean_precision", "precision_scale", "assumed_correlation", "prior_present")


def read_parameters(source: Source, *, labels: Sequence[str] = ()) -> pd.DataFrame:
    """Read a table with a row for each subject and condition, and a column for each parameter.

    `model`, `subject` and `condition` come back as text, where present, and the rest as floats,
    with NaN for an empty cell. Which parameters are allowed is for the observer to say.
    `labels` names further columns of text, which are spelled as by `Trials.labels`.
    """
    known = (*_LABELS, *_COMMON, *labels)
    tables, _ = load(source, lambda cell: cell if _name(cell) in known else None)
    for file, table in tables.items():
        table.columns = pd.Index([_name(name) for name in table.columns])
        if len(twice := table.columns[table.columns.duplicated()]):
            raise InputError(f"{file} has more than one column {listing(twice)}. Keep one.")
    cells = pd.concat(tables)
    names = [name for name in cells if name not in (*_LABELS, *labels)]
    if not names:
        raise InputError(
            f"The parameters table has no column such as {listing(_COMMON)}. Add them."
        )
    blank = np.all([is_missing(cells[name]) for name in cells], axis=0)
    cells = cells[~blank]
    if cells.empty:
        raise InputError(
            "The parameters table has no rows. Add one for each subject and condition."
        )
    columns = {name: required_labels(cells[name], name) for name in _LABELS if name in cells}
    further = [name for name in labels if name in cells and name not in _LABELS]
    columns |= {name: as_levels(cells[name]).reset_index(drop=True) for name in further}
    return pd.DataFrame(columns | {name: as_numbers(cells[name]) for name in names})


def _name(written: str) -> str:
    """`Mean precision` is `mean_precision`; a user's own parameter keeps its capitals."""
    name = re.sub(r"[\s-]+", "_", written.strip())
    return name.lower() if name.lower() in _LABELS + _COMMON else name

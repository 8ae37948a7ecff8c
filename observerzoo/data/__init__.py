"""Trials and parameters tables: reading, checking and summarising them."""

from importlib import import_module
from typing import Any

from observerzoo.data.download import CREDIT, fetch_dissertation_data
from observerzoo.data.parameters import read_parameters
from observerzoo.data.reader import read_trials
from observerzoo.data.summary import summarise
from observerzoo.data.trials import Trials

__all__ = [
    "CREDIT",
    "Trials",
    "fetch_dissertation_data",
    "read_parameters",
    "read_trials",
    "summarise",
]

# The manual shows these under `observerzoo.data`, though they are built on it.
_DESIGNING = {"make_design": "design", "make_schedule": "schedule", "write_schedule": "export"}


def __getattr__(name: str) -> Any:
    if name not in _DESIGNING:
        raise AttributeError(f"observerzoo.data has no {name!r}")
    return getattr(import_module(f"observerzoo.experiment.{_DESIGNING[name]}"), name)

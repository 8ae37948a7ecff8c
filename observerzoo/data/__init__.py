"""Trials and parameters tables: reading, checking, summarising and designing them."""

from observerzoo.data.design import make_design
from observerzoo.data.download import CREDIT, fetch_dissertation_data
from observerzoo.data.export import write_schedule
from observerzoo.data.parameters import read_parameters
from observerzoo.data.reader import read_trials
from observerzoo.data.schedule import make_schedule
from observerzoo.data.summary import summarise
from observerzoo.data.trials import Trials

__all__ = [
    "CREDIT",
    "Trials",
    "fetch_dissertation_data",
    "make_design",
    "make_schedule",
    "read_parameters",
    "read_trials",
    "summarise",
    "write_schedule",
]

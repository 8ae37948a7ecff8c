"""Hierarchical Bayesian fits and model comparison for simulated observer models."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from observerzoo.comparison.tables import compare as compare
    from observerzoo.compiler import concentration as concentration
    from observerzoo.compiler import log_i0 as log_i0
    from observerzoo.data import fetch_dissertation_data as fetch_dissertation_data
    from observerzoo.data import read_trials as read_trials
    from observerzoo.data.responses import Circle as Circle
    from observerzoo.data.responses import Interval as Interval
    from observerzoo.data.responses import Item as Item
    from observerzoo.data.trials import Trials as Trials
    from observerzoo.errors import InputError as InputError
    from observerzoo.experiment.design import make_design as make_design
    from observerzoo.inference.efficiency import efficiency as efficiency
    from observerzoo.inference.fitting import fit as fit
    from observerzoo.inference.fitting import fit_all as fit_all
    from observerzoo.inference.pymc_model import observe as observe
    from observerzoo.inference.pymc_model import pymc_model as pymc_model
    from observerzoo.likelihood.checker import check_simulator as check_simulator
    from observerzoo.likelihood.prediction import log_likelihood as log_likelihood
    from observerzoo.likelihood.prediction import predict as predict
    from observerzoo.models.declaring import joint as joint
    from observerzoo.models.declaring import simulator as simulator
    from observerzoo.models.factorial import factorial as factorial
    from observerzoo.models.factorial import read_models as read_models
    from observerzoo.models.observer import Observer as Observer
    from observerzoo.models.outcomes import Normal as Normal
    from observerzoo.models.outcomes import VonMises as VonMises
    from observerzoo.models.parameters import Parameter as Parameter
    from observerzoo.models.plots import Plot as Plot
    from observerzoo.models.rule import rule as rule
    from observerzoo.models.zoo import observer as observer
    from observerzoo.reports.dissertation.reproduction import reproduce as reproduce
    from observerzoo.reports.page import report as report
    from observerzoo.results.fits import load as load
    from observerzoo.studies.performance import performance as performance
    from observerzoo.studies.recovery import recover as recover
    from observerzoo.studies.recovery_folder import load_recovery as load_recovery
    from observerzoo.studies.rule_checker import check_rule as check_rule
    from observerzoo.studies.simulation import simulate as simulate

# Imported on first use, so that reading data does not wait for numba or PyMC.
_HOMES = {
    "compare": "comparison.tables",
    "report": "reports.page",
    "reproduce": "reports.dissertation.reproduction",
    "recover": "studies.recovery",
    "performance": "studies.performance",
    "check_rule": "studies.rule_checker",
    "efficiency": "inference.efficiency",
    "factorial": "models.factorial",
    "read_models": "models.factorial",
    "InputError": "errors",
    "Observer": "models.observer",
    "Parameter": "models.parameters",
    "Plot": "models.plots",
    "Trials": "data.trials",
    "fetch_dissertation_data": "data",
    "fit": "inference.fitting",
    "fit_all": "inference.fitting",
    "load": "results.fits",
    "load_recovery": "studies.recovery_folder",
    "make_design": "experiment.design",
    "observer": "models.zoo",
    "predict": "likelihood.prediction",
    "observe": "inference.pymc_model",
    "pymc_model": "inference.pymc_model",
    "read_trials": "data",
    "rule": "models.rule",
    "simulate": "studies.simulation",
    "simulator": "models.declaring",
    "joint": "models.declaring",
    "Normal": "models.outcomes",
    "VonMises": "models.outcomes",
    "Item": "data.responses",
    "Interval": "data.responses",
    "Circle": "data.responses",
    "concentration": "compiler",
    "log_i0": "compiler",
    "log_likelihood": "likelihood.prediction",
    "check_simulator": "likelihood.checker",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"observerzoo has no {name!r}")
    return getattr(import_module(f"observerzoo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

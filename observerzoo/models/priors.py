"""Priors of group-level quantities, written as text such as "Normal(0, 1.5)"."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from observerzoo.errors import InputError

# PyMC's name: its arguments, then SciPy's name and arguments for the same distribution.
_FAMILIES: dict[str, tuple[tuple[str, ...], str, Any]] = {
    "Normal": (("mu", "sigma"), "norm", lambda mu, sigma: (mu, sigma)),
    "StudentT": (("nu", "mu", "sigma"), "t", lambda nu, mu, sigma: (nu, mu, sigma)),
    "Cauchy": (("alpha", "beta"), "cauchy", lambda alpha, beta: (alpha, beta)),
    "Logistic": (("mu", "s"), "logistic", lambda mu, s: (mu, s)),
    "Uniform": (("lower", "upper"), "uniform", lambda lower, upper: (lower, upper - lower)),
    "Gamma": (("alpha", "beta"), "gamma", lambda alpha, beta: (alpha, 0, 1 / beta)),
    "InverseGamma": (("alpha", "beta"), "invgamma", lambda alpha, beta: (alpha, 0, beta)),
    "Exponential": (("lam",), "expon", lambda lam: (0, 1 / lam)),
    "HalfNormal": (("sigma",), "halfnorm", lambda sigma: (0, sigma)),
    "HalfCauchy": (("beta",), "halfcauchy", lambda beta: (0, beta)),
    "LogNormal": (("mu", "sigma"), "lognorm", lambda mu, sigma: (sigma, 0, np.exp(mu))),
}


@dataclass(frozen=True)
class Prior:
    """A distribution under PyMC's name, with its arguments in PyMC's order."""

    family: str
    arguments: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> Prior:
        forms = ", ".join(f"{name}({', '.join(entry[0])})" for name, entry in _FAMILIES.items())
        unknown = InputError(f"Cannot read the prior {text!r}. Write one of: {forms}.")
        match = re.fullmatch(r"\s*(\w+)\((.*)\)\s*", str(text))
        if not match or match[1] not in _FAMILIES:
            raise unknown
        names = _FAMILIES[match[1]][0]
        pairs = [part.rpartition("=") for part in match[2].split(",")]
        try:
            given = {
                key.strip() or names[i]: float(value) for i, (key, _, value) in enumerate(pairs)
            }
            prior = cls(match[1], tuple(given.pop(name) for name in names))
            median = prior.distribution().median()
        except ValueError, LookupError, ZeroDivisionError:
            raise unknown from None
        if given or not np.isfinite(median):
            raise unknown
        return prior

    @property
    def keywords(self) -> dict[str, float]:
        return dict(zip(_FAMILIES[self.family][0], self.arguments, strict=True))

    def distribution(self) -> Any:
        """The same distribution in SciPy."""
        from scipy import stats

        _, name, convert = _FAMILIES[self.family]
        return getattr(stats, name)(*convert(*self.arguments))

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{value:.4g}' for value in self.arguments)})"


def normal(mean: float, sd: float) -> Prior:
    return Prior("Normal", (float(mean), float(sd)))


def spread(mean: float) -> Prior:
    """The default prior of an SD: gamma with shape 2, which keeps it off 0."""
    return Prior("Gamma", (2.0, 2 / mean))

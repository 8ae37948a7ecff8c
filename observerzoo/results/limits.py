"""When a fit can be trusted."""

from collections.abc import Mapping
from typing import Any

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_TABLE_ERROR = 0.25
"""Nats a subject: the largest SD, across the posterior, of the table's error."""


def problems(diagnostics: Mapping[str, Any]) -> list[str]:
    found = []
    if not diagnostics["converged"]:
        found.append(
            f"The chains did not converge (R-hat ≤ {MAX_R_HAT}, bulk ESS ≥ {MIN_ESS} and no "
            "divergences) at the longest setting. Try another seed, fewer free parameters, "
            "or narrower priors."
        )
    if diagnostics["table_error"] > MAX_TABLE_ERROR:
        found.append(
            f"The likelihood table's error stayed above {MAX_TABLE_ERROR} nats a subject after "
            "every refinement. Try another seed, or more decision noise, which smooths it."
        )
    return found

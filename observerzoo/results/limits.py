"""When a fit can be trusted. Each test is written so that a NaN fails it."""

from collections.abc import Iterator, Mapping
from math import isfinite

MAX_R_HAT = 1.01
MIN_ESS = 400
"""In the bulk and in the tails, which the ends of an interval rest on."""
MAX_SURROGATE_ERROR = 0.25
"""Nats a subject: the largest SD, across the posterior, of the surrogate less direct simulation."""

ESTIMATES = {
    "log_evidence": "the evidence",
    "log_evidence_se": "the evidence's error",
    "elpd_loo_mcse": "LOO's error",
}
"""The entries of a record that must be numbers."""


def chains_converged(diagnostics: Mapping[str, float]) -> bool:
    """Whether R-hat, both effective sample sizes and the divergences are within their limits."""
    return not list(_sampling_faults(diagnostics))


def _sampling_faults(diagnostics: Mapping[str, float]) -> Iterator[str]:
    if not diagnostics["r_hat"] <= MAX_R_HAT:
        yield f"R-hat is not below {MAX_R_HAT}"
    for part in ("bulk", "tail"):
        if not diagnostics[f"ess_{part}"] >= MIN_ESS:
            yield f"{part} ESS is under {MIN_ESS}"
    if diagnostics["divergences"]:
        yield "some transitions diverged"


def problems(diagnostics: Mapping[str, float]) -> list[str]:
    """Why a fit cannot be trusted, and what to do. Any `ESTIMATES` among them are checked too."""
    found = []
    if faults := list(_sampling_faults(diagnostics)):
        remedy = "--target-accept 0.99" if diagnostics["divergences"] else "more --draws"
        found.append(
            f"The chains did not converge: {'; '.join(faults)}. Try another seed, {remedy}, "
            "fewer free parameters, or narrower priors."
        )
    if not diagnostics["surrogate_error"] <= MAX_SURROGATE_ERROR:
        found.append(
            f"The surrogate's error was not shown to be under {MAX_SURROGATE_ERROR} nats a subject "
            "after every refinement. Try another seed, or more decision noise, which smooths it."
        )
    if lost := [words for key, words in ESTIMATES.items() if not isfinite(diagnostics.get(key, 0))]:
        found.append(f"No number was found for {' or '.join(lost)}. Try another seed.")
    return found

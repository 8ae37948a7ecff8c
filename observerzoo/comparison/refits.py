"""Sample a hierarchy again: without each subject, and under narrower and wider priors."""

from collections.abc import Mapping
from dataclasses import replace

from observerzoo.inference.bridging import Estimate
from observerzoo.inference.hierarchy.model import built_in
from observerzoo.inference.sampling import Sampled, sample_and_check, sample_posterior
from observerzoo.inference.settings import Settings
from observerzoo.parallel.workers import Workers
from observerzoo.results import limits

type Row = dict[str, float | None]
"""A `value` and its `error`, which are None if the refit is not trusted."""

WIDTHS = (0.5, 2.0)


def leave_subject_out(
    full: Sampled, settings: Settings, seed: int, workers: Workers, name: str
) -> list[Row]:
    """For each subject, log p(its responses | the others'), as a difference of two evidences."""
    rows, evidence = [], full.posterior.evidence(seed)
    for subject, own in enumerate(full.pointwise):
        label = f"{name}, leaving out {subject + 1} of {len(full.pointwise)}"
        others = replace(full.posterior, without=subject)
        stream = "without", subject, seed
        again = sample_and_check(others, settings, stream, workers, label, full.pointwise)
        # The other subjects' corrections are the same with and without this one, and cancel.
        estimate = evidence + -again.posterior.evidence(seed) + Estimate(*own.check.correction)
        rows.append(_row(estimate, full.diagnostics, again.diagnostics))
    return rows


def prior_sensitivity(
    full: Sampled, settings: Settings, seed: int, workers: Workers, name: str
) -> list[Row]:
    """The log evidence with every group-level prior stretched by each of WIDTHS."""
    rows, fitted = [], full.posterior.hierarchy
    for width in WIDTHS:
        workers.say(f"{name}: priors × {width:g}")
        hierarchy = built_in(fitted.layout, fitted.trials, width)
        again = sample_posterior(hierarchy, settings, seed, workers, name)[0]
        rows.append({"width": width, **_row(again.evidence(seed), again.diagnostics)})
    return rows


def _row(estimate: Estimate, *diagnostics: Mapping[str, float]) -> Row:
    trusted = not any(map(limits.problems, diagnostics))
    value, error = (estimate.value, estimate.error) if trusted else (None, None)
    return {"value": value, "error": error}

"""Sample a hierarchy again: without each subject, and under narrower and wider priors."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from observerzoo.inference.bridging import log_ratio_of_constants
from observerzoo.inference.evidence import Estimate, correction, table_evidence
from observerzoo.inference.mixture import Mixture
from observerzoo.inference.nuts import Run, sample
from observerzoo.inference.posterior import Posterior
from observerzoo.inference.sampling import PILOT, Sampled, converge, settle
from observerzoo.likelihood.draws import generator
from observerzoo.parallel.workers import Workers
from observerzoo.results import limits

type Array = NDArray[np.float64]

WIDTHS = (0.5, 2.0)


def leave_subject_out(
    full: Sampled, seed: int, workers: Workers, name: str
) -> list[dict[str, Any]]:
    """For each subject, log p(its responses | the other subjects' responses)."""
    rows, count = [], len(full.checks)
    for subject in range(count):
        others = full.posterior.only([other for other in range(count) if other != subject])
        label = f"{name}, leaving out {subject + 1} of {count}"
        others, run, diagnostics = converge(others, ("without", subject, seed), workers, label)
        estimate = predictive(full, subject, others, run, generator("new", subject, seed))
        # The other subjects' corrections are the same with and without this one, and cancel.
        estimate += correction([full.checks[subject]])
        rows.append(_row(estimate, full.diagnostics, full.diagnostics | diagnostics))
    return rows


def predictive(
    full: Sampled, subject: int, others: Posterior, run: Run, rng: np.random.Generator
) -> Estimate:
    """log ∫∫ p(responses, subject's values | group) p(group | others), on the table.

    The integrand, normalised, is the full posterior of the group and that subject, whose draws are
    at hand. Bridging to them stays accurate for an unusual subject, where a plain average over
    the refit's draws would hang on a few of them.
    """
    alone, edges = replace(full.posterior.only([subject]), frame=None), np.cumsum(others.blocks)
    start = edges[subject]
    own = full.run.positions[..., start : start + alone.blocks[1]]
    fitting, held = np.array_split(own, 2, axis=1)
    fitting = fitting.reshape(-1, own.shape[2])
    proposal = Mixture.normal(fitting.mean(0), np.atleast_2d(np.cov(fitting.T)))

    def log_ratio(normals: Array, values: Array) -> Array:
        points = np.hstack([normals.reshape(len(values), -1), values])
        joint = alone.evaluate(points, rng)[0].reshape(normals.shape[:2])
        prior = stats.norm.logpdf(normals).sum(-1)
        return joint - prior - proposal.log_density(values).reshape(prior.shape)

    with_it = _normals(full.posterior, full.run)[:, -held.shape[1] :]
    inside = log_ratio(with_it, held.reshape(-1, own.shape[2]))
    outside = log_ratio(_normals(others, run), proposal.sample(run.log_density.size, rng))
    return Estimate(*log_ratio_of_constants(inside, outside))


def _normals(posterior: Posterior, run: Run) -> Array:
    """The group's draws in the coordinates that every frame shares, where the prior is N(0, I)."""
    frame = posterior.frame
    assert frame is not None
    return run.positions[..., : len(frame)] @ frame[:, :-1].T + frame[:, -1]


def prior_sensitivity(
    full: Sampled, seed: int, workers: Workers, name: str
) -> list[dict[str, Any]]:
    """The log evidence with every group-level prior stretched by each of WIDTHS."""
    rows = []
    for width in WIDTHS:
        stream, rough = ("width", width, seed), replace(full.posterior, width=width, frame=None)
        workers.say(f"{name}: priors × {width:g}")
        pilot = sample(rough, PILOT, stream, workers, f"{name}: finding the group")
        again = settle(rough.framed(pilot.flat("positions")), full.alone, stream, workers)
        estimate = table_evidence(again.posterior, again.run, seed) + correction(again.checks)
        rows.append({"width": width, **_row(estimate, again.diagnostics)})
    return rows


def _row(estimate: Estimate, *diagnostics: dict[str, Any]) -> dict[str, Any]:
    trusted = not any(map(limits.problems, diagnostics))
    value, error = (estimate.value, estimate.error) if trusted else (None, None)
    return {"value": value, "error": error}

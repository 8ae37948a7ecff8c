"""Fit a hierarchy, and lay its numbers out as a DataTree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from observerzoo.inference.bridging import Estimate
from observerzoo.inference.hierarchy import trace
from observerzoo.inference.hierarchy.model import Hierarchy
from observerzoo.inference.hierarchy.own import why_no_evidence
from observerzoo.inference.loo import loo, relative_efficiency
from observerzoo.inference.replicates import replicates
from observerzoo.inference.sampling import Sampled, sample_posterior
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.posterior import OwnEvidence
from observerzoo.models.parameter_table import at_draws
from observerzoo.parallel.workers import Workers
from observerzoo.results.fits import Fit, result_name
from observerzoo.results.tree import by_trial, result_tree

_PRIOR_DRAWS = 400


def fit_hierarchy(
    hierarchy: Hierarchy, record: dict[str, Any], settings: Settings, workers: Workers
) -> Fit:
    layout, trials, seed, name = (
        hierarchy.layout,
        hierarchy.trials,
        record["seed"],
        result_name(record),
    )
    sampled, alone = sample_posterior(hierarchy, settings, seed, workers, name)
    run, kept = sampled.posterior.run, sampled.kept
    cells = [cell for x in sampled.posterior.subjects for cell in x.known.likelihood.cells]
    order = np.argsort(np.concatenate([cell.rows for cell in cells]))

    def thinned(draws: xr.Dataset) -> xr.Dataset:
        return draws.isel(draw=kept).assign_coords(draw=np.arange(len(kept)))

    def like(draws: xr.Dataset, values: Any) -> xr.Dataset:
        """From values [point, trial] at these draws."""
        coords = {dim: draws[dim] for dim in trace.SAMPLE} | {"trial": np.arange(len(trials))}
        shaped = values.reshape([len(x) for x in coords.values()])
        return xr.Dataset({"response": (tuple(coords), shaped)}, coords)

    every = trace.posterior(hierarchy, run, cells, seed)
    statistics = {key: (trace.SAMPLE, x) for key, x in run.statistics.items()}
    all_statistics = xr.Dataset(statistics, {dim: every[dim] for dim in trace.SAMPLE})
    posterior, prior = thinned(every), trace.prior(hierarchy, _PRIOR_DRAWS, cells, seed)
    efficiency = relative_efficiency(posterior)
    left_out = loo(sampled.pointwise, settings.chains, efficiency, workers, f"{name}: LOO")
    pointwise = np.hstack([own.log_likelihood for own in sampled.pointwise])[:, order]
    groups = {
        "posterior": posterior,
        "sample_stats": thinned(all_statistics),
        "log_likelihood": like(posterior, pointwise),
        "log_prior": thinned(trace.log_prior(hierarchy, run)),
        "prior": prior,
        "loo": by_trial({x: np.hstack(getattr(left_out, x))[order] for x in ("elpd", "pareto_k")}),
        "subjects": _subjects(hierarchy, sampled, alone),
    }
    for group, draws in ("posterior_predictive", posterior), ("prior_predictive", prior):
        values = at_draws(layout, trials, draws.stack(point=trace.SAMPLE))
        label = f"{name}: predicting"
        groups[group] = like(
            draws, replicates(layout, trials, values, (group, seed), workers, label)
        )
    if len(kept) < every.sizes["draw"]:
        # Single precision is far within the Monte Carlo error, and halves their room in the file.
        rounded = every.map(lambda x: x.astype("f4").astype(x.dtype), keep_attrs=True)
        groups |= {"all_draws": rounded, "all_sample_stats": all_statistics}

    reason = why_no_evidence(hierarchy)
    evidence = Estimate(np.nan, np.nan) if reason else sampled.evidence(seed)
    record = record | {
        "diagnostics": sampled.diagnostics
        | {"target_accept": sampled.posterior.sampler.target_accept},
        "log_evidence": evidence.value,
        "log_evidence_se": evidence.error,
        "elpd_loo_mcse": left_out.error,
        "notes": [*record["notes"], *filter(None, [reason])],
    }
    return Fit(result_tree(layout, trials, record, groups), layout.observer.rule)


def _subjects(hierarchy: Hierarchy, sampled: Sampled, alone: Sequence[OwnEvidence]) -> xr.Dataset:
    variables = {
        "surrogate_error": ("subject", [own.error for own in sampled.pointwise]),
        "log_evidence": ("subject", [own.estimate.value for own in alone]),
        "log_evidence_se": ("subject", [own.estimate.error for own in alone]),
        "evidence_trusted": ("subject", [own.trusted for own in alone]),
        "contraction": (("subject", "value"), [own.contraction for own in alone]),
    }
    layout = hierarchy.layout
    labels = {
        "subject": hierarchy.trials.subjects,
        "value": [*map(layout.label, layout.free_values)],
    }
    return xr.Dataset(variables, labels)

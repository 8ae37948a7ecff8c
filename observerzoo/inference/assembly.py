"""Run one analysis, and lay its numbers out as a DataTree."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
import xarray as xr

from observerzoo.data.trials import Trials
from observerzoo.inference.evidence import correction, subject_evidence, table_evidence
from observerzoo.inference.loo import LOO_DRAWS, pointwise
from observerzoo.inference.maximum import Maximum, maximise
from observerzoo.inference.sampling import Sampled, sample_posterior, spaced
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.draws import generator
from observerzoo.likelihood.prediction import in_order
from observerzoo.likelihood.table import Table
from observerzoo.models.hierarchy import with_contrasts
from observerzoo.models.layout import Layout
from observerzoo.models.parameter_table import to_table
from observerzoo.parallel.workers import Workers
from observerzoo.results.fits import Fit, MaximumLikelihood
from observerzoo.results.record import describe_analysis
from observerzoo.results.tree import by_trial, result_tree

_STATISTICS = {"depth": "tree_depth", "mean_tree_accept": "acceptance_rate", "logp": "lp"}


def fit_hierarchy(
    layout: Layout, trials: Trials, seed: int, workers: Workers, tables: Sequence[Table] = ()
) -> Fit:
    """`tables` are each subject's, where the caller has begun them."""
    record, name = describe_analysis(layout, trials, "nuts", seed), layout.observer.name
    sampled = sample_posterior(layout, trials, seed, workers, tables)
    run, tables = sampled.run, [subject.table for subject in sampled.posterior.subjects]
    cells = [cell for table in tables for cell in table.cells]
    kept = spaced(run, LOO_DRAWS)
    link_values = layout.to_bounds(run.flat("latent")[kept]).swapaxes(0, 1)
    parts = workers.map(f"{name}: LOO", pointwise, tables, link_values, sampled.checks)
    alone = workers.map(f"{name}: evidence", subject_evidence, sampled.alone, tables)
    evidence = table_evidence(sampled.posterior, run, seed) + correction(sampled.checks)

    def joined(field: str) -> Any:
        return in_order(cells, [cell for part in parts for cell in getattr(part, field)])

    chains, draws = run.log_density.shape
    index = {"chain": np.arange(chains), "draw": np.arange(draws)}
    thinned = index | {"draw": kept[: LOO_DRAWS // chains], "trial": np.arange(len(trials))}
    log_likelihood = joined("log_likelihood").reshape(chains, -1, len(trials))
    statistics = {_STATISTICS.get(k, k): (tuple(index), v) for k, v in run.statistics.items()}
    subjects = {
        "surrogate_error": ("subject", [check.error for check in sampled.checks]),
        "log_evidence": ("subject", [estimate.value for estimate, _ in alone]),
        "log_evidence_se": ("subject", [estimate.error for estimate, _ in alone]),
        "contraction": (("subject", "value"), [contraction for _, contraction in alone]),
    }
    labels = {
        "subject": trials.subjects,
        "value": [layout.label(free_value) for free_value in layout.free_values],
    }
    groups = {
        "posterior": _posterior(layout, trials, sampled, seed).assign_coords(index),
        "sample_stats": xr.Dataset(statistics, index),
        "log_likelihood": xr.Dataset({"response": (tuple(thinned), log_likelihood)}, thinned),
        "loo": by_trial({"elpd": joined("elpd"), "pareto_k": joined("pareto_k")}),
        "subjects": xr.Dataset(subjects, labels),
    }
    record |= {
        "diagnostics": sampled.diagnostics,
        "log_evidence": evidence.value,
        "log_evidence_se": evidence.error,
        "elpd_loo_mcse": float(np.linalg.norm([part.error for part in parts])),
    }
    return Fit(result_tree(layout, trials, record, groups), layout.observer.rule)


def _posterior(layout: Layout, trials: Trials, sampled: Sampled, seed: int) -> xr.Dataset:
    run, sample = sampled.run, ("chain", "draw")
    coords: dict[str, Any] = {"subject": trials.subjects, "condition": layout.conditions}
    variables, link_values = {}, layout.to_bounds(run.latent)
    locations = sampled.posterior.locations.mean(1)
    centre = layout.to_bounds(run.group[..., : len(locations)] @ locations)
    for name in layout.free:
        by = ("condition",) * layout.varies(name)
        variables[name] = ((*sample, "subject", *by), layout.natural(link_values, name))
        variables[f"{name}_group"] = ((*sample, *by), layout.natural(centre, name))
    for name in layout.summed:
        drawn = _drawn(layout, name, sampled, link_values, seed)
        by = ("condition",) * layout.varies(name)
        variables[name] = ((*sample, "subject", *by), drawn if by else drawn[..., 0])
    terms = sampled.posterior.terms
    edges = np.cumsum([len(term.pattern) for term in terms])[:-1]
    for term, values in zip(terms, np.split(run.group, edges, axis=-1), strict=True):
        if term.dimension:
            coords[term.dimension] = list(term.labels)
            variables[term.name] = ((*sample, term.dimension), values)
        else:
            variables[term.name] = (sample, values[..., 0])
    return with_contrasts(xr.Dataset(variables, coords), terms)


def _drawn(layout: Layout, name: str, sampled: Sampled, link_values: Any, seed: int) -> Any:
    """A whole number [chain, draw, subject, condition], each from its conditional posterior.

    Where a subject lacks a condition, that is the prior.
    """
    numbers, prior = layout.parameters[name].support
    flat, rng = link_values.reshape(-1, *link_values.shape[2:]), generator("whole", seed)
    drawn = rng.choice(numbers, (*flat.shape[:2], len(layout.conditions)), p=np.exp(prior))
    for i, subject in enumerate(sampled.posterior.subjects):
        for cell in subject.table.cells:
            own = cell.completed(cell.values(flat[:, i]), generator("whole", cell.name, seed))
            drawn[:, i, layout.conditions.index(cell.condition)] = own[name]
    return drawn.reshape(*link_values.shape[:3], -1)


def fit_subjects(
    layout: Layout, trials: Trials, seed: int, workers: Workers, tables: Sequence[Table] = ()
) -> MaximumLikelihood:
    record = describe_analysis(layout, trials, "mle", seed)
    cells = [table.cells for table in tables] or list(split(layout, trials).values())
    label = f"{layout.observer.name}: maximising"
    maxima = workers.map(label, maximise, cells, repeat(seed), tables or repeat(None))
    labels = np.array([layout.label(free_value) for free_value in layout.free_values])
    subjects = {
        "log_likelihood": [maximum.log_likelihood for maximum in maxima],
        "log_likelihood_se": [maximum.error for maximum in maxima],
        "n_parameters": [m.used.sum() + sum(map(len, m.whole)) for m in maxima],
        "n_trials": [sum(len(cell.rows) for cell in own) for own in cells],
        "on_bound": ["; ".join([*labels[m.on_bound], *_at_ends(layout, m)]) for m in maxima],
    }
    whole = {
        (cell.subject, cell.condition): numbers
        for own, maximum in zip(cells, maxima, strict=True)
        for cell, numbers in zip(own, maximum.whole, strict=True)
    }
    table = to_table(layout, trials, [m.link_values for m in maxima], whole).drop(columns="model")
    estimates = table.astype({"subject": object, "condition": object})
    order = {"subject": trials.subjects, "condition": layout.conditions}
    p_present = in_order(
        [c for own in cells for c in own], [p for m in maxima for p in m.p_present]
    )
    groups = {
        "estimates": estimates.set_index(list(order)).to_xarray().reindex(order),
        "subjects": xr.Dataset(
            {name: ("subject", values) for name, values in subjects.items()},
            {"subject": trials.subjects},
        ),
        "predictions": by_trial({"p_present": p_present}),
    }
    return MaximumLikelihood(result_tree(layout, trials, record, groups), layout.observer.rule)


def _at_ends(layout: Layout, maximum: Maximum) -> set[str]:
    """The whole numbers that lie on a bound in any condition."""
    pairs = [pair for numbers in maximum.whole for pair in numbers.items()]
    return {name for name, value in pairs if value in layout.parameters[name].bounds}

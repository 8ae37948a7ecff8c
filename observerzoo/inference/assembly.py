"""Run one analysis, and lay its numbers out as a DataTree."""

import hashlib
import json
from collections.abc import Sequence
from importlib.metadata import version
from itertools import repeat
from typing import Any

import numpy as np
import xarray as xr

from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.inference.evidence import correction, subject_evidence, table_evidence
from observerzoo.inference.loo import LOO_DRAWS, pointwise
from observerzoo.inference.maximum import Maximum, maximise
from observerzoo.inference.prediction import in_order
from observerzoo.inference.results import FORMAT, Fit, MaximumLikelihood
from observerzoo.inference.sampling import Sampled, sample_posterior, spaced
from observerzoo.inference.workers import Workers
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.draws import generator
from observerzoo.likelihood.program import rule_hash
from observerzoo.likelihood.table import Table
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import Layout
from observerzoo.models.parameter_table import to_table
from observerzoo.models.records import is_built_in, to_record
from observerzoo.models.zoo import DISSERTATION

_STATISTICS = {"depth": "tree_depth", "mean_tree_accept": "acceptance_rate", "logp": "lp"}


def describe_analysis(layout: Layout, trials: Trials, method: str, seed: int) -> dict[str, Any]:
    """A result's record, as far as it is known beforehand. `analysis` hashes what decides it."""
    observer = layout.observer
    layout.require_fit_to(trials)
    if not layout.slots:
        kind = "continuous " * bool(layout.summed)
        raise InputError(f"{observer.name} has no free {kind}parameter in this design.")
    terms = group_terms(layout, trials)
    record = {
        "method": method,
        "observer": to_record(observer),
        "rule_hash": None if is_built_in(observer.rule) else rule_hash(observer.rule),
        "priors": {term.name: str(term.prior) for term in terms},
        "data": trials.fingerprint,
        "seed": seed,
    }
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    digest.update(np.concatenate([t.pattern.ravel() for t in terms]).round(9).tobytes())
    twins = [
        name
        for name, other in DISSERTATION.items()
        if name != observer.name and Layout.of(other, trials).structure == layout.structure
    ]
    packages = ("observerzoo", "pymc", "nutpie", "arviz", "numba", "numpy", "scipy")
    return record | {
        "format": FORMAT,
        "rule_answers": observer.rule.answers(),
        "analysis": digest.hexdigest(),
        "versions": {package: version(package) for package in packages},
        "notes": [f"This design cannot tell {observer.name} from {', '.join(twins)}."] * bool(twins)
        + _confounds(layout, trials),
    }


def _confounds(layout: Layout, trials: Trials) -> list[str]:
    both = {"mean_precision", "noise_correlation"} <= set(layout.free)
    equal = layout.observer.precision == "equal"
    if trials.task.name == "mean_orientation" and both and equal and not np.ptp(trials.set_size):
        return [
            "With one set size N, these data tell only (1 + (N − 1) noise_correlation) / "
            "mean_precision. Vary the set size, or fix noise_correlation."
        ]
    return []


def fit_hierarchy(
    layout: Layout, trials: Trials, seed: int, workers: Workers, tables: Sequence[Table] = ()
) -> Fit:
    """`tables` are each subject's, where the caller has begun them."""
    record, name = describe_analysis(layout, trials, "nuts", seed), layout.observer.name
    sampled = sample_posterior(layout, trials, seed, workers, tables)
    run, tables = sampled.run, [subject.table for subject in sampled.posterior.subjects]
    cells = [cell for table in tables for cell in table.cells]
    kept = spaced(run, LOO_DRAWS)
    linked = layout.confine(run.flat("latent")[kept]).swapaxes(0, 1)
    parts = workers.map(f"{name}: LOO", pointwise, tables, linked, sampled.checks)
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
        "table_error": ("subject", [check.error for check in sampled.checks]),
        "log_evidence": ("subject", [estimate.value for estimate, _ in alone]),
        "log_evidence_se": ("subject", [estimate.error for estimate, _ in alone]),
        "contraction": (("subject", "value"), [contraction for _, contraction in alone]),
    }
    labels = {"subject": trials.subjects, "value": [layout.label(slot) for slot in layout.slots]}
    groups = {
        "posterior": _posterior(layout, trials, sampled, seed).assign_coords(index),
        "sample_stats": xr.Dataset(statistics, index),
        "log_likelihood": xr.Dataset({"response": (tuple(thinned), log_likelihood)}, thinned),
        "loo": _by_trial({"elpd": joined("elpd"), "pareto_k": joined("pareto_k")}),
        "subjects": xr.Dataset(subjects, labels),
    }
    record |= {
        "diagnostics": sampled.diagnostics,
        "log_evidence": evidence.value,
        "log_evidence_se": evidence.error,
        "elpd_loo_mcse": float(np.linalg.norm([part.error for part in parts])),
    }
    return Fit(_tree(layout, trials, record, groups), layout.observer.rule)


def _posterior(layout: Layout, trials: Trials, sampled: Sampled, seed: int) -> xr.Dataset:
    run, sample = sampled.run, ("chain", "draw")
    coords: dict[str, Any] = {"subject": trials.subjects, "condition": layout.conditions}
    variables, linked = {}, layout.confine(run.latent)
    locations = sampled.posterior.locations.mean(1)
    centre = layout.confine(run.group[..., : len(locations)] @ locations)
    for name in layout.free:
        by = ("condition",) * layout.varies(name)
        variables[name] = ((*sample, "subject", *by), layout.natural(linked, name))
        variables[f"{name}_group"] = ((*sample, *by), layout.natural(centre, name))
    for name in layout.summed:
        drawn = _drawn(layout, name, sampled, linked, seed)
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
    return xr.Dataset(variables, coords)


def _drawn(layout: Layout, name: str, sampled: Sampled, linked: Any, seed: int) -> Any:
    """A whole number [chain, draw, subject, condition], each from its conditional posterior.

    Where a subject lacks a condition, that is the prior.
    """
    numbers, prior = layout.parameters[name].support
    flat, rng = linked.reshape(-1, *linked.shape[2:]), generator("whole", seed)
    drawn = rng.choice(numbers, (*flat.shape[:2], len(layout.conditions)), p=np.exp(prior))
    for i, subject in enumerate(sampled.posterior.subjects):
        for cell in subject.table.cells:
            own = cell.completed(cell.values(flat[:, i]), generator("whole", cell.name, seed))
            drawn[:, i, layout.conditions.index(cell.condition)] = own[name]
    return drawn.reshape(*linked.shape[:3], -1)


def fit_subjects(
    layout: Layout, trials: Trials, seed: int, workers: Workers, tables: Sequence[Table] = ()
) -> MaximumLikelihood:
    record = describe_analysis(layout, trials, "mle", seed)
    cells = [table.cells for table in tables] or list(split(layout, trials).values())
    label = f"{layout.observer.name}: maximising"
    maxima = workers.map(label, maximise, cells, repeat(seed), tables or repeat(None))
    labels = np.array([layout.label(slot) for slot in layout.slots])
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
    table = to_table(layout, trials, [m.linked for m in maxima], whole).drop(columns="model")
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
        "predictions": _by_trial({"p_present": p_present}),
    }
    return MaximumLikelihood(_tree(layout, trials, record, groups), layout.observer.rule)


def _at_ends(layout: Layout, maximum: Maximum) -> set[str]:
    """The whole numbers that lie on a bound in any condition."""
    pairs = [pair for numbers in maximum.whole for pair in numbers.items()]
    return {name for name, value in pairs if value in layout.parameters[name].bounds}


def _by_trial(columns: dict[str, Any]) -> xr.Dataset:
    trial = np.arange(len(next(iter(columns.values()))))
    return xr.Dataset(
        {name: ("trial", values) for name, values in columns.items()}, {"trial": trial}
    )


def _tree(
    layout: Layout, trials: Trials, record: dict[str, Any], groups: dict[str, xr.Dataset]
) -> xr.DataTree:
    effects = [column for columns in layout.observer.effects.values() for column in columns]
    table = trials.table[list(dict.fromkeys([*trials.known_columns, *effects]))]
    columns = {
        name: column.to_numpy() if column.dtype.kind in "fiub" else column.to_numpy(str)
        for name, column in table.items()
    }
    groups = groups | {
        "/": xr.Dataset(attrs={"observerzoo": json.dumps(record)}),
        "observed_data": _by_trial({"response": columns.pop("response")}),
        "constant_data": _by_trial(columns),
    }
    return xr.DataTree.from_dict(groups)

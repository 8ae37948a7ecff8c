"""One simulated study: its responses, its first tables, and what a fit makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.data.trials import Trials
from observerzoo.inference.assembly import fit_subjects
from observerzoo.inference.evidence import correction, table_evidence
from observerzoo.inference.loo import LOO_DRAWS, pointwise
from observerzoo.inference.sampling import Sampled, sample_posterior, spaced
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import split
from observerzoo.compiler.sobol import generator
from observerzoo.likelihood.placement import whole_grid
from observerzoo.likelihood.prediction import respond
from observerzoo.likelihood.table import Table, coarse_patches
from observerzoo.models.layout import Layout
from observerzoo.parallel.workers import Serial, Workers
from observerzoo.results import limits
from observerzoo.studies.recovery_bands import RANK_DRAWS
from observerzoo.studies.recovery_truths import Truth, draw_truth

type Array = NDArray[np.float64]

INTERVAL = 0.9
_BATCH_BYTES, _MOST_IN_BATCH = 1e9, 128
_RANK_SIMULATIONS = 1024
_DIAGNOSTICS = ("r_hat", "ess_bulk", "divergences", "surrogate_error")


@dataclass(frozen=True, eq=False)
class Study:
    """`model` made the responses; `seed` is for fitting them."""

    model: str
    index: int
    seed: int
    truth: Truth
    trials: Trials


def simulate_study(
    layout: Layout, stimuli: Trials, source: str | Array, index: int, seed: int
) -> Study:
    """Responses by direct simulation, which no table has any part in."""
    name = layout.observer.name
    rng = generator("study", name, len(stimuli.subjects), len(stimuli), index, seed)
    truth, subjects = draw_truth(layout, stimuli, source, rng), split(layout, stimuli).values()
    values = [
        c.values(own) for cs, own in zip(subjects, truth.link_values, strict=True) for c in cs
    ]
    response = respond([cell for cells in subjects for cell in cells], values, rng)
    trials = Trials(stimuli.table.assign(response=response))
    return Study(name, index, int(rng.integers(1 << 62)), truth, trials)


def batch_size(layout: Layout, stimuli: Trials) -> int:
    """How many studies' coarse tables fit in memory together."""
    cells = [cell for own in split(layout, stimuli).values() for cell in own]
    size = sum(8 * np.prod(np.add(whole_grid(cell).shape, 2.0)) for cell in cells)
    return int(np.clip(_BATCH_BYTES // size, 1, _MOST_IN_BATCH))


def coarse_tables(
    layout: Layout, studies: Sequence[Study], seed: int, workers: Workers
) -> list[list[Table]]:
    """As [study][subject], from one pass of the simulator over the stimuli that they share."""
    subjects = [list(split(layout, study.trials).values()) for study in studies]
    alike = list(zip(*([cell for own in study for cell in own] for study in subjects), strict=True))
    responses = [np.array([cell.present for cell in cells]) for cells in alike]
    label = f"{layout.observer.name}: tabulating"
    firsts = [cells[0] for cells in alike]
    made = workers.map(label, coarse_patches, firsts, responses, repeat(seed))
    patches = {cells[0].name: own for cells, own in zip(alike, made, strict=True)}
    return [
        [Table(own, study.seed, tuple((patches[c.name][i],) for c in own)) for own in subjects[i]]
        for i, study in enumerate(studies)
    ]


def analyse(
    study: Study, tables: Sequence[Table], kind: str, methods: Sequence[str], quick: bool
) -> dict[str, Any]:
    """One model's fit to one study, reduced to the few numbers that a recovery keeps."""
    layout, workers = tables[0].cells[0].layout, Serial()
    own = layout.observer.name == study.model
    scores: dict[str, Any] = {"trusted": True}
    estimates, ranks = [], {}
    if "nuts" in methods:
        sampled = sample_posterior(layout, study.trials, study.seed, workers, tables, quick)
        tables = [subject.table for subject in sampled.posterior.subjects]
        scores["trusted"] = not limits.problems(sampled.diagnostics)
        scores |= {name: sampled.diagnostics[name] for name in _DIAGNOSTICS}
        if kind == "models":
            scores |= _bayesian_scores(layout, sampled, study.seed)
        if kind == "calibration":
            ranks = _ranks(layout, sampled, study)
        if own:
            draws = _natural(layout, layout.to_bounds(sampled.run.flat("latent")))
            ends = np.quantile(draws, [0.5, (1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
            estimates += _rows(layout, study, "nuts", ends)
    if "mle" in methods:
        result = fit_subjects(layout, study.trials, study.seed, workers, tables)
        scores |= result.table[["log_likelihood", "aic", "bic"]].sum().to_dict()
        if own:
            points = np.column_stack(list(map(result.estimates, layout.free_values)))
            estimates += _rows(layout, study, "mle", points[None])
    return {"scores": scores, "estimates": estimates, "ranks": ranks}


def _bayesian_scores(layout: Layout, sampled: Sampled, seed: int) -> dict[str, float]:
    posterior, run = sampled.posterior, sampled.run
    link_values = layout.to_bounds(run.flat("latent")[spaced(run, LOO_DRAWS)]).swapaxes(0, 1)
    parts = map(pointwise, [s.table for s in posterior.subjects], link_values, sampled.checks)
    evidence = table_evidence(posterior, run, seed) + correction(sampled.checks)
    return {
        "elpd_loo": float(sum(cell.sum() for part in parts for cell in part.elpd)),
        "log_evidence": evidence.value,
        "log_evidence_se": evidence.error,
    }


def _natural(layout: Layout, link_values: Array) -> Array:
    columns = [
        free_value.parameter.from_link(link_values[..., i])
        for i, free_value in enumerate(layout.free_values)
    ]
    return np.stack(columns, axis=-1)


def _rows(layout: Layout, study: Study, method: str, found: Array) -> list[dict[str, Any]]:
    """`found` is [the estimate and any interval's ends, subject, value], in natural units."""
    truth = _natural(layout, study.truth.link_values)
    return [
        {"method": method, "subject": subject, "parameter": layout.label(free_value)}
        | {"link": free_value.parameter.link, "truth": truth[i, j]}
        | dict(zip(("estimate", "low", "high"), found[:, i, j], strict=False))
        for i, subject in enumerate(study.trials.subjects)
        for j, free_value in enumerate(layout.free_values)
    ]


def _ranks(layout: Layout, sampled: Sampled, study: Study) -> dict[str, int]:
    """How many of RANK_DRAWS thinned draws lie below each true value.

    The subjects of a study are not independent, so each study ranks one of them, in turn.
    """
    run, truth, posterior = sampled.run, study.truth, sampled.posterior
    assert truth.latent is not None
    kept, chosen = spaced(run, RANK_DRAWS), study.index % len(truth.link_values)
    latent = np.concatenate([truth.latent[None], run.flat("latent")[kept]])
    pairs = zip(posterior.subjects, layout.to_bounds(latent).swapaxes(0, 1), strict=True)
    log_likelihood = sum(_log_likelihood(subject.table, own) for subject, own in pairs)
    group = np.vstack([truth.group, run.flat("group")[kept]])  # type: ignore[list-item]
    values = np.column_stack([log_likelihood, latent[:, chosen], group])
    names = ["log_likelihood", *map(layout.label, layout.free_values)]
    for term in posterior.terms:
        names += [f"{term.name}[{label}]" for label in term.labels] or [term.name]
    return dict(zip(names, (values[1:] < values[0]).sum(0).tolist(), strict=True))


def _log_likelihood(table: Table, link_values: Array) -> Any:
    """By direct simulation, with the same draws at every point. A closed form needs none."""
    if table.cells[0].exact:
        return table.log_likelihood(link_values)[0]
    return direct.compare(table.cells, link_values, ("ranks", table.seed), _RANK_SIMULATIONS)

"""From trials to a converged posterior on a table that has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.data.trials import Trials
from observerzoo.inference.checking import POINTS, Check, check_table
from observerzoo.inference.limits import MAX_TABLE_ERROR
from observerzoo.inference.locating import Located, focus, survey
from observerzoo.inference.mixture import Mixture
from observerzoo.inference.nuts import Effort, Run, sample
from observerzoo.inference.posterior import Posterior
from observerzoo.inference.workers import Workers
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.placement import FINE
from observerzoo.likelihood.table import Table
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import Layout

type Array = NDArray[np.float64]

EFFORTS = (
    Effort(),
    Effort(tune=500, draws=1000, target_accept=0.97),
    Effort(tune=800, draws=2000, target_accept=0.99),
    Effort(tune=1000, draws=4000, target_accept=0.995),
)
MOST_REFINEMENTS = 3
_MOST_GROWTHS = 4
PILOT = Effort(chains=2, tune=120, draws=100, target_accept=0.8)
_UNCOVERED = 0.01


@dataclass(frozen=True, eq=False)
class Sampled:
    """`alone` is each subject under the single-subject prior; `checked` indexes the flat draws."""

    posterior: Posterior
    run: Run
    alone: Sequence[Located]
    checks: Sequence[Check]
    checked: NDArray[np.intp]
    diagnostics: dict[str, Any]


def locate(
    layout: Layout, trials: Trials, seed: int, workers: Workers, tables: Sequence[Table] = ()
) -> tuple[Posterior, list[Located]]:
    """A posterior whose tables are fine where it lies, and each subject's own posterior."""
    name, terms = layout.observer.name, group_terms(layout, trials)
    cells = [table.cells for table in tables] or split(layout, trials).values()
    alone = workers.map(f"{name}: searching", survey, cells, repeat(seed), tables or repeat(None))
    rough = Posterior(terms, alone)
    pilot = sample(rough, PILOT, ("pilot", seed), workers, f"{name}: finding the group")
    priors = rough.predictive(pilot.flat("group"))
    subjects = workers.map(f"{name}: tabulating", focus, alone, priors)
    return Posterior(terms, subjects).framed(pilot.flat("positions")), alone


def converge(
    posterior: Posterior, stream: Any, workers: Workers, name: str
) -> tuple[Posterior, Run, dict[str, Any]]:
    """Sample until the tables hold the draws and the chains agree, or the limits are reached."""
    layout, level, growths = posterior.subjects[0].table.cells[0].layout, 0, 0
    for attempt in count():
        run = sample(posterior, EFFORTS[level], (stream, attempt), workers, f"{name}: sampling")
        diagnostics = run.diagnostics() | {"effort": level}
        latent = run.flat("latent")[:: run.log_density.size // 2000].swapaxes(0, 1)
        outside = max(
            subject.table.uncovered(layout.confine(own), FINE).mean(1).max()
            for subject, own in zip(posterior.subjects, latent, strict=True)
        )
        if outside > 2 * _UNCOVERED and growths < _MOST_GROWTHS:
            growths += 1
        elif not diagnostics["converged"] and level + 1 < len(EFFORTS):
            level += 1
        else:
            break
        priors = posterior.predictive(run.flat("group"))
        subjects = workers.map(f"{name}: adapting", _adapt, posterior.subjects, priors, latent)
        posterior = replace(posterior, subjects=subjects).framed(run.flat("positions"))
    return posterior, run, diagnostics


def _adapt(subject: Located, prior: Mixture, latent: Array) -> Located:
    """Grow the table to hold the draws, and describe the modes by them."""
    linked = subject.table.cells[0].layout.confine(latent)
    table = subject.table.cover(linked, FINE, _UNCOVERED).mend(linked, FINE)
    return replace(subject, table=table, prior=prior, modes=Mixture.fit(latent))


def sample_posterior(
    layout: Layout, trials: Trials, seed: int, workers: Workers, tables: Sequence[Table] = ()
) -> Sampled:
    return settle(*locate(layout, trials, seed, workers, tables), seed, workers)


def settle(posterior: Posterior, alone: Sequence[Located], seed: Any, workers: Workers) -> Sampled:
    """Sample, check the tables, and refine them and sample again while they are too rough."""
    layout = posterior.subjects[0].table.cells[0].layout
    name = layout.observer.name
    for refinements in range(MOST_REFINEMENTS + 1):
        posterior, run, diagnostics = converge(posterior, (seed, refinements), workers, name)
        linked = layout.confine(run.flat("latent")).swapaxes(0, 1)
        checked = spaced(run, POINTS)
        checks = workers.map(
            f"{name}: checking the table",
            check_table,
            [subject.table for subject in posterior.subjects],
            linked[:, checked],
            repeat(("check", seed, refinements)),
        )
        worst = max(check.error for check in checks)
        if worst <= MAX_TABLE_ERROR or refinements == MOST_REFINEMENTS:
            break
        subjects = workers.map(f"{name}: refining", _refine, posterior.subjects, checks, linked)
        posterior = replace(posterior, subjects=subjects)
    diagnostics |= {"table_error": worst, "refinements": refinements}
    return Sampled(posterior, run, alone, checks, checked, diagnostics)


def spaced(run: Run, count: int) -> NDArray[np.intp]:
    """Indices of that many flat draws, evenly spaced, with equally many from each chain."""
    return np.arange(count) * run.log_density.size // count


def _refine(subject: Located, check: Check, linked: Array) -> Located:
    """Refine the cells that matter. A near miss is refined too, lest it fail the next check."""
    if check.error < 0.8 * MAX_TABLE_ERROR:
        return subject
    table, variances = subject.table, check.cell_variances
    for index in np.flatnonzero(variances >= variances.mean() / 2).tolist():
        # A small error is mostly noise, which the next level's draws reduce; a large one is not.
        zoom = float(np.clip((0.03 / variances[index]) ** 0.2, 0.45, 0.85))
        level = table.patches[index][-1].level + 1
        table = table.patched(index, linked, level, np.ones(len(linked), bool), 0.002, zoom)
    return replace(subject, table=table)

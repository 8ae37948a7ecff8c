"""From trials to a converged posterior on a table that has been checked."""

from collections.abc import Callable, Sequence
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
    """`alone` is each subject under the single-subject prior."""

    posterior: Posterior
    run: Run
    alone: Sequence[Located]
    checks: Sequence[Check]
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
    posterior: Posterior,
    stream: Any,
    workers: Workers,
    name: str,
    improve: Callable[[Posterior, Run], Posterior | None] = lambda posterior, run: None,
) -> tuple[Posterior, Run, dict[str, Any]]:
    """Sample until the tables hold the draws and the chains agree, or the limits are reached.

    `improve` sees each run whose chains agree, and may give a better posterior to sample instead.
    """
    layout, level, growths = posterior.subjects[0].table.cells[0].layout, 0, 0
    effort = EFFORTS[0]
    for attempt in count():
        run = sample(posterior, effort, (stream, attempt), workers, f"{name}: sampling")
        diagnostics, last = run.diagnostics() | {"effort": level}, level == len(EFFORTS) - 1
        latent = run.flat("latent")[:: max(run.log_density.size // 2000, 1)].swapaxes(0, 1)
        outside = max(
            subject.table.uncovered(layout.confine(own), FINE).mean(1).max()
            for subject, own in zip(posterior.subjects, latent, strict=True)
        )
        growing = bool(outside > 2 * _UNCOVERED) and growths < _MOST_GROWTHS
        growths += growing
        better = improve(posterior, run) if not growing and (diagnostics["mixed"] or last) else None
        if not (growing or better) and (diagnostics["converged"] or last):
            break
        if not (growing or diagnostics["converged"] or last):
            level += 1
            # Divergences alone call for smaller steps, and not for more draws.
            draws = effort.draws if diagnostics["mixed"] else EFFORTS[level].draws
            effort = replace(EFFORTS[level], draws=draws)
        priors, subjects = posterior.predictive(run.flat("group")), (better or posterior).subjects
        tables = [subject.table for subject in subjects]
        if growing:
            tables = workers.map(
                f"{name}: growing the table", _grow, tables, layout.confine(latent)
            )
        modes = workers.map(f"{name}: adapting", Mixture.fit, latent)
        subjects = list(map(Located, tables, priors, modes))
        posterior = replace(posterior, subjects=subjects).framed(run.flat("positions"))
    return posterior, run, diagnostics


def _grow(table: Table, linked: Array) -> Table:
    return table.cover(linked, FINE, _UNCOVERED).mend(linked, FINE)


def sample_posterior(
    layout: Layout, trials: Trials, seed: int, workers: Workers, tables: Sequence[Table] = ()
) -> Sampled:
    return settle(*locate(layout, trials, seed, workers, tables), seed, workers)


def settle(posterior: Posterior, alone: Sequence[Located], seed: Any, workers: Workers) -> Sampled:
    """Sample, check the tables, and refine them and sample again while they are too rough."""
    layout = posterior.subjects[0].table.cells[0].layout
    name = layout.observer.name
    checks: dict[Any, Check] = {}
    refinements = 0

    def refine(posterior: Posterior, run: Run) -> Posterior | None:
        nonlocal refinements
        linked = layout.confine(run.flat("latent")).swapaxes(0, 1)
        tables = [subject.table for subject in posterior.subjects]
        # A table that has not changed keeps its check, as its posterior is all but the same.
        fresh = [i for i, table in enumerate(tables) if _version(table) not in checks]
        label, stream = f"{name}: checking the table", repeat(("check", seed, refinements))
        points, unchecked = linked[fresh][:, spaced(run, POINTS)], [tables[i] for i in fresh]
        made = workers.map(label, check_table, unchecked, points, stream)
        checks.update(zip(map(_version, unchecked), made, strict=True))
        own = [checks[_version(table)] for table in tables]
        if max(check.error for check in own) <= MAX_TABLE_ERROR or refinements == MOST_REFINEMENTS:
            return None
        refinements += 1
        subjects = list(posterior.subjects)
        rough = [i for i, check in enumerate(own) if check.error > MAX_TABLE_ERROR]
        arguments = [[column[i] for i in rough] for column in (subjects, own, linked)]
        for i, refined in zip(
            rough, workers.map(f"{name}: refining", _refine, *arguments), strict=True
        ):
            subjects[i] = refined
        return replace(posterior, subjects=subjects)

    posterior, run, diagnostics = converge(posterior, seed, workers, name, refine)
    final = [checks[_version(subject.table)] for subject in posterior.subjects]
    diagnostics |= {"table_error": max(check.error for check in final), "refinements": refinements}
    return Sampled(posterior, run, alone, final, diagnostics)


def _version(table: Table) -> tuple[str, int]:
    """Tables only gain patches, and lose their identity on the way to a worker."""
    return table.cells[0].subject, sum(map(len, table.patches))


def spaced(run: Run, count: int) -> NDArray[np.intp]:
    """Indices of that many flat draws, evenly spaced, with equally many from each chain."""
    return np.arange(count) * run.log_density.size // count


def _refine(subject: Located, check: Check, linked: Array) -> Located:
    """Refine the cells that matter."""
    table, variances = subject.table, check.cell_variances
    for index in np.flatnonzero(variances >= variances.mean() / 2).tolist():
        # A small error is mostly noise, which the next level's draws reduce; a large one is not.
        zoom = float(np.clip((0.03 / variances[index]) ** 0.2, 0.45, 0.85))
        # Equal precision leaves kinks, which only much closer nodes cure; few axes make them cheap.
        top = table.patches[index][-1]
        zoom, level = zoom ** max(4 // max(top.grid.shares.ndim, 1), 1), top.level + 1
        table = table.patched(index, linked, level, np.ones(len(linked), bool), 0.002, zoom)
    return replace(subject, table=table)

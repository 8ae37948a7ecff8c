"""From trials to a converged posterior on a table that has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.data.trials import Trials
from observerzoo.inference.checking import POINTS, Check, check_table
from observerzoo.inference.locating import Located, focus, survey
from observerzoo.inference.mixture import Mixture
from observerzoo.inference.nuts import Effort, Run, sample
from observerzoo.inference.posterior import Posterior
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.placement import FINE
from observerzoo.likelihood.table import Table
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import Layout
from observerzoo.parallel.workers import Workers
from observerzoo.results.limits import MAX_SURROGATE_ERROR

type Array = NDArray[np.float64]

FIRST = Effort()
PILOT = Effort(chains=2, tune=120, draws=100, target_accept=0.8)
MOST_DRAWS = 8000
MOST_REFINEMENTS = 3
_MOST_RUNS = 9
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


def sample_posterior(
    layout: Layout,
    trials: Trials,
    seed: int,
    workers: Workers,
    tables: Sequence[Table] = (),
    quick: bool = False,
) -> Sampled:
    """If `quick`, the first run is checked as usual, but never repeated."""
    return settle(*locate(layout, trials, seed, workers, tables), seed, workers, quick)


def settle(
    posterior: Posterior, alone: Sequence[Located], seed: Any, workers: Workers, quick: bool = False
) -> Sampled:
    """Converge, check the tables, and refine them and converge again while they are too rough."""
    layout, effort = posterior.layout, FIRST
    name, checks = layout.observer.name, dict[Any, Check]()
    for refinements in count():
        stream, runs = (seed, refinements), 1 if quick else _MOST_RUNS
        posterior, run, diagnostics = converge(posterior, stream, workers, name, effort, runs)
        link_values = layout.to_bounds(run.flat("latent")).swapaxes(0, 1)
        tables = [subject.table for subject in posterior.subjects]
        # A table that has not changed keeps its check, as its posterior is all but the same.
        fresh = [i for i, table in enumerate(tables) if _version(table) not in checks]
        unchecked, points = [tables[i] for i in fresh], link_values[fresh][:, spaced(run, POINTS)]
        label = f"{name}: checking the table"
        made = workers.map(label, check_table, unchecked, points, repeat(("check", stream)))
        checks.update(zip(map(_version, unchecked), made, strict=True))
        own = [checks[_version(table)] for table in tables]
        rough = [i for i, check in enumerate(own) if check.error > MAX_SURROGATE_ERROR]
        if quick or not rough or refinements == MOST_REFINEMENTS:
            break
        arguments = [[column[i] for i in rough] for column in (tables, own, link_values)]
        for i, table in zip(
            rough, workers.map(f"{name}: refining", _refine, *arguments), strict=True
        ):
            tables[i] = table
        posterior = _adapted(posterior, run, tables, workers)
        effort = replace(FIRST, careful=diagnostics["sampler"] == "walnuts")
    diagnostics |= {
        "surrogate_error": max(check.error for check in own),
        "refinements": refinements,
    }
    return Sampled(posterior, run, alone, own, diagnostics)


def converge(
    posterior: Posterior,
    stream: Any,
    workers: Workers,
    name: str,
    effort: Effort = FIRST,
    runs: int = _MOST_RUNS,
) -> tuple[Posterior, Run, dict[str, Any]]:
    """Sample until the tables hold the draws and the chains agree, or nothing is left to try."""
    for attempt in range(1, runs + 1):
        run = sample(posterior, effort, (stream, attempt), workers, f"{name}: sampling")
        diagnostics = run.diagnostics() | {"sampler": "walnuts" if effort.careful else "nutpie"}
        link_values = posterior.layout.to_bounds(_thinned(run))
        tables = [subject.table for subject in posterior.subjects]
        pairs = zip(tables, link_values, strict=True)
        held = (
            max(table.uncovered(own, FINE).mean(1).max() for table, own in pairs) <= 2 * _UNCOVERED
        )
        harder = _harder(effort, diagnostics, bool(held))
        if attempt == runs or (held and harder == effort):
            break
        if not held:
            tables = workers.map(f"{name}: growing the table", _grow, tables, link_values)
        posterior, effort = _adapted(posterior, run, tables, workers), harder
    return posterior, run, diagnostics


def _harder(effort: Effort, diagnostics: dict[str, Any], held: bool) -> Effort:
    """What to try next. Chains that left the fine tables may mix once those have grown."""
    if diagnostics["divergences"] and not effort.careful:
        return replace(FIRST, careful=True)
    if held and not diagnostics["mixed"] and effort.draws < MOST_DRAWS:
        return replace(effort, tune=effort.tune + 200, draws=2 * effort.draws)
    return effort


def _adapted(
    posterior: Posterior, run: Run, tables: Sequence[Table], workers: Workers
) -> Posterior:
    """On these tables, and in coordinates that suit this run's draws."""
    modes = workers.map(f"{posterior.layout.observer.name}: adapting", Mixture.fit, _thinned(run))
    subjects = list(map(Located, tables, posterior.predictive(run.flat("group")), modes))
    return replace(posterior, subjects=subjects).framed(run.flat("positions"))


def _thinned(run: Run) -> Array:
    """Latent values, as [subject, draw, value]."""
    return run.flat("latent")[:: max(run.log_density.size // 2000, 1)].swapaxes(0, 1)


def _grow(table: Table, link_values: Array) -> Table:
    return table.cover(link_values, FINE, _UNCOVERED).mend(link_values, FINE)


def _version(table: Table) -> tuple[str, int]:
    """Tables only gain patches, and lose their identity on the way to a worker."""
    return table.cells[0].subject, sum(map(len, table.patches))


def spaced(run: Run, count: int) -> NDArray[np.intp]:
    """Indices of that many flat draws, evenly spaced, with equally many from each chain."""
    return np.arange(count) * run.log_density.size // count


def _refine(table: Table, check: Check, link_values: Array) -> Table:
    """Refine the cells that matter."""
    variances = check.cell_variances
    for index in np.flatnonzero(variances >= variances.mean() / 2).tolist():
        # A small error is mostly noise, which the next level halves; a large one is not.
        zoom = float(np.clip((0.03 / variances[index]) ** 0.2, 0.45, 0.85))
        # Equal precision leaves kinks, which only much closer nodes cure; few axes make them cheap.
        top = table.patches[index][-1]
        zoom, level = zoom ** max(4 // max(top.grid.shares.ndim, 1), 1), top.level + 1
        table = table.patched(
            index, link_values, level, np.ones(len(link_values), bool), 0.002, zoom
        )
    return table

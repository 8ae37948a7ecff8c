"""One self-contained page for a folder of fits, with its tables as CSV."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Literal

import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure

from observerzoo.comparison.answer import answer, cautions
from observerzoo.comparison.tables import Comparison, compare
from observerzoo.comparison.text import as_html
from observerzoo.data.summary import summarise
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.files import write_csv
from observerzoo.parallel.workers import Workers
from observerzoo.reports.curves.columns import require_column
from observerzoo.reports.curves.points import with_columns
from observerzoo.reports.markup import render, write_page
from observerzoo.reports.methods import methods
from observerzoo.reports.plots import comparison as comparison_figures
from observerzoo.reports.plots import responses as curve_figures
from observerzoo.reports.sections import Gallery, Section, model_section
from observerzoo.results.fits import Result, load
from observerzoo.results.folder import saved_paths
from observerzoo.results.netcdf import opened

MAX_BYTES = 14_900_000
FORMATS = ("pdf", "svg", "png")


def report(
    folder: str | Path,
    *,
    against: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    figures: Literal["pdf", "svg", "png"] | None = None,
    title: str | None = None,
    credit: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Path:
    """Write `report.html` in a folder of fits, and its tables into `report/` and `comparison/`.

    Parameters
    ----------
    folder
        What `fit --out` or `fit_all(out=...)` wrote.
    against, by
        The columns to plot the responses along, and those whose values each get a line. Some fit
        in the folder must hold them. By default, each model's curves follow the columns it uses.
    figures
        Also save each figure in this format, in `report/figures/`.
    title, credit
        The page's heading, and the source of the data.
    cores, progress
        How many processes draw, and whether they say how far they are.

    Returns
    -------
    Path
        Of the page.

    Examples
    --------
    >>> report("results", against="contrast", by="set_size")  # doctest: +SKIP
    """
    if not isinstance(folder, str | Path) or Path(folder).is_file():
        raise InputError("A report needs the folder that `fit --out` or `fit_all(out=...)` wrote.")
    if figures not in (None, *FORMATS):
        raise InputError(f"Figures cannot be saved as {figures!r}; use {', '.join(FORMATS)}.")
    workers, comparison = Workers(cores=cores, progress=progress), compare(folder)
    comparison.save(folder)
    # Worker processes outlive a call, and keep the directory that they started in.
    home = Path(folder).resolve()
    paths: dict[str, dict[str, Path]] = {name: {} for name in comparison.ranking["model"]}
    tables_held = []
    for path in saved_paths(home, "nuts") + saved_paths(home, "mle"):
        with opened(path) as tree:
            saved = Result(tree)
            paths[saved.name][saved.record["method"]] = path
            tables_held.append(saved.trials)
    against, by = ([x] if isinstance(x, str) else list(x) for x in (against, by))
    every_column = reduce(with_columns, tables_held)
    for name in (*against, *by):
        require_column(every_column, name)
    gallery = Gallery(home / "report" / "figures", figures)
    # Matplotlib holds the GIL, so threads would not help; loky's processes need no main guard.
    pool = Parallel(min(workers.count, len(paths)), return_as="generator", batch_size=1)
    drawing = pool(
        delayed(model_section)(own, gallery, against, by, every_column if against or by else None)
        for own in paths.values()
    )
    sections = []
    for section in drawing:
        sections.append(section)
        workers.say(f"{section.name}: drawn ({len(sections)} of {len(paths)})")
    # Fits may divide the same trials into other conditions. Those of the best one are shown.
    trials = load(next(iter(next(iter(paths.values())).values()))).trials
    tables = {"responses": summarise(trials).dropna(axis=1, how="all")} | _joined(sections)
    for name, table in tables.items():
        write_csv(table, home / "report" / f"{name}.csv")
    values = {
        "title": title or f"Observer models of {home.name}",
        "credit": credit,
        "trials": trials,
        "answer": answer(comparison),
        "cautions": cautions(comparison),
        "comparison": comparison,
        "ranking": as_html(comparison, tables_only=True),
        "tables": tables,
        "images": gallery.add(_overview(trials, comparison)),
        "methods": methods(trials, [r for one in sections for r in one.fitted], comparison),
    }
    bare = render("report.html", **values, sections=[replace(s, body="") for s in sections])
    sections = list(_within(MAX_BYTES - len(bare.encode()), sections))
    return write_page(Path(folder) / "report.html", "report.html", **values, sections=sections)


def _overview(trials: Trials, comparison: Comparison) -> dict[str, Figure]:
    drawn = {"responses": curve_figures.responses(trials)}
    if len(comparison.differences):
        drawn["criteria"] = comparison_figures.criteria(comparison)
    for name in comparison_figures.subject_criteria(comparison):
        drawn[f"subject_map-{name}"] = comparison_figures.subject_map(comparison, name)
    for name in ("factors", "rejection", "group_selection"):
        if len(comparison.tables[name]):
            drawn[name] = getattr(comparison_figures, name)(comparison)
    return drawn


def _joined(sections: list[Section]) -> dict[str, pd.DataFrame]:
    """Each kind of table, for all models."""
    kinds: dict[str, dict[str, pd.DataFrame]] = {}
    for section in sections:
        for kind, table in section.tables.items():
            kinds.setdefault(kind, {})[section.name] = table
    return {
        kind: pd.concat(tables, names=["model"]).reset_index(level=0).reset_index(drop=True)
        for kind, tables in kinds.items()
    }


def _within(room: int, sections: list[Section]) -> Iterable[Section]:
    """The best models keep their figures, for as long as these fit."""
    for section in sections:
        room -= len(section.body.encode())
        yield section if room >= 0 else replace(section, body="")

"""The study of Bhardwaj (2013), from the trials to its figures and what it lacked."""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np

from observerzoo.comparison.tables import compare
from observerzoo.data import download, read_trials
from observerzoo.errors import InputError
from observerzoo.experiment.design import DISSERTATION_RHO
from observerzoo.inference.fitting import fit_all
from observerzoo.parallel.workers import Workers
from observerzoo.reports.dissertation.findings import write_chapter_4, write_findings
from observerzoo.reports.dissertation.ideal import write_ideal_observer_figures
from observerzoo.reports.page import report

SIGMA_S = 15


def reproduce(
    data: str | Path | None = None,
    *,
    out: str | Path,
    overwrite: bool = False,
    scheduler: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Path:
    """Fit the dissertation's 20 models both ways, as published, and redo its tables and figures.

    Parameters
    ----------
    data
        The experiment's file. By default it is taken from `OBSERVERZOO_DATA`, or downloaded.
    out
        The folder for the fits, `report.html`, `chapter-4/` and `summary/`. Fits that it already
        holds are kept.
    overwrite, scheduler, cores, progress
        As for `fit`.

    Returns
    -------
    Path
        Of `summary/README.md`, which sets each published number beside ours.

    Examples
    --------
    >>> reproduce(out="dissertation").read_text("utf-8")  # doctest: +SKIP
    """
    path, folder = Path(data) if data else download.fetch_dissertation_data(), Path(out)
    trials = read_trials(path, sigma_s=SIGMA_S)
    rho = trials.table.groupby("condition")["rho"].mean()[trials.conditions]
    is_alike = len(rho) == len(DISSERTATION_RHO) and np.allclose(rho, DISSERTATION_RHO, atol=0.01)
    if not is_alike or "target_present" not in trials.table:
        raise InputError(
            f"{path} is not the dissertation's experiment, which has target_present and a "
            "condition for each rho of 0, 1/3, 2/3 and 1. For other data, use fit and then report."
        )
    credit, caveat = f"Data from {download.CREDIT}", ""
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != download.SHA256:
        caveat = "The file read is not the published one, so the published numbers may not apply."
        credit = f"{caveat} The published one is from {download.CREDIT}"
    say = Workers(cores=cores, progress=progress).say
    say(credit)
    fit = partial(
        fit_all,
        trials,
        as_published=True,
        out=folder,
        overwrite=overwrite,
        scheduler=scheduler,
        cores=cores,
        progress=progress,
    )
    maxima, fits, summary = fit(method="mle"), fit(method="nuts"), folder / "summary"
    say("Drawing the dissertation's figures ...")
    goodness = write_chapter_4(maxima, folder / "chapter-4", summary)
    texts = {"credit": credit, "caveat": caveat, "ideal": write_ideal_observer_figures(summary)}
    readme = write_findings(summary, fits, maxima, compare(fits, maxima), goodness, **texts)
    # They take gigabytes, and each of the report's processes loads its own.
    del fits, maxima
    title = "Bhardwaj (2013), reproduced"
    report(folder, title=title, credit=credit, cores=cores, progress=progress)
    return readme

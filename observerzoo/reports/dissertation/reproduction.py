"""The study of Bhardwaj (2013), from the trials to its figures and what it lacked."""

import hashlib
from pathlib import Path
from typing import Any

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
    """Fit the 20 models both ways into `out`, and return the path of `summary/README.md` there.

    Without `data`, the published file is downloaded. Run again, it keeps the finished fits.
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
    options: dict[str, Any] = {"cores": cores, "progress": progress}
    fitting: dict[str, Any] = {"out": folder, "overwrite": overwrite, "scheduler": scheduler}
    fitting["as_published"] = True
    maxima = fit_all(trials, "all", method="mle", seed=0, **fitting, **options)
    fits = fit_all(trials, "all", method="nuts", seed=0, **fitting, **options)
    report(folder, title="Bhardwaj (2013), reproduced", credit=credit, **options)
    say("Drawing the dissertation's figures ...")
    summary = folder / "summary"
    goodness = write_chapter_4(maxima, folder / "chapter-4", summary)
    texts = {"credit": credit, "caveat": caveat, "ideal": write_ideal_observer_figures(summary)}
    return write_findings(summary, fits, maxima, compare(fits, maxima), goodness, **texts)

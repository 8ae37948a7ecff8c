"""The `reproduce` command."""

from pathlib import Path
from typing import Annotated

import typer

from observerzoo.cli.options import Cores, Folder, Overwrite, Scheduler


def reproduce(
    out: Folder,
    data: Annotated[
        Path | None,
        typer.Argument(help="The experiment's file; by default OBSERVERZOO_DATA, or a download."),
    ] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    cores: Cores = None,
) -> None:
    """Redo the study of Bhardwaj (2013): 20 models, its figures, LOO and Bayes factors."""
    from observerzoo.reports.dissertation import reproduction

    readme = reproduction.reproduce(
        data, out=out, overwrite=overwrite, scheduler=scheduler, cores=cores
    )
    typer.echo(f"The findings are in {readme}, and every model is shown in {out / 'report.html'}")

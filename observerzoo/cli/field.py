"""The `field` command."""

from pathlib import Path
from typing import Annotated

import typer

from observerzoo.cli.options import Cores, Folder, Overwrite, Scheduler


def field(
    data: Annotated[Path, typer.Argument(help="The folder that holds the studies' files.")],
    out: Folder,
    study: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Fit only these, such as change.")
    ] = None,
    part: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Fit only these, such as colour.")
    ] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Fit only these.")] = None,
    method: Annotated[
        str | None, typer.Option(metavar="nuts|mle", help="Fit in only this way.")
    ] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    cores: Cores = None,
) -> None:
    """Fit six published studies again, and set the results beside their stored fits."""
    from observerzoo.reports.field.reproduction import reproduce_field

    index = reproduce_field(
        data,
        out,
        studies=study or (),
        parts=part or (),
        models=model or (),
        methods=[method] if method else ["mle", "nuts"],
        overwrite=overwrite,
        scheduler=scheduler,
        cores=cores,
    )
    typer.echo(f"The findings are in {index}")

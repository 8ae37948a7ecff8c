"""The `report` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from observerzoo.cli.options import Cores


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that fit wrote.")],
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Plot the responses along this. Repeatable."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Give each value of this a line. Repeatable."),
    ] = None,
    figures: Annotated[
        Literal["pdf", "svg", "png"] | None,
        typer.Option(help="Also save every figure, in DIR/report/figures."),
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The page's heading.")] = None,
    cores: Cores = None,
) -> None:
    """Write DIR/report.html: one page, to read offline or send, with its tables as CSV."""
    from observerzoo.reports import page

    typer.echo(
        page.report(
            folder, against=against or (), by=by or (), figures=figures, title=title, cores=cores
        )
    )

"""The `compare` command."""

from pathlib import Path
from typing import Annotated

import typer


def compare(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that fit wrote.")],
) -> None:
    """Rank the fits in a folder by Bayes factors, LOO, AIC and BIC."""
    from observerzoo.inference import comparison

    result = comparison.compare(folder)
    typer.echo(repr(result))
    result.save(folder)
    typer.echo(f"Saved {folder / 'comparison.csv'}, and more in {folder / 'comparison'}", err=True)

"""The `compare` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from observerzoo.cli.options import Cores, Scheduler
from observerzoo.cli.selection import read_script
from observerzoo.errors import InputError


def _option(flag: str, text: str, **more: Any) -> Any:
    return typer.Option(flag, help=text, rich_help_panel="Refitting (slow; kept in DIR)", **more)


def compare(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that fit wrote.")],
    leave_subject_out: Annotated[
        bool, _option("--leave-subject-out", "Also score the prediction of a new subject.")
    ] = False,
    prior_sensitivity: Annotated[
        bool, _option("--prior-sensitivity", "Also try priors half and twice as wide.")
    ] = False,
    leading: Annotated[
        int, _option("--leading", "Refit this many of the best models.", metavar="N", min=1)
    ] = 3,
    script: Annotated[
        list[Path] | None,
        _option("--script", "Run this for your own observers.", metavar="FILE.py"),
    ] = None,
    scheduler: Scheduler = None,
    cores: Cores = None,
) -> None:
    """Rank the fits in a folder by Bayes factors, LOO, AIC and BIC."""
    from observerzoo.comparison import tables as comparison

    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the folder that `observerzoo fit --out` wrote.")
    own = [item for path in script or () for item in read_script(path)]
    result = comparison.compare(
        folder,
        leave_subject_out=leave_subject_out,
        prior_sensitivity=prior_sensitivity,
        leading=leading,
        rules=own,
        scheduler=scheduler,
        cores=cores,
    )
    result.save(folder)
    typer.echo(repr(result))
    typer.echo(f"Saved {folder / 'comparison.csv'}, and more in {folder / 'comparison'}", err=True)

"""Options and steps that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from observerzoo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from observerzoo.data.trials import Trials
    from observerzoo.models.observer import Observer

Data = Annotated[str, typer.Argument(help="A file, a folder, or a pattern in quotes.")]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a different earlier result.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")
]
Cores = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="How many local cores to use; all by default."),
]


def design_options(reading: dict[str, Any]) -> dict[str, Any]:
    """Without --like, the only reading options with a meaning are those that describe a design."""
    if extra := sorted(reading.keys() - {"sigma_s", "rho"}):
        raise InputError(f"--{extra[0].replace('_', '-')} is about reading: it needs --like.")
    return reading


def show(table: pd.DataFrame) -> None:
    """As plain text, which is never wrapped, cut or taken for markup."""
    from observerzoo.data.messages import printable

    labels = {name: table[name].map(printable) for name in ("subject", "condition")}
    typer.echo(
        table.assign(**labels).to_string(index=False, float_format="{:.3f}".format, na_rep="-")
    )


def read(
    data: Any, reading: dict[str, Any], models: Sequence[Observer], require_response: bool = True
) -> Trials:
    """Read trials for the models, and tell on standard error what was left out or looked wrong."""
    from observerzoo.data import read_trials

    needs = [model.needs for model in models]
    trials = read_trials(data, needs=needs, **reading, require_response=require_response)
    for note in trials.notes:
        typer.echo(note, err=True)
    return trials

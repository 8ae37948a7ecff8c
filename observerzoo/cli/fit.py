"""The `fit` command."""

from typing import Annotated, Any, Literal

import typer

from observerzoo.cli.options import Cores, Data, Folder, Overwrite, Scheduler, Seed, read
from observerzoo.cli.reading import with_reading_options


@with_reading_options
def fit(
    data: Data,
    model: Annotated[list[str], typer.Option(metavar="NAME", help="Repeatable; all is the 20.")],
    out: Folder,
    method: Annotated[
        Literal["nuts", "mle"], typer.Option(help="Hierarchical posterior, or maximum likelihood.")
    ] = "nuts",
    seed: Seed = 0,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    cores: Cores = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Fit observers to a trials table. Run again, it does only what is unfinished."""
    from observerzoo.models.zoo import observers

    chosen, trials = observers(model), read(data, reading)
    from observerzoo.inference.fitting import fit_all

    options = {"overwrite": overwrite, "scheduler": scheduler, "cores": cores}
    results = fit_all(trials, chosen, method=method, seed=seed, out=out, **options)  # type: ignore[arg-type]
    typer.echo("\n\n".join(map(repr, results.values())))
    typer.echo(f"Saved in {out}", err=True)

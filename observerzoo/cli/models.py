"""The `models` command."""

from typing import Annotated

import typer


def models(
    name: Annotated[str | None, typer.Argument(help="Print this observer with its priors.")] = None,
    sigma_s: Annotated[float, typer.Option(min=1e-9, help="Show priors for this SD.")] = 15,
) -> None:
    """List the zoo, or print one observer."""
    from observerzoo.models.describe import describe, example_layout, listing
    from observerzoo.models.zoo import ZOO, observer

    if name is None:
        typer.echo(listing(ZOO.values()))
    else:
        chosen = observer(name)
        typer.echo(describe(chosen, example_layout(chosen, sigma_s)))

"""The `models` command."""

from dataclasses import replace
from typing import Annotated

import typer

from observerzoo.cli.selection import Selection, with_selection_options
from observerzoo.errors import InputError


@with_selection_options
def models(
    name: Annotated[
        str | None, typer.Argument(help="Print this observer with its priors, or a TOML file's.")
    ] = None,
    sigma_s: Annotated[float, typer.Option(min=1e-9, help="Show priors for this SD.")] = 15,
    check: Annotated[
        bool, typer.Option("--check", help="Test the decision rules, and say what is wrong.")
    ] = False,
    *,
    selection: Selection,
) -> None:
    """List the zoo or the models that some options make, or print one observer."""
    from observerzoo.models.describe import describe, example_layout, listing
    from observerzoo.models.observer import Observer
    from observerzoo.models.zoo import ZOO

    if name:
        selection = replace(selection, model=[name, *(selection.model or ())])
    if selection == Selection():
        chosen = list(ZOO.values())
    elif selection == Selection(script=selection.script):
        own = selection.own()
        chosen = [item for item in own if isinstance(item, Observer)]
        used = [observer.rule for observer in chosen]
        chosen += [
            Observer(x.name, x) for x in own if not isinstance(x, Observer) and x not in used
        ]
    else:
        chosen = selection.observers(["all"])
    if len(chosen) == 1:
        typer.echo(describe(chosen[0], example_layout(chosen[0], sigma_s)))
    else:
        typer.echo(listing(chosen))
    if check:
        from observerzoo.likelihood.checker import check_rule

        rules = dict.fromkeys(observer.rule for observer in chosen)
        checks = [check_rule(rule, sigma_s=sigma_s) for rule in rules]
        typer.echo("\n" + "\n".join(map(repr, checks)))
        if not all(checks):
            raise InputError("A rule has the problems listed above.")

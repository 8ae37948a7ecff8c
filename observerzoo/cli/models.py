"""The `models` command."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from observerzoo.cli.options import read
from observerzoo.cli.reading import with_reading_options
from observerzoo.cli.selection import Selection, with_selection_options
from observerzoo.errors import InputError

if TYPE_CHECKING:
    from observerzoo.likelihood.checker import Check
    from observerzoo.models.observer import Observer


@with_reading_options
@with_selection_options
def models(
    name: Annotated[
        str | None, typer.Argument(help="Print this observer with its priors, or a TOML file's.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Test rules and simulators, and say what is wrong.")
    ] = False,
    like: Annotated[
        str | None, typer.Option(metavar="DATA", help="The trials to test simulators on.")
    ] = None,
    *,
    selection: Selection,
    reading: dict[str, Any],
) -> None:
    """List the zoo or the models that some options make, or print one observer."""
    from observerzoo.models.describe import describe, example_layout, listing, listing_by_family
    from observerzoo.models.observer import Observer
    from observerzoo.models.zoo import FAMILIES, ZOO

    if (sigma_s := reading.get("sigma_s", 15)) <= 0:
        raise InputError("--sigma-s must be positive.")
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
        typer.echo(listing_by_family(FAMILIES) if selection == Selection() else listing(chosen))
    if check:
        by_rule = {observer.rule: observer for observer in chosen}.values()
        checks = [_checked(observer, like, reading, sigma_s) for observer in by_rule]
        typer.echo("\n" + "\n".join(map(repr, checks)))
        if not all(checks):
            raise InputError("A model has the problems listed above.")


def _checked(
    observer: Observer, like: str | None, reading: dict[str, Any], sigma_s: float
) -> Check:
    from observerzoo.likelihood.checker import Check, check_simulator
    from observerzoo.studies.rule_checker import check_rule

    if not (like and observer.needs):
        return check_rule(observer, sigma_s=sigma_s)
    try:
        trials = read(like, reading, [observer], require_response=False)
    except InputError as error:
        return Check(observer.name, [str(error)], [], {})
    return check_simulator(observer, trials)

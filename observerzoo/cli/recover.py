"""The `recover` command."""

from typing import Annotated, Any, Literal

import typer

from observerzoo.cli.options import Cores, Folder, Overwrite, Scheduler, Seed, design_options, read
from observerzoo.cli.reading import with_reading_options
from observerzoo.cli.selection import Selection, with_selection_options
from observerzoo.errors import InputError


def _design(placeholder: str, text: str) -> Any:
    return typer.Option(metavar=placeholder, help=text, rich_help_panel="The simulated studies")


@with_reading_options
@with_selection_options
def recover(
    out: Folder,
    kind: Annotated[
        Literal["parameters", "models", "calibration"] | None,
        typer.Option(help="By default, parameters for one model and models for several."),
    ] = None,
    method: Annotated[
        Literal["nuts", "mle", "both"] | None,
        typer.Option(help="By default nuts, or both for model recovery."),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Keep each fit's first attempt, converged or not.")
    ] = False,
    studies: Annotated[int | None, _design("N", "For each model: 20, or 100 to calibrate.")] = None,
    like: Annotated[str | None, _design("DATA", "Use these stimuli.")] = None,
    subjects: Annotated[list[int] | None, _design("N", "11. Repeat to plan a study.")] = None,
    trials: Annotated[list[int] | None, _design("N", "900 a condition. Likewise.")] = None,
    set_size: Annotated[list[int] | None, _design("N", "4; repeat to mix sizes.")] = None,
    rho: Annotated[list[float] | None, _design("X", "0, 1/3, 2/3, 1; one a condition.")] = None,
    parameters: Annotated[
        str | None,
        _design("SOURCE", "True values: prior, typical, a parameters table, or a folder of fits."),
    ] = None,
    simulate_with: Annotated[
        list[str] | None, _design("NAME=X", "A fixed value that the fits do not know: lapse=0.2.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    cores: Cores = None,
    *,
    selection: Selection,
    reading: dict[str, Any],
) -> None:
    """Simulate studies, and see whether parameters and models come back. Resumes when run again."""
    chosen, stimuli = selection.observers(), None
    design: dict[str, Any] = {"set_size": set_size} if set_size else {}
    if rho:
        reading = reading | {"rho": rho[0] if len(rho) == 1 else rho}
    if like is None:
        design |= design_options(reading)
    elif rho and len(rho) > 1:
        raise InputError("With --like, the conditions are those of the data. Leave out --rho.")
    else:
        stimuli = read(like, reading, chosen, require_response=False)
    from observerzoo.studies import recovery

    result = recovery.recover(
        chosen,
        stimuli,
        kind=kind,
        studies=studies,
        subjects=subjects or None,
        trials=trials or None,
        parameters=parameters,
        method=method,
        simulate_with=dict(map(_fixed_value, simulate_with or ())),
        quick=quick,
        seed=seed,
        out=out,
        overwrite=overwrite,
        scheduler=scheduler,
        cores=cores,
        **design,
    )
    typer.echo(repr(result))
    from observerzoo.reports.recovery import write_recovery_page

    typer.echo(f"Wrote {write_recovery_page(result, out)}", err=True)


def _fixed_value(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().replace("-", "_"), float(value)
    except ValueError:
        raise InputError(f"--simulate-with {text} needs a name and a number: lapse=0.2.") from None

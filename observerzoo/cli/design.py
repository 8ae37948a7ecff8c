"""The `design` command."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from observerzoo.errors import InputError

_QUICK = {
    "subjects": 1,
    "rho": "0",
    "blocks": 1,
    "block_trials": 80,
    "practice_trials": 6,
    "demo_trials": 2,
}


def _quick_defaults(context: typer.Context, quick: bool) -> bool:
    if quick:
        context.default_map = _QUICK
    return quick


def design(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    quick: Annotated[
        bool,
        typer.Option(
            "--quick",
            callback=_quick_defaults,
            is_eager=True,
            help="Five minutes for one subject, at rho 0. Other options still apply.",
        ),
    ] = False,
    subjects: Annotated[int, typer.Option(help="The number of subjects.")] = 11,
    rho: Annotated[
        str, typer.Option(metavar="LIST", help="The distractors' correlation in each session.")
    ] = "0,1/3,2/3,1",
    sigma_s: Annotated[
        str, typer.Option(metavar="LIST", help="Their SD in degrees: one, or one for each session.")
    ] = "15",
    set_size: Annotated[
        str, typer.Option(metavar="LIST", help="Items in a display: one number, or several to mix.")
    ] = "4",
    n_targets: Annotated[int, typer.Option(help="Targets on a target-present trial.")] = 1,
    blocks: Annotated[int, typer.Option(help="Test blocks in a session.")] = 6,
    block_trials: Annotated[int, typer.Option(help="Trials in a test block.")] = 150,
    practice_trials: Annotated[int, typer.Option(help="Practice trials in a session.")] = 50,
    demo_trials: Annotated[int, typer.Option(help="Demo trials before the first session.")] = 10,
    seed: Annotated[int, typer.Option(help="The same seed gives the same schedule.")] = 0,
    images: Annotated[bool, typer.Option("--images", help="Draw every display as a PNG.")] = False,
    pixels_per_degree: Annotated[float, typer.Option(help="The scale of the images.")] = 40,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a different schedule in DIR.")
    ] = False,
) -> None:
    """Write an experiment to run in a browser or PsychoPy; by default the dissertation's."""
    from rich.console import Console
    from rich.progress import track

    from observerzoo.data import make_schedule, write_schedule
    from observerzoo.experiment.site import command_line

    schedule = make_schedule(
        subjects=subjects,
        rho=_numbers("--rho", rho),
        sigma_s=_numbers("--sigma-s", sigma_s),
        set_size=_numbers("--set-size", set_size),
        n_targets=n_targets,
        blocks=blocks,
        block_trials=block_trials,
        practice_trials=practice_trials,
        demo_trials=demo_trials,
        seed=seed,
    )
    paths = write_schedule(
        schedule,
        out,
        images=images,
        pixels_per_degree=pixels_per_degree,
        overwrite=overwrite,
        track=partial(track, description="Drawing displays", console=Console(stderr=True)),
    )
    first = schedule[schedule["subject"] == "1"]
    # Shown because a decimal comma in a list would otherwise go unnoticed.
    conditions = first[["rho", "sigma_s"]].drop_duplicates().sort_values(["sigma_s", "rho"])
    sessions = ", ".join(f"({pair[0]:.3g}, {pair[1]:g})" for pair in conditions.to_numpy())
    typer.echo(
        f"Sessions (rho, sigma_s): {sessions}.\n"
        f"Each subject has {(first['practice'] == 0).sum():,} test trials and "
        f"{first['practice'].sum():,} for practice.\n"
        f"Schedules: {paths[0]}{f' to {paths[-1].name}' if len(paths) > 1 else ''}, for PsychoPy, "
        f"and the same in {out / 'jspsych'}, for jsPsych.\n"
        f"Run it in the browser with: {command_line('experiment', out)}"
    )


def _numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(Fraction(part)) for part in text.split(",")]
    except ValueError, ArithmeticError:
        raise InputError(
            f"{flag} {text} is not a list of numbers. Put commas between them: 0.5,2/3."
        ) from None

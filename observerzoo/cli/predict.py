"""The `predict` and `simulate` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from observerzoo.cli.options import Data, Overwrite, Seed, design_options, read
from observerzoo.cli.reading import with_reading_options
from observerzoo.cli.selection import Selection, with_selection_options

if TYPE_CHECKING:
    import pandas as pd

OutFile = Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")]
_PARAMETERS = typer.Option(metavar="FILE", help="A row for each subject, condition and level.")


def _design(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Stimuli, without --like")


@with_reading_options
@with_selection_options
def predict(
    data: Data,
    parameters: Annotated[Path, _PARAMETERS],
    out: OutFile,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    *,
    selection: Selection,
    reading: dict[str, Any],
) -> None:
    """Write the trials with each response's probability, such as p_present, or its mean and SD."""
    import numpy as np

    from observerzoo.likelihood import prediction

    model = selection.observer()
    trials = read(data, reading, [model], require_response=False)
    predicted = prediction.predict(trials, model, parameters, seed=seed)
    columns = {"p_present": predicted} if isinstance(predicted, np.ndarray) else dict(predicted)
    _write(trials.table.assign(**columns), out, overwrite)


@with_reading_options
@with_selection_options
def simulate(
    out: OutFile,
    parameters: Annotated[Path | None, _PARAMETERS] = None,
    like: Annotated[str | None, typer.Option(metavar="DATA", help="Use these stimuli.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    subjects: Annotated[int | None, _design("11; for a simulator, 10.")] = None,
    trials: Annotated[int | None, _design("900 in each condition; for a simulator, 500.")] = None,
    set_size: Annotated[list[int] | None, _design("4; repeat to mix sizes.")] = None,
    n_targets: Annotated[int | None, _design("Targets on a target-present trial.")] = None,
    intensity: Annotated[list[float] | None, _design("Quanta in a flash. Repeatable.")] = None,
    low_mean: Annotated[list[float] | None, _design("The dim light's count. Repeatable.")] = None,
    high_mean: Annotated[list[float] | None, _design("The bright one's. Repeatable.")] = None,
    base_rate: Annotated[float | None, _design("The share of bright or signal trials.")] = None,
    *,
    selection: Selection,
    reading: dict[str, Any],
) -> None:
    """Write a trials table with an observer's responses; by default, the dissertation's study."""
    from observerzoo.studies import simulation

    model = selection.observer()
    asked: dict[str, Any] = {
        "subjects": subjects,
        "trials": trials,
        "set_size": set_size,
        "n_targets": n_targets,
    }
    asked |= {"intensity": intensity, "low_mean": low_mean, "high_mean": high_mean}
    asked |= {"base_rate": base_rate}
    design = {name: value for name, value in asked.items() if value is not None}
    stimuli = None if like is None else read(like, reading, [model], require_response=False)
    if like is None:
        design |= design_options(reading)
    _write(
        simulation.simulate(model, parameters, stimuli, seed=seed, **design).table, out, overwrite
    )


def _write(table: pd.DataFrame, path: Path, overwrite: bool) -> None:
    from observerzoo.files import write_csv

    write_csv(table, path, overwrite)
    typer.echo(f"Wrote {len(table):,} trials to {path}", err=True)

"""The `check` command."""

from typing import Any

import typer

from observerzoo.cli.options import Data, show
from observerzoo.cli.reading import with_reading_options

_HEADINGS = {
    "proportion_correct": "correct",
    "hit_rate": "hits",
    "false_alarm_rate": "false alarms",
}


@with_reading_options
def check(
    data: Data,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how a trials table is read, with a summary by subject and condition."""
    from observerzoo.data import read_trials, summarise

    trials = read_trials(data, **reading)
    for note in trials.notes:
        typer.echo(note, err=note.startswith("Warning"))
    typer.echo(f"{trials}\n")
    headings = _HEADINGS | {"proportion_present": f'"{trials.task.answer}"'}
    summary = summarise(trials).rename(columns=headings)
    if not trials.task.has_displays:
        summary = summary.dropna(axis=1, how="all")
    show(summary)

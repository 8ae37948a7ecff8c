"""The `check` command."""

from typing import Annotated, Any

import typer

from observerzoo.cli.reading import with_reading_options

_HEADINGS = {
    "proportion_correct": "correct",
    "hit_rate": "hits",
    "false_alarm_rate": "false alarms",
}


@with_reading_options
def check(
    data: Annotated[str, typer.Argument(help="A file, a folder, or a pattern in quotes.")],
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
    for labels in ("subject", "condition"):  # A control character would reach the terminal.
        summary[labels] = summary[labels].str.replace(r"[\x00-\x1f\x7f-\x9f]", " ", regex=True)
    # Plain text, which is never wrapped, cut or taken for markup, and is quick for many subjects.
    typer.echo(summary.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))

"""The `check` command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from observerzoo.cli.options import Data, show
from observerzoo.cli.reading import with_reading_options
from observerzoo.cli.selection import Selection

if TYPE_CHECKING:
    from observerzoo.data.responses import Responses
    from observerzoo.data.trials import Trials
    from observerzoo.models.observer import Observer

_HEADINGS = {
    "proportion_correct": "correct",
    "hit_rate": "hits",
    "false_alarm_rate": "false alarms",
}


@with_reading_options
def check(
    data: Data,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Read it for this model. Repeatable.")
    ] = None,
    script: Annotated[
        list[str] | None, typer.Option(metavar="FILE.py", help="Run this file for your own models.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how a trials table is read, with a summary by subject and condition."""
    from observerzoo.data import read_trials, summarise
    from observerzoo.data.messages import printable
    from observerzoo.data.summary import timing

    models = Selection(model=model, script=script).observers() if model or script else []
    trials = read_trials(data, needs=[one.needs for one in models], **reading)
    meetings = [_meeting(one, read_trials(trials, needs=one.needs)) for one in models]
    for note in [*trials.notes, *timing(trials)]:
        typer.echo(printable(note), err=note.startswith("Warning"))
    for line in [repr(trials), *(line for lines in meetings for line in lines), ""]:
        typer.echo(printable(line))
    headings = _HEADINGS | {"proportion_present": f'"{trials.task.answer}"'}
    summary = summarise(trials).rename(columns=headings)
    show(summary if trials.task.has_displays else summary.dropna(axis=1, how="all"))


def _meeting(model: Observer, trials: Trials) -> list[str]:
    """How the trials meet the model: each column that it reads, and what that holds."""
    from dataclasses import replace

    from observerzoo.data.messages import counted
    from observerzoo.models.layout import Layout

    layout = Layout.of(model, trials)
    layout.require_fit_to(trials)
    lines = ["", f"{model.name} has {counted(len(layout.free_values), 'free value')} a subject."]
    for task, (needs, rows) in trials.parts.items() if trials.needs is not None else ():
        own = replace(trials, table=trials.table.iloc[rows], needs=needs)
        lines += [f"  {task}: {counted(len(rows), 'trial')}"] * bool(task)
        kinds = {**needs.kinds, "response": needs.responses}
        for name in (*needs.columns, "response"):
            wanted = _wanted(kinds.get(name), by=name in needs.labels)
            lines.append(f"    {name}: {own.extent(name)} ({wanted})")
    return lines


def _wanted(kind: Responses | None, by: bool) -> str:
    from observerzoo.data.responses import Circle, Interval, Item, Labels

    match kind:
        case _ if by:
            return "parameters differ by it"
        case Labels(labels):
            return f"one of {', '.join(map(str, labels))}"
        case Item(stem):
            return f"the number of an item of {stem}"
        case Interval(low, high):
            return f"from {low:g} to {high:g}"
        case Circle(period, origin):
            return f"an angle{f' from the {origin}' if origin else ''}; a turn is {period:.4g}"
    return "as it stands"

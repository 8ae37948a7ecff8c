"""The `performance` command."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from observerzoo.cli.options import Overwrite, Seed, show
from observerzoo.cli.selection import Selection, read_script, with_selection_options
from observerzoo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_AT = typer.Option(
    metavar="NAME=VALUES",
    help="A setting of the observer or its task: rho=0.5, rho=0,1/3,1, or rho=0:1:11 for 11 even "
    "steps. Repeatable; every combination is computed.",
)
_EFFICIENCY = typer.Option(
    metavar="FIT.nc", help="Instead, each subject's efficiency against the ideal observer."
)


@with_selection_options
def performance(
    at: Annotated[list[str] | None, _AT] = None,
    efficiency: Annotated[Path | None, _EFFICIENCY] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the table and figures here.")
    ] = None,
    draws: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Simulated displays of each kind.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    *,
    selection: Selection,
) -> None:
    """An observer's proportion correct, hits and false alarms over a grid of settings."""
    options: dict[str, Any] = {"seed": seed} | ({"draws": draws} if draws else {})
    if efficiency is None:
        _over_grid(selection, at or [], options, out, overwrite)
    elif at or replace(selection, script=None) != Selection():
        raise InputError(
            "--efficiency takes its observer from the fit. Leave out --model and --at."
        )
    else:
        _of_subjects(efficiency, selection.script or [], options, out, overwrite)


def _over_grid(
    selection: Selection, at: list[str], options: dict[str, Any], out: Path | None, overwrite: bool
) -> None:
    from observerzoo.models.performance.grid import FACTS
    from observerzoo.studies import performance as computing

    # A fact of the task is no parameter, but --set is a natural way to give one.
    facts = [text for text in selection.settings or () if _name(text) in FACTS]
    others = [text for text in selection.settings or () if text not in facts]
    chosen, settings = replace(selection, settings=others).observer(), dict[str, Any]()
    for text in (*at, *facts):
        settings.setdefault(_name(text), []).extend(_values(text))
    if reserved := settings.keys() & {"model", "draws", "seed"}:
        raise InputError(f"{min(reserved)} is an option of its own: --{min(reserved)}.")
    result = computing.performance(chosen, **options, **settings)
    typer.echo(result)
    if out:
        from observerzoo.reports import performance_figures as drawing

        _write(result.table, out / "performance.csv", overwrite)
        _draw(out / "performance.png", drawing.performance_figure, result)
        if drawing.pairs_of_items(result):
            _draw(out / "boundary.png", drawing.boundary_figure, result, options["seed"])
        else:
            (out / "boundary.png").unlink(missing_ok=True)


def _of_subjects(
    path: Path, scripts: list[str], options: dict[str, Any], out: Path | None, overwrite: bool
) -> None:
    from observerzoo.inference.efficiency import efficiency
    from observerzoo.models.rule import Rule
    from observerzoo.results.fits import load, read_record

    name = read_record(path)["observer"]["rule"]["name"]
    own = [item for script in scripts for item in read_script(Path(script))]
    fit = load(path, next((x for x in own if isinstance(x, Rule) and x.name == name), None))
    table = efficiency(fit, **options)
    for problem in fit.problems:
        typer.echo(f"Warning: {problem}", err=True)
    show(table)
    if out:
        from observerzoo.reports.performance_figures import efficiency_figure

        _write(table, out / "efficiency.csv", overwrite)
        _draw(out / "efficiency.png", efficiency_figure, table)


def _name(text: str) -> str:
    return text.partition("=")[0].strip().replace("-", "_")


def _values(text: str) -> list[float]:
    import numpy as np

    from observerzoo.models.performance.grid import MAX_POINTS

    def number(part: str) -> float:
        top, _, bottom = part.partition("/")
        return float(top) / float(bottom or 1)

    values: list[float] = []
    try:
        for part in text.partition("=")[2].split(","):
            if ":" not in part:
                values.append(number(part))
                continue
            first, last, count = part.split(":")
            if not 1 < int(count) <= MAX_POINTS:
                raise ValueError
            values += np.linspace(number(first), number(last), int(count)).round(12).tolist()
    except ValueError, ZeroDivisionError:
        raise InputError(
            f"Cannot read {text}. Write NAME=0.5, NAME=0,0.5,1, or NAME=0:1:11 for 11 even steps "
            f"(2 to {MAX_POINTS:,})."
        ) from None
    return values


def _write(table: pd.DataFrame, path: Path, overwrite: bool) -> None:
    from observerzoo.files import write_csv

    write_csv(table, path, overwrite)
    typer.echo(f"Wrote {path}", err=True)


def _draw(path: Path, make: Any, *arguments: Any) -> None:
    """A grid too large to draw still has its table; an earlier table's figure does not stay."""
    from observerzoo.reports.style import save

    try:
        save(make(*arguments), path)
        typer.echo(f"Wrote {path}", err=True)
    except InputError as error:
        path.unlink(missing_ok=True)
        typer.echo(f"Warning: no {path.name}. {error}", err=True)

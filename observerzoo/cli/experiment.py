"""The `experiment` command."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def experiment(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `design` wrote.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8642,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Whoever can reach it can answer.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write a site for JATOS or any web host instead."),
    ] = None,
    distance: Annotated[
        float | None,
        typer.Option(metavar="CM", help="A known viewing distance, which is then not measured."),
    ] = None,
    jspsych: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            envvar="OBSERVERZOO_JSPSYCH",
            help="Take jsPsych from where npm or an export put it, and download nothing.",
        ),
    ] = None,
) -> None:
    """Run a design in the browser, saving every answer in DIR/responses."""
    from observerzoo.experiment.server import serve
    from observerzoo.experiment.site import Site, export_site, fit_command

    site = Site(folder, served=export is None, jspsych=jspsych, distance_cm=distance)
    if export is not None:
        export_site(site, export)
        typer.echo(
            f"Wrote {export / 'index.html'}. Give each subject an address of their own, ending in "
            "?subject=LABEL.\nIt saves to JATOS where that is present, and otherwise as a download."
        )
        return

    def ready(address: str) -> None:
        typer.echo(f"The experiment is at {address}")
        typer.echo("Ctrl-C stops the server; the same command takes it up again.", err=True)
        if browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(site, host, port, ready)
    typer.echo(f"\nTo fit the answers: {fit_command(site.schedules[0], served=True)}")

"""The `demo` command."""

from pathlib import Path

import typer

from observerzoo.cli.options import Folder, Overwrite


def demo(out: Folder = Path("observerzoo-demo"), overwrite: Overwrite = False) -> None:
    """Simulate a small study, fit two models to it, and write a page that compares them."""
    from observerzoo.reports.demo import run_demo

    typer.echo(run_demo(out, overwrite))

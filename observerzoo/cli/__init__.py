"""The command line: parses arguments, calls the API, prints. Commands import lazily."""

import codecs
import os
import sys
import warnings
from io import TextIOWrapper
from typing import Any

import typer

from observerzoo.cli.check import check
from observerzoo.cli.compare import compare
from observerzoo.cli.demo import demo
from observerzoo.cli.design import design
from observerzoo.cli.experiment import experiment
from observerzoo.cli.field import field
from observerzoo.cli.fit import fit
from observerzoo.cli.models import models
from observerzoo.cli.performance import performance
from observerzoo.cli.predict import predict, simulate
from observerzoo.cli.recover import recover
from observerzoo.cli.report import report
from observerzoo.cli.reproduce import reproduce
from observerzoo.errors import FitFailure, InputError

_SPELLINGS = {"Δ": "d", "≤": "<=", "≥": ">=", "−": "-", "′": "'", "ρ": "rho", "σ": "sigma"}

app = typer.Typer(
    help="Fit and compare Bayesian observer models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo,
    models,
    check,
    fit,
    compare,
    report,
    reproduce,
    field,
    predict,
    simulate,
    recover,
    performance,
    design,
    experiment,
):
    app.command()(command)


def main() -> None:
    warnings.formatwarning = _plain_warning
    codecs.register_error("spelled", _spelled)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="spelled")
    try:
        # On Windows, Typer would expand the pattern that DATA takes as one argument.
        app(windows_expand_args=False)
    except (InputError, FitFailure, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    except SystemExit as leaving:
        if leaving.code == 130:
            # After Ctrl-C, do not wait for the tasks that are still running.
            typer.echo("Interrupted. Run the same command again to do what is left.", err=True)
            os._exit(130)
        raise


def _spelled(error: UnicodeError) -> tuple[str, int]:
    """What a terminal's encoding lacks, in ASCII."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans(_SPELLINGS))
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _plain_warning(message: Any, *_: Any, **__: Any) -> str:
    return f"Warning: {message}\n"

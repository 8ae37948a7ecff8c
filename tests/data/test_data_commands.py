"""The `check` and `design` commands, and the options that commands share."""

import subprocess
import sys

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from observerzoo.cli.check import check
from observerzoo.cli.design import design
from observerzoo.errors import InputError


def run(*arguments):
    app = typer.Typer()
    app.command()(check)
    app.command()(design)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_check_passes_options_on_and_prints_labels_as_they_are(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("who,target_present,key,a,b\n[/red],1,j,90,95\n[/red],0,f,80,99\n")
    options = "--sigma-s 15 --rho 0 --target 90 --present j --column subject=who "
    options += "--column response=key --column stimuli=a --column stimuli=b"
    lines = run("check", path, *options.split()).stdout.splitlines()
    assert "2 trials, 1 subject, 1 condition; set size 2, rho 0, sigma_s 15" in lines
    assert lines[-1].split() == ["[/red]", "0", "2", "1.000", "1.000", "0.000", "0.500"]
    with pytest.raises(InputError, match="ROLE=NAME"):
        run("check", path, "--column", "key")


def test_design(tmp_path):
    options = "--subjects 1 --rho 1/3 --sigma-s 5,10 --blocks 1 --block-trials 8 --set-size 2,6"
    assert "16 test trials" in run("design", "--out", tmp_path, *options.split()).stdout
    assert set(pd.read_csv(tmp_path / "subject_001.csv")["sigma_s"]) == {5, 10}
    with pytest.raises(InputError, match="--rho high"):
        run("design", "--out", tmp_path, "--rho", "high")


def test_heavy_libraries_are_not_imported():
    script = """
import sys, observerzoo.cli.check, observerzoo.cli.design
assert "pandas" not in sys.modules
import observerzoo.data
assert not {"scipy.stats", "numba", "matplotlib", "pymc", "pooch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

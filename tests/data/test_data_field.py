"""Other laboratories' files load for the zoo's models, and `check` shows how."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app

FILES = {
    "mihali2020_search": ("circular_search", {"experiment": 1}, None),
    "keshvari2013_change": ("change_VP", {"feature": "colour"}, "0-180"),
    "vandenberg2014_estimation": ("estimation_VP_swap", {"experiment": 7}, None),
    "adler2018_confidence": ("confidence_bayes", {"task": "B"}, None),
    "liu2026_audiovisual": ("causal_averaging", {}, None),
    "acerbi2018_heading": ("unity_fixed", {"task": "unity"}, None),
}


@pytest.mark.skipif("OBSERVERZOO_DATA" not in os.environ, reason="OBSERVERZOO_DATA is not set")
@pytest.mark.parametrize("name", FILES)
def test_every_response_of_a_real_file_is_read(name):
    model, where, angles = FILES[name]
    path = Path(os.environ["OBSERVERZOO_DATA"], f"{name}.csv")
    table = pd.read_csv(path).rename(columns={"error": "response"})
    for column, value in where.items():
        table = table[table[column] == value]
    trials = oz.read_trials(path, needs=oz.observer(model).needs, where=where, angles=angles)
    assert trials.table["subject"].astype(int).tolist() == table["subject"].tolist()
    difference = trials.table["response"].to_numpy(float) - table["response"].to_numpy()
    np.testing.assert_allclose(np.sin(difference / 2), 0, atol=1e-9)


def test_check_shows_how_a_file_meets_a_model(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("Target,answer,non_target_1\n10,350,100\n200,210,\n")
    options = "--model estimation_VP_swap --angles degrees --column response=answer"
    shown = CliRunner().invoke(app, ["check", str(path), *options.split()]).stdout
    assert "set_size: 1 / 2" in shown
    assert "nontarget: 1.571 in 0 / 1 items" in shown
    assert "response: -0.3491 / 0.1745 (an angle from the target" in shown


def test_a_table_that_is_passed_straight_to_a_model_still_gets_warnings():
    table = pd.DataFrame({"subject": ["Ann", "ann"], "signal": 1, "response": 1})
    with pytest.warns(UserWarning, match="look alike"):
        oz.log_likelihood(table, "signal_detection", pd.DataFrame({"d_prime": [1], "criterion": 0}))

"""Conditions that have only one kind of trial."""

import pandas as pd
import pytest
from scipy.special import ndtri

import observerzoo as oz
from observerzoo.errors import InputError

COUNTS = pd.DataFrame(
    [["blank", 0, 0, 25, 75], ["faint", 30, 20, 0, 0], ["own", 40, 10, 5, 45]],
    columns=["condition", "hits", "misses", "false_alarms", "correct_rejections"],
)


def test_they_share_the_false_alarms_of_the_blank_trials(tmp_path):
    with pytest.warns(UserWarning, match="share the false alarms of 'blank'"):
        oz.fit(COUNTS, "signal_detection", method="mle", out=tmp_path, progress=False)
    found = oz.load(tmp_path / "mle/signal_detection.nc").parameters
    d_prime = [0, ndtri(0.6) - ndtri(0.25), ndtri(0.8) - ndtri(0.1)]
    assert found["d_prime"].tolist() == pytest.approx(d_prime, abs=0.01)
    assert found["threshold"].tolist() == pytest.approx(-ndtri([0.25, 0.25, 0.1]), abs=0.01)


def test_signal_strengths_pools_all_noise_trials():
    found = oz.fit(COUNTS, "signal_strengths", method="mle", progress=False).parameters
    assert found["d_prime"].tolist() == pytest.approx(ndtri([0.2, 0.6, 0.8]) - ndtri(0.2), abs=0.01)


def test_signals_without_blank_trials_are_refused():
    with pytest.raises(InputError, match=r"'faint' are all of one kind.*signal_strengths"):
        oz.fit(COUNTS[1:], "signal_detection", method="mle")

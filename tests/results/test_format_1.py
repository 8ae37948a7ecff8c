"""What release 0.2.0 saved opens whole.

It made the files in `format1` from simulated data, with the posteriors thinned to 128 draws.
`predictions.csv` and each `comparison.csv` hold its own answers.
"""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from edited import FORMAT_1 as SAVED

import observerzoo as oz
from observerzoo.reports.recovery import write_recovery_page

PREDICTIONS = pd.read_csv(SAVED / "predictions.csv")


@oz.rule(parameters=[oz.Parameter("tolerance", (-30, 30), 4, unit="deg", role="criterion")])
def nearest(x):
    """The nearest item."""
    return -np.min(np.abs(x))


@pytest.mark.parametrize("name", PREDICTIONS["file"].unique())
def test_a_result_summarises_predicts_and_is_saved_anew(name, tmp_path):
    result = oz.load(SAVED / name, nearest if "nearest" in name else None)
    assert result.name in repr(result)
    assert result.name in repr(result.observer)
    if "mle/" not in name:
        posterior = xr.load_dataset(SAVED / name, group="posterior", engine="h5netcdf")
        first = result.summary(by_subject=True).iloc[0]
        means = posterior[first["parameter"]].mean(("chain", "draw"))
        assert first["mean"] == pytest.approx(means.values.flat[0])
    expected = PREDICTIONS[PREDICTIONS["file"] == name]
    p = result.predict(result.trials)[expected["trial"]]
    np.testing.assert_allclose(p, expected["p_present"], atol=0.03)
    result.save(tmp_path / "again.nc")
    assert oz.load(tmp_path / "again.nc").trace.equals(result.trace)


@pytest.mark.parametrize("name", ["search", "closed_form"])
def test_a_folder_compares_as_it_did(name):
    then = pd.read_csv(SAVED / name / "comparison.csv")
    now = oz.compare(SAVED / name).ranking[list(then)]
    pd.testing.assert_frame_equal(now, then, check_dtype=False)


def test_an_evidence_that_hangs_on_one_draw_is_not_trusted(tmp_path):
    path = shutil.copy(SAVED / "search/EP2.nc", tmp_path)
    with h5py.File(path, "r+") as file:
        file["subjects/log_evidence_se"][0] = 0.99
    assert list(oz.load(path).evidence_trusted) == [False, True]


@pytest.mark.long
def test_a_folder_gives_a_report(tmp_path):
    for name in ("EP-nearest.nc", "mle/EP2.nc"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(SAVED / "search" / name, tmp_path / name)
    page = oz.report(tmp_path, cores=1, progress=False).read_text(encoding="utf-8")
    assert page.count("Psychometric curves") == 2
    assert (tmp_path / "mle/EP2.nc").read_bytes() == (SAVED / "search/mle/EP2.nc").read_bytes()


def test_a_recovery_opens_with_its_tables(tmp_path):
    recovery = oz.load_recovery(SAVED / "recovery")
    then = pd.read_csv(SAVED / "recovery/accuracy.csv")
    pd.testing.assert_frame_equal(recovery.accuracy[list(then)], then, atol=1e-4)
    assert "d_prime" in write_recovery_page(recovery, tmp_path).read_text(encoding="utf-8")

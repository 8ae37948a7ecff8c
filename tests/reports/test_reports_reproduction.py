import numpy as np
import pandas as pd
import pytest

import observerzoo as oz
from observerzoo.data.download import FILE_NAME
from observerzoo.models.zoo import DISSERTATION
from observerzoo.reports.dissertation import published


def test_published_differences_and_counts_on_known_scores():
    bic = pd.DataFrame(1000.0, index=["a", "b", "c"], columns=list(DISSERTATION))
    bic[[f"EP{n}" for n in range(1, 11)]] += np.array([[150], [300], [450]])
    bic["VP9"] -= [10, 20, 0]
    bic.loc["c", "VP1"] -= 3
    scores = {"bic": bic, "aic": 2 * bic}
    gaps = published.differences(scores).set_index("difference")
    assert gaps.loc["BIC, VP10 − VP9", "published":].tolist() == pytest.approx(
        [6.91, 10, 10 / 3**0.5]
    )
    assert gaps.loc["AIC, VP9 − VP10", "ours"] == -20
    goodness = pd.DataFrame({"model": ["VP6", "VP9", "VP9"], "r_squared": [0.5, 0.9, 0.95]})
    ours = published.claims(scores, goodness).set_index("quantity")["ours"]
    assert ours["best model by mean BIC"] == "VP9"
    assert ours["mean BIC, an EP model − its VP twin"] == "300 to 310"
    assert ours["subjects who reject all EP models at 200, BIC"] == "2"
    assert ours["subjects whose best model has precision by condition, BIC"] == "2"
    assert ours["R² of VP9's psychometric curves"] == "0.90 to 0.95"


def test_the_rates_of_the_real_experiment(data_folder):
    rates = published.behaviour(oz.read_trials(data_folder / FILE_NAME, sigma_s=15))
    expected = [[0.602, 0.593, 0.606, 0.727], [0.632, 0.598, 0.635, 0.748]]
    np.testing.assert_allclose(rates[["proportion_correct", "hit_rate"]].T, expected, atol=6e-4)


def test_another_experiment_is_refused_before_any_fit(study, tmp_path):
    study.table[study.table["rho"] < 1].to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(oz.InputError, match="not the dissertation's experiment"):
        oz.reproduce(tmp_path / "other.csv", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_missing_data_say_where_to_get_them(tmp_path, monkeypatch):
    monkeypatch.setenv("OBSERVERZOO_DATA", str(tmp_path))
    with pytest.raises(oz.InputError, match="Save https://"):
        oz.reproduce(out=tmp_path / "out")

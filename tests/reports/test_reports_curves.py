import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import observerzoo as oz
from observerzoo.models.records import to_record
from observerzoo.reports import figures
from observerzoo.reports.curves import psychometric_curves
from observerzoo.reports.curves.series import binned
from observerzoo.results.fits import Fit, MaximumLikelihood
from observerzoo.results.migration import FORMAT


def made_up(table, p_present):
    """A result laid out as format 1, with `p_present` [trial], or a posterior's [draw, trial]."""
    is_posterior = np.ndim(p_present) == 2
    record = {"observer": to_record(oz.observer("VP1")), "seed": 0, "format": FORMAT}
    record["method"] = "nuts" if is_posterior else "mle"
    data = table.reset_index(drop=True).rename_axis("trial").to_xarray()
    groups = {
        "/": xr.Dataset(attrs={"observerzoo": json.dumps(record)}),
        "constant_data": data.drop_vars("response"),
        "observed_data": data[["response"]],
    }
    if is_posterior:
        of_response = np.log(np.where(table["response"], p_present, 1 - p_present))[None]
        groups["log_likelihood"] = xr.Dataset(
            {"response": (("chain", "draw", "trial"), of_response)}
        )
    else:
        groups["predictions"] = xr.Dataset({"p_present": ("trial", np.asarray(p_present))})
    return (Fit if is_posterior else MaximumLikelihood)(xr.DataTree.from_dict(groups))


def repeated(stimuli, present, count=400, **columns):
    table = pd.DataFrame([stimuli] * count, columns=[f"s{i + 1}" for i in range(len(stimuli))])
    known = {"subject": "a", "condition": "0", "rho": 0.0, "sigma_s": 15.0} | columns
    return table.assign(**known, target_present=present, response=np.arange(count) % 4 // 3)


def test_rates_are_means_over_subjects_with_their_standard_errors(study):
    table = study.table[study.known_columns].sample(frac=0.7, random_state=0)
    p = np.random.default_rng(0).uniform(size=len(table))
    points = psychometric_curves(made_up(table, p)).of(None).points
    table = table.assign(
        correct=table["response"] == table["target_present"],
        expected=np.where(table["target_present"], p, 1 - p),
    )
    rates = table.groupby(["rho", "subject"])[["correct", "expected"]].mean().groupby("rho")
    accuracy = points[points["panel"] == "Accuracy"]
    assert accuracy["x"].tolist() == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=1e-3)
    np.testing.assert_allclose(accuracy["observed"], rates.mean()["correct"], rtol=1e-6)
    np.testing.assert_allclose(accuracy["error"], rates.sem()["correct"], rtol=1e-4)
    np.testing.assert_allclose(accuracy["predicted"], rates.mean()["expected"], atol=0.003)
    absent = table[table["target_present"] == 0].groupby(["rho", "subject"])["response"].mean()
    alarms = points[(points["curve"] == "correlation") & (points["series"] == "target absent")]
    np.testing.assert_allclose(alarms["observed"], absent.groupby("rho").mean(), rtol=1e-6)


def test_the_nearest_distractor_leaves_the_target_out_and_the_sd_keeps_it():
    table = pd.concat([repeated([0.0, -3, 6, 9], 1), repeated([-2.0, 5, 8, np.nan], 0)])
    table = pd.concat([table, table.assign(s1=2 * table["s1"], s2=2 * table["s2"])])
    points = psychometric_curves(made_up(table, np.full(1600, 0.5))).of("a").points
    x = points.groupby(["curve", "panel", "series"])["x"].min()
    assert x["nearest by set size"].to_dict() == {
        ("set size 3", "target absent"): 2,
        ("set size 4", "target present"): 3,
    }
    assert x["spread by set size"].tolist() == pytest.approx([(79 / 3) ** 0.5, 30**0.5])
    assert set(points.query("curve == 'set size'")["x"]) == {3, 4}
    assert "correlation" not in set(points["curve"])


@pytest.mark.parametrize("is_posterior", [False, True])
def test_bands_are_the_quantiles_of_new_data(is_posterior):
    table = repeated([1.0, 2], 0)
    if is_posterior:
        draws = stats.beta(20, 30).ppf((np.arange(200) + 0.5) / 200)
        p, counts = np.tile(draws[:, None], 400), stats.betabinom(400, 20, 30)
    else:
        p, counts = np.full(400, 0.4), stats.binom(400, 0.4)
    point = psychometric_curves(made_up(table, p)).of(None).points.iloc[-1]
    assert point["observed"] == pytest.approx(0.25)
    assert point["error"] == pytest.approx((0.25 * 0.75 / 400) ** 0.5, rel=0.01)
    assert point["predicted"] == pytest.approx(0.4, abs=3e-3)
    assert [point["low"], point["high"]] == pytest.approx(
        counts.ppf([0.025, 0.975]) / 400, abs=0.01
    )


def test_rmse_and_r_squared_by_hand():
    table = pd.concat([repeated([1.0, 2], 0, rho=rho, condition=str(rho)) for rho in (0, 0.5, 1)])
    table["response"] = np.concatenate([np.arange(400) < n for n in (100, 200, 300)]).astype(int)
    result = made_up(table, np.repeat([0.25, 0.5, 0.65], 400))
    goodness = psychometric_curves(result).goodness
    assert goodness.loc[0, "rmse"] == pytest.approx((0.1**2 / 3) ** 0.5, abs=0.002)
    assert goodness.loc[0, "r_squared"] == pytest.approx(1 - 0.1**2 / (2 * 0.25**2), abs=0.005)
    two = psychometric_curves(made_up(table.head(800), np.full(800, 0.5))).goodness
    assert two["r_squared"].isna().all()


def test_a_subject_may_lack_a_condition_and_a_display_its_distractors():
    table = pd.concat(
        [repeated([0.0], 1, condition="$a$"), repeated([4.0], 0, subject="b", condition="_b")]
    )
    curves = psychometric_curves(made_up(table, np.full(800, 0.5)))
    np.testing.assert_allclose(curves.points.query("panel != 'Accuracy'")["observed"], 0.25)
    assert set(curves.of("a").points["x_name"]) == {"$a$"}
    figure = figures.curves(curves, "a")
    figure.draw_without_rendering()
    assert figure.axes[0].get_xticklabels()[0].get_text() == r"\$a\$"
    with pytest.raises(oz.InputError, match="The fit has a, b"):
        curves.of("c")


@given(st.lists(st.integers(-40, 40).map(float) | st.just(np.nan), min_size=1, max_size=300))
def test_bins_keep_order_ties_and_the_mean(values):
    values = np.array(values)
    x = binned(oz.Trials(pd.DataFrame({"subject": ["a"] * len(values)})), values)
    assert np.array_equal(np.isnan(x), np.isnan(values))
    order = np.argsort(values)[: np.isfinite(values).sum()]
    steps = np.diff(x[order])
    assert (steps >= 0).all()
    assert (steps[np.diff(values[order]) == 0] == 0).all()
    assert x[order].sum() == pytest.approx(values[order].sum(), abs=1e-6)

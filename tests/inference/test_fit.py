"""Fitting, as a user does it."""

import json
import os
import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit, ndtr, softmax, xlogy

import observerzoo as oz


def test_a_fit_converges_recovers_the_truth_and_opens_in_arviz(study, study_folder):
    trace = az.from_netcdf(study_folder / "VP4.nc")
    assert list(trace["posterior"]["subject"]) == study.subjects
    assert trace["posterior"]["assumed_correlation"].dims[2:] == ("subject", "condition")
    fit = oz.load(study_folder / "VP4.nc")
    assert fit.trusted
    assert az.rhat(trace, var_names="mean_precision")["mean_precision"].max() <= 1.01
    summary = fit.summary().set_index(["parameter", "condition"])
    truth = {
        ("mean_precision", ""): 0.1495,
        ("precision_scale", ""): 0.74,
        ("assumed_correlation", "0"): 0.40,
        ("assumed_correlation", "1"): 0.75,
        ("prior_present", ""): 0.505,
    }
    for label, value in truth.items():
        assert abs(summary.loc[label, "mean"] - value) < 3 * summary.loc[label, "sd"]


def test_a_saved_fit_predicts_new_trials_in_a_new_process(study_folder):
    script = f"""
import observerzoo as oz
fit = oz.load({str(study_folder / "VP4.nc")!r})
new = oz.simulate("VP4", subjects=2, trials=30, seed=9)
print(fit.observer == oz.observer("VP4", as_published=True), len(fit.trials), *fit.predict(new))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    same, count, *p = result.stdout.split()
    assert (same, count) == ("True", "1800"), result.stderr
    values = {"mean_precision": 0.1495, "precision_scale": 0.74, "prior_present": 0.505}
    truth = pd.DataFrame(values | {"condition": [0, 1 / 3, 2 / 3, 1]})
    truth["assumed_correlation"] = [0.4, 0.4, 0.4, 0.75]
    expected = oz.predict(oz.simulate("VP4", subjects=2, trials=30, seed=9), "VP4", truth)
    assert np.abs(np.array(p, float) - expected).mean() < 0.04


def test_maximum_likelihood_agrees_with_its_own_predictions_and_with_nesting(study, study_folder):
    table = pd.read_csv(study_folder / "mle.csv", dtype={"subject": str})
    best = table.pivot(index="subject", columns="model", values="log_likelihood")
    assert (table["log_likelihood_se"] <= 0.3).all()
    assert (best["VP4"] > best["EP4"] - 1).all()
    p, response = (
        oz.predict(study, "VP4", study_folder / "mle_parameters.csv"),
        study.table["response"],
    )
    again = (xlogy(response, p) + xlogy(1 - response, 1 - p)).groupby(study.table["subject"]).sum()
    assert again.to_numpy() == pytest.approx(best["VP4"].to_numpy(), abs=0.7)
    row = table.iloc[0]
    assert row["bic"] - row["aic"] == pytest.approx(row["n_parameters"] * (np.log(600) - 2))


@pytest.mark.long
def test_a_subject_with_very_many_trials_gets_the_posterior_of_the_closed_form():
    """One item is "present" where x² < (log g + 2 log-odds) g / (J σ_s)², with g = 1 + J σ_s²."""
    truth = pd.DataFrame([{"mean_precision": 0.1, "prior_present": 0.45}])
    trials = oz.simulate("EP1", truth, subjects=1, trials=30_000, rho=0, set_size=1)
    said, shown = trials.table["response"].to_numpy(), trials.stimuli[:, 0]
    grid = np.mgrid[0.09:0.11:31j, 0.42:0.48:31j].reshape(2, -1)

    def log_likelihood(precision, prior):
        gain = 1 + 225 * precision
        limit = np.sqrt((np.log(gain) + 2 * logit(prior)) * gain) / (15 * precision)
        p = np.diff(ndtr(np.sqrt(precision) * ([[-limit], [limit]] - shown)), axis=0)[0]
        return np.log(0.0005 + 0.999 * np.where(said, p, 1 - p)).sum()

    exact = np.array(list(map(log_likelihood, *grid, strict=True)))
    mean, covariance = grid @ softmax(exact), np.cov(grid, aweights=softmax(exact), ddof=0)
    fit, sd = (
        oz.fit(trials, "EP1", as_published=True, progress=False),
        np.sqrt(covariance.diagonal()),
    )
    assert fit.trusted
    assert (np.abs(fit.summary()["mean"] - mean) < 0.3 * sd).all()
    assert fit.summary()["sd"].to_numpy() == pytest.approx(sd, rel=0.15)
    best = (
        oz.fit(trials, "EP1", as_published=True, method="mle", progress=False)
        .table["log_likelihood"]
        .item()
    )
    assert best == pytest.approx(exact.max(), abs=0.7)


def test_a_fit_that_does_not_converge_says_so(tmp_path):
    trials = oz.simulate("EP1", subjects=1, trials=20)
    oz.fit(trials, "EP1", draws=60, tune=50, chains=2, out=tmp_path, progress=False)
    fit = oz.load(tmp_path / "EP1.nc")
    assert [fit.draws.sizes[dim] for dim in ("chain", "draw")] == [2, 60]
    assert fit.record["settings"]["tune"] == 50
    assert "NOT TO BE TRUSTED" in repr(fit)
    assert "did not converge" in fit._repr_html_()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"priors": {"mean_precision_sd": "Normal(0, 1)"}}, "no prior 'mean_precision_sd'"),
        ({"priors": {"mean_precision_subject_sd": "Normal(0, 1)"}}, "is an SD"),
        ({"priors": {"mean_precision_mu": "Normal(0, -1)"}}, "Cannot read the prior"),
        ({"assumed_correlation": "a,b"}, "has 2 entries"),
        ({"effects": {"mean_precision": ["age"]}}, "No column 'age'"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(study, change, message):
    with pytest.raises(oz.InputError, match=message):
        oz.fit(study, oz.observer("VP4", as_published=True).variant("changed", **change))


def test_the_kernel_is_right_without_vector_instructions(tmp_path):
    script = """
import json, pandas as pd, observerzoo as oz
values = dict(mean_precision=0.1, precision_scale=0.4, assumed_correlation=0.4, prior_present=0.52)
p = oz.predict(oz.make_design(subjects=1, trials=6), "VP3", pd.DataFrame([values])).tolist()
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", script + "print(json.dumps(p))"]
    result = subprocess.run(command, env=os.environ | generic, capture_output=True, text=True)
    here = {}
    exec(script, here)
    assert json.loads(result.stdout) == pytest.approx(here["p"], abs=2e-4)


def test_real_data_log_likelihood_at_known_estimates(data_folder):
    """Subject 4 at its maximum-likelihood VP9 estimates, computed independently: -1936.0."""
    trials = oz.read_trials(data_folder / "Bhardwaj_et_al_2016_data.csv", sigma_s=15)
    one = oz.read_trials(trials.table.query("subject == '4'"))
    values = pd.DataFrame(
        {"condition": [0, 0.333, 0.667, 1], "mean_precision": [0.1234, 0.1043, 0.1237, 0.1323]}
    ).assign(precision_scale=0.536, assumed_correlation=0.5221, prior_present=0.519144)
    p = oz.predict(one, "VP9", values)
    assert np.log(np.where(one.table["response"], p, 1 - p)).sum() == pytest.approx(-1936.0, abs=1)

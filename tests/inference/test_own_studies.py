"""Fits of users' rules, and of designs unlike the dissertation's."""

import dense
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import observerzoo as oz
from observerzoo.cli.selection import read_script
from observerzoo.errors import InputError

SCRIPT = """
import numpy as np
import observerzoo as oz

OFFSET = 4

def nearest(x):
    return {nearest}

@oz.rule(parameters=[oz.Parameter("weight", bounds=(0, 1), typical=0.5)])
def mine(x, weight):
    return OFFSET - nearest(x) + weight * (np.abs(x).mean() - 12)
"""
RECORDED = SCRIPT.format(nearest="np.abs(x).min()")
MASKED = SCRIPT.format(nearest="np.abs(x)[np.abs(x) >= 0].min()")
MLE = {"as_published": True, "method": "mle", "progress": False}


def own_model(folder, script):
    (folder / "mine.py").write_text(script)
    return oz.Observer("mine", *read_script(folder / "mine.py"), "equal", as_published=True)


def simulated(model, truth, **design):
    return oz.simulate(model, pd.DataFrame([truth]), like=oz.make_design(**design))


def assert_recovered(trials, model, truth, tolerance):
    fit = oz.fit(trials, model, **MLE)
    for name, value in truth.items():
        assert fit.parameters[name].iloc[0] == pytest.approx(value, rel=tolerance), name
    return fit


@pytest.fixture(scope="module")
def own_fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    model = own_model(folder, RECORDED)
    truth = {"mean_precision": 0.15, "weight": 0.3, "prior_present": 0.5}
    trials = simulated(model, truth, subjects=1, trials=300, rho=0.5)
    return folder, trials, oz.fit(trials, model, out=folder, **MLE)


def test_a_saved_fit_opens_without_its_rule_and_predicts_with_it(own_fit, tmp_path):
    folder, trials, fit = own_fit
    path = folder / "mle" / "mine.nc"
    assert oz.load(path).table.equals(fit.table)
    with pytest.raises(InputError, match="Pass the rule again"):
        oz.load(path).predict(trials)
    p_present = oz.load(path, rule=own_model(tmp_path, RECORDED).rule).predict(trials)
    said = fit.trace["predictions"]["response"].mean("draw")
    assert np.abs(p_present - said).mean() < 0.03
    with pytest.raises(InputError, match="not the one"):
        oz.load(path, rule=own_model(tmp_path, RECORDED.replace("= 4", "= 5")).rule)


def test_an_edited_constant_invalidates_the_fit_and_its_simulations(own_fit, tmp_path):
    folder, trials, fit = own_fit
    oz.fit(trials, own_model(tmp_path, f"# Unchanged.{RECORDED}"), out=folder, **MLE)
    edited = own_model(tmp_path, RECORDED.replace("= 4", "= 5"))
    with pytest.raises(InputError, match="different analysis"):
        oz.fit(trials, edited, out=folder, **MLE)
    priors = [one.parameters["prior_present"][0] for one in (fit, oz.fit(trials, edited, **MLE))]
    assert np.diff(np.log(priors) - np.log1p(-np.array(priors))) == pytest.approx(-1, abs=0.15)


def test_a_scripts_rule_runs_in_a_worker_process(own_fit, tmp_path):
    _, trials, fit = own_fit
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        model = own_model(tmp_path, MASKED)
        remote = oz.fit(trials, model, scheduler=cluster.scheduler_address, **MLE)
    assert remote.table["log_likelihood"][0] == pytest.approx(fit.table["log_likelihood"][0], abs=1)


@pytest.mark.long
def test_a_power_of_mixed_set_sizes_is_recovered_and_scored_as_by_dense_algebra():
    (model,) = oz.factorial("EP1", set_size_power="shared", as_published=True)
    truth = {"mean_precision": 2, "set_size_power": -0.8, "prior_present": 0.5}
    design = {"subjects": 1, "trials": 2400, "rho": 0.5, "sigma_s": 5, "set_size": [1, 2, 4, 8]}
    trials = simulated(model, truth, **design)
    fit, rng = assert_recovered(trials, model, truth, 0.25), np.random.default_rng(0)
    values = fit.parameters.iloc[0].to_dict() | {"precision_scale": 0}
    p_present = fit.predict(oz.read_trials(trials.table[:24]))
    for row in range(24):
        size = trials.set_size[row]
        own = values | {
            "mean_precision": values["mean_precision"] * size ** values["set_size_power"]
        }
        expected = dense.p_present(trials.stimuli[row, :size], own, 5, 4000, rng)
        assert p_present[row] == pytest.approx(expected, abs=0.035)


@pytest.mark.long
def test_six_items_with_an_sd_that_varies_by_condition_are_recovered():
    truth = {"mean_precision": 0.05, "assumed_correlation": 0.5, "prior_present": 0.5}
    design = {"rho": [0, 0.5, 0.9], "sigma_s": [30, 30, 12], "set_size": 6}
    assert_recovered(simulated("EP3", truth, subjects=1, trials=600, **design), "EP3", truth, 0.25)


@pytest.mark.long
def test_effects_are_recovered_from_unequal_trials_and_missing_cells():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"subject": [str(i + 1) for i in range(8)], "group": list("ab") * 4})
    people["age"] = rng.permutation(np.linspace(20, 70, 8))
    precision = 0.4 * np.exp(-0.9 * (people["group"] == "b") - 0.02 * (people["age"] - 20))
    truth = people[["subject"]].assign(mean_precision=precision, prior_present=0.5)
    table = oz.simulate("EP1", truth, oz.make_design(8, 250, rho=[0, 0.6])).table.merge(people)
    kept = (rng.random(len(table)) < table["age"] / 60) & ((table["rho"] > 0) | (table["age"] < 60))
    (model,) = oz.factorial("EP1", effects={"mean_precision": ["group", "age"]}, as_published=True)
    fit = oz.fit(oz.read_trials(table[kept]), model, progress=False)
    assert fit.trusted and "b - a" in repr(fit)
    for column, effect in (("group", -0.9), ("age", -0.02)):
        row = fit.summary().set_index("parameter").loc[f"mean_precision_by_{column}"]
        assert row["2.5%"] < effect < row["97.5%"] < -effect / 2

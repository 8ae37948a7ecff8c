"""Fits of the other tasks: against quadrature, published numbers, and the values that made them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit, logit, logsumexp

import observerzoo as oz
from observerzoo.inference.efficiency import _POINTS, efficiency
from observerzoo.models.layout import Layout
from observerzoo.results.fits import Fit
from observerzoo.results.record import describe_analysis
from observerzoo.results.tree import result_tree

FLASHES = pd.DataFrame(
    {
        "subject": np.repeat(["a", "b", "c"], 4),
        "intensity": [30, 60, 110, 200] * 3,
        "seen": [1, 5, 17, 24, 0, 8, 22, 25, 3, 9, 15, 23],
        "trials": 25,
    }
)
THRESHOLDS = np.arange(1, 31)  # Of 100: the rest have no likelihood to speak of.


def fit(trials, model, **options):
    return oz.fit(trials, model, as_published=True, progress=False, **options)


def flash_likelihoods(table, efficiencies):
    """log p(each subject's responses) as [subject, efficiency, threshold]."""
    means = np.multiply.outer(table["intensity"].to_numpy(), efficiencies)[..., None]
    p = stats.poisson.sf(THRESHOLDS - 1, means).clip(1e-9, 1 - 1e-9)
    seen, trials = (table[name].to_numpy()[:, None, None] for name in ("seen", "trials"))
    terms = seen * np.log(p) + (trials - seen) * np.log1p(-p)
    return np.array([terms[table["subject"] == s].sum(0) for s in sorted(set(table["subject"]))])


def quadrature(table):
    """The log evidence, and P(threshold) as [subject, threshold], under the default priors."""
    latent, sd = np.linspace(-5, 1, 401), np.linspace(0.02, 3, 100)
    mu = np.linspace(-6, 0.5, 131)
    joint = flash_likelihoods(table, expit(latent)) - np.log(
        THRESHOLDS * (1 / np.arange(1, 101)).sum()
    )
    top = joint.max((1, 2), keepdims=True)
    kernel = stats.norm.pdf(latent, mu[:, None, None], sd[:, None]).reshape(-1, len(latent))
    each = kernel * (latent[1] - latent[0]) @ np.exp(joint - top) + 1e-300
    prior = np.add.outer(
        stats.norm.logpdf(mu, logit(0.06), 1.5), stats.gamma.logpdf(sd, 2, 0, 0.35)
    )
    group = prior.ravel() + np.log(each.sum(2)).sum(0) + np.log((mu[1] - mu[0]) * (sd[1] - sd[0]))
    weights = np.exp(group - logsumexp(group))
    return logsumexp(group) + top.sum(), weights @ (each / each.sum(2, keepdims=True))


@pytest.fixture(scope="module")
def seeing():
    return fit(FLASHES, "frequency_of_seeing")


@pytest.mark.long
def test_a_summed_threshold_matches_quadrature(seeing):
    evidence, chances = quadrature(FLASHES)
    assert seeing.trusted
    assert seeing.record["log_evidence"] == pytest.approx(evidence, abs=0.06)
    drawn = seeing.trace["posterior"]["count_threshold"].to_numpy().reshape(-1, 3, 1)
    assert (drawn == THRESHOLDS).mean(0) == pytest.approx(chances, abs=0.05)


@pytest.mark.long
def test_loo_with_a_summed_threshold_matches_leaving_a_trial_out(seeing):
    less = FLASHES.copy()
    less.loc[1, ["seen", "trials"]] -= 1
    table = seeing.trials.table
    trial = table.query("subject == 'a' and intensity == 60 and response == 1").index[0]
    expected = quadrature(FLASHES)[0] - quadrature(less)[0]
    assert seeing.trace["loo"]["elpd"][trial] == pytest.approx(expected, abs=0.04)


def test_a_threshold_is_maximised_over():
    result = fit(FLASHES, "frequency_of_seeing", method="mle")
    grid = flash_likelihoods(FLASHES, np.geomspace(0.01, 0.3, 3000))
    assert result.table["log_likelihood"].tolist() == pytest.approx(grid.max((1, 2)), abs=1e-3)
    assert result.parameters["count_threshold"].tolist() == list(grid.max(1).argmax(1) + 1)
    assert (result.table["n_parameters"] == 2).all()
    p = oz.predict(result.trials, "frequency_of_seeing", result.parameters)
    assert p == pytest.approx(result.predict(result.trials))
    said = result.trace["predictions"]["response"].to_numpy()
    assert said.mean() == pytest.approx(p.mean(), abs=0.01)


@pytest.mark.long
def test_a_summed_threshold_is_saved_and_predicts(seeing, tmp_path):
    seeing.save(tmp_path / "frequency_of_seeing.nc")
    loaded = oz.load(tmp_path / "frequency_of_seeing.nc")
    assert loaded.observer == seeing.observer
    assert loaded.predict(FLASHES).mean() == pytest.approx(FLASHES["seen"].mean() / 25, abs=0.02)
    found = oz.compare(tmp_path).ranking["log_evidence"].item()
    assert found == pytest.approx(seeing.record["log_evidence"])


def test_conditions_cannot_share_a_whole_number():
    shared = oz.observer("photon_criterion").variant("shared", count_threshold="shared")
    with pytest.raises(oz.InputError, match="cannot share"):
        oz.simulate(shared, subjects=1, trials=10)


def test_signal_detection_has_the_textbook_estimates_and_marks_a_perfect_score():
    counts = {"hits": [40, 20], "misses": [10, 0], "false_alarms": 5, "correct_rejections": 45}
    table = pd.DataFrame({"subject": [1, 2], **counts})
    result = fit(table, "signal_detection", method="mle")
    hits, false_alarms = stats.norm.ppf([0.8, 0.1])
    found = result.parameters.loc[0, ["d_prime", "criterion"]].tolist()
    assert found == pytest.approx([hits - false_alarms, -(hits + false_alarms) / 2], abs=1e-4)
    assert [bool(text) for text in result.table["on_bound"]] == [False, True]


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        ("photon_criterion", {"quantum_efficiency": 0.4, "count_threshold": 2}),
        ("photon_matching", {"quantum_efficiency": 0.6, "prior_present": 0.7}),
        ("photon_map", {"lapse": 0.2}),
        ("photon_2afc", {"quantum_efficiency": 0.3}),
        ("frequency_of_seeing", {"quantum_efficiency": 0.04, "count_threshold": 3}),
        ("signal_detection", {"d_prime": 1.7, "criterion": -0.4}),
    ],
)
def test_exact_observers_are_recovered(model, truth):
    trials = oz.simulate(model, pd.DataFrame([truth]), subjects=1, trials=12_000)
    found = fit(trials, model, method="mle").parameters.iloc[0]
    assert found[list(truth)].to_dict() == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize(
    ("model", "design", "truth"),
    [
        ("mean_EP", {"rho": 0}, {"mean_precision": 0.01, "bias": 0.8}),
        ("targets_EP", {"rho": 0.5}, {"mean_precision": 0.2, "prior_present": 0.35}),
        (
            "correlated_EP",
            {"rho": 1, "n_targets": 2},
            {"mean_precision": 0.03, "noise_correlation": 0.7, "prior_present": 0.5},
        ),
    ],
)
def test_simulated_observers_are_recovered(model, design, truth):
    trials = oz.simulate(model, pd.DataFrame([truth]), subjects=1, trials=1000, **design)
    found = fit(trials, model, method="mle").parameters.iloc[0]
    assert found[list(truth)].to_dict() == pytest.approx(truth, rel=0.3)


def test_learning_is_recovered_as_a_slope_on_the_trials_number():
    model = oz.observer("EP1").variant("learning", effects={"mean_precision": "trial"})
    truth = {"mean_precision": 0.1, "prior_present": 0.5, "mean_precision_by_trial": 0.002}
    trials = oz.simulate(model, pd.DataFrame([truth]), subjects=1, trials=1500, rho=1)
    found = fit(trials, model, method="mle").parameters.iloc[0]
    assert found[list(truth)].to_dict() == pytest.approx(truth, rel=0.3)


def with_posterior(model, trials, **draws):
    """A fit whose posterior is these draws [draw, subject]."""
    layout = Layout.of(oz.observer(model, as_published=True), trials)
    variables = {name: (("chain", "draw", "subject"), x[None]) for name, x in draws.items()}
    posterior = xr.Dataset(variables, {"subject": trials.subjects, "condition": trials.conditions})
    record = describe_analysis(layout, trials, "nuts", 0)
    return Fit(result_tree(layout, trials, record, {"posterior": posterior}))


def test_the_efficiency_of_a_counter_is_about_the_share_that_it_counts(monkeypatch):
    """For large counts, d′ goes as the square root of that share."""
    monkeypatch.setitem(_POINTS, True, 41)
    trials = oz.simulate("photon_2afc", subjects=2, trials=10, low_mean=40, high_mean=50)
    shares = np.outer(np.linspace(0.8, 1.2, 41), [0.2, 0.6])
    posterior = with_posterior("photon_2afc", trials, quantum_efficiency=shares)
    found = efficiency(posterior, progress=False)[["2.5%", "efficiency", "97.5%"]].to_numpy()
    assert found == pytest.approx(np.outer([0.2, 0.6, 0.4], [0.81, 1, 1.19]), rel=0.04)


def test_search_efficiency_is_one_only_with_true_beliefs(monkeypatch):
    monkeypatch.setitem(_POINTS, False, 2)
    trials = oz.simulate("EP1", subjects=1, trials=10, rho=[0, 1])
    draws = {"mean_precision": np.full((2, 1), 0.1), "prior_present": np.full((2, 1), 0.5)}
    ideal, unaware = (
        efficiency(with_posterior(name, trials, **draws), progress=False)["efficiency"].tolist()
        for name in ("EP1", "EP2")
    )
    assert [*ideal, unaware[0]] == pytest.approx([1, 1, 1], abs=0.02)
    assert unaware[1] < 0.6


def test_hecht_shlaer_and_pirenne(data_folder):
    result = fit(data_folder / "hecht_1942.csv", "frequency_of_seeing", method="mle")
    order = ["SH-R1", "SH-R2", "SS-R1", "SS-R2", "MHP-R1"]
    found = result.parameters.set_index("subject").loc[order]
    assert found["count_threshold"].tolist() == [8, 6, 7, 10, 4]
    assert found["quantum_efficiency"].round(4).tolist() == [0.0571, 0.0523, 0.0784, 0.1023, 0.0298]


@pytest.mark.long
def test_skagerberg_and_wright(data_folder):
    path = data_folder / "skagerberg_wright_2008.csv"
    estimates = fit(path, "signal_detection", method="mle").parameters
    assert round(estimates["d_prime"].mean(), 4) == 1.0858
    group = fit(path, "signal_detection").trace["posterior"]["d_prime_group"]
    found = np.quantile(group, [0.025, 0.5, 0.975])
    assert found == pytest.approx([0.89, 1.06, 1.23], abs=0.02)

"""The model in PyMC's and ArviZ's hands, and models of the user's own."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import observerzoo as oz
from observerzoo.inference.hierarchy.density import Density, Graph
from observerzoo.inference.hierarchy.model import built_in
from observerzoo.inference.hierarchy.own import describe_model, hierarchy_of
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.posterior import alone
from observerzoo.likelihood.cells import split

PLAIN = {"compile_kwargs": {"mode": "FAST_COMPILE"}}
QUIET = PLAIN | {"progressbar": False}

# Of the family, only `censored` is left out, which is for survival times.
PPC_PLOTS = ["dist", "dist_pit", "interval", "pava", "pava_residuals", "pit", "rootogram", "tstat"]


@oz.simulator(
    responses=["left", "right"],
    parameters=[oz.Parameter("sigma", (0.1, 30), 3), oz.Parameter("bias", (-10, 10), 0)],
)
def side(random, s, sigma, bias):
    return random.normal(s, sigma) > bias


@pytest.fixture(scope="module")
def trials():
    truth = pd.DataFrame({"subject": list("abc"), "sigma": [1, 3, 6], "bias": [-3, 0, 3]})
    design = pd.DataFrame(
        {"subject": np.repeat(list("abc"), 80), "s": np.tile(np.linspace(-9, 9, 80), 3)}
    )
    return oz.simulate(side, truth, design)


@pytest.fixture(scope="module")
def fit(trials, tmp_path_factory):
    folder = tmp_path_factory.mktemp("side")
    oz.fit(trials, oz.pymc_model(trials, side), draws=500, out=folder, progress=False)
    return oz.load(folder / "side.nc", side)


def test_fit_samples_the_density_of_the_model_that_users_get(trials, fit):
    model = oz.pymc_model(trials, side)
    stacked, draw = built_in(fit.layout, trials), fit.draws.isel(chain=0, draw=7)
    values = {name: np.hstack([draw[t.name] for t in own]) for name, own in stacked.stacks.items()}

    def log_prior(model, values):
        bare = pm.model.transform.conditioning.remove_value_transforms(model)
        return bare.logp(bare.free_RVs).eval(values, mode="FAST_COMPILE")

    theirs = log_prior(model, {rv.name: draw[rv.name].to_numpy() for rv in model.free_RVs})
    assert log_prior(
        stacked.model, values | {"latent": draw["latent"].to_numpy()}
    ) == pytest.approx(theirs)


def test_pymc_predicts_the_same_subjects_from_a_saved_trace(trials, fit):
    model, few = oz.pymc_model(trials, side), fit.trace.isel(draw=slice(10), missing_dims="ignore")
    drawn = pm.sample_posterior_predictive(few, model, random_seed=0, **QUIET)
    said = drawn["posterior_predictive"]["response"].mean(("chain", "draw")).to_numpy()
    rates = said.reshape(3, -1).mean(1)
    assert rates == pytest.approx(trials.responses.reshape(3, -1).mean(1), abs=0.04)
    assert np.ptp(rates) > 0.2
    again = pm.compute_log_likelihood(few, model=model, extend_inferencedata=False, **QUIET)
    assert np.abs(again["response"] - few["log_likelihood"]["response"]).mean() < 0.03


def test_pymc_can_intervene_observe_and_draw_the_model(trials):
    model = oz.pymc_model(trials, side)
    fixed = {"sigma": np.full(3, 0.11), "bias": np.zeros(3), "lapse": np.full(3, 1e-6)}
    drawn = pm.sample_prior_predictive(3, pm.do(model, fixed), random_seed=0, **PLAIN)
    agree = drawn["prior_predictive"]["response"] == (trials.table["s"] > 0).to_numpy()
    assert agree.mean() > 0.97
    assert "bias_mu" in [rv.name for rv in pm.observe(model, {"bias_mu": 1.0}).observed_RVs]
    assert "latent -> sigma" in pm.model_to_graphviz(model).source


@pytest.mark.long
def test_pymcs_own_sampler_finds_the_same_posterior(trials, fit):
    model = oz.pymc_model(trials, side, progress=False)
    trace = pm.sample(400, tune=400, chains=2, model=model, random_seed=0, progressbar=False)
    ours, theirs = fit.draws["bias"], trace["posterior"]["bias"]
    apart = theirs.mean(("chain", "draw")) - ours.mean(("chain", "draw"))
    assert (abs(apart) < 0.3 * ours.std(("chain", "draw"))).all()


@pytest.mark.long
def test_correlated_subjects_have_the_evidence_of_their_normalised_prior(trials):
    """A mean of the likelihood over draws of the prior, which needs no normalising constant."""
    few = oz.read_trials(trials.table[::16], needs=side.needs)
    with pm.Model(coords={"subject": list("abc")}) as model:
        sds = pm.Gamma.dist(4, 4, size=3)
        root = pm.LKJCholeskyCov("root", n=3, eta=2, sd_dist=sds)[0]
        bias = pm.Deterministic("bias", root @ pm.Normal("z", size=3), dims="subject")
        oz.observe(few, side, bias=bias, sigma=3, lapse=0.02)
    drawn = pm.draw(bias, 20_000, random_seed=0)[..., None].clip(-10, 10)
    z = (2 * few.responses.reshape(3, -1) - 1) * (few.table["s"].to_numpy().reshape(3, -1) - drawn)
    logs = np.log(0.01 + 0.98 * stats.norm.cdf(z / 3)).sum((1, 2))
    evidence = oz.fit(few, model, progress=False).record["log_evidence"]
    assert evidence == pytest.approx(logsumexp(logs) - np.log(len(logs)), abs=0.1)


def test_pymc_gets_a_smooth_log_likelihood_with_a_gradient(trials, fit):
    model, draw = oz.pymc_model(trials, side, progress=False), fit.draws.isel(chain=0, draw=7)
    total = pm.pytensorf.rewrite_pregrad(model.logp([model["response"]]))
    latent = model.rvs_to_values[model["latent"]]
    value, slope = (
        x.eval({latent: draw["latent"].to_numpy()}, mode="FAST_COMPILE")
        for x in (total, pm.pytensorf.gradient(total, [latent]))
    )

    def exact(latent):
        sigma, bias, lapse = fit.layout.from_link(fit.layout.to_bounds(latent)).T[..., None]
        z = (2 * trials.responses.reshape(3, -1) - 1) * (np.linspace(-9, 9, 80) - bias) / sigma
        return np.log(lapse / 2 + (1 - lapse) * stats.norm.cdf(z)).sum()

    at, steps = draw["latent"].to_numpy(), 1e-4 * np.eye(9).reshape(9, 3, 3)
    assert value == pytest.approx(exact(at), abs=0.5)
    assert slope == pytest.approx(
        [(exact(at + h) - exact(at - h)) / 2e-4 for h in steps], abs=1, rel=0.1
    )


def test_arviz_works_on_a_result_as_it_is_loaded(fit):
    trace = fit.trace
    assert trace["posterior"].sizes["draw"] == 500
    loo = az.loo(trace, pointwise=True)
    assert loo.pareto_k.to_numpy() == pytest.approx(
        trace["loo"]["pareto_k"].to_numpy(), abs=1e-3, nan_ok=True
    )
    assert loo.elpd == pytest.approx(trace["loo"]["elpd"].sum(), abs=1)
    assert 0.4 < az.loo_pit(trace)["response"].mean() < 0.6
    expected = az.loo_expectations(trace)
    expected = expected[0] if isinstance(expected, tuple) else expected
    assert np.corrcoef(expected, trace["observed_data"]["response"])[0, 1] > 0.6
    assert az.psense_summary(trace, var_names=["bias_mu"]).loc["bias_mu", "prior"] > 0
    assert trace["prior"]["bias_mu"].std() == pytest.approx(5, rel=0.15)
    few = trace.isel(draw=slice(25), missing_dims="ignore")
    assert az.plot_prior_posterior(few, var_names=["bias"]).viz
    plt.close("all")


@pytest.mark.filterwarnings("ignore:.*(binary|discrete)")
@pytest.mark.parametrize("kind", PPC_PLOTS)
def test_each_predictive_plot_of_arviz_draws(fit, kind):
    few = fit.trace.isel(draw=slice(25), missing_dims="ignore")
    extra = {"x_var": few["constant_data"]["s"]} if kind == "pava_residuals" else {}
    figure = getattr(az, f"plot_ppc_{kind}")(few, **extra).viz["figure"].item()
    assert any(axes.lines or axes.collections for axes in figure.axes)
    plt.close("all")


def own_model(trials, order="cab", spread=2.0):
    with pm.Model(coords={"subject": list(order)}) as model:
        bias = pm.StudentT("bias", 4, mu=0, sigma=spread, dims="subject")
        pm.Deterministic("largest", bias.max())
        oz.observe(trials, side, bias=bias, sigma=pd.Series({"a": 1, "c": 6, "b": 3}), lapse=0.02)
    return model


@pytest.mark.long
def test_a_users_model_is_matched_by_label_and_equals_quadrature(trials, fit, tmp_path):
    grid, sigma = np.linspace(-10, 10, 2001), np.array([1, 3, 6])[:, None]
    z = (
        (2 * trials.responses.reshape(3, -1) - 1)
        * (np.linspace(-9, 9, 80) - grid[:, None, None])
        / sigma
    )
    joint = np.log(0.01 + 0.98 * stats.norm.cdf(z)).sum(2).T + stats.t.logpdf(grid, 4, 0, 2)
    oz.fit(trials, own_model(trials), out=tmp_path, progress=False)
    own = oz.load(tmp_path / "side-own.nc")
    assert own.trusted and "largest" in repr(own)
    means = own.draws["bias"].mean(("chain", "draw")).sel(subject=list("abc"))
    assert means.to_numpy() == pytest.approx(softmax(joint, axis=1) @ grid, abs=0.08)
    evidence = (logsumexp(joint, axis=1) + np.log(0.01)).sum()
    assert own.record["log_evidence"] == pytest.approx(evidence, abs=0.12)
    assert set(oz.compare([own, fit]).ranking["model"]) == {"side", "side-own"}
    with pytest.raises(oz.InputError, match="different analysis"):
        oz.fit(trials, own_model(trials, spread=2.5), out=tmp_path, progress=False)


@pytest.mark.long
def test_an_sd_that_underflows_gives_no_density_and_no_exception(trials):
    with pm.Model(coords={"subject": list("abc")}) as model:
        bias = pm.Normal("bias", 0, pm.HalfNormal("spread"), dims="subject")
        oz.observe(trials, side, bias=bias, sigma=3, lapse=0.02)
    hierarchy = hierarchy_of(model)
    cells = list(split(hierarchy.layout, trials).values())
    subjects = [alone(own, Settings(), 0)[0] for own in cells]
    density = Density.of(Graph.of(hierarchy, cells), hierarchy, subjects)
    usual, underflowing = density(np.outer([0, -800], np.eye(sum(density.blocks))[0]))
    assert np.isfinite(usual) and underflowing == -np.inf


def test_a_model_is_known_by_its_expressions_and_numbers(trials):
    hashes = [
        describe_model(hierarchy_of(own_model(trials, spread=x)))["model_hash"] for x in (2, 2, 3)
    ]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("order", "message"), [("ab", "must have the subject c"), ("abcd", "has the subject d")]
)
def test_subjects_that_do_not_match_are_refused(trials, order, message):
    with pytest.raises(oz.InputError, match=message):
        own_model(trials, order)


def test_models_that_cannot_be_sampled_are_refused(trials):
    with pm.Model() as model:
        oz.observe(trials, side, bias=pm.Bernoulli("kind", 0.5) * 2.0)
    with pytest.raises(oz.InputError, match="kind is discrete"):
        oz.fit(trials, model)
    with pytest.raises(oz.InputError, match="has no observer"):
        oz.fit(trials, pm.Model())
    with pytest.raises(oz.InputError, match="not the trials"):
        oz.fit(trials, own_model(trials), where={"subject": "a"})
    with pm.Model(), pytest.raises(oz.InputError, match="has no 'noise'"):
        oz.observe(trials, side, noise=pm.Normal("x"))

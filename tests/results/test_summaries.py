"""What a fit says of its posterior, on draws whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from edited import FORMAT_1, changed, with_group
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import observerzoo as oz
from observerzoo.results.quantities import Quantity, differences
from observerzoo.results.record import describe_analysis

SAMPLE = ("chain", "draw")


@pytest.fixture(scope="module")
def search():
    return oz.load(FORMAT_1 / "search/EP2.nc")


@pytest.fixture(scope="module")
def detection():
    return oz.load(FORMAT_1 / "closed_form/by-group.nc")


def test_the_population_leads_and_each_interval_is_labelled(search):
    posterior = search.trace["posterior"]
    ends = {
        "population": posterior["prior_present_group"].quantile([0.025, 0.975]),
        "sample": posterior["prior_present"].mean("subject").quantile([0.025, 0.975]),
    }
    assert search.summary().equals(search.summary(of="population"))
    for of, expected in ends.items():
        row = search.summary(of=of).set_index("parameter").loc["prior_present"]
        assert row["of"] == of
        assert [row["2.5%"], row["97.5%"]] == pytest.approx(expected.values)
    header, row = (x for x in repr(search).splitlines() if x.startswith(("parameter", "prior_pr")))
    for title, of in (("population", "population"), ("mean of these 2 subjects", "sample")):
        assert "[{:.3f}, {:.3f}]".format(*ends[of].values) in row[header.index(title) :][:22]


def test_one_subject_is_not_taken_for_a_population(search):
    one = changed(search, lambda g: g.isel(subject=[0], trial=slice(48), missing_dims="ignore"))
    assert set(one.summary()["of"]) == {"subject"}
    assert list(one.summary()["mean"]) == list(one.summary(by_subject=True)["mean"])
    assert "population" not in repr(one)


def test_a_contrast_is_of_paired_draws(detection):
    """Two values that move together differ by far less than either one's interval."""
    shared = np.random.default_rng(0).normal(3, 1, (4, 32))
    gap = stats.norm(0.2, 0.1).ppf((np.arange(128) + 0.5) / 128).reshape(4, 32)
    group = ((*SAMPLE, "condition"), np.stack([shared, shared + gap], -1))
    fit = with_group(detection, "posterior", lambda p: p.assign(d_prime_group=group))
    row = fit.contrasts().set_index(["parameter", "contrast"]).loc["d_prime", "hard - easy"]
    expected = [0.2, 0.2 - 0.196, 0.2 + 0.196, stats.norm.cdf(2)]
    assert list(row[["mean", "2.5%", "97.5%", "p_positive"]]) == pytest.approx(expected, abs=0.01)
    assert fit.summary().set_index("parameter").loc["d_prime_difference", "sd"] == row["sd"]
    assert "d_prime_difference  hard - easy  0.200" in repr(fit)
    assert list(fit.contrasts(by_subject=True)["subject"]) == ["ann", "bo", "cy"]


@given(st.lists(st.integers(0, 6), min_size=1, max_size=8))
def test_conditions_that_share_a_value_are_contrasted_as_one(values):
    found = [
        Quantity("population", "x", np.full((1, 2), float(v)), (("condition", str(i)),))
        for i, v in enumerate(values)
    ]
    distinct = list(dict.fromkeys(values))
    gaps = [one.draws[0, 0] for one in differences(found, ["condition"], every_pair=True)]
    assert gaps == [b - a for i, a in enumerate(distinct) for b in distinct[i + 1 :]]
    assert len(differences(found, ["condition"], every_pair=False)) <= 6
    assert not differences(found, ["contrast"], every_pair=True)


@pytest.mark.parametrize(("beyond", "marked"), [(0.002, False), (0.1, True), (0.99, True)])
@pytest.mark.parametrize("side", [0, 1])
def test_an_interval_that_reaches_a_bound_is_marked(search, beyond, marked, side):
    parameter = search.layout.parameters["mean_precision"]
    normal = stats.norm.ppf((np.arange(128) + 0.5) / 128) + stats.norm.ppf(beyond)
    latent = parameter.link_bounds[side] + (2 * side - 1) * 0.3 * normal.reshape(4, 32)
    values = np.exp(parameter.to_bounds(latent))

    def change(posterior):
        own = posterior["mean_precision"].copy()
        own[..., 1] = values
        return posterior.assign(mean_precision=own, mean_precision_group=(SAMPLE, values))

    fit = with_group(search, "posterior", change)
    assert fit.on_bound == ({"mean_precision": ["2"]} if marked else {})
    assert list(fit.summary()["on_bound"]) == [marked, False]
    assert ("] on a bound" in repr(fit)) == ("mean_precision of subjects 2." in repr(fit)) == marked


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"ess_tail": 176}, "tail ESS is under 400"),
        ({"ess_bulk": np.nan}, "bulk ESS"),
        ({"r_hat": np.nan}, "R-hat is not"),
        ({"divergences": 1}, "--target-accept"),
        ({"surrogate_error": np.nan}, "surrogate's error"),
        ({"surrogate_error": 0.26}, "surrogate's error"),
        ({"log_evidence_se": np.nan}, "the evidence's error"),
        ({"elpd_loo_mcse": np.inf}, "LOO's error"),
    ],
)
def test_a_failed_or_missing_diagnostic_ends_the_trust(search, fault, words):
    fit = changed(search, diagnostics=search.diagnostics | fault, **fault)
    assert (search.trusted, fit.trusted) == (True, False)
    assert "NOT TO BE TRUSTED" in repr(fit)
    assert words in repr(fit)
    assert oz.compare(fit).ranking["log_evidence"].isna().all()


def test_summaries_rest_on_all_draws_where_the_posterior_is_thinned(search):
    thinned = with_group(search, "posterior", lambda draws: draws.isel(draw=[0, 9]))
    assert not thinned.summary().equals(search.summary())
    thinned = changed(thinned)
    thinned.trace["all_draws"] = search.draws
    assert repr(thinned) == repr(search)
    assert thinned.summary(by_subject=True).equals(search.summary(by_subject=True))


def test_the_observer_prints_the_priors_that_were_used(search):
    def narrower(group):
        return group.assign(sigma_s=group["sigma_s"] / 3) if "sigma_s" in group else group

    priors = search.record["priors"] | {"mean_precision_mu": "Normal(-0.223, 1.5)"}
    observer = changed(search, narrower, priors=priors).observer
    for text in ("Normal(-0.223, 1.5)", "2 conditions and sigma_s = 5", "0.002 to 90"):
        assert text in repr(observer)
    assert "-0.223" not in repr(observer.variant("other"))
    assert observer == search.observer


def test_a_result_says_whether_it_is_as_published(search):
    saved = search.record["observer"]
    for change in ({"as_published": False}, {"settings": saved["settings"] | {"lapse": 0.1}}):
        other = changed(search, observer=saved | change)
        assert repr(other).startswith("EP2 (not as published)")
        assert "EP2 is not as published" in repr(oz.compare(other))
    assert repr(search).startswith("EP2 (as published)")
    assert changed(search, name="mine").as_published is None


def test_a_users_own_pymc_model_is_summarised_and_compared(search):
    built_in = ["mean_precision_group", "mean_precision_mu", "mean_precision_subject_sd"]
    own = {"slope": (SAMPLE, np.full((4, 32), 0.5)), "z": search.trace["posterior/prior_present"]}
    fit = with_group(
        search,
        "posterior",
        lambda posterior: posterior.drop_vars(built_in).assign(own),
        name="with-age",
        own_variables=list(own),
        given=["mean_precision"],
        priors=describe_analysis(
            search.layout, search.trials, "nuts", 0, {"given": ["mean_precision"]}
        )["priors"],
    )
    assert dict(fit.summary()[["parameter", "of"]].to_numpy()) == {
        "mean_precision": "sample",
        "prior_present": "population",
        "slope": "own model",
    }
    assert "z" in set(fit.summary(by_subject=True)["parameter"])
    assert "given by your PyMC model" in repr(fit.observer)
    assert "prior_present_mu" in repr(fit.observer)
    assert "mean_precision_mu" not in repr(fit.observer)
    comparison = oz.compare(search, fit)
    assert list(comparison.levels["hierarchy"]) == ["built in", "with-age"]
    assert "same model" not in repr(comparison)


def test_a_prediction_is_within_its_stated_error_of_the_posterior_mean(detection):
    """With d′ ~ N(m, s) and no bias, the mean hit rate is Φ(m / 2 / √(1 + s² / 4))."""
    posterior = detection.trace["posterior"].to_dataset().isel(draw=np.arange(1000) % 32)
    trials = detection.trials.table.query("target_present == 1").drop_duplicates(
        ["subject", "condition"]
    )
    errors = []
    for seed in range(5):
        d_prime = np.random.default_rng(seed).normal(1.5, 1, posterior["d_prime"].shape)
        draws = posterior.assign(
            d_prime=(posterior["d_prime"].dims, d_prime), criterion=0 * posterior["criterion"]
        ).assign_coords(draw=range(1000))
        fit = replace(detection, trace=detection.trace.copy())
        fit.trace["posterior"] = draws
        p, error = fit.predict(trials, return_error=True)
        errors += list((p - stats.norm.cdf(0.75 / 1.25**0.5)) / error)
        assert error.max() < 0.008
    assert 2 / 3 < np.sqrt(np.mean(np.square(errors))) < 1.5

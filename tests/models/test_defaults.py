"""The default models, and those as published."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit, logsumexp, ndtr

import observerzoo as oz
from observerzoo.models.hierarchy import group_terms, with_contrasts
from observerzoo.models.layout import Layout
from observerzoo.models.records import from_format_1, from_record, to_record


def layout_of(model, trials, **options):
    return Layout.of(oz.observer(model, **options), trials)


def test_the_lapse_is_free_and_the_power_is_where_set_size_varies():
    one, mixed = oz.make_design(1, 8), oz.make_design(1, 8, set_size=[1, 4])
    plain = ["mean_precision", "prior_present"]
    assert layout_of("EP1", one).free == [*plain, "lapse"]
    assert set(layout_of("EP1", mixed).free) == {*plain, "lapse", "set_size_power"}
    assert layout_of("EP1", mixed, as_published=True).free == plain


def test_as_published_keeps_what_the_user_chose():
    chosen = oz.observer("VP9").variant("mine", lapse="shared", prior_present=0.5)
    settings = oz.observer(chosen, as_published=True).settings
    assert [settings[k] for k in ("lapse", "prior_present", "set_size_power")] == ["shared", 0.5, 0]
    (spelled_out,) = oz.factorial("VP9", lapse="shared")
    assert oz.observer(spelled_out, as_published=True).settings["lapse"] == 0.001


def test_a_record_says_which_it_is_and_an_old_one_is_as_published():
    default, published = oz.observer("VP9"), oz.observer("VP9", as_published=True)
    assert from_record(to_record(default)) == default != published
    old = {key: value for key, value in to_record(published).items() if key != "as_published"}
    assert from_record(from_format_1(old)) == published
    assert "as published" in repr(published) and "as published" not in repr(default)


def test_a_table_without_them_has_a_lapse_of_a_thousandth_and_no_power():
    design = oz.make_design(1, 6, rho=0, set_size=[1, 4])
    values = pd.DataFrame({"mean_precision": [0.3], "prior_present": 0.5})
    spelled_out = values.assign(lapse=0.001, set_size_power=0)
    published = oz.observer("EP1", as_published=True)
    expected = oz.predict(design, "EP1", spelled_out)
    assert oz.predict(design, "EP1", values) == pytest.approx(expected, abs=1e-6)
    assert oz.predict(design, published, values) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("sigma_s", [1, 15, 40, 90])
def test_precision_may_exceed_anyones_at_any_sigma_s(sigma_s):
    design = oz.make_design(1, 4, sigma_s=sigma_s)
    assert layout_of("EP1", design).parameters["mean_precision"].bounds[1] >= 0.1**-2
    published = layout_of("EP1", design, as_published=True).parameters["mean_precision"]
    assert published.bounds[1] == pytest.approx(2250 / sigma_s**2)


def test_a_guesser_leaves_the_groups_precision_alone():
    """With one item, EP1 says "present" where |x| is under a limit, so grids give the posterior."""
    rng, sigma_s = np.random.default_rng(0), 15.0
    layout = layout_of("EP1", oz.make_design(1, 4, rho=0, set_size=1))
    priors = {term.name: term.prior.distribution() for term in group_terms(layout)}
    log_precision, logit_lapse = np.linspace(-10, 3, 131), np.linspace(-16, 12, 57)

    def said(s, precision, lapse):
        gain = 1 + precision * sigma_s**2
        limit, root = np.sqrt(np.log(gain) * gain / (gain - 1) / precision), np.sqrt(precision)
        return lapse / 2 + (1 - lapse) * (ndtr((limit - s) * root) - ndtr((-limit - s) * root))

    def likelihood(lapse):
        s = np.resize([0, 0, 0, 0, 3, 6, 10, 20], 600)
        yes = np.bincount(s, rng.random(len(s)) < said(s, 0.1, lapse))
        p = said(np.arange(21), np.exp(log_precision)[:, None, None], expit(logit_lapse)[:, None])
        total = np.log(p) @ yes + np.log1p(-p) @ (np.bincount(s) - yes)
        return np.exp(total - total.max())

    def masses(name, grid, count):
        levels = (np.arange(count) + 0.5) / count
        mu, sd = np.meshgrid(*(priors[f"{name}_{x}"].ppf(levels) for x in ("mu", "subject_sd")))
        logs = -(((grid - mu.reshape(-1, 1)) / sd.reshape(-1, 1)) ** 2) / 2
        return np.column_stack([mu.ravel(), sd.ravel()]), np.exp(logs.T - logsumexp(logs, 1)).T

    group, by_precision = masses("mean_precision", log_precision, 60)
    by_lapse = masses("lapse", logit_lapse, 24)[1]
    people = [by_precision @ likelihood(x) @ by_lapse.T for x in [0.01] * 5 + [1.0]]
    without, together = (np.prod(some, 0).sum(1) for some in (people[:-1], people))
    assert together @ group / together.sum() == pytest.approx(
        without @ group / without.sum(), abs=0.03
    )


def test_the_prior_of_three_groups_does_not_hang_on_their_names():
    model = oz.observer("EP1").variant("groups", effects={"mean_precision": "group"})
    table, covariances = oz.make_design(4, 2).table, []
    for names in ("aabc", "ccab"):
        groups = table["subject"].map(dict(zip("1234", names, strict=True)))
        trials = oz.Trials(table.assign(group=groups))
        terms = group_terms(Layout.of(model, trials), trials)
        (term,) = (term for term in terms if term.contrast)
        covariances.append(term.pattern[..., 0].T @ term.pattern[..., 0])
    assert covariances[0] == pytest.approx(covariances[1])
    offsets = np.array([1.0, 2, 5])
    draws = with_contrasts(xr.Dataset({term.name: (term.dimension, offsets)}), terms)
    shift, found = offsets @ term.pattern[..., 0], draws["mean_precision_by_group"].to_series()
    assert found.to_dict() == pytest.approx(
        {"b - a": shift[3] - shift[2], "c - a": shift[0] - shift[2]}
    )

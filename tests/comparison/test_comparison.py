"""Comparing saved fits: against ArviZ and arithmetic, with whatever is there, and the refusals."""

import shutil
from dataclasses import FrozenInstanceError

import arviz as az
import numpy as np
import pandas as pd
import pytest
from edited import changed, with_group
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app
from observerzoo.comparison.criteria import stacking_weights
from observerzoo.models.records import to_record
from observerzoo.models.zoo import DISSERTATION
from observerzoo.results.folder import load_folder

MODELS = ["EP4", "VP1", "VP4"]


@pytest.fixture(scope="module")
def fits(study_folder):
    return load_folder(study_folder)


@pytest.fixture(scope="module")
def maxima(study_folder):
    return load_folder(study_folder, "mle")


@pytest.fixture(scope="module")
def comparison(study_folder):
    return oz.compare(study_folder)


def posing_as(result, observer, **record):
    return changed(result, observer=to_record(observer), **record)


def assert_fits_a_terminal(comparison):
    assert max(map(len, repr(comparison).splitlines())) <= 100


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_agrees_with_arviz(fits):
    """On every sixth trial, as ArviZ smooths them one at a time."""
    part = {"trial": slice(None, None, 6), "missing_dims": "ignore"}
    fewer = {name: changed(fit, lambda g: g.isel(**part)) for name, fit in fits.items()}
    loos = {name: az.loo(fit.trace, pointwise=True) for name, fit in fewer.items()}
    for name, loo in loos.items():
        # Ours are corrected for the noise of the simulated likelihoods, which ArviZ cannot know.
        gap = fewer[name].trace["loo/elpd"] - loo.elpd_i
        assert abs(gap.sum()) < 1
        assert gap.std() < 0.02
        fewer[name].trace["loo/elpd"] = loo.elpd_i
    comparison, theirs = oz.compare(fewer), az.compare(loos, round_to="none")
    ours = comparison.ranking.set_index("model").loc[theirs.index]
    names = {"elpd": "elpd_loo", "se": "elpd_loo_se", "elpd_diff": "elpd_loo_diff"}
    names |= {"dse": "elpd_loo_diff_se_trial", "weight": "stacking_weight"}
    for their_name, our_name in names.items():
        assert list(ours[our_name]) == pytest.approx(list(theirs[their_name]), 0.002, 0.006)
    for row in comparison.pareto_k.itertuples():
        loo = loos[row.model]
        assert row.limit == pytest.approx(loo.good_k)
        assert row.good == (loo.pareto_k <= loo.good_k).sum()
        assert row.good + row.harmless + row.bad + row.very_bad == loo.n_data_points


@pytest.mark.parametrize("spread", [0.01, 1])
def test_no_model_could_improve_the_stack(spread):
    rng = np.random.default_rng(1)
    elpd = spread * (rng.normal(size=(5000, 4)) @ rng.normal(size=(4, 20)) - rng.random(20))
    weights = stacking_weights(elpd)
    # The objective is concave, so this slope bounds what any other weights could gain, in nats.
    slopes = (np.exp(elpd) / (np.exp(elpd) @ weights)[:, None] - 1).sum(0)
    assert slopes.max() < 0.01
    assert weights.sum() == pytest.approx(1)


def test_differences_and_their_errors(comparison, fits, maxima, study):
    pair = comparison.differences.query("model == 'EP4' and reference == 'VP4'")
    pair = pair.set_index("criterion")
    gap = (fits["EP4"].trace["loo"]["elpd"] - fits["VP4"].trace["loo"]["elpd"]).to_series()
    by_subject = gap.groupby(study.table["subject"]).sum()
    assert pair.loc["elpd_loo", "se_subject"] == pytest.approx(3 * by_subject.sem())
    bic = maxima["EP4"].table["bic"] - maxima["VP4"].table["bic"]
    assert pair.loc["bic", "difference"] == pytest.approx(bic.sum())
    assert pair.loc["bic", "subjects_better"] == (bic < 0).sum()

    first, second = fits["VP4"].record, fits["EP4"].record
    row = comparison.bayes_factors.set_index(["model", "reference"]).loc["VP4", "EP4"]
    assert row["log_bayes_factor"] == first["log_evidence"] - second["log_evidence"] > 5
    errors = first["log_evidence_se"], second["log_evidence_se"]
    assert row["log_bayes_factor_se"] == pytest.approx(np.hypot(*errors))
    assert comparison.ranking["model"].iloc[-1] == "EP4"


def test_only_uneven_weights_make_a_high_pareto_k_a_warning(fits):
    def flagged(jump):
        def change(group):
            group = group.copy(deep=True)
            if "pareto_k" in group:
                group["pareto_k"][:] = 0
                group["pareto_k"][:3] = [0.8, 1.5, np.nan]
            elif (
                "draw" in group.dims and "response" in group and group["response"].dtype.kind == "f"
            ):
                group["response"][:] = -1
                group["response"][0, 0] -= jump
            return group

        return oz.compare(changed(fits["VP4"], change))

    even, uneven = flagged(0.5), flagged(6)
    assert even.pareto_k.loc[0, "harmless":"very_bad"].tolist() == [3, 0, 0]
    assert uneven.pareto_k.loc[0, "harmless":"very_bad"].tolist() == [0, 1, 2]
    assert flagged(2).pareto_k.loc[0, "harmless":"very_bad"].tolist() == [1, 1, 1]
    assert not even.notes
    assert "3 in VP4" in uneven.notes[0]


def test_the_order_of_rows_does_not_matter(fits, study):
    order = np.random.default_rng(0).permutation(len(study))
    shuffled = changed(fits["VP1"], lambda g: g.isel(trial=order, missing_dims="ignore"))
    pd.testing.assert_frame_equal(
        oz.compare(fits | {"VP1": shuffled}).ranking, oz.compare(fits).ranking
    )


def test_whichever_fits_are_there(comparison, fits, maxima):
    for given in (fits, maxima, fits["VP1"], maxima["VP1"], [fits["VP4"], maxima["EP4"]]):
        partial = oz.compare(given)
        assert_fits_a_terminal(partial)
        for name in comparison.tables.keys() - {"levels"}:
            assert list(partial.tables[name]) == list(comparison.tables[name])
    assert oz.compare(fits).ranking[["aic", "bic"]].isna().all(axis=None)
    only_mle = oz.compare(maxima)
    assert only_mle.ranked_by == "bic"
    assert only_mle.ranking["bic"].is_monotonic_increasing
    assert only_mle.bayes_factors.empty
    assert "LOO" not in repr(only_mle)
    assert "ΔBIC" in repr(only_mle)
    assert "ΔBIC" not in repr(oz.compare(maxima["VP1"]))
    assert oz.compare(fits, maxima).ranking.equals(comparison.ranking)
    with pytest.raises(FrozenInstanceError):
        comparison.ranking = None


def test_one_subject_gives_no_claim_about_people(fits, study):
    rows = np.flatnonzero(study.table["subject"] == study.subjects[0])
    one = [
        changed(fit, lambda g: g.isel(trial=rows, subject=[0], missing_dims="ignore"))
        for fit in fits.values()
    ]
    comparison = oz.compare(one)
    assert comparison.differences["se_subject"].isna().all()
    assert comparison.group_selection.empty
    assert "across trials" in repr(comparison)
    with pytest.raises(oz.InputError, match="two or more subjects"):
        oz.compare(one, leave_subject_out=True)


@pytest.mark.parametrize("fault", [{"ess_tail": 176}, {"surrogate_error": 0.4}])
def test_an_untrusted_fit_gets_no_bayes_factor(fits, maxima, fault):
    bad = changed(fits["VP4"], diagnostics=fits["VP4"].diagnostics | fault)
    comparison = oz.compare(fits | {"VP4": bad}, maxima)
    row = comparison.ranking.iloc[-1]
    assert (row["model"], row["converged"]) == ("VP4", False)
    assert row[["log_evidence", "log_bayes_factor", "stacking_weight"]].isna().all()
    assert row[["elpd_loo", "bic"]].notna().all()
    assert "VP4" not in {*comparison.bayes_factors["model"], *comparison.group_selection["model"]}
    assert "not trusted" in repr(comparison)
    assert_fits_a_terminal(oz.compare(bad))


def test_the_zoo_has_three_balanced_factors_whatever_its_names(maxima):
    zoo = {f"m{i}": posing_as(maxima["VP4"], one) for i, one in enumerate(DISSERTATION.values())}
    factors = oz.compare(zoo).factors.query("criterion == 'bic'")
    assert factors.groupby("factor")["level"].agg(set).to_dict() == {
        "precision": {"equal", "gamma"},
        "mean_precision": {"shared", "condition"},
        "assumed_correlation": {"true", "0", "shared", "a/b", "condition"},
    }
    assert factors["balanced"].all()


def test_a_level_gains_nothing_from_having_more_models(fits):
    evidences = {"EP4": -100, "VP1": -100 + np.log(5), "VP4": -100}
    comparison = oz.compare([changed(fits[k], log_evidence=v) for k, v in evidences.items()])
    table = comparison.factors.query("factor == 'precision' and criterion == 'log_evidence'")
    assert dict(table[["level", "weight"]].to_numpy()) == pytest.approx(
        {"equal": 0.25, "gamma": 0.75}
    )
    assert not table["balanced"].any()
    common = comparison.factor_selection.set_index(["factor", "level"])["frequency"]
    # Three subjects who all prefer it can take its share no further than 4 / 5.
    assert 0.6 < common["precision", "gamma"] < 0.8 + 1e-9


def test_settings_that_mean_the_same_are_one_level(maxima):
    spelled_out = oz.observer("VP4", as_published=True).variant(
        "twin", assumed_correlation="x,x,x,y"
    )
    comparison = oz.compare(maxima["VP4"], posing_as(maxima["VP4"], spelled_out))
    assert comparison.factors.empty
    assert "same model" in comparison.notes[0]


def test_priors_are_a_factor_of_hierarchical_fits_only(fits, maxima):
    wide = oz.observer("VP4", as_published=True).variant(
        "wide", priors={"prior_present_mu": "Normal(0, 1)"}
    )
    comparison = oz.compare(fits["VP4"], posing_as(fits["VP4"], wide), {"wide": maxima["VP4"]})
    assert list(comparison.levels["group priors"]) == ["default", "prior_present_mu ~ Normal(0, 1)"]


def test_rejection_curves(maxima):
    def with_aic(name, aic):
        def change(group):
            if "n_parameters" not in group:
                return group
            return group.assign(log_likelihood=group["n_parameters"] - np.array(aic) / 2)

        return changed(maxima[name], change)

    aic = {"EP4": [30, 0, 50], "VP1": [0, 9, 8], "VP4": [4, 6, 0]}
    curves = oz.compare([with_aic(*item) for item in aic.items()]).rejection
    curves = curves.query("factor == 'precision' and criterion == 'aic'").set_index("level")
    corners = curves[["threshold", "subjects_rejecting"]]
    assert corners.loc["equal"].to_numpy().tolist() == [[0, 2], [30, 1], [50, 0]]
    assert corners.loc["gamma"].to_numpy().tolist() == [[0, 1], [6, 0]]


def test_a_users_rule_is_needed_only_to_refit(fits, tmp_path):
    @oz.rule
    def nearest(x):
        return 5 - np.abs(x).min()

    own = oz.Observer("own+" + "long" * 25, nearest, as_published=True)
    posing_as(fits["VP1"], own, rule_hash="1").save(tmp_path / "own.nc")
    comparison = oz.compare(tmp_path, fits["VP1"])
    assert list(comparison.levels["rule"]) == ["optimal", "nearest"]
    assert set(comparison.factors["factor"]) == {"rule"}
    assert_fits_a_terminal(comparison)
    with pytest.raises(oz.InputError, match="needs its rule, nearest"):
        oz.compare(tmp_path, prior_sensitivity=True)
    with pytest.raises(oz.InputError, match="not the one"):
        oz.compare(tmp_path, prior_sensitivity=True, rules=[nearest])


def test_labels_stay_text(fits, tmp_path):
    comparison = oz.compare({"=<b>\x1b[2J": fits["VP4"], "VP1": fits["VP1"]})
    assert "<b>" not in comparison._repr_html_()
    assert "\x1b" not in repr(comparison)
    comparison.save(tmp_path)
    assert "\n'=<b>" in (tmp_path / "comparison.csv").read_text()


def test_a_folder_is_read_without_its_draws(study_folder, fits, monkeypatch):
    from xarray.backends.h5netcdf_ import H5NetCDFArrayWrapper as Stored

    read, original = [], Stored._getitem
    monkeypatch.setattr(Stored, "_getitem", lambda *a: read.append(original(*a)) or read[-1])
    oz.compare(study_folder / "VP4.nc")
    pointwise = fits["VP4"].trace["log_likelihood/response"].size
    assert 0 < sum(np.size(values) for values in read) < pointwise / 2


def test_refusals(fits, maxima, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "VP1.nc").write_text("not NetCDF")
    refused = {
        "different data": [
            fits["VP4"],
            with_group(maxima["VP1"], "observed_data", lambda g: 1 - g),
        ],
        "both named VP4. Remove": [fits["VP4"], fits["VP4"]],
        "different observers": [fits["VP4"], {"VP4": maxima["VP1"]}],
        "holds no fits": tmp_path,
        "does not exist": tmp_path / "absent",
        "not a result": tmp_path / "broken",
        "nothing to compare": [],
        "Cannot compare a DataTree": fits["VP4"].trace,
    }
    for message, given in refused.items():
        with pytest.raises(oz.InputError, match=message):
            oz.compare(given)
    with pytest.raises(oz.InputError, match="hierarchical fit"):
        oz.compare(maxima, prior_sensitivity=True)


def test_the_command(study_folder, fits, tmp_path):
    folder = shutil.copytree(study_folder, tmp_path / "study")
    result = CliRunner().invoke(app, ["compare", str(folder)], catch_exceptions=False)
    for phrase in ("Higher is better", "Lower is better", "a new trial of a known subject"):
        assert phrase in result.stdout
    table = pd.read_csv(folder / "comparison.csv")
    assert " ".join(table) == (
        "model elpd_loo elpd_loo_se log_evidence log_evidence_se converged aic bic"
    )
    table = table.set_index("model").loc[MODELS]
    totals = pd.read_csv(folder / "mle.csv").groupby("model")[["aic", "bic"]].sum()
    pd.testing.assert_frame_equal(table[["aic", "bic"]], totals)
    expected = [fits[name].record["log_evidence"] for name in MODELS]
    assert list(table["log_evidence"]) == pytest.approx(expected, abs=1e-9)
    assert len(pd.read_csv(folder / "comparison" / "subjects.csv")) == 9

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app
from observerzoo.errors import FitFailure
from observerzoo.models.layout import Layout
from observerzoo.reports.recovery import write_recovery_page
from observerzoo.studies import recovery as module
from observerzoo.studies.recovery_bands import band, probability_inside, rank_counts
from observerzoo.studies.recovery_designs import resize
from observerzoo.studies.recovery_results import Recovery
from observerzoo.studies.recovery_study import Study, analyse
from observerzoo.studies.recovery_truths import draw_truth, read_source

TINY = {"subjects": 1, "trials": 120, "rho": 1, "progress": False}


def layout_of(model, trials):
    return Layout.of(oz.observer(model, as_published=True), trials)


@settings(max_examples=15)
@given(st.integers(1, 5), st.integers(1, 3), st.floats(0.01, 0.6))
def test_a_bands_probability_is_that_of_counting_every_outcome(studies, draws, error):
    low, high = band(studies, error, draws)
    counts = np.array([rank_counts(r, draws) for r in product(range(draws + 1), repeat=studies)])
    share = ((low <= counts) & (counts <= high)).all(1).mean()
    assert probability_inside(low, high) == pytest.approx(share)
    assert share >= 1 - error - 1e-9


def test_a_band_is_no_wider_than_it_must_be():
    low, high = band(100, 0.05)
    counts = np.random.default_rng(0).multinomial(100, [0.01] * 100, 40_000).cumsum(1)
    assert ((counts < low) | (counts > high)).any(1).mean() == pytest.approx(0.05, abs=0.004)


def fits_with(ranks):
    labels = {"subjects": 1, "trials": 9, "true_model": "A", "model": "A"}
    row = {"method": "nuts", "subject": "1", "parameter": "<b>$x^$", "link": "identity"}
    return [
        {
            "labels": labels | {"study": i + 1},
            "scores": {"trusted": True},
            "estimates": [row | {"truth": i, "estimate": i + 2, "low": 3.5, "high": 1e3}],
            "ranks": own,
        }
        for i, own in enumerate(ranks)
    ]


RECORD = {"models": ["A"], "studies": 100, "truths": "prior", "simulate_with": {}, "seed": 0}


def test_calibration_names_what_is_wrong_and_keeps_text_as_text(tmp_path):
    narrow = np.r_[[0] * 15, 15:85, [99] * 15]
    ranks = [{"even": i, "<b>$x^$": int(narrow[i])} for i in range(100)]
    result = Recovery.of(RECORD | {"kind": "calibration"}, fits_with(ranks))
    assert result.calibrated is False
    assert result.calibration["inside"].tolist() == [True, False]
    assert probability_inside(*result.band) >= 1 - 0.01 / 2
    found = result.accuracy.iloc[0][["bias", "rmse", "correlation", "coverage"]]
    assert found.tolist() == pytest.approx([2, 2, 1, 0.96])
    page = write_recovery_page(result, tmp_path).read_text()
    assert "FAILED: the ranks of &lt;b&gt;$x^$ leave" in page


def test_each_criterion_chooses_in_its_own_direction():
    fits = fits_with([{}] * 4)
    for fit, (truth, model) in zip(fits, product("AB", "AB"), strict=True):
        fit["labels"] |= {"true_model": truth, "model": model, "study": 1}
        fit["scores"] |= dict.fromkeys(
            ["aic", "bic", "elpd_loo", "log_evidence"], 6.0 * (model == "B")
        )
    result = Recovery.of(RECORD | {"kind": "models", "models": ["A", "B"]}, fits)
    for criterion, row in {
        "AIC": [1, 0],
        "BIC": [1, 0],
        "LOO": [0, 1],
        "Bayes factor": [0, 1],
    }.items():
        assert result.matrix(criterion).to_numpy().tolist() == [row, row]
    against = result.confusion.query("true_model == 'A' and chosen == 'B'")
    assert against["lead"].tolist() == [3, 3, -6, -6]


def test_truths_have_the_stated_hierarchy():
    """log J = μ + δ_c + a_s + e: variances 1.5², 0.7², and 1.5 m² for an SD that is G(m)."""
    stimuli, rng = oz.make_design(2, 2, rho=[0, 1]), np.random.default_rng(0)
    layout = layout_of(oz.observer("EP6", as_published=True).variant(prior_present=0.5), stimuli)
    drawn = np.array([draw_truth(layout, stimuli, "prior", rng).latent for _ in range(300)])
    assert drawn.mean() == pytest.approx(np.log(20 / 15**2), abs=0.25)
    assert drawn.var() == pytest.approx(2.25 + 0.49 + 1.5 * (0.7**2 + 0.35**2), rel=0.2)
    assert np.diff(drawn, axis=1).var() == pytest.approx(3 * (0.7**2 + 0.35**2), rel=0.25)
    assert np.diff(drawn, axis=2).var() == pytest.approx(2 * 0.49 + 3 * 0.35**2, rel=0.25)


def test_truths_come_from_tables_and_fits(study, study_folder):
    layout = layout_of("EP1", study)
    table = pd.DataFrame({"subject": ["a", "b"], "mean_precision": [0.1, 1], "prior_present": 0.5})
    expected = [[[np.log(0.1), 0], [0, 0]]]
    np.testing.assert_allclose(read_source(layout, study, table), expected, atol=1e-12)
    with pytest.raises(oz.InputError, match="does not allow lapse"):
        read_source(layout, study, table.assign(lapse=0.2))
    with pytest.raises(oz.InputError, match="lack EP1"):
        read_source(layout, study, study_folder)
    posterior = oz.load(study_folder / "VP4.nc").trace["posterior"]["mean_precision"]
    drawn = read_source(layout_of("VP4", study), study, study_folder)[..., 0]
    assert drawn.mean(0) == pytest.approx(np.log(posterior).mean(["chain", "draw"]), abs=0.15)


def test_stimuli_are_cut_down_or_reused():
    stimuli = oz.make_design(2, 6)
    resized = resize(stimuli, subjects=3, trials=4).table
    assert resized.groupby(["subject", "condition"]).size().tolist() == [4] * 12
    assert resized["s1"].isin(stimuli.table["s1"]).all()


@pytest.mark.long
def test_a_recoverys_criteria_are_those_of_compare(study, study_folder):
    same = Study("another", 0, 0, None, study)  # the seed of those fits, which are cached
    scores = analyse(same, layout_of("VP1", study), "models", ["nuts", "mle"], False)["scores"]
    expected = oz.compare(study_folder).ranking.set_index("model").loc["VP1"]
    for name in ("aic", "bic", "elpd_loo", "log_evidence"):
        assert scores[name] == pytest.approx(expected[name], abs=1)


def test_calibration_fails_when_the_likelihood_is_wrong():
    priors = {"mean_precision_mu": "Normal(0, 0.3)", "mean_precision_subject_sd": "Gamma(2, 10)"}
    model = oz.observer("EP1", as_published=True).variant(priors=priors, prior_present=0.5)
    options = {"kind": "calibration", "studies": 2, "quick": True, **TINY}
    assert oz.recover(model, **options).calibrated
    assert not oz.recover(model, simulate_with={"lapse": 1.0}, **options).calibrated


def test_a_failed_fit_is_named_and_a_rerun_does_only_the_rest(tmp_path, monkeypatch):
    failing, fitted = [1], []

    def watched(study, *arguments):
        if study.index in failing:
            raise ArithmeticError("on purpose")
        fitted.append(study.index)
        return analyse(study, *arguments)

    def run(studies, **options):
        return oz.recover(
            "EP1",
            as_published=True,
            studies=studies,
            method="mle",
            parameters="typical",
            **TINY,
            **options,
        )

    undisturbed = run(3)
    monkeypatch.setattr(module, "analyse", watched)
    with pytest.raises(FitFailure, match=r"EP1 on study 2 of EP1 .* failed: on purpose"):
        run(2, out=tmp_path)
    assert not list(tmp_path.glob("*.csv"))
    failing.clear()
    pd.testing.assert_frame_equal(run(3, out=tmp_path).estimates, undisturbed.estimates)
    assert sorted(fitted) == [0, 1, 2]
    next(tmp_path.glob("studies/*.json")).write_text('{"format": 1, "lab')
    pd.testing.assert_frame_equal(run(3, out=tmp_path).scores, undisturbed.scores)
    assert len(fitted) == 4
    for other in ({"studies": 2}, {"studies": 3, "seed": 1}):
        with pytest.raises(oz.InputError, match="--overwrite"):
            run(out=tmp_path, **other)


@pytest.mark.long
def test_the_command_plans_a_study(tmp_path):
    (tmp_path / "values.csv").write_text("mean_precision,prior_present\n0.5,0.5\n")
    arguments = "recover --model EP1 --model EP2 --method mle --studies 1 --subjects 1 --rho 1"
    arguments += " --trials 100 --trials 200"
    paths = ["--parameters", str(tmp_path / "values.csv"), "--out", str(tmp_path)]
    result = CliRunner().invoke(app, arguments.split() + paths, catch_exceptions=False)
    assert "How often the true model was chosen" in result.stdout
    assert pd.read_csv(tmp_path / "chances.csv")["share"].tolist() == [1] * 8
    assert (tmp_path / "figures/recovery-planning.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "models"}, "at least two"),
        ({"kind": "calibration", "parameters": "typical"}, "from the prior"),
        ({"studies": 10**9}, "limits are"),
        ({"studies": 0}, "whole number"),
        ({"subjects": 10**6}, "over the limit"),
        ({"subjects": 10**8, "like": oz.make_design(1, 2)}, "over the limit"),
        ({"simulate_with": {"mean_precision": 1.0}, "trials": 2}, "holds fixed"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(oz.InputError, match=message):
        oz.recover("VP9", **options)


def test_an_observer_with_a_whole_number_is_recovered_without_it():
    size = {"studies": 1, "subjects": 1, "trials": 20_000, "progress": False}
    found = oz.recover("frequency_of_seeing", method="mle", parameters="typical", **size).estimates
    assert found["parameter"].tolist() == ["quantum_efficiency"]
    assert found["estimate"].item() == pytest.approx(found["truth"].item(), rel=0.2)


def test_a_simulator_with_levels_and_an_ordered_array_is_recovered():
    sigma = oz.Parameter("sigma", (0.2, 40), 4, by="contrast")
    edges = oz.Parameter("edges", (-20, 20), 0, size=2, ordered=True, spacing=5)
    design = {"s": range(-12, 13, 2), "contrast": ["low", "high"]}

    @oz.simulator(responses=["a", "b", "c"], parameters=[sigma, edges], design=design)
    def rating(s, sigma, edges):
        return np.diff([0, *ndtr((edges - s) / sigma), 1])

    truth = pd.DataFrame({"contrast": ["low", "high"], "sigma": [5, 2], "edges1": -3, "edges2": 4})
    size = {"studies": 1, "subjects": 1, "trials": 8000, "progress": False}
    found = oz.recover(
        rating.variant(lapse=0.001), method="mle", parameters=truth, **size
    ).estimates
    expected = {"sigma[high]": 2, "sigma[low]": 5, "edges[1]": -3, "edges[2]": 4}
    assert dict(found[["parameter", "truth"]].to_numpy()) == pytest.approx(expected)
    assert dict(found[["parameter", "estimate"]].to_numpy()) == pytest.approx(expected, abs=0.3)

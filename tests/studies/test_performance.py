import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app
from observerzoo.models.performance.rates import margins
from observerzoo.models.rule import Rule
from observerzoo.models.rules.search import largest_ratio, threshold
from observerzoo.models.zoo import RULES
from observerzoo.reports.dissertation import ideal


def correct(model, **given):
    return oz.performance(model, **given).table["proportion_correct"].to_numpy()


@pytest.mark.parametrize(
    ("size", "targets", "sigma_x", "rho", "expected"),
    [
        (2, 1, 4, 0, {0: 0.703}),
        (4, 1, 4, 0.5, {0: 0.643, 0.9: 0.642}),
        (4, 1, 4, 1, {0: 0.784, 0.9: 0.903, 1: 1}),
        (4, 1, 15, 0, {0: 0.540, 0.99: 0.585}),
        (4, 1, 15, 0.5, {0: 0.543, 0.5: 0.530, 0.99: 0.531}),
        (4, 2, 4, 0.5, {0: 0.767, 0.9: 0.816}),
        (4, 3, 4, 0, {0: 0.883, 0.9: 0.959}),
        (4, 3, 4, 0.5, {0: 0.869, 0.9: 0.945}),
    ],
)
def test_ideal_detectors_match_a_million_dense_trials(size, targets, sigma_x, rho, expected):
    design = {"set_size": size, "n_targets": targets, "sigma_x": sigma_x, "rho": rho}
    found = correct("correlated_EP", **design, noise_correlation=list(expected))
    assert found == pytest.approx(list(expected.values()), abs=0.002)


def test_mean_orientation_matches_its_closed_form_within_the_stated_errors():
    grid = {"set_size": [1, 4, 7], "rho": [0, 0.5, 1], "noise_correlation": [0, 0.5, 1]}
    t = oz.performance("mean_EP", sigma_x=4, draws=1 << 15, **grid).table
    ratio = (1 + (t.set_size - 1) * t.noise_correlation) / (1 + (t.set_size - 1) * t.rho)
    exact = 1 - np.arctan(4 / 15 * np.sqrt(ratio)) / np.pi
    assert exact[(t.set_size == 4) & (t.rho == 0.5)].round(4).tolist() == [0.9468, 0.917, 0.8964]
    scores = (t.proportion_correct - exact) / t.proportion_correct_se
    assert scores.abs().max() < 4.5
    assert 0.4 < np.sqrt(np.mean(scores**2)) < 2


def test_the_dissertations_mean_estimates():
    estimates = zip((0, 1 / 3, 2 / 3, 1), (0.110, 0.108, 0.115, 0.265), strict=True)
    found = [correct("VP9", rho=rho, mean_precision=mean)[0] for rho, mean in estimates]
    assert found == pytest.approx([0.600, 0.599, 0.611, 0.729], abs=0.004)


def test_photon_counting_is_exact():
    lights = {"low_mean": 4, "high_mean": [7, 9], "quantum_efficiency": 1}
    table = oz.performance("photon_map", **lights).table
    assert table["map_criterion"].round(4).tolist() == [5.3608, 6.1658]
    found = table[["hits", "false_alarms", "proportion_correct"]].round(5).to_numpy().tolist()
    assert found == [[0.69929, 0.21487, 0.74221], [0.79322, 0.11067, 0.84127]]
    assert correct("photon_2afc", **lights).round(5).tolist() == [0.81656, 0.91918]


@pytest.mark.parametrize(
    ("model", "errors"), [("photon_map", 0.2), ("photon_matching", 0.32), ("photon_ml", 0.5)]
)
def test_a_prior_without_evidence(model, errors):
    assert 1 - correct(model, low_mean=4, high_mean=4, base_rate=0.8) == pytest.approx(errors)


@settings(max_examples=12)
@given(
    st.sampled_from(["equal", "gamma"]),
    st.integers(1, 5),
    st.floats(0, 1),
    st.floats(1, 20),
    st.floats(0.05, 0.95),
)
@pytest.mark.long
def test_no_rule_beats_the_ideal_detector(precision, size, rho, sigma_x, other):
    def outcome(rule, **own):
        design = {"set_size": size, "rho": rho, "sigma_x": sigma_x, "draws": 1 << 13}
        design |= {"precision_scale": 0.1} if precision == "gamma" else {}
        return oz.performance(oz.Observer("any", rule, precision), **design, **own).table

    ideal = oz.observer("correlated_EP").rule
    best = outcome(ideal, noise_correlation=[0, other])
    pairs = [
        (0, outcome(threshold, threshold=2 * sigma_x * other)),
        (0, outcome(largest_ratio, prior_present=other)),
        (0, outcome(oz.observer("EP1").rule, assumed_correlation=other)),
        (1, outcome(ideal, noise_correlation=other, assumed_correlation=other)),
        (1, outcome(ideal, noise_correlation=other, assumed_sigma_s=30 * other)),
    ]
    for row, rival in pairs:
        error = np.hypot(best.proportion_correct_se[row], rival.proportion_correct_se[0])
        assert rival.proportion_correct[0] <= best.proportion_correct[row] + 4 * error


@given(st.floats(0, 30), st.floats(0, 10), st.floats(0.05, 0.95), st.floats(0, 1))
@settings(max_examples=25)
@pytest.mark.long
def test_no_rule_beats_the_ideal_counter(low, step, base_rate, efficiency):
    lights = {"low_mean": low, "high_mean": low + step, "base_rate": base_rate}
    best = correct("photon_map", **lights)[0] + 1e-12
    lights["quantum_efficiency"] = [efficiency, 1]
    assert correct("photon_criterion", **lights, count_threshold=range(60)).max() <= best
    assert max(*correct("photon_matching", **lights), *correct("photon_ml", **lights)) <= best


@pytest.mark.parametrize("rule", [rule for rule in RULES.values() if isinstance(rule, Rule)])
def test_many_displays_at_once_match_one_at_a_time(rule):
    rng = np.random.default_rng(0)
    x, precision = rng.normal(0, 12, (3, 9000)), 0.1
    known = {"sigma_s": 15, "rho": 0.4, "assumed_sigma_s": 12, "assumed_correlation": 0.6}
    known |= {"noise_correlation": 0.3, "distractor_mean": 2, "n_targets": 2, "rho_values": (0, 1)}
    criteria = {rule.criterion.name: 0.5 * rule.criterion.acts_as_log_odds}
    found = margins(oz.Observer("any", rule), known | criteria, x, precision)
    for i in (0, 8191, 8999):
        own = known | {"x": x[:, i], "precision": np.full(3, precision)}
        expected = rule.function(*(own[name] for name in rule.arguments))
        assert found[i] == pytest.approx(expected, abs=1e-3)


def test_own_rules_see_targets_in_every_place_and_may_branch():
    @oz.rule
    def first(x):
        return 1 - abs(x[0])

    @oz.rule
    def branching(x):
        return 1.0 if abs(x[0]) < 1 else -1.0

    design = {"sigma_x": 0.01, "sigma_s": 1e4, "rho": 0, "draws": 4096}
    for own in (first, branching):
        table = oz.performance(oz.Observer("own", own, "equal"), **design).table
        assert table["hits"][0] == pytest.approx(0.25, abs=0.025)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"intensity": 3}, "no setting 'intensity'"),
        ({"rho": 1.2}, "from 0 to 1"),
        ({"set_size": 2.5}, "whole number"),
        ({"n_targets": 2}, "expects one target"),
        ({"sigma_x": 4, "mean_precision": 1}, "one of the two"),
        ({"lapse": np.nan}, "between 0 and 1"),
        ({"rho": np.linspace(0, 1, 200), "sigma_x": range(1, 200)}, "the limit"),
    ],
)
def test_bad_settings_are_refused(given, message):
    with pytest.raises(oz.InputError, match=message):
        oz.performance("VP9", **given)


def test_the_command_writes_a_table_and_figures(tmp_path):
    words = "performance --model EP1 --set sigma_x=4 --at set_size=2 --at rho=0:1:3 --out"
    assert CliRunner().invoke(app, [*words.split(), str(tmp_path)]).exit_code == 0
    table = pd.read_csv(tmp_path / "performance.csv")
    assert table["rho"].tolist() == [0, 0.5, 1]
    assert table["proportion_correct"][0] == pytest.approx(0.703, abs=0.002)
    assert {path.name for path in tmp_path.glob("*.png")} == {"performance.png", "boundary.png"}
    again = CliRunner().invoke(app, [*words.split(), str(tmp_path), "--seed", "1"])
    assert "--overwrite" in str(again.exception)


@pytest.mark.long
def test_the_figures_come_with_findings(tmp_path, monkeypatch):
    monkeypatch.setattr(ideal, "_RHO", [0, 0.5, 0.9, 1])
    text = ideal.write_ideal_observer_figures(tmp_path)
    figures = list(tmp_path.glob("*.png"))
    assert len(figures) == 8
    assert all(f"({path.name})" in text for path in figures)
    assert sum(path.stat().st_size for path in figures) < 1e6
    assert "rises steadily with ρ_x: **does not hold**" in text
    assert "hurt the judging of a mean: holds" in text

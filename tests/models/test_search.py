import dense
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import observerzoo as oz
from observerzoo.models.rules.search import local_log_ratios, optimal

VALUES = {
    "mean_precision": 0.1,
    "precision_scale": 0.4,
    "assumed_correlation": 0.4,
    "prior_present": 0.52,
    "decision_noise": 0.001,
    "lapse": 0.001,
}


def predict(trials, model, /, **values):
    return oz.predict(trials, model, pd.DataFrame([VALUES | values]))


@pytest.mark.parametrize("size", range(1, 9))
@pytest.mark.parametrize("rho", [0, 0.4, 1])
@pytest.mark.parametrize("typical", [1e-8, 0.1, 1e3])
def test_decision_variable_equals_dense_algebra(size, rho, typical):
    rng = np.random.default_rng(size)
    for _ in range(5):
        precision = typical * np.exp(rng.normal(size=size))
        stimulus = 15 * (rho**0.5 * rng.normal() + (1 - rho) ** 0.5 * rng.normal(size=size))
        stimulus[0] *= rng.integers(2)
        x = stimulus + rng.normal(size=size) / precision**0.5
        expected = dense.log_ratio(x, precision, 15, rho)
        local = local_log_ratios(x, precision, 15, rho, 0)
        assert np.logaddexp.reduce(local) - np.log(size) == pytest.approx(expected, 1e-7, 1e-7)
        if abs(expected) < 70:
            assert optimal.function(x, precision, 15, rho, 0) == pytest.approx(expected, 1e-7, 1e-7)


@given(
    st.lists(st.tuples(st.floats(-40, 40), st.floats(-8, 1)), min_size=1, max_size=8),
    st.floats(0, 1),
    st.floats(0.1, 10),
)
def test_decision_variable_ignores_order_sign_and_units(items, rho, units):
    x, precision = np.array([x for x, _ in items]), np.exp([log for _, log in items])
    changed = optimal.function(-units * x[::-1], precision[::-1] / units**2, 15 * units, rho, 0)
    assert changed == pytest.approx(optimal.function(x, precision, 15, rho, 0), 1e-6, 1e-6)


@pytest.mark.parametrize(
    ("size", "values"),
    [
        (1, {}),
        (4, {}),
        (4, {"assumed_correlation": 1.0, "mean_precision": 8.0}),
        (4, {"assumed_correlation": 0.0, "mean_precision": 0.0003, "precision_scale": 0.0}),
        (4, {"mean_precision": 0.02, "precision_scale": 2.0, "prior_present": 0.5001}),
        (8, {"decision_noise": 0.5, "lapse": 0.1}),
    ],
)
def test_compiled_probabilities_equal_a_dense_simulation(size, values):
    trials = oz.make_design(subjects=1, trials=4, rho=0.8, set_size=size)
    rng, values = np.random.default_rng(0), VALUES | values
    expected = [dense.p_present(stimulus, values, 15, 30_000, rng) for stimulus in trials.stimuli]
    model = "VP3" if values["precision_scale"] else "EP3"
    assert predict(trials, model, **values) == pytest.approx(expected, abs=4 * 0.5 / 30_000**0.5)


def test_one_item_with_equal_precision_has_a_closed_form():
    trials, precision = oz.make_design(subjects=1, trials=40, rho=0, set_size=1), 0.05
    gain = 1 + precision * 225
    edge = np.sqrt((np.log(gain) + 2 * np.log(0.52 / 0.48)) / (precision * (1 - 1 / gain)))
    s = trials.stimuli[:, 0]
    inside = ndtr((edge - s) * precision**0.5) - ndtr((-edge - s) * precision**0.5)
    p = predict(trials, "EP3", mean_precision=precision, precision_scale=0, lapse=0.0)
    assert p == pytest.approx(inside, abs=3e-4)


def test_predictions_follow_their_rows_in_any_order():
    trials = oz.make_design(subjects=2, trials=20, set_size=[2, 4])
    order = np.random.default_rng(0).permutation(len(trials))
    shuffled = oz.read_trials(trials.table.iloc[order], require_response=False)
    assert (predict(shuffled, "VP3") == predict(trials, "VP3")[order]).all()


def test_default_observer_is_as_accurate_as_the_dissertations():
    table = oz.simulate("VP9", subjects=11, trials=2000).table
    correct = (table["response"] == table["target_present"]).groupby(table["rho"]).mean()
    assert correct.to_numpy() == pytest.approx([0.600, 0.599, 0.611, 0.729], abs=0.012)


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        ("VP3", {"sharpness": 1}, "sharpness"),
        ("EP3", {}, "precision_scale"),
        ("VP3", {"assumed_correlation": 1.2}, "between 0 and 1"),
        ("VP3", {"subject": "nobody"}, "0 rows for subject 1"),
        ("VP3", {"model": "VP9"}, "are for VP9"),
    ],
)
def test_a_wrong_parameters_table_is_refused(model, change, message):
    with pytest.raises(oz.InputError, match=message):
        predict(oz.make_design(subjects=1, trials=4), model, **change)

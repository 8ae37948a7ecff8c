"""The field's observers, against plain NumPy and against their authors' stored fits."""

import field_numpy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app
from observerzoo.models import field
from observerzoo.models.field.causal import LocationPrior

OBSERVERS = {one.name: one for family in field.FAMILIES for one in family.OBSERVERS}
VALUES = {
    **{"mean_precision": 14, "precision_scale": 6, "set_size_power": -0.8, "slot_precision": 4},
    **{"capacity": 3.4, "swap_rate": 0.08, "miss_rate": 0.2, "guess_rate": 0.3},
    **{"prior_present": 0.6, "prior_change": 0.6, "prior_same": 0.7},
    **{"detection_inverse_temperature": 1.5, "localisation_inverse_temperature": 0.7},
    **{"sensory_noise": 4, "decision_noise": 0.4, "criterion": 14, "vestibular_noise": 6},
    **{"visual_noise": 2.5, "auditory_noise": 4, "auditory_gain": 1.3, "motor_noise": 1.2},
    **{"visual_noise_factor": 1.2, "auditory_noise_factor": 1.5, "location_sd": 12},
    **{"laplace_weight": 0.6, "laplace_scale": 2},
    "boundaries_a": [-4, -1.5, -0.6, 0.1, 0.7, 2, 5],
    "boundary_slopes_a": [0.03, -0.1, 0, 0.01, 0.04, -0.02, 0.1],
    "boundaries_b": [-1.5, -0.8, -0.3, 0.2, 0.9, 2.5, 7],
    "boundary_slopes_b": [-0.1, 0, -0.02, 0.03, -0.04, 0.02, 0.1],
}
DRAWS = 20_000


def values_of(model):
    return {name: VALUES[name] for name in model.free if name != "lapse"} | {"lapse": 0.0}


def some_trials(model, values):
    """A few of each task, of at most 4 items, with the model's own responses."""
    table = oz.simulate(model, pd.DataFrame([values]), subjects=1, trials=30, seed=2).table
    table = table[table.reindex(columns=["s5", "second5"]).isna().all(axis=1)]
    table = table[table["set_size"] != 3] if "set_size" in table else table
    tasks = table.groupby(table.get("task", table["subject"]))
    return tasks.head(14 // tasks.ngroups + 1).dropna(axis=1, how="all").reset_index(drop=True)


def assert_as_in_numpy(model, values):
    table, rng = some_trials(model, values), np.random.default_rng(0)
    ours = np.exp(oz.log_likelihood(table, model, pd.DataFrame([values])))
    plain = field_numpy.FAMILIES[model.name.partition("_")[0]]
    expected = np.array([plain(model.name, row, values, rng, DRAWS) for _, row in table.iterrows()])
    assert len(table) >= 10
    if model.name.startswith(("causal", "estimation")):
        np.testing.assert_allclose(ours, expected, rtol=0.01, atol=5e-4)
    else:
        assert (abs(ours - expected) < 4 * np.sqrt(expected * (1 - expected) / DRAWS) + 1e-4).all()


@pytest.mark.parametrize("name", OBSERVERS)
def test_a_model_gives_the_probabilities_of_plain_numpy(name):
    assert_as_in_numpy(oz.observer(name), values_of(OBSERVERS[name]))


def test_users_state_their_own_categories():
    own = {"category_mean": 9, "category_sd": 3, "narrow_sd": 2, "wide_sd": 20}
    model = oz.observer("confidence_bayes").variant(**own)
    assert_as_in_numpy(model, values_of(model) | own)


@given(
    x=st.floats(-60, 60),
    sd=st.floats(0.3, 30),
    scale=st.floats(0.1, 50),
    weight=st.sampled_from([0, 0.01, 0.5, 1]),
)
def test_the_peaked_prior_is_updated_as_by_quadrature(x, sd, scale, weight):
    places = np.linspace(-260, 260, 104_001)
    parts = [-(places**2) / 50 - np.log(50 * np.pi) / 2, -abs(places) / scale - np.log(2 * scale)]
    shares = np.log(np.maximum([[1 - weight], [weight]], 1e-30))
    logs = np.logaddexp(*parts + shares) - ((x - places) / sd) ** 2 / 2
    posterior = np.exp(logs - logs.max())
    mass = integrate.trapezoid(posterior, places)
    evidence = logs.max() + np.log(mass / (sd * np.sqrt(2 * np.pi)))
    expected = evidence, np.average(places, weights=posterior)
    assert LocationPrior(5, weight, scale).update(x, sd**2) == pytest.approx(expected, abs=2e-3)


def test_an_observer_who_sees_nothing_guesses_evenly():
    """Precisions far below the rounding of float32 must not favour one response."""
    table = pd.DataFrame({"task": ["detection", "localisation"], "s1": 0, "s2": 2.0, "subject": 1})
    values = {"mean_precision": [0.01], "precision_scale": 100, "prior_present": 0.5, "lapse": 0}
    logs = oz.log_likelihood(table.assign(response=1), "circular_search", pd.DataFrame(values))
    np.testing.assert_allclose(np.exp(logs), 0.5, atol=0.005)


def test_a_trial_with_two_changes_is_refused():
    table = oz.simulate("change_EP", subjects=1, trials=40).table
    table.loc[7, ["second1", "second2"]] = 1.0
    with pytest.raises(oz.InputError, match="changes several items"):
        oz.log_likelihood(table, "change_EP", pd.DataFrame([values_of(OBSERVERS["change_EP"])]))


def test_estimation_reads_degrees_with_a_target_as_it_reads_errors():
    model = oz.observer("estimation_VP_swap")
    values = pd.DataFrame([values_of(model)])
    table = oz.simulate(model, values, subjects=1, trials=60).table
    others = [name for name in table if name.startswith("nontarget")]
    errors = table[["subject", "set_size"]].assign(
        error=table["response"],
        **{x.replace("target", "target_error"): table["response"] - table[x] for x in others},
    )
    target = np.random.default_rng(0).uniform(0, 360, (len(table), 1))
    degrees = (np.degrees(table[["response", *others]]) + target) % 360
    degrees = degrees.assign(subject=1, target=target)
    expected = oz.log_likelihood(table, model, values)
    for form in (errors, oz.read_trials(degrees, needs=model.needs, angles="0-360")):
        np.testing.assert_allclose(oz.log_likelihood(form, model, values), expected, atol=2e-3)


def test_the_zoo_is_listed_by_family():
    listed = CliRunner().invoke(app, ["models"]).stdout
    for family in field.FAMILIES:
        block = listed.partition(f"{family.TITLE}\n")[2].partition("\n\n")[0]
        names = [line.split()[0] for line in block.splitlines()[1:]]
        assert names == [one.name for one in family.OBSERVERS]

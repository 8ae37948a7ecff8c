"""Simulators of each kind of response, against their closed forms."""

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr, softmax

import observerzoo as oz
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.exact import subject_log_likelihood
from observerzoo.models.designs import trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.parameter_table import to_table, typical_values
from observerzoo.models.records import from_record, to_record

SIGMA = oz.Parameter("sigma", (0.2, 40), 4, by="contrast")
EDGES = oz.Parameter("edges", (-20, 20), 0, size=3, ordered=True)
MOTOR = oz.Parameter("motor", (0.5, 20), 2)
KAPPA = oz.Parameter("kappa", (0.1, 300), 8)
GRID = {"s": [-6, -1.5, 0, 4], "contrast": [0.1, 0.8]}
SDS = {"0.1": 5.0, "0.8": 2.0}
VALUES = pd.DataFrame({"contrast": [0.1, 0.8], "sigma": SDS.values(), "lapse": 0.1})


@oz.simulator(responses=["a", "b", "c", "d"], parameters=[SIGMA, EDGES], design=GRID)
def rating(random, s, sigma, edges):
    return np.sum(random.normal(s, sigma) > edges)


@oz.simulator(responses=["a", "b", "c", "d"], parameters=[SIGMA, EDGES], design=GRID)
def exact_rating(s, sigma, edges):
    return np.diff(np.concatenate([[0], ndtr((edges - s) / sigma), [1]]))


def items(random):
    return {"s": random.normal(0, 3, random.integers(1, 5)), "contrast": random.choice([0.1, 0.8])}


@oz.simulator(responses=oz.Item("s"), parameters=[SIGMA], design=items)
def largest(random, s, sigma):
    return np.argmax(s - sigma * np.log(random.exponential(1.0, len(s))))


@oz.simulator(responses=oz.Interval(-40, 40), parameters=[SIGMA, MOTOR], design=GRID)
def estimate(random, s, sigma, motor):
    x = random.normal(s, sigma)
    return oz.Normal([x, 10], motor, weights=[0.75, 0.25])


@oz.simulator(responses=oz.Circle(180), parameters=[KAPPA], design={"s": [-80, 0, 45]})
def angle(random, s, kappa):
    return oz.VonMises(s + random.vonmises(0, kappa) * 90 / np.pi, 20)


def sds(trials):
    return np.array([SDS[level] for level in trials.labels("contrast")])


def rating_form(trials, said):
    edges, s = np.array([-np.inf, -3, 0.5, 2, np.inf]), trials.numbers("s")
    low, high = (ndtr((edges[said.astype(int) + i] - s) / sds(trials)) for i in (0, 1))
    return 0.1 / 4 + 0.9 * (high - low)


def item_form(trials, said):
    s = trials.numbers("s")
    shares = softmax(np.nan_to_num(s / sds(trials)[:, None], nan=-np.inf), 1)
    return 0.1 / np.isfinite(s).sum(1) + 0.9 * shares[np.arange(len(s)), said.astype(int)]


def estimate_form(trials, said):
    seen = stats.norm.pdf(said, trials.numbers("s"), np.hypot(sds(trials), 1.5))
    return 0.1 / 80 + 0.9 * (0.75 * seen + 0.25 * stats.norm.pdf(said, 10, 1.5))


def angle_form(trials, said):
    from scipy.special import i0

    joint = np.sqrt(6**2 + 20**2 + 240 * np.cos((said - trials.numbers("s")) * np.pi / 90))
    return (0.1 + 0.9 * i0(joint) / i0(6) / i0(20)) / 180


RATING = VALUES.assign(edges1=-3, edges2=0.5, edges3=2)
CASES = {
    "rating": (rating, RATING, rating_form),
    "exact_rating": (exact_rating, RATING, rating_form),
    "item": (largest, VALUES, item_form),
    "estimate": (estimate, VALUES.assign(motor=1.5), estimate_form),
    "angle": (angle, pd.DataFrame({"kappa": [6], "lapse": 0.1}), angle_form),
}


@pytest.mark.parametrize("case", CASES)
def test_likelihoods_agree_with_closed_forms(case):
    model, values, form = CASES[case]
    trials = oz.simulate(model, values, subjects=2, trials=60)
    expected = np.log(form(trials, trials.responses))
    runs = np.array([oz.log_likelihood(trials, model, values, seed=i) for i in range(4)])
    assert runs[0] == pytest.approx(expected, abs=1e-9 if case == "exact_rating" else 0.03)
    assert runs.mean(0).sum() == pytest.approx(expected.sum(), abs=0.05)


@pytest.mark.parametrize("case", CASES)
def test_simulated_responses_have_the_closed_forms_distribution(case):
    """Each response's place in its own distribution is uniform."""
    model, values, form = CASES[case]
    trials = oz.simulate(model, values, subjects=1, trials=4000, seed=1)
    said, rng = trials.responses, np.random.default_rng(0)
    ends = {"estimate": (-40, 40), "angle": (-90, 90)}.get(case)
    step = (ends[1] - ends[0]) / 200 if ends else 1
    starts = np.arange(*ends, step) if ends else np.arange(4)
    masses = np.array([form(trials, np.full(len(said), x + step / 2)) * step for x in starts])
    passed = ((said - starts[:, None]) / step + (0 if ends else rng.random(len(said)))).clip(0, 1)
    assert stats.kstest((masses * passed).sum(0), "uniform").pvalue > 0.005


def test_predictions_name_their_columns():
    trials = oz.simulate(rating, RATING, subjects=1, trials=16)
    found = oz.predict(trials, rating, RATING)
    assert list(found) == ["p_a", "p_b", "p_c", "p_d"]
    assert found["p_c"].to_numpy() == pytest.approx(rating_form(trials, np.full(16, 2)), abs=1e-3)
    found = oz.predict(trials.table.drop(columns="response"), *CASES["estimate"][:2])
    mean = 0.9 * (0.75 * trials.numbers("s") + 2.5)
    assert found["mean_response"].to_numpy() == pytest.approx(mean, abs=0.03)


def test_an_item_keeps_the_number_of_its_column():
    table = pd.DataFrame({"subject": 1, "contrast": 0.8, "s1": [np.nan, 0], "s2": 0, "s3": 2})
    found = oz.predict(table, largest, VALUES.assign(lapse=0.2)).to_numpy()
    assert found[0] == pytest.approx([0, *(0.1 + 0.8 * softmax([0, 1]))], abs=2e-3)
    assert found.sum(1) == pytest.approx(1)
    said = oz.simulate(largest, VALUES, pd.concat([table[:1]] * 50)).table["response"]
    assert set(said) == {2, 3}


BOTH = oz.joint("both", {"rate": exact_rating, "place": estimate})


def test_a_joint_model_gives_each_task_its_own_likelihood():
    values = RATING.assign(motor=1.5)
    trials = oz.simulate(BOTH, values, subjects=2, trials=24)
    found, rated = oz.log_likelihood(trials, BOTH, values), trials.labels("task") == "rate"
    said = trials.responses
    expected = np.where(rated, rating_form(trials, said * rated), estimate_form(trials, said))
    assert np.exp(found) == pytest.approx(expected, rel=0.03)
    alone = trials_for(BOTH, trials, where={"task": "place"})
    assert Layout.of(BOTH, alone).free == ["sigma", "motor", "lapse"]


def test_a_record_holds_a_simulator_without_its_code():
    strict = BOTH.variant("strict", lapse=0.001, edges=[-1, 0, 1], sigma="a,a")
    opened = from_record(to_record(strict))
    assert opened == strict and opened.needs == strict.needs and repr(opened) == repr(strict)
    with pytest.raises(oz.InputError, match="only the name"):
        oz.simulate(opened, like=oz.simulate(strict, subjects=1, trials=8))


def study(model, trials=40):
    trials = oz.simulate(model, subjects=2, trials=trials)
    layout = Layout.of(model, trials)
    noise = np.random.default_rng(0).normal(0, 0.3, (3, 2, len(layout.free_values)))
    return layout, trials, layout.to_bounds(typical_values(layout) + noise)


def test_equal_trials_are_simulated_once_and_cells_travel():
    layout, trials, link_values = study(rating)
    cell = cloudpickle.loads(cloudpickle.dumps(split(layout, trials)["1"][0]))
    assert (len(cell.rows), len(cell.program), len(cell.inputs)) == (20, 4, 4)
    mapped = link_values[:, 0] @ cell.weights.T + cell.offset
    found = cell.simulate(mapped[:, :-1], np.full(20, 4096), "any")
    table = to_table(layout, trials, link_values[0]).drop(columns="model").assign(lapse=0)
    expected = np.exp(oz.log_likelihood(trials, exact_rating, table))[cell.rows]
    assert found[0] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    "model",
    [
        exact_rating.variant(effects={"sigma": "s"}),
        oz.observer("photon_criterion"),
        oz.observer("photon_2afc"),
    ],
    ids=lambda model: model.name,
)
def test_the_pytensor_likelihood_is_the_numpy_one(model):
    import pytensor.tensor as pt
    from pytensor import function
    from pytensor.compile import Mode

    layout, trials, link_values = study(model)
    cells, tensor = list(split(layout, trials).values()), pt.tensor3()
    total = subject_log_likelihood(cells, tensor)
    outputs = [total, pt.grad(total.sum(), tensor)]
    found, slopes = function([tensor], outputs, Mode("py", None))(link_values)

    def expected(points):
        return np.transpose([sum(c.exact_total(points[:, i]) for c in cells[i]) for i in (0, 1)])

    assert found == pytest.approx(expected(link_values))
    change = (expected(link_values + 1e-5) - expected(link_values - 1e-5)) / 2e-5
    assert slopes.sum(-1) == pytest.approx(change, rel=1e-4, abs=1e-5)


def test_a_slope_acts_on_the_link_scale_about_the_columns_mean():
    model = exact_rating.variant(effects={"sigma": "trial"})
    table = oz.simulate(exact_rating, RATING, subjects=1, trials=21).table.assign(trial=range(21))
    values = RATING.assign(sigma_by_trial=0.05)
    found = oz.log_likelihood(table, model, values)
    for trial in (0, 10, 20):
        shifted = RATING.assign(sigma=RATING["sigma"] * np.exp(0.05 * (trial - 10)))
        assert found[trial] == pytest.approx(oz.log_likelihood(table, exact_rating, shifted)[trial])
    later = oz.log_likelihood(table[12:], model, values.assign(trial_centre=10))
    assert later == pytest.approx(found[12:])


def test_the_function_still_runs_on_a_real_generator():
    assert rating(np.random.default_rng(0), s=50, sigma=1, edges=np.arange(3)) == 3

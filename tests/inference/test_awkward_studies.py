"""Awkward people and designs get the right numbers under default settings, by both interfaces."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app

pytestmark = pytest.mark.long


@pytest.fixture
def fitted(tmp_path):
    """Fit by the command line, and see that the API gives the same."""

    def fit(table, model, effect=None):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        table.to_csv(path := folder.with_suffix(".csv"), index=False)
        options = ["--effect", f"mean_precision={effect}"] if effect else []
        arguments = ["fit", str(path), "--model", model, "--out", str(folder), *options]
        assert CliRunner().invoke(app, arguments).exit_code == 0
        (saved,) = map(oz.load, folder.glob("*.nc"))
        again = oz.fit(oz.read_trials(path), saved.observer, progress=False)
        assert again.record["log_evidence"] == pytest.approx(saved.record["log_evidence"])
        assert saved.trusted
        return saved

    return fit


def equal_precision(design, **values):
    truth = pd.DataFrame([{"mean_precision": 0.1, "prior_present": 0.5} | values])
    return oz.simulate("EP1", truth, design).table.copy()


def covers(fit, parameter, value):
    row = fit.summary(of="sample").set_index("parameter").loc[parameter]
    return abs(row["mean"] - value) < 3 * row["sd"] < max(abs(value), 0.1)


def test_lapses_do_not_pass_for_variable_precision(fitted):
    table = equal_precision(oz.make_design(4, 400, rho=[0, 0.67]), lapse=0.1)
    equal, variable = fitted(table, "EP1"), fitted(table, "VP1")
    assert equal.record["log_evidence"] > variable.record["log_evidence"] - 1
    assert covers(equal, "lapse", 0.1)


def test_one_who_guesses_one_who_is_near_perfect_and_one_who_left_early(fitted):
    rng, table = np.random.default_rng(0), equal_precision(oz.make_design(5, 200, rho=[0, 0.67]))
    slips = rng.random(len(table)) < 0.01
    odd = {"4": rng.integers(2, size=len(table)), "5": table["target_present"] ^ slips}
    for subject, response in odd.items():
        table["response"] = np.where(table["subject"] == subject, response, table["response"])
    table = table.drop(table[table["subject"] == "3"].sample(360, random_state=0).index)
    equal, variable = fitted(table, "EP1"), fitted(table, "VP1")
    assert equal.record["log_evidence"] > variable.record["log_evidence"] - 1
    precision = np.log(equal.draws["mean_precision"])
    means, sds = precision.mean(("chain", "draw")), precision.std(("chain", "draw"))
    assert (abs(means - np.log(0.1)) < 3 * sds).sel(subject=["1", "2", "3"]).all()
    assert means.sel(subject="5") == means.max()
    assert equal.draws["lapse"].sel(subject="4").median() > 0.7


def test_one_who_always_says_present(fitted):
    table = equal_precision(oz.make_design(4, 200, rho=[0, 0.67]))
    table.loc[table["subject"] == "4", "response"] = 1
    fit = fitted(table, "EP1")
    assert fit.predict(fit.trials)[fit.trials.table["subject"] == "4"].mean() > 0.98


def test_precise_people_among_widely_spread_distractors(fitted):
    design = oz.make_design(3, 500, rho=[0, 0.67], sigma_s=40)
    fit = fitted(equal_precision(design, mean_precision=4), "EP1")
    assert covers(fit, "mean_precision", 4) and covers(fit, "prior_present", 0.5)


def test_precision_that_falls_with_set_size(fitted):
    design = oz.make_design(3, 800, rho=0, set_size=[1, 2, 4, 8])
    fit = fitted(equal_precision(design, mean_precision=0.4, set_size_power=-1), "EP1")
    assert covers(fit, "set_size_power", -1) and covers(fit, "prior_present", 0.5)


def test_the_names_of_groups_leave_the_evidence_alone(fitted):
    table = equal_precision(oz.make_design(6, 200, rho=0))
    first, second = (
        fitted(table.assign(group=[names[int(x) % 3] for x in table["subject"]]), "EP1", "group")
        for names in ("abc", "zam")
    )
    errors = [fit.record["log_evidence_se"] for fit in (first, second)]
    difference = first.record["log_evidence"] - second.record["log_evidence"]
    assert abs(difference) < 3 * np.hypot(*errors) < 0.6

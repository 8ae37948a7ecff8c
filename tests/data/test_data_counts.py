"""Reading the tasks other than search."""

import pandas as pd
import pytest

import observerzoo as oz
from observerzoo.data import summarise
from observerzoo.files import write_csv
from observerzoo.models.zoo import DISSERTATION, ZOO, observers

FLASHES = pd.DataFrame({"intensity": [10, 50], "seen": [1, 3], "trials": [4, 3]})
OUTCOMES = pd.DataFrame({"Hits": [8], "Misses": 2, "False alarms": 3, "Correct rejections": 9})


def test_counts_are_the_trials_that_they_stand_for():
    each = pd.DataFrame({"intensity": [50, 10] * 3 + [10], "seen": [1, 0] * 3 + [1]})
    counted = oz.read_trials(FLASHES)
    assert counted.task.name == "frequency_of_seeing"
    assert counted.fingerprint == oz.read_trials(each).fingerprint


@pytest.mark.parametrize(
    ("extra", "task"),
    [({}, "signal_detection"), ({"low_mean": 4, "high_mean": 7}, "photon_yes_no")],
)
def test_the_four_outcomes(extra, task):
    trials = oz.read_trials(OUTCOMES.assign(**extra))
    assert trials.task.name == task
    row = summarise(trials).iloc[0]
    assert (row["trials"], row["hit_rate"], row["false_alarm_rate"]) == (22, 0.8, 0.25)


def test_the_signal_is_part_of_the_fingerprint():
    table = pd.DataFrame({"isold": [1, 0, 1], "sayold": [1, 0, 0]})
    other = table.assign(isold=[1, 0, 0])
    assert oz.read_trials(table).fingerprint != oz.read_trials(other).fingerprint


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FLASHES.assign(seen=[5, 3]), "row 1: '5' is more than"),
        (FLASHES.assign(seen=[0.25, 1]), "not a proportion"),
        (FLASHES.assign(trials=10**12), "1 to 10,000,000"),
        (FLASHES.assign(intensity=[-1, 2]), "from 0 up"),
        (FLASHES.drop(columns="trials"), "is a count"),
        (FLASHES.assign(seen=[90, 5], trials=100), "look reversed"),
        (OUTCOMES.drop(columns="Misses"), "no misses column"),
        (OUTCOMES.assign(low_mean=7, high_mean=4), "below low_mean"),
        (pd.DataFrame({"isold": 1, "sayold": [1], "rho": 0, "tilt": 3}), "no orientation columns"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(oz.InputError, match=message):
        oz.read_trials(table)


def test_columns_of_other_tasks_are_only_carried_along_in_search():
    table = oz.make_design(1, 10).table.assign(response=1, intensity=3, trials=9, task="main")
    trials = oz.read_trials(table)
    assert (trials.task.name, len(trials), trials.table["task"][0]) == ("search", 40, "main")


# One model for each kind of table.
KINDS = {(one.rule.task, one.needs): name for name, one in ZOO.items() if one.rule.task != "search"}


@pytest.mark.parametrize("name", KINDS.values())
def test_simulated_files_are_read_with_no_options(name, tmp_path):
    trials = oz.simulate(name, subjects=2, trials=20)
    write_csv(trials.table, tmp_path / "trials.csv")
    again = oz.read_trials(tmp_path / "trials.csv", needs=ZOO[name].needs)
    assert (again.task.name, again.fingerprint) == (ZOO[name].rule.task, trials.fingerprint)


def test_a_model_of_another_task_is_refused_before_any_work(tmp_path):
    with pytest.raises(oz.InputError, match="VP9 is a model of target detection"):
        oz.fit_all(FLASHES, "VP9", out=tmp_path / "fits")
    assert not (tmp_path / "fits").exists()
    with pytest.raises(oz.InputError, match="--task mean_orientation"):
        oz.simulate("mean_EP", like=oz.make_design(1, 10))


def test_signal_detection_is_simulated_in_the_conditions_of_a_table():
    table = pd.DataFrame({"condition": ["easy", "hard"], "d_prime": [8, 0], "criterion": 0})
    trials = oz.simulate("signal_detection", table, subjects=1, trials=400, base_rate=0.25)
    assert trials.table["target_present"].mean() == 0.25
    assert summarise(trials)["proportion_correct"].tolist() == pytest.approx([1, 0.5], abs=0.07)


def test_all_is_still_the_twenty():
    assert [model.name for model in observers("all")] == list(DISSERTATION)
    assert len(DISSERTATION) == 20

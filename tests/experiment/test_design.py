"""Designs have the stated statistics, and schedules come back through the reader."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from observerzoo.data import make_design, make_schedule, read_trials, write_schedule
from observerzoo.errors import InputError
from observerzoo.experiment.displays import gabor

SMALL = {"subjects": 2, "rho": (0, 1), "blocks": 2, "block_trials": 2, "practice_trials": 2}


def test_distractors_have_the_stated_covariance():
    table = make_design(1, 40_000, rho=(0.25, 1), sigma_s=(5, 30), set_size=3).table
    for (rho, sigma_s), cell in table[table.target_present == 0].groupby(["rho", "sigma_s"]):
        covariance = np.cov(cell[["s1", "s2", "s3"]].T) / sigma_s**2
        np.testing.assert_allclose(covariance, rho + (1 - rho) * np.eye(3), atol=0.04)


def test_targets_are_balanced_within_set_size_and_spread_over_places():
    trials = make_design(1, 4000, rho=0.5, set_size=(2, 8), n_targets=2)
    present, targets = trials.table["target_present"], trials.stimuli == 0
    assert (targets.sum(1) == 2 * present).all()
    assert (pd.crosstab(trials.set_size, present) == 1000).all(axis=None)
    np.testing.assert_allclose(targets[trials.set_size == 8].sum(0), 250, atol=50)


def test_adding_subjects_leaves_earlier_ones_alone():
    two, three = make_schedule(**SMALL), make_schedule(**SMALL | {"subjects": 3})
    assert two.equals(three.head(len(two)))
    assert not two.equals(make_schedule(**SMALL, seed=1))


@pytest.mark.parametrize(
    "wrong",
    [
        {"rho": 2},
        {"sigma_s": (5, 9)},
        {"set_size": 33},
        {"n_targets": 5},
        {"trials": 0},
        {"seed": -1},
    ],
)
def test_impossible_designs(wrong):
    with pytest.raises(InputError):
        make_design(**wrong)


def test_the_default_is_the_dissertations_experiment():
    schedule = make_schedule()
    first = schedule[schedule.subject == "1"]
    assert first.stage.value_counts().to_dict() == {"test": 3600, "practice": 200, "demo": 10}
    assert first.stage.tolist()[:61] == ["demo"] * 10 + ["practice"] * 50 + ["test"]
    test = schedule[schedule.practice == 0]
    assert set(test.groupby(["subject", "session_number", "block_number"]).size()) == {150}
    assert set(test.groupby(["subject", "session_number", "rho"]).target_present.sum()) == {450}
    assert test.groupby("subject").rho.first().nunique() > 1
    assert first.break_ms.sum() == 4 * 6 * 30_000
    one, two = first.x1 + 1j * first.y1, first.x2 + 1j * first.y2
    np.testing.assert_allclose(abs(one), 3.2, atol=1e-3)
    np.testing.assert_allclose(np.angle(two / one, deg=True), 45, atol=0.05)


def test_a_schedule_with_responses_is_read_and_never_overwritten(tmp_path):
    schedule = make_schedule(**SMALL, set_size=(1, 3))
    paths = write_schedule(schedule, tmp_path)
    assert all(name.isidentifier() and name.isascii() for name in schedule)
    variables = json.loads((tmp_path / "jspsych/subject_001.json").read_text())
    assert [trial["s1"] for trial in variables] == pd.read_csv(paths[0])["s1"].tolist()
    for path in paths:
        pd.read_csv(path).eval("response = target_present").to_csv(path, index=False)
    trials = read_trials(tmp_path)
    assert (trials.subjects, trials.conditions) == (["1", "2"], ["0", "1"])
    np.testing.assert_equal(
        trials.stimuli, schedule.query("practice == 0")[["s1", "s2", "s3"]].values
    )
    with pytest.raises(InputError, match="never overwritten"):
        write_schedule(schedule, tmp_path, overwrite=True)


def test_a_different_schedule_is_replaced_only_when_asked(tmp_path):
    paths = write_schedule(make_schedule(**SMALL), tmp_path)
    before = paths[0].read_text()
    write_schedule(make_schedule(**SMALL), tmp_path)
    other = make_schedule(**SMALL | {"subjects": 1, "seed": 1})
    with pytest.raises(InputError, match="--overwrite"):
        write_schedule(other, tmp_path)
    assert paths[0].read_text() == before
    write_schedule(other, tmp_path, overwrite=True)
    assert paths[0].read_text() != before
    assert {path.stem for path in tmp_path.rglob("*.*")} == {"subject_001"}


def test_a_positive_tilt_is_clockwise():
    up_and_right = np.array(0.2 * np.sin(np.pi / 6)), np.array(0.2 * np.cos(np.pi / 6))
    assert gabor(*up_and_right, 30) == pytest.approx(np.exp(-(0.2**2) / (2 * 0.26**2)))


def test_images_can_be_added_and_show_each_item_in_its_place(tmp_path):
    schedule = make_schedule(**SMALL | {"subjects": 1, "rho": 0, "demo_trials": 0})
    write_schedule(schedule, tmp_path)
    (path,) = write_schedule(schedule, tmp_path, images=True)
    for trial in pd.read_csv(path).itertuples():
        pixels = np.asarray(Image.open(tmp_path / trial.image_file))
        assert pixels.shape == (400, 400)
        assert pixels[int(200 - 40 * trial.y3), int(200 + 40 * trial.x3)] > 240
        review = np.asarray(Image.open(tmp_path / trial.review_image_file).convert("RGB"))
        assert (review == (0, 0, 255)).all(2).any() == trial.practice * trial.target_present

"""Mis-scaled and reversed data are caught, and honest data never are."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from observerzoo.data import make_design, read_trials
from observerzoo.errors import InputError

ITEMS = ["s1", "s2", "s3", "s4"]


@pytest.fixture
def study():
    table = make_design(3, 150).table
    right = np.random.default_rng(0).random(len(table)) < 0.7
    return table.assign(response=np.where(right, table.target_present, 1 - table.target_present))


@pytest.mark.parametrize(
    ("spoil", "message", "remedy"),
    [
        (np.radians, "--angles radians", {"angles": "radians"}),
        (lambda s: s % 180, "--angles 0-180", {"angles": "0-180"}),
        (lambda s: s + 90, "--target 90 ", {"target": 90}),
        (lambda s: s.mask(s != 0, s + 10), "--distractor-mean", {"distractor_mean": 10}),
        (lambda s: s * 1.3, r"SD of 19\.\d, but sigma_s is 15", {"trust": True}),
    ],
)
def test_wrong_scales_are_caught_and_the_remedy_works(study, spoil, message, remedy):
    study[ITEMS] = spoil(study[ITEMS])
    with pytest.raises(InputError, match=message):
        read_trials(study)
    notes = read_trials(study, **remedy).notes
    assert notes[-1].startswith("Warning") == ("trust" in remedy)


def test_one_subject_in_radians(study):
    study.loc[study.subject == "2", ITEMS] *= np.pi / 180
    with pytest.raises(InputError, match=r"subject '2'.*radians"):
        read_trials(study)


def test_reversed_codings(study):
    flipped = study.assign(response=1 - study.response)
    for table in (flipped, flipped.drop(columns="target_present")):
        with pytest.raises(InputError, match=r"reversed.*--present"):
            read_trials(table)
    assert read_trials(flipped, present=0).fingerprint == read_trials(study).fingerprint
    with pytest.raises(InputError, match="subject '3' look reversed"):
        read_trials(study.mask(study.subject == "3", flipped, axis=0))
    with pytest.raises(InputError, match="--target-code"):
        read_trials(study.assign(target_present=1 - study.target_present))


def test_probe_displays_without_responses_only_get_a_warning(study):
    probes = study.drop(columns=["response", "target_present"]).assign(s1=80.0)
    assert read_trials(probes, require_response=False).notes[-1].startswith("Warning")


def test_displays_shared_by_subjects_count_once():
    few = make_design(1, 4, rho=1, seed=3).table.assign(response=1)
    shared = few.loc[few.index.repeat(500)].assign(subject=np.tile(np.arange(500), 4))
    assert len(read_trials(shared).subjects) == 500


@settings(derandomize=True, deadline=None, max_examples=16)
@given(
    trials=st.sampled_from([1, 2, 5, 20, 400]),
    rho=st.sampled_from([0, 0.5, 1]),
    sigma_s=st.sampled_from([2, 15, 30]),
    set_size=st.sampled_from([1, 4, (1, 2, 16)]),
    bias=st.sampled_from([0, 0.5, 1]),
    decimals=st.sampled_from([0, 6]),
    seed=st.integers(0, 10**6),
)
def test_no_false_alarms(trials, rho, sigma_s, set_size, bias, decimals, seed):
    table = make_design(3, trials, rho, sigma_s, set_size, seed=seed).table
    table = table.round(dict.fromkeys(table.filter(regex=r"s\d"), decimals))
    table["response"] = np.random.default_rng(seed).random(len(table)) < bias
    assert len(read_trials(table)) == len(table)

"""Reading a table for what its models need."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import circmean, circstd

import observerzoo as oz
from observerzoo.data import read_parameters, read_trials, summarise
from observerzoo.data.needs import JointNeeds, Needs
from observerzoo.data.responses import Circle, Interval, Item, Labels
from observerzoo.errors import InputError
from observerzoo.files import write_csv
from observerzoo.models.layout import Layout
from observerzoo.results.tree import result_tree, saved_trials

TURN = 2 * np.pi
SIDES = Needs(Labels(("left", "right")), ("s",), ("contrast",))
TILTS = pd.DataFrame(
    {
        "participant": ["b", "a", "a", "a"],
        "task": "search",
        "Contrast": ["10", "2.0", "2", "2"],
        "s1": [1.5, 2, 3, 4],
        "s2": [None, None, 5, 6],
        "s3": [None, 7, 8, None],
        "response": ["Right", "left", "right", ""],
    }
)
ERROR = Circle(TURN, origin="target")
REPORT = Needs(ERROR, ("nontarget", "set_size"), kinds={"nontarget": ERROR})
JOINT = JointNeeds(
    "task",
    {
        "where": Needs(Interval(-45, 45, margin=5), ("s",), ("level",)),
        "same": Needs(Labels(("same", "different")), ("s", "other")),
        "never": Needs(Item("place")),
    },
)
TASKS = pd.DataFrame(
    {
        "task": ["same", "where", "where"],
        "s": [1, 2, 3],
        "other": [4, None, None],
        "level": [9, 1, 2],
        "response": ["different", "46.5", "-3"],
    }
)


def test_columns_stems_and_labels():
    trials = read_trials(TILTS, needs=SIDES)
    assert trials.responses.tolist() == [1, 0, 1]
    assert trials.table["response"].tolist() == ["right", "left", "right"]
    np.testing.assert_equal(trials.numbers("s"), [[1.5, np.nan, np.nan], [2, 7, np.nan], [3, 5, 8]])
    assert (trials.levels("contrast"), trials.conditions) == (["2", "10"], ["all"])
    assert "task" not in trials.known_columns
    assert summarise(trials)['"right"'].tolist() == [0.5, 1]
    levels = read_parameters(pd.DataFrame({"contrast": [2.0], "sd": 1}), labels=["contrast"])
    assert levels["contrast"].tolist() == ["2"]


def test_an_item_is_numbered_by_its_column():
    trials = read_trials(TILTS.assign(response=[1, 3, 3, 2]), needs=Needs(Item("s")))
    assert trials.responses.tolist() == [0, 1, 2, 1]
    assert trials.with_responses([0, 1, 1, 0]).table["response"].tolist() == [1, 3, 2, 1]


def test_each_task_has_needs_of_its_own():
    trials = read_trials(TASKS, needs=JOINT)
    assert trials.responses.tolist() == [1, 46.5, -3]
    assert {task: rows.tolist() for task, (_, rows) in trials.parts.items()} == {
        "where": [1, 2],
        "same": [0],
    }
    assert trials.levels("level") == ["1", "2"]
    assert trials.with_responses(trials.responses).fingerprint == trials.fingerprint
    alone = read_trials(TASKS[1:].drop(columns=["task", "other"]), needs=JOINT, task="where")
    assert alone.responses.tolist() == [46.5, -3]


def reports(seed, count=120):
    """The true errors and non-targets in radians, and the absolute angles behind them."""
    rng = np.random.default_rng(seed)
    error, target = rng.vonmises(0, 4, count), rng.uniform(0, TURN, count)
    others = rng.uniform(-np.pi, np.pi, (count, 2))
    others[rng.random(count) < 0.3] = np.nan
    absolute = np.column_stack([target + error, target, target[:, None] + others]) % TURN
    names = ["response", "target", "nontarget1", "nontarget2"]
    return error, others, pd.DataFrame(absolute, columns=names)


@settings(derandomize=True, deadline=None, max_examples=6)
@given(
    seed=st.integers(0, 999),
    scale=st.sampled_from([("degrees", 360), ("0-180", 180), ("0-pi", np.pi), (None, TURN)]),
    as_errors=st.booleans(),
)
def test_every_form_of_a_continuous_report(tmp_path_factory, seed, scale, as_errors):
    error, others, table = reports(seed)
    if as_errors:
        errors = table[["target", "nontarget1", "nontarget2"]].rsub(table["response"], axis=0)
        table = errors.set_axis(["error", "nontarget_error1", "nontarget_error2"], axis=1)
    trials = read_trials(table * scale[1] / TURN, needs=REPORT, angles=scale[0])
    np.testing.assert_allclose(trials.responses, error, atol=1e-12)
    np.testing.assert_allclose(trials.numbers("nontarget"), others, atol=1e-12)
    assert trials.numbers("set_size").tolist() == (1 + np.isfinite(others).sum(1)).tolist()
    assert summarise(trials)[["mean", "sd"]].iloc[0].tolist() == pytest.approx(
        [circmean(error, np.pi, -np.pi), circstd(error)]
    )
    write_csv(trials.table, path := tmp_path_factory.mktemp("again") / "t.csv")
    assert read_trials(path, needs=REPORT).fingerprint == trials.fingerprint


ANGLES = reports(0)[2]
DEGREES = Needs(Circle(360), ("target",))


@pytest.mark.parametrize(
    ("table", "needs", "options", "message"),
    [
        (TILTS.replace("left", "up"), SIDES, {}, "'response', row 2: 'up' is none of"),
        (TILTS.replace("10", ""), SIDES, {}, "'Contrast', row 1: an empty cell"),
        (TILTS.drop(columns="Contrast"), SIDES, {}, "--column contrast=NAME"),
        (TILTS.assign(response=2), Needs(Item("s")), {}, "row 1 and 1 other row: '2' is not the"),
        (TILTS.assign(response=[0, 2, 1, 0]), Needs(Item("s")), {}, "from 1.* add 1"),
        (TILTS.assign(response=[0, 3, 1, 0]), Needs(Item("s")), {}, "from 1.*--missing"),
        (TILTS.assign(response=[0, 2, 1, None]), Needs(Labels((1, 2, 3))), {}, "row 1.* add 1"),
        (TILTS.assign(response=[0, 3, 1, None]), Needs(Labels((1, 2, 3))), {}, "row 1.*--missing"),
        (TILTS, replace(SIDES, kinds={"s": Interval(0, 7)}), {}, "'s3', row 3: '8.0' is outside"),
        (TILTS.assign(s2=["(4.07)", 1, 2, 3]), SIDES, {}, "'s2', row 1: '.4.07.' is not a number"),
        (TILTS.assign(s=["1,358.8", 1, 2, 3]), SIDES, {}, "'1,358.8' is not a number"),
        (TILTS.assign(s=[500, "1,250", 750, 3]), SIDES, {}, "row 2: '1,250' may have a thousands"),
        (TILTS, SIDES, {"sigma_s": 15}, "no model reads sigma_s"),
        (TASKS.replace("46.5", "51"), JOINT, {}, "row 2: '51' is outside .* -45 to 45"),
        (TASKS.replace("same", "demo"), JOINT, {}, "row 1: 'demo' .* --where task=where "),
        (TASKS.assign(other=None), JOINT, {}, "'other', row 1: an empty cell"),
        (TASKS.drop(columns="task"), JOINT, {}, "--task NAME"),
        (np.degrees(ANGLES), REPORT, {}, "row 1.*--angles degrees"),
        (np.degrees(ANGLES) / 2, REPORT, {"angles": "degrees"}, "--angles 0-180"),
        (np.degrees(ANGLES) / 4, REPORT, {"angles": "0-180"}, "only half of it"),
        (ANGLES, REPORT, {"angles": "degrees"}, "--angles radians"),
        (ANGLES, DEGREES, {}, "look like radians"),
        (ANGLES, DEGREES, {"angles": "radians"}, "does not say which"),
        (ANGLES.rename(columns={"target": "hue"}), REPORT, {}, "--column target=NAME"),
        (ANGLES.fillna(0), REPORT, {}, "Zeros fill the last places of nontarget"),
        (pd.DataFrame({"error": abs(reports(0)[0])}), Needs(ERROR), {}, "No error is negative"),
        (pd.concat([ANGLES, ANGLES]), REPORT, {}, "saved twice"),
        (ANGLES, [REPORT, DEGREES], {}, "different circles"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(table, needs, options, message):
    with pytest.raises(InputError, match=message):
        read_trials(table, needs=needs, **options)


def test_one_column_is_not_taken_in_silence_for_a_whole_display():
    needs = oz.observer("change_VP").needs
    table = pd.DataFrame({"second": [0, 0.5, -1], "set_size": [2, 4, 8], "response": [0, 1, 1]})
    assert "one item of second" in " ".join(read_trials(table, needs=needs).notes)
    assert "Warning" not in " ".join(read_trials(table.assign(set_size=1), needs=needs).notes)


def test_non_targets_padded_with_zeros():
    table = ANGLES.assign(set_size=ANGLES.count(axis=1) - 1)
    padded, clean = (read_trials(t, needs=REPORT) for t in (table.fillna(0), ANGLES))
    assert padded.fingerprint == clean.fingerprint


def test_the_target_follows_from_the_response_and_its_error():
    error, others, table = reports(1)
    trials = read_trials(table.drop(columns="target").assign(error=error), needs=REPORT)
    np.testing.assert_allclose(trials.responses, error, atol=1e-12)
    np.testing.assert_allclose(trials.numbers("nontarget"), others, atol=1e-12)


def test_choices_in_place_of_ratings_are_pointed_out():
    table = pd.DataFrame({"s": np.arange(100), "response": [1, 2] * 50})
    notes = read_trials(table, needs=Needs(Labels(tuple(range(1, 9))), ("s",))).notes
    assert "8 responses, only '1', '2' occur" in notes[-1]


def test_a_copied_block_is_pointed_out():
    notes = read_trials(pd.concat([ANGLES, ANGLES[90:]]), needs=REPORT).notes
    assert any(note.startswith("Warning") and "30 rows" in note for note in notes)


def test_items_are_measured_from_the_target():
    table = oz.make_design(1, 20).table.assign(response=1)
    circle = Circle(TURN, origin="target_orientation")
    needs, items = Needs(Labels((0, 1)), ("s",), kinds={"s": circle}), table.filter(regex=r"s\d")
    turned = table.assign(**(items + 170) % 180)
    with pytest.raises(InputError, match="Hardly any trial has an item"):
        read_trials(turned, needs=needs, angles="0-180")
    trials = read_trials(turned, needs=needs, angles="0-180", target=170)
    np.testing.assert_allclose(trials.numbers("s"), 2 * np.radians(items), atol=1e-12)


def test_several_models_get_the_same_trials():
    other = Needs(Labels(("right", "left")), ("size",))
    table = TILTS.assign(area=[1, 2, 3, 4])
    both = read_trials(table, needs=[SIDES, other], columns={"size": "area"})
    first, second = (read_trials(both, needs=needs) for needs in (SIDES, other))
    assert first.fingerprint == read_trials(table, needs=SIDES).fingerprint
    assert (second.responses.tolist(), second.numbers("size").tolist()) == ([0, 1, 0], [1, 2, 3])
    backwards = replace(second, table=second.table[::-1])
    assert first.matching(backwards).tolist() == [2, 1, 0]
    assert first.matching(second.with_responses([1, 1, 0])) is None


def test_a_result_holds_its_needs_and_only_the_kept_columns(tmp_path):
    table = TASKS.assign(**{"trial": [1, 2, 3], "rt (m/s)": 0.5, "email": "a@b"})
    trials = read_trials(table, needs=JOINT, keep=["trial", "rt (m/s)"])
    layout = Layout(oz.observer("signal_detection"), {"all": False})
    result_tree(layout, trials, {}, {}).to_netcdf(tmp_path / "t.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "t.nc", engine="h5netcdf") as tree:
        again = saved_trials(tree)
    assert (again.needs, again.fingerprint) == (JOINT, trials.fingerprint)
    assert set(trials.table) - set(again.table) == {"email"}
    assert again.table["trial"].tolist() == [1, 2, 3]

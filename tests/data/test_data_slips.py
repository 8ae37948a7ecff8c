"""Files that could be misread give the trials of a clean one, or a message that names the cause."""

import json

import numpy as np
import pandas as pd
import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli.check import check
from observerzoo.data import read_trials
from observerzoo.data.summary import timing
from observerzoo.errors import InputError

CORE = ["subject", "target_present", "response"]


def yes_no(seed=0, trials=40):
    rng = np.random.default_rng(seed)
    signal = rng.integers(2, size=2 * trials)
    return pd.DataFrame(
        {
            "subject": np.repeat(["S1", "S2"], trials),
            "trial": np.tile(np.arange(trials) + 1, 2),
            "signal": signal,
            "response": np.where(rng.random(2 * trials) < 0.8, signal, 1 - signal),
            "rt": rng.uniform(0.3, 1.5, 2 * trials).round(3),
        }
    )


CLEAN = yes_no()
RIGHT = CLEAN.signal == CLEAN.response
YES_KEY = CLEAN.subject.map({"S1": "f", "S2": "j"})


def words(column, no, yes):
    return column.map({0: no, 1: yes})


def run(path, *options):
    app = typer.Typer()
    app.command()(check)
    return CliRunner().invoke(app, [str(path), *options], catch_exceptions=False).stdout


def as_options(keywords):
    for name, value in keywords.items():
        flag = "--column" if name == "columns" else "--" + name.replace("_", "-")
        for text in map("=".join, value.items()) if isinstance(value, dict) else [value]:
            yield from (flag, str(text))


AS_CLEAN = {
    "a value like its header": (
        CLEAN.assign(signal=words(CLEAN.signal, "noise", "signal")),
        {"target_code": "signal"},
    ),
    "columns named like counts": (CLEAN.assign(seen=CLEAN.response, nTrials=40, hits=3), {}),
    "words like a header": (
        pd.DataFrame(
            {
                "id": CLEAN.subject,
                "old": words(CLEAN.signal, "no", "yes"),
                "said": words(CLEAN.response, "no", "yes"),
                "ok": "yes",
            }
        ),
        {"columns": {"subject": "id", "target_present": "old", "response": "said"}},
    ),
    "go/no-go": (
        CLEAN.assign(response=words(CLEAN.response, None, "space")),
        {"present": "space", "absent": "none"},
    ),
    "two names for the subject": (
        CLEAN.rename(columns={"subject": "Participant Private ID"}).assign(
            PROLIFIC_PID=CLEAN.subject + "x", participant=""
        ),
        {},
    ),
    "an orientation": (CLEAN.assign(orientation=45), {}),
    "outcomes": (
        CLEAN[["subject"]].assign(
            kind=(2 * CLEAN.signal + CLEAN.response).map(
                dict(enumerate(["CR", "false alarm", "Miss", "hit"]))
            )
        ),
        {},
    ),
    "accuracy": (CLEAN.drop(columns="response").assign(Accuracy=RIGHT), {}),
    "keys by subject": (
        CLEAN.assign(
            response=YES_KEY.where(CLEAN.response == 1, YES_KEY.map({"f": "j", "j": "f"})),
            yes_key=YES_KEY,
        ),
        {"present_column": "yes_key"},
    ),
    "time-outs": (pd.concat([CLEAN, CLEAN.head(3).assign(response=-1)]), {"missing": -1}),
    "other rows": (
        pd.concat([CLEAN.assign(day=1.0), yes_no(1).assign(day=2.0)]),
        {"where": {"day": "1"}},
    ),
    "the keys of instructions": (
        CLEAN.rename(columns={"response": "answer.keys"}).assign(
            **{"key_resp.keys": ["space"] + [None] * 79}
        ),
        {},
    ),
    "a very long cell": (CLEAN.assign(page=['<p a="b, c">\n' * 20_000] + [""] * 79), {}),
}


@pytest.mark.parametrize("case", AS_CLEAN)
def test_read_as_the_clean_file(case, tmp_path):
    table, options = AS_CLEAN[case]
    table.to_csv(tmp_path / "t.csv", index=False)
    trials = read_trials(tmp_path / "t.csv", **options)
    assert trials.table[CORE].to_numpy().tolist() == (
        CLEAN[["subject", "signal", "response"]].to_numpy().tolist()
    )
    first = CLEAN.head(40)
    rates = [f"{first.response[first.signal == shown].mean():.3f}" for shown in (1, 0)]
    assert run(tmp_path / "t.csv", *as_options(options)).splitlines()[-2].split()[4:6] == rates


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.concat([CLEAN, CLEAN.tail(40)]), {}, "rows 81 to 120 repeat DataFrame, rows 41 to 80"),
        (pd.concat([CLEAN.head(12), CLEAN]), {}, "rows 13 to 24 repeat DataFrame, rows 1 to 12"),
        (pd.concat([CLEAN, CLEAN])[["subject", "signal", "response"]], {}, "saved twice"),
        (AS_CLEAN["go/no-go"][0], {"present": "space"}, "--absent none"),
        (CLEAN.rename(columns={"subject": "tag"}), {}, "--column subject=tag"),
        (CLEAN.rename(columns={"subject": "mturk_worker"}).sample(frac=1), {}, "looks like it"),
        (CLEAN.drop(columns="response").assign(correct=CLEAN.signal), {}, "the right answer"),
        (CLEAN.rename(columns={"signal": "old"}), {}, "target_present=NAME"),
        (CLEAN, {"where": {"subject": ["S1", "S3"]}}, "No row has subject 'S3'"),
        (CLEAN, {"where": {"day": 1}}, "no column 'day'"),
        (CLEAN, {"keep": "age"}, "no column 'age'"),
    ],
    ids=range(11),
)
def test_refusals(table, options, message):
    with pytest.raises(InputError, match=message):
        read_trials(table, **options)


def test_one_file_twice_in_a_folder(tmp_path):
    for name, rows in {"a": CLEAN[:40], "a (copy)": CLEAN[:40], "b": CLEAN[40:]}.items():
        rows.drop(columns="subject").to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.raises(InputError, match=r"a\.csv, rows 2 to 41 repeat a \(copy\)\.csv"):
        read_trials(tmp_path)


@settings(derandomize=True, deadline=None, max_examples=8)
@given(
    seed=st.integers(0, 999),
    levels=st.sampled_from([2, 10, 400]),
    noise=st.sampled_from([0.02, 0.3, 3]),
    order=st.sampled_from(["again", "shuffled", "sorted"]),
)
def test_trials_that_are_merely_alike_stay(seed, levels, noise, order):
    """Even when the same stimuli come in the same order, and the answers nearly always agree."""
    rng = np.random.default_rng(seed)
    intensity = np.tile(rng.permutation(levels) / levels, 1200 // levels)
    seen = intensity + noise * rng.normal(size=1200) > 0.5
    table = pd.DataFrame({"intensity": intensity, "response": seen})
    if order != "again":
        table = table.sort_values(list(table)) if order == "sorted" else table.sample(frac=1)
    assert len(read_trials(table)) == 1200


def test_blocks_are_not_taken_for_people():
    one = CLEAN.rename(columns={"subject": "block"}).assign(hand=["l", "r"] * 40)
    assert read_trials(one).subjects == ["1"]


@pytest.mark.parametrize(("padding", "angles"), [(1000, None), (-99, None), (999, "0-180")])
def test_padding(padding, angles):
    table = oz.make_design(1, 30, set_size=(2, 4)).table.assign(response=1)
    padded = table.fillna(padding)
    with pytest.raises(InputError, match=f"--missing {padding} "):
        read_trials(padded, angles=angles)
    assert read_trials(padded, missing=padding).fingerprint == read_trials(table).fingerprint


def test_timeline_variables(tmp_path):
    design = oz.make_design(2, 5).table
    saved = pd.DataFrame(
        {"response": "j", "timeline_variables": map(json.dumps, design.to_dict("records"))}
    )
    pd.concat([pd.DataFrame({"response": [" "]}), saved]).to_csv(tmp_path / "t.csv", index=False)
    trials = read_trials(tmp_path / "t.csv", present="j")
    assert trials.fingerprint == oz.Trials(design.assign(response=1)).fingerprint


def test_a_condition_of_several_columns():
    table = CLEAN.assign(cue=["left", "right"] * 40, delay=np.repeat([1.0, 0.5] * 2, 20))
    trials = read_trials(table, columns={"condition": ["cue", "delay"]})
    assert trials.table["condition"][[0, 21]].tolist() == [
        "cue=left delay=1",
        "cue=right delay=0.5",
    ]
    assert len(trials.conditions) == 4


def test_where_tells_subjects_apart_as_they_are_written():
    table = CLEAN.assign(subject=np.repeat(["007", "7"], 40))
    assert read_trials(table, where={"subject": 7}).subjects == ["7"]
    assert len(read_trials(read_trials(table), where={"subject": "007", "trial": [1, 2]})) == 2


def test_the_column_of_keys_that_was_taken_is_named():
    notes = read_trials(AS_CLEAN["the keys of instructions"][0]).notes
    assert any("the response was taken from 'answer.keys'" in note for note in notes)


def test_displays_that_ran_long(tmp_path):
    # At 144 Hz, 100 ms are planned as 14 frames of 6.94 ms.
    shown = np.where(CLEAN.index.isin([11, 45]), 15, 14) * 1000 / 144
    table = CLEAN.assign(stimulus_ms=100, frame_ms=1000 / 144, shown_ms=shown)
    table.to_csv(tmp_path / "t.csv")
    assert (
        "2 of 80 trials (2.5%) ran long, by up to 7 ms: subject S1 trial 12; subject S2 trial 6."
        in run(tmp_path / "t.csv")
    )
    assert timing(read_trials(table.head(5))) == ["None of 5 timed trials ran long."]


def test_a_rule_of_an_unknown_task():
    with pytest.raises(InputError, match="not 'serch'"):
        oz.rule(lambda x: x[0], task="serch")


def warnings_of(table, **options):
    return " ".join(n for n in read_trials(table, **options).notes if n.startswith("Warning"))


def test_keys_that_differ_between_subjects_are_suspected():
    """Four in five right on 40 trials are too few to stop for."""
    said = CLEAN.signal.where(CLEAN.trial % 5 > 0, 1 - CLEAN.signal)
    other_key = YES_KEY.map({"f": "j", "j": "f"})
    table = CLEAN.assign(response=YES_KEY.where(said == 1, other_key), yes_key=YES_KEY)
    assert "subject 'S2' look reversed" in warnings_of(table, present="f")
    assert not warnings_of(table, present_column="yes_key")


@pytest.mark.parametrize(
    ("slip", "message"),
    [("s1", "'S1', 's1' count as"), ("S1.", "look alike"), ("<b>S1", r"(DataFrame, row 4)")],
)
def test_a_mistyped_label_is_pointed_out(slip, message):
    assert message in warnings_of(CLEAN.assign(subject=CLEAN.subject.mask(CLEAN.index == 3, slip)))


def test_accents_have_one_spelling():
    table = CLEAN.assign(subject=["Zo\u00eb", "Zoe\u0308"] * 40)
    assert read_trials(table, where={"subject": "Zoe\u0308"}).table["subject"].eq("Zoë").sum() == 80


def test_zeros_beyond_the_set_size_are_not_targets():
    table = oz.make_design(1, 30, set_size=(2, 4)).table.assign(response=1)
    sized = table.assign(SetSize=table.filter(regex=r"s\d").count(axis=1))
    assert read_trials(sized.fillna(0)).fingerprint == read_trials(table).fingerprint
    assert not warnings_of(sized)
    with pytest.raises(InputError, match="Zeros fill the last places"):
        read_trials(table.fillna(0))
    assert "does not fit 'SetSize'" in warnings_of(sized.assign(SetSize=4))

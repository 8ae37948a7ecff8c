"""Files as people and their software write them give the right trials."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from observerzoo.data import make_design, read_parameters, read_trials, sources, summarise
from observerzoo.errors import InputError
from observerzoo.files import write_csv

EXAMPLES = Path(__file__).parents[2] / "data"
PLAIN = (
    "subject,rho,target_present,response,s1,s2\n007,0.5,1,1,0,-12.5\nZoë,1,0,0,3.25,3.25\n"
    "007,0.5,0,1,20,7.5\n"
)
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "trials.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trials(path, **{"sigma_s": 15} | options)

    return read


def frame(**columns):
    return pd.DataFrame({"rho": 0, "sigma_s": 15, "response": 1, "s1": 5.0} | columns)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.rstrip(),
        PLAIN.encode("utf-16"),
        PLAIN.encode("cp1252"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace("-", "−"),
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace("\n", "\n\n,,,,,\n"),
        PLAIN.replace("0.5", "1/2"),
        PLAIN.replace("subject", "Participant").replace("s1,s2", "Ori 0 (deg),Ori 1 (deg)"),
        PLAIN.replace(",1,1,", ",TRUE,Yes,").replace(",0,0,", ",absent,no,"),
        PLAIN + "007,,,space,,\n",
        PLAIN + PLAIN.splitlines()[0],
        EUROPEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "Pilot study, May\n\n" + EUROPEAN,
    ],
    ids=range(15),
)
def test_spellings_of_one_table(read, content):
    table = read(content).table
    assert table.to_dict("list") == {
        "subject": ["007", "Zoë", "007"],
        "condition": ["0.5", "1", "0.5"],
        "rho": [0.5, 1, 0.5],
        "sigma_s": [15, 15, 15],
        "target_present": [1, 0, 0],
        "response": [1, 0, 1],
        "s1": [0, 3.25, 20],
        "s2": [-12.5, 3.25, 7.5],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (PLAIN.splitlines()[0], "no rows"),
        (PLAIN.replace("7.5", "oops"), r"column 's2', row 4: 'oops' is not a number"),
        (PLAIN.replace("7.5", "7,5"), "row 4: there are more cells"),
        (PLAIN + "007,0.5,0,1,2", "row 5: the file ends in the middle"),
        (PLAIN.replace("Zoë", "Z\0"), "cannot be read"),
        (PLAIN.replace("Zoë", ""), "row 3: an empty cell names no subject"),
        (PLAIN.replace(",0,0,", ",0,2,"), r"--present VALUE \(in Python, present="),
        (PLAIN.replace(",0,0,", ",2,0,"), "--target-code"),
        (PLAIN.replace("0.5", "50"), "not a correlation"),
        (PLAIN.replace("response", "key"), "--column response=NAME"),
        (PLAIN.replace("rho", "r"), "--rho"),
        (PLAIN.replace("s2", "s3"), "skip or repeat"),
        (PLAIN.replace("target_present", "Response"), "more than one column for response"),
    ],
    ids=range(14),
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_sigma_s_has_no_default_and_must_agree_with_its_column(read):
    with pytest.raises(InputError, match=r"SD of 10\.4.*--sigma-s"):
        read(PLAIN, sigma_s=None)
    with pytest.raises(InputError, match="contradicts --sigma-s 5"):
        read_trials(frame(s1=[1.0]), sigma_s=5)


def test_workbooks_and_parquet(read, tmp_path):
    trials = read(PLAIN)
    trials.table.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["pilot"]}).to_excel(book, sheet_name="about")
        trials.table.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    for name in ("t.parquet", "t.xlsx"):
        pd.testing.assert_frame_equal(read_trials(tmp_path / name).table, trials.table)
    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        trials.table.head(1).to_excel(book, sheet_name="more", index=False)
    with pytest.raises(InputError, match="--sheet"):
        read_trials(tmp_path / "t.xlsx")
    assert len(read_trials(tmp_path / "t.xlsx", sheet="more")) == 1


def test_a_file_for_each_subject(tmp_path):
    (tmp_path / "010.csv").write_text("rho,response,s1\n0,1,10\n")
    (tmp_path / "2.tsv").write_text("RHO\tS1\tS2\tResponse\n0\t2\t3\tno\n")
    (tmp_path / "README.txt").write_text("Two subjects")
    for source in (tmp_path, tmp_path / "*sv"):
        trials = read_trials(source, sigma_s=15)
        assert trials.subjects == ["2", "010"]
        assert trials.table.set_index("subject")["s1"].to_dict() == {"010": 10, "2": 2}
        assert trials.set_size.tolist() == [1, 2]
    (tmp_path / "3.csv").write_text("rho,key,s1\n0,1,10\n")
    with pytest.raises(InputError, match=r"no response column in '3\.csv'"):
        read_trials(tmp_path, sigma_s=15)


@pytest.mark.parametrize(
    "cell",
    [
        "[1.5, -2]",
        "[ 1.5 -2. ]",
        "1.5,-2",
        "1,5;-2",
        "c(1.5, -2)",
        "[np.float64(1.5), -2]",
        [1.5, -2],
    ],
)
def test_a_column_of_lists(cell):
    table = frame(orientations=[cell, "[7]", "[]"]).drop(columns="s1")
    np.testing.assert_equal(read_trials(table).stimuli, [[1.5, -2], [7, np.nan]])


def test_items_are_packed_left():
    trials = read_trials(frame(s1=[np.nan, 1], s2=[2, np.nan], s3=[3, np.nan]))
    np.testing.assert_equal(trials.stimuli, [[2, 3], [1, np.nan]])
    with pytest.raises(InputError, match="over 32 items"):
        read_trials(frame(**{f"s{i}": [1] for i in range(1, 34)}))


def test_named_columns_and_keys():
    table = frame(key=["['j']", ".", "None", "J"], tilt_a=[1, 2, 3, 4], tilt_b=9)
    trials = read_trials(table, columns={"response": "KEY", "stimuli": "tilt_*"}, present="j")
    assert trials.table["response"].tolist() == [1, 0, 1]
    assert trials.stimuli.tolist() == [[1, 9], [2, 9], [4, 9]]
    assert {"input_s1", "input_response"} < set(trials.table)
    assert "Left out 1 trial without a response." in trials.notes
    with pytest.raises(InputError, match="--absent"):
        read_trials(frame(response=[1, 2, -1]), present=2)
    assert read_trials(frame(response=[1, 2, -1]), present=2, absent=1).table["response"].sum() == 1


def test_only_fitting_leaves_out_practice_and_unanswered_trials():
    table = frame(
        s1=[1, 2, 3, None], response=[1, None, 0, 1], practice=[True, False, False, False]
    )
    assert read_trials(table).table["s1"].tolist() == [3]
    assert read_trials(table, require_response=False).table["s1"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "written", "expected"),
    [
        ({}, [100, -95], [100, -95]),
        ({"target": 45}, [45, 145], [0, 100]),
        ({"angles": "0-180"}, [170, 180], [-10, 0]),
        ({"angles": "0-180", "target": 170}, [5, 160], [15, -10]),
        ({"angles": "0-180", "target": 10, "distractor_mean": 80}, [10, 110], [0, 100]),
        ({"angles": "radians", "target": 1}, [1, 1 + np.pi / 6], [0, 30]),
        ({"angles": "0-pi"}, [np.pi * 5 / 6, 0], [-30, 0]),
    ],
)
def test_angles(options, written, expected):
    table = read_trials(frame(s1=written), **options).table
    np.testing.assert_allclose(table["s1"], expected)
    assert "distractor_mean" not in options or table["distractor_mean"].tolist() == [70, 70]


def test_a_target_column_is_applied_once():
    once = read_trials(frame(s1=[50, 80], target_orientation=[45, 90], n_targets=[1, 0])).table
    assert once["s1"].tolist() == read_trials(once).table["s1"].tolist() == [5, -10]
    assert once["n_targets"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("rho", "sigma_s", "conditions"),
    [
        ([0.33, 0.333, 1 / 3, 0.666, 0.67, 0.6667, 0, 1], 15, ["0", "0.333", "0.667", "1"]),
        ([0.3, 0.33, 0.99, 0.995], 15, ["0.3", "0.33", "0.99", "0.995"]),
        ([0.9999, 1], 15, ["0.9999", "1"]),
        ([1 / 3, 1 / 3], [5, 7.5], ["rho=0.333 sigma_s=5", "rho=0.333 sigma_s=7.5"]),
        (np.linspace(0, 1, 13), 15, ["all"]),
    ],
)
def test_default_conditions(rho, sigma_s, conditions):
    assert read_trials(frame(rho=rho, sigma_s=sigma_s)).conditions == conditions


def test_limits(read, monkeypatch):
    monkeypatch.setattr(sources, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(PLAIN)
    monkeypatch.setattr(sources.finding, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="GB"):
        read(PLAIN)


@settings(derandomize=True, deadline=None, max_examples=3)
@given(
    labels=st.lists(
        st.sampled_from(["007", "7", "1e3", "NA", "=A1", "'=x", "-a", "a,b", "1.0", "田中"]),
        min_size=2,
        max_size=2,
        unique=True,
    ),
    sizes=st.lists(st.integers(1, 32), min_size=1, max_size=3),
    seed=st.integers(0, 999),
)
def test_what_is_written_reads_back_in_any_order(tmp_path_factory, labels, sizes, seed):
    table = make_design(2, 3, set_size=sizes, seed=seed).table.sample(frac=1, random_state=seed)
    table["subject"] = table["subject"].map(dict(zip("12", labels, strict=True)))
    table.insert(5, "response", table["target_present"])
    path = tmp_path_factory.mktemp("written") / "trials.csv"
    write_csv(table, path)
    for source in (path, table, table.set_index("subject")):
        pd.testing.assert_frame_equal(
            read_trials(source).table, table.reset_index(drop=True), check_exact=True
        )


def test_other_columns_are_carried_along(read):
    table = read("rho;response;s1;age;code;note\n0;1;2;31,5;007;a\n0;1;3;40;012;\n").table
    assert table[["age", "code", "note"]].to_numpy().tolist() == [
        [31.5, "007", "a"],
        [40, "012", ""],
    ]


def test_summary(read):
    summary = summarise(read(PLAIN))
    assert summary.iloc[0].tolist() == ["007", "0.5", 2, 0.5, 1, 1, 1]
    assert np.isnan(summary["hit_rate"][1])


def test_parameters(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text("Fits\nSubject;Condition;Mean precision;gain\n007;0,333;0,5;2\n\n2;1;1e-2;\n")
    table = read_parameters(path)
    assert table.iloc[0].to_dict() == {
        "subject": "007",
        "condition": "0.333",
        "mean_precision": 0.5,
        "gain": 2,
    }
    assert np.isnan(table["gain"][1])
    with pytest.raises(InputError, match="'prior_present', row 1: 'half'"):
        read_parameters(pd.DataFrame({"prior_present": ["half"]}))


def test_the_examples_belong_together():
    trials = read_trials(EXAMPLES / "example_trials.csv")
    cells = read_parameters(EXAMPLES / "example_parameters.csv")[["subject", "condition"]]
    assert cells.equals(summarise(trials)[["subject", "condition"]])

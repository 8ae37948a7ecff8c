"""MATLAB, JSON, E-Prime and .xls files give the trials of the same table as a DataFrame."""

import json
import shutil

import hdf5storage
import numpy as np
import pandas as pd
import pytest
import xlwt
from scipy.io import savemat

import observerzoo as oz
from observerzoo.data import read_trials
from observerzoo.errors import InputError

ITEMS = ["s1", "s2", "s3"]
TABLE = oz.make_design(2, 3, set_size=(1, 3)).table.drop(columns="condition")
TABLE = TABLE.assign(response=np.random.default_rng(0).integers(2, size=len(TABLE)))
RIGHT = read_trials(TABLE).fingerprint
RECORDS = json.loads(TABLE.to_json(orient="records", double_precision=15))


def columns(table):
    fields = {name: table[name].to_numpy(float) for name in ("rho", "target_present", "response")}
    return fields | {"stimuli": table[ITEMS].to_numpy(), "sigma_s": 15.0}


def struct_array(records):
    array = np.empty((1, len(records)), [(name, object) for name in records[0]])
    for i, record in enumerate(records):
        array[0, i] = tuple(record.values())
    return array


def trial(row):
    items = row[ITEMS].dropna().to_numpy(float)
    return row.drop(ITEMS).to_dict() | {"orientations": items, "note": np.empty((0, 0))}


def save_7_3(path, variables):
    hdf5storage.savemat(str(path), variables, store_python_metadata=False)


SUBJECTS = TABLE["subject"].to_numpy(object)
MATLAB = {
    "a struct of columns": {"data": columns(TABLE) | {"subject": SUBJECTS}, "rate": 60.0},
    "variables": columns(TABLE) | {"subject": SUBJECTS.astype(float)},
    "a struct of structs": {
        "data": {
            "subject": SUBJECTS,
            "answers": {"response": TABLE["response"].to_numpy()},
            "shown": {name: cells for name, cells in columns(TABLE).items() if name != "response"},
        }
    },
    "a struct array": {"study": {"trials": struct_array([trial(r) for _, r in TABLE.iterrows()])}},
    "a struct for each subject": {
        "data": struct_array([columns(t) | {"subject": s} for s, t in TABLE.groupby("subject")])
    },
}


@pytest.mark.parametrize("save", [savemat, save_7_3])
@pytest.mark.parametrize("form", MATLAB)
def test_matlab(form, save, tmp_path):
    save(tmp_path / "t.mat", MATLAB[form])
    assert read_trials(tmp_path / "t.mat").fingerprint == RIGHT


@pytest.mark.parametrize("save", [savemat, save_7_3])
def test_matrices_are_listed_and_read_by_number(save, tmp_path):
    matrix = TABLE[["subject", "rho", "target_present", "response", *ITEMS]].to_numpy(float)
    save(tmp_path / "t.mat", {"main": matrix, "pilot": matrix[:5]})
    named = {"subject": 1, "rho": 2, "target_present": 3, "response": 4, "stimuli": "5-7"}
    with pytest.raises(InputError, match=r"2 tables: 'main' \(24 × 7\), 'pilot'.*--sheet"):
        read_trials(tmp_path / "t.mat", columns=named)
    assert read_trials(tmp_path / "t.mat", columns=named, sheet="main", sigma_s=15).fingerprint == (
        RIGHT
    )


def test_one_trial_is_not_one_for_each_item(tmp_path):
    savemat(tmp_path / "t.mat", {"response": 1, "stimuli": [4.0, -2, 7]})
    assert read_trials(tmp_path, rho=0, sigma_s=15).stimuli.tolist() == [[4, -2, 7]]


def test_an_array_that_was_never_filled(tmp_path):
    done = {"signal": [0, 1, 1, 0], "response": [0, 1, 0, 0], "rt": [0.5, 0.6, 0.4, 0.7]}
    savemat(tmp_path / "t.mat", {name: [*cells, 0, 0, 0] for name, cells in done.items()})
    with pytest.raises(InputError, match="rows 5 to 7 hold only zeros"):
        read_trials(tmp_path)


def test_a_sheet_for_each_subject(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name, table in [*TABLE.groupby("S" + TABLE["subject"]), ("pilot", TABLE)]:
            table.drop(columns="subject").to_excel(book, sheet_name=name, index=False)
    trials = read_trials(tmp_path, sheet="S*")
    assert trials.table["subject"].tolist() == ("t: S" + TABLE["subject"]).tolist()


def test_a_column_of_another_length_is_refused(tmp_path):
    savemat(tmp_path / "t.mat", columns(TABLE) | {"subject": [1, 2]})
    with pytest.raises(InputError, match="'subject' has 2 values, but 'response' has 24"):
        read_trials(tmp_path / "t.mat")


JSPSYCH = [
    row
    for record in RECORDS
    for row in (
        {"trial_type": "html-keyboard-response", "stimulus": "+", "response": None},
        {"response": record["response"], "timeline_variables": record | {"response": None}},
    )
]
JSON = {
    "array.json": json.dumps(RECORDS, indent=2),
    "collection.json": json.dumps({"trials": JSPSYCH}),
    "columns.json": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "jatos.txt": f"{json.dumps(JSPSYCH[:24])}\n{json.dumps(JSPSYCH[24:])}",
    "appended.txt": f"{json.dumps(JSPSYCH[:8])}{json.dumps(JSPSYCH[8:])}",
    "psiturk.json": json.dumps({"data": [{"trialdata": row} for row in JSPSYCH]}),
    "nested.jsonl": "\n".join(
        json.dumps({"subject": s, "data": t.drop(columns="subject").to_dict("records")})
        for s, t in TABLE.groupby("subject")
    ),
}


@pytest.mark.parametrize("name", JSON)
def test_json(name, tmp_path):
    (tmp_path / name).write_text(JSON[name])
    assert read_trials(tmp_path).fingerprint == RIGHT


def test_jatos_results_without_a_subject_are_not_pooled(tmp_path):
    parts = [
        t.drop(columns="subject").to_json(orient="records") for _, t in TABLE.groupby("subject")
    ]
    (tmp_path / "t.txt").write_text("\n".join(parts))
    with pytest.raises(InputError, match="--column subject=jatos_result"):
        read_trials(tmp_path)
    assert read_trials(tmp_path, columns={"subject": "jatos_result"}).fingerprint == RIGHT


@pytest.mark.parametrize("archived", [False, True])
def test_a_jatos_export(archived, tmp_path):
    """An answer was sent again with the next result, and two results hold no trials."""
    table = TABLE.assign(answer_uuid=[f"a{i}" for i in range(len(TABLE))])
    results = [table[:9].to_csv(index=False), table[8:].to_csv(index=False), '{"agreed": true}', ""]
    for number, text in enumerate(results):
        folder = tmp_path / "export" / f"study_result_{number}" / f"comp-result_{number}"
        folder.mkdir(parents=True)
        (folder / "data.txt").write_text(text)
    (tmp_path / "export" / "metadata.json").write_text("{}")
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "export")
    trials = read_trials(archive if archived else tmp_path / "export")
    assert trials.fingerprint == RIGHT
    assert "comp-result_3/data.txt' went unread" in " ".join(trials.notes)


def test_e_prime(tmp_path):
    table = TABLE.rename(columns={"subject": "Subject", "rho": "rho[Trial]"})
    table["Display.RESP"] = table.pop("response").map({0: "n", 1: "{SPACE}"})
    text = table.assign(**{"Welcome.RESP": "{SPACE}"}).to_csv(sep="\t", index=False, na_rep="NULL")
    (tmp_path / "t.txt").write_text(f"C:\\My Experiments\\all.emrg3\n{text}\n\n", "utf-16")
    assert read_trials(tmp_path / "t.txt", present="space").fingerprint == RIGHT


def test_xls(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("trials")
    for row, values in enumerate([list(TABLE), *(record.values() for record in RECORDS)]):
        for column, value in enumerate(values):
            sheet.write(row, column, value)
    book.save(tmp_path / "t.xls")
    assert read_trials(tmp_path / "t.xls").fingerprint == RIGHT


@pytest.mark.parametrize("suffix", ["mat", "7.mat", "json", "xls"])
@pytest.mark.parametrize("share", [0, 0.05, 0.6])
def test_a_file_cut_short_is_refused(suffix, share, tmp_path):
    path = tmp_path / f"t.{suffix}"
    if suffix == "xls":
        test_xls(tmp_path)
    elif suffix == "json":
        path.write_text(JSON["lines.jsonl"])
    else:
        (savemat if suffix == "mat" else save_7_3)(path, MATLAB["variables"])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cannot be read|is empty"):
        read_trials(path)

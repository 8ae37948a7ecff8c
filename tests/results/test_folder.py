"""A folder holds one study, nothing stale stays in it, and no finished fit is lost."""

import shutil

import pandas as pd
import pytest
import xarray as xr
from edited import FORMAT_1, changed
from typer.testing import CliRunner

import observerzoo as oz
from observerzoo.cli import app
from observerzoo.errors import FitFailure
from observerzoo.results import folder as module
from observerzoo.results import record

MODEL = oz.observer("signal_detection")


@pytest.fixture(scope="module")
def table():
    trials = oz.load(FORMAT_1 / "closed_form/by-group.nc").trials.table
    return trials.drop(columns="task").assign(task="signal_detection")


@pytest.fixture(scope="module")
def fitted(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    oz.fit_all(table, [MODEL, MODEL.variant("twin")], method="mle", out=folder, progress=False)
    oz.compare(folder).save(folder)
    return folder


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "fits")


def by_api(table, folder, *flags, model=MODEL, **options):
    options |= {"overwrite": "--overwrite" in flags, "progress": False}
    return oz.fit(table, model, method="mle", out=folder, **options)


def by_command(table, folder, *flags):
    table.to_csv(path := folder.parent / "trials.csv", index=False)
    arguments = ["fit", str(path), "--model", MODEL.name, "--method", "mle", "--out", str(folder)]
    return CliRunner().invoke(app, [*arguments, *flags], catch_exceptions=False)


both_ways = pytest.mark.parametrize("fit", [by_api, by_command])


def names(folder):
    return {str(p.relative_to(folder)) for p in folder.rglob("[!.]*") if p.is_file()}


@both_ways
def test_the_same_analysis_is_not_fitted_again_and_outdates_nothing(table, folder, fit):
    before, saved = names(folder), (folder / "mle/signal_detection.nc").stat().st_ino
    fit(table.sample(frac=1, random_state=0), folder, "--overwrite")
    assert names(folder) == before
    assert (folder / "mle/signal_detection.nc").stat().st_ino == saved


@both_ways
def test_other_data_are_refused_before_fitting_or_else_replace_the_study(table, folder, fit):
    (folder / "mle/signal_detection.nc").unlink()
    before, fewer = names(folder), table.iloc[1:]
    with pytest.raises(oz.InputError, match=r"twin\.nc is a fit of other data.*--overwrite"):
        fit(fewer, folder)
    assert names(folder) == before
    fit(fewer, folder, "--overwrite")
    assert oz.compare(folder).subjects["n_trials"].sum() == len(fewer)
    assert set(pd.read_csv(folder / "mle.csv")["model"]) == {MODEL.name}
    assert names(folder / "outdated") == before - {"mle.csv", "mle_parameters.csv"}


def test_a_corrected_column_that_no_likelihood_reads_is_another_analysis():
    saved = oz.load(FORMAT_1 / "search/EP2.nc")

    def corrected(group):
        return group.assign(target_present=1 - group["target_present"]) if "rho" in group else group

    other = changed(saved, corrected)
    assert other.record["data"] == saved.record["data"]
    assert saved.differs_from(other) == "other values of target_present"
    assert (
        saved.differs_from(
            changed(saved, lambda g: g.isel(trial=slice(None, None, -1), missing_dims="ignore"))
        )
        == ""
    )


@both_ways
def test_a_changed_observer_of_the_zoo_is_another_model(table, folder, fit, monkeypatch):
    function = MODEL.rule.function
    code = function.__code__
    monkeypatch.setattr(function, "__code__", code.replace(co_consts=(*code.co_consts, 0.5)))
    with pytest.raises(oz.InputError, match=r"different analysis \(another model\)"):
        fit(table, folder)


def test_renamed_groups_are_fitted_again(table, folder):
    model = MODEL.variant("grouped", effects={"d_prime": "group"})
    by_api(table, folder, model=model)
    renamed = table.assign(group="new " + table["group"])
    with pytest.raises(oz.InputError, match="other values of group"):
        by_api(renamed, folder, model=model)
    by_api(renamed, folder, "--overwrite", model=model)
    assert set(oz.load(folder / "mle/grouped.nc").trials.table["group"]) == set(renamed["group"])
    assert (folder / "mle/twin.nc").exists()


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"seed": 1}, "another seed"),
        ({"model_hash": "edited"}, "another model"),
        ({"rule_answers": [0.123]}, "another model"),
        ({"settings": {"draws": 7}}, "other settings"),
        ({"method_version": record.METHOD - 1}, "another version of the method"),
    ],
)
def test_each_thing_that_decides_a_result_is_compared(fitted, entries, words):
    genuine = oz.load(fitted / "mle/twin.nc")
    assert changed(genuine, **entries).differs_from(genuine) == words


@both_ways
def test_a_fit_by_an_earlier_release_is_stale(table, folder, fit):
    path = folder / "mle/signal_detection.nc"
    genuine = oz.load(path)
    shutil.copy(FORMAT_1 / "closed_form/mle/signal_detection.nc", path)
    with pytest.raises(oz.InputError, match="another version of the method"):
        fit(table, folder)
    fit(table, folder, "--overwrite")
    assert oz.load(path).record == genuine.record


@both_ways
def test_a_new_fit_moves_what_it_outdates_and_nothing_else(table, folder, fit):
    ours = {"report.html", "report/curves.csv", "report/figures/responses.pdf"}
    theirs = {"notes.csv", "report/draft.docx", "summary/mine.md"}
    for name in ours | theirs:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / "mle/signal_detection.nc").unlink()
    fit(table, folder)
    assert names(folder / "outdated") >= ours | {"comparison.csv", "comparison/ranking.csv"}
    kept = {name for name in names(folder) if not name.startswith(("outdated", "mle"))}
    assert kept == theirs


def test_a_name_stands_for_one_observer_by_both_methods(table, folder):
    with pytest.raises(oz.InputError, match="another model of the same name"):
        oz.fit(table, MODEL.variant("twin", criterion=0), out=folder, progress=False)


def test_fits_that_differ_only_in_their_conditions_are_compared(table, folder):
    by_api(table.assign(condition="pooled"), folder, model=MODEL.variant("pooled"))
    ranking = oz.compare(folder).ranking.set_index("model")
    assert ranking.loc["pooled", "log_likelihood"] < ranking.loc["twin", "log_likelihood"]

    saved = oz.load(FORMAT_1 / "search/EP2.nc")

    def relabelled(group):
        group = group.isel(trial=slice(None, None, -1), missing_dims="ignore")
        if "condition" in group.data_vars:
            return group.assign(condition=("trial", ["x" + c for c in group["condition"].values]))
        return group

    pair = oz.compare({"a": saved, "b": changed(saved, relabelled)}).differences
    assert (pair.query("criterion == 'elpd_loo'")["se_trial"] < 1e-6).all()


@both_ways
def test_a_folder_that_cannot_be_written_is_refused_before_fitting(table, tmp_path, fit):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/mle").write_text("A file, where the folder of the fits should be.")
    with pytest.raises(oz.InputError, match=r"Nothing can be saved in .*mle"):
        fit(table, tmp_path / "bad")


def test_a_fit_whose_folder_fails_at_the_end_is_kept_for_the_next_run(table, tmp_path, monkeypatch):
    monkeypatch.setenv("OBSERVERZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(module, "_require_writable", lambda folder: None)
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/mle").touch()
    with pytest.raises(FitFailure, match=r"It is kept as .*unsaved") as failure:
        by_command(table, tmp_path / "bad")
    assert "already fitted" in by_command(table, tmp_path / "good").stderr
    saved = oz.load(tmp_path / "good/mle/signal_detection.nc")
    assert saved.table.equals(failure.value.errors[MODEL.name].result.table)
    assert not names(tmp_path / "cache/unsaved")


def test_a_healthy_netcdf_file_of_another_program_is_not_called_damaged(table, folder):
    path = folder / "mle/signal_detection.nc"
    xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(oz.InputError, match="cannot be read"):
        by_api(table, folder)
    assert "rain" in xr.load_dataset(path, engine="h5netcdf")

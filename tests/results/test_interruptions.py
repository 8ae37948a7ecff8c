"""Whatever happens to a run, nothing is left damaged, and a rerun gives the undisturbed result."""

import multiprocessing
import os
import shutil
import signal
import sys
import threading
from itertools import count

import numpy as np
import pytest

import observerzoo as oz
from observerzoo.errors import FitFailure
from observerzoo.files import write_csv
from observerzoo.inference import fitting
from observerzoo.likelihood import cache
from observerzoo.parallel.workers import Workers

MODELS = ["EP1", "EP2"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture(scope="module")
def small():
    return oz.simulate("EP1", subjects=1, trials=60, rho=1, seed=3)


def fit_into(folder, trials, models=MODELS, **options):
    return oz.fit_all(
        trials, models, method="mle", as_published=True, out=folder, progress=False, **options
    )


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def undisturbed(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    fit_into(folder, small)
    return folder


def command(arguments, cache_folder, fault, number):
    """Run the command line in this process, with a fault just before its nth file is renamed."""
    from observerzoo.cli import main

    os.environ["OBSERVERZOO_CACHE"], sys.argv = cache_folder, ["observerzoo", *arguments]
    # A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    writes, fsync = count(1), os.fsync

    def faulty(descriptor):
        if next(writes) == number:
            signal.pthread_kill(threading.main_thread().ident, fault)
            threading.Event().wait()
        fsync(descriptor)

    if fault == "full":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (number, number))
    elif fault:
        os.fsync = faulty
    main()


@pytest.fixture
def start(small, tmp_path):
    context, processes = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["observerzoo.cli", fitting.__name__, "sklearn.mixture"])
    write_csv(small.table, tmp_path / "trials.csv")

    def start(fault=None, number=0, cache_folder=os.environ["OBSERVERZOO_CACHE"]):
        arguments = ["fit", str(tmp_path / "trials.csv"), "--out", str(tmp_path / "out")]
        arguments += ["--as-published", "--method", "mle", *(f"--model={name}" for name in MODELS)]
        given = arguments, str(cache_folder), fault, number
        processes.append(context.Process(target=command, args=given))
        processes[-1].start()
        return processes[-1]

    yield start
    for process in processes:
        process.kill()


def status(process):
    process.join(600)
    return process.exitcode


@posix
@pytest.mark.parametrize(
    ("fault", "number", "cold", "expected"),
    [
        ("SIGKILL", 2, False, -9),
        ("SIGINT", 1, False, 130),
        ("full", 4000, True, 1),
    ],
)
def test_a_rerun_mends_an_interrupted_run(
    small, undisturbed, start, tmp_path, monkeypatch, fault, number, cold, expected
):
    if cold:
        monkeypatch.setenv("OBSERVERZOO_CACHE", str(tmp_path / "cache"))
    process = start(getattr(signal, fault, fault), number, os.environ["OBSERVERZOO_CACHE"])
    assert status(process) == expected
    whole, left = contents(undisturbed), contents(tmp_path / "out")
    assert all(left[name] == whole[name] for name in left if name.endswith(".nc"))
    fit_into(tmp_path / "out", small)
    assert contents(tmp_path / "out") == whole


@posix
@pytest.mark.long
def test_two_runs_share_a_folder_and_a_cache(undisturbed, start, tmp_path):
    runs = [start(cache_folder=tmp_path / "cache") for _ in range(2)]
    assert list(map(status, runs)) == [0, 0]
    assert contents(tmp_path / "out") == contents(undisturbed)
    assert {path.suffix for path in (tmp_path / "cache/simulations").iterdir()} == {".npz"}


def test_neither_cores_nor_order_nor_company_matter(small, undisturbed, tmp_path):
    for name in reversed(MODELS):
        fit_into(tmp_path, small, [name], cores=3)
    assert contents(tmp_path) == contents(undisturbed)


@pytest.mark.parametrize("kept", [0, 0.999])
def test_a_truncated_result_is_set_aside_and_made_again(small, undisturbed, tmp_path, kept):
    shutil.copytree(undisturbed, tmp_path, dirs_exist_ok=True)
    for path in (tmp_path / "mle/EP2.nc", tmp_path / "mle.csv"):
        os.truncate(path, int(kept * path.stat().st_size))
    fit_into(tmp_path, small)
    (tmp_path / "mle/EP2.nc.damaged").unlink()
    assert contents(tmp_path) == contents(undisturbed)


@pytest.mark.parametrize("name", ["mle/EP1.nc", "mle.csv"])
def test_a_strangers_file_is_left_alone(small, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("my notes")
    with pytest.raises(oz.InputError, match="--overwrite"):
        fit_into(tmp_path, small)
    assert contents(tmp_path) == {name: b"my notes"}


def test_one_failure_is_named_and_loses_nothing(small, undisturbed, tmp_path, monkeypatch):
    genuine, failing, fitted = fitting.Analysis.run, ["EP1"], []

    def run(analysis, workers):
        if (name := analysis.layout.observer.name) in failing:
            raise ArithmeticError("on purpose")
        fitted.append(name)
        return genuine(analysis, workers)

    monkeypatch.setattr(fitting.Analysis, "run", run)
    with pytest.raises(FitFailure, match="EP1 failed: on purpose"):
        fit_into(tmp_path, small)
    failing.clear()
    fit_into(tmp_path, small, overwrite=True)
    assert fitted == ["EP2", "EP1"]
    assert contents(tmp_path) == contents(undisturbed)


def test_no_cut_or_altered_byte_of_a_cache_entry_gets_through(tmp_path, monkeypatch):
    monkeypatch.setenv("OBSERVERZOO_CACHE", str(tmp_path))
    arrays = {"first": np.arange(3000.0), "second": np.ones((2, 2), "f4")}
    cache.cached("key", lambda: arrays)
    (path,) = cache.folder().iterdir()
    whole = path.read_bytes()
    assert cache.cached("key", pytest.fail).keys() == arrays.keys()
    for at in (*range(0, 220, 5), *range(len(whole) - 140, len(whole))):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            np.testing.assert_equal(cache.cached("key", lambda: arrays), arrays)


def test_the_cache_drops_the_oldest_entries_and_what_killed_runs_left(tmp_path, monkeypatch):
    monkeypatch.setenv("OBSERVERZOO_CACHE", str(tmp_path))
    monkeypatch.setenv("OBSERVERZOO_CACHE_GB", "3.5e-6")
    cache.folder().mkdir()
    old = ["a.npz", "b.npz", "c.npz", "d.lock", ".e.partial"]
    for age, name in enumerate([".writing.partial", *old]):
        (cache.folder() / name).write_bytes(bytes(1000))
        if age:
            os.utime(cache.folder() / name, (1000 - age, 1000 - age))
    cache.trim()
    assert sorted(os.listdir(cache.folder())) == [".writing.partial", "a.npz", "b.npz"]  # noqa: PTH208


def test_leaving_the_workers_frees_a_job_that_waits_for_them():
    began, release, outcome = threading.Event(), threading.Event(), []

    def task(_):
        began.set()
        release.wait()

    with Workers(cores=1, progress=False) as workers:
        job = threading.Thread(
            target=lambda: outcome.extend(
                workers.each(lambda n: workers.map("", task, range(n)), [3])
            ),
            daemon=True,
        )
        job.start()
        began.wait()
    job.join(60)
    release.set()
    assert isinstance(outcome[0], Exception)

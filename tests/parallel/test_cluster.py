"""Against a real `dask scheduler` and two `dask worker` processes, which share no cache."""

import gc
import runpy
import socket
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import observerzoo as oz
from observerzoo.likelihood.surrogate import Surrogate
from observerzoo.parallel import cluster as module
from observerzoo.parallel.workers import Workers

cluster = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/loopback.py"))["cluster"]
DESIGN = {"subjects": 2, "trials": 60, "rho": 1}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with cluster(folder, 2) as (client, processes):
        yield client, processes, folder


@pytest.fixture
def address(running):
    return running[0].scheduler.address


def test_arguments_and_errors_arrive_as_they_are(address):
    looks_like_a_task = (len, "abc")
    with Workers(address, progress=False) as workers:
        assert workers.map("", lambda x: x, [looks_like_a_task, None]) == [looks_like_a_task, None]
        with pytest.raises(ZeroDivisionError):
            workers.map("", divmod, [1, 1], [1, 0])


def test_a_large_surrogate_is_sent_once_and_stays_only_while_it_lives_here(running, address):
    def kept():
        keys = running[0].run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        return sum(key.startswith("bytes") for key in keys)

    def total(bulky):
        return bulky, float(bulky.singles.sum())

    bulky = Surrogate(None, np.ones(0), np.ones(100_000, np.float32))
    with Workers(address, progress=False) as workers:
        for _ in range(2):
            assert workers.map("", total, [bulky, bulky]) == [(bulky, 100_000)] * 2
        assert kept() == 1
        del bulky
        gc.collect()
        assert any(time.sleep(0.05) or not kept() for _ in range(1200))


def test_a_worker_with_another_version_is_refused(address, monkeypatch):
    monkeypatch.setattr(module, "_version", lambda: "0.0.0")
    with Workers(address, progress=False) as workers, pytest.raises(oz.InputError, match="same"):
        workers.map("", abs, [1])


def test_a_result_that_is_being_made_again_is_waited_for(address):
    with Workers(address, progress=False) as workers:
        task = workers._pool.submit(abs, -3)
        task.result()
        # What the client does when the worker that held a result dies, and when another has it.
        client, state = task.future.client, task.future._state
        state.lose()
        client.loop.add_callback(client.loop.call_later, 0.2, state.finish)
        assert workers._outcome(task) == 3
        task.cancel()
        with pytest.raises(ConnectionError, match="stopped"):
            workers._outcome(task)


def test_an_address_where_nothing_listens_is_explained(monkeypatch):
    monkeypatch.setattr(module, "_CONNECTING_SECONDS", 0.2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        workers = Workers(f"tcp://127.0.0.1:{held.getsockname()[1]}")
        with pytest.raises(oz.InputError, match="No Dask scheduler answers"), workers:
            pass


def test_a_recovery_with_a_users_rule_equals_the_local_one(address):
    @oz.rule
    def nearest(x):
        return 1 - np.abs(x).min() / 4

    model = oz.Observer("nearest", nearest, "equal")
    options = {"studies": 1, "method": "mle", "parameters": "typical", "progress": False}
    here, there = (oz.recover(model, scheduler=s, **options, **DESIGN) for s in (None, address))
    pd.testing.assert_frame_equal(here.estimates, there.estimates, check_exact=True)


def test_a_fit_equals_the_local_one_though_a_worker_is_killed_midway(running, address, monkeypatch):
    monkeypatch.setattr(module, "_LARGE_BYTES", 0)
    client, processes, folder = running
    trials = oz.simulate("EP1", **DESIGN)
    pids = client.run(lambda: __import__("os").getpid())

    def holders():
        return [worker for worker, keys in client.has_what().items() if "bytes-" in str(keys)]

    with ThreadPoolExecutor(1) as background:
        remote = background.submit(oz.fit, trials, "EP1", scheduler=address, progress=False)
        while not (busy := [worker for worker in holders() if client.processing().get(worker)]):
            assert not wait([remote], 0.01).done
        next(process for process in processes if process.pid == pids[busy[0]]).kill()
        local = oz.fit(trials, "EP1", progress=False)
        assert remote.result().trace.identical(local.trace)
    assert len(client.nthreads()) == 1
    assert list(folder.glob("worker*/simulations/*.npz"))

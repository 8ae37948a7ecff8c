"""How fitting scales with workers and with data.

python benchmarks/scaling.py             two single-core Dask workers against one
python benchmarks/scaling.py --tasks     each step's tasks in a fit: seconds and bytes
python benchmarks/scaling.py --tenfold   time and memory at ten times the subjects, and the trials
"""

import argparse
import json
import os
import resource
import runpy
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd

import observerzoo as oz
from observerzoo.inference.fitting import Analysis
from observerzoo.inference.settings import Settings
from observerzoo.parallel.cluster import pack
from observerzoo.parallel.workers import Serial

type Row = dict[str, Any]

cluster = runpy.run_path(str(Path(__file__).with_name("loopback.py")))["cluster"]


def run(tenfold: bool = False, subjects: int = 6, trials: int = 900) -> list[Row]:
    """`ratio` is the peer's time over ours."""
    return [two_workers(subjects, trials), *(ten_times_the_data() if tenfold else ())]


def _row(job: str, ours: float, peer: str, theirs: float, note: str) -> Row:
    times = {"ours_seconds": ours, "peer": peer, "peer_seconds": theirs, "ratio": theirs / ours}
    return {"job": job, **times, "note": note}


def two_workers(subjects: int, trials: int) -> Row:
    """Each worker is held to one core, which needs Linux."""
    study, models = oz.simulate("VP4", subjects=subjects, trials=trials), ["VP1", "VP3", "VP6"]
    seconds, evidence = {}, {}

    def call(name: str, *arguments: Any) -> None:
        """Workers cannot import this file, so they run it."""
        runpy.run_path(__file__)[name](*arguments)

    _warm_up(models)
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder), 2) as (client, workers):
        for worker, core in zip(workers, sorted(os.sched_getaffinity(0)), strict=False):
            for thread in Path(f"/proc/{worker.pid}/task").iterdir():
                os.sched_setaffinity(int(thread.name), {core})
        client.run(call, "_warm_up", models)
        for count in (2, 1):
            if count == 1:
                workers[1].terminate()
                workers[1].wait()
            client.run(call, "_use_cache", str(Path(folder) / f"cold-{count}"))
            start = time.perf_counter()
            fits = oz.fit_all(study, models, scheduler=client.scheduler.address, progress=False)
            seconds[count] = time.perf_counter() - start
            evidence[count] = [fit.record["log_evidence"] for fit in fits.values()]
    if evidence[1] != evidence[2]:
        raise AssertionError(f"The results differ: {evidence}")
    job = f"{', '.join(models)} by NUTS, {subjects} subjects x {4 * trials} trials, two workers"
    return _row(job, seconds[2], "one worker", seconds[1], "empty caches, equal results")


def _warm_up(models: list[str]) -> None:
    """Import and load the compiled code, which a worker does once in its life."""
    study = oz.simulate("VP4", subjects=1, trials=20, rho=0.5)
    for model in models:
        Analysis.of(oz.observer(model), study, "nuts", 0, Settings()).run(Serial())


def _use_cache(folder: str) -> None:
    os.environ["OBSERVERZOO_CACHE"] = f"{folder}-{os.getpid()}"


def ten_times_the_data(model: str = "VP9", subjects: int = 11, trials: int = 900) -> list[Row]:
    """Each in a process of its own, on all cores. The aim is a ratio above 1/12, and under 8 GB."""
    sizes = [(subjects, trials), (10 * subjects, trials), (subjects, 10 * trials)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        found = [pool.submit(_timed_fit, model, *size).result() for size in sizes]
    names = [f"{count} subjects x {4 * each:,} trials" for count, each in sizes]
    return [
        _row(f"{model}, {name}", seconds, names[0], found[0][0], note)
        for name, (seconds, note) in zip(names[1:], found[1:], strict=True)
    ]


def _timed_fit(model: str, subjects: int, trials: int) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as folder:
        _use_cache(f"{folder}/cache")
        study = oz.simulate(model, subjects=subjects, trials=trials)
        start = time.perf_counter()
        fit = oz.fit(study, model, out=folder, progress=False)
        seconds = time.perf_counter() - start
    # Linux counts in kilobytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return seconds, f"peak memory {peak:.1f} GB; {'' if fit.trusted else 'NOT '}trusted"


class Weighing(Serial):
    """Notes each task's processor time, and the bytes that would go to and from a worker."""

    def __init__(self) -> None:
        super().__init__()
        self.tasks: list[Row] = []
        self.sent: set[Any] = set()

    def map(self, label: str, function: Any, *arguments: Any) -> list[Any]:
        def weighed(*row: Any) -> Any:
            start = time.process_time()
            result = function(*row)
            task = {"step": label.partition(": ")[2], "seconds": time.process_time() - start}
            sent = len(pack((function, row), bulky := []))
            sent += sum(one.nbytes for one in set(bulky) - self.sent)
            self.sent.update(bulky)
            sizes = {
                "sent_mb": sent,
                "returned_mb": len(pack(result, bulky, extend=False)),
                "read_on_cluster_mb": sum(one.nbytes for one in bulky),
            }
            self.tasks.append(task | {name: size / 1e6 for name, size in sizes.items()})
            return result

        return list(map(weighed, *arguments, strict=False))


def task_sizes(subjects: int = 11, trials: int = 900, model: str = "VP9") -> pd.DataFrame:
    """By step, the number of tasks and their means. What is in no task runs on the client."""
    study, workers = oz.simulate(model, subjects=subjects, trials=trials), Weighing()
    with tempfile.TemporaryDirectory() as folder, workers:
        _warm_up([model])
        _use_cache(f"{folder}/cache")
        start = time.process_time()
        Analysis.of(oz.observer(model), study, "nuts", 0, Settings()).run(workers)
        total = time.process_time() - start
    tasks = pd.DataFrame(workers.tasks)
    steps = tasks.groupby("step", sort=False)
    table = steps.mean().assign(tasks=steps.size())
    table.loc["on the client", ["seconds", "tasks"]] = total - tasks["seconds"].sum(), 1
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--tenfold", action="store_true")
    parser.add_argument("--tasks", action="store_true")
    parser.add_argument("--subjects", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--trials", type=int, default=argparse.SUPPRESS, help="in each condition")
    size = vars(parser.parse_args())
    tenfold, tasks = size.pop("tenfold"), size.pop("tasks")
    if tasks:
        print(task_sizes(**size).round(2).to_string())
    else:
        print(json.dumps(ten_times_the_data(**size) if tenfold else run(**size), indent=2))

"""Wall time and peak memory of each feature in a new process, with empty and warm caches."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import usual

import observerzoo as oz

COMMAND = [sys.executable, "-c", "from observerzoo.cli import main; main()"]
KEEP = None


@contextmanager
def scratch(name):
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(KEEP or temporary) / name
        home.mkdir(parents=True)
        yield home


def timed(job, arguments, home, compiled=None):
    """`arguments` are the command line's, or one string of Python that uses the API."""
    environment = os.environ | {"OBSERVERZOO_CACHE": str(home)}
    environment |= {"NUMBA_CACHE_DIR": str(compiled)} if compiled else {}
    api = [sys.executable, "-c", f"import observerzoo as oz; {arguments}"]
    command = api if isinstance(arguments, str) else [*COMMAND, *map(str, arguments)]
    start = time.perf_counter()
    with (home / "log.txt").open("a") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{job} failed:\n{(home / 'log.txt').read_text()[-2000:]}")
    # A child's peak memory starts from that of this process.
    note = f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU; at most {usage.ru_maxrss / 1e6:.2f} GB"
    return usual.row(job, seconds, note=note)


def real_data():
    return [oz.fetch_dissertation_data(), "--sigma-s", 15]


def main_job():
    """VP9 on the real data. Empty caches include the compiled code."""
    with scratch("fit") as home:
        for state in ("empty", "warm"):
            fit = ["fit", *real_data(), "--model", "VP9", "--as-published", "--out", home / state]
            yield timed(f"fit VP9, real data, {state} caches", fit, home, home / "compiled")
        for quick in (["--help"], ["models"], ["check", *real_data()]):
            yield timed(quick[0], quick, home)


def demo():
    with scratch("demo") as home:
        yield timed("demo, empty caches", ["demo", "--out", home / "out"], home, home / "compiled")


DESIGNS = {
    "pilot": {"subjects": 1, "trials": 100},
    "large": {"subjects": 16, "trials": 500, "rho": [0.2, 0.8], "sigma_s": 25, "set_size": 6},
}


def features():
    """Designs unlike the dissertation's, with the code compiled."""
    for size, design in DESIGNS.items():
        with scratch(size) as home:
            data = home / "trials.csv"
            oz.simulate("VP8", seed=5, **design).table.to_csv(data, index=False)
            tiny = oz.simulate("VP8", **design | {"subjects": 1, "trials": 10})
            oz.fit(tiny, "VP8", progress=False)
            for way, interface in enumerate(("command line", "API")):
                (cache := home / interface).mkdir()
                for state in ("empty", "warm"):
                    for job, forms in _fits(data, cache / state).items():
                        yield timed(f"{job}, {size}, {interface}, {state}", forms[way], cache)
                for job, forms in _others(data, cache / "warm", design["subjects"]).items():
                    yield timed(f"{job}, {size}, {interface}", forms[way], cache)


def _fits(data, out):
    """Each job as a command and as Python. Maximum likelihood reuses the first job's search."""
    command = ["fit", data, "--model", "VP8", "--out", out]
    call = f"oz.fit(oz.read_trials({str(data)!r}), 'VP8', out={str(out)!r}"
    return {
        "fit": (command, f"{call})"),
        "then by mle": ([*command, "--method", "mle"], f"{call}, method='mle')"),
    }


def _others(data, out, subjects):
    read, model = f"oz.read_trials({str(data)!r})", ["--model", "VP8"]
    estimates, steps = out / "mle_parameters.csv", 1 + subjects
    return {
        "check": (["check", data], read),
        "compare": (["compare", out], f"oz.compare({str(out)!r})"),
        "report": (["report", out], f"oz.report({str(out)!r})"),
        "predict": (
            ["predict", data, *model, "--parameters", estimates, "--out", out / "p.csv"],
            f"oz.predict({read}, 'VP8', {str(estimates)!r})",
        ),
        "simulate": (
            ["simulate", *model, "--like", data, "--out", out / "s.csv"],
            f"oz.simulate('VP8', like={read})",
        ),
        "recover": (
            ["recover", *model, "--like", data, "--studies", 2, "--out", out / "recovery"],
            f"oz.recover('VP8', {read}, studies=2, seed=1)",
        ),
        "performance": (
            ["performance", *model, "--at", f"rho=0:1:{steps}"],
            f"oz.performance('VP8', rho=[i / {subjects} for i in range({steps})])",
        ),
        "design": (
            ["design", "--subjects", subjects, "--out", out / "design"],
            f"from observerzoo import data; schedule = data.make_schedule(subjects={subjects}); "
            f"data.write_schedule(schedule, {str(out / 'design')!r})",
        ),
    }


def study(count=None):
    """The 20 models on the real data, from empty caches; or the first `count` of its four jobs."""
    with scratch("study") as home:
        fit = ["fit", *real_data(), "--model", "all", "--as-published", "--out", home / "out"]
        jobs = {
            "220 maximum-likelihood fits": [*fit, "--method", "mle"],
            "20 hierarchical fits, after those": fit,
            "compare 20 models": ["compare", home / "out"],
            "report on 20 models": ["report", home / "out"],
        }
        for job, arguments in list(jobs.items())[:count]:
            yield timed(job, arguments, home, home / "compiled")


def maxima():
    return study(1)

"""Time, memory and accuracy against the number of a cell's simulated inputs.

The observer weighs each of several noisy cues, and all its weights are free.
"""

import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import usual

import observerzoo as oz

TRIALS = 2000


def weighing(inputs):
    weights = oz.Parameter("weight", (-3, 3), 0, size=inputs - 1, mean_sd=1, condition_sd=0.5)

    @oz.simulator(
        responses=["no", "yes"], parameters=[oz.Parameter("sigma", (0.05, 5), 1), weights]
    )
    def weigh(random, s, sigma, weight):
        return np.sum(weight * np.tanh(random.normal(s, sigma))) > random.normal(0, 0.5)

    return weigh


def measure(inputs):
    rng, observer = np.random.default_rng(inputs), weighing(inputs)
    cues = {f"s{i}": rng.normal(0, 1.5, TRIALS) for i in range(1, inputs)}
    truth = np.r_[0.7, rng.normal(0, 1.5 / inputs**0.5, inputs - 1)]
    values = pd.DataFrame([{"sigma": truth[0], "weight": truth[1:], "lapse": 0.02}])
    trials = oz.simulate(observer, values, pd.DataFrame({"subject": 1} | cues))
    with tempfile.TemporaryDirectory() as os.environ["OBSERVERZOO_CACHE"]:
        start = time.process_time()
        fit = oz.fit(trials, observer, progress=False)
        seconds = time.process_time() - start
    draws = np.dstack([fit.draws["sigma"], fit.draws["weight"][:, :, 0]]).reshape(-1, inputs)
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    # Linux counts in kilobytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return seconds, (
        f"{peak:.2f} GB; {'' if fit.trusted else 'NOT '}trusted; surrogate's error "
        f"{fit.diagnostics['surrogate_error']:.2f} nats; {((low < truth) & (truth < high)).sum()} "
        f"true values in their 95% intervals, of mean width {(high - low).mean():.2f}"
    )


def run(counts=(3, 6, 7, 12, 20)):
    """CPU seconds of one subject's posterior, each in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for inputs in counts:
            seconds, note = pool.submit(measure, inputs).result()
            yield usual.row(f"{inputs} inputs, {TRIALS:,} trials", seconds, note=note)

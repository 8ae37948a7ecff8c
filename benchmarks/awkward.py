"""Studies unlike the dissertation's: precise, biased people, six items and σ_s = 25."""

import os
import tempfile
import time

import numpy as np
import pandas as pd
import usual

import observerzoo as oz


def fitted(priors):
    truth = pd.DataFrame({"subject": 1 + np.arange(len(priors)), "prior_present": priors})
    truth = truth.assign(mean_precision=0.3, precision_scale=0.3, assumed_correlation=0.5)
    design = oz.make_design(len(priors), 400, rho=[0.2, 0.8], sigma_s=25, set_size=6)
    trials = oz.simulate("VP3", truth, design)
    with tempfile.TemporaryDirectory() as os.environ["OBSERVERZOO_CACHE"]:
        start = time.process_time()
        fit = oz.fit(trials, "VP3", as_published=True, progress=False)
        seconds = time.process_time() - start
    del os.environ["OBSERVERZOO_CACHE"]
    means = fit.draws["prior_present"].mean(("chain", "draw")).to_numpy()
    return seconds, f"{'' if fit.trusted else 'NOT '}trusted, priors {means.round(2)}"


def biased():
    """In CPU seconds."""
    (ours, note), (plain, other) = fitted(np.linspace(0.55, 0.7, 4)), fitted(np.full(4, 0.5))
    yield usual.row("priors of 0.55 to 0.7", ours, "priors of 0.5", plain, f"{note}; {other}")

"""CPU time of the optimal rule as the tutorial writes it, against the zoo's.

    python benchmarks/own_rule.py

Prints the time of a decision by each method, and of a whole fit from an empty table cache.
"""

import os
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import observerzoo as oz
from observerzoo.likelihood import program
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.probes import Form, Probes
from observerzoo.models.layout import Layout

VALUES = {"mean_precision": 0.15, "precision_scale": 0.5, "assumed_correlation": 0.5}
VALUES |= {"prior_present": 0.5, "lapse": 0.001, "decision_noise": 0.001}


def tutorial_rule():
    page = (Path(__file__).parents[1] / "docs" / "tutorial-own-observer.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], scope := {"__name__": "tutorial"})
    return scope["by_hand"]


def decision_time(model, code=None, draws=8192):
    trials = oz.make_design(subjects=1, trials=160, rho=0.5)
    simulator = split(Layout.of(model, trials), trials)["1"][0].likelihood
    if code:
        simulator = replace(simulator, displays=(replace(simulator.displays[0], program=code),))
    simulator.probabilities(VALUES, 1, 0)
    start = time.process_time()
    simulator.probabilities(VALUES, draws, 0)
    return 1e9 * (time.process_time() - start) / (draws * len(trials))


def timed_fit(trials, model):
    with tempfile.TemporaryDirectory() as os.environ["OBSERVERZOO_CACHE"]:
        start = time.process_time()
        fit = oz.fit(trials, model, cores=1, progress=False)
        return fit, time.process_time() - start


def main():
    zoo, rule = oz.observer("VP4"), tutorial_rule()
    mine = zoo.variant("by-hand", rule=rule)
    probes = Probes(Form(rule, 4))
    stepwise = program._stepwise(probes, "")
    for name, model, code, draws in (
        ("the zoo's rule", zoo, None, 65536),
        ("float32", mine, None, 65536),
        (
            "float64",
            mine,
            program._written(probes.form, *program._recorded(probes.form), True),
            8192,
        ),
        (stepwise.method, mine, stepwise, 1024),
        ("Python", mine, replace(stepwise, method="Python"), 128),
    ):
        print(f"{name}: {decision_time(model, code, draws):,.1f} ns a decision")
    oz.fit(oz.simulate("EP1", subjects=2, trials=20), "EP1", progress=False)  # Loads the sampler.
    trials = oz.simulate(zoo, subjects=3, trials=150, seed=1)
    for model in (zoo, mine):
        fit, seconds = timed_fit(trials, model)
        means = np.round(fit.summary()["mean"].to_numpy(), 3)
        print(
            f"{model.name}: {seconds:.1f} s; log evidence {fit.record['log_evidence']:.2f}; {means}"
        )


if __name__ == "__main__":
    main()

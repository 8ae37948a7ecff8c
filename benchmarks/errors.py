"""Stated numerical errors against the real spread, over seeds and equivalent forms of a study."""

import time

import numpy as np
import usual

import observerzoo as oz


def forms(trials, count):
    """The same trials, with their rows and items in other orders, and every other one mirrored."""
    items, rng = trials.columns_of("s"), np.random.default_rng(0)
    for turn in range(count):
        table = trials.table.sample(frac=1, random_state=turn)
        table[items] = (-1) ** turn * table[rng.permutation(items)].to_numpy()
        yield oz.read_trials(table)


def run(trials=None, count=20):
    trials = trials or oz.simulate("EP4", subjects=3, trials=75, seed=11)
    start, found = time.process_time(), []
    for seed, form in enumerate(forms(trials, count)):
        fit = oz.fit(form, "VP4", as_published=True, seed=seed, progress=False)
        own, record = fit.trace["subjects"].sel(subject=trials.subjects), fit.record
        values = record["log_evidence"], fit.trace["loo"]["elpd"].sum(), *own["log_evidence"]
        errors = record["log_evidence_se"], record["elpd_loo_mcse"], *own["log_evidence_se"]
        found.append((np.array([values, errors], float), fit.trusted))
    values, errors = np.stack([numbers for numbers, _ in found], axis=2)
    names = ["evidence", "LOO", *(f"evidence of subject {x}" for x in trials.subjects)]
    trusted, seconds = sum(ok for _, ok in found), (time.process_time() - start) / count
    for name, x, stated in zip(names, values, np.sqrt((errors**2).mean(1)), strict=True):
        note = f"{x.mean():.2f}, SD {x.std(ddof=1):.3f}, stated {stated:.3f}; {trusted} trusted"
        yield usual.row(f"{name}, {count} seeds", seconds, note=note)

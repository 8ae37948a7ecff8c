"""What a result says of itself: its model, data, seed and versions."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from observerzoo.compiler import fingerprint
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.likelihood.identity import answers, rule_hash
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import Layout
from observerzoo.models.records import is_built_in, to_record
from observerzoo.models.zoo import DISSERTATION
from observerzoo.results.migration import FORMAT

type Record = dict[str, Any]
"""What JSON can hold."""

METHOD = 4
"""Raise this with any change to the engine or the zoo that changes a result's numbers."""


def describe_analysis(
    layout: Layout,
    trials: Trials,
    method: str,
    seed: int,
    extra: Mapping[str, object] | None = None,
) -> Record:
    """A result's record, as far as it is known beforehand. `analysis` hashes what decides it.

    `extra` is whatever else does: the engine's `settings`, and a user's own model's `model_hash`.
    """
    observer = layout.observer
    layout.require_fit_to(trials)
    if not layout.free_values:
        kind = "continuous " * bool(layout.summed)
        raise InputError(f"{observer.name} has no free {kind}parameter in this design.")
    described = json.loads(json.dumps(dict(extra or {})))
    terms = group_terms(layout, trials)
    # Parameters that a user's own model gives are under none of these priors.
    ours = [x.parameter.name not in described.get("given", ()) for x in layout.free_values]
    given = answers(layout, trials)
    # The zoo's functions count too, with their noise model: a release may correct one.
    functions = [simulator.function for simulator in layout.simulators.values()]
    record = {
        "method": method,
        "method_version": METHOD,
        "observer": to_record(observer),
        "rule_hash": None if is_built_in(observer.rule) else rule_hash(observer.rule, given),
        "function_hash": [fingerprint(function) for function in functions if function],
        "priors": {term.name: str(term.prior) for term in terms if term.pattern[..., ours].any()},
        "data": trials.fingerprint,
        "seed": seed,
        **described,
    }
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    digest.update(np.concatenate([t.pattern.ravel() for t in terms]).round(9).tobytes())
    for slope in layout.slopes:
        pairs = np.column_stack([trials.row_hashes, slope.centred(trials).astype("f4").view("u4")])
        digest.update(pairs[np.lexsort(pairs.T)].tobytes())
    twins = [
        name
        for name, other in DISSERTATION.items()
        for twin in [replace(other, as_published=observer.as_published)]
        if name != observer.name
        and twin.rule == observer.rule
        and Layout.of(twin, trials).structure == layout.structure
    ]
    packages = ("observerzoo", "pymc", "nutpie", "arviz", "numba", "numpy", "scipy")
    return record | {
        "format": FORMAT,
        "rule_answers": given,
        "analysis": digest.hexdigest(),
        "versions": {package: version(package) for package in packages},
        "notes": [f"This design cannot tell {observer.name} from {', '.join(twins)}."] * bool(twins)
        + _confounds(layout, trials),
    }


def _confounds(layout: Layout, trials: Trials) -> list[str]:
    both = {"mean_precision", "noise_correlation"} <= set(layout.free)
    equal = layout.observer.precision == "equal"
    if trials.task.name == "mean_orientation" and both and equal and not np.ptp(trials.set_size):
        return [
            "With one set size N, these data tell only (1 + (N − 1) noise_correlation) / "
            "mean_precision. Vary the set size, or fix noise_correlation."
        ]
    return []

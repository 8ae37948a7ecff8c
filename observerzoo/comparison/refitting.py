"""Decide which refits to run, and keep them beside their fits, so that none is run twice."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from observerzoo.comparison.scores import Scores
from observerzoo.errors import InputError
from observerzoo.files import replacing
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Description, Observer
from observerzoo.parallel.workers import Workers
from observerzoo.results.fits import load

FORMAT = 1
KINDS = ("leave_subject_out", "prior_sensitivity")

type Refits = dict[str, list[dict[str, float | None]]]
"""By kind, a value and an error for each subject or width; None where a refit is not trusted."""


def _path(one: Scores, kind: str) -> Path | None:
    return one.path and one.path.parent / "refits" / f"{one.path.stem}.{kind}.json"


def _stamp(one: Scores) -> dict[str, object]:
    return {"format": FORMAT} | {key: one.record[key] for key in ("analysis", "log_evidence")}


def stored(one: Scores) -> Refits:
    """The saved refits of this very fit. Those of a fit that it replaced do not count."""
    found = {}
    for kind in KINDS:
        if path := _path(one, kind):
            with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                saved = json.loads(path.read_bytes())
                if saved["fit"] == _stamp(one):
                    found[kind] = saved["rows"]
    return found


def refit(
    scores: Sequence[Scores],
    kinds: Sequence[str],
    leading: int,
    rules: Sequence[Description | Observer],
    workers: Workers,
) -> dict[str, Refits]:
    """By model: what is saved, and these kinds for the `leading` models by evidence."""
    trusted = [one for one in scores if "log_evidence" in one.totals]
    if leading < 1:
        raise InputError(f"leading is {leading}, but must be at least 1.")
    if kinds and not trusted:
        raise InputError("Refitting needs a converged hierarchical fit. Fit with --method nuts.")
    if "leave_subject_out" in kinds and len(scores[0].trials.subjects) < 2:
        raise InputError("Leaving a subject out needs two or more subjects; these data have one.")
    found = {one.name: stored(one) for one in trusted}
    best = sorted(trusted, key=lambda one: -one.totals["log_evidence"])[:leading]
    wanted = [(one, _layout(one, rules)) for one in best if set(kinds) - set(found[one.name])]
    if not wanted:
        return found

    from observerzoo.comparison import refits
    from observerzoo.inference.hierarchy.model import built_in
    from observerzoo.inference.sampling import sample_posterior
    from observerzoo.inference.settings import Settings

    with workers:
        for one, layout in wanted:
            how = Settings(**one.record.get("settings", {})), one.record["seed"], workers, one.name
            full = sample_posterior(built_in(layout, one.trials), *how)[0]
            for kind in [kind for kind in kinds if kind not in found[one.name]]:
                rows = found[one.name][kind] = getattr(refits, kind)(full, *how)
                if path := _path(one, kind):
                    with replacing(path) as scratch:
                        scratch.write_text(json.dumps({"fit": _stamp(one), "rows": rows}, indent=1))
    return found


def _layout(one: Scores, rules: Sequence[Description | Observer]) -> Layout:
    """With a user's rule in place, since a refit simulates."""
    if "own_variables" in one.record:
        raise InputError(
            f"{one.name} is a PyMC model of your own, which a result does not hold, so it cannot "
            "be refitted. Leave it out of this comparison."
        )
    rule = one.layout.observer.rule
    if rule.function is not None:
        return one.layout
    known = (own.rule if isinstance(own, Observer) else own for own in rules)
    given = next((own for own in known if own.name == rule.name), None)
    if given is None or one.path is None:
        how = "--script FILE.py (in Python, rules=[...])" if one.path else "load(path, rule=...)"
        raise InputError(f"Refitting {one.name} needs its rule, {rule.name}. Give it by {how}.")
    return load(one.path, given).layout


def with_new_subject(one: Scores, refits: Refits) -> Scores:
    """Add elpd_loso. It has a total only if every subject's refit is trusted."""
    if not one.is_hierarchical or "leave_subject_out" not in refits:
        return one
    rows = pd.DataFrame(refits["leave_subject_out"], one.trials.subjects, dtype=float)
    subjects = one.subjects.assign(elpd_loso=rows["value"], elpd_loso_mcse=rows["error"])
    totals = {"elpd_loso": rows["value"].sum(), "elpd_loso_mcse": (rows["error"] ** 2).sum() ** 0.5}
    complete = rows["value"].notna().all()
    return replace(one, subjects=subjects, totals=one.totals | (totals if complete else {}))


def sensitivity(scores: Sequence[Scores], refits: dict[str, Refits]) -> pd.DataFrame:
    """Bayes factors at each width, against the model that leads under the priors as fitted."""
    rows = []
    for one in scores:
        if one.is_hierarchical and (own := refits.get(one.name, {}).get("prior_sensitivity")):
            fitted = (one.totals["log_evidence"], one.totals["log_evidence_se"])
            rows += [(one.name, row["width"], row["value"], row["error"], fitted[0]) for row in own]
            rows.append((one.name, 1.0, *fitted, fitted[0]))
    numbers = ["width", "log_evidence", "log_evidence_se", "fitted"]
    table = pd.DataFrame(rows, columns=["model", *numbers]).astype(dict.fromkeys(numbers, float))
    table = table.sort_values(["fitted", "model", "width"], ascending=[False, True, True])
    table = table.drop(columns="fitted").reset_index(drop=True)
    leader = table.groupby("width").transform("first", skipna=False)
    error = (table["log_evidence_se"] ** 2 + leader["log_evidence_se"] ** 2) ** 0.5
    return table.assign(
        reference=leader["model"],
        log_bayes_factor=table["log_evidence"] - leader["log_evidence"],
        log_bayes_factor_se=error * (table["model"] != leader["model"]),
    )

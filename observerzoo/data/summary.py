"""A first look at the responses, and at how well the displays kept time."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.cells import parse_numbers
from observerzoo.data.messages import counted
from observerzoo.data.needs import JointNeeds
from observerzoo.data.responses import Circle, Item, Labels, Responses
from observerzoo.data.trials import Trials

_MOST_LABELS = 10


def summarise(trials: Trials) -> pd.DataFrame:
    """One row for each subject and condition that has trials, and for each task of a joint model.

    The columns after `trials` are proportions, and NaN where the data cannot give them. Responses
    that are numbers have a `mean` and an `sd` instead, which for angles are the circular ones.

    Examples
    --------
    >>> from observerzoo import read_trials
    >>> table = pd.DataFrame({"signal": [1, 1, 0, 0], "response": [1, 1, 1, 0]})
    >>> summarise(read_trials(table))[["hit_rate", "false_alarm_rate"]].to_numpy().tolist()
    [[1.0, 0.5]]
    """
    table = trials.table
    cells = pd.DataFrame(
        {
            "subject": pd.Categorical(table["subject"], trials.subjects),
            "condition": pd.Categorical(table["condition"], trials.conditions),
        }
    )
    if isinstance(trials.needs, JointNeeds) and trials.needs.column not in cells:
        cells[trials.needs.column] = table[trials.needs.column]
    parts = []
    for needs, rows in trials.parts.values():
        kind, responses = needs.responses, trials.responses[rows]
        values = _outcomes(trials) if trials.needs is None else _terms(kind, responses)
        keys = [column.iloc[rows].reset_index(drop=True) for _, column in cells.items()]
        groups = pd.DataFrame(values).groupby(keys, observed=True)
        means = _moments(kind, groups.mean())
        parts.append(pd.concat([groups.size().rename("trials"), means], axis=1))
    summary = pd.concat(parts).sort_index().reset_index()
    return summary.astype({"subject": "str", "condition": "str"})


def _outcomes(trials: Trials) -> dict[str, NDArray[np.float64]]:
    response = trials.responses
    present = np.asarray(trials.table.get("target_present", np.nan), float)
    return {
        "proportion_correct": 1 - np.abs(response - present),
        "hit_rate": np.where(present == 1, response, np.nan),
        "false_alarm_rate": np.where(present == 0, response, np.nan),
        "proportion_present": response,
    }


def _terms(kind: Responses, responses: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """What to average over each cell's trials."""
    if isinstance(kind, Circle):
        turned = 2 * np.pi * responses / kind.period
        return {"cosine": np.cos(turned), "sine": np.sin(turned)}
    if isinstance(kind, Labels) and len(kind.labels) <= _MOST_LABELS:
        answered = np.where(np.isnan(responses), np.nan, 1)
        return {f'"{label}"': answered * (responses == i) for i, label in enumerate(kind.labels)}
    numbers = responses + isinstance(kind, Item | Labels)  # Their places, from 1.
    return {"mean": numbers, "square": numbers**2}


def _moments(kind: Responses, means: pd.DataFrame) -> pd.DataFrame:
    if isinstance(kind, Circle):
        radian, length = kind.period / (2 * np.pi), np.hypot(means["cosine"], means["sine"])
        sd = np.sqrt(np.abs(2 * np.log(length)))
        return pd.DataFrame({"mean": np.arctan2(means["sine"], means["cosine"]), "sd": sd}) * radian
    if "square" in means:
        return means.assign(sd=np.sqrt((means.pop("square") - means["mean"] ** 2).clip(lower=0)))
    return means


def timing(trials: Trials) -> list[str]:
    """Sentences on the displays that ran long or were shown again, if the table records that.

    A display ran long if `shown_ms` is over half a frame beyond `stimulus_ms` in whole frames.
    """
    table, remarks = trials.table, []
    if {"stimulus_ms", "shown_ms"} <= set(table):
        planned, shown = parse_numbers(table["stimulus_ms"]), parse_numbers(table["shown_ms"])
        frame = parse_numbers(table["frame_ms"]) if "frame_ms" in table else np.nan
        frame = np.where(frame > 0, frame, 1000 / 60)
        excess = shown - np.maximum(1, np.floor(planned / frame + 0.5)) * frame
        long, timed = excess > frame / 2, np.isfinite(excess).sum()
        if long.any():
            remarks.append(
                f"{long.sum():,} of {counted(timed, 'trial')} ({long.sum() / timed:.1%}) ran long, "
                f"by up to {excess[long].max():.0f} ms: {_which(trials, long)}."
            )
        elif timed:
            remarks.append(f"None of {counted(timed, 'timed trial')} ran long.")
    if "shown_ms" in table and "interrupted" in table:
        again = parse_numbers(table["interrupted"]) == 1
        if again.any():
            remarks.append(
                f"Shown again after an interruption: {_which(trials, again)}. To leave such "
                "trials out, pass --where interrupted=0."
            )
    return remarks


def _which(trials: Trials, chosen: NDArray[np.bool_], most: int = 8) -> str:
    """Such as "subject 1 trials 12, 40"."""
    table = trials.table
    numbers = table.get("trial_number", table.groupby("subject").cumcount() + 1)
    named = [
        f"subject {subject} trial{'s' * (len(own) > 1)} {', '.join(map(str, own.head(most)))}"
        + ", …" * (len(own) > most)
        for subject, own in numbers[chosen].groupby(table["subject"], sort=False)
    ]
    return "; ".join(named[:most]) + "; …" * (len(named) > most)

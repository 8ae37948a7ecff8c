"""Reading a trials table."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.cells import as_binary, as_found, as_numbers, required_labels, whole
from observerzoo.data.conditions import default_conditions, merge_roundings
from observerzoo.data.messages import column_option, listing, option, refuse
from observerzoo.data.reading.columns import Chosen
from observerzoo.data.reading.counts import expand_counts, stimulus_columns
from observerzoo.data.reading.orientations import SCALES, from_target, read_items
from observerzoo.data.reading.plausibility import doubts, observed_sd
from observerzoo.data.reading.rows import Rows, gather
from observerzoo.data.sources import Source
from observerzoo.data.tasks import TASKS
from observerzoo.data.trials import KNOWN, Trials
from observerzoo.errors import InputError


def read_trials(
    source: Source | Trials,
    *,
    task: str | None = None,
    sigma_s: float | None = None,
    rho: float | None = None,
    columns: Chosen | None = None,
    present: object = None,
    absent: object = None,
    target_code: object = None,
    angles: str = "degrees",
    target: float | None = None,
    distractor_mean: float | None = None,
    sheet: str | None = None,
    trust: bool = False,
    require_response: bool = True,
) -> Trials:
    """Read and check trials from a file, a folder, a pattern such as "data/*.csv" or a DataFrame.

    Args:
        task: One of `data.tasks.TASKS`, where the columns do not tell.
        sigma_s: The distractors' SD in degrees, where no column gives it.
        rho: Their correlation, where no column gives it.
        columns: The file's name for a role, such as {"response": "key", "stimuli": "tilt*"}.
        present: The response that means "present", unless it is 1, yes, true or present.
        absent: The response that means "absent". With both given, any other is no response.
        target_code: The value of `target_present` that means present, likewise.
        angles: The scale: "degrees" or "radians", or the circular "0-180", "0-360" or "0-pi".
        target: The target's orientation on that scale; 0 by default.
        distractor_mean: The distractors' mean on that scale; the target's by default.
        sheet: The sheet of a workbook that has several tables.
        trust: Go on, with a warning in `notes`, when the data look mis-scaled or reversed.
        require_response: If false, keep every row with a stimulus, even practice.

    Raises:
        InputError: With the cause, its place and the remedy.
    """
    if isinstance(source, Trials):
        return source
    if angles not in SCALES:
        raise InputError(f"{option('angles', angles)} is unknown. Use one of {listing(SCALES)}.")
    about_displays = {"sigma_s": sigma_s, "rho": rho, "target": target}
    about_displays |= {"distractor_mean": distractor_mean}
    given = [name for name, value in about_displays.items() if value is not None]
    rows = gather(source, columns or {}, sheet, task, bool(given))
    if not rows.task.has_displays:
        if given:
            raise InputError(f"{option(given[0], 'X')} has no meaning in {rows.task.title}.")
        expand_counts(rows)
    if require_response:
        _keep_answered(rows, present, absent)

    table = {"subject": required_labels(rows["subject"], "subject")}
    if rows.task.has_displays:
        table["rho"] = _rho(rows, rho)
    if "target_present" in rows:
        table["target_present"] = whole(
            as_binary(rows["target_present"], "target_code", target_code)
        )
    if "response" in rows:
        response = as_binary(rows["response"], "present", present, absent)
        if not np.isnan(response).all():
            table["response"] = whole(response)
    if rows.task.has_displays:
        table |= _displays(rows, angles, target, distractor_mean)
    else:
        table |= stimulus_columns(rows)
    if "target_present" in rows.task.stimulus:
        problem = "does not say which stimulus was shown. Fill it in."
        refuse(rows["target_present"], np.isnan(table["target_present"]), problem)
    if "practice" in rows and not require_response:
        table["practice"] = (as_binary(rows["practice"], None) == 1).astype(int)
    frame = pd.DataFrame(table)

    if rows.task.has_displays:
        frame.insert(2, "sigma_s", _sigma_s(rows, sigma_s, frame))
        labels = default_conditions(frame["rho"].to_numpy(), frame["sigma_s"].to_numpy())
    else:
        labels = frame.pop("condition")
    if "condition" in rows:
        labels = required_labels(rows["condition"], "condition")
    frame.insert(1, "condition", labels)
    if rows.task.name == "mean_orientation":
        frame = _judged_by_mean(frame)
    if rows.task.name != "search":
        frame["task"] = rows.task.name
        rows.notes.append(f'The task is {rows.task.title}; a 1 means "{rows.task.answer}".')

    if doubt := next(doubts(Trials(frame)), None):
        # Displays without responses may be probes, made up to see what an observer would say.
        if not trust and "response" in frame:
            raise InputError(f"{doubt} If the data are right, pass {option('trust', True)}.")
        rows.notes.append(f"Warning: {doubt}")
    others = _others(rows, typed=isinstance(source, pd.DataFrame))
    return Trials(pd.concat([frame, others], axis=1), tuple(rows.notes))


def _judged_by_mean(frame: pd.DataFrame) -> pd.DataFrame:
    if np.any(frame.get("distractor_mean", 0)) or "n_targets" in frame:
        raise InputError(
            "In mean-orientation discrimination the items are centred on the reference, and none "
            "is a target. Remove distractor_mean and n_targets."
        )
    return frame.assign(target_present=Trials(frame).mean_is_positive)


def _keep_answered(rows: Rows, present: object, absent: object) -> None:
    if "response" not in rows:
        among = f" among {listing(rows.others.columns)}" if len(rows.others.columns) else ""
        raise InputError(
            f"There is no response column{among}. Add one, or name it with "
            f"{column_option('response')}."
        )
    if "practice" in rows:
        rows.drop(as_binary(rows["practice"], None) == 1, "practice trial")
    unanswered = np.isnan(as_binary(rows["response"], "present", present, absent))
    rows.drop(unanswered, "trial", " without a response")
    if present is not None:
        rows.notes.append(f'A response of {present} means "present".')


def _setting(rows: Rows, role: str, given: float | None) -> NDArray[np.float64] | None:
    """A number for each trial, from a column or from the option that stands in for it."""
    if given is not None and not np.isfinite(given):
        raise InputError(f"{option(role, given)} must be a finite number.")
    if role not in rows:
        return None if given is None else np.full(len(rows.cells), float(given))
    values = as_numbers(rows[role])
    if given is None:
        problem = f"gives no {role}. Fill it in, or pass {option(role, 'X')}."
        refuse(rows[role], np.isnan(values), problem)
        return values
    problem = f"contradicts {option(role, float(given))}. Drop the option, or correct the column."
    refuse(rows[role], np.abs(values - given) > 0.005, problem)
    return np.where(np.isnan(values), given, values)


def _rho(rows: Rows, given: float | None) -> NDArray[np.float64]:
    if given is not None and not 0 <= given <= 1:
        raise InputError(f"{option('rho', given)} must be between 0 and 1.")
    rho = _setting(rows, "rho", given)
    if rho is None:
        raise InputError(
            "There is no rho column for the distractors' correlation. Name it with "
            f"{column_option('rho')}, or give one value with {option('rho', 'X')}."
        )
    if "rho" in rows:
        refuse(rows["rho"], (rho < 0) | (rho > 1), "is not a correlation from 0 to 1. Correct it.")
    merged = merge_roundings(rho)
    if (changed := merged != rho).any():
        values = ", ".join(f"{value:g}" for value in np.unique(merged[changed]))
        rows.notes.append(f"Different roundings of rho were read as one value: {values}.")
    return merged


def _sigma_s(rows: Rows, given: float | None, frame: pd.DataFrame) -> NDArray[np.float64]:
    if given is not None and given <= 0:
        raise InputError(f"{option('sigma_s', given)} must be above 0.")
    sigma_s = _setting(rows, "sigma_s", given)
    if sigma_s is None:
        sd = observed_sd(Trials(frame))
        seen = f" Those in the data have an SD of {sd:.3g}." if sd > 0 else ""
        raise InputError(
            f"sigma_s, the SD in degrees that the distractors were drawn with, is not given.{seen} "
            f"Pass the design's value with {option('sigma_s', 'X')}, or add a sigma_s column."
        )
    if "sigma_s" in rows:
        refuse(rows["sigma_s"], sigma_s <= 0, "is not an SD above 0. Correct it.")
    return sigma_s


def _displays(
    rows: Rows, angles: str, target: float | None, distractor_mean: float | None
) -> dict[str, np.ndarray]:
    items = read_items(rows.orientations())
    set_size = np.isfinite(items).sum(axis=1)
    refuse(rows["s1"], set_size == 0, "holds no orientation. Correct it, or empty the cell.")
    origin = _setting(rows, "target", target)
    mean = _setting(rows, "distractor_mean", distractor_mean)
    if origin is not None or angles != "degrees":
        rows.notes.append(f"Orientations ({angles}) were turned into degrees from the target.")
    origin = np.zeros(len(items)) if origin is None else origin
    items, offset = from_target(items, origin, origin if mean is None else mean, angles)
    displays: dict[str, np.ndarray] = {f"s{i}": item for i, item in enumerate(items.T, 1)}
    if mean is not None:
        displays["distractor_mean"] = offset
    if "n_targets" in rows:
        displays["n_targets"] = _n_targets(rows, set_size)
    return displays


def _n_targets(rows: Rows, set_size: NDArray[np.int64]) -> NDArray[np.int64]:
    """The number of targets that a trial has if it has any, which is what the observer knows."""
    count = pd.Series(as_numbers(rows["n_targets"]))
    count = count.where(count != 0)
    if count.nunique() == 1:  # Files often have 0 or nothing on target-absent trials.
        count = count.fillna(count.max())
    refuse(
        rows["n_targets"],
        ~count.between(1, set_size) | (count % 1 != 0),
        "is not a whole number from 1 to the set size. On target-absent trials too, give the "
        "number of targets that there would have been.",
    )
    return count.to_numpy(np.int64)


def _others(rows: Rows, typed: bool) -> pd.DataFrame:
    """The input's other columns, under names that cannot be taken for one of ours."""
    others, ours = rows.others.reset_index(drop=True), KNOWN
    if "task" in others and others["task"].isin(TASKS).any():
        others = others.drop(columns="task")
    if rows.task.name != "search":
        ours = "|".join([KNOWN, "task", *rows.task.stimulus])
    if not typed:
        for name in others.select_dtypes(["object", "str"]):
            if not isinstance(others[name].iloc[0], np.ndarray | dict):
                others[name] = as_found(others[name])
    return others.rename(columns=lambda name: f"input_{name}" if re.fullmatch(ours, name) else name)

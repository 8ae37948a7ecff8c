"""Checks that the data fit what was said of them: the scale, the target, σ_s and the coding.

Each statistical check uses a tail bound that holds for any correlation, set size, response bias and
number of trials, so a small file has little power but raises no false alarm.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.messages import listing, option, quoted
from observerzoo.data.trials import Trials

_FALSE_ALARM = 1e-5  # At most, for each check of a whole file.
_FALSE_WARNING = 1e-2
_AT_TARGET = 0.05  # Degrees; allows for a target written in radians to three decimals.
_SD_RATIO = 1.1  # Less than this is left alone: rounding and truncation can cause it.
_OFFSET = 0.2  # In units of σ_s.
_FEWEST_TRIALS = 8  # A smaller table was probably typed in, not drawn.
_MOST_TRIALS = 200_000


def doubts(trials: Trials) -> Iterator[str]:
    """What looks wrong, the most basic first."""
    sample = _sample(trials)
    if trials.task.name == "search":
        yield from _targets(sample)
    if trials.task.has_displays:
        yield from _distractors(sample)
    if "response" in trials.table:
        yield from _coding(trials)


def observed_sd(trials: Trials) -> float:
    """The SD of the distractors, or NaN if there are none."""
    deviations = _deviations(_sample(trials))
    return float(pd.Series(deviations.ravel()).std(ddof=0))


def _sample(trials: Trials) -> Trials:
    if len(trials) <= _MOST_TRIALS:
        return trials
    return Trials(trials.table.sample(_MOST_TRIALS, random_state=0, ignore_index=True))


def _shows_target(trials: Trials) -> NDArray[np.bool_]:
    return (np.abs(trials.stimuli) < _AT_TARGET).any(axis=1)


def _deviations(trials: Trials) -> NDArray[np.float64]:
    """Distractors less their stated mean, [trial, item], with NaN in place of targets."""
    table, distance = trials.table, np.abs(trials.stimuli)
    most = np.asarray(table.get("n_targets", 1)) * (np.asarray(table.get("target_present", 1)) != 0)
    rank = distance.argsort(axis=1).argsort(axis=1)
    target = (distance < _AT_TARGET) & (rank < np.reshape(most, (-1, 1)))
    mean = np.reshape(np.asarray(table.get("distractor_mean", 0)), (-1, 1))
    return np.where(target, np.nan, trials.stimuli - mean)


def _targets(trials: Trials) -> Iterator[str]:
    """A target is exactly at 0, so its absence needs no statistics, only more than a few rows."""
    if "target_present" not in trials.table:
        return
    shown, said = _shows_target(trials), trials.table["target_present"].to_numpy()
    present, absent = said == 1, said == 0
    if present.sum() < _FEWEST_TRIALS or shown[present].mean() > 0.5:
        return
    if absent.any() and shown[absent].mean() > 0.9:
        yield (
            "The coding of target_present looks reversed: the item at the target's orientation is "
            f"on its absent trials. Give the code for present: {option('target_code', 'VALUE')}."
        )
        return
    commonest = float(pd.Series(trials.stimuli[present].ravel()).round(4).mode().iloc[0])
    found = (np.abs(trials.stimuli[present] - commonest) < 1e-3).any(axis=1).mean() > 0.9
    yield (
        f"{(~shown[present]).sum():,} of {present.sum():,} target-present trials have no item at "
        "the target's orientation. Give that orientation with "
        f"{option('target', commonest if found else 'X')} or in a target_orientation column, and "
        f"a circular scale with {option('angles', '0-180')}."
    )


def _distractors(trials: Trials) -> Iterator[str]:
    """Test the mean and the mean square of z = deviation / σ_s, averaged within each display.

    Whatever ρ, a display's average varies no more than one item does (Jensen), so over n displays
    P(|mean| > m) ≤ 2 exp(−n m² / 2) and P(mean square beyond r) ≤ exp(−n (r − 1 − log r) / 2).
    """
    table = trials.table
    z = pd.DataFrame(_deviations(trials) / table["sigma_s"].to_numpy()[:, None])
    displays = table[["subject", "condition", "sigma_s"]].assign(
        mean=z.mean(axis=1), square=(z**2).mean(axis=1), everything=""
    )
    displays = displays.dropna().round({"mean": 9, "square": 9})
    scopes = ("everything", "sigma_s", "condition", "subject")
    misfits = pd.concat({scope: _misfits(displays, scope) for scope in scopes})
    if misfits.empty:
        return
    # Blame one part of the data only if it is much further off than the whole.
    whole = misfits.index.get_level_values(0) == "everything"
    worst = (misfits["severity"] * (1 + whole)).argmax()
    (scope, label), misfit = misfits.index[worst], misfits.iloc[worst]
    items = trials.stimuli[displays.index[displays[scope] == label]]
    where = "" if scope == "everything" else f" for {scope} {quoted(label)}"
    sigma_s = misfit["sigma_s"]
    yield _diagnosis(where, items, sigma_s, misfit["spread"] * sigma_s, misfit["offset"] * sigma_s)


def _misfits(displays: pd.DataFrame, scope: str) -> pd.DataFrame:
    """The groups whose z has a mean too far from 0, or a mean square too far from 1."""
    groups = displays.groupby(scope)[["mean", "square", "sigma_s"]].mean()
    mean, square = groups["mean"], groups["square"].clip(lower=1e-12)
    spread = np.sqrt((square - mean**2).clip(lower=0))
    # A display that is shown again, or to every subject, is not fresh evidence. But rounded
    # orientations also repeat by chance, so the averages with and without repeats must agree.
    fresh = displays.drop_duplicates([scope, "square"]).groupby(scope)
    n = fresh.size()
    surprise = np.log(16 * max(len(groups), 1) / _FALSE_ALARM)  # Four scopes of four tails each.
    shifted, scaled = mean.abs() > _OFFSET, np.abs(np.log(square)) > 2 * np.log(_SD_RATIO)
    for average in (mean, fresh["mean"].mean()):
        shifted &= n * average**2 / 2 > surprise * spread.clip(lower=1) ** 2
    for ratio in (square, fresh["square"].mean().clip(lower=1e-12)):
        scaled &= n * (ratio - 1 - np.log(ratio)) / 2 > surprise
    groups = groups.assign(
        spread=spread, offset=mean * shifted, severity=np.abs(np.log(square)) + mean.abs()
    )
    return groups[(shifted | scaled) & (n >= _FEWEST_TRIALS)]


def _diagnosis(
    where: str, items: NDArray[np.float64], sigma_s: float, sd: float, offset: float
) -> str:
    seen = f"The distractors{where} have an SD of {sd:.3g}, but sigma_s is {sigma_s:g} degrees."
    if 0.5 < np.degrees(sd) / sigma_s < 2:
        return f"{seen} They look like radians: pass {option('angles', 'radians')}."
    if np.nanmin(items) >= 0 and sd > 2 * sigma_s and offset:
        top = np.nanmax(items)
        return f"{seen} They look circular: pass " + (
            f"{option('angles', '0-180' if top <= 180 else '0-360')}."
        )
    if offset:
        return (
            f"The distractors{where} are centred {offset:.3g} degrees from where they should be. "
            f"Give the target's orientation with {option('target', 'X')}, or the distractors' "
            f"mean, on the file's own scale, with {option('distractor_mean', 'X')}. "
            f"If the scale is circular, add {option('angles', '0-180')}."
        )
    return (
        f"{seen} Give the SD that they were drawn with, by {option('sigma_s', 'X')} or, if it "
        f"varies, in a sigma_s column; or give their scale with {option('angles', 'SCALE')}."
    )


def _evidence(trials: Trials) -> pd.Series | NDArray[np.bool_]:
    """The trials on which a response of 1 should be the more common."""
    table = trials.table
    if "intensity" in trials.task.stimulus:
        cells = table.groupby(["subject", "condition"])["intensity"]
        return table["intensity"] > cells.transform("median")
    return table["target_present"] if "target_present" in table else _shows_target(trials)


def suspicions(trials: Trials) -> Iterator[str]:
    """What looks wrong on evidence that is enough for a warning, but not to stop."""
    if "response" in trials.table:
        yield from _coding(trials, _FALSE_WARNING)


def _coding(trials: Trials, false_alarm: float = 10 * _FALSE_ALARM) -> Iterator[str]:
    """Find hits rarer than false alarms, which no bias and no guessing can cause.

    With w = n₁n₀ / (n₁ + n₀) in each cell and S = Σ w (hits − false alarms), Hoeffding's inequality
    gives P(S < −t) ≤ exp(−2t² / Σw) for anyone at or above chance.
    """
    table = trials.table
    rows = table[["subject", "condition", "response"]].assign(present=_evidence(trials))
    rows = rows.dropna().astype({"present": float})
    centred = rows["present"] - rows.groupby(["subject", "condition"])["present"].transform("mean")
    terms = pd.DataFrame({"score": centred * rows["response"], "weight": centred**2})
    subjects = terms.groupby(rows["subject"]).sum()

    def below_chance(sums: pd.DataFrame) -> pd.Series:
        surprise = np.log(max(len(sums), 1) / false_alarm)
        return sums["score"] < -np.sqrt(surprise * sums["weight"] / 2) - 1e-9

    suspects = subjects.index[below_chance(subjects)]
    above_chance = below_chance(subjects.assign(score=-subjects["score"]))
    if below_chance(subjects.sum().to_frame().T).all() and not above_chance.any():
        yield (
            'The responses look reversed: "present" is much rarer with a target than without. '
            f"Give the value that means present with {option('present', 'VALUE')}."
        )
    elif len(suspects):
        yield (
            f'The responses of subject {listing(suspects)} look reversed: "present" is much rarer '
            "with a target than without. If keys differ between subjects, name the column of each "
            f"one's key for present with {option('present_column', 'NAME')}."
        )

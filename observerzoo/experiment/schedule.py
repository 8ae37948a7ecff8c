"""An experiment to run: sessions, blocks, practice, timings and places (dissertation, 2.5)."""

from typing import Any

import numpy as np
import pandas as pd

from observerzoo.data.trials import Trials
from observerzoo.experiment.design import make_design, require_count

GABOR_SD = 0.26  # Degrees of visual angle, as is the radius.
_RADIUS = 3.2
_SPACING = 45  # Degrees around the circle between neighbours.
_TIMINGS = {"fixation_ms": 500, "stimulus_ms": 100, "feedback_ms": 750}
_REVIEW_MS = 2_000
_BREAK_MS = 30_000
_STAGES = ("demo", "practice", "test")


def make_schedule(
    *,
    blocks: int = 6,
    block_trials: int = 150,
    practice_trials: int = 50,
    demo_trials: int = 10,
    seed: int = 0,
    **design: Any,
) -> pd.DataFrame:
    """Every subject's trials in the order of running; by default the dissertation's experiment.

    Each condition is one session, of practice and then `blocks` test blocks, and the order of
    sessions is random. The first opens with a demo. `design` holds keywords of `make_design`.

    Examples
    --------
    >>> make_schedule(subjects=1, rho=0, blocks=2).groupby("stage").size().to_dict()
    {'demo': 10, 'practice': 50, 'test': 300}
    """
    require_count("blocks", blocks)
    require_count("block_trials", block_trials)
    require_count("practice_trials", practice_trials, least=0)
    require_count("demo_trials", demo_trials, least=0)
    counts = (demo_trials, practice_trials, blocks * block_trials)
    stages = [
        make_design(trials=count, seed=(seed, stream), **design).table.assign(stage=stage)
        for stream, (stage, count) in enumerate(zip(_STAGES, counts, strict=True))
        if count
    ]
    # The reader names conditions again, whereas PsychoPy would write the label "0" back as 0.0.
    trials = pd.concat(stages, ignore_index=True).drop(columns="condition")
    trials = trials.round(dict.fromkeys(trials.filter(regex=r"^s\d+$"), 4))
    schedules = []
    for subject, own in trials.groupby("subject", sort=False):
        generator = np.random.default_rng((seed, len(_STAGES), int(str(subject))))
        ordered = _order(own, block_trials, generator)
        schedules.append(ordered.assign(**_places(ordered, generator), **_timings(ordered)))
    return pd.concat(schedules, ignore_index=True)


def _order(trials: pd.DataFrame, block_trials: int, generator: np.random.Generator) -> pd.DataFrame:
    condition = trials.groupby(["rho", "sigma_s"]).ngroup()
    trials = trials.assign(session_number=generator.permutation(condition.max() + 1)[condition] + 1)
    trials = trials[(trials["stage"] != "demo") | (trials["session_number"] == 1)]
    trials = trials.sort_values("session_number", kind="stable", ignore_index=True)
    test = trials["stage"] == "test"
    block = trials.groupby(["session_number", "stage"]).cumcount() // block_trials + 1
    # Not `trial`, `session` or `block`, which PsychoPy experiments tend to use for themselves.
    first = trials[["subject", "session_number"]].assign(
        block_number=block.where(test, 0),
        trial_number=trials.index + 1,
        stage=trials["stage"],
        practice=(~test).astype(int),
    )
    return first.join(trials.drop(columns=["subject", "session_number", "stage"]))


def _places(trials: pd.DataFrame, generator: np.random.Generator) -> dict[str, np.ndarray]:
    """Each item's x (right) and y (up) from fixation: on a circle, from a random start."""
    items = Trials(trials).stimuli
    most = items.shape[1]
    spacing = np.radians(min(_SPACING, 360 / most))
    radius = max(_RADIUS, 3 * GABOR_SD / np.sin(spacing / 2))  # Neighbours stay 6 SD apart.
    angle = generator.uniform(0, 2 * np.pi, (len(items), 1)) + spacing * np.arange(most)
    angle[np.isnan(items)] = np.nan
    return {
        f"{axis}{item + 1}": np.round(radius * project(angle[:, item]), 3)
        for item in range(most)
        for axis, project in (("x", np.cos), ("y", np.sin))
    }


def _timings(trials: pd.DataFrame) -> dict[str, Any]:
    next_block = trials.groupby("session_number")["block_number"].shift(-1)
    return _TIMINGS | {
        "review_ms": _REVIEW_MS * trials["practice"],
        "break_ms": _BREAK_MS * (next_block > trials["block_number"]),
    }

"""Drawing the displays of a target-detection experiment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.conditions import default_conditions
from observerzoo.data.messages import option
from observerzoo.data.sources import MAX_ROWS
from observerzoo.data.tasks import MAX_SET_SIZE
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError

DISSERTATION_RHO = (0, 1 / 3, 2 / 3, 1)


def make_design(
    subjects: int = 11,
    trials: int = 900,
    rho: float | Sequence[float] = DISSERTATION_RHO,
    sigma_s: float | Sequence[float] = 15,
    set_size: int | Sequence[int] = 4,
    n_targets: int = 1,
    seed: int | Sequence[int] = 0,
    task: str = "search",
) -> Trials:
    """Displays without responses: `trials` for each subject and condition, half with a target.

    Parameters
    ----------
    rho, sigma_s
        The distractors' correlation, and their SD in degrees: one value, or one for each condition.
    set_size
        Several are mixed evenly within a condition.
    n_targets
        The number of targets in a display that has any.
    seed
        A subject's displays do not depend on how many subjects follow.
    task
        "search", or "mean_orientation", in which no display has a target.

    Examples
    --------
    >>> make_design(subjects=2, trials=10, rho=(0, 1)).stimuli.shape
    (40, 4)
    """
    if task != "search" and (task != "mean_orientation" or n_targets != 1):
        raise InputError("Displays are for search, or for mean_orientation, which has no targets.")
    pairs = _conditions(rho, sigma_s)
    sizes = np.atleast_1d(set_size)
    _validate(subjects, trials, len(pairs), sizes, n_targets, seed)
    streams = np.random.SeedSequence(seed).spawn(subjects)
    draws = [
        _draw(
            generator, trials, pair[0], pair[1], sizes.astype(int), n_targets * (task == "search")
        )
        for generator in map(np.random.default_rng, streams)
        for pair in pairs
    ]
    condition = np.tile(np.repeat(np.arange(len(pairs)), trials), subjects)
    labels = pd.array([str(subject + 1) for subject in range(subjects)], dtype="str")
    items = np.concatenate([items for _, items in draws])
    table = pd.DataFrame(
        {
            "subject": labels.repeat(len(pairs) * trials),
            "condition": default_conditions(*pairs.T).array.take(condition),
            "rho": pairs[condition, 0],
            "sigma_s": pairs[condition, 1],
            "target_present": np.concatenate([present for present, _ in draws]),
            **{f"s{i}": item for i, item in enumerate(items.T, 1)},
        }
    )
    if task == "mean_orientation":
        return Trials(table.assign(target_present=Trials(table).mean_is_positive, task=task))
    return Trials(table if n_targets == 1 else table.assign(n_targets=n_targets))


def require_count(keyword: str, count: int, least: int = 1) -> None:
    if not isinstance(count, int | np.integer) or count < least:
        raise InputError(f"{option(keyword, count)} must be a whole number, {least} or more.")


def require_room(trials: float) -> None:
    if trials > MAX_ROWS:
        raise InputError(f"The design is over the limit of {MAX_ROWS:,} trials. Ask for fewer.")


def _conditions(
    rho: float | Sequence[float], sigma_s: float | Sequence[float]
) -> NDArray[np.float64]:
    """(ρ, σ_s) for each condition."""
    rhos, sds = (np.atleast_1d(np.asarray(values, float)) for values in (rho, sigma_s))
    if not (len(rhos) and ((rhos >= 0) & (rhos <= 1)).all()):
        raise InputError(f"Each {option('rho', 'X')} must be between 0 and 1.")
    if not (len(sds) and ((sds > 0) & np.isfinite(sds)).all()):
        raise InputError(f"Each {option('sigma_s', 'X')} must be above 0.")
    if len(rhos) != len(sds) and 1 not in (len(rhos), len(sds)):
        raise InputError(
            f"There are {len(rhos)} values of rho and {len(sds)} of sigma_s. "
            f"Give one {option('sigma_s', 'X')}, or one for each rho."
        )
    pairs = np.column_stack(np.broadcast_arrays(rhos, sds))
    if len(np.unique(pairs, axis=0)) < len(pairs):
        raise InputError("Two conditions have the same rho and sigma_s. Give each pair once.")
    return pairs


def _validate(
    subjects: int,
    trials: int,
    conditions: int,
    sizes: np.ndarray,
    n_targets: int,
    seed: int | Sequence[int],
) -> None:
    for keyword, count in {"subjects": subjects, "trials": trials, "n_targets": n_targets}.items():
        require_count(keyword, count)
    if np.min(seed) < 0:
        raise InputError(f"{option('seed', 'N')} must be 0 or more.")
    if not (len(sizes) and np.isin(sizes, range(n_targets, MAX_SET_SIZE + 1)).all()):
        raise InputError(
            f"Each {option('set_size', 'N')} must be a whole number from the number of targets, "
            f"{n_targets}, to {MAX_SET_SIZE}."
        )
    require_room(subjects * trials * conditions)


def _draw(
    generator: np.random.Generator,
    trials: int,
    rho: float,
    sigma_s: float,
    sizes: NDArray[np.int64],
    n_targets: int,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Presence [trial] and s_i = σ_s (√ρ z + √(1 − ρ) z_i) [trial, item], with targets at 0."""
    # Counting through presence within set size balances both; the start shares out any remainder.
    turn = generator.permutation(trials) + generator.integers(2 * len(sizes))
    present, size = turn % 2, sizes[turn // 2 % len(sizes)]
    shape = (trials, sizes.max())
    shared, own = generator.standard_normal((trials, 1)), generator.standard_normal(shape)
    items = sigma_s * (np.sqrt(rho) * shared + np.sqrt(1 - rho) * own)
    shown = np.arange(shape[1]) < size[:, None]
    rank = np.where(shown, generator.random(shape), np.inf).argsort(axis=1).argsort(axis=1)
    items[rank < n_targets * present[:, None]] = 0
    return present, np.where(shown, items, np.nan)

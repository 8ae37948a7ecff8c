"""How well an observer does, over a grid of its settings and its task's."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from observerzoo.errors import InputError
from observerzoo.models.observer import Observer
from observerzoo.models.performance.grid import grid_points, read_grid
from observerzoo.models.performance.rates import REPLICATES, rates, rounded_draws
from observerzoo.models.photons import map_criterion
from observerzoo.models.signal_detection import sensitivity
from observerzoo.models.zoo import observer
from observerzoo.studies.own_performance import own_outcomes, read_own_grid

DRAWS = 1 << 17
MAX_DECISIONS = 1 << 34


@dataclass(frozen=True, eq=False, repr=False)
class Performance:
    """`table` has a row for each point: every setting, then the outcomes and their errors.

    `varied` names the settings with several values, and `outcomes` the other columns.
    """

    observer: Observer
    table: pd.DataFrame
    varied: tuple[str, ...]
    outcomes: tuple[str, ...]
    points: list[dict[str, Any]]

    def __repr__(self) -> str:
        settings = self.table.drop(columns=list(self.outcomes))
        changing = [name for name in settings if settings[name].nunique() > 1]
        fixed = [f"{name} = {settings[name][0]:.4g}" for name in settings if name not in changing]
        shown = [n for n in self.outcomes if n not in ("misses", "correct_rejections")]
        table = self.table[[*changing, *shown]].round(5)
        title = f"{self.observer.name}: {', '.join(fixed) or 'other settings are typical'}"
        return f"{title}\n\n{table.to_string(index=False)}"


def performance(
    model: str | Observer, *, draws: int = DRAWS, seed: int = 0, **settings: Any
) -> Performance:
    """How well an observer does, for every combination of some settings.

    Search, photon counting and signal detection give proportion correct, the four outcomes and d′.
    A simulator is run on its own `design`. If it declares what is `correct`, it gives proportion
    correct, or the mean and SD of its errors; otherwise, the means of what `predict` gives.

    Parameters
    ----------
    model
        An observer or its name.
    draws
        Simulated trials at each point (in search, with a target, and as many without); rounded up
        to a power of 2.
    seed
        Of the simulation.
    **settings
        One number or several, for a parameter, a column of a simulator's design, or a fact of a
        named task: `set_size`, `n_targets`, `sigma_s`, `rho`, `distractor_mean`, `low_mean`,
        `high_mean`, `intensity` or `base_rate`. `sigma_x` stands for 1 / √`mean_precision`. Free
        parameters that are not given take typical values, but the lapse is 0, and so is a decision
        rule's noise.

    Examples
    --------
    >>> import observerzoo as oz
    >>> table = oz.performance("signal_detection", d_prime=[0, 2], criterion=0).table
    >>> table["proportion_correct"].round(3).tolist()
    [0.5, 0.841]
    """
    chosen, draws = observer(model), rounded_draws(draws)
    grid = (read_own_grid if chosen.needs else read_grid)(chosen, settings)
    varied = tuple(name for name, values in grid.items() if len(values) > 1)
    count = prod(map(len, grid.values()))
    if (chosen.needs or not chosen.rule.exact) and 2 * draws * count > MAX_DECISIONS:
        raise InputError(
            f"{count:,} points at {draws:,} draws are over the limit of {MAX_DECISIONS:,} "
            "decisions. Use fewer points or draws."
        )
    if chosen.needs:
        table = own_outcomes(chosen, grid, draws, seed)
        return Performance(chosen, table, varied, tuple(table.columns.drop(list(grid))), [])
    points = grid_points(chosen, grid)
    names = list(dict.fromkeys([*grid, *chosen.parameters]))
    table = pd.DataFrame(points)[names]
    outcomes = _outcomes(chosen, table, rates(chosen, points, draws, seed))
    return Performance(chosen, table.assign(**outcomes), varied, tuple(outcomes), points)


def _outcomes(chosen: Observer, table: pd.DataFrame, said: np.ndarray) -> dict[str, Any]:
    """From P(say present) as [point, replicate, (absent, present)]."""
    false_alarms, hits = said[..., 0], said[..., 1]
    if "intensity" in table:
        return {"proportion_seen": hits[:, 0]}
    base = np.reshape(np.asarray(table.get("base_rate", 0.5)), (-1, 1))
    correct = base * hits + (1 - base) * (1 - false_alarms)
    outcomes = {}
    for name, values in (
        ("proportion_correct", correct),
        ("hits", hits),
        ("false_alarms", false_alarms),
    ):
        outcomes[name] = values.mean(1)
        if not chosen.rule.exact:
            outcomes[f"{name}_se"] = values.std(1, ddof=1) / np.sqrt(REPLICATES)
    outcomes["misses"] = 1 - outcomes["hits"]
    outcomes["correct_rejections"] = 1 - outcomes["false_alarms"]
    with np.errstate(invalid="ignore"):
        outcomes["d_prime_observed" if "d_prime" in table else "d_prime"] = sensitivity(
            outcomes["hits"], outcomes["false_alarms"]
        )
    if chosen.rule.task == "photon_yes_no":
        low, high = (
            table[f"{name}_mean"] * table["quantum_efficiency"] for name in ("low", "high")
        )
        outcomes["map_criterion"] = map_criterion(low, high, table.get("prior_present", base[:, 0]))
    return outcomes

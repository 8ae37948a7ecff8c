"""Measure a subject's table against direct simulation, at draws from the posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.likelihood.direct import effort, observed, simulate, unbiased_log
from observerzoo.likelihood.placement import survey_draws
from observerzoo.likelihood.table import Table
from observerzoo.results.limits import MAX_SURROGATE_ERROR

type Array = NDArray[np.float64]

POINTS, _GROUP, _MOST_ROUNDS = 32, 4, 4


@dataclass(frozen=True, eq=False)
class Check:
    """Direct simulation less the table, in nats.

    Each of the points is simulated in independent replicates. What the replicates' differences
    share is the table's error, and what they do not is the check's own noise. Points in a group
    share their draws, which cancels much of that noise; groups differ, which averages the offset's.
    """

    points: Array  # [point, value], on the link scale
    table: Array  # [cell, point]: the table's log-likelihoods
    probabilities: list[Array]  # for each cell, of the responses given: [replicate, point, trial]

    @property
    def _differences(self) -> Array:
        """[cell, replicate, group, point in the group]"""
        direct = np.array([np.log(p).sum(-1) for p in self.probabilities])
        return (direct - self.table[:, None]).reshape(*direct.shape[:2], -1, _GROUP)

    @property
    def cell_variances(self) -> Array:
        return np.array([_shared_variance(cell)[0] for cell in self._differences])

    @property
    def variance(self) -> tuple[float, float]:
        """The variance of the table's error across the posterior, and that estimate's error."""
        return _shared_variance(self._differences.sum(0))

    @property
    def error(self) -> float:
        return max(self.variance[0], 0) ** 0.5

    @property
    def residuals(self) -> Array:
        """The best estimate of the difference at each point."""
        return sum(unbiased_log(p).sum(-1) for p in self.probabilities) - self.table.sum(0)

    @property
    def correction(self) -> tuple[float, float]:
        """log E[direct / table], which turns the table's evidence into the true one; its error."""
        means = self.residuals.reshape(-1, _GROUP).mean(1)
        variance, uncertainty = self.variance
        squared_error = means.var(ddof=1) / len(means) + uncertainty**2 / 4
        return float(means.mean() + max(variance, 0) / 2), float(squared_error**0.5)


def _shared_variance(differences: Array) -> tuple[float, float]:
    centred = differences - differences.mean(-1, keepdims=True)
    count, freedom = len(centred), centred[0].size * (_GROUP - 1) / _GROUP
    total = (centred.mean(0) ** 2).sum() / freedom
    noise = centred.var(0, ddof=1).sum() / freedom / count
    return float(total - noise), float(np.sqrt(2 * (total**2 + noise**2 / (count - 1)) / freedom))


def check_table(
    table: Table, link_values: Array, stream: Any, share: float = 1.0, rounds: int = _MOST_ROUNDS
) -> Check:
    """Check at POINTS link-scale points, adding replicates while the verdict is in doubt."""
    cells, groups = table.cells, np.split(link_values, len(link_values) // _GROUP)
    tabulated = np.array(
        [table.of_cell(i).log_likelihood(link_values)[0] for i in range(len(cells))]
    )
    if cells[0].exact:
        # Replicates of a closed form agree.
        parts = [
            observed(c, c.likelihood.probabilities(c.values(link_values), 0, None)) for c in cells
        ]
        return Check(
            link_values,
            tabulated,
            [np.broadcast_to(p, (2, len(link_values), len(p.T))) for p in parts],
        )
    draws = 2 * share * survey_draws(table.trials)
    efforts = [
        effort(cell, cell.values(link_values[:: len(link_values) // 8]), table.seed)
        for cell in cells
    ]
    replicates: list[list[Array]] = [[] for _ in cells]
    for _ in range(rounds):
        for cell, more, own in zip(cells, efforts, replicates, strict=True):
            for replicate in (len(own), len(own) + 1):
                parts = [
                    simulate(cell, cell.values(group), draws * more, (stream, replicate, g))
                    for g, group in enumerate(groups)
                ]
                own.append(observed(cell, np.concatenate(parts)))
        check = Check(link_values, tabulated, [np.array(own) for own in replicates])
        variance, uncertainty = check.variance
        if not variance - 2 * uncertainty < MAX_SURROGATE_ERROR**2 < variance + uncertainty:
            break
    return check

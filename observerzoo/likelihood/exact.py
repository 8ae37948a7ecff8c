"""The likelihood of trials whose response probabilities have a closed form.

A free whole number, such as a count threshold, has no axis. A table holds the sum over its values
under its prior, and `log_joint` gives the terms of that sum, from which it is drawn or maximised.
"""

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from observerzoo.likelihood.axes import Grid
from observerzoo.likelihood.kernel import FLOOR
from observerzoo.models.parameters import Parameter
from observerzoo.models.rule import Rule

type Array = NDArray[np.float64]
type Values = Mapping[str, Any]

_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Exact:
    """`levels` has each distinct stimulus, by argument, and `level` each trial's place among them.

    `whole` is the whole number that is free here, if any. Nothing is simulated, so the numbers of
    draws and the streams that `Likelihood` passes are ignored.
    """

    rule: Rule
    levels: dict[str, Array]
    level: NDArray[np.intp]
    whole: Parameter | None = None

    @property
    def key(self) -> Any:
        whole = self.whole and self.whole.support
        return self.rule.name, _source_hash(self.rule.function), self.levels, self.level, whole

    def probabilities(
        self, values: Values, draws: Any = None, stream: Any = None, block: int = 1
    ) -> Array:
        """P(say present) as [point, trial]; averaged over its prior if `whole` is not given."""
        parts = [np.exp(prior) @ p for p, prior in self._evaluate(values)]
        return np.concatenate(parts)[:, self.level]

    def log_joint(self, values: Values, present: Array) -> Array:
        """log p(responses, whole number) as [point, its value]; one column if it is given."""
        return np.concatenate([joint[..., 0] for _, joint in self._score(values, present[None])])

    def tabulate(
        self, grid: Grid, fixed: Values, present: Array, draws: Any, stream: Any
    ) -> tuple[Array, Array]:
        parts = self._score({**fixed, **grid.nodes(grid.used)}, present)
        rates, totals = zip(*((rate, logsumexp(joint, 1)) for rate, joint in parts), strict=True)
        shape = grid.shape
        return np.concatenate(rates).reshape(shape), np.concatenate(totals).T.reshape(-1, *shape)

    def _score(self, values: Values, present: Array) -> Iterator[tuple[Array, Array]]:
        """By chunk: the mean probability [point], and log joints [point, whole, data set]."""
        shown = np.bincount(self.level)
        said = np.column_stack([np.bincount(self.level, responses) for responses in present])
        for p, prior in self._evaluate(values):
            joint = np.log(p) @ said + np.log1p(-p) @ (shown[:, None] - said) + prior[:, None]
            yield np.exp(prior) @ p @ shown / len(self.level), joint

    def _evaluate(self, values: Values) -> Iterator[tuple[Array, Array]]:
        """By chunk of points: probabilities [point, whole, level], and the log prior [whole]."""
        columns = dict(zip(values, np.broadcast_arrays(*map(np.atleast_1d, values.values()))))  # noqa: B905
        known, prior = dict(self.levels), np.zeros(1)
        if self.whole and self.whole.name not in values:
            numbers, prior = self.whole.support
            known[self.whole.name] = numbers[:, None]
        shape, points = (len(prior), self.level.max() + 1), len(columns["lapse"])
        step = max(_CHUNK // (shape[0] * shape[1]), 1)
        assert self.rule.function is not None
        for start in range(0, points, step):
            given = {k: v[start : start + step, None, None] for k, v in columns.items()} | known
            p = self.rule.function(**{name: given[name] for name in self.rule.arguments})
            p = (given["lapse"] / 2 + (1 - given["lapse"]) * p).clip(FLOOR, 1 - FLOOR)
            yield np.broadcast_to(p, (len(given["lapse"]), *shape)), prior


@cache
def _source_hash(function: Any) -> str:
    """Of this file and the rule's, so that an edit to either makes cached tables stale."""
    files = Path(__file__), Path(inspect.getfile(function))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

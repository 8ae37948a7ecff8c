"""The likelihood of trials whose response probabilities have a closed form.

A free whole number, such as a count threshold, has no axis: a table holds the sum over its values
under its prior. Responses are then no longer independent, as each tells about the whole number.
"""

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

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

    `present` is the responses, and `whole` the whole number that is free here, if any. Nothing is
    simulated, so the numbers of draws and the streams that `Likelihood` passes are ignored.
    """

    rule: Rule
    levels: dict[str, Array]
    level: NDArray[np.intp]
    present: Array
    whole: Parameter | None = None

    @property
    def key(self) -> Any:
        summed = self.whole and (self.whole.support, self.present)
        return self.rule.name, _source_hash(self.rule.function), self.levels, self.level, summed

    def probabilities(
        self, values: Values, draws: Any = None, stream: Any = None, block: int = 1
    ) -> Array:
        """P(say present) as [point, trial].

        If `values` lack the whole number, each is conditional on the responses before it, so the
        probabilities of the responses given still multiply to the likelihood.
        """
        parts = []
        for p, prior in self._evaluate(values):
            parts.append(p[:, 0, self.level] if len(prior) == 1 else self._in_turn(p, prior))
        return np.concatenate(parts)

    def _in_turn(self, p: Array, prior: Array) -> Array:
        result = np.empty((len(p), len(self.level)))
        for by_level, row in zip(p, result, strict=True):
            logs, known = np.log(np.hstack([1 - by_level, by_level])), prior[:, None]
            for part in np.array_split(np.arange(len(row)), 1 + len(row) * len(prior) // _CHUNK):
                steps = np.hstack([known, logs[:, self.outcome[part]]]).cumsum(1)
                row[part] = (softmax(steps[:, :-1], 0) * by_level[:, self.level[part]]).sum(0)
                known = steps[:, -1:]
        return result

    @cached_property
    def outcome(self) -> NDArray[np.intp]:
        """Each trial's place among all "absent" answers by level, and then all "present" ones."""
        return self.level + (self.level.max() + 1) * (self.present == 1)

    def left_out(self, values: Values) -> Array:
        """log p(a response | all the others) as [point, outcome], which is what LOO weighs."""
        parts = []
        for p, prior in self._evaluate(values):
            weights = softmax(self._joint(p, prior, self.present[None]), 1)
            parts.append(-np.log((weights / np.concatenate([1 - p, p], axis=-1)).sum(1)))
        return np.concatenate(parts)

    def log_joint(self, values: Values) -> Array:
        """log p(responses, whole number) as [point, its value]; one column if there is no sum."""
        parts = [self._joint(p, prior, self.present[None]) for p, prior in self._evaluate(values)]
        return np.concatenate(parts)[..., 0]

    def tabulate(
        self, grid: Grid, fixed: Values, present: Array, draws: Any, stream: Any
    ) -> tuple[Array, Array]:
        shares, rates, totals = np.bincount(self.level) / len(self.level), [], []
        for p, prior in self._evaluate({**fixed, **grid.nodes(grid.used)}):
            rates.append(np.exp(prior) @ p @ shares)
            totals.append(np.logaddexp.reduce(self._joint(p, prior, present), axis=1))
        shape = grid.shape
        return np.concatenate(rates).reshape(shape), np.concatenate(totals).T.reshape(-1, *shape)

    def _joint(self, p: Array, prior: Array, present: Array) -> Array:
        """As [point, whole, data set], for responses [data set, trial]."""
        said = np.column_stack([np.bincount(self.level, responses) for responses in present])
        unsaid = np.bincount(self.level)[:, None] - said
        return np.log(p) @ said + np.log1p(-p) @ unsaid + prior[:, None]

    def _evaluate(self, values: Values) -> Iterator[tuple[Array, Array]]:
        """By chunk of points: probabilities [point, whole, level], and the log prior [whole]."""
        arrays = np.broadcast_arrays(*map(np.atleast_1d, values.values()))
        columns = dict(zip(values, arrays, strict=True))
        known, prior = dict(self.levels), np.zeros(1)
        if self.whole and self.whole.name not in values:
            numbers, prior = self.whole.support
            known[self.whole.name] = numbers[:, None]
        shape, names = (len(prior), int(self.level.max()) + 1), self.rule.arguments
        step = max(_CHUNK // (shape[0] * shape[1]), 1)
        assert self.rule.function is not None
        for start in range(0, len(arrays[0]), step):
            given = {k: v[start : start + step, None, None] for k, v in columns.items()} | known
            p = self.rule.function(**{name: given[name] for name in names})
            p = (given["lapse"] / 2 + (1 - given["lapse"]) * p).clip(FLOOR, 1 - FLOOR)
            yield np.broadcast_to(p, (len(given["lapse"]), *shape)), prior


@cache
def _source_hash(function: Any) -> str:
    """Of this file and the rule's, so that an edit to either makes cached tables stale."""
    files = Path(__file__), Path(inspect.getfile(function))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

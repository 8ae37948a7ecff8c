"""Deal trials into blocks that share their draws, and the work that depends on those alone."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from observerzoo.compiler.kernel.approximations import FORMULAS
from observerzoo.compiler.kernel.schedule import BLOCK
from observerzoo.compiler.record import DRAWS, Array, Graph, Operand

type Indices = NDArray[np.intp]

_FORMULA_COST = 10
"""A function such as exp takes about as long as this many additions."""


def groups(columns: Mapping[str, Array], names: Collection[str]) -> Indices:
    """A number for each trial, the same for trials that agree in these columns."""
    blank = np.zeros(len(next(iter(columns.values()))))
    table = np.column_stack([blank, *(columns[name] for name in names)])
    # As bytes, NaN equals itself.
    rows = np.ascontiguousarray(table).view(f"V{table[0].nbytes}")
    return np.unique(rows.ravel(), return_inverse=True)[1]


def shared_columns(graph: Graph, columns: Mapping[str, Array]) -> tuple[str, ...]:
    """The columns in which a block's trials should agree, for the least work.

    The column with the most values is never shared, as equal trials would have equal errors.
    """
    work, needs = Counter[frozenset[str]](), dict[Operand, frozenset[str]]()
    for name, step in graph.steps.items():
        own = [step.detail[0]] if step.operation == "column" else [""] * (step.operation in DRAWS)
        needs[name] = frozenset(own).union(*(needs.get(x, ()) for x in step.operands))
        if "" in needs[name]:
            work[needs[name] - {""}] += _FORMULA_COST if step.operation in FORMULAS else 1

    def cost(shared: list[str]) -> float:
        sizes = np.bincount(groups(columns, shared))
        blocks, trials = int(np.ceil(sizes / BLOCK).sum()), int(sizes.sum())
        return sum(n * (blocks if used <= set(shared) else trials) for used, n in work.items())

    levels = {name: groups(columns, [name]).max() + 1 for name in set().union(*work)}
    constant = [name for name in levels if levels[name] == 1]
    varying = sorted(levels.keys() - constant, key=lambda name: (levels[name], name))[:-1]
    best = min((varying[:n] for n in range(len(varying) + 1)), key=lambda x: cost(constant + x))
    for name in best:
        fewer = [other for other in best if other != name]
        best = min(fewer, best, key=lambda x: cost(constant + x))
    return tuple(sorted(constant + best))


def deal(group: Indices, chunks: Indices, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """The trials of each block, [block, BLOCK], and their chunks, which are 0 in unused lanes."""
    # Similar trials in one block would err alike, so they are dealt out at random.
    order = np.lexsort([rng.random(len(group)), -chunks, group])
    lane = (np.arange(len(order)) - np.searchsorted(group[order], group[order])) % BLOCK
    block = np.cumsum(lane == 0) - 1
    trials = np.repeat(order[lane == 0, None], BLOCK, axis=1)
    needed = np.zeros(trials.shape, np.int64)
    trials[block, lane], needed[block, lane] = order, chunks[order]
    return trials, needed

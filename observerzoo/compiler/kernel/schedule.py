"""Group the steps of a graph into loops, by how often they must be taken.

    for each point and block of trials:
        ONCE      what needs no draws, as a vector over the block's trials
        for each chunk of draws:
            SHARED    what the block's trials have in common, as vectors over the draws
            for each trial:
                EACH      the rest

A value that passes from one loop to another waits in a row of the workspace.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from observerzoo.compiler.kernel.hoisting import DRAW, TRIAL, variation
from observerzoo.compiler.record import ARGUMENTS, Graph, Operand, Step
from observerzoo.compiler.sobol import CHUNK

BLOCK = 16
"""Trials that share draws. More would save little time, and their errors would add up."""
ONCE, SHARED, EACH = range(3)
LANES = (BLOCK, CHUNK, CHUNK)
GIVEN = (*ARGUMENTS, "grid")
"""These are read where they are used."""


class Loop(NamedTuple):
    """Loops run in this order. `nodes` is the length of its grid, or 0 if it has none."""

    level: int
    phase: int
    nodes: int


@dataclass(frozen=True)
class Schedule:
    """`home` is the first loop that can use a value, and `rows` its place in the workspace.

    The workspace holds `size` numbers. A `total` step sums one of the results over the draws.
    """

    steps: dict[str, Step]
    loops: dict[Loop, list[str]]
    home: dict[Operand, Loop]
    rows: dict[str, int]
    size: int


def schedule(graph: Graph, shared: Collection[str]) -> Schedule:
    totals = {f"total{i}": Step("total", (x,), i) for i, x in enumerate(graph.results)}
    steps = graph.steps | totals
    flags: dict[Operand, int] = {}
    home: dict[Operand, Loop] = {}
    loops, crossing = defaultdict(list), dict[str, None]()
    for name, step in steps.items():
        flags[name] = DRAW | TRIAL if name in totals else variation(step, flags, shared)
        level = {DRAW: SHARED, DRAW | TRIAL: EACH}.get(flags[name], ONCE)
        if step.operation in GIVEN:
            home[name] = Loop(
                ONCE, -1, len(step.detail.values()) if step.operation == "grid" else 0
            )
            continue
        sources = [home[x] for x in step.operands if x in home]
        nodes = max((source.nodes for source in sources), default=0)
        phases = [x.phase + (x.nodes != nodes) for x in sources if x.level == level]
        home[name] = loop = Loop(level, max([0, *phases]), nodes)
        loops[loop].append(name)
        crossing |= {
            str(x): None
            for x in step.operands
            if home.get(x, loop) != loop and steps[str(x)].operation not in GIVEN
        }
        if step.operation in ("reduce", "total"):
            home[name], crossing[name] = Loop(level, loop.phase + 1, 0), None
    rows, size = {}, 0
    for name in crossing:
        rows[name], size = size, size + LANES[home[name].level] * max(home[name].nodes, 1)
    return Schedule(steps, dict(sorted(loops.items())), home, rows, size)

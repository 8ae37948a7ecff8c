"""Split a graph so that a likelihood computes only the output that each trial needs.

What depends on the parameters alone is computed once for each set of them. The outputs then often
take the same steps on different ones of those values, as the probabilities of ratings do on
different boundaries. One `Form` stands for all such outputs, which keeps the graph small.
"""

from dataclasses import dataclass

from observerzoo.compiler.record import Graph, Operand, Record, Step

OUTPUT = "_output"
"""The column that tells a form of several results which of them a trial needs."""


@dataclass(frozen=True)
class Form:
    """A graph with one result. For each of its `outputs`, `slots` name its parameters' values."""

    graph: Graph
    outputs: list[int]
    slots: list[tuple[str, ...]]


def of_parameters(graph: Graph) -> dict[str, Step]:
    """The steps that depend on no column and no grid."""
    steps: dict[str, Step] = {}
    for name, step in graph.steps.items():
        known = all(x in steps for x in step.operands if isinstance(x, str))
        if known and step.operation not in ("column", "grid"):
            steps[name] = step
    return steps


def forms(graph: Graph) -> list[Form]:
    """One form for each kind of output, or one for them all if that takes fewer steps."""
    given, alike = of_parameters(graph), dict[Graph, Form]()
    for output, result in enumerate(graph.results):
        template, slots = _abstracted(graph, [result], given)
        form = alike.setdefault(template, Form(template, [], []))
        form.outputs.append(output)
        form.slots.append(slots)
    template, slots = _abstracted(graph, list(graph.results), given)
    whole = Form(template, list(range(len(graph.results))), [slots] * len(graph.results))
    return min([whole], list(alike.values()), key=lambda x: sum(len(y.graph.steps) for y in x))


def _abstracted(
    graph: Graph, results: list[Operand], given: dict[str, Step]
) -> tuple[Graph, tuple[str, ...]]:
    """The steps from `given` values to these results, in an order that ignores their names."""
    record, slots, moved = Record(), list[str](), dict[Operand, Operand]()
    waiting = [x for x in results if isinstance(x, str)]
    while waiting:
        step = graph.steps[name := waiting[-1]]
        missing = [x for x in step.operands if isinstance(x, str) and x not in moved]
        if name in moved:
            waiting.pop()
        elif name in given:
            moved[name] = record.add(Step("parameter", (), (f"_{len(slots)}", ())))
            slots.append(name)
        elif missing:
            waiting += missing
        else:
            operands = tuple(moved.get(x, x) for x in step.operands)
            moved[name] = record.add(step._replace(operands=operands))
    *others, chosen = (moved.get(x, x) for x in results)
    for output, other in enumerate(others):
        is_needed = record.apply("equal", record.add(Step("column", (), (OUTPUT, ()))), output)
        chosen = record.apply("where", is_needed, other, chosen)
    return Graph.of(record, [chosen]), tuple(slots)

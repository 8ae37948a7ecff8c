"""Turn long sums of like terms back into loops.

A sum over a grid is recorded term by term. Its terms take the same steps on different constants, so
one term with `grid` steps in place of those constants stands for all of them. The same holds for a
product, a maximum and a minimum.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from functools import partial, reduce

from observerzoo.compiler.record import Graph, Operand, Record, Step, Table

JOINS = ("add", "multiply", "maximum", "minimum")
LEAST_TERMS = 12


def rolled(graph: Graph) -> Graph:
    """The same graph, with `grid` and `reduce` steps. Loops do not nest."""
    source, record = graph.steps, Record()
    uses = Counter([*graph.results, *(x for step in source.values() for x in step.operands)])
    inner: set[Operand] = {
        x
        for step in source.values()
        for x in step.operands
        if step.operation in JOINS and uses[x] == 1 and x in source
        if source[str(x)].operation == step.operation
    }
    moved: dict[Operand, Operand] = {}
    forms: dict[Operand, Hashable] = {}
    known: dict[Hashable, int] = {}

    def rewrite(name: str, step: Step) -> Operand:
        # Steps of one form differ only in their constants.
        form = (step.operation, step.detail, *map(forms.get, source[name].operands))
        forms[name], moved[name] = known.setdefault(form, len(known)), record.add(step)
        if step.operation in JOINS and name not in inner:
            groups = defaultdict(list)
            for term in _terms(source, name, inner):
                groups[forms.get(term)].append(term)
            if max(map(len, groups.values())) >= LEAST_TERMS:
                parts = [x for terms in groups.values() for x in joined(step.operation, terms)]
                forms[name] = name
                moved[name] = reduce(partial(record.apply, step.operation), parts)
        return moved[name]

    def joined(operation: str, terms: list[Operand]) -> list[Operand]:
        if len(terms) < LEAST_TERMS or len(set(terms)) == 1 or terms[0] not in source:
            return [moved.get(term, term) for term in terms]
        term = _general_term(source, tuple(terms), record, moved)
        return [record.add(Step("reduce", (term,), operation))]

    return graph.rewritten(record, rewrite)


def _terms(source: Mapping[str, Step], name: str, inner: set[Operand]) -> list[Operand]:
    terms, waiting = [], list(source[name].operands)
    while waiting:
        operand = waiting.pop()
        if operand in inner:
            waiting += source[str(operand)].operands
        else:
            terms.append(operand)
    return terms[::-1]


def _general_term(
    source: Mapping[str, Step],
    terms: tuple[Operand, ...],
    record: Record,
    moved: Mapping[Operand, Operand],
) -> Operand:
    """Walk down all the terms side by side, to where they are the same or are constants."""
    general: dict[tuple[Operand, ...], Operand] = {}
    waiting = [terms]
    while waiting:
        row = waiting[-1]
        if len(set(row)) == 1:
            general[row] = moved.get(row[0], row[0])
        elif not isinstance(row[0], str):
            general[row] = record.add(Step("grid", (), Table.of(row)))
        else:
            below = list(zip(*(source[str(name)].operands for name in row), strict=True))
            if missing := [operands for operands in below if operands not in general]:
                waiting += missing
                continue
            operands = tuple(general[operands] for operands in below)
            general[row] = record.add(source[row[0]]._replace(operands=operands))
        waiting.pop()
    return general[terms]

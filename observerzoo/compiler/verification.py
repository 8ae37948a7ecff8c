"""Compare a record with its function, and its float32 code with its float64 code."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from observerzoo.compiler.errors import FunctionError, place_of
from observerzoo.compiler.evaluation import evaluate
from observerzoo.compiler.parts import Part, definition
from observerzoo.compiler.record import Array
from observerzoo.compiler.sobol import MAX_DIMENSIONS, random_bits, to_tail

CALLS = 128
"""Of the function itself, for each part."""
TRIALS = 64
"""On which the two precisions are compared, at each point."""
TOLERANCE = 1e-3
"""By how much of their sum the two precisions' outputs may differ, at any point."""


def _cases(part: Part, examples: Mapping[str, Array]) -> tuple[dict[str, Any], Array]:
    rng = np.random.default_rng(0)
    trials = rng.integers(len(part.rows), size=CALLS)
    arguments = {name: values[trials] for name, values in part.columns.items()}
    arguments |= {name: x[np.arange(CALLS) % len(x)] for name, x in examples.items()}
    return arguments, to_tail(random_bits(rng, CALLS, MAX_DIMENSIONS))


def own_answers(part: Part, examples: Mapping[str, Array]) -> list[Array]:
    """The function's outputs on the probes; none where it raises. It must not always do so."""
    answers = list(part.answers(*_cases(part, examples)))
    errors = [answer for answer in answers if isinstance(answer, Exception)]
    if len(errors) == len(answers):
        raise failure(errors[0]) from errors[0]
    return [np.empty(0) if isinstance(answer, Exception) else answer for answer in answers]


def failure(error: Exception, kind: type[FunctionError] = FunctionError) -> Any:
    return kind(f"{type(error).__name__}: {error}", place_of(error))


def require_repeatable(part: Part, examples: Mapping[str, Array], answers: list[Array]) -> None:
    again = own_answers(part, examples)
    if not all(np.array_equal(*pair, equal_nan=True) for pair in zip(answers, again, strict=True)):
        raise FunctionError(
            "it gives different answers for the same trial and draws. It must keep no state, "
            "and draw only from the argument `random`.",
            definition(part.function),
        )


def record_agrees(part: Part, examples: Mapping[str, Array]) -> bool:
    """Where Python raises, as math.exp does on overflow, the record may go on."""
    assert part.graph is not None
    results = evaluate(part.graph, *_cases(part, examples), strict=False)
    rows = np.column_stack([np.broadcast_to(result, CALLS) for result in results])
    return all(
        len(answer) == len(row) and np.allclose(row, answer, 1e-6, 1e-9, equal_nan=True)
        for row, answer in zip(rows, own_answers(part, examples), strict=True)
        if len(answer)
    )


def float32_agrees(part: Part, examples: Mapping[str, Array]) -> bool:
    """Rounding may take a draw or two across a step."""
    few = part.take(np.random.default_rng(0).permutation(len(part.rows))[:TRIALS])
    if few.kernel is None:
        return True
    points = max(map(len, examples.values()), default=1)
    chunks = np.full(len(few.rows), -(-TRIALS // len(few.rows)))
    narrow, wide = (
        few.kernel.mean(examples, points, chunks, np.random.default_rng(0), 1, precision)
        for precision in ("float32", "float64")
    )
    with np.errstate(invalid="ignore"):
        gap, size = np.nansum(abs(narrow - wide), (1, 2)), np.nansum(abs(wide), (1, 2))
    return bool((gap <= TOLERANCE * (size + np.median(size))).all())

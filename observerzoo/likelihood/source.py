"""Write a record as two C functions over a chunk of draws, each taking three arrays:

    prepare(random, constants, prepared)    all that does not depend on the stimulus
    decide(prepared, stimulus, decisions)   the rest

Trials that share draws share one call of `prepare`, which holds the rule's divisions and logs.
The code is float32, which vectorises, or else `exact`: float64, with the C library's exp and log.
"""

from itertools import chain

from observerzoo.likelihood.machine import CHUNK, HEADER
from observerzoo.likelihood.record import EXP_LIMIT, LIMITS, Operand, Record

TESTS = {
    "greater": "f32({0} > {1})",
    "greater_equal": "f32({0} >= {1})",
    "less": "f32({0} < {1})",
    "less_equal": "f32({0} <= {1})",
    "equal": "f32({0} == {1})",
    "not_equal": "f32({0} != {1})",
    "bitwise_and": "{0} * {1}",
    "bitwise_or": "max({0}, {1})",
    "invert": "f32(1) - {0}",
}
_PLAIN = ("sqrt", "sin", "cos", "tan", "tanh", "arctan", "sign", "floor", "ceil", "rint")
OPERATIONS = TESTS | {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "positive": "{0}",
    "conjugate": "{0}",
    "negative": "-{0}",
    "absolute": "abs({0})",
    "where": "{1} if {0} != 0 else {2}",
    "exp": "exp({0})",
    "log": "log({0})",
    "square": "{0} * {0}",
    "power": "{0} ** {1}",
    "above_underflow": f"np.maximum({{0}}, f32({-EXP_LIMIT}))",
    "below_overflow": f"np.minimum({{0}}, f32({EXP_LIMIT}))",
    **{name: f"np.{name}({{0}})" for name in _PLAIN},
    **{name: f"np.{name}({{0}}, {{1}})" for name in ("maximum", "minimum", "arctan2")},
    **{name: f"math.{name}({{0}})" for name in ("erf", "erfc")},
}
# A limit cannot be NaN, so one comparison does.
_WITH_CONSTANT = {"maximum": "{1} if {0} < {1} else {0}", "minimum": "{1} if {0} > {1} else {0}"}

_EXACT_HEADER = """\
import numpy as np
from numba import cfunc, types
from numpy import exp, log
from numpy import float64 as f64

from observerzoo.likelihood.machine import decimal

OPTIONS = {"error_model": "numpy"}
single, double = types.CPointer(types.float32), types.CPointer(types.float64)
"""
_EXACT_SIGNATURES = {
    "prepare": "types.void(single, single, double)",
    "decide": "types.void(double, single, single)",
}


def write(record: Record, result: Operand, set_size: int, exact: bool) -> tuple[str, int]:
    """The source, and how many rows of float32 `prepared` takes."""
    varying = [name for name in record.needed([result]) if name in record.varying]
    stages = _stages(record, varying)
    reads = [_reads(record, stage) for stage in stages]
    reads[-1] += [result] if isinstance(result, str) and result not in stages[-1] else []
    # Rows hold what `prepare` makes, and then what one loop leaves for a later one.
    held = sorted(dict.fromkeys(chain(*reads)), key=lambda name: name in record.varying)
    place = {name: f"prepared[i + {row * CHUNK}]" for row, name in enumerate(held)}
    loops = [
        [f"{name} = {place[name]}" for name in read]
        + _lines(record, stage, exact)
        + [f"{place[name]} = {name}" for name in stage if name in place]
        for read, stage in zip(reads, stages, strict=True)
    ]
    loops[-1].append(f"decisions[i] = {_text(result)}")
    before = [f"stimulus{item} = stimulus[{item}]" for item in range(set_size)]
    source = write_prepare(record, [name for name in held if name not in record.varying], exact)
    source += _function("decide", "prepared, stimulus, decisions", before, loops, exact)
    source = source.replace("f32(", "f64(") if exact else source
    return "import math\n" * ("math." in source) + source, len(held) * (1 + exact)


def write_prepare(record: Record, kept: list[str], exact: bool = False) -> str:
    loop = _lines(record, record.needed(kept), exact)
    before = [line for line in loop if "constants[" in line]
    loop = [line for line in loop if line not in before]
    loop += [f"prepared[i + {row * CHUNK}] = {name}" for row, name in enumerate(kept)]
    prepare = _function("prepare", "random, constants, prepared", before, [loop or ["pass"]], exact)
    return (_EXACT_HEADER if exact else HEADER) + prepare


def _stages(record: Record, names: list[str]) -> list[list[str]]:
    """Steps by the loop that makes them. Each exp or log begins another.

    The processor overlaps the turns of a short loop, but waits on the chain of steps in a long one.
    """
    depth: dict[Operand, int] = {}
    for name in names:
        operation, operands = record.steps[name]
        latest = max((depth.get(operand, 0) for operand in operands), default=0)
        depth[name] = latest + (operation in ("exp", "log"))
    count = max(depth.values(), default=0) + 1
    return [[name for name in names if depth[name] == stage] for stage in range(count)]


def _reads(record: Record, stage: list[str]) -> list[str]:
    """The values that these steps need from outside."""
    operands, own = chain(*(record.steps[name][1] for name in stage)), set(stage)
    return [x for x in dict.fromkeys(operands) if isinstance(x, str) and x not in own]


def _lines(record: Record, names: list[str], exact: bool) -> list[str]:
    return [f"{name} = {_expression(*record.steps[name], exact)}" for name in names]


def _expression(operation: str, operands: tuple[Operand, ...], exact: bool) -> str:
    if not operands:
        widen = "decimal" if operation.startswith("constants") else "f64"
        return f"{widen}({operation})" if exact else operation
    form = OPERATIONS["positive" if exact and operation in LIMITS else operation]
    if isinstance(operands[-1], float):
        form = _WITH_CONSTANT.get(operation, form)
    return form.format(*map(_text, operands))


def _text(operand: Operand) -> str:
    if isinstance(operand, str):
        return operand
    return f"f32({operand!r})".replace("inf", "np.inf").replace("nan", "np.nan")


def _function(
    name: str, arguments: str, before: list[str], loops: list[list[str]], exact: bool
) -> str:
    body = list(before)
    for loop in loops:
        body += [f"for i in range({CHUNK}):", *(f"    {line}" for line in loop)]
    indented = "".join(f"    {line}\n" for line in body)
    signature = _EXACT_SIGNATURES[name] if exact else "signature"
    return f"\n\n@cfunc({signature}, cache=True, **OPTIONS)\ndef {name}({arguments}):\n{indented}"

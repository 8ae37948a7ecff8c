"""Turn a decision rule into machine code for one kind of display.

The code is two C functions over a chunk of draws, each taking three float32 arrays:

    prepare(random, constants, prepared)    all that does not depend on the stimulus
    decide(prepared, stimulus, decisions)   the rest

Trials that share draws share one call of `prepare`, which holds the rule's divisions and logs.
"""

import hashlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from observerzoo.files import replacing
from observerzoo.likelihood.compiled import FOLDER, own_folder
from observerzoo.likelihood.stepwise import behaviour, stepwise_function
from observerzoo.likelihood.tracing import Operand, Record, Traced
from observerzoo.models.rule import Rule

CHUNK = 128
"""Draws in one call. `random` is [row, CHUNK]: N errors, N precisions, a shared error, and ε."""

_HEADER = """\
import numpy as np
from numba import cfunc, types

from observerzoo.likelihood.compiled import OPTIONS, exp, f32, log

signature = types.void(*[types.CPointer(types.float32)] * 3)
"""
_compiled: dict[str, tuple[Any, Any]] = {}
_compiling = threading.Lock()


@dataclass(frozen=True)
class Program:
    """`constants` names what `prepare` is given, and `rows` is the length of `prepared` / CHUNK.

    A rule that could not be recorded is kept in `stepwise`, with the reason in `obstacle`.
    """

    source: str
    constants: tuple[str, ...]
    set_size: int
    rows: int
    obstacle: str = ""
    stepwise: tuple[Callable[..., Any], list[Any]] | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()[:24]

    def addresses(self) -> tuple[int, int]:
        """Of `prepare` and `decide`, which are compiled on first use and kept on disk."""
        with _compiling:
            if self.key not in _compiled:
                module = _load(self.key, self.source)
                slow = self.stepwise and stepwise_function(*self.stepwise, self.set_size, CHUNK)
                _compiled[self.key] = module.prepare, slow or module.decide
        return _compiled[self.key][0].address, _compiled[self.key][1].address


def build_program(
    rule: Rule, set_size: int, equal: bool, static: Mapping[str, Any], aliases: Mapping[str, str]
) -> Program:
    """`static` holds arguments with known values; `aliases` says where "true" values come from."""
    record, items = Record(), range(set_size)
    dynamic = [aliases.get(name, name) for name in rule.arguments if name not in static]
    constants = tuple(sorted({"mean_precision", *dynamic} - {"x", "precision"}))
    given = record.input([f"constants[{i}]" for i in range(len(constants))])
    inputs = dict(zip(constants, given, strict=True))

    def random(rows: Any) -> Traced:
        return record.input([f"random[i + {row * CHUNK}]" for row in rows])

    relative = np.ones(set_size) if equal else random(set_size + item for item in items)
    inputs["precision"] = inputs["mean_precision"] * relative
    error = random(items)
    if "noise_correlation" in inputs:
        share = inputs["noise_correlation"]
        error = np.sqrt(1 - share) * error + np.sqrt(share) * random([2 * set_size])
    error = error / np.sqrt(inputs["precision"])
    inputs["x"] = record.input([f"stimulus{item}" for item in items], varying=True) + error
    arguments = {name: (inputs | dict(static))[aliases.get(name, name)] for name in rule.arguments}

    assert rule.function is not None
    try:
        result = rule.function(**arguments)
        if not isinstance(result, Traced) or result.size != 1:
            raise TypeError("it does not return one number that depends on its arguments")
    except (TypeError, AttributeError, IndexError, ValueError) as obstacle:
        kept = [*error.items, *inputs["precision"].items, *given.items]
        plan = [
            (name, static[name])
            if name in static
            else (name, _place(aliases.get(name, name), constants))
            for name in rule.arguments
        ]
        source = _prepare(record, kept) + f"# {behaviour(rule.function, plan, set_size)}\n"
        return Program(source, constants, set_size, len(kept), str(obstacle), (rule.function, plan))
    source, rows = _source(record, result.items.item(), set_size)
    return Program(source, constants, set_size, rows)


def rule_hash(rule: Rule) -> str:
    """A hash of what the rule does, which an edit to it, a helper or a constant changes."""
    return build_program(rule, 3, False, {"n_targets": 1, "rho_values": (0.0, 0.5)}, {}).key


def _place(name: str, constants: tuple[str, ...]) -> str:
    """Where a stepwise rule finds an argument."""
    return name if name in ("x", "precision") else f"constants[{constants.index(name)}]"


def _source(record: Record, result: Operand, set_size: int) -> tuple[str, int]:
    varying = [name for name in _needed(record, [result]) if name in record.varying]
    used = [result, *(operand for name in varying for operand in record.steps[name][1])]
    kept = [x for x in dict.fromkeys(used) if isinstance(x, str) and x not in record.varying]
    before = [f"stimulus{item} = stimulus[{item}]" for item in range(set_size)]
    loop = [f"{name} = prepared[i + {row * CHUNK}]" for row, name in enumerate(kept)]
    loop += [*_lines(record, varying), f"decisions[i] = {_text(result)}"]
    decide = _function("decide(prepared, stimulus, decisions)", before, loop)
    return _prepare(record, kept) + decide, len(kept)


def _prepare(record: Record, kept: list[str]) -> str:
    loop = _lines(record, _needed(record, kept))
    before = [line for line in loop if "constants[" in line]
    loop = [line for line in loop if line not in before]
    loop += [f"prepared[i + {row * CHUNK}] = {name}" for row, name in enumerate(kept)]
    return _HEADER + _function("prepare(random, constants, prepared)", before, loop or ["pass"])


def _needed(record: Record, results: list[Any]) -> list[str]:
    needed = set(results)
    for name in reversed(record.steps):
        if name in needed:
            needed.update(record.steps[name][1])
    return [name for name in record.steps if name in needed]


def _lines(record: Record, names: list[str]) -> list[str]:
    steps = {name: record.steps[name] for name in names}
    return [f"{name} = {form.format(*map(_text, given))}" for name, (form, given) in steps.items()]


def _text(operand: Operand) -> str:
    if isinstance(operand, str):
        return operand
    return f"f32({operand!r})".replace("inf", "np.inf").replace("nan", "np.nan")


def _function(head: str, before: list[str], loop: list[str]) -> str:
    body = [*before, f"for i in range({CHUNK}):", *(f"    {line}" for line in loop)]
    indented = "".join(f"    {line}\n" for line in body)
    return f"\n\n@cfunc(signature, cache=True, **OPTIONS)\ndef {head}:\n{indented}"


def _load(key: str, source: str) -> Any:
    """Import generated source from a file, as numba caches only what has one."""
    name = f"observerzoo_rule_{key}"
    path = FOLDER / f"{name}.py"
    if not path.exists() or path.read_text(encoding="utf-8") != source:
        with replacing(path) as scratch:
            scratch.write_text(source, encoding="utf-8")
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification and specification.loader
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    with own_folder():
        specification.loader.exec_module(module)
    return module

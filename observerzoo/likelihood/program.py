"""Turn a decision rule into machine code for one kind of display.

Of these four ways to run it, a rule gets the first that gives NumPy's answers on the probes:

    float32    its record, vectorised over draws
    float64    its record, for a rule that needs the range or the digits
    numba      the function itself, compiled, and called for each draw
    Python     the function itself
"""

import hashlib
import re
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from observerzoo.errors import InputError
from observerzoo.likelihood.machine import CHUNK, load, source_key
from observerzoo.likelihood.probes import Form, Probes
from observerzoo.likelihood.record import Operand, Record
from observerzoo.likelihood.references import contents
from observerzoo.likelihood.source import write, write_prepare
from observerzoo.likelihood.standins import recordable
from observerzoo.likelihood.stepwise import Plan, stepwise_function
from observerzoo.likelihood.tracing import Traced
from observerzoo.models.records import is_built_in
from observerzoo.models.rule import Rule

EXAMPLE_STRUCTURE = {"n_targets": 1, "rho_values": (0.0, 0.5, 1.0)}

_compiled: dict[str, tuple[Any, Any]] = {}
_uncompilable: set[str] = set()
_compiling = threading.Lock()


@dataclass(frozen=True)
class Program:
    """`constants` names what `prepare` is given, and `rows` is the length of `prepared` / CHUNK.

    `obstacle` says why the method is not float32. A rule without a record is kept in `stepwise`.
    """

    source: str
    constants: tuple[str, ...]
    set_size: int
    rows: int
    method: str = "float32"
    obstacle: str = ""
    stepwise: tuple[Callable[..., Any], Plan] | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        return source_key(self.source + self.method * bool(self.stepwise))

    @property
    def drawn(self) -> list[int]:
        """The rows of random numbers that `prepare` reads."""
        return [int(start) // CHUNK for start in re.findall(r"random\[i \+ (\d+)", self.source)]

    def addresses(self) -> tuple[int, int]:
        """Of `prepare` and `decide`, which are compiled on first use and kept on disk."""
        with _compiling:
            if self.key not in _compiled:
                module = load(self.source)
                if self.stepwise:
                    rule, plan = self.stepwise
                    compiled = self.method == "numba"
                    decide = stepwise_function(rule, plan, self.set_size, self.rows, compiled)
                else:
                    decide = module.decide
                _compiled[self.key] = module.prepare, decide
        return _compiled[self.key][0].address, _compiled[self.key][1].address


def build_program(
    rule: Rule, set_size: int, equal: bool, static: Mapping[str, Any], aliases: Mapping[str, str]
) -> Program:
    """The arguments are those of a `Form`. The zoo's rules are verified by its tests instead."""
    form = Form(rule, set_size, equal, static, aliases)
    if is_built_in(rule):
        with suppress(TypeError):
            return _written(form, *_recorded(form), exact=False)
    program = verified(Probes(form))
    if program.stepwise:
        warnings.warn(f"Rule {rule.name} {slowness(program)}", stacklevel=1)
    return program


def slowness(program: Program) -> str:
    cost = {"float64": "several times", "numba": "tens of times", "Python": "thousands of times"}
    return f"runs in {program.method}, {cost[program.method]} slower, because {program.obstacle}."


def verified(probes: Probes) -> Program:
    """The fastest program that agrees with NumPy. A rule that is no function is refused."""
    form, _ = probes.form, probes.answers
    try:
        record, result = _recorded(form)
    except Exception as error:
        return _stepwise(probes, str(error))
    expected = probes.by_record(record, result)
    if probes.agree_with_numpy(expected):
        for exact in (False, True):
            program = _written(form, record, result, exact)
            if probes.agree(probes.by_code(program.addresses(), program.rows), expected):
                return program
    return _stepwise(probes, "its recorded steps do not give its own answers")


def _inputs(form: Form) -> tuple[Record, Traced, Traced, Traced]:
    """A new record, with the errors, the precisions and the constants."""
    record = Record()

    def random(rows: Any) -> Traced:
        return Traced(record, [record.input(f"random[i + {row * CHUNK}]") for row in rows])

    given = Traced(record, [record.input(f"constants[{i}]") for i in range(len(form.constants))])
    return record, *form.measure(dict(zip(form.constants, given, strict=True)), random), given


def _recorded(form: Form) -> tuple[Record, Operand]:
    record, error, precision, given = _inputs(form)
    stimulus = [record.input(f"stimulus{item}", varying=True) for item in range(form.set_size)]
    x, constants = Traced(record, stimulus) + error, dict(zip(form.constants, given, strict=True))
    assert form.rule.function is not None
    function = recordable(form.rule.function, record)

    def run() -> Operand:
        result = function(**form.arguments(constants | {"x": +x, "precision": +precision}))
        return record.operand(result.items.item() if isinstance(result, Traced) else result)

    with np.errstate(all="ignore"):
        return record, record.explore(run)


def _written(form: Form, record: Record, result: Operand, exact: bool) -> Program:
    source, rows = write(record, result, form.set_size, exact)
    program = Program(source, form.constants, form.set_size, rows)
    obstacle = (
        "float32 gives other answers than NumPy's float64. The usual causes are exp beyond ±87, "
        "a product of densities and the log of 0: work with logs and logsumexp"
    )
    return replace(program, method="float64", obstacle=obstacle) if exact else program


def _stepwise(probes: Probes, obstacle: str) -> Program:
    form = probes.form
    record, *parts = _inputs(form)
    kept = [name for part in parts for name in part.items]
    places = {name: f"constants[{i}]" for i, name in enumerate(form.constants)}
    plan = list(form.arguments(places | {"x": "x", "precision": "precision"}).items())
    assert form.rule.function is not None
    source = write_prepare(record, kept) + f"# {_digest(form.rule, plan, [probes.answers])}\n"
    stepwise = form.rule.function, plan
    program = Program(source, form.constants, form.set_size, len(kept), "numba", obstacle, stepwise)
    if program.key not in _uncompilable:
        # Numba refuses code with errors of many kinds, its own and Python's.
        with suppress(Exception):
            answers = probes.by_code(program.addresses(), program.rows)
            if probes.agree_with_numpy(answers):
                return program
        _uncompilable.add(program.key)
    return replace(program, method="Python", obstacle=f"{obstacle}; nor can numba run it")


def rule_hash(rule: Rule) -> str:
    """A hash of the rule, which an edit to it, a helper or a constant changes."""
    answers = []
    for size in () if rule.exact else (1, 2, 3, 4, 6, 8):
        # What is wrong with a rule is told when it meets a study's own set sizes.
        with suppress(InputError):
            answers.append(Probes(Form(rule, size, static=EXAMPLE_STRUCTURE), points=8).answers)
    return _digest(rule, None, answers)


def _digest(rule: Rule, plan: Plan | None, answers: list[Any]) -> str:
    """Its answers reveal what reading its code cannot, such as the contents of a file.

    They are rounded, as processors differ in the last digits.
    """
    rounded = [f"{value + 0:.4g}" for part in answers for value in part.round(6).ravel()]
    return hashlib.sha256(repr((plan, contents(rule.function), rounded)).encode()).hexdigest()[:24]

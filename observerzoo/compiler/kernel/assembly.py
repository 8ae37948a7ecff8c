"""Write a schedule as one LLVM function on explicit vectors.

Nothing is left to an optimiser, so the code always vectorises, and compiles in a fraction of a
second. With T for float32 or float64, the function's arguments are:

    parameters  T [point, parameter]               within  uint32 [dimension, CHUNK]
    columns     T [block, column, BLOCK]           across  uint32 [chunk, dimension]
    chunks      int64 [block, BLOCK], falling      shifts  uint32 [point, block, dimension]
    tables      pointers to arrays of T            work    T, the workspace, of zeros
    sums        float64 [point, block, BLOCK, output], to which it adds
    points, blocks

Where each trial has just one draw, `shifts` holds those, and has a further axis of BLOCK.
"""

import itertools
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from observerzoo.compiler.kernel.schedule import BLOCK, EACH, LANES, ONCE, SHARED, Loop, Schedule
from observerzoo.compiler.record import Operand, Step, Table
from observerzoo.compiler.sobol import CHUNK

ARRAYS = ("parameters", "columns", "chunks", "tables", "within", "across", "shifts", "work", "sums")
WIDTHS = (16, 32, 32)
"""Lanes in a vector, by level. Several registers' worth keep the processor from waiting."""

_BINARY = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {x: x for x in ("sqrt", "floor", "ceil", "rint", "trunc", "copysign")}
_INTRINSICS["absolute"] = "fabs"
_IDENTITIES = {"add": 0.0, "multiply": 1.0, "maximum": -math.inf, "minimum": math.inf}
INSTRUCTIONS = {*_BINARY, *_INTRINSICS, *_IDENTITIES, "negative", "lookup"}
"""The recorded operations that need no formula."""


@dataclass(frozen=True)
class Inputs:
    """The details of the steps that read each array, in the array's order."""

    parameters: list[Any]
    columns: list[Any]
    tails: list[int]
    tables: list[Table]


class _Writer:
    """Lines of LLVM. Vectors have `width` lanes, of `real` or of the `whole` type of its size."""

    def __init__(self, precision: str) -> None:
        self.format = np.finfo(precision)
        self.real = {32: "float", 64: "double"}[self.format.bits]
        self.whole = f"i{self.format.bits}"
        self.lines: list[str] = []
        self.declared: dict[str, None] = {}
        self.width, self._count = 1, itertools.count()

    def vector(self, element: str | None = None) -> str:
        return f"<{self.width} x {element or self.real}>"

    def do(self, instruction: str) -> str:
        name = f"%t{next(self._count)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def constant(self, value: float) -> str:
        with np.errstate(over="ignore"):
            (bits,) = struct.unpack("Q", struct.pack("d", self.format.dtype.type(value)))
        if math.isnan(value):
            # With every bit set, choosing it is one OR.
            bits = (1 << 64) - (1 << 52 - self.format.nmant)
        return f"splat ({self.real} 0x{bits:016X})"

    def call(self, name: str, result: str, *arguments: tuple[str, str], flags: str = "") -> str:
        self.declared[f"declare {result} @llvm.{name}({', '.join(t for t, _ in arguments)})"] = None
        return self.do(f"call {flags} {result} @llvm.{name}({', '.join(map(' '.join, arguments))})")

    def address(self, array: str, element: str, *terms: int | tuple[str, int]) -> str:
        """Each term is a constant, or a register and its stride."""
        for term in terms:
            offset = self.do("mul i64 {}, {}".format(*term)) if isinstance(term, tuple) else term
            array = self.do(f"getelementptr {element}, ptr {array}, i64 {offset}")
        return array

    def load(self, kind: str, address: str) -> str:
        return self.do(f"load {kind}, ptr {address}, align 4")

    def store(self, kind: str, value: str, address: str) -> None:
        self.lines.append(f"store {kind} {value}, ptr {address}, align 4")

    def spread(self, value: str, element: str) -> str:
        kind = self.vector(element)
        first = self.do(f"insertelement {kind} poison, {element} {value}, i32 0")
        everywhere = f"{self.vector('i32')} zeroinitializer"
        return self.do(f"shufflevector {kind} {first}, {kind} poison, {everywhere}")

    @contextmanager
    def repeat(self, stop: str | int, step: int = 1) -> Iterator[str]:
        """A loop that turns at least once."""
        label = f"loop{next(self._count)}"
        self.lines += [f"br label %{label}.entry", f"{label}.entry:", f"br label %{label}"]
        self.lines.append(f"{label}:")
        index = self.do(f"phi i64 [0, %{label}.entry], [%{label}.next, %{label}.end]")
        yield index
        self.lines += [f"br label %{label}.end", f"{label}.end:"]
        self.lines.append(f"%{label}.next = add i64 {index}, {step}")
        more = self.do(f"icmp slt i64 %{label}.next, {stop}")
        self.lines += [f"br i1 {more}, label %{label}, label %{label}.after", f"{label}.after:"]

    def select(self, test: str, a: str, b: str, yes: str, no: str) -> str:
        kind = self.vector()
        holds = self.do(f"fcmp {test} {kind} {a}, {b}")
        return self.do(f"select {self.vector('i1')} {holds}, {kind} {yes}, {kind} {no}")

    def operate(self, operation: str, detail: Any, *values: str) -> str:
        """One step of arithmetic."""
        kind, a = self.vector(), values[0]
        match operation:
            case _ if operation in _BINARY:
                return self.do(f"{_BINARY[operation]} contract {kind} {a}, {values[1]}")
            case _ if operation in _INTRINSICS:
                name = f"{_INTRINSICS[operation]}.v{self.width}f{self.format.bits}"
                return self.call(name, kind, *((kind, value) for value in values))
            case "negative":
                return self.do(f"fneg {kind} {a}")
            case "select":
                return self.select(detail, *values)
            case "maximum" | "minimum":
                # This gives a where either is NaN, which is enough if b is a constant.
                b = values[1]
                value = self.select("ogt" if operation == "maximum" else "olt", b, a, b, a)
                undefined = self.constant(math.nan)
                return self.select("uno", b, b, undefined, value) if "%" in b else value
        return self._on_bits(operation, a)

    def _on_bits(self, operation: str, value: str) -> str:
        reals, wholes, digits = self.vector(), self.vector(self.whole), self.format.nmant

        def by(instruction: str, operand: str, number: int) -> str:
            return self.do(f"{instruction} {wholes} {operand}, splat ({self.whole} {number})")

        bits = self.do(f"bitcast {reals} {value} to {wholes}")
        if operation == "power_of_two":
            return self.do(f"bitcast {wholes} {by('shl', bits, digits)} to {reals}")
        root = int(np.array(0.5**0.5, self.format.dtype).view(f"int{self.format.bits}"))
        above = by("sub", bits, root)
        if operation == "exponent":
            return self.do(f"sitofp {wholes} {by('ashr', above, digits)} to {reals}")
        mantissa = by("add", by("and", above, (1 << digits) - 1), root)
        return self.do(f"bitcast {wholes} {mantissa} to {reals}")

    def shuffle(self, kind: str, a: str, b: str, lanes: range) -> str:
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return self.do(f"shufflevector {kind} {a}, {kind} {b}, {mask}")

    def gather(self, table: str, position: str, last: int, count: int) -> list[str]:
        """The `count` numbers that start at each position. Even at NaN, it reads inside the table.

        One load for each lane is several times faster than the processor's own gathers.
        """
        wholes, index = (
            self.vector("i32"),
            self.do(f"fptosi {self.vector()} {position} to {self.vector('i32')}"),
        )
        inside = (wholes, self.do(f"freeze {wholes} {index}")), (wholes, f"splat (i32 {last})")
        self.store(wholes, self.call(f"umin.v{self.width}i32", wholes, *inside), "%positions")
        runs, length = [], count
        for lane in range(self.width):
            index = self.do(f"load volatile i32, ptr {self.address('%positions', 'i32', lane)}")
            start = self.address(table, self.real, (self.do(f"zext i32 {index} to i64"), 1))
            runs.append(self.load(f"<{count} x {self.real}>", start))
        while len(runs) > 1:
            kind, length = f"<{length} x {self.real}>", 2 * length
            pairs = itertools.batched(runs, 2, strict=True)
            runs = [self.shuffle(kind, a, b, range(length)) for a, b in pairs]
        kind = f"<{length} x {self.real}>"
        return [
            self.shuffle(kind, runs[0], "poison", range(k, length, count)) for k in range(count)
        ]


class _Kernel(_Writer):
    """`at` holds the registers of the loops that are open."""

    def __init__(self, plan: Schedule, inputs: Inputs, precision: str) -> None:
        super().__init__(precision)
        self.plan, self.inputs = plan, inputs
        self.at: dict[str, str] = {}
        self.totals = [name for name, step in plan.steps.items() if step.operation == "total"]
        self.lookups = {step for step in plan.steps.values() if step.operation == "lookup"}
        self.looked_up: dict[tuple[Table, str, int], str] = {}

    def write(self) -> str:
        at = self.at
        with self.repeat("%points") as at["point"], self.repeat("%blocks") as at["block"]:
            at["case"] = self.do(
                f"add i64 {self.do(f'mul i64 {at["point"]}, %blocks')}, {at['block']}"
            )
            at["trial"] = "0"
            self._level(ONCE)
            chunks = self.address("%chunks", "i64", (at["block"], BLOCK))
            with self.repeat(self.load("i64", chunks)) as at["chunk"]:
                self._level(SHARED)
                with self.repeat(self._unfinished(chunks)) as at["trial"]:
                    self._level(EACH)
                    self._add_totals()
        arrays = ", ".join(f"ptr noalias %{name}" for name in ARRAYS)
        start = f"define void @run({arrays}, i64 %points, i64 %blocks) nounwind {{"
        scratch = f"%positions = alloca <{max(WIDTHS)} x i32>, align 64"
        return "\n".join([start, scratch, *self.lines, "ret void", "}", *self.declared])

    def _unfinished(self, chunks: str) -> str:
        """How many of the block's trials need this chunk."""
        self.width = BLOCK
        wanted, chunk = self.load(self.vector("i64"), chunks), self.spread(self.at["chunk"], "i64")
        more = self.do(f"icmp sgt {self.vector('i64')} {wanted}, {chunk}")
        ones = self.do(f"zext {self.vector('i1')} {more} to {self.vector('i64')}")
        return self.call(f"vector.reduce.add.v{BLOCK}i64", "i64", (self.vector("i64"), ones))

    def _add_totals(self) -> None:
        self.width = WIDTHS[EACH]
        for output, name in enumerate(self.totals):
            row = self.address("%work", self.real, self.plan.rows[name])
            lanes = self.vector(), self.load(self.vector(), row)
            self.store(self.vector(), "zeroinitializer", row)
            reduction = f"vector.reduce.fadd.v{self.width}f{self.format.bits}"
            total = self.call(reduction, self.real, (self.real, "-0.0"), lanes, flags="reassoc")
            total = total if self.real == "double" else self.do(f"fpext float {total} to double")
            case = self.at["case"], len(self.totals) * BLOCK
            trial = self.at["trial"], len(self.totals)
            place = self.address("%sums", "double", case, trial, output)
            self.store(
                "double", self.do(f"fadd double {self.load('double', place)}, {total}"), place
            )

    def _level(self, level: int) -> None:
        self.width = WIDTHS[level]
        for loop, names in self.plan.loops.items():
            if loop.level != level:
                continue
            if reductions := [x for x in names if self.plan.steps[x].operation == "reduce"]:
                with self.repeat(LANES[level], self.width) as self.at["lane"]:
                    for name in reductions:
                        identity = self.constant(_IDENTITIES[self.plan.steps[name].detail])
                        self.store(self.vector(), identity, self._row(name, "lane"))
            with (
                self.repeat(max(loop.nodes, 1)) as self.at["node"],
                self.repeat(LANES[level], self.width) as self.at["lane"],
            ):
                values: dict[Operand, str] = {}
                for name in names:
                    step = self.plan.steps[name]
                    values |= {x: self._read(x, loop) for x in step.operands if x not in values}
                    values[name] = self._step(name, step, [values[x] for x in step.operands])

    def _step(self, name: str, step: Step, operands: list[str]) -> str:
        kind, at = self.vector(), self.at
        match step.operation:
            case "total":
                row = self.address("%work", self.real, self.plan.rows[name])
                self.store(kind, self.operate("add", None, self.load(kind, row), *operands), row)
                return ""
            case "reduce":
                so_far = self.load(kind, self._row(name, "lane"))
                value = self.operate(step.detail, None, so_far, *operands)
            case "lookup":
                value = self._look_up(step, operands[0])
            case "tail":
                index, count = self.inputs.tails.index(step.detail), len(self.inputs.tails)
                own = self.load("i32", self.address("%shifts", "i32", (at["case"], count), index))
                turn = self.load("i32", self.address("%across", "i32", (at["chunk"], count), index))
                shift, wholes = self.do(f"xor i32 {own}, {turn}"), self.vector("i32")
                place = self.address("%within", "i32", index * CHUNK, (at["lane"], 1))
                bits = self.do(
                    f"xor {wholes} {self.load(wholes, place)}, {self.spread(shift, 'i32')}"
                )
                value = self._tail(bits)
            case "trial_tail":
                first = self.inputs.tails.index(step.detail) * BLOCK
                case = at["case"], len(self.inputs.tails) * BLOCK
                place = self.address("%shifts", "i32", case, first, (at["lane"], 1))
                value = self._tail(self.load(self.vector("i32"), place))
            case _:
                value = self.operate(step.operation, step.detail, *operands)
        if name in self.plan.rows:
            self.store(kind, value, self._row(name, "lane"))
        return value

    def _tail(self, bits: str) -> str:
        value = self.do(f"sitofp {self.vector('i32')} {bits} to {self.vector()}")
        value = self.operate("multiply", None, value, self.constant(2**-32))
        return self.operate("add", None, value, self.constant(2**-33))

    def _look_up(self, step: Step, position: str) -> str:
        """Neighbours in a table, which other steps read from the same position, come with it."""
        table, offset = step.detail
        if (table, position, offset) not in self.looked_up:
            count = 1
            while step._replace(detail=(table, offset + count)) in self.lookups:
                count += 1
            start = self.address(self._table(table), self.real, offset)
            run = self.gather(start, position, len(table.values()) - offset - count, count)
            self.looked_up |= {(table, position, offset + k): x for k, x in enumerate(run)}
        return self.looked_up[table, position, offset]

    def _read(self, operand: Operand, loop: Loop) -> str:
        """A value from outside the loop."""
        if not isinstance(operand, str):
            return self.constant(operand)
        step, at = self.plan.steps[operand], self.at
        # What needs no draws has a lane for each trial, of which the later levels take one.
        lane = "trial" if self.plan.home[operand].level == ONCE != loop.level else "lane"
        match step.operation:
            case "parameter":
                count, index = (
                    len(self.inputs.parameters),
                    self.inputs.parameters.index(step.detail),
                )
                place, lane = (
                    self.address("%parameters", self.real, (at["point"], count), index),
                    "",
                )
            case "grid":
                place, lane = self.address(self._table(step.detail), self.real, (at["node"], 1)), ""
            case "column":
                block = at["block"], len(self.inputs.columns) * BLOCK
                row = self.inputs.columns.index(step.detail) * BLOCK
                place = self.address("%columns", self.real, block, row, (at[lane], 1))
            case _:
                place = self._row(operand, lane)
        if lane == "lane":
            return self.load(self.vector(), place)
        return self.spread(self.load(self.real, place), self.real)

    def _row(self, name: str, lane: str) -> str:
        home = self.plan.home[name]
        node = (self.at["node"], LANES[home.level]) if home.nodes else 0
        return self.address("%work", self.real, node, (self.at[lane], 1), self.plan.rows[name])

    def _table(self, table: Table) -> str:
        return self.load("ptr", self.address("%tables", "ptr", self.inputs.tables.index(table)))


def assemble(plan: Schedule, inputs: Inputs, precision: str) -> str:
    return _Kernel(plan, inputs, precision).write()

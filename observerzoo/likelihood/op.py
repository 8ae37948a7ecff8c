"""A study's log-likelihood in PyTensor: one operation for all surrogates, plus any closed forms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key
from pytensor.tensor import TensorVariable

from observerzoo.arrays import Array, Integers, Mask, Singles
from observerzoo.compiler.compiled import VERSION, allocating
from observerzoo.likelihood import exact
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.evaluation import evaluate


class CompiledOp(Op):
    """An operation that is one numba function, `compute`, under every backend."""

    __props__ = ()
    compute: Any
    ranks: tuple[int, ...]

    def make_node(self, *given: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.ranks]
        return Apply(self, [pt.as_tensor_variable(x) for x in given], outputs)

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        for output, value in zip(outputs, type(self).compute(*inputs), strict=True):
            output[0] = value


@register_funcify_default_op_cache_key(CompiledOp)
def _for_numba(op: CompiledOp, node: Apply, **_: Any) -> tuple[Any, int]:
    return type(op).compute, int(VERSION, 16)


@allocating
def _surrogates(
    link_values: Array, wanted: Mask, sizes: Integers, reals: Array, singles: Singles
) -> tuple[Array, Array]:
    # As contiguous, writable arrays, which are all that `evaluate` is compiled for.
    packed = sizes.copy(), np.ascontiguousarray(reals), np.ascontiguousarray(singles)
    return evaluate(link_values.copy(), wanted.copy(), *packed, True)


class Surrogates(CompiledOp):
    """`evaluation.evaluate`: log-likelihoods [site, subject], and their gradients."""

    compute, ranks = _surrogates, (2, 3)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[i == 0, False] for i in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0][..., None] * outputs[1], *(disconnected_type() for _ in inputs[1:])]


def log_likelihood(
    cells: Sequence[Sequence[Cell]],
    link_values: TensorVariable,
    wanted: TensorVariable,
    packed: Sequence[TensorVariable],
) -> TensorVariable:
    """As [site, subject], at link-scale values [site, subject, value]; 0 where it is not `wanted`.

    `cells` has a list for each subject, and `packed` is what `surrogate.pack` gives.
    """
    closed, parts = [bool(cell.exact) for own in cells for cell in own], []
    if any(closed):
        parts.append(wanted * exact.subject_log_likelihood(cells, link_values))
    if not all(closed):
        parts.append(Surrogates()(link_values, wanted, *packed)[0])  # type: ignore[index]
    return sum(parts[1:], parts[0])

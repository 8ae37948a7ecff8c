"""The tables as a PyTensor operation, with a gradient."""

from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from observerzoo.compiler.compiled import VERSION, own_folder
from observerzoo.likelihood.lookup import Surface, evaluate, workspace


class TableLogLikelihood(Op):
    """From link-scale values [subject, value] to the total log-likelihood and its gradient."""

    __props__ = ()

    def make_node(self, *given: Any) -> Apply:
        inputs = [pt.as_tensor_variable(x) for x in given]
        return Apply(self, inputs, [pt.dscalar(), inputs[0].type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = _total(*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[i == 0, False] for i in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * outputs[1], *(disconnected_type() for _ in inputs[1:])]


def shared_arrays(surface: Surface) -> list[Any]:
    """Shared variables rather than constants, which would be compiled into every graph."""
    return [pytensor.shared(array, f"table_{name}") for name, array in surface._asdict().items()]


with own_folder():

    @numba.njit(cache=True, nogil=True)
    def _total(link_values: Any, *arrays: Any) -> tuple[Any, Any]:
        coefficients, boxes, counts, patches, cells, responses, mapping, axes, bounds = arrays
        surface = Surface(
            coefficients, boxes, counts, patches, cells, responses, mapping, axes, bounds
        )
        work, points = workspace(surface), np.ascontiguousarray(link_values)
        values, gradient = np.empty(len(points)), np.empty(points.shape)
        for subject in range(len(points)):
            own = slice(subject, subject + 1)
            evaluate(surface, work, subject, points[own], values[own], gradient[own])
        return np.array(values.sum()), gradient


@register_funcify_default_op_cache_key(TableLogLikelihood)
def _for_numba(op: Op, node: Apply, **_: Any) -> tuple[Any, int]:
    return _total, int(VERSION, 16)

"""The observed responses, as a distribution in a PyMC model.

Each trial's log-likelihood is simulated directly. Their sum, which is all that a sampler asks for,
is rewritten as the surrogates, which are learnt only then.
"""

from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Constant, Op, graph_replace, node_rewriter
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorVariable
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize

from observerzoo.arrays import Array
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.posterior import alone, focus
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import Cell, split
from observerzoo.likelihood.op import log_likelihood
from observerzoo.likelihood.prediction import in_order, respond_at
from observerzoo.likelihood.surrogate import Surrogate, pack
from observerzoo.models.layout import Layout
from observerzoo.models.parameter_table import at_link_values
from observerzoo.parallel.workers import Workers

_DRAWS = 512


@dataclass(frozen=True, eq=False)
class Responses:
    """Of an observer to a study's trials, given link-scale values [subject, value]."""

    layout: Layout
    trials: Trials
    seed: int
    progress: bool
    _cells: dict[bytes, list[list[Cell]]] = field(default_factory=dict)

    def declare(self, natural: TensorVariable) -> TensorVariable:
        """Add `response` to the model in context. `natural` is as `Layout.from_link` gives it."""
        coded = self.trials.responses
        observed = (
            coded if self.cells(coded)[0][0].is_density or (coded % 1).any() else coded.astype(int)
        )

        def logp(value: Any, natural: Any, trial: Any) -> Any:
            return _ByTrial(self)(
                self.layout.to_link(natural.reshape(natural.shape[-2:]), pt), value
            )

        def random(natural: Array, trial: Any, rng: np.random.Generator, size: Any) -> Array:
            return self.draw(self.layout.to_link(natural.reshape(natural.shape[-2:])), rng)

        pm.modelcontext(None).add_coord("trial", np.arange(len(coded)))
        return pm.CustomDist(
            "response",
            natural,
            np.arange(len(coded)),
            logp=logp,
            random=random,
            signature="(s,d),()->()",
            dtype=observed.dtype.name,
            observed=observed,
            dims="trial",
        )

    def cells(self, coded: Array) -> list[list[Cell]]:
        """By subject, for these responses."""
        if (key := np.asarray(coded, float).tobytes()) not in self._cells:
            self._cells[key] = list(split(self.layout, self.trials.with_responses(coded)).values())
        return self._cells[key]

    def draw(self, link_values: Array, rng: np.random.Generator) -> Array:
        if self.layout.summed:
            # A draw cannot know whether it is to be from that number's prior or its posterior.
            raise InputError(
                f"{self.layout.observer.name} sums out {self.layout.summed[0]}, so PyMC cannot "
                "draw its responses. Use simulate, or a fit's predictive groups."
            )
        values = at_link_values(self.layout, link_values[None])
        return respond_at(self.layout, self.trials, values, rng)[0]

    def by_trial(self, link_values: Array, coded: Array) -> Array:
        cells, parts = self.cells(coded), []
        for own, point in zip(cells, link_values[:, None], strict=True):
            stream = "by trial", self.seed, point.tobytes()
            parts += [direct.by_trial(cell, point, _DRAWS, stream)[0] for cell in own]
        return in_order([cell for own in cells for cell in own], parts)

    def total(self, link_values: TensorVariable, coded: Any) -> TensorVariable:
        """On surrogates that are accurate across each subject's own posterior."""
        cells = self.cells(coded.data if isinstance(coded, Constant) else coded.eval())
        with Workers(progress=self.progress) as workers:
            label = f"{self.layout.observer.name}: simulating"
            packed = pack(workers.map(label, _surrogates, cells, repeat(self.seed)))
        wanted, arrays = pt.ones((1, len(cells)), bool), [pt.as_tensor(x) for x in packed]
        given = link_values.type()
        total = log_likelihood(cells, given[None], wanted, arrays).sum()
        # A rewrite cannot bring new inputs into a graph, so the trials become constants.
        data = [x for x in graph_inputs([total]) if isinstance(x, SharedVariable)]
        constants = {x: pt.constant(x.get_value()) for x in data}
        return graph_replace(total, {given: link_values, **constants})  # type: ignore[return-value, arg-type]


def _surrogates(cells: list[Cell], seed: int) -> list[Surrogate]:
    if all(cell.exact for cell in cells):
        return []
    subject = alone(cells, settings := Settings(), seed)[0]
    return list(
        focus(
            subject.known, subject.prior, settings.tolerance, settings
        ).known.likelihood.surrogates
    )


class _ByTrial(Op):
    """From link-scale values and coded responses to each trial's log-likelihood."""

    __props__ = ("responses",)

    def __init__(self, responses: Responses) -> None:
        self.responses = responses

    def make_node(self, *given: Any) -> Apply:
        output = pt.tensor(dtype="float64", shape=(len(self.responses.trials),))
        return Apply(self, [pt.as_tensor_variable(x) for x in given], [output])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = self.responses.by_trial(*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        """Only the sum has a gradient, so trials must weigh the same."""
        weight = pt.switch(pt.eq(cotangents[0], cotangents[0][0]).all(), cotangents[0][0], np.nan)
        return [
            weight * pytensor.grad(self.responses.total(*inputs), inputs[0]),
            disconnected_type(),
        ]


@register_canonicalize
@node_rewriter([Sum])
def _sum_as_surrogates(fgraph: Any, node: Apply) -> list[TensorVariable] | None:
    inner = node.inputs[0].owner
    return (
        [inner.op.responses.total(*inner.inputs)]
        if inner and isinstance(inner.op, _ByTrial)
        else None
    )

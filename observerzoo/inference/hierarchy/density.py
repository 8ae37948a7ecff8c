"""A PyMC model's log density and gradient, compiled in coordinates that join subjects' modes.

A position holds the model's free variables, unconstrained, and then each subject's z of `joining`,
which takes the place of `latent`. All numbers are inputs of the compiled function, so that it
serves other surrogates, data and observers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import graph_replace
from pytensor.graph.basic import equal_computations
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import graph_inputs
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.linker import NumbaLinker
from pytensor.tensor import TensorVariable

from observerzoo.arrays import Array
from observerzoo.inference.hierarchy.joining import ABSENT, Join, Sites
from observerzoo.inference.hierarchy.model import PYTENSOR, Hierarchy
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.posterior import Subject
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.direct import LEAST_LAPSE
from observerzoo.likelihood.op import log_likelihood
from observerzoo.likelihood.surrogate import Surrogate, pack
from observerzoo.models.parameters import level_off

_TIGHT = 1e-9
"""The variance of a latent value around what a user's own model gives, which is as good as none."""
_KEPT_FUNCTIONS = 8


class Point(NamedTuple):
    """The model at one position. `values` and `log_priors` are by free variable."""

    log_density: Array
    gradient: Array
    latent: Array  # [site, subject, value]
    log_terms: Array  # [site, subject]
    mean: Array  # [subject, value]
    covariance: Array  # [value, value]
    values: Sequence[Array]
    log_priors: Sequence[Array]


@dataclass(frozen=True, eq=False)
class Graph:
    """`inputs` are the position, the subjects' arrays, and those of the model, which are `data`.

    start: the model's initial point. names: of its free variables, but for `latent`.
    """

    inputs: list[TensorVariable]
    outputs: list[TensorVariable]
    data: list[Array]
    start: Array
    names: list[str]

    @classmethod
    def of(cls, hierarchy: Hierarchy, cells: Sequence[Sequence[Cell]]) -> Graph:
        with PYTENSOR:
            return _graph(hierarchy, cells)

    def compiled(self) -> Callable[..., Any]:
        """A function that any number of threads may call at once."""
        with PYTENSOR:
            for other, function in _COMPILED:
                if other is self or self._equals(other):
                    return function
            log_density = rewrite_pregrad(self.outputs[0])
            gradient: Any = pytensor.grad(log_density, self.inputs[0])
            outputs = [log_density, gradient, *self.outputs[1:]]
            # As in PyMC, an SD that has underflowed to 0 gives no density, and no exception.
            rewrites = RewriteDatabaseQuery(["fast_run", "local_check_parameter_to_ninf_switch"])
            mode = Mode(_Unlocked(), rewrites)
            # Fast math would round differently in fresh code than in cached code.
            with pytensor.config.change_flags(numba__fastmath=False):
                made: Any = pytensor.function(self.inputs, outputs, mode, on_unused_input="ignore")
            _COMPILED[:] = [(self, made.vm.jit_fn), *_COMPILED[: _KEPT_FUNCTIONS - 1]]
            return made.vm.jit_fn

    def prepare(self) -> None:
        """Compile to machine code, which otherwise waits for the first call."""
        kinds = [numba.typeof(np.empty((2,) * x.ndim, x.dtype)) for x in self.inputs]
        function: Any = self.compiled()
        function.compile((numba.types.Tuple(kinds),))

    def _equals(self, other: Graph) -> bool:
        if len(self.outputs) != len(other.outputs) or len(self.inputs) != len(other.inputs):
            return False
        alike = all(x.type == y.type for x, y in zip(self.inputs, other.inputs, strict=True))
        lists: Any = self.outputs, other.outputs, self.inputs, other.inputs
        return alike and equal_computations(*lists)


_COMPILED: list[tuple[Graph, Callable[..., Any]]] = []


class _Unlocked(NumbaLinker):
    """Compiles functions that release the GIL."""

    def jit_compile(self, fn_and_cache: Any) -> Any:
        function, key = fn_and_cache
        return numba_njit(function.py_func, final_function=True, cache=bool(key), nogil=True)


def _graph(hierarchy: Hierarchy, cells: Sequence[Sequence[Cell]]) -> Graph:
    model, position = hierarchy.model, pt.dvector("position")
    sites = [pt.dtensor4(), pt.dtensor3(), pt.dmatrix()]
    wanted, packed = pt.matrix(dtype="bool"), [pt.lmatrix(), pt.dvector(), pt.fvector()]
    looseness, bounds = pt.dmatrix(), pt.dmatrix()

    free = [rv for rv in model.free_RVs if rv is not hierarchy.latent]
    others = [rv for rv in model.observed_RVs if rv is not hierarchy.response] + model.potentials
    mean, covariance, *values = model.replace_rvs_by_values(
        [hierarchy.mean, hierarchy.covariance, *free]
    )
    start = model.initial_point(0)
    variables = [model.rvs_to_values[rv] for rv in free]
    edges = pytensor.shared(np.cumsum([0, *(start[x.name].size for x in variables)]))
    z = position[edges[-1] :].reshape(sites[1].shape[1:])

    joined: Any = Join()(mean, covariance + looseness, z, *sites)
    link_values = level_off(joined[0], bounds[0], bounds[1], bounds[2], pt)
    log_terms = joined[1] + log_likelihood(cells, link_values, wanted, packed)
    log_density = model.logp(free + others) + pt.logsumexp(log_terms, axis=0).sum()
    log_priors = model.logp(free, jacobian=False, sum=False) if free else []
    outputs = [log_density, joined[0], log_terms, mean, covariance, *values, *log_priors]

    parts = {}
    for i, x in enumerate(variables):
        flat = position[edges[i] : edges[i + 1]]
        shaped = flat if x.ndim == 1 else flat.reshape(start[x.name].shape)
        parts[x] = pt.specify_shape(shaped, x.type.shape) if x.ndim else shaped
    outputs = graph_replace(outputs, parts, strict=False)
    shared = [x for x in graph_inputs(outputs) if isinstance(x, SharedVariable)]
    data = {x: x.type() for x in shared}
    return Graph(
        [position, *sites, wanted, *packed, looseness, bounds, *data.values()],
        graph_replace(outputs, data),  # type: ignore[arg-type]
        [np.array(x.get_value(), order="C") for x in shared],
        np.concatenate([np.empty(0), *(start[x.name].ravel() for x in variables)]),
        [rv.name for rv in free],
    )


@dataclass(frozen=True, eq=False)
class Density:
    """A graph with its numbers.

    surrogates: by subject.
    bounds: [(low, high, softness), value]. looseness: [value], the variance of those that a
        user's own model gives.
    deepest: how many nats one subject's likelihood could fall at a cliff.
    without: a subject whose responses are left out.
    """

    graph: Graph
    surrogates: Sequence[Sequence[Surrogate]]
    sites: Sites
    bounds: Array
    looseness: Array
    deepest: float
    without: int | None = None

    @classmethod
    def of(
        cls,
        graph: Graph,
        hierarchy: Hierarchy,
        subjects: Sequence[Subject],
        looseness: Array | float = _TIGHT,
        without: int | None = None,
    ) -> Density:
        priors = [subject.prior for subject in subjects]
        modes: list[Mixture] = [
            x.prior if i == without else x.modes for i, x in enumerate(subjects)
        ]
        surrogates = [subject.known.likelihood.surrogates for subject in subjects]
        sites, loose = Sites.of(priors, modes), np.where(hierarchy.is_given, looseness, 0.0)
        deepest = -np.log(LEAST_LAPSE) * hierarchy.trials.table["subject"].value_counts().max()
        return cls(graph, surrogates, sites, hierarchy.bounds, loose, deepest, without)

    @property
    def blocks(self) -> list[int]:
        """The lengths of the group's part of a position, and of each subject's."""
        _, subjects, size = self.sites.linear.shape
        return [*filter(None, [len(self.graph.start)]), *[size] * subjects]

    @cached_property
    def _bound(self) -> tuple[Callable[..., Any], list[Any]]:
        wanted = self.sites.constant > ABSENT
        wanted &= np.arange(wanted.shape[1]) != self.without
        subjects = *self.sites, wanted, *pack(self.surrogates)
        arguments = [*subjects, np.diag(self.looseness), self.bounds, *self.graph.data]
        return self.graph.compiled(), arguments

    def with_gradient(self, position: Array) -> tuple[float, Array]:
        function, arguments = self._bound
        outputs = function(position, *arguments)
        return float(outputs[0]), outputs[1]

    def at(self, position: Array) -> Point:
        function, arguments = self._bound
        outputs, count = function(position, *arguments), len(self.graph.names)
        return Point._make([*outputs[:6], outputs[6 : 6 + count], outputs[6 + count :]])

    def __call__(self, positions: Array) -> Array:
        return np.array([self.with_gradient(position)[0] for position in positions])

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_bound"}

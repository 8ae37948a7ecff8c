"""Read what a user's own PyMC model gives as the values of an observer's parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from observerzoo.errors import InputError
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.parameters import Parameter

_ROUNDING = 0.0011
"""A condition that is a number may be written to three decimals."""


@dataclass(frozen=True, eq=False)
class Given:
    """A tensor of natural values. `labels` are those of any dimension that the model lacks."""

    tensor: TensorVariable
    dims: tuple[str, ...]
    labels: Mapping[str, Sequence[Any]]

    @classmethod
    def of(cls, p: Parameter, value: Any, model: pm.Model) -> Given:
        if isinstance(value, pd.Series):
            return cls(
                pt.as_tensor(value.to_numpy(float)), ("subject",), {"subject": list(value.index)}
            )
        if dims := getattr(getattr(value, "type", None), "dims", None):
            return cls(value.values, tuple(dims), {})
        tensor = pt.as_tensor(value)
        if named := model.named_vars_to_dims.get(tensor.name):
            return cls(tensor, tuple(named), {})
        element = [f"{p.name}_element"] * bool(p.size and tensor.ndim)
        leading = ["subject", p.by or "condition"][: tensor.ndim - len(element)]
        return cls(tensor, (*leading, *element), {})

    def setting(self, p: Parameter) -> str:
        """As many free values as the tensor can tell apart."""
        allowed = ["subject", "condition", *filter(None, [p.by])]
        allowed += [f"{p.name}_element"] * bool(p.size)
        if len(self.dims) != self.tensor.ndim or not set(self.dims) <= set(allowed):
            raise InputError(
                f"{p.name} has {self.tensor.ndim} dimensions {self.dims}, but can vary only by "
                f"{', '.join(allowed)}."
            )
        return "condition" if "condition" in self.dims else p.by if p.by in self.dims else "shared"

    def link_values(
        self, layout: Layout, name: str, subjects: Sequence[str], model: pm.Model
    ) -> Any:
        """The parameter's free values as [subject, value], cut off at its bounds."""
        p, axes = layout.parameters[name], {"subject": list(subjects)} | layout.axes(name)
        places = [x.places[0] for x in layout.free_values if x.parameter.name == name]
        wanted: dict[Any, Any] = {"subject": np.array(subjects)[:, None]}
        wanted |= {"condition": [x.condition for x in places], p.by: [x.level for x in places]}
        wanted[f"{name}_element"] = [x.element + 1 for x in places]
        index = []
        for dim, size in zip(self.dims, self.tensor.shape.eval(mode="FAST_COMPILE"), strict=True):
            order = matched(dim, self.labels.get(dim, model.coords.get(dim)), axes[dim])
            if size != len(order):
                raise InputError(
                    f"{name} has {size} values along {dim}, but there are {len(order)}."
                )
            index.append(np.vectorize(order.index)(wanted[dim]))
        natural = pt.broadcast_to(self.tensor[tuple(index)], (len(subjects), len(places)))
        natural = pt.clip(natural, *p.from_link(np.array(p.link_bounds)))
        runs = natural.reshape((len(subjects), -1, p.size or 1))
        return p.to_free(runs, pt).reshape((len(subjects), len(places)))


def read_given(
    observer: Observer, values: Mapping[str, Any], model: pm.Model
) -> tuple[Observer, dict[str, Given]]:
    """The observer with numbers and settings in place, and the tensors."""
    settings, given = dict[str, Any](), {}
    for name, value in values.items():
        p = observer.parameters.get(name)
        is_array = isinstance(value, list | tuple | np.ndarray) and np.ndim(value) > bool(
            p and p.size
        )
        if p and (is_array or isinstance(value, pd.Series) or hasattr(value, "owner")):
            if p.integer:
                raise InputError(f"{name} is a whole number. Give a number, or leave it out.")
            given[name] = Given.of(p, value, model)
        settings[name] = given[name].setting(p) if p and name in given else value
    return observer.variant(**settings), given


def matched(dim: str, labels: Sequence[Any] | None, own: Sequence[Any]) -> list[Any]:
    """The data's labels of a dimension, in the order of a model's. It must have them all."""
    if labels is None:
        return list(own)
    names, found = list(map(str, own)), []
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").to_numpy(float)
    for label in labels:
        number = pd.to_numeric(pd.Series([label]), errors="coerce").to_numpy(float)
        near = np.flatnonzero(np.abs(numbers - number) <= _ROUNDING * (dim != "subject"))
        if str(label) not in names and len(near) != 1:
            raise InputError(
                f"The model has the {dim} {label}, but the data have {', '.join(names)}."
            )
        found.append(own[names.index(str(label)) if str(label) in names else near[0]])
    if odd := [x for x in own if found.count(x) != 1]:
        raise InputError(f"The model's coords must have the {dim} {odd[0]} once, as the data do.")
    return found

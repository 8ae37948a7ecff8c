"""What a result records of a PyMC model of the user's own."""

import hashlib
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.transforms import _default_transform
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from pytensor.graph.traversal import graph_inputs
from pytensor.printing import debugprint
from pytensor.tensor import TensorType

from observerzoo.errors import InputError
from observerzoo.inference.hierarchy.model import Hierarchy


def hierarchy_of(model: pm.Model) -> Hierarchy:
    """What `observe` added to a model, if `fit` can sample it."""
    if not (hierarchy := getattr(model, "observerzoo_hierarchy", None)):
        raise InputError(
            "This PyMC model has no observer. Call oz.observe inside it; a copy made by pm.do or "
            "pm.observe cannot be fitted."
        )
    for rv in model.free_RVs:
        if rv.dtype != "float64":
            raise InputError(
                f"{rv.name} is discrete, which NUTS cannot sample. Sum it out, as pm.Mixture does."
            )
        if isinstance(rv.owner.op, (pm.Flat, pm.HalfFlat)):
            raise InputError(
                f"{rv.name} has a flat prior, which leaves no evidence. Give it a proper one."
            )
    return hierarchy


def own_variables(hierarchy: Hierarchy) -> list[str]:
    """The names of the variables that the user declared."""
    added = {"latent", *(term.name for term in hierarchy.terms), *hierarchy.layout.free}
    return [x.name for x in hierarchy.model.unobserved_RVs if x.name not in added]


def is_own(hierarchy: Hierarchy) -> bool:
    model = hierarchy.model
    more = model.potentials or len(model.observed_RVs) > 1
    return bool(not hierarchy.stacks and (hierarchy.given or more or own_variables(hierarchy)))


def describe_model(hierarchy: Hierarchy) -> dict[str, Any]:
    """For the record. `model_hash` covers the model's expressions and all their numbers."""
    model = hierarchy.model
    others = [rv for rv in model.observed_RVs if rv is not hierarchy.response]
    outputs = [hierarchy.mean, *model.unobserved_RVs, *model.potentials, *others]
    outputs += [model.rvs_to_values[rv] for rv in others]
    transforms = [type(x).__name__ for x in model.rvs_to_transforms.values()]
    digest = hashlib.sha256(repr((transforms, hierarchy.orders)).encode())
    digest.update(
        "".join(
            x for x in str(debugprint(outputs, file="str")).splitlines(True) if "RNG(" not in x
        ).encode()
    )
    for x in graph_inputs(outputs):
        if isinstance(x.type, TensorType) and isinstance(x, Constant | SharedVariable):
            digest.update(
                np.asarray(x.data if isinstance(x, Constant) else x.get_value()).tobytes()
            )
    return {
        "own_variables": own_variables(hierarchy),
        "given": list(hierarchy.given),
        "model_hash": digest.hexdigest(),
    }


def why_no_evidence(hierarchy: Hierarchy) -> str | None:
    """An evidence needs a prior that integrates to 1, and the responses as the only data."""
    model = hierarchy.model
    odd = [*model.potentials, *(rv for rv in model.observed_RVs if rv is not hierarchy.response)]
    for rv in model.free_RVs:
        if type(model.rvs_to_transforms[rv]) not in (
            type(None),
            type(_default_transform(rv.owner.op, rv)),
        ):
            odd.append(rv)
    if not odd:
        return None
    return (
        f"This model has no evidence, as {odd[0].name} (a potential, further data or a constraint) "
        "leaves its prior unnormalised. Compare it by LOO."
    )

"""An observer as a `pm.Model`."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from observerzoo.data import read_trials
from observerzoo.data.trials import Trials
from observerzoo.inference.posterior import Posterior
from observerzoo.inference.prediction import respond
from observerzoo.inference.sampling import sample_posterior
from observerzoo.inference.workers import Workers
from observerzoo.likelihood.op import TableLogLikelihood, shared_arrays
from observerzoo.likelihood.table import pack
from observerzoo.models.hierarchy import Term
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.zoo import observer


def pymc_model(
    trials: Trials, model: str | Observer, *, seed: int = 0, progress: bool = True
) -> pm.Model:
    """The hierarchical model, for `pm.sample` and prior or posterior predictive draws.

    Its likelihood table is the one that `fit` builds and checks with the same seed, so this takes
    as long as a first fit and then comes from the cache. Chains start in the main mode. `fit`
    samples the same posterior in coordinates that also join any other modes.
    """
    trials = read_trials(trials)
    layout = Layout.of(observer(model), trials)
    with Workers(progress=progress) as workers:
        return build_model(sample_posterior(layout, trials, seed, workers).posterior, trials)


def build_model(posterior: Posterior, trials: Trials) -> pm.Model:
    tables = [subject.table for subject in posterior.subjects]
    layout, cells = tables[0].cells[0].layout, [table.cells for table in tables]
    coords: dict[str, Any] = {"subject": trials.subjects, "condition": layout.conditions}
    coords |= {term.dimension: term.labels for term in posterior.terms if term.dimension}
    known = trials.table["response"].to_numpy(np.int64)
    arrays = shared_arrays(pack(tables))

    def logp(value: Any, linked: Any, known: Any) -> Any:
        # The table knows only the responses that were observed.
        total = TableLogLikelihood()(linked, *arrays)[0]  # type: ignore[index]
        return pt.switch(pt.eq(value, known).all(), total, np.nan)

    def random(linked: Any, known: Any, rng: Any, size: Any) -> Any:
        values = [[c.values(own) for c in each] for each, own in zip(cells, linked, strict=True)]
        return respond(
            [c for each in cells for c in each], [v for each in values for v in each], rng
        )

    with pm.Model(coords=coords | {"trial": np.arange(len(trials))}) as model:
        group = [(term, pt.atleast_1d(_group_variable(term))) for term in posterior.terms]
        parts = {False: [], True: []}  # type: dict[bool, list[Any]]
        for term, value in group:
            parts[term.is_scale].append(pt.tensordot(value ** (1 + term.is_scale), term.pattern, 1))
        mean, covariance = sum(parts[False]), sum(parts[True])
        blocks = [_subjects(posterior, layout, name, mean, covariance) for name in layout.free]
        linked = pt.concatenate(blocks, axis=1)
        for name in layout.free:
            dims = ("subject", "condition") if layout.varies(name) else "subject"
            pm.Deterministic(name, layout.natural(linked, name, pt), dims=dims)
        pm.CustomDist(
            "response",
            linked,
            known,
            logp=logp,
            random=random,
            signature="(s,d),(t)->(t)",
            dtype="int64",
            observed=known,
            dims="trial",
        )
    return model


def _group_variable(term: Term) -> Any:
    family = getattr(pm, term.prior.family)
    return family(term.name, **term.prior.keywords, dims=term.dimension)


def _subjects(posterior: Posterior, layout: Layout, name: str, mean: Any, covariance: Any) -> Any:
    """One parameter's link-scale values, [subject, its slots]."""
    own = [i for i, slot in enumerate(layout.slots) if slot.parameter.name == name]
    block, parameter = slice(own[0], own[-1] + 1), layout.parameters[name]
    mean, root = mean[:, block], pt.linalg.cholesky(covariance[block, block])
    dims, model = ("subject", f"{name}_conditions"), pm.modelcontext(None)
    if dims[1] not in model.coords:
        model.add_coord(dims[1], [", ".join(layout.slots[i].conditions) for i in own])
    if parameter.link == "logit" and parameter.role != "criterion":
        # Data say little about a proportion near 0 or 1, where centring would make a funnel.
        latent = mean + pm.Normal(f"{name}_z", dims=dims) @ root.T
    else:
        best = [(s.modes, s.modes.weights.argmax()) for s in posterior.subjects]
        centre = np.array([modes.means[k, block] for modes, k in best])
        scale = np.sqrt([modes.covariances[k].diagonal()[block] for modes, k in best])
        latent = pm.MvNormal(
            f"{name}_latent",
            mean,
            chol=root,
            dims=dims,
            initval=centre,
            default_transform=_Standardised(centre, scale),
        )
    return parameter.confine(latent, pt)


class _Standardised(Transform):
    """Units of about one posterior SD, so that a sampler's jitter stays within the mode."""

    name = "standardised"

    def __init__(self, centre: Any, scale: Any) -> None:
        self.centre, self.scale = centre, scale

    def forward(self, value: Any, *_: Any) -> Any:
        return (value - self.centre) / self.scale

    def backward(self, value: Any, *_: Any) -> Any:
        return self.centre + self.scale * value

    def log_jac_det(self, value: Any, *_: Any) -> Any:
        return (pt.zeros_like(value) + np.log(self.scale)).sum(-1)

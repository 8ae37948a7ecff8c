"""An observer as a `pm.Model`."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from observerzoo.data import read_trials
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.inference.posterior import Posterior
from observerzoo.inference.sampling import sample_posterior
from observerzoo.likelihood.op import TableLogLikelihood, shared_arrays
from observerzoo.likelihood.prediction import respond
from observerzoo.likelihood.table import pack
from observerzoo.models.hierarchy import Term
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.zoo import observer
from observerzoo.parallel.workers import Workers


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
    layout, cells = posterior.layout, [table.cells for table in tables]
    coords: dict[str, Any] = {"subject": trials.subjects, "condition": layout.conditions}
    coords |= {term.dimension: term.labels for term in posterior.terms if term.dimension}
    known = trials.table["response"].to_numpy(np.int64)
    arrays = shared_arrays(pack(tables))

    def logp(value: Any, link_values: Any, known: Any) -> Any:
        # The table knows only the responses that were observed.
        total = TableLogLikelihood()(link_values, *arrays)[0]  # type: ignore[index]
        return pt.switch(pt.eq(value, known).all(), total, np.nan)

    def random(link_values: Any, known: Any, rng: Any, size: Any) -> Any:
        if layout.summed:
            # A draw cannot know whether it is to be from that number's prior or its posterior.
            raise InputError(
                f"{layout.observer.name} sums out {layout.summed[0]}, so PyMC cannot draw its "
                "responses. Use simulate, or a fit's predict."
            )
        values = [
            [c.values(own) for c in each] for each, own in zip(cells, link_values, strict=True)
        ]
        return respond(
            [c for each in cells for c in each], [v for each in values for v in each], rng
        )

    with pm.Model(coords=coords | {"trial": np.arange(len(trials))}) as model:
        group = {term: _group_variable(term) for term in posterior.terms}
        blocks = [_subjects(posterior, layout, name, group) for name in layout.free]
        link_values = pt.concatenate(blocks, axis=1)
        for name in layout.free:
            dims = ("subject", "condition") if layout.varies(name) else "subject"
            pm.Deterministic(name, layout.natural(link_values, name, pt), dims=dims)
        pm.CustomDist(
            "response",
            link_values,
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


def _subjects(posterior: Posterior, layout: Layout, name: str, group: dict[Term, Any]) -> Any:
    """One parameter's link-scale values, [subject, its values]."""
    own = [
        i for i, free_value in enumerate(layout.free_values) if free_value.parameter.name == name
    ]
    parameter, axis = layout.parameters[name], f"{name}_conditions"
    terms = {term: value for term, value in group.items() if term.pattern[..., own].any()}
    between, *within = [value for term, value in terms.items() if term.is_scale]
    shift = sum(v for term, v in terms.items() if term.dimension == axis and not term.is_scale)
    mean = sum(
        (pt.atleast_1d(value)[:, None] * term.pattern[..., own[0]]).sum(0)
        for term, value in terms.items()
        if term.dimension != axis and not term.is_scale
    )
    if parameter.link == "logit" and parameter.role != "criterion":
        # Data say little about a proportion near 0 or 1, where centring would make a funnel.
        latent = (mean + between * pm.Normal(f"{name}_subject_z", dims="subject"))[:, None]
        if within:
            latent += shift + within[0] * pm.Normal(f"{name}_z", dims=("subject", axis))
        return parameter.to_bounds(latent, pt)

    best = [(subject.modes, subject.modes.weights.argmax()) for subject in posterior.subjects]
    centre = np.array([modes.means[k, own] for modes, k in best])
    scale = np.sqrt([modes.covariances[k].diagonal()[own] for modes, k in best])

    def normal(label: str, mu: Any, sd: Any, dims: Any, centre: Any, scale: Any) -> Any:
        start = {"initval": centre, "default_transform": _Standardised(centre, scale)}
        return pm.Normal(f"{name}_{label}", mu, sd, dims=dims, **start)

    latent = normal("subject", mean, between, "subject", centre.mean(1), scale.mean(1))[:, None]
    if within:
        latent = normal("latent", latent + shift, within[0], ("subject", axis), centre, scale)
    return parameter.to_bounds(latent, pt)


class _Standardised(Transform):
    """Units of about one posterior SD, so that a sampler's jitter stays within the mode."""

    name, ndim_supp = "standardised", 0

    def __init__(self, centre: Any, scale: Any) -> None:
        self.centre, self.scale = centre, scale

    def forward(self, value: Any, *_: Any) -> Any:
        return (value - self.centre) / self.scale

    def backward(self, value: Any, *_: Any) -> Any:
        return self.centre + self.scale * value

    def log_jac_det(self, value: Any, *_: Any) -> Any:
        return pt.zeros_like(value) + np.log(self.scale)

"""One simulated study: its responses, and what a fit makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from observerzoo.arrays import Array
from observerzoo.compiler.sobol import generator
from observerzoo.data.trials import Trials
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.maximum import maximise
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.prediction import respond_at
from observerzoo.models.layout import Layout
from observerzoo.models.parameter_table import at_link_values
from observerzoo.parallel.workers import Serial
from observerzoo.results import limits
from observerzoo.studies.recovery_bands import RANK_DRAWS
from observerzoo.studies.recovery_truths import Truth, draw_truth

if TYPE_CHECKING:
    from observerzoo.inference.sampling import Posterior, Sampled

INTERVAL = 0.9
_QUICK = Settings(draws=1000, target_accept=0.9, refinements=0)
_RANK_SIMULATIONS = 512
_DIAGNOSTICS = ("r_hat", "ess_bulk", "divergences", "surrogate_error")


@dataclass(frozen=True, eq=False)
class Study:
    """`model` made the responses; `seed` is for fitting them."""

    model: str
    index: int
    seed: int
    truth: Truth
    trials: Trials


def simulate_study(
    layout: Layout, stimuli: Trials, source: str | Array, index: int, seed: int
) -> Study:
    """Responses by direct simulation, which no surrogate has any part in."""
    name = layout.observer.name
    rng = generator("study", name, len(stimuli.subjects), len(stimuli), index, seed)
    truth = draw_truth(layout, stimuli, source, rng)
    (responses,) = respond_at(layout, stimuli, at_link_values(layout, truth.link_values[None]), rng)
    return Study(name, index, int(rng.integers(1 << 62)), truth, stimuli.with_responses(responses))


def analyse(
    study: Study, layout: Layout, kind: str, methods: Sequence[str], quick: bool
) -> dict[str, Any]:
    """One model's fit to one study, reduced to the few numbers that a recovery keeps."""
    settings = _QUICK if quick else Settings()
    scores: dict[str, Any] = {"trusted": True}
    found, ranks = {}, {}
    if "nuts" in methods:
        sampled = _sampled(layout, study, settings)
        scores["trusted"] = not limits.problems(sampled.diagnostics)
        scores |= {name: sampled.diagnostics[name] for name in _DIAGNOSTICS}
        if kind == "models":
            scores |= _bayesian_scores(sampled, settings, study.seed)
        if kind == "calibration":
            ranks = _ranks(sampled.posterior, study)
        draws = layout.from_link(sampled.posterior.run.link_values)
        found["nuts"] = np.quantile(draws, [0.5, (1 - INTERVAL) / 2, (1 + INTERVAL) / 2], (0, 1))
    if "mle" in methods:
        subjects = split(layout, study.trials).values()
        maxima = [maximise(cells, Settings(), study.seed) for cells in subjects]
        total = sum(maximum.log_likelihood for maximum in maxima)
        free = np.array([x.used.sum() + sum(map(len, x.whole)) for x in maxima])
        sizes = [sum(len(cell.rows) for cell in cells) for cells in subjects]
        scores |= {"log_likelihood": total, "aic": float(2 * free.sum() - 2 * total)}
        scores["bic"] = float(free @ np.log(sizes) - 2 * total)
        values = layout.from_link(np.array([maximum.link_values for maximum in maxima]))
        found["mle"] = np.where([maximum.used for maximum in maxima], values, np.nan)[None]
    is_true_model = layout.observer.name == study.model
    rows = [row for pair in found.items() if is_true_model for row in _rows(layout, study, *pair)]
    return {"scores": scores, "estimates": rows, "ranks": ranks}


def _sampled(layout: Layout, study: Study, settings: Settings) -> Sampled:
    # Only now, as PyMC takes seconds to import.
    from observerzoo.inference.hierarchy.model import built_in
    from observerzoo.inference.sampling import sample_posterior

    hierarchy = built_in(layout, study.trials)
    return sample_posterior(hierarchy, settings, study.seed, Serial(), layout.observer.name)[0]


def _bayesian_scores(sampled: Sampled, settings: Settings, seed: int) -> dict[str, float]:
    from observerzoo.inference.loo import loo

    evidence = sampled.evidence(seed)
    left_out = loo(sampled.pointwise, settings.chains, 1.0, Serial(), "LOO")
    return {
        "elpd_loo": float(np.hstack(left_out.elpd).sum()),
        "log_evidence": evidence.value,
        "log_evidence_se": evidence.error,
    }


def _rows(layout: Layout, study: Study, method: str, found: Array) -> list[dict[str, Any]]:
    """`found` is [the estimate and any interval's ends, subject, value], in natural units."""
    truth = layout.from_link(study.truth.link_values)
    return [
        {"method": method, "subject": subject, "parameter": layout.label(free_value)}
        | {"link": layout.parameters[free_value.parameter.name].link, "truth": truth[i, j]}
        | dict(zip(("estimate", "low", "high"), found[:, i, j], strict=False))
        for i, subject in enumerate(study.trials.subjects)
        for j, free_value in enumerate(layout.free_values)
    ]


def _ranks(posterior: Posterior, study: Study) -> dict[str, int]:
    """How many of RANK_DRAWS thinned draws lie below each true value.

    The subjects of a study are not independent, so each study ranks one of them, in turn.
    """
    run, truth, hierarchy = posterior.run, study.truth, posterior.hierarchy
    assert truth.latent is not None and truth.group is not None

    def thinned(draws: Array) -> Array:
        draws = draws.reshape(-1, *draws.shape[2:])
        return draws[np.arange(RANK_DRAWS) * len(draws) // RANK_DRAWS]

    layout, latent = hierarchy.layout, np.concatenate([truth.latent[None], thinned(run.latent)])
    log_likelihood = sum(
        direct.total(subject.known.likelihood.cells, own, _RANK_SIMULATIONS, ("ranks", study.seed))
        for subject, own in zip(
            posterior.subjects, layout.to_bounds(latent).swapaxes(0, 1), strict=True
        )
    )
    by_term = hierarchy.by_term(run.values)
    group = np.column_stack([thinned(by_term[term.name]) for term in hierarchy.terms])
    one = latent[:, study.index % len(truth.link_values)]
    values = np.column_stack([log_likelihood, one, np.vstack([truth.group, group])])
    names = ["log_likelihood", *map(layout.label, layout.free_values)]
    for term in hierarchy.terms:
        names += [f"{term.name}[{label}]" for label in term.labels] or [term.name]
    return dict(zip(names, (values[1:] < values[0]).sum(0).tolist(), strict=True))

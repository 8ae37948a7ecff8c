"""A methods paragraph, written from what the fits recorded."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from observerzoo.comparison.standings import standings
from observerzoo.comparison.tables import Comparison
from observerzoo.comparison.text import provenance
from observerzoo.data.messages import counted, listed
from observerzoo.data.trials import Trials
from observerzoo.models.rule import Rule
from observerzoo.models.rules import correlated, mean_orientation, search
from observerzoo.results import limits
from observerzoo.results.fits import Fit, Result
from observerzoo.results.record import Record

_MOST_SPELLED_OUT = 4
_OF_THE_DISSERTATION = {search.optimal.name} | {
    one.rule.name for one in (*correlated.OBSERVERS, *mean_orientation.OBSERVERS)
}

REFERENCES = {
    "Bhardwaj 2013": "Bhardwaj M (2013). Visual decision making in the presence of stimulus and "
    "measurement correlations. PhD dissertation, University of Houston.",
    "Bou-Rabee et al. 2026": "Bou-Rabee N, Carpenter B, Kleppe TS, Liu S (2026). The within-orbit "
    "adaptive leapfrog no-U-turn sampler. Journal of Machine Learning Research 27(113).",
    "Gronau et al. 2017": "Gronau QF et al. (2017). A tutorial on bridge sampling. Journal of "
    "Mathematical Psychology 81: 80-97.",
    "Hoffman and Gelman 2014": "Hoffman MD, Gelman A (2014). The No-U-Turn Sampler: adaptively "
    "setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research 15: "
    "1593-1623.",
    "Kass and Raftery 1995": "Kass RE, Raftery AE (1995). Bayes factors. Journal of the American "
    "Statistical Association 90: 773-795.",
    "Meng and Wong 1996": "Meng XL, Wong WH (1996). Simulating ratios of normalizing constants "
    "via a simple identity: a theoretical exploration. Statistica Sinica 6: 831-860.",
    "Rigoux et al. 2014": "Rigoux L, Stephan KE, Friston KJ, Daunizeau J (2014). Bayesian model "
    "selection for group studies - revisited. NeuroImage 84: 971-985.",
    "Stephan et al. 2009": "Stephan KE et al. (2009). Bayesian model selection for group studies. "
    "NeuroImage 46: 1004-1017.",
    "Vehtari et al. 2017": "Vehtari A, Gelman A, Gabry J (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing 27: "
    "1413-1432.",
    "Vehtari et al. 2021": "Vehtari A et al. (2021). Rank-normalization, folding, and "
    "localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16: "
    "667-718.",
}


@dataclass(frozen=True)
class Fitted:
    """What the paragraph says of one result. Only a hierarchical one has `chains` and `draws`."""

    name: str
    record: Record
    observer: str
    free: tuple[str, ...]
    fixed: dict[str, float]
    is_exact: bool
    chains: int = 0
    draws: int = 0
    trusted: bool = True

    @classmethod
    def of(cls, result: Result) -> Fitted:
        layout, rule = result.layout, result.layout.observer.rule
        sampled = (
            (result.draws.sizes["chain"], result.draws.sizes["draw"], result.trusted)
            if isinstance(result, Fit)
            else ()
        )
        fixed = {name: x for name, x in layout.settings.items() if not isinstance(x, str)}
        is_exact = not isinstance(rule, Rule) and rule.exact
        free = tuple(layout.estimated)
        return cls(result.name, result.record, _observer(result), free, fixed, is_exact, *sampled)


def _observer(result: Result) -> str:
    """Such as "the observer most_tilted (Reports the sign of the largest tilt)"."""
    rule, is_ours = result.layout.observer.rule, result.record["observer"]["rule"]["built_in"]
    is_dissertations = is_ours and rule.name in _OF_THE_DISSERTATION
    source = "Bhardwaj 2013" if is_dissertations else rule.citation
    about = "; ".join(filter(None, [rule.description.rstrip("."), source]))
    kind = "the decision rule" if isinstance(rule, Rule) else "the observer"
    task = f" of {result.trials.task.title}" * (result.trials.needs is None)
    return f"{kind} “{rule.name}”{task}" + f" ({about})" * bool(about)


def methods(
    trials: Trials, fitted: Sequence[Fitted], comparison: Comparison
) -> tuple[str, list[str]]:
    """The paragraph and its references."""
    nuts = [one for one in fitted if one.record["method"] == "nuts"]
    mle = [one for one in fitted if one.record["method"] == "mle"]
    sentences = [
        f"We fitted {counted(len(comparison.ranking), 'observer model')} to "
        f"{counted(len(trials), 'trial')} from {counted(len(trials.subjects), 'subject')}"
        + f" in {len(trials.conditions)} conditions" * (len(trials.conditions) > 1)
        + ".",
        *_models(list({one.name: one for one in fitted}.values())),
        *provenance(comparison.ranking),
        *(_hierarchical(nuts) if nuts else ()),
    ]
    if mle:
        error = np.ceil(100 * comparison.subjects["log_likelihood_se"].max()) / 100
        simulated = (
            f", and recomputed each maximum by direct simulation with fresh draws (Monte Carlo "
            f"error at most {error:.2f} nats)"
        )
        sentences.append(
            f"For {counted(len(mle), 'model')} we maximised each subject's likelihood by a global "
            f"search{simulated * (not all(one.is_exact for one in mle))}; AIC and BIC are sums "
            "over subjects."
        )
    if "log_evidence" in standings(comparison):
        sentences.append("Bayes factors are described as in Kass and Raftery 1995.")
    if "elpd_loso" in standings(comparison):
        sentences.append("To predict new subjects, we refitted models with each subject left out.")
    if len(comparison.group_selection):
        error = comparison.group_selection["mcse"].max()
        how = f"by Monte Carlo (error at most {error:.1g})" if error else "exactly"
        sentences.append(
            "Random-effects model selection used each subject's evidence and a uniform Dirichlet "
            f"prior (Stephan et al. 2009; Rigoux et al. 2014). Its posterior was computed {how}, "
            "not by the variational approximation of SPM and the VBA toolbox, whose exceedance "
            "probabilities and omnibus risk differ from it."
        )
    versions = [one.record["versions"] for one in fitted]
    packages = dict.fromkeys(name for own in versions for name in own)
    software = (f"{p} {_either(own[p] for own in versions if p in own)}" for p in packages)
    sentences.append(
        f"The seed was {_either(one.record['seed'] for one in fitted)}, and the software "
        f"{listed(software)}."
    )
    text = " ".join(sentences)
    return text, [reference for key, reference in REFERENCES.items() if key in text]


def _models(fitted: Sequence[Fitted]) -> Iterator[str]:
    for observer in dict.fromkeys(one.observer for one in fitted):
        own = [one for one in fitted if one.observer == observer]
        verb = "is" if len(own) == 1 else "are"
        yield f"{listed(one.name for one in own)} {verb} based on {observer}."
        shared = [name for name in own[0].free if all(name in one.free for one in own)]
        further = {one.name: [x for x in one.free if x not in shared] for one in own}
        parts = [listed(shared)] if shared else []
        if len(own) <= _MOST_SPELLED_OUT:
            parts += [f"in {name} {listed(more)}" for name, more in further.items() if more]
        elif more := dict.fromkeys(x for names in further.values() for x in names):
            parts.append(f"in some models {listed(more)}")
        yield f"Each subject had values of {'; and '.join(parts)}."
    for name, words in (("lapse", "the lapse rate"), ("decision_noise", "the decision noise")):
        if fixed := [f"{one.fixed[name]:g}" for one in fitted if name in one.fixed]:
            where = "" if len(fixed) == len(fitted) else ", in the models that fix it"
            yield f"We fixed {words} at {_either(fixed)}{where}."


def _hierarchical(fitted: Sequence[Fitted]) -> Iterator[str]:
    given = {one.name: one.record["given"] for one in fitted if one.record.get("given")}
    if any(set(one.free) - set(given.get(one.name, ())) for one in fitted):
        yield (
            "In the hierarchical fits, subjects' continuous parameters were normally distributed "
            "on a log, logit or natural scale, under the priors listed with each model."
        )
    for name, parameters in given.items():
        yield f"In {name}, our own PyMC model gave {listed(parameters)}."
    yield from _likelihoods(fitted)
    stepwise = sum(one.record["diagnostics"].get("sampler") == "walnuts" for one in fitted)
    instead = (
        f" or, for {counted(stepwise, 'model')} on which that diverged, from its variant with "
        "locally adapted steps (Bou-Rabee et al. 2026)"
    )
    in_pymc = all(one.record["method_version"] > 1 for one in fitted)
    yield (
        "Each model was written in PyMC. "
        * in_pymc
        + f"We kept {_either(one.chains for one in fitted)} chains of "
        f"{_either(f'{n:,}' for n in sorted(one.draws for one in fitted))} draws from the "
        f"No-U-Turn Sampler (Hoffman and Gelman 2014) in nutpie{instead * bool(stepwise)}, and "
        f"required R-hat ≤ {limits.MAX_R_HAT}, bulk and tail ESS ≥ {limits.MIN_ESS} and no "
        f"divergences (Vehtari et al. 2021); {sum(one.trusted for one in fitted)} of "
        f"{len(fitted)} passed every check."
    )
    if any(np.isfinite(one.record["log_evidence"]) for one in fitted):
        yield "Evidence was estimated by bridge sampling (Meng and Wong 1996; Gronau et al. 2017)."
    yield (
        "Leave-one-trial-out prediction was estimated by Pareto-smoothed importance sampling "
        "(Vehtari et al. 2017)."
    )


def _likelihoods(fitted: Sequence[Fitted]) -> Iterator[str]:
    ways: dict[str, list[Fitted]] = {}
    for one in fitted:
        if one.record["method_version"] == 1:
            way = "computed on a grid and interpolated"
        elif one.is_exact and not one.record["diagnostics"]["surrogate_error"]:
            way = "computed in closed form"
        else:
            way = "sampled through a regression surrogate, fitted to simulations of each trial"
        ways.setdefault(way, []).append(one)
    for way, own in ways.items():
        whose = f" of {listed(one.name for one in own)}" * (len(ways) > 1)
        yield f"The likelihoods{whose} were {way}."
        if worst := np.max([one.record["diagnostics"]["surrogate_error"] for one in own]):
            exact = all(one.is_exact for one in own)
            yield (
                f"Against {'the closed form' if exact else 'direct simulation'} at posterior "
                f"draws, its error had an SD of at most {np.ceil(100 * worst) / 100:.2f} nats a "
                f"subject (limit {limits.MAX_SURROGATE_ERROR})."
            )


def _either(values: Iterable[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))

"""A methods paragraph, written from what the fits recorded."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from observerzoo.comparison.standings import standings
from observerzoo.comparison.tables import Comparison
from observerzoo.data.messages import counted, listed
from observerzoo.data.trials import Trials
from observerzoo.results import limits

REFERENCES = {
    "Bhardwaj 2013": "Bhardwaj M (2013). Visual decision making in the presence of stimulus and "
    "measurement correlations. PhD dissertation, University of Houston.",
    "Bou-Rabee et al. 2026": "Bou-Rabee N, Carpenter B, Kleppe TS, Liu S (2026). The within-orbit "
    "adaptive leapfrog no-U-turn sampler. Journal of Machine Learning Research 27(113).",
    "Gronau et al. 2017": "Gronau QF et al. (2017). A tutorial on bridge sampling. Journal of "
    "Mathematical Psychology 81: 80-97.",
    "Hoffman and Gelman 2014": "Hoffman MD, Gelman A (2014). The No-U-Turn Sampler. Journal of "
    "Machine Learning Research 15: 1593-1623.",
    "Kass and Raftery 1995": "Kass RE, Raftery AE (1995). Bayes factors. Journal of the American "
    "Statistical Association 90: 773-795.",
    "Meng and Wong 1996": "Meng XL, Wong WH (1996). Simulating ratios of normalizing constants "
    "via a simple identity. Statistica Sinica 6: 831-860.",
    "Rigoux et al. 2014": "Rigoux L, Stephan KE, Friston KJ, Daunizeau J (2014). Bayesian model "
    "selection for group studies, revisited. NeuroImage 84: 971-985.",
    "Stephan et al. 2009": "Stephan KE et al. (2009). Bayesian model selection for group studies. "
    "NeuroImage 46: 1004-1017.",
    "Vehtari et al. 2017": "Vehtari A, Gelman A, Gabry J (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing 27: "
    "1413-1432.",
    "Vehtari et al. 2021": "Vehtari A et al. (2021). Rank-normalization, folding, and "
    "localization: an improved R-hat. Bayesian Analysis 16: 667-718.",
}


def methods(
    trials: Trials, records: Sequence[dict[str, Any]], comparison: Comparison
) -> tuple[str, list[str]]:
    """The paragraph and its references. A hierarchical fit's record also needs its `sizes`."""
    nuts = [record for record in records if record["method"] == "nuts"]
    mle = [record for record in records if record["method"] == "mle"]
    observers = [record["observer"] for record in records]
    is_search = any(observer["rule"]["task"] == "search" for observer in observers)
    sentences = [
        f"We fitted {counted(len(comparison.ranking), 'observer model')}"
        f"{' of visual search (Bhardwaj 2013)' * is_search} to {counted(len(trials), 'trial')} "
        f"from {counted(len(trials.subjects), 'subject')} in "
        f"{counted(len(trials.conditions), 'condition')}."
    ]
    for name, words in (("lapse", "the lapse rate"), ("decision_noise", "the decision noise")):
        settings = [observer["settings"].get(name) for observer in observers]
        if fixed := [f"{value:g}" for value in settings if isinstance(value, int | float)]:
            where = "" if len(fixed) == len(settings) else ", in the models that fix it"
            sentences.append(f"We fixed {words} at {_either(fixed)}{where}.")
    if nuts:
        sentences += _hierarchical(nuts)
    if mle:
        error = comparison.subjects["log_likelihood_se"].max()
        simulated = (
            f", and recomputed each maximum by direct simulation with fresh draws (Monte Carlo "
            f"error at most {error:.2f} nats)"
        )
        sentences.append(
            f"For {counted(len(mle), 'model')} we maximised each subject's likelihood by a global "
            f"search{simulated * bool(error > 0)}; AIC and BIC are sums over subjects."
        )
    if "log_evidence" in standings(comparison):
        sentences.append("Bayes factors are described as in Kass and Raftery 1995.")
    if "elpd_loso" in standings(comparison):
        sentences.append("To predict new subjects, we refitted models with each subject left out.")
    if len(comparison.group_selection):
        sentences.append(
            "Random-effects model selection used each subject's evidence and a uniform Dirichlet "
            "prior (Stephan et al. 2009; Rigoux et al. 2014)."
        )
    packages = dict.fromkeys(name for record in records for name in record["versions"])
    software = (f"{p} {_either(r['versions'].get(p, '?') for r in records)}" for p in packages)
    sentences.append(
        f"The seed was {_either(record['seed'] for record in records)}, and the software "
        f"{listed(software)}."
    )
    text = " ".join(sentences)
    return text, [reference for key, reference in REFERENCES.items() if key in text]


def _hierarchical(records: list[dict[str, Any]]) -> list[str]:
    sizes = [record["sizes"] for record in records]
    worst = max(record["diagnostics"]["surrogate_error"] for record in records)
    passed = sum(not limits.problems(record["diagnostics"]) for record in records)
    exact = all(record["observer"]["precision"] == "none" for record in records)
    source, check = ("computed", "the closed form") if exact else ("simulated", "direct simulation")
    table = (
        f"Likelihoods were {source} on a grid and interpolated. Against {check} at posterior "
        f"draws, the interpolation's error had an SD of at most {np.ceil(100 * worst) / 100:.2f} "
        f"nats a subject (limit {limits.MAX_SURROGATE_ERROR})."
    )
    careful = sum(record["diagnostics"].get("sampler") == "walnuts" for record in records)
    instead = (
        f" or, for {counted(careful, 'model')} on which that diverged, from its variant with "
        "locally adapted steps (Bou-Rabee et al. 2026)"
    )
    return [
        "In the hierarchical fits, subjects' continuous parameters were normally distributed on a "
        "log, logit or natural scale, under the priors listed with each model.",
        table,
        f"We kept {_either(size['chain'] for size in sizes)} chains of "
        f"{_either(f'{n:,}' for n in sorted(size['draw'] for size in sizes))} draws from the "
        f"No-U-Turn Sampler (Hoffman and Gelman 2014) in nutpie{instead * bool(careful)}, and "
        "required R-hat ≤ "
        f"{limits.MAX_R_HAT}, bulk ESS ≥ {limits.MIN_ESS} and no divergences (Vehtari et al. "
        f"2021); {passed} of {len(records)} passed every check.",
        "Evidence was estimated by bridge sampling (Meng and Wong 1996; Gronau et al. 2017), and "
        "leave-one-trial-out prediction by Pareto-smoothed importance sampling (Vehtari et al. "
        "2017).",
    ]


def _either(values: Iterable[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))

"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014).

Each subject follows one model, drawn with frequencies that are Dirichlet(1, …, 1). Given how many
subjects follow each model, the frequencies are Dirichlet again, so the posterior is a finite
mixture over those counts. It is built subject by subject, with no variational approximation:
exactly while the counts are few, and past that by thinning them without bias (Fearnhead and
Clifford 2003), several times over so as to measure the error.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp, softmax

from observerzoo.arrays import Array, Integers

COLUMNS = [
    "frequency",
    "frequency_sd",
    "exceedance",
    "protected_exceedance",
    "omnibus_risk",
    "mcse",
]
_MOST_COUNTS, _REPLICATES = 4096, 4


def select(log_evidence: pd.DataFrame) -> pd.DataFrame:
    """How common each model is among people, if each person may follow a different one.

    Parameters
    ----------
    log_evidence
        In nats, with a row for each subject and a column for each model.

    Returns
    -------
    DataFrame
        A row for each model. `omnibus_risk` is the probability that all frequencies are equal, from
        even prior odds. `mcse` is the largest Monte Carlo error of a row's numbers, and 0 where
        they are exact.

    Examples
    --------
    >>> select(pd.DataFrame({"first": [50.0] * 8, "second": 0.0}))["frequency"].round(2).tolist()
    [0.9, 0.1]
    """
    values, rng = log_evidence.to_numpy(float), np.random.default_rng(0)
    likelihood = softmax(values, axis=1)
    replicates = []
    for _ in range(_REPLICATES):
        counts, weights, log_marginal, exact = _mixture(likelihood, rng)
        replicates.append(_summarise(counts, weights, log_marginal))
        if exact:
            break
        likelihood = rng.permutation(likelihood)
    error = 0 if exact else np.std(replicates, 0, ddof=1).max(0) / _REPLICATES**0.5
    table = pd.DataFrame(np.mean(replicates, 0).T, log_evidence.columns, COLUMNS[:-1])
    return table.assign(mcse=np.float64(error))


def _mixture(likelihood: Array, rng: np.random.Generator) -> tuple[Integers, Array, float, bool]:
    """Counts [component, model], their weights, the log marginal likelihood, and whether exact."""
    models = likelihood.shape[1]
    codes = rng.integers(1 << 64, size=models, dtype=np.uint64)
    counts, weights, log_marginal, exact = np.zeros((1, models), np.uint64), np.ones(1), 0.0, True
    for seen, subject in enumerate(likelihood):
        children = weights[:, None] * (counts + 1) / (seen + models) * subject
        log_marginal += np.log(children.sum())
        # Equal counts are merged by a linear hash, which is far quicker than sorting rows.
        keys = ((counts @ codes)[:, None] + codes).ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.bincount(inverse, children.ravel()) / children.sum()
        if np.count_nonzero(weights) > _MOST_COUNTS:
            weights, exact = _thin(weights, rng), False
        parent, model = np.divmod(first[weights > 0], models)
        counts, weights = (
            counts[parent] + np.eye(models, dtype=np.uint64)[model],
            weights[weights > 0],
        )
    return counts.astype(np.int64), weights / weights.sum(), log_marginal, exact


def _thin(weights: Array, rng: np.random.Generator) -> Array:
    """Keep the large weights, and raise each small one to a floor or drop it, keeping its mean."""
    ascending = np.sort(weights)
    floor = (np.cumsum(ascending)[-_MOST_COUNTS:] / np.arange(1, _MOST_COUNTS + 1)).min()
    passed = np.floor(np.cumsum(np.minimum(weights, floor) / floor) + rng.uniform())
    return np.where(np.diff(passed, prepend=0) > 0, np.maximum(weights, floor), 0)


def _summarise(counts: Integers, weights: Array, log_marginal: float) -> Array:
    subjects, models = counts[0].sum(), counts.shape[1]
    alpha, total = counts + 1, subjects + models
    frequency = weights @ alpha / total
    second_moment = weights @ (alpha * (alpha + 1)) / (total * (total + 1))
    exceedance = weights @ _exceedance(counts)
    # Each subject's likelihoods sum to 1, so equal frequencies give each subject 1 / models.
    log_null = -subjects * np.log(models)
    risk = np.exp(log_null - logsumexp([log_null, log_marginal]))
    protected = exceedance * (1 - risk) + risk / models
    spread = np.sqrt((second_moment - frequency**2).clip(0))
    return np.array([frequency, spread, exceedance, protected, np.full(models, risk)])


def _exceedance(counts: Integers) -> Array:
    """P(model k's gamma variate is the largest) = ∫ pdf_k · Π_{j≠k} cdf_j, on a grid even in √x."""
    root = np.arange(0.02, np.sqrt(counts.max() + 1) + 6, 0.02)
    gamma = stats.gamma(np.arange(counts.max() + 1)[:, None] + 1)
    cdf = gamma.cdf(root**2).clip(1e-200)
    log_cdf = np.log(cdf)
    all_below = np.exp(sum(log_cdf[column] for column in counts.T))
    mass = np.take_along_axis(all_below @ (gamma.pdf(root**2) * root / cdf).T, counts, 1)
    return mass / mass.sum(1, keepdims=True)

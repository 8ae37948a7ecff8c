"""Observers written straight from Gaussian densities, sharing nothing with the package."""

import numpy as np
from scipy.special import logit, logsumexp, ndtr


def log_density(x, covariance):
    root = np.linalg.cholesky(covariance)
    white = np.linalg.solve(root, x[..., None])[..., 0]
    return -(white**2).sum(-1) / 2 - np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(-1)


def log_ratio(x, precision, sigma_s, rho):
    """log p(x | one target) - log p(x | none), for arrays shaped [..., item]."""
    n = x.shape[-1]
    distractors = sigma_s**2 * (rho + (1 - rho) * np.eye(n))
    noise = np.eye(n) / precision[..., None]
    present = [log_density(x, distractors * np.outer(m, m) + noise) for m in 1 - np.eye(n)]
    return logsumexp(present, axis=0) - np.log(n) - log_density(x, distractors + noise)


def p_present(stimulus, values, sigma_s, draws, rng):
    shape, mean, scale = (draws, len(stimulus)), values["mean_precision"], values["precision_scale"]
    precision = rng.gamma(mean / scale, scale, shape).clip(1e-9) if scale else np.full(shape, mean)
    x = stimulus + rng.standard_normal(shape) / np.sqrt(precision)
    d = log_ratio(x, precision, sigma_s, values["assumed_correlation"])
    p = ndtr((d + logit(values["prior_present"])) / values["decision_noise"]).mean()
    return values["lapse"] / 2 + (1 - values["lapse"]) * p

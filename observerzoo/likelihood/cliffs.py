"""Find a surface across which functions change too fast for a regression to follow.

A decision variable's density has edges and peaks. Where the criterion meets one, every trial's
probability jumps at once, and that happens along a surface in the space of parameters. A soft step
across it is fitted to the regression's residuals, as in projection pursuit.
"""

import numpy as np
from scipy.optimize import minimize

from observerzoo.arrays import Array
from observerzoo.likelihood.regression import Regression, whitening

_PLANES, _POLISHED = 128, 3
_FIRST_STEEPNESS = 10
"""Of a step, for each SD of the points."""


def across(cliff: Array, features: Array) -> Array:
    """From −1 on one side to 1 on the other. A cliff is slopes [feature] and then an intercept."""
    distance = features @ cliff[:-1] + cliff[-1]
    return distance / np.sqrt(1 + distance**2)


def find_cliff(
    features: Array, regression: Regression, harm: Array, rng: np.random.Generator
) -> Array:
    """The step that explains most of the residuals. It is sought where they do `harm` [point]."""
    errors, span = regression.ridge.errors, regression.ridge.span().astype(np.float32)
    residuals = errors.whiten @ (regression.targets - regression.fitted)
    centre = errors.share @ features
    white = whitening(features - centre, errors.share)
    points = np.column_stack([(features - centre) @ white.T, np.ones(len(features))])

    def explained(steps: Array) -> tuple[Array, Array]:
        """For steps [point, plane]: the log of the sum of squares, and its gradient."""
        steps = errors.whiten @ steps
        new = steps - span @ (span.T @ steps.astype(np.float32)) + 1e-5 * steps
        along = residuals.T @ steps
        gain, size = (along**2).sum(0) + 1e-300, np.abs((steps * new).sum(0)) + 1e-300
        return np.log(gain / size), 2 * errors.whiten.T @ (residuals @ along / gain - new / size)

    def loss(plane: Array) -> tuple[float, Array]:
        distance = points @ plane
        inverse = 1 / np.sqrt(1 + distance**2)
        value, gradient = explained((distance * inverse)[:, None])
        return -value[0], -(gradient[:, 0] * inverse**3) @ points

    planes = _planes(points[:, :-1], errors.share, harm, rng)
    best = np.argsort(-explained(across(planes.T, points[:, :-1]))[0])[:_POLISHED]
    polished = [
        minimize(loss, plane, jac=True, method="L-BFGS-B", options={"maxfun": 50})
        for plane in planes[best]
    ]
    plane = min(polished, key=lambda result: result.fun).x
    slopes = plane[:-1] @ white
    return np.r_[slopes, plane[-1] - slopes @ centre]


def _planes(points: Array, share: Array, harm: Array, rng: np.random.Generator) -> Array:
    """As [plane, slopes and intercept], each near a few points that are drawn by their harm."""
    size = points.shape[1]
    root = np.linalg.cholesky(points.T * share @ points + 1e-3 * np.eye(size))
    chosen = points[rng.choice(len(points), (_PLANES, 2 * size), p=harm / harm.sum())]
    middle, white = chosen.mean(1), np.linalg.inv(root)
    spread = (chosen - middle[:, None]) @ white.T
    flattest = np.linalg.eigh(spread.swapaxes(1, 2) @ spread + 0.02 * white @ white.T)[1][..., 0]
    normals = _FIRST_STEEPNESS * flattest @ white
    return np.column_stack([normals, -(normals * middle).sum(1)])

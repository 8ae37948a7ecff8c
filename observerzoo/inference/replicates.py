"""The simulated responses that a result holds, for its predictive checks."""

from collections.abc import Hashable
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.compiler.sobol import generator
from observerzoo.data.trials import Trials
from observerzoo.likelihood.prediction import respond_at
from observerzoo.models.layout import Layout
from observerzoo.models.outcomes import is_density
from observerzoo.models.parameter_table import Values
from observerzoo.parallel.workers import Workers


def replicates(
    layout: Layout, trials: Trials, values: Values, stream: Hashable, workers: Workers, label: str
) -> NDArray[Any]:
    """A response at each point as [point, trial], in the smallest type that holds them."""
    (coded,) = workers.map(
        label, respond_at, [layout], [trials], [values], repeat(generator(stream))
    )
    has_density = any(is_density(needs.responses) for needs, _ in trials.parts.values())
    return coded.astype(np.float32 if has_density else np.int16)

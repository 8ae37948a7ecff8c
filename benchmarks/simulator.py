"""One log-likelihood at equal Monte Carlo error, in CPU seconds."""

import numpy as np
import usual

import observerzoo as oz
from observerzoo.likelihood.cells import split
from observerzoo.models.layout import Layout

DRAWS = 1024


def run():
    trials = usual.subject()
    cells = split(Layout.of(oz.observer("VP9").variant(lapse=0.001), trials), trials)["1"]
    link_values = usual.TYPICAL.copy()
    link_values[5:7] = np.log(link_values[5:7] / (1 - link_values[5:7]))

    def responses(draws, seed):
        inputs = [(cell.weights @ link_values)[None, :-1] for cell in cells]
        parts = [cell.simulate(x, draws, seed) for cell, x in zip(cells, inputs, strict=True)]
        return 0.0005 + 0.999 * np.hstack(parts)

    p = responses(32768, -1)
    # Plain Monte Carlo is binomial, so its variance is known; ours has to be measured.
    plain = ((1 - p) / p).sum() / usual.DRAWS
    totals = []
    seconds = usual.cpu_seconds(
        lambda: totals.extend(np.log(responses(DRAWS, seed)).sum() for seed in range(300))
    )
    seconds, variance = seconds / len(totals), np.var(totals, ddof=1)
    note = (
        f"{1e9 * seconds / DRAWS / len(trials):.1f} ns a decision; "
        f"variance {variance:.2f} at {DRAWS} draws against {plain:.2f} at {usual.DRAWS}"
    )
    compiled = usual.jax_likelihood()
    peers = {
        "NumPy": usual.usual_fit_seconds() / usual.EVALUATIONS,
        "jax.jit": min(usual.cpu_seconds(compiled, usual.TYPICAL) for _ in range(4)),
    }
    ours = seconds * variance / plain
    return [usual.row("one log-likelihood", ours, *peer, note) for peer in peers.items()]

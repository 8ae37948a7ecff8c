"""The ideal-observer figures of Bhardwaj (2013), chapters 1, 6 and 7, and what they show.

Every statement is tested on the numbers computed here.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from observerzoo.models.observer import Observer
from observerzoo.models.rules.search import threshold
from observerzoo.reports.dissertation import ideal_figures as drawn
from observerzoo.reports.dissertation.ideal_figures import CORRECT
from observerzoo.reports.plots.photons import photon_figure
from observerzoo.reports.style import save
from observerzoo.studies.performance import performance

type Section = tuple[Figure, list[str]]

_RHO = np.linspace(0, 1, 11).round(1)
_RHO_X = [*_RHO[:-1], 0.95, 0.99, 1.0]
_WEAK, _STRONG = 4.0, 15.0


def write_ideal_observer_figures(folder: str | Path) -> str:
    """Write the figures as PNG files, and return Markdown that shows them with the findings."""
    sections = {
        "1.5": ("The optimal and threshold rules", _thresholds),
        "6.2": ("Stimuli and measurements", _distributions),
        "6.3": ("One target, weak noise", _weak_noise),
        "6.4": ("Identical distractors", _identical),
        "6.5": ("One target, strong noise", _strong_noise),
        "7.1": ("Three targets", _three_targets),
        "7.2": ("Two tasks on like displays", _two_tasks),
        "": ("Photon counting", _photons),
    }
    parts = [
        "Unless stated, there are four items, σ_s = 15° and σ_x = 4°. The Monte Carlo error of a "
        "proportion correct is under 0.001. Boundaries are for two items."
    ]
    for number, (title, make) in sections.items():
        figure, findings = make()
        name = f"figure-{number.replace('.', '-')}.png" if number else "photon-counting.png"
        save(figure, Path(folder) / name)
        heading = f"Figure {number}: {title.lower()}" if number else title
        parts += [f"### {heading}", f"![{title}]({name})", "\n".join(f"- {x}" for x in findings)]
    return "\n\n".join(parts) + "\n"


def _ideal(
    model: str | Observer = "correlated_EP", draws: int = 1 << 16, **settings: Any
) -> pd.DataFrame:
    settings.setdefault("sigma_x", _WEAK)
    return performance(model, draws=draws, **settings).table


def _surface(**settings: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table, and proportion correct as [ρ_x, ρ_s]."""
    table = _ideal(rho=_RHO, noise_correlation=_RHO_X, **settings)
    return table, table.pivot(index="noise_correlation", columns="rho", values=CORRECT)


def _verdict(claim: str, holds: bool | np.bool_, evidence: str) -> str:
    return f"{claim}: {'holds' if holds else '**does not hold**'}. {evidence}"


def _along(line: pd.Series, places: Iterable[float], name: str = "ρ_x") -> str:
    places = list(places)
    values = ", ".join(f"{line[place]:.3f}" for place in places)
    return f"{values} at {name} = {', '.join(f'{place:g}' for place in places)}"


def _thresholds() -> Section:
    spreads = [0.5, 1, 2, 3, 4, 6, 8, 11, 15, 20, 25, 30, 40]
    shared: dict[str, Any] = {"set_size": 2, "rho": 0, "sigma_s": spreads}
    best = _ideal(**shared, noise_correlation=0)
    rules = _ideal(Observer("threshold", threshold, "equal"), **shared, threshold=[2, 4, 6])
    optimal = best.set_index("sigma_s")[CORRECT]
    loss = rules.pivot(index="sigma_s", columns="threshold", values=CORRECT).rsub(optimal, axis=0)
    return drawn.threshold_figure(best, rules), [
        _verdict(
            "The optimal rule is the best at every σ_s",
            loss.min(axis=None) > -0.003,
            f"With two items and ρ_s = 0 it gets {_along(optimal, [4, 15, 40], 'σ_s')}.",
        ),
        _verdict(
            "From σ_s = 15° up, the threshold 3σ_x/2 does about as well",
            loss[6].loc[15:].max() < 0.015,
            f"It loses at most {loss[6].loc[15:].max():.3f}.",
        ),
        _verdict(
            "That threshold is the closest to the optimal rule throughout",
            (loss[6] < loss.min(axis=1) + 0.003).all(),
            f"At σ_s = 4° the thresholds σ_x/2, σ_x and 3σ_x/2 lose {loss[2][4]:.3f}, "
            f"{loss[4][4]:.3f} and {loss[6][4]:.3f}.",
        ),
    ]


def _distributions() -> Section:
    line = _ideal(set_size=2, rho=0.99, noise_correlation=[0, 0.95])
    correct = line.set_index("noise_correlation")[CORRECT]
    claim = "At ρ_s = 0.99, correlated noise makes the two distributions overlap less"
    evidence = f"Proportion correct is {_along(correct, [0, 0.95])}."
    return drawn.distributions_figure(), [_verdict(claim, correct[0.95] > correct[0], evidence)]


def _weak_noise() -> Section:
    table, correct = _surface()
    effect = correct.max() - correct.min()
    small = effect.index[(effect < 0.02).cummin()]
    return drawn.surface_figure(table, (0.5, 1), 0.5, sigma_x=_WEAK), [
        _verdict(
            "Noise correlations matter little at ρ_s = 0.5",
            effect[0.5] < 0.02,
            f"Proportion correct is {_along(correct[0.5], [0, 0.5, 0.9])}.",
        ),
        _verdict(
            "Performance is nearly independent of both correlations wherever ρ_s < 1",
            np.ptp(correct.loc[:, :0.9].to_numpy()) < 0.02,
            f"ρ_x changes it by under 0.02 up to ρ_s = {small.max():g}. At ρ_s = 0.9 it is "
            f"{_along(correct[0.9], [0, 0.9, 1])}; without noise correlations it is "
            f"{_along(correct.loc[0], [0, 0.5, 0.9], 'ρ_s')}.",
        ),
        _verdict(
            "At ρ_s = 1 any noise correlation helps, up to perfection",
            correct[1].is_monotonic_increasing and correct[1][1] > 0.999,
            f"Proportion correct is {_along(correct[1], [0, 0.5, 0.9, 1])}.",
        ),
    ]


def _identical() -> Section:
    levels = [0, 0.5, 0.95]
    correct = _ideal(set_size=2, rho=1, noise_correlation=levels)
    line = correct.set_index("noise_correlation")[CORRECT]
    evidence = f"With two items, proportion correct is {_along(line, levels)}."
    return drawn.boundaries_figure(levels, rho=1, sigma_x=_WEAK), [
        _verdict("Noise correlations separate the distributions", line[0.95] > line[0], evidence),
        "The dissertation's caption says four items, but a boundary in the plane is that of two.",
    ]


def _strong_noise() -> Section:
    table, correct = _surface(sigma_x=_STRONG)
    gain, lowest = correct[0][1] - correct[0][0], correct[0.5].idxmin()
    return drawn.surface_figure(table, (0, 0.5), 0.5, sigma_x=_STRONG), [
        _verdict(
            "With σ_x = 15° and ρ_s = 0, noise correlations add about 5 to 6%",
            0.04 < gain < 0.07,
            f"Proportion correct is {_along(correct[0], [0, 0.5, 1])}, a gain of {gain:.3f}.",
        ),
        _verdict(
            "At ρ_s = 0.5 they do harm",
            correct[0.5][1] < correct[0.5][0],
            f"It is {_along(correct[0.5], sorted({0, 0.5, lowest, 1}))}. The lowest value is at "
            f"ρ_x = {lowest:g}, and the whole effect is {np.ptp(correct[0.5]):.3f}.",
        ),
    ]


def _three_targets() -> Section:
    table, correct = _surface(n_targets=3)
    lowest = correct[1].idxmin()
    return drawn.surface_figure(table, (0, 0.5), 0.5, sigma_x=_WEAK, n_targets=2), [
        _verdict(
            "With three targets, strong noise correlations help at every ρ_s",
            (correct.loc[0.9] > correct.loc[0]).all(),
            f"At ρ_s = 0 proportion correct is {_along(correct[0], [0, 0.5, 0.9, 1])}, and at "
            f"ρ_s = 0.5 it is {_along(correct[0.5], [0, 0.5, 0.9, 1])}.",
        ),
        _verdict(
            "At ρ_s = 1, performance rises steadily with ρ_x",
            correct[1].diff().min() > -0.002,
            f"It is {_along(correct[1], sorted({0, lowest, 0.9, 1}))}.",
        ),
        "The boundaries are for two targets among two items.",
    ]


def _two_tasks() -> Section:
    shared: dict[str, Any] = {"rho": 0.5, "noise_correlation": _RHO_X, "draws": 1 << 17}
    tables = _ideal("mean_EP", **shared), _ideal(n_targets=2, **shared)
    mean, targets = (table.set_index("noise_correlation")[CORRECT] for table in tables)
    return drawn.tasks_figure(*tables), [
        _verdict(
            "At ρ_s = 0.5, noise correlations hurt the judging of a mean",
            mean[1] < mean[0.5] < mean[0],
            f"Proportion correct is {_along(mean, [0, 0.5, 1])}.",
        ),
        _verdict(
            "They help to detect two targets, up to perfection",
            targets[0] < targets[0.9] < 0.999 < targets[1],
            f"It is {_along(targets, [0, 0.5, 0.9, 0.99, 1])}.",
        ),
    ]


def _photons() -> Section:
    lights: dict[str, Any] = {"low_mean": 4, "high_mean": [7, 9], "quantum_efficiency": 1}
    best, matching, forced = (
        performance(name, **lights).table
        for name in ("photon_map", "photon_matching", "photon_2afc")
    )
    return photon_figure(4, 7), [
        f"For mean counts of 4 and {row.high_mean:g}, the ideal criterion is "
        f"{row.map_criterion:.4f}: hits {row.hits:.5f}, false alarms {row.false_alarms:.5f}, d′ "
        f"{row.d_prime:.3f}, and {row.proportion_correct:.5f} correct. Probability matching gets "
        f"{matching[CORRECT][i]:.5f}, and the ideal observer of two alternatives "
        f"{forced[CORRECT][i]:.5f}. These are exact."
        for i, row in enumerate(best.itertuples())
    ]

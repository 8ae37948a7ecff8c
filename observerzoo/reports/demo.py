"""A small simulated study, from trials to results."""

from pathlib import Path

import numpy as np
import pandas as pd

from observerzoo.comparison.answer import answer
from observerzoo.comparison.tables import compare
from observerzoo.data import make_design
from observerzoo.files import write_csv
from observerzoo.inference.fitting import fit_all
from observerzoo.models.layout import Layout
from observerzoo.models.parameter_table import to_table, typical_values
from observerzoo.models.zoo import observer, observers
from observerzoo.reports.page import report
from observerzoo.studies.simulation import simulate

TRUE_MODEL = "VP4"
RIVAL = "VP1"


def run_demo(out: Path, overwrite: bool = False) -> str:
    """Write the study, its fits and their page into `out`, and return what to tell the user."""
    design = make_design(subjects=3, trials=150)
    layout = Layout.of(observer(TRUE_MODEL, as_published=True), design)
    spread = (
        np.array([free_value.parameter.subject_sd for free_value in layout.free_values], float) / 2
    )
    noise = np.random.default_rng(0).standard_normal((len(design.subjects), len(spread)))
    truth = to_table(layout, design, list(typical_values(layout) + spread * noise))
    trials = simulate(TRUE_MODEL, truth, design)
    write_csv(trials.table, out / "trials.csv", overwrite)
    write_csv(truth, out / "true_parameters.csv", overwrite)
    models = observers([TRUE_MODEL, RIVAL], as_published=True)
    fit = fit_all(trials, models, out=out, overwrite=overwrite)[TRUE_MODEL]
    fit_all(trials, models, method="mle", out=out, overwrite=overwrite)
    page = report(out, title=f"A study simulated from {TRUE_MODEL}")
    table = _beside(truth, fit.summary(by_subject=True), layout)
    inside = table["truth"].between(table["2.5%"], table["97.5%"]).sum()
    return "\n".join(
        [
            *fit.headline(),
            "",
            table.to_string(index=False, float_format="{:.3f}".format),
            "",
            f"{inside} of the {len(table)} true values lie in their 95% intervals.",
            "",
            answer(compare(out))[0],
            f"Open {page} in a browser to see the comparison, the curves and the diagnostics.",
        ]
    )


def _beside(truth: pd.DataFrame, summary: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A row for each subject's free value, with its truth and its estimate."""
    rows = []
    true = truth.set_index(["subject", "condition"])
    estimates = summary.set_index(["parameter", "subject", "condition"])
    for free_value in layout.free_values:
        name, condition = free_value.parameter.name, free_value.conditions[0]
        for subject in truth["subject"].unique():
            estimate = estimates.loc[name, subject, condition if layout.varies(name) else ""]
            known = {"subject": subject, "truth": true.loc[(subject, condition), name]}
            rows.append(
                {
                    "parameter": layout.label(free_value),
                    **known,
                    **estimate.drop(["sd", "on_bound"]),
                }
            )
    return pd.DataFrame(rows).rename(columns={"mean": "estimate"})

"""A page for each study, from whichever of its fits are finished, and an index of the pages."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from observerzoo.comparison.tables import compare
from observerzoo.files import write_csv
from observerzoo.models.zoo import observer
from observerzoo.reports import figures, style
from observerzoo.reports.field.studies import STUDIES, Study, at_stored
from observerzoo.reports.markup import write_page
from observerzoo.results.fits import Fit, MaximumLikelihood
from observerzoo.results.folder import load_folder

TIMES = "times.csv"
AGREEMENT = 1.0
"""How many nats a maximum may lie below the likelihood at the stored parameters."""

_RANKED = "model converged log_evidence log_evidence_se log_bayes_factor elpd_loo elpd_loo_diff"
_RANKED += " elpd_loo_diff_se_subject"


@dataclass(frozen=True)
class Part:
    """What a page says of the rows that were fitted together. A table is empty if it has no fits.

    maxima: a row for each model and subject.
    ranking: a row for each hierarchical fit.
    """

    name: str
    size: str
    warnings: list[str]
    maxima: pd.DataFrame
    ranking: pd.DataFrame
    times: pd.DataFrame
    problems: dict[str, list[str]]
    missing: dict[str, list[str]]
    shown: str

    @property
    def totals(self) -> pd.DataFrame:
        """By model, sums over the subjects who have a stored fit."""
        groups = self.maxima.dropna(subset="stored").groupby("model", sort=False)
        table = groups[["log_likelihood", "stored", "at_stored"]].sum(min_count=1)
        table.columns = pd.Index(["ours", "stored", "ours at the stored parameters"])
        table["subjects who agree"] = [
            f"{own['agrees'].sum():.0f} of {count}" if (count := own["agrees"].count()) else ""
            for _, own in groups
        ]
        return table.sort_values("ours", ascending=False).reset_index()

    @property
    def short(self) -> list[str]:
        rows = self.maxima[~self.maxima["agrees"].fillna(True)]
        gaps = rows["at_stored"] - rows["log_likelihood"]
        return [
            f"subject {subject} under {model} by {gap:.1f}"
            for subject, model, gap in zip(rows["subject"], rows["model"], gaps, strict=True)
        ]

    @property
    def stored_order(self) -> list[str]:
        return list(self.totals.sort_values("stored", ascending=False)["model"])

    @property
    def hierarchies(self) -> pd.DataFrame:
        names = ["model", "trusted", "log evidence", "± SE", "less the best", "LOO"]
        names += ["LOO less the best", "± SE over subjects"]
        return self.ranking[_RANKED.split()].set_axis(names, axis=1)


def write_study(study: Study, data: Path, fits: Path, folder: Path) -> Path:
    """`fits` has a folder for each part that was run."""
    parts = [
        part for name in study.parts if (part := _write_part(study, data, fits / name, folder))
    ]
    for name in ("maxima", "ranking", "times"):
        tables = {part.name: getattr(part, name) for part in parts}
        table = pd.concat(tables, names=["part"]).reset_index(level=0)
        write_csv(table.round(3), folder / f"{name}.csv")
    absent = [name for name in study.parts if name not in [part.name for part in parts]]
    return write_page(folder / "README.md", "field.md", study=study, parts=parts, absent=absent)


def _write_part(study: Study, data: Path, fits: Path, folder: Path) -> Part | None:
    maxima, hierarchical = load_folder(fits, "mle"), load_folder(fits, "nuts")
    if not (maxima or hierarchical):
        return None
    ranking = compare(hierarchical, maxima, progress=False).ranking
    best = ranking["model"].iloc[0]
    shown: Fit | MaximumLikelihood = hierarchical.get(best) or maxima[best]
    figure: Figure = figures.curves(shown)
    style.save(figure, folder / f"{fits.name}.png")
    trials, names = study.trials(data, fits.name, observer(best)), study.family.OBSERVERS
    found: dict[str, Container[str]] = {"maxima": maxima, "hierarchical fit": hierarchical}
    return Part(
        fits.name,
        f"{len(trials.subjects)} subjects, {len(trials):,} trials",
        [note for note in trials.notes if note.startswith("Warning")],
        _beside_stored(study, data, fits.name, maxima),
        ranking.loc[ranking["model"].isin(hierarchical), _RANKED.split()],
        pd.read_csv(fits / TIMES) if (fits / TIMES).exists() else pd.DataFrame(),
        {name: one.problems for name, one in hierarchical.items() if one.problems},
        {kind: [x.name for x in names if x.name not in done] for kind, done in found.items()},
        best,
    )


def _beside_stored(
    study: Study, data: Path, part: str, maxima: dict[str, MaximumLikelihood]
) -> pd.DataFrame:
    if not maxima:
        return pd.DataFrame()
    stored, parameters = study.stored(data, part)
    tables = [
        one.table.join(
            at_stored(one.trials, observer(name), parameters).rename("at_stored"), "subject"
        )
        for name, one in maxima.items()
    ]
    table = pd.concat(tables).merge(stored, "left", ["model", "subject"])
    agrees = (table["log_likelihood"] >= table["at_stored"] - AGREEMENT).astype("boolean")
    return table.assign(agrees=agrees.mask(table["at_stored"].isna())).drop(columns=["aic", "bic"])


def write_index(folder: Path) -> Path:
    """From the tables of the studies that have a page."""
    rows = []
    for name, study in STUDIES.items():
        row = {"study": study.family.TITLE, "maxima that agree": "not run"}
        if (folder / name / "README.md").exists():
            maxima, ranking, times = (
                pd.read_csv(folder / name / f"{table}.csv")
                for table in ("maxima", "ranking", "times")
            )
            agrees = maxima.reindex(columns=["agrees"])["agrees"].dropna()
            best = ranking.drop_duplicates("part")["model"].unique()
            row = {
                "study": f"[{study.family.TITLE}]({name}/README.md)",
                "maxima that agree": f"{agrees.sum():.0f} of {len(agrees)}",
                "hierarchical fits trusted": f"{ranking['converged'].sum()} of {len(ranking)}",
                "highest evidence": ", ".join(best),
                "CPU minutes": f"{times.reindex(columns=['cpu_seconds']).sum().item() / 60:.1f}",
            }
        rows.append(row)
    return write_page(folder / "README.md", "field_index.md", table=pd.DataFrame(rows))

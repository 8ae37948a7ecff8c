"""The six studies: their files, the parts that are fitted, and what their authors found."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from observerzoo.data import read_trials
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.likelihood.prediction import DRAWS, log_likelihood
from observerzoo.models.field import causal, change, circular_search, confidence, estimation, unity
from observerzoo.models.observer import Observer
from observerzoo.reports.field import stored

type Where = Mapping[str, str | int]


@dataclass(frozen=True)
class Study:
    """One paper's trials, and the fits that are stored with them.

    parts: by name, the rows that are fitted together. Those with `task` = "joint" are all tasks.
    fits: how the name of the file of stored fits ends.
    source: who made the stored fits, and how.
    remarks: what a reader of its page should know.
    """

    file: str
    family: ModuleType
    parts: Mapping[str, Where]
    fits: str
    translate: Callable[[pd.Series], stored.Stored]
    source: str
    repository: str
    angles: str | None = None
    remarks: str = ""

    @property
    def name(self) -> str:
        return self.family.__name__.rpartition(".")[2]

    @property
    def options(self) -> str:
        """Those of a command that reads its first part."""
        chosen = [
            f" --where {column}={x}" for column, x in self.where(next(iter(self.parts))).items()
        ]
        return "".join(chosen) + f" --angles {self.angles}" * bool(self.angles)

    def path(self, data: Path, suffix: str = "") -> Path:
        if not (path := data / f"{self.file}{suffix}.csv").is_file():
            raise InputError(f"There is no {path}. docs/gallery.md lists the files of each study.")
        return path

    def where(self, part: str) -> Where:
        return {column: x for column, x in self.parts[part].items() if x != "joint"}

    def trials(self, data: Path, part: str, model: Observer) -> Trials:
        return read_trials(
            self.path(data), needs=model.needs, where=self.where(part), angles=self.angles
        )

    def stored(self, data: Path, part: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The stored maxima by model and subject, and a parameters table of those that have one."""
        rows = pd.read_csv(self.path(data, self.fits), dtype={"subject": str})
        for column in self.parts[part].keys() & set(rows):
            rows = rows[rows[column] == self.parts[part][column]]
        maxima, tables = [], []
        for _, row in rows.iterrows():
            model, values = self.translate(row)
            key = {"model": model, "subject": row["subject"]}
            maxima += [key | {"stored": row["log_likelihood"]}] * bool(model)
            if values:
                levels = max(len(x) if isinstance(x, list) else 1 for x in values.values())
                tables.append(pd.DataFrame(key | values, index=range(levels)))
        return pd.DataFrame(maxima), pd.concat(tables, ignore_index=True)


def at_stored(
    trials: Trials, model: Observer, parameters: pd.DataFrame, draws: int = DRAWS
) -> pd.Series:
    """By subject, our log-likelihood at the stored parameters, for those who have them."""
    own = parameters[parameters["model"] == model.name]
    subjects = [subject for subject in trials.subjects if subject in set(own["subject"])]
    if not subjects:
        return pd.Series(np.nan, pd.Index([], name="subject"))
    trials = read_trials(trials, needs=model.needs, where={"subject": subjects})
    logs = log_likelihood(trials, model, own, draws=draws)
    return pd.Series(logs).groupby(trials.table["subject"].to_numpy()).sum().rename_axis("subject")


_PERCEPTION: Where = {"experiment": 1, "condition": "perception"}
STUDIES = {
    study.name: study
    for study in (
        Study(
            "mihali2020_search",
            circular_search,
            {
                "both-tasks": {**_PERCEPTION, "task": "joint"},
                "detection": {**_PERCEPTION, "task": "detection"},
                "localisation": {**_PERCEPTION, "task": "localisation"},
            },
            "_fits",
            stored.search,
            "the authors' own, of a simulated likelihood without a lapse",
            "lianaan/Vis_Search",
        ),
        Study(
            "keshvari2013_change",
            change,
            {feature: {"feature": feature} for feature in ("orientation", "colour")},
            "_fits",
            stored.change,
            "the authors' own, from grids with a whole capacity and no lapse. "
            "The parameters of change_VP were not kept",
            "WeiJiMaLab/change_detection",
            angles="0-180",
        ),
        Study(
            "vandenberg2014_estimation",
            estimation,
            {f"experiment-{number}": {"experiment": number} for number in (2, 3)},
            "_reference",
            stored.estimation,
            "not the authors': they come from a separate NumPy implementation by quadrature, "
            "with the lapse at 0.001 except in estimation_EP",
            "WeiJiMaLab/delayed_estimation_benchmark",
        ),
        Study(
            "adler2018_confidence",
            confidence,
            {"task-B": {"task": "B"}},
            "_reference",
            stored.confidence,
            "not the authors': they come from a separate NumPy implementation, from a few starts",
            "wtadler/confidence",
        ),
        Study(
            "liu2026_audiovisual",
            causal,
            {"all-tasks": {}},
            "_fits",
            stored.causal,
            "the authors' own, whose priors over locations are cut off at ±45°",
            "LSZ2001/Audiovisual-causal-inference",
        ),
        Study(
            "acerbi2018_heading",
            unity,
            {"unity": {"task": "unity"}},
            "_reference",
            stored.unity,
            "published for three subjects, in lacerbi/infbench",
            "lacerbi/visvest-causinf",
        ),
    )
}

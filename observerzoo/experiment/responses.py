"""One subject's answers on disk: a trials table that is whole after every trial."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from observerzoo.errors import InputError
from observerzoo.experiment.export import RESPONSES
from observerzoo.experiment.schedule_files import ANSWER, MEASURES, Schedule, read_rows
from observerzoo.files import protected, replacing

type Answer = dict[str, float | str]


def is_answer(answer: object) -> bool:
    """Whether this has the columns of an answer, no others, and only what each may hold."""
    return (
        isinstance(answer, dict)
        and set(answer) == set(ANSWER)
        and all(type(answer[name]) in (int, float) for name in ANSWER[:-1])
        and {answer["response"], answer["interrupted"]} <= {0, 1}
        and all(0 <= answer[name] < 2**53 for name in MEASURES)
        and isinstance(answer["answer_uuid"], str)
        and re.fullmatch("[0-9a-f-]{36}", answer["answer_uuid"]) is not None
    )


class Responses:
    """The answers to the first trials of a schedule, in order."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.path: Path = schedule.path.parent / RESPONSES / schedule.path.name
        self._text = ""
        self.read()

    def read(self) -> None:
        """Take up what the file holds now, so that moving it away starts the subject again."""
        if self._text and self.path.exists() and self.path.read_bytes() == self._text.encode():
            return
        planned = self.schedule.table
        saved = read_rows(self.path) if self.path.exists() else self._rows(0, [])
        rows = saved.reindex(columns=ANSWER).to_numpy(object).tolist()
        answers = [dict(zip(ANSWER, row, strict=True)) for row in rows]
        ours = list(saved) == [*planned, *ANSWER] and all(map(is_answer, answers))
        if not (ours and _begins(planned, saved)):
            raise InputError(
                f"{self.path} does not follow the schedule {self.schedule.path}: one of them has "
                "been changed. Restore it, or move the responses away to start this subject again."
            )
        self.answers: list[Answer] = answers
        self._text = _csv(saved)

    def add(self, answer: Answer) -> None:
        """Save the answer to the next trial. When this returns, it is on disk."""
        text = self._text + _csv(self._rows(len(self.answers), [answer]), header=False)
        # Replaced, not appended to, so that neither a crash nor a `fit` meanwhile sees half a row.
        with replacing(self.path) as scratch:
            scratch.write_bytes(text.encode())
        self._text = text
        self.answers.append(answer)

    def _rows(self, start: int, answers: list[Answer]) -> pd.DataFrame:
        trials = self.schedule.table.iloc[start : start + len(answers)]
        return trials.join(pd.DataFrame(answers, trials.index, ANSWER))

    def score(self, rho: float, sigma_s: float, block: int) -> float | None:
        """The share correct in a block, if the subject has finished the session that holds it."""
        table = self.schedule.table
        session = np.flatnonzero((table["rho"] == rho) & (table["sigma_s"] == sigma_s))
        trials = session[table["block_number"].to_numpy()[session] == block]
        if not len(trials) or session[-1] >= len(self.answers):
            return None
        responses = [self.answers[trial]["response"] for trial in trials]
        return float(np.mean(table["target_present"].to_numpy()[trials] == responses))


def _csv(rows: pd.DataFrame, header: bool = True) -> str:
    return protected(rows).to_csv(index=False, header=header, lineterminator="\n")


def _begins(planned: pd.DataFrame, saved: pd.DataFrame) -> bool:
    """Whether the saved rows are the first of those planned, up to a spreadsheet's rounding."""
    if len(saved) > len(planned):
        return False
    first = planned.head(len(saved))
    numbers, text = first.select_dtypes("number"), first.select_dtypes(exclude="number")
    return np.allclose(numbers, saved[numbers.columns], equal_nan=True) and np.array_equal(
        text, saved[text.columns]
    )

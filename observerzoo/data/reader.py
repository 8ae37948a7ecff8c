"""Reading a trials table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from observerzoo.data.cells import as_binary, as_found, as_labels
from observerzoo.data.messages import listing, option
from observerzoo.data.needs import AnyNeeds, by_task
from observerzoo.data.reading.angles import SCALES
from observerzoo.data.reading.columns import named
from observerzoo.data.reading.named_tasks import read_named_task
from observerzoo.data.reading.options import Options
from observerzoo.data.reading.own_tasks import read_own_task
from observerzoo.data.reading.rows import Rows, selected, selection_note
from observerzoo.data.reading.slips import warn_of_odd_labels
from observerzoo.data.responses import Circle
from observerzoo.data.sources import Source
from observerzoo.data.trials import KNOWN, Trials
from observerzoo.errors import InputError


def read_trials(
    source: Source | Trials,
    *,
    needs: AnyNeeds | Sequence[AnyNeeds | None] | None = None,
    task: str | None = None,
    sigma_s: float | None = None,
    rho: float | None = None,
    columns: Mapping[str, str | int | Sequence[str | int]] | None = None,
    where: Mapping[str, object] | None = None,
    missing: object = None,
    present: object = None,
    absent: object = None,
    present_column: str | None = None,
    target_code: object = None,
    angles: str | None = None,
    target: float | None = None,
    distractor_mean: float | None = None,
    sheet: str | None = None,
    keep: str | Sequence[str] = (),
    trust: bool = False,
    require_response: bool = True,
) -> Trials:
    """Read and check trials from a file, a folder, a pattern such as "data/*.csv" or a DataFrame.

    Parameters
    ----------
    source
        Trials that are already read for these `needs` take only `where` and `keep`.
    needs
        A model's `needs`, or those of several models, of which the result has the first. Without
        any, the table is one of search or of a yes/no task.
    task
        One of `data.tasks.TASKS`, or of a joint model's tasks, where the columns do not tell.
    sigma_s, rho
        The distractors' SD in degrees and their correlation, where no column gives them.
    columns
        The file's name for a role, such as {"response": "key", "stimuli": "tilt*"}. Several
        columns together may name the condition or the subject.
    where
        Keep only the rows with these values, such as {"subject": [1, 2], "task": "detection"}.
    missing
        A value, or several, that stands for no item or no response.
    present, absent
        The responses that mean these, unless they are 1 and 0, yes and no or the like. With both
        given, any other is no response. In a go/no-go task, `absent` is "none".
    present_column
        The column that holds each subject's response for "present".
    target_code
        The value of `target_present` that means present.
    angles
        The file's scale: "degrees", "radians", "0-180", "0-360" or "0-pi". By default, degrees
        in search, and otherwise the model's own.
    target, distractor_mean
        The target's orientation (0 by default) and the distractors' mean (the target's), on it.
    sheet
        The sheet or variable of a file that has several tables, or a pattern such as "S*".
    keep
        Further columns for a saved result to hold. By default none, as they may be personal.
    trust
        Go on, with a warning in `notes`, when the data look mis-scaled, reversed or doubled.
    require_response
        If false, keep every row with a stimulus, even practice.

    Raises
    ------
    InputError
        With the cause, its place and the remedy.

    Examples
    --------
    >>> table = pd.DataFrame({"signal": [1, 0, 1], "key": ["j", "f", "f"], "block": [1, 1, 2]})
    >>> read_trials(table, columns={"response": "key"}, present="j", where={"block": 1})
    2 trials, 1 subject, 1 condition; signal detection
    """
    if angles is not None and angles not in SCALES:
        raise InputError(f"{option('angles', angles)} is unknown. Use one of {listing(SCALES)}.")
    if present is not None and present_column is not None:
        raise InputError(f"Pass {option('present', 'VALUE')} or --present-column, not both.")
    options = Options(
        task=task,
        sigma_s=sigma_s,
        rho=rho,
        columns={
            role: name if isinstance(name, str) else list(map(str, _several(name)))
            for role, name in (columns or {}).items()
        },
        where={name: _several(values) for name, values in (where or {}).items()},
        missing=_several(missing),
        present=present,
        absent=absent,
        present_column=present_column,
        target_code=target_code,
        angles=angles,
        target=target,
        distractor_mean=distractor_mean,
        sheet=sheet,
        trust=trust,
        require_response=require_response,
    )
    asked = list(needs) if isinstance(needs, Sequence) else [needs]
    wanted = [one for i, one in enumerate(asked) if one is not None and one not in asked[:i]]
    if isinstance(source, Trials):
        trials = _read_again(source, wanted if None not in asked else [], options)
    else:
        trials = _read(source, wanted if None not in asked else [], options)
    if None in asked and wanted:  # Search's table must serve the other models too.
        _read_again(trials, wanted, Options(require_response=require_response))
    return _keeping(trials, list(map(str, _several(keep))))


def _several(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]


def _read(source: Source, wanted: Sequence[AnyNeeds], options: Options) -> Trials:
    if wanted:
        _require_same_circles(wanted)
        rows, frame = read_own_task(source, wanted, options)
    else:
        rows, frame = read_named_task(source, options)
    if "practice" in rows and "practice" not in frame and not options.require_response:
        frame["practice"] = (as_binary(rows["practice"], None) == 1).astype(int)
    if options.require_response:
        by = [name for one in wanted for own in by_task(one).values() for name in own.labels]
        labels = frame.filter(dict.fromkeys(["subject", "condition", *by]))
        warn_of_odd_labels(rows, labels.apply(as_labels))
    trials = Trials(frame, tuple(rows.notes), wanted[0] if wanted else None)
    others = _others(rows, trials, typed=isinstance(source, pd.DataFrame))
    return replace(trials, table=pd.concat([frame, others], axis=1))


def _read_again(trials: Trials, wanted: Sequence[AnyNeeds], options: Options) -> Trials:
    """Trials for other needs, whose table is read as any other, or else just a part of them."""
    if wanted and list(wanted) != [trials.needs]:
        if trials.needs is not None:
            _require_same_circles([trials.needs, *wanted])
        # What was doubted has been settled, but a table that was built by hand is yet unchecked.
        again = _read(
            trials.table, wanted, replace(options, trust=options.trust or bool(trials.notes))
        )
        return replace(again, notes=trials.notes or again.notes, kept=trials.kept)
    if not options.where:
        return trials
    rows = selected(dict(trials.table.items()), options)
    notes = (*trials.notes, selection_note(rows, options))
    return replace(trials, table=trials.table[rows].reset_index(drop=True), notes=notes)


def _require_same_circles(wanted: Sequence[AnyNeeds]) -> None:
    circles: dict[tuple[str, str], Circle] = {}
    for task, needs in (pair for one in wanted for pair in by_task(one).items()):
        for name, kind in {**needs.kinds, "response": needs.responses}.items():
            if isinstance(kind, Circle) and circles.setdefault((task, name), kind) != kind:
                raise InputError(
                    f"The models read {name} on different circles, {circles[task, name]} and "
                    f"{kind}. Read the file once for each."
                )


def _others(rows: Rows, trials: Trials, typed: bool) -> pd.DataFrame:
    """The input's other columns, under names that cannot be taken for one of ours."""
    others = rows.others.reset_index(drop=True)
    ours = [*map(re.escape, trials.table), "response"]
    if trials.needs is None:
        ours += [KNOWN, *trials.task.stimulus]
    if not typed:
        for name in others.select_dtypes(["object", "str"]):
            if not isinstance(others[name].iloc[0], np.ndarray | dict):
                others[name] = as_found(others[name])
    taken = re.compile("|".join(ours))
    return others.rename(columns=lambda name: f"input_{name}" if taken.fullmatch(name) else name)


def _keeping(trials: Trials, keep: list[str]) -> Trials:
    if not keep:
        return trials
    header, remedy = list(trials.table), option("keep", "NAME")
    found = [column for name in keep for column in named(header, name, "The table", remedy)]
    return replace(trials, kept=tuple(dict.fromkeys([*trials.kept, *found])))

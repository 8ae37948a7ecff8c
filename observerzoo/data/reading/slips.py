"""Slips in putting a table together: rows saved twice, and people or tasks run together."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.cells import as_labels, parse_numbers
from observerzoo.data.messages import column_option, listing, quoted
from observerzoo.data.reading.columns import plain
from observerzoo.data.reading.rows import Rows

_ANSWERS = ["response", "error", "outcome", "correct", "seen", "hits", "false_alarms"]
_FALSE_ALARM = 1e-3  # At most, for a table of independent trials.
_AGREEMENT = 0.25  # The chance that a second showing of a display is saved just like the first.
_PERSON = re.compile(
    r"subj(?!ective)|particip|observer|worker|person|prolific|patient|animal|monkey|volunteer|"
    r"jatosresult|^(id|sid|uid|userid|user|name|initials|who|ppn|pp|vp|runid|recordid)$"
)
_PERSON_LABEL = r"(?i)(s|p|pp|sub|subj|subject|participant)[-_ ]?\d+"
_PART_OF_A_SESSION = re.compile(r"block|sess|run|day|phase|stage|part|cond|task|trial|rep|list")


def check_assembly(rows: Rows, tolerated: float = 0) -> None:
    """Doubt rows that are there twice, and a table that seems to pool people.

    Copies get only a warning if they are no more than the share `tolerated` of any subject's rows.
    """
    if "answer_uuid" in rows.others:
        _doubt_second_runs(rows)
    if places := next(_unfilled_rows(rows), None):
        rows.doubt(
            f"{places} hold only zeros, as when a session ends before its array is full. "
            "Delete them."
        )
    if runs := list(_copied_runs(rows)):
        copied = np.zeros(len(rows), bool)
        for start, end, _ in runs:
            copied[start:end] = True
        start, end, lag = runs[0]
        end = min(end, start + lag)
        first, second = (_places(rows.cells.index[start - i : end - i]) for i in (lag, 0))
        shares = pd.Series(copied).groupby(as_labels(rows["subject"]).to_numpy()).mean()
        rows.doubt(
            f"{second} repeat {first} in every column, as when a file is saved twice. In all, "
            f"{copied.sum():,} rows of subject {listing(shares.index[shares > 0])} are copies, "
            "which would count as new evidence. Delete them.",
            binding=shares.max() > tolerated,
        )
    if "subject" not in rows.written and (name := next(_subject_columns(rows), None)):
        rows.doubt(
            f"No column is known as the subject's, but {quoted(name)} looks like it: it holds "
            f"{listing(as_labels(rows.others[name]).unique(), 4)}. Name it with "
            f"{column_option('subject', name)}."
        )


def warn_of_pooling(rows: Rows) -> None:
    """Say so where a column that no model reads tells several tasks or experiments apart."""
    parts = re.split(
        r"\s*,\s*", ",".join(rows.written.get(r, "") for r in ("subject", "condition"))
    )
    for name in rows.others:
        if plain(name) in ("task", "experiment") and name not in parts:
            values = as_labels(rows.others[name])
            labels = rows.cells.filter(["subject", "condition"]).apply(as_labels)
            if values.groupby([cells for _, cells in labels.items()]).nunique().max() > 1:
                rows.doubt(
                    f"Column {quoted(name)} holds {listing(values.unique(), 6)}, which are pooled. "
                    f"Choose with --where {name}=VALUE (in Python, where=).",
                    binding=False,
                )


def _doubt_second_runs(rows: Rows) -> None:
    """The browser experiment names each answer, so a trial with two names was run twice."""
    named = as_labels(rows.others["answer_uuid"]).to_numpy() != ""
    planned = rows.others.filter(regex=r"^(trial_number|rho|[sxy]\d+)$")
    trials = pd.concat([rows.cells.drop(columns=_ANSWERS, errors="ignore"), planned], axis=1)
    twice = named & pd.Series(_codes(trials)).duplicated().to_numpy()
    if "trial_number" in trials and twice.any():
        file, row = trials.index[twice][0]
        rows.doubt(
            f"Subject {listing(as_labels(trials['subject'][twice]).unique())} ran the same "
            f"schedule more than once, from {file}, row {row}. If these were "
            "different people, give each a label of their own."
        )


def warn_of_odd_labels(rows: Rows, table: pd.DataFrame) -> None:
    """Point out labels that seem to be mistyped, as each gets parameters of its own."""
    for name, labels in table.items():
        counts = labels[labels.ne("")].value_counts()
        written = pd.Series(counts.index, dtype="str")
        spelled = written.str.normalize("NFKC").str.casefold().str.rstrip(".,;").str.lstrip("0")
        if (alike := spelled.duplicated(keep=False)).any():
            first = written[spelled == spelled[alike].iloc[0]]
            text = f"{listing(first)} count as different values of {name}, but look alike."
        elif (rare := (counts <= 2) & (counts * 10 <= counts.median())).any():
            stray = counts.index[rare][0]
            file, row = rows.cells.index[labels.eq(stray).argmax()]
            text = f"Hardly any trial has {name} {quoted(stray)} ({file}, row {row})."
        else:
            continue
        rows.doubt(f"{text} If that is a slip, correct it.", binding=False)


def _subject_columns(rows: Rows) -> Iterator[str]:
    """Columns that vary within a file, and are named, filled or ordered like a subject's."""
    files = rows.cells.index.get_level_values(0)
    counters = [name for name in rows.others if plain(name) in ("trial", "trialnumber", "trialnr")]
    restarts = np.diff(parse_numbers(rows.others[counters[0]])) < 0 if counters else None
    for name in rows.others:
        labels = as_labels(rows.others[name])
        distinct = labels[labels.ne("")].groupby(files[labels.ne("")]).nunique()
        if not distinct.gt(1).any() or ("response" in rows and distinct.sum() > len(rows) / 2):
            continue
        changes = np.diff(pd.factorize(labels)[0]) != 0
        in_turn = changes.sum() < distinct.sum()
        follows_counter = restarts is not None and restarts[changes].all()
        if _PERSON.search(plain(name)) or (
            in_turn
            and not _PART_OF_A_SESSION.search(plain(name))
            and (follows_counter or labels.drop_duplicates().str.fullmatch(_PERSON_LABEL).all())
        ):
            yield name


def _unfilled_rows(rows: Rows) -> Iterator[str]:
    """A file's last rows, if all that varies is 0 in them, and one column is never 0 before."""
    files = rows.cells.index.codes[0]
    ends = np.flatnonzero(np.diff(files, append=-1)) + 1
    table = pd.concat([rows.cells, rows.others], axis=1, ignore_index=True)
    last, before = (table.iloc[np.maximum(ends - i, 0)].astype("str").fillna("") for i in (1, 2))
    for end in ends[(last.to_numpy() == before.to_numpy()).all(1)]:
        own = table[files == files[end - 1]]
        numbers = np.column_stack([parse_numbers(cells) for _, cells in own.items()])
        zero = numbers[:, np.fmax.reduce(numbers) > np.fmin.reduce(numbers)] == 0
        if zero.shape[1] >= 3 and zero[-1].all():
            filled = len(zero) - zero.all(1)[::-1].argmin()
            if not zero[:filled].any(0).all():
                yield _places(own.index[filled:])


def _copied_runs(rows: Rows) -> Iterator[tuple[int, int, int]]:
    """The start, end and lag of runs that equal an earlier one, and are too long to by chance.

    A row's surprise is −log of its share among the other rows of the same design, which is the
    same subject, condition and stimulus. Two of n² pairs of runs agree by chance with a probability
    of exp(−their surprise), so short, sorted or predictable runs never count.
    """
    cells = rows.cells if "subject" in rows.written else rows.cells.drop(columns="subject")
    design = _codes(cells.drop(columns=_ANSWERS, errors="ignore"))
    whole = _codes(pd.concat([cells.filter(_ANSWERS), rows.others], axis=1), design)
    alike, shown = np.bincount(whole)[whole], np.bincount(design)[design]
    if alike.max() == 1:
        return
    fresh = np.diff(whole, prepend=-1) != 0

    def surprise(agreement: float) -> NDArray[np.float64]:
        share = (np.maximum(alike - 2, 0) + agreement) / np.maximum(shown - 1, 1)
        return -np.log(share) * fresh

    enough = np.log(len(whole) ** 2 / _FALSE_ALARM)
    starts, lags, ends = _equal_windows(whole, surprise(_AGREEMENT) / enough)
    despite_repeats = np.cumulative_sum(surprise(1), include_initial=True)
    breaks = np.flatnonzero((np.diff(starts) > 1) | (np.diff(lags) != 0)) + 1
    for run in np.split(np.arange(len(starts)), breaks) if len(starts) else ():
        start, lag, end = starts[run[0]], lags[run[0]], ends[run[-1]]
        while end < min(len(whole), start + lag) and whole[end] == whole[end - lag]:
            end += 1
        # Where the displays go on repeating but the answers differ, they were shown twice.
        beside = [i for i in (start - 1, end) if lag <= i < len(whole)]
        shown_twice = any(
            design[i] == design[i - lag] and whole[i] != whole[i - lag] for i in beside
        )
        if not shown_twice or despite_repeats[end] - despite_repeats[start] > enough:
            yield start, end, lag


def _equal_windows(
    codes: NDArray[np.intp], weights: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """The start, lag and end of each shortest window of weight 1 that repeats one wholly before it.

    A polynomial hash modulo 2⁶⁴ gives every window's hash from two running sums.
    """
    unit, base = 1 << 20, 0x9E3779B97F4A7C15
    total = np.cumulative_sum((weights * unit).astype(np.int64), include_initial=True)
    ends = np.searchsorted(total, total[:-1] + unit)
    starts = np.flatnonzero(ends <= len(codes))
    ends = ends[starts]
    powers, inverses = (
        np.full(len(codes), factor, np.uint64).cumprod()
        for factor in (base, pow(base, -1, 1 << 64))
    )
    sums = np.cumulative_sum(pd.util.hash_array(codes) * powers, include_initial=True)
    hashes = (sums[ends] - sums[starts]) * inverses[starts]
    earlier = pd.Series(starts).groupby(hashes).shift(fill_value=-1).to_numpy()
    found = (earlier >= 0) & (ends - starts <= starts - earlier)
    return starts[found], (starts - earlier)[found], ends[found]


def _codes(table: pd.DataFrame, within: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
    """A number for each distinct row."""
    codes = np.zeros(len(table), np.intp) if within is None else within
    for _, cells in table.items():
        if codes.max() + 1 == len(codes):
            break
        own, values = pd.factorize(cells.astype("str") if cells.dtype == object else cells)
        codes = pd.factorize(codes * (len(values) + 1) + own + 1)[0]
    return codes


def _places(index: pd.Index) -> str:
    (file, first), (last_file, last) = index[0], index[-1]
    if file == last_file:
        return f"{file}, rows {first} to {last}"
    return f"{file}, row {first} to {last_file}, row {last}"

"""Finding the tables among the nested values of MATLAB and JSON files."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from observerzoo.data.cells import is_missing
from observerzoo.data.sources.grids import Recogniser, under_header
from observerzoo.errors import InputError

type Found = Iterator[tuple[str, pd.DataFrame]]

_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")


def read_matlab(path: Path, file: str, recognise: Recogniser) -> dict[str, pd.DataFrame]:
    """The tables of a .mat file of any version, by names such as `data` and `study.trials`."""
    from pymatreader import read_mat
    from scipy.io.matlab import MatReadError

    with warnings.catch_warnings(record=True) as objects:
        warnings.simplefilter("always")
        try:
            variables = _plain(read_mat(path, ignore_fields=["#subsystem#"]))
        except MatReadError as error:
            raise ValueError(error) from error
    tables = _Search(file, recognise).tables(variables)
    unread = any("string variables" in str(warning.message) for warning in objects)
    if unread or (objects and not tables):
        raise InputError(
            f"{file} holds MATLAB objects, such as a table or a string, which only MATLAB can "
            "read. Save it with writetable, or convert them with table2struct and cellstr."
        )
    return tables


def read_json(file: str, text: str, recognise: Recogniser) -> dict[str, pd.DataFrame]:
    """The tables of one JSON value or of many in a row, as JSON Lines and JATOS have them."""
    values, end, decoder = [], 0, json.JSONDecoder()
    while (end := _BETWEEN_VALUES.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        value, end = decoder.raw_decode(text, end)
        values.append(value)
    if len(values) > 1 and all(map(_are_records, values)):
        # Each array may be another person's, so they stay marked.
        values = [r | {"jatos_result": i} for i, records in enumerate(values, 1) for r in records]
    return _Search(file, recognise).tables(values[0] if len(values) == 1 else values)


def with_nested_variables(table: pd.DataFrame) -> pd.DataFrame:
    """psiTurk and jsPsych 8 save a trial's variables as one object. Each gets a column."""
    for nest in ("trialdata", "timeline_variables"):
        if list(table.columns).count(nest) != 1:
            continue
        cells = table[nest][~is_missing(table[nest])]
        objects = [cell if isinstance(cell, dict) else json.loads(cell) for cell in cells]
        table = table.drop(columns=nest)
        for name, values in pd.DataFrame(objects, cells.index, dtype=object).items():
            if name in table:
                values = table[name].astype(object).mask(is_missing(table[name]), values)
            table = table.assign(**{str(name): values})
    return table


class _Search:
    """Tables are lists of records, fields of one length, matrices, and lists of any of these."""

    def __init__(self, file: str, recognise: Recogniser) -> None:
        self.file, self.recognise = file, recognise

    def tables(self, value: object) -> dict[str, pd.DataFrame]:
        return dict(self._within(value, ""))

    def _within(self, value: object, name: str) -> Found:
        if isinstance(value, dict):
            yield from self._within_fields(self._merged(value), name)
        elif isinstance(value, list) and _are_records(value):
            if sessions := self._sessions(value, name):
                yield from sessions.items()
            else:
                yield name, _numbered(pd.DataFrame(value, dtype=object))
        elif isinstance(value, np.ndarray) and value.ndim == 2:
            yield name, _numbered(pd.DataFrame(value).rename(columns=lambda i: str(i + 1)))
        elif isinstance(value, list) and value and all(map(_is_row, value)):
            yield name, under_header(pd.DataFrame(value, dtype=object), self.recognise)
        elif isinstance(value, list):
            for number, part in enumerate(value, 1):
                yield from self._within(part, f"{name}{{{number}}}")

    def _sessions(self, records: list[dict[str, object]], name: str) -> dict[str, pd.DataFrame]:
        """Where each record holds a whole table of responses, those tables end to end."""
        parts: dict[str, list[pd.DataFrame]] = {}
        for number, record in enumerate(records, 1):
            if number > 100 and not parts:
                break
            if self._answered(record, in_vectors=True) or not self._answered(record):
                for place, table in self._within(record, name):
                    if self._answered(dict(table.items()), in_vectors=True) and len(table) > 1:
                        parts.setdefault(place, []).append(table.assign(record_id=number))
            else:
                return {}
        return {place: _numbered(pd.concat(tables)) for place, tables in parts.items()}

    def _answered(self, fields: Mapping[str, object], in_vectors: bool = False) -> list[str]:
        """The fields that hold the response."""
        names = [name for name in fields if self.recognise(name) == "response"]
        return [name for name in names if not in_vectors or _length(fields[name]) > 1]

    def _merged(self, fields: dict[str, object]) -> dict[str, object]:
        """One struct, where one has the responses and others the same trials' stimuli."""
        parts = {key: value for key, value in fields.items() if isinstance(value, dict)}
        structs = {"": {k: v for k, v in fields.items() if k not in parts}, **parts}
        counts = [
            _length(own[key]) for own in structs.values() for key in self._answered(own, True)
        ]
        if len(counts) != 1:
            return fields
        joined = [
            key
            for key, own in structs.items()
            if any(self.recognise(n) and _length(value) == counts[0] for n, value in own.items())
        ]
        merged = {key: value for key, value in fields.items() if key not in joined}
        for own in (parts[key] for key in joined if key):
            if merged.keys() & own.keys():
                return fields
            merged |= own
        return merged if len(joined) > 1 else fields

    def _within_fields(self, fields: dict[str, object], name: str) -> Found:
        lengths = {key: _length(value) for key, value in fields.items()}
        answers = self._answered(fields, in_vectors=True)
        if answers and all(isinstance(value, list) for value in fields.values()):
            rows = [
                dict(zip(fields, row, strict=False)) for row in zip(*fields.values(), strict=False)
            ]
            # A struct array comes as lists, and each of its elements may be a whole session.
            if len(set(lengths.values())) == 1 and (sessions := self._sessions(rows, name)):
                yield from sessions.items()
                return
        single = {key: v for key, v in fields.items() if isinstance(v, str | int | float)}
        vectors = [key for key in fields if lengths[key] > 1 and not _are_records(fields[key])]
        count, columns = 0, dict[str, object]()
        if vectors:
            commonest = Counter(lengths[key] for key in vectors).most_common(1)[0][0]
            count = lengths[answers[0]] if answers else commonest
        for key in vectors:
            if found := _columns(key, fields[key], count):
                columns |= found
            elif answers and self.recognise(key):
                raise InputError(
                    f"{self.file}: {key!r} has {lengths[key]:,} values, but {answers[0]!r} has "
                    f"{count:,}. Give every column one value for each trial."
                )
        named = sum(bool(self.recognise(key)) for key in vectors)
        if columns and not answers and self._answered(single):  # One trial, with its items.
            lists = {key: np.asarray(fields[key], object).tolist() for key in vectors}
            yield name or "variables", _numbered(pd.DataFrame([single | lists], dtype=object))
        elif columns and (named or sum(np.ndim(fields[key][0]) == 0 for key in vectors) > 1):  # type: ignore[index]
            yield name or "variables", _numbered(pd.DataFrame(columns).assign(**single))
        facts = {key: value for key, value in single.items() if self.recognise(key)}
        for key, value in fields.items():
            if not (answers and key in vectors):
                for place, table in self._within(value, f"{name}.{key}" if name else key):
                    yield place, table.assign(**{k: v for k, v in facts.items() if k not in table})


def _columns(name: str, value: object, count: int) -> dict[str, object]:
    """A field as columns of this length, if it fits. A matrix gives `name`1, `name`2, …"""
    if isinstance(value, np.ndarray) and value.ndim == 2 and count in value.shape:
        columns = value.T if len(value) == count else value
        return {f"{name}{i}": column for i, column in enumerate(columns, 1)}
    if isinstance(value, list) and len(value) == count:
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in value]
        return {name: pd.Series(cells, dtype=object)}
    return {name: value} if isinstance(value, np.ndarray) and value.shape == (count,) else {}


def _plain(value: object) -> object:
    """MATLAB's values with fields in one order, scalars as Python's, and None for []."""
    if isinstance(value, dict):
        return {key: _plain(value[key]) for key in sorted(value) if not key.startswith("__")}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, np.ndarray | np.generic) and value.size <= 1:
        return value.item() if value.size else None
    return value


def _length(value: object) -> int:
    sized = isinstance(value, list | pd.Series) or (isinstance(value, np.ndarray) and value.ndim)
    return len(value) if sized else 0  # type: ignore[arg-type]


def _are_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _is_row(value: object) -> bool:
    return isinstance(value, list) and not any(isinstance(v, list | dict) for v in value)


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))

"""Reading the columns that models need, and refusing what they cannot hold."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.data.cells import (
    as_binary,
    as_levels,
    as_numbers,
    holds,
    is_missing,
    parse_numbers,
    position_of_yes,
    positions,
    whole,
)
from observerzoo.data.messages import column_option, listing, option, quoted, refuse
from observerzoo.data.needs import Needs
from observerzoo.data.reading.angles import TURNS, full_turn, likely_scale, scale_doubts, wrapped
from observerzoo.data.reading.answers import note_coding, yes_or_no
from observerzoo.data.reading.items import holds_lists, read_items, warn_of_one_item
from observerzoo.data.reading.rows import Rows, keep_trials
from observerzoo.data.responses import Circle, Interval, Item, Labels, Responses
from observerzoo.data.trials import one_column, written_labels
from observerzoo.errors import InputError

type Mask = NDArray[np.bool_]
type Part = tuple[Needs, Mask]
type Array = NDArray[np.float64]

# To suggest --missing 0 here would drop the first answer and misread all the others.
_ADD_ONE = "The column seems to count from 0. If so, add 1 to all of it."


def read_values(rows: Rows, parts: Callable[[], list[Part]]) -> dict[str, object]:
    """The needed columns and the response. `parts` gives the needs of the rows that are left."""
    options, kinds = rows.options, [needs.responses for needs, _ in parts()]
    keyed = options.given("present", "absent", "present_column")
    if keyed and not any(isinstance(kind, Labels) and len(kind.labels) == 2 for kind in kinds):
        raise InputError(f"{option(keyed[0], 'VALUE')} has a meaning only with two responses.")
    keep_trials(rows, lambda: _responses(rows, parts()))
    note_coding(rows)
    return _Reading(rows, parts()).columns()


def _responses(rows: Rows, parts: Sequence[Part]) -> Array:
    """A label's position, or the number; NaN for no response. The first model's coding counts."""
    responses = np.full(len(rows), np.nan)
    for needs, among in reversed(parts):
        kind, cells = needs.responses, rows["response"][among]
        labels = kind.labels if isinstance(kind, Labels) else ()
        keyed = rows.options.given("present", "absent", "present_column")
        yes = position_of_yes(labels)
        if yes is not None or (keyed and len(labels) == 2):
            answers = yes_or_no(rows, among)
            responses[among] = 1 - answers if yes == 0 else answers
            continue
        found = positions(cells, labels)
        nothing = (is_missing(cells) | holds(cells, rows.options.missing)) & np.isnan(found)
        remedy = f"Recode it, or if it means no response, pass {option('missing', 'VALUE')}."
        if isinstance(kind, Labels):
            if (wrong := np.isnan(found) & ~nothing).any():
                shifted = positions(pd.Series(parse_numbers(cells[~nothing]) + 1), labels)
                remedy = remedy if np.isnan(shifted).any() else _ADD_ONE
            refuse(cells, wrong, f"is none of the model's responses, {listing(labels)}. {remedy}")
            responses[among] = found
        else:
            responses[among] = as_numbers(cells.mask(nothing))
    return responses


class _Reading:
    """`raw` holds each role's numbers as written: [trial], or [trial, item] for a stem."""

    def __init__(self, rows: Rows, parts: Sequence[Part]) -> None:
        self.rows, self.parts, self.raw = rows, parts, dict[str, Array]()
        self.angles: list[tuple[Array, float]] = []
        self.stems = {stem for needs, _ in parts for stem in needs.stems}
        self.displayed = {
            role
            for needs, _ in parts
            for name, kind in needs.kinds.items()
            if isinstance(kind, Circle) and kind.origin
            for role in (name, f"{name}_error", kind.origin)
        }
        self.stems |= self.displayed & {
            "nontarget",
            "nontarget_error",
        }  # Even if there is only one.
        self.answered = (
            "response" in rows and not np.isnan(answers := _responses(rows, parts)).all()
        )
        if self.answered:
            self.raw["response"] = answers

    def columns(self) -> dict[str, object]:
        numbers = [name for needs, _ in self.parts for name in (*needs.numbers, *needs.stems)]
        optional = [n for needs, _ in self.parts for n in needs.optional if n in self.rows]
        columns: dict[str, object] = {}
        for name in dict.fromkeys([*numbers, *optional]):
            values = self._checked(name)
            if values.ndim == 1:
                columns[name] = whole(values)
            else:
                columns |= {f"{name}{i}": item for i, item in enumerate(values.T, 1)}
        for needs, among in self.parts:
            for name in needs.labels:
                if name not in ("subject", "condition", *numbers):
                    columns[name] = self._labels(name, needs.kinds.get(name), among)
        if self.answered:
            columns["response"] = self._response()
        self._check_scale()
        return columns

    def _numbers(self, role: str) -> Array:
        """A role's cells as numbers. A row whose task has no use for them may hold anything."""
        rows = self.rows
        if role in self.raw:
            return self.raw[role]
        if role in self.stems or role not in rows.cells or holds_lists(rows[role]):
            self.raw[role] = read_items(rows, role, np.zeros(1), displayed=role in self.displayed)
            return self.raw[role]
        cells = rows[role]
        users = [among for needs, among in self.parts if role in needs.columns]
        used = np.any(users, axis=0) if users else np.zeros(len(rows), bool)
        values = parse_numbers(cells).copy()
        if role == "target_present" or holds(cells[used], ["true", "false"]).any():
            values = as_binary(cells, "target_code", rows.options.target_code)
        else:
            values[used] = as_numbers(cells[used])
        problem = f"gives no {role}. Fill it in, or leave such rows out with --where."
        refuse(cells, used & np.isnan(values), problem)
        self.raw[role] = values
        return values

    def _checked(self, name: str) -> Array:
        kinds = [(needs.kinds[name], among) for needs, among in self.parts if name in needs.kinds]
        if circles := {kind for kind, _ in kinds if isinstance(kind, Circle)}:
            if len(circles) > 1:
                raise InputError(f"The models read {name} on different circles. Fit them apart.")
            return self._angle(name, circles.pop(), np.any([among for _, among in kinds], axis=0))
        for kind, among in kinds:
            self._refuse_outside(name, kind, among)
        return self._numbers(name)

    def _refuse(self, role: str, wrong: Mask, problem: str) -> None:
        """Stop at the first wrong value. `wrong` is shaped like the role's numbers."""
        columns, wrong = self.rows.columns(role), wrong.reshape(len(wrong), -1)
        if wrong.any():
            first = wrong[wrong.any(1).argmax()].argmax()
            refuse(columns[min(first, len(columns) - 1)], wrong.any(1), problem)

    def _refuse_outside(self, role: str, kind: Responses, among: Mask) -> None:
        values = self._numbers(role)
        given = (np.isfinite(values).T & among).T
        remedy = f"Correct it, or if it means nothing, pass {option('missing', 'VALUE')}."
        match kind:
            case Interval(low, high, margin):
                wrong = (values < low - margin) | (values > high + margin)
                problem = f"is outside the model's range of {low:g} to {high:g}. Check the unit."
            case Item(stem):
                items = np.isfinite(self._numbers(stem))
                wrong, wrong_from_0 = (
                    ~(items & (values[:, None] == np.arange(items.shape[1]) + first)).any(1)
                    for first in (1, 0)
                )
                remedy = remedy if (wrong_from_0 & given).any() else _ADD_ONE
                problem = f"is not the number, from 1, of one of that trial's items in {stem}."
            case Labels(labels):
                wrong = ~np.isin(values, parse_numbers(pd.Series(written_labels(kind))))
                problem = f"is none of {listing(labels)}."
            case Circle(period):
                turn = full_turn(self.rows.options.angles, period)
                self.angles.append((values[given], turn))
                wrong = np.abs(values) > TURNS * turn
                problem = f"is far beyond a full turn of {turn:.4g}."
                if (wrong & given).any() and len(np.unique(values[wrong & given])) > 1:
                    likely = likely_scale(values[given])
                    remedy = f"Give the file's scale, such as {option('angles', likely)}."
        self._refuse(role, wrong & given, f"{problem} {remedy}")

    def _angle(self, name: str, kind: Circle, among: Mask) -> Array:
        """On the model's circle, and from the origin if the table has it."""
        rows, scale = self.rows, self.rows.options.angles
        role = name if name in rows else f"{name}_error"
        self._refuse_outside(role, Circle(kind.period), among)
        values = self._numbers(role)
        if role != name:  # The response less the item, where the model wants the item.
            values = self._error(kind, among)[:, None] - values.reshape(len(rows), -1)
        elif name == "response":
            values = self._error(kind, among)
        elif kind.origin and kind.origin in rows:
            values = (values.T - self._origin(kind, among, values).T).T
        elif kind.origin:
            rows.notes.append(f"No column gives {kind.origin}: {name} counts as measured from it.")
        values = values * (kind.period / full_turn(scale, kind.period))
        if kind.origin is None:
            return values
        values = wrapped(values, kind.period)
        if name != "response" and values.ndim == 1:
            warn_of_one_item(rows, name)
        if doubt := next(self._origin_doubts(name, kind, values[among]), None):
            rows.doubt(doubt, binding=self.answered)
        return values

    def _error(self, kind: Circle, among: Mask) -> Array:
        responses = self._numbers("response")
        if "error" in self.rows or not kind.origin or kind.origin not in self.rows:
            return responses
        return responses - self._origin(kind, among, responses)

    def _origin(self, kind: Circle, among: Mask, values: Array) -> Array:
        role = kind.origin or ""
        self._refuse_outside(role, Circle(kind.period), among)
        origin = self._numbers(role)
        if origin.ndim > 1 and origin.shape != values.shape:
            raise InputError(
                f"{role} has {origin.shape[1]} columns, unlike what is measured from it."
            )
        given = np.isfinite(values if origin.ndim > 1 else values.reshape(len(values), -1))
        lacking = np.isnan(origin) & (given if origin.ndim > 1 else given.any(1))
        self._refuse(role, (lacking.T & among).T, f"gives no {role}. Enter a number.")
        if (note := f"Angles are measured from {role}.") not in self.rows.notes:
            self.rows.notes.append(note)
        return origin

    def _origin_doubts(self, name: str, kind: Circle, values: Array) -> Iterator[str]:
        """Errors gather round 0, and a target among the items lies on it."""
        turned = (
            2 * np.pi / kind.period * values[np.isfinite(values).reshape(len(values), -1).any(1)]
        )
        erring = any(getattr(needs.responses, "origin", None) for needs, _ in self.parts)
        remedy = (
            f"Name the column that they are measured from with {column_option(kind.origin or '')}."
        )
        if name == "response" and len(turned) >= 30:
            # The mean cosine of uniform angles has an SD of 1/√(2n).
            cosine, sd = np.cos(turned).mean(), (2 * len(turned)) ** -0.5
            stated = "error" in self.rows or (kind.origin or "") in self.rows
            if cosine + 3 * sd < 0.15 or (not stated and cosine < max(3 * sd, 0.1)):
                yield f"The responses do not gather round the {kind.origin}. {remedy}"
            elif turned.min() >= 0:
                yield "No error is negative. Give errors with their signs, not their sizes."
        elif not erring and len(turned) >= 30 and turned.ndim > 1:
            at_origin = (np.abs(turned) < 2e-3).any(1)
            if at_origin.mean() < 0.15:
                yield f"Hardly any trial has an item of {name} at the {kind.origin}. {remedy}"

    def _labels(self, name: str, kind: Responses | None, among: Mask) -> object:
        cells = self.rows[name]
        labels = as_levels(cells)
        refuse(cells, among & labels.eq(""), f"names no {name}. Fill it in.")
        if isinstance(kind, Labels):
            found = positions(cells, kind.labels)
            refuse(
                cells, among & np.isnan(found), f"is none of {listing(kind.labels)}. Correct it."
            )
            labels = labels.mask(
                among, pd.Series(found, cells.index).map(dict(enumerate(map(str, kind.labels))))
            )
        return labels.array

    def _response(self) -> object:
        """As the first model's user would write it."""
        columns = []
        left = np.ones(len(self.rows), bool)
        for needs, among in self.parts:
            kind, values = needs.responses, pd.Series(self.raw["response"])
            if isinstance(kind, Labels):
                self._warn_of_unused(kind, values[among].dropna())
                values = values.map(dict(enumerate(written_labels(kind))))
            elif isinstance(kind, Circle):
                values = pd.Series(self._angle("response", kind, among))
            else:
                self._refuse_outside("response", kind, among)
            if (among & left).any():
                columns.append(values[among & left])
            left &= ~among
        return one_column(columns).array

    def _warn_of_unused(self, kind: Labels, found: pd.Series) -> None:
        """As when a column holds the choice or the confidence, and the model wants both in one."""
        used = [kind.labels[int(position)] for position in np.unique(found)]
        if len(found) >= 10 * len(kind.labels) and 2 <= len(used) <= len(kind.labels) / 2:
            self.rows.doubt(
                f"Of the model's {len(kind.labels)} responses, only {listing(used)} occur. Check "
                f"that {quoted(self.rows['response'].name)} is the column that it means.",
                binding=False,
            )

    def _check_scale(self) -> None:
        scale, rows = self.rows.options.angles, self.rows
        for needs, _ in self.parts:
            kind = needs.responses
            if isinstance(kind, Circle) and not kind.origin and needs.numbers and not needs.kinds:
                turn = full_turn(scale, kind.period)
                if not np.isclose(turn, kind.period):
                    raise InputError(
                        f"The model's full turn is {kind.period:.4g}, and it does not say which of "
                        f"{listing(needs.numbers)} are angles, so {option('angles', scale)} cannot "
                        "convert them. Declare those as a Circle among its columns."
                    )
        if scale and not self.angles:
            rows.doubt(
                f"The model has no angles on a circle, so --angles {scale} changed nothing. Its "
                "columns must be in the model's own unit.",
                binding=False,
            )
        for turn in {turn for _, turn in self.angles}:
            angles = np.concatenate([values for values, own in self.angles if own == turn])
            if doubt := next(scale_doubts(angles, turn), None):
                rows.doubt(doubt, binding=self.answered)

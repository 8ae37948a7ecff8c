"""What a model needs of a trials table."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from observerzoo.data.responses import Circle, Interval, Item, Labels, Responses

_KINDS = {kind.__name__: kind for kind in (Labels, Item, Interval, Circle)}


@dataclass(frozen=True)
class Needs:
    """The columns that one simulator reads, and the responses that it can give.

    `numbers` names columns of numbers, or stems of numbered columns (`s` for `s1` … `sN`).
    `labels` names the columns whose values each have a parameter value of their own.
    `kinds` says what any of those may hold; only a `Circle` is rescaled by the reader's `angles`.
    `optional` names numbers that no likelihood reads, but plots do where the table has them.
    `asked_by` is for messages, such as "most_tilted, at my.py line 12,".
    """

    responses: Responses
    numbers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    kinds: Mapping[str, Responses] = field(default_factory=dict, hash=False)
    optional: tuple[str, ...] = ()
    asked_by: str = field(default="", compare=False)

    @property
    def stems(self) -> tuple[str, ...]:
        """The stems whose items the response or a column counts."""
        kinds = (self.responses, *self.kinds.values())
        return tuple(kind.stem for kind in kinds if isinstance(kind, Item))

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column or stem that the likelihood reads, besides the response."""
        return tuple(dict.fromkeys([*self.numbers, *self.stems, *self.labels]))


@dataclass(frozen=True)
class JointNeeds:
    """Several tasks in one table: each value of `column` has needs of its own."""

    column: str
    tasks: Mapping[str, Needs] = field(hash=False)


type AnyNeeds = Needs | JointNeeds


def by_task(needs: AnyNeeds) -> Mapping[str, Needs]:
    """The needs of each task, under "" if there is only one."""
    return needs.tasks if isinstance(needs, JointNeeds) else {"": needs}


def to_json(needs: AnyNeeds) -> str:
    """The form in which a saved result holds its needs."""

    def kind(held: Responses) -> dict[str, object]:
        return {"kind": type(held).__name__, **asdict(held)}

    tasks = [
        [task, asdict(own) | {"responses": kind(own.responses), "kinds": kinds, "asked_by": ""}]
        for task, own in by_task(needs).items()
        for kinds in [{name: kind(held) for name, held in own.kinds.items()}]
    ]
    column = needs.column if isinstance(needs, JointNeeds) else None
    return json.dumps({"column": column, "tasks": tasks}, default=np.generic.item)


def from_json(text: str) -> AnyNeeds:
    """Undo `to_json`."""

    def rebuilt(fields: dict[str, Any]) -> object:
        if isinstance(fields.get("kind"), str):
            return _KINDS[fields.pop("kind")](**_with_tuples(fields))
        return fields

    saved = json.loads(text, object_hook=rebuilt)
    tasks = {task: Needs(**_with_tuples(own)) for task, own in saved["tasks"]}
    return tasks[""] if saved["column"] is None else JointNeeds(saved["column"], tasks)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}

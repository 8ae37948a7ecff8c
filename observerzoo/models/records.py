"""Observers as plain values that JSON can hold. Reading one runs no code."""

from dataclasses import asdict
from typing import Any

from observerzoo.models.observer import Observer
from observerzoo.models.parameters import Parameter
from observerzoo.models.rule import Rule
from observerzoo.models.zoo import RULES


def is_built_in(rule: Rule) -> bool:
    """By its function's home, as a copy sent to a worker is no longer the same object."""
    home = getattr(rule.function, "__module__", "")
    return rule.name in RULES and home.startswith("observerzoo.")


def to_record(observer: Observer) -> dict[str, Any]:
    rule = observer.rule
    return {
        "name": observer.name,
        "rule": {
            "name": rule.name,
            "built_in": is_built_in(rule),
            "description": rule.description,
            "task": rule.task,
            **({"exact": True} if rule.exact else {}),
            "parameters": [asdict(parameter) for parameter in rule.parameters],
        },
        "precision": observer.precision,
        "settings": dict(observer.settings),
        "priors": dict(observer.priors),
        "effects": dict(observer.effects),
        "as_published": observer.as_published,
    }


def from_record(record: dict[str, Any], rule: Rule | None = None) -> Observer:
    """A user's rule comes back without its function, unless it is given again."""
    saved = record["rule"]
    if rule is None:
        function = RULES[saved["name"]].function if saved["built_in"] else None
        parameters = tuple(Parameter(**parameter) for parameter in saved["parameters"])
        kind = saved["description"], saved["task"], saved.get("exact", False)
        rule = Rule(saved["name"], function, parameters, *kind)
    # Records without the key are from when the dissertation's defaults were the only ones.
    return Observer(**{"as_published": not rule.exact, **record, "rule": rule})

"""Observers as plain values that JSON can hold. Reading one runs no code."""

from dataclasses import asdict, fields, replace
from typing import Any

from observerzoo.data import needs
from observerzoo.models.observer import Description, Observer
from observerzoo.models.parameters import Parameter
from observerzoo.models.rule import Rule
from observerzoo.models.simulator import Joint, Simulator
from observerzoo.models.zoo import RULES

type Record = dict[str, Any]


def is_built_in(rule: Description) -> bool:
    """By its functions' home, as a copy sent to a worker is no longer the same object."""
    functions = (rule.function or [None]) if isinstance(rule, Joint) else [rule.function]
    homes = [getattr(function, "__module__", "") for function in functions]
    return rule.name in RULES and all(home.startswith("observerzoo.") for home in homes)


def to_record(observer: Observer) -> Record:
    return {
        "name": observer.name,
        "rule": _described(observer.rule) | {"built_in": is_built_in(observer.rule)},
        "precision": observer.precision,
        "settings": dict(observer.settings),
        "priors": dict(observer.priors),
        "effects": dict(observer.effects),
        "as_published": observer.as_published,
    }


def _described(rule: Description) -> Record:
    record: Record = {"name": rule.name, "description": rule.description, "task": rule.task}
    if isinstance(rule, Joint):
        tasks = [[label, _described(simulator)] for label, simulator in rule.tasks.items()]
        return record | {"citation": rule.citation, "column": rule.column, "tasks": tasks}
    record["parameters"] = [asdict(parameter) for parameter in rule.parameters]
    if isinstance(rule, Simulator):
        record |= {"citation": rule.citation, "needs": needs.to_json(rule.needs)}
        record |= {"arguments": rule.arguments, "counts": rule.counts}
        record |= {"published": {name: str(x) for name, x in rule.published.items()}}
    return record


def from_record(record: Record, rule: Description | None = None) -> Observer:
    """A user's rule or simulator comes back without its function, unless it is given again."""
    saved = record["rule"]
    known = rule or (RULES[saved["name"]] if saved["built_in"] else None)
    return Observer(**{**record, "rule": _rebuilt(saved, known)})


def _rebuilt(saved: Record, known: Any) -> Description:
    """As it was declared then, with the function of `known`."""
    name, function = saved["name"], known and known.function
    if "tasks" in saved:
        tasks: Any = {k: _rebuilt(own, known and known.tasks[k]) for k, own in saved["tasks"]}
        return Joint(name, saved["column"], tasks, saved["description"], saved["citation"])
    parameters = tuple(Parameter(**parameter) for parameter in saved["parameters"])
    if "needs" not in saved:
        return Rule(name, function, parameters, saved["description"], saved["task"])
    read: Any = needs.from_json(saved["needs"])
    texts = {key: saved[key] for key in ("description", "citation", "task", "published")}
    rebuilt = Simulator(name, function, parameters, tuple(saved["arguments"]), read, **texts)
    unsaved = {name: getattr(known, name) for name in ("design", "correct", "plots") if known}
    return replace(rebuilt, counts=tuple(saved["counts"]), **unsaved)


def from_format_1(record: Record) -> Record:
    """The record of an observer of format 1, when the published defaults were the only ones."""
    saved, kept = dict(record["rule"]), {field.name for field in fields(Parameter)}
    if is_exact := saved.pop("exact", False):
        saved = _described(RULES[saved["name"]]) | {k: saved[k] for k in ("built_in", "parameters")}
    saved["parameters"] = [
        {key: value for key, value in old.items() if key in kept}
        | {"role": old["role"] if old["role"] in ("criterion", "given") else None}
        | {"integer": old["role"] == "whole"}
        | {"step": (0.0, 0.001) if old["name"] == "prior_present" and not is_exact else None}
        for old in saved["parameters"]
    ]
    return record | {"rule": saved, "as_published": not is_exact}

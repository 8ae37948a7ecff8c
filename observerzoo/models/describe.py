"""An observer in words."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent
from typing import TYPE_CHECKING

from observerzoo.data.messages import counted
from observerzoo.data.responses import Interval, Item, Labels, Responses
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import Layout
from observerzoo.models.rule import Rule
from observerzoo.models.settings import Setting
from observerzoo.models.simulator import Joint

if TYPE_CHECKING:
    from observerzoo.models.observer import Observer

_WORDS = {
    "shared": "free, shared",
    "condition": "free by condition",
    "true": "the true value",
    "auto": "free where set size varies within a condition, else 0",
}


def setting_text(setting: Setting) -> str:
    if not isinstance(setting, str):
        return f"fixed at {setting:g}"
    if "/" in setting:
        return "{} where rho < 1, {} where rho = 1".format(*setting.split("/"))
    return _WORDS.get(setting, f"in turn: {setting}")


def example_layout(observer: Observer, sigma_s: float = 15.0) -> Layout:
    """The observer in a design like the dissertation's, whose last condition has ρ_s = 1.

    A simulator has no such design. It gets one condition, and two values of each `by` column.
    """
    counts = {p.by or "": 2 if p.by else 1 for p in observer.parameters.values()}
    for name, p in observer.parameters.items():
        if "," in (setting := str(observer.settings[name])) and not p.size:
            counts[p.by or ""] = setting.count(",") + 1
    is_search, count = isinstance(observer.rule, Rule), counts.pop("", 1)
    count = 4 if is_search and count == 1 else count
    identical = {str(i + 1): i == count - 1 for i in range(count)}
    levels = {by: tuple(str(i + 1) for i in range(own)) for by, own in counts.items()}
    return Layout(observer, identical, sigma_s if is_search else 1.0, levels=levels)


def describe(
    observer: Observer,
    layout: Layout | None = None,
    priors: Mapping[str, str] | None = None,
    given: Sequence[str] = (),
) -> str:
    """The rule, every parameter with its bounds, and every prior.

    A fit passes the `priors` that it used, and the parameters `given` by a user's own PyMC model.
    """
    layout = layout or example_layout(observer)
    width = max(map(len, layout.parameters)) + 2
    design = counted(len(layout.conditions), "condition")
    design += f" and sigma_s = {layout.sigma_s:g}" * isinstance(observer.rule, Rule)
    design += "".join(f", {len(own)} values of {by}" for by, own in layout.levels.items())
    lines = [
        observer.name + " (with the defaults as published)" * observer.as_published,
        *(f"  {line}" for line in _trial(observer)),
        f"Parameters ({_free(layout)} free for each subject, with {design})",
    ]
    for name, parameter in layout.parameters.items():
        setting = observer.settings.get(name, "shared")
        text = f"free by {setting}" if setting == parameter.by else setting_text(setting)
        if parameter.size:
            text = f"{parameter.size} {'increasing ' * parameter.ordered}values, {text}"
        if name in given:
            text = "given by your PyMC model"
        if name in layout.estimated:
            low, high = parameter.bounds
            text += f"; {low:.3g} to {high:.3g} {parameter.unit}".rstrip()
            whole = "whole, with a prior ∝ 1/value for each subject"
            text += f"; {whole if name in layout.summed else f'{parameter.link} scale'}"
        if name in observer.effects:
            text += f"; shifted by {', '.join(observer.effects[name])}"
        lines.append(f"  {name:{width}}{text}")
    if priors is None:
        priors = {term.name: str(term.prior) for term in group_terms(layout)} | {**observer.priors}
    if priors:
        lines += [
            "Priors, on each parameter's scale: a subject's value in a condition is",
            "  mu + shift + Normal(0, subject_sd) + Normal(0, condition_sd)",
        ]
    lines += [f"  {name:{width + 13}}~ {prior}" for name, prior in sorted(priors.items())]
    return "\n".join(lines)


def _trial(observer: Observer) -> list[str]:
    rule = observer.rule
    if isinstance(rule, Rule) or not observer.needs:
        lines = [f"task: {rule.task}", f"rule: {rule.name}. {rule.description}"]
        return [*lines, f"precision: {observer.precision}"]
    lines = [rule.description] * bool(isinstance(rule, Joint) and rule.description)
    for task, simulator in rule.tasks.items():
        chosen = f"where {rule.column} is {task}: " if isinstance(rule, Joint) else ""
        lines += [
            f"{chosen}{simulator.name}. {simulator.description}".rstrip(),
            f"  reads: {', '.join(simulator.needs.columns) or 'no column'}",
            f"  responds: {_response_text(simulator.needs.responses)}",
            f"  likelihood: {'exact' if simulator.exact else 'simulated'}",
        ]
    return lines + [f"from: {rule.citation}"] * bool(rule.citation)


def _response_text(kind: Responses) -> str:
    if isinstance(kind, Labels):
        return " / ".join(map(str, kind.labels))
    if isinstance(kind, Item):
        return f"the number of an item of {kind.stem}"
    if isinstance(kind, Interval):
        return f"a number from {kind.low:g} to {kind.high:g}"
    return f"an angle, with a period of {kind.period:.4g}"


def _free(layout: Layout) -> int:
    entries = [entry for name in layout.summed for entry in layout.entries[name].values()]
    return len(layout.free_values) + sum(isinstance(entry, str) for entry in entries)


def listing_by_family(families: Mapping[str, Iterable[Observer]]) -> str:
    return "\n\n".join(f"{title}\n{indent(listing(own), '  ')}" for title, own in families.items())


def listing(observers: Iterable[Observer]) -> str:
    """A line for each observer: the factors in which they differ, what is free, or what it does."""
    factors = ("mean_precision", "assumed_correlation")
    factorial: list[tuple[str, ...]] = [("model", "rule", "precision", "free", *factors)]
    others: list[tuple[str, ...]] = [("model", "task", "rule", "precision", "free parameters")]
    simulators: list[tuple[str, ...]] = [("model", "description")]
    for observer in observers:
        rule, names = observer.rule, (observer.name, observer.rule.name, observer.precision)
        if observer.is_plain_search:
            settings = [observer.settings.get(name) for name in factors]
            texts = ["-" if setting is None else setting_text(setting) for setting in settings]
            factorial.append((*names, str(_free(example_layout(observer))), *texts))
        elif observer.needs:
            simulators.append((observer.name, rule.description))
        else:
            others.append((names[0], rule.task, *names[1:], ", ".join(observer.free)))
    note = "\n\nfree: parameters for each subject, with four conditions."
    parts = [(factorial, note), (others, ""), (simulators, "")]
    return "\n\n".join(aligned(rows) + end for rows, end in parts if len(rows) > 1)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)

"""An observer in words."""

from collections.abc import Iterable, Mapping, Sequence

from observerzoo.data.messages import counted
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.settings import Setting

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
    return _WORDS.get(setting, f"by condition: {setting}")


def example_layout(observer: Observer, sigma_s: float = 15.0) -> Layout:
    """The observer in a design like the dissertation's, whose last condition has ρ_s = 1.

    An exact observer, whose task has no such design, gets one condition.
    """
    listed = [str(setting).count(",") + 1 for setting in observer.settings.values()]
    count = max(listed) if max(listed) > 1 or observer.rule.exact else 4
    return Layout(observer, {str(i + 1): i == count - 1 for i in range(count)}, sigma_s)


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
    design += "" if observer.rule.exact else f" and sigma_s = {layout.sigma_s:g}"
    lines = [
        observer.name + " (with the defaults as published)" * observer.as_published,
        f"  task: {observer.rule.task}",
        f"  rule: {observer.rule.name}. {observer.rule.description}",
        f"  precision: {observer.precision}",
        f"Parameters ({_free(layout)} free for each subject, with {design})",
    ]
    for name, parameter in layout.parameters.items():
        text = setting_text(observer.settings[name])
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


def _free(layout: Layout) -> int:
    entries = [entry for name in layout.summed for entry in layout.entries[name].values()]
    return len(layout.free_values) + sum(isinstance(entry, str) for entry in entries)


def listing(observers: Iterable[Observer]) -> str:
    """A line for each observer: the factors in which they differ, or else what is free."""
    factors = ("mean_precision", "assumed_correlation")
    factorial: list[tuple[str, ...]] = [("model", "rule", "precision", "free", *factors)]
    others: list[tuple[str, ...]] = [("model", "task", "rule", "precision", "free parameters")]
    for observer in observers:
        rule, names = observer.rule, (observer.name, observer.rule.name, observer.precision)
        if observer.is_plain_search:
            settings = [observer.settings.get(name) for name in factors]
            texts = ["-" if setting is None else setting_text(setting) for setting in settings]
            factorial.append((*names, str(_free(example_layout(observer))), *texts))
        else:
            others.append((names[0], rule.task, *names[1:], ", ".join(observer.free)))
    note = "\n\nfree: parameters for each subject, with four conditions."
    parts = [(factorial, note), (others, "")]
    return "\n\n".join(aligned(rows) + end for rows, end in parts if len(rows) > 1)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in rows)

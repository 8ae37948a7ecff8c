"""An observer in words."""

from collections.abc import Iterable

from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.settings import Setting

_WORDS = {"shared": "free, shared", "condition": "free by condition", "true": "the true value"}


def setting_text(setting: Setting) -> str:
    if not isinstance(setting, str):
        return f"fixed at {setting:g}"
    if "/" in setting:
        return "{} where rho < 1, {} where rho = 1".format(*setting.split("/"))
    return _WORDS.get(setting, f"by condition: {setting}")


def example_layout(observer: Observer, sigma_s: float = 15.0) -> Layout:
    """The observer in a design like the dissertation's, whose last condition has ρ_s = 1."""
    listed = [str(setting).count(",") + 1 for setting in observer.settings.values()]
    count = max(listed) if max(listed) > 1 else 4
    return Layout(observer, {str(i + 1): i == count - 1 for i in range(count)}, sigma_s)


def describe(observer: Observer, layout: Layout | None = None) -> str:
    """The rule, every parameter with its bounds, and every prior."""
    layout = layout or example_layout(observer)
    width = max(map(len, layout.parameters)) + 2
    lines = [
        observer.name,
        f"  rule: {observer.rule.name}. {observer.rule.description}",
        f"  precision: {observer.precision}",
        f"Parameters ({len(layout.slots)} free for each subject, with {len(layout.conditions)} "
        f"conditions and sigma_s = {layout.sigma_s:g})",
    ]
    for name, parameter in layout.parameters.items():
        text = setting_text(observer.settings[name])
        if name in layout.free:
            low, high = parameter.bounds
            text += f"; {low:.3g} to {high:.3g} {parameter.unit}".rstrip()
            text += f"; {parameter.link} scale"
        if name in observer.effects:
            text += f"; shifted by {', '.join(observer.effects[name])}"
        lines.append(f"  {name:{width}}{text}")
    lines += [
        "Priors, on each parameter's scale: a subject's value in a condition is",
        "  mu + shift + Normal(0, subject_sd) + Normal(0, condition_sd)",
    ]
    terms = sorted(group_terms(layout), key=lambda term: term.name)
    priors = {term.name: str(term.prior) for term in terms} | dict(observer.priors)
    lines += [f"  {name:{width + 13}}~ {prior}" for name, prior in priors.items()]
    return "\n".join(lines)


def listing(observers: Iterable[Observer]) -> str:
    """A line for each observer: the factors in which they differ."""
    rows = [("model", "rule", "precision", "free", "mean_precision", "assumed_correlation")]
    for observer in observers:
        settings = [observer.settings.get(name) for name in rows[0][4:]]
        texts = ["-" if setting is None else setting_text(setting) for setting in settings]
        free = str(len(example_layout(observer).slots))
        rows.append(
            (observer.name, observer.rule.name, observer.precision, free, texts[0], texts[1])
        )
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    lines = ["".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, "", "free: parameters for each subject, with four conditions."])

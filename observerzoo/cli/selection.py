"""The options that choose and change observers, declared once for every command."""

import functools
import inspect
import runpy
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from observerzoo.errors import InputError

if TYPE_CHECKING:
    from observerzoo.models.observer import Observer
    from observerzoo.models.rule import Rule


def _option(flag: str, placeholder: str, text: str) -> Any:
    return typer.Option(flag, metavar=placeholder, help=text, rich_help_panel="Choosing observers")


@dataclass(frozen=True)
class Selection:
    """What the user typed. Repeating --rule, --precision or one --set makes a factor."""

    model: Annotated[
        list[str] | None,
        _option("--model", "NAME", "A model, all (the 20), or a TOML file of models. Repeatable."),
    ] = None
    rule: Annotated[
        list[str] | None, _option("--rule", "NAME", "Another decision rule. Repeat to try each.")
    ] = None
    precision: Annotated[
        list[str] | None,
        _option("--precision", "NAME", "equal, gamma, lognormal, weibull or loguniform. Likewise."),
    ] = None
    settings: Annotated[
        list[str] | None,
        _option("--set", "NAME=SETTING", "Such as lapse=0.02 or lapse=condition. Likewise."),
    ] = None
    priors: Annotated[
        list[str] | None,
        _option("--prior", "NAME=PRIOR", "Such as 'lapse_mu=Normal(-3, 1)'. Likewise."),
    ] = None
    effects: Annotated[
        list[str] | None,
        _option("--effect", "NAME=COLUMN", "Let a group, covariate or trial column shift it."),
    ] = None
    script: Annotated[
        list[str] | None,
        _option("--script", "FILE.py", "Run this file for your own simulators and rules."),
    ] = None
    label: Annotated[str | None, _option("--name", "NAME", "What to call the changed model.")] = (
        None
    )
    as_published: Annotated[
        bool, _option("--as-published", "", "As their papers have them: the 20 with no free lapse.")
    ] = False

    def own(self) -> list[Rule | Observer]:
        return [item for path in self.script or () for item in read_script(Path(path))]

    def observers(self, default: Iterable[str] = ()) -> list[Observer]:
        """The chosen models. `default` names those to start from when there is no --model."""
        from observerzoo.models.factorial import by_name, distinct, read_models

        own = self.own()
        if not (names := self.model or list(default)):
            raise InputError("Name an observer with --model; `observerzoo models` lists them.")
        bases: list[Any] = []
        for name in names:
            is_file = name.lower().endswith(".toml")
            bases += read_models(name, own, as_published=self.as_published) if is_file else [name]
        factors: dict[str, Any] = _pairs("--set", self.settings, "lapse=shared")
        if reserved := factors.keys() & {"name", "priors", "effects", "as_published"}:
            raise InputError(f"--set takes a parameter, not {min(reserved)}. See --help.")
        priors = _pairs("--prior", self.priors, "lapse_mu=Normal(-3,1)")
        factors["priors"] = [dict(zip(priors, x, strict=True)) for x in product(*priors.values())]
        factors["effects"] = _pairs("--effect", self.effects, "mean_precision=group")
        factors["as_published"] = self.as_published
        given = {"rule": self.rule, "precision": self.precision, "name": self.label}
        return distinct(by_name(bases, factors | {k: v for k, v in given.items() if v}, own))

    def observer(self, default: Iterable[str] = ()) -> Observer:
        """The chosen model, for a command that takes just one."""
        first, *others = self.observers(default)
        if others:
            raise InputError(
                f"This command takes one model, but the options make {len(others) + 1}: "
                f"{first.name}, {others[0].name}{', ...' * (len(others) > 1)}. Choose one."
            )
        return first


def with_selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's keyword-only parameter `selection` by the options that make one."""
    signature = inspect.signature(command)
    fields = inspect.signature(Selection).parameters
    options = [option for option in signature.parameters.values() if option.name != "selection"]
    options += [field.replace(kind=field.KEYWORD_ONLY) for field in fields.values()]

    @functools.wraps(command)
    def choosing(*arguments: Any, **keywords: Any) -> None:
        selection = Selection(**{name: keywords.pop(name) for name in fields if name in keywords})
        command(*arguments, **keywords, selection=selection)

    choosing.__annotations__ = {option.name: option.annotation for option in options}
    choosing.__signature__ = signature.replace(parameters=options)  # type: ignore[attr-defined]
    return choosing


def read_script(path: Path) -> list[Rule | Observer]:
    """Run a user's file, and return the rules and observers that it defines, also in lists."""
    from observerzoo.compiler import FunctionError
    from observerzoo.models.factorial import distinct
    from observerzoo.models.observer import Observer
    from observerzoo.models.rule import Rule

    if not path.is_file():
        raise InputError(f"There is no script {path}.")
    sys.path.append(str(path.resolve().parent))
    try:
        # Under a name that cannot be imported, its functions travel to workers by value.
        values = runpy.run_path(str(path), run_name="observerzoo_script").values()
    except FunctionError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise InputError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if not (own := [item for item in items if isinstance(item, Rule | Observer)]):
        raise InputError(
            f"{path} defines no rule or observer. Declare one with @observerzoo.simulator."
        )
    distinct(item for item in own if isinstance(item, Observer))
    return own


def _pairs(flag: str, texts: list[str] | None, example: str) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts or ()):
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise InputError(f"{flag} {text} needs a name and a value, such as {example}.")
        pairs.setdefault(name.replace("-", "_"), []).append(value)
    return pairs

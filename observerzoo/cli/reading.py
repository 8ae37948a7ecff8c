"""The reader's options, declared once for every command that reads trials."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from observerzoo.errors import InputError

# Each keyword of `read_trials`, with its type, its placeholder and its help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "task": (str, "NAME", "Where the columns do not tell, such as mean_orientation."),
    "sigma_s": (float, "X", "The distractors' SD in degrees, where no column gives it."),
    "rho": (float, "X", "The distractors' correlation, where no column gives it."),
    "columns": (
        list[str],
        "ROLE=NAME",
        "The file's name for a column, such as response=key or condition=cue,delay. Repeatable.",
    ),
    "where": (
        list[str],
        "COLUMN=VALUE[,VALUE…]",
        "Keep only these rows, such as subject=1,2. Repeated, all must hold.",
    ),
    "missing": (list[str], "VALUE", "A value that stands for no item or no response. Repeatable."),
    "present": (str, "VALUE", 'The response that means "present", such as 2 or j.'),
    "absent": (str, "VALUE", 'The response that means "absent"; any third is no response.'),
    "present_column": (str, "NAME", 'The column that holds each subject\'s key for "present".'),
    "target_code": (str, "VALUE", "The value of target_present that means present."),
    "angles": (str, "SCALE", "The file's scale: degrees, radians, 0-180, 0-360 or 0-pi."),
    "target": (float, "X", "The target's orientation on that scale, if it is not 0."),
    "distractor_mean": (float, "X", "The distractors' mean on that scale, if not the target's."),
    "sheet": (str, "NAME", "The sheet or variable of a file that has several tables; * for all."),
    "keep": (list[str], "NAME", "Save this further column with a result. Repeatable."),
    "trust": (bool, None, "Go on, with a warning, when the data look wrong."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reading` by the reader's options.

    The command gets those that the user gave as `reading`, a dict of keywords for `read_trials`.
    An option that the command declares itself, such as its own `rho`, is left to it.
    """
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for name, parameter in signature.parameters.items() if name != "reading"]
    added = [_parameter(name) for name in _OPTIONS if name not in signature.parameters]

    @functools.wraps(command)
    def wrapper(*arguments: Any, **keywords: Any) -> None:
        given = {parameter.name: keywords.pop(parameter.name, None) for parameter in added}
        reading = {name: v for name, v in given.items() if v is not None and v is not False}
        if "columns" in reading:
            reading["columns"] = _columns(reading["columns"])
        if "where" in reading:
            reading["where"] = _where(reading["where"])
        command(*arguments, **keywords, reading=reading)

    wrapper.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return wrapper


def _parameter(name: str) -> inspect.Parameter:
    kind, placeholder, text = _OPTIONS[name]
    flag = "--column" if name == "columns" else "--" + name.replace("_", "-")
    declared = typer.Option(
        flag, metavar=placeholder, help=text, show_default=False, rich_help_panel="Reading the data"
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind if kind is bool else kind | None, declared],
    )


def _columns(pairs: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        role, name = _sides("--column", pair, "ROLE=NAME, such as response=key")
        role = role.replace("-", "_")
        columns[role] = f"{columns[role]},{name}" if role in columns else name
    return columns


def _where(pairs: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for pair in pairs:
        name, text = _sides("--where", pair, "COLUMN=VALUE, such as subject=1,2")
        values = [value.strip() for value in text.split(",")]
        where[name] = [value for value in where.get(name, values) if value in values]
        if not where[name]:
            raise InputError(f"No row has two values of {name}. To keep both, write {name}=A,B.")
    return where


def _sides(flag: str, pair: str, form: str) -> tuple[str, str]:
    left, _, right = (part.strip() for part in pair.partition("="))
    if not (left and right):
        raise InputError(f"{flag} {pair} needs the form {form}.")
    return left, right

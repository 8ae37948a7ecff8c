"""Self-contained HTML pages, and tables as text, from the templates beside this file."""

import re
from base64 import b64encode
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from observerzoo.files import replacing
from observerzoo.reports.style import to_png


def embedded(figure: Figure) -> str:
    """A figure as the address of an image that a page holds itself."""
    return "data:image/png;base64," + b64encode(to_png(figure)).decode()


def cell(value: object) -> str:
    """A table's value for reading; the CSV files keep every digit."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    if isinstance(value, int | np.integer):
        return f"{value:,}".replace("-", "−")
    if isinstance(value, float | np.floating):
        size = abs(float(value))
        form = ",.1f" if size >= 10 else ".2f" if size >= 1 else "#.3g" if size else ".0f"
        return f"{value:{form}}".replace("-", "−")
    return str(value)


def markdown(table: pd.DataFrame) -> str:
    """A table in GitHub's Markdown, with numbers to the right."""
    rows = [table.columns, *table.itertuples(index=False)]
    lines = [[re.sub(r"([|<*$\\])", r"\\\1", cell(value)) for value in row] for row in rows]
    lines.insert(1, ["--:" if kind.kind in "fiu" else "---" for kind in table.dtypes])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("observerzoo.reports"),
        autoescape=lambda name: not str(name).endswith(".md"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"cell": cell, "embedded": embedded, "markdown": markdown}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def write_page(path: Path, template: str, **values: object) -> Path:
    """Fill a template and write it, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(render(template, **values), encoding="utf-8")
    return path

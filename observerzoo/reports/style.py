"""What all figures share. Nothing here touches pyplot or rcParams: a user's own style applies."""

import re
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike
from PIL import Image

from observerzoo.files import replacing
from observerzoo.models.parameters import Parameter

BLUE, RED, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK, GREY = "#E69F00", "#56B4E9", "#000000", "#999999"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK)
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
MARKERS = ("o", "s", "^", "D", "v", "P", "X")

WIDTH = 10.0
"""Inches. Across a printed page, 10-point text in a figure this wide comes out at 7 points."""
LINE = 0.17
"""Inches, for a line of text."""


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    tick_height = 0.0
    """Inches that each row has gained for its tick labels."""

    def _repr_png_(self) -> bytes:
        return to_png(self, dpi=100)


def new_figure(width: float = WIDTH, height: float = 3.2) -> Figure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def panels(
    count: int = 1, columns: int = 4, height: float = 2.6, width: float = WIDTH, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels in reading order; `height` is a row's. Takes sharex and sharey."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure(width, rows * height + 0.4)
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    for above in axes[max(count - columns, 0) : count]:
        above.tick_params(labelbottom=True)
    return figure, [tidy(one) for one in axes[:count]]


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_prop_cycle(color=COLOURS)
    return axes


def pen(index: int) -> dict[str, Any]:
    """The colour and marker of a series, so that it can be told apart in greyscale too."""
    turn, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "marker": MARKERS[(place + turn) % len(MARKERS)]}


def literal(text: object) -> str:
    """A user's text, which Matplotlib would otherwise read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def wrapped(text: object, width: int = 28) -> str:
    """`literal`, on as many lines as it needs, so that no name is cut."""
    lines = [""]
    for word in re.findall(rf"[^\s_-]{{1,{width}}}[\s_-]?|[\s_-]", str(text)):
        if len(lines[-1] + word.rstrip()) > width and lines[-1]:
            lines.append("")
        lines[-1] += word
    return literal("\n".join(map(str.rstrip, lines)))


def quantity(parameter: Parameter) -> str:
    """An axis label, such as "mean precision (1/deg²)"."""
    name = parameter.name.replace("_", " ")
    return wrapped(f"{name} ({parameter.unit})" if parameter.unit else name)


def tick_labels(labels: Sequence[object], room: int) -> tuple[list[str], bool, float]:
    """Names that share `room` characters along x, whether they are turned, and the inches added."""
    each = max(room // len(labels) - 1, 1)
    turned = any(len(word) > each for label in labels for word in re.split(r"[\s_-]", str(label)))
    names = [wrapped(label, 20 if turned else each) for label in labels]
    lines = [name.split("\n") for name in names]
    if turned:
        return names, True, max(LINE / 2 * max(len(x) for own in lines for x in own) - LINE, 0)
    return names, False, LINE * (max(map(len, lines)) - 1)


def name_ticks(axis: Axis, labels: Iterable[object], room: int = 30, most: int = 40) -> None:
    """Label positions 0, 1, … of `axes.xaxis` or `axes.yaxis`; every few, if more than `most`.

    Labels along x share `room` characters, and a figure of ours grows by the height that they add.
    """
    every = list(labels)
    places = range(0, len(every), -(-len(every) // most))
    shown = [every[place] for place in places]
    if not isinstance(axis, XAxis):
        axis.set_ticks(places, [wrapped(label) for label in shown])
        return
    names, turned, inches = tick_labels(shown, room)
    axis.set_ticks(places, names, rotation=90 * turned)
    figure, cell = axis.get_figure(root=False), axis.axes.get_subplotspec()
    if isinstance(figure, NotebookFigure) and cell and inches > figure.tick_height:
        rows = cell.get_geometry()[0]
        figure.set_figheight(figure.get_figheight() + rows * (inches - figure.tick_height))
        figure.tick_height = inches


def plain_log_ticks(axis: Axis) -> None:
    """Write 0.1, 0.2, 0.5 along a logarithmic axis, once its limits are settled."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    # Labels side by side need more room than labels one above another.
    decades *= 1.5 if isinstance(axis, XAxis) else 1
    subs = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.9 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=subs))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def ring(axes: Axes, x: ArrayLike, y: ArrayLike, label: str) -> None:
    """Draw attention to some points."""
    axes.plot(x, y, "o", ms=11, mfc="none", mec=BLACK, mew=1, label=label)


def legend(figure: Figure | SubFigure, axes: Sequence[Axes], columns: int = 5) -> None:
    """One legend under the figure, with each label of these panels once."""
    entries = {
        label: handle
        for one in axes
        for handle, label in zip(*one.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(), entries.keys(), loc="outside lower center", ncols=columns, frameon=False
    )


def to_png(figure: Figure, dpi: float = 120, colours: int = 96) -> bytes:
    """A PNG with a palette, which is about a quarter of the usual size."""
    raw, packed = BytesIO(), BytesIO()
    figure.savefig(raw, format="tiff", dpi=dpi, facecolor="white")
    picture = Image.open(raw).convert("RGB").quantize(colours, Image.Quantize.FASTOCTREE)
    # The octree averages white with its neighbours, which would tint the background.
    picture.putpalette([255 if value > 250 else value for value in picture.getpalette() or ()])
    picture.save(packed, "png")
    return packed.getvalue()


def save(figure: Figure, path: Path) -> None:
    """Write a figure, whole or not at all, in the format that its name ends with."""
    with replacing(path) as scratch:
        if path.suffix == ".png":
            scratch.write_bytes(to_png(figure, dpi=150, colours=192))
        else:
            figure.savefig(scratch, format=path.suffix[1:], dpi=300)

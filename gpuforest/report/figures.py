"""Plots as pictures that a page can hold."""

import base64
import io
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from gpuforest.plot.canvas import FIGURE, NotApplicableError


class Picture(NamedTuple):
    title: str
    caption: str
    svg: str  # in base 64


def draw(plot: Callable[..., Any], caption: str, *arguments: Any, **options: Any) -> Picture:
    figure, svg = Figure(**FIGURE), io.BytesIO()
    title = plot(*arguments, ax=figure.add_subplot(), **options).get_title().replace("\n", ". ")
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Picture(title, caption, base64.b64encode(svg.getvalue()).decode())


def if_applicable(plot: Callable[..., Any], caption: str, *arguments: Any, **options: Any) -> list[Picture]:
    try:
        return [draw(plot, caption, *arguments, **options)]
    except NotApplicableError:
        return []

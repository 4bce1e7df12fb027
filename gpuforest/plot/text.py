"""Users' names, drawn as they are written."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axis import Axis, XAxis
from matplotlib.ft2font import FT2Font

MOST_TICKS = 25
_LEVEL_WIDTH = 44  # the characters that fit side by side under a plot


def shortened(names: Iterable[Any], width: int) -> list[str]:
    """The names on one line each, cut to `width`, and numbered if the cut makes two alike."""
    short = [_shorten(str(name), width) for name in names]
    uses = Counter(short)
    return [name if uses[name] == 1 else f"{name} ({place})" for place, name in enumerate(short, 1)]


def literal(*texts: str) -> dict[str, Any]:
    """Text properties that turn markup off, and add installed fonts for letters that the default one lacks."""
    fallbacks = {_family_with(letter) for letter in set("".join(texts)) if not letter.isascii()}
    families = [*rcParams["font.family"], *sorted(filter(None, fallbacks))]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def name_ticks(axis: Axis, names: Iterable[Any], width: int = 16, most: int = MOST_TICKS) -> None:
    """Put the names at 0, 1, ..., leaving out some at even steps if there are more than `most`."""
    labels = shortened(names, width)
    places = range(0, len(labels), -(-len(labels) // most))
    labels = [labels[place] for place in places]
    properties = literal(*labels)
    if isinstance(axis, XAxis) and len(labels) * (max(map(_width, labels)) + 1) > _LEVEL_WIDTH:
        properties |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if len(labels) > 15:
        properties["fontsize"] = "small"
    axis.set_ticks(places, labels, **properties)


def name_axis(axis: Axis, name: Any) -> None:
    (label,) = shortened([name], 48)
    axis.set_label_text(label, **literal(label))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _shorten(name: str, width: int) -> str:
    # SVG, being XML, cannot hold control characters or unassigned ones.
    name = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs", "Cn") else letter for letter in name)
    if _width(name) <= width:
        return name
    # Long names tend to differ at their ends, so the middle goes.
    kept = (width - 1) * len(name) // _width(name)
    return f"{name[: kept - kept // 2]}…{name[len(name) - kept // 2 :]}"


@cache
def _family_with(letter: str) -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != "DejaVu Sans", font.name))
    for font in fonts:
        # Last Resort has every letter, each as a box.
        if font.style == "normal" and font.weight in (400, "normal") and "LastResort" not in font.name.replace(" ", ""):
            with suppress(OSError, RuntimeError):  # removed since matplotlib listed it, or unreadable
                if FT2Font(font.fname).get_char_index(ord(letter)):
                    return font.name
    return None

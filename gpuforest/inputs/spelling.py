"""When two names are the same: of columns, levels, labels, samples and co-data alike.

Spaces and Unicode form never matter. Case matters only between names that are both known.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


def as_text(value: Any) -> str:
    """A value as a name. A gap in a column turns its integers into floats, which must not rename them."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else normalize("NFC", str(value))


def essence(text: str) -> str:
    """What two spellings of one name have in common."""
    return "".join((text if text.isascii() else normalize("NFKC", text).translate(_INVISIBLE)).split())


def _caseless(text: str) -> str:
    return essence(text).casefold()


def _as_number(text: str) -> str:
    """One spelling for True, 1 and 01, and for a fraction in either precision: readers turn one into another."""
    try:
        value = float({"True": 1, "False": 0}.get(text, text))
    except ValueError:
        return text
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return f"{value:.6g}" if abs(value) < 1e3 else text


def _loosely_as_number(text: str) -> str:
    return _as_number(text.strip().capitalize())


class Vocabulary:
    """Finds names among known ones: as written, or else by the closest reading that fits just one."""

    def __init__(self, known: Sequence[str], *, numbers: bool = False, literally: bool = False) -> None:
        self._known = known
        self._readings: list[Callable[[str], str]] = [str] if literally else [str, essence, _caseless]
        if numbers:
            self._readings.append(_as_number if literally else _loosely_as_number)

    @cached_property
    def _places(self) -> dict[Callable[[str], str], dict[str, int]]:
        return {}

    def find(self, names: Sequence[str]) -> np.ndarray:
        """Each name's place among the known ones, or -1."""
        found = np.full(len(names), -1, np.int64)
        for read in self._readings:
            if not len(left := np.flatnonzero(found < 0).tolist()):
                break
            if read not in self._places:
                keys = list(map(read, self._known))
                uses = Counter(keys)
                self._places[read] = {key: place for place, key in enumerate(keys) if uses[key] == 1}
            places = self._places[read]
            found[left] = [places.get(read(names[number]), -1) for number in left]
        return found

    def repeats(self, names: Iterable[str]) -> list[str]:
        """Those of some names that were not found because several known ones fit."""
        uses = Counter(map(_caseless, self._known))
        return [name for name in names if uses[_caseless(name)] > 1]


def merge_spellings(texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The first spelling of each distinct name, and each text's place among those."""
    firsts: dict[str, tuple[int, str]] = {}
    places = [firsts.setdefault(essence(text), (len(firsts), text))[0] for text in texts]
    return [text for _, text in firsts.values()], np.array(places, np.int64)


def case_twins(names: Iterable[str]) -> list[str]:
    """The distinct names that differ from another only in case."""
    families = defaultdict(list)
    for name in names:
        families[_caseless(name)].append(name)
    return [name for family in families.values() if len(family) > 1 for name in family]

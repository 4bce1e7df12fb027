"""What a column of text is meant to hold. Tables in Python and files at the command line are judged alike."""

import re
from collections.abc import Sequence
from typing import Literal

Kind = Literal["number", "date", "text"]
NUMBER: Kind = "number"
DATE: Kind = "date"
TEXT: Kind = "text"

PLAIN_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity|nan))"
SEPARATED_NUMBER = r"[+−-]?\d+(?:[.,'’\s]\d+)+(?:[eE][+-]?\d+)?"
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:Z|[+-]\d\d(?::?\d\d)?))?)?"
_GAP_MARK = r"(?i:[?.-]?|NA|N/A|NULL)"
# What a person would call a number: 1,5 and 1 000, but also <0.1, (12), $5, 40% and 3 kg.
_UNIT = r"[-)%*\"$€£¥]*|\s(?:[^\W\d]|[°/]){1,3}"
_LIKE_NUMBER = rf"{PLAIN_NUMBER}|\W*(?:[A-Z]{{3}} -?)?\d[\d.,．'’_\s]*(?:[eE][+-]?\d+)?(?:{_UNIT})"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_LIKE_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    rf"|\d\d?\.?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:,?[T ]\d.*)?"
)
_MOST_JUDGED = 2000
_FEW_LEVELS = 10


def guess_kind(distinct: Sequence[str], n_cells: int) -> Kind:
    """The kind that a column's distinct values suggest. Reading it as that kind may then fail, and say why.

    A few levels that recur, such as 10 mg and 20 mg, lose nothing as categories. Many would lose their order.
    """
    values = [value.strip() for value in distinct[:: 1 + len(distinct) // _MOST_JUDGED]]

    def count(pattern: str) -> int:
        return sum(map(bool, map(re.compile(pattern).fullmatch, values)))

    if values and count(ISO_DATE) == len(values):
        return DATE
    are_measurements = 2 * len(distinct) > n_cells
    enough = len(values) * (0.5 if are_measurements else 0.8 if len(distinct) >= _FEW_LEVELS else 2)
    if values and count(_LIKE_DATE) >= enough:
        return DATE
    n_numbers, n_gaps = count(f"{PLAIN_NUMBER}|{SEPARATED_NUMBER}"), count(_GAP_MARK)
    is_all_numbers = n_numbers + n_gaps == len(values) and (n_numbers > 1 or not n_gaps)
    return NUMBER if is_all_numbers or count(_LIKE_NUMBER) >= enough else TEXT

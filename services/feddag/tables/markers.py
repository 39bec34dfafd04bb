"""The words that people and programs write in place of a value."""

import re
from collections.abc import Collection
from string import ascii_lowercase

from feddag.names import name_key

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_COMMON = frozenset(
    ("na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "\\n", "?", ".", *_SPREADSHEET_ERRORS)
)
# Tetrad writes a star. Stata and SAS give the reason for a gap as .a to .z, and SAS also as ._
_ALWAYS = _COMMON | {"*", "._", *(f".{letter}" for letter in ascii_lowercase)}
# Among words these are answers: "Complications: None", "Culture: -".
_AMONG_NUMBERS = frozenset(("none", "missing", "unknown", "-", "--", "\u2013", "\u2014"))
# Sites store hashes of rows in which these cells count as empty, so this set may never change.
UNHASHED = _COMMON | _AMONG_NUMBERS
_TWO_CAPITALS = re.compile("[A-Z]{2}")


def is_marker(label: str) -> bool:
    """Whether `label` means 'not recorded' in a column of numbers."""
    key = name_key(label)
    return key in _ALWAYS or key in _AMONG_NUMBERS


def is_no_answer(label: str) -> bool:
    """Whether a code's value label means 'not recorded'. In 0 = "None" it is the answer."""
    return is_marker(label) and name_key(label) != "none"


def missing_labels(labels: Collection[str], has_numbers: bool) -> set[str]:
    """Return those of a column's text labels that mean 'not recorded'."""
    markers = {label for label in labels if is_marker(label)}
    words = [label for label in labels if label not in markers]
    if has_numbers and not words:
        return markers
    missing = {label for label in markers if name_key(label) in _ALWAYS}
    if len(words) > 1 and all(_TWO_CAPITALS.fullmatch(word) for word in words):
        missing.discard("NA")  # Beside EU and AS it is North America.
    if "**" in words:
        missing.discard("*")  # a rating of one star
    return missing

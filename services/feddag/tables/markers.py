"""The words that people and programs write in place of a value."""

import re
from collections.abc import Collection

from feddag.names import name_key

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_ALWAYS = frozenset(
    ("na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "\\n", "?", ".", *_SPREADSHEET_ERRORS)
)
# Among words these are answers: "Complications: None", "Culture: -".
_AMONG_NUMBERS = frozenset(("none", "missing", "unknown", "-", "--", "\u2013", "\u2014"))
_TWO_CAPITALS = re.compile("[A-Z]{2}")


def is_marker(label: str) -> bool:
    """Whether `label` means 'not recorded' in a column of numbers."""
    key = name_key(label)
    return key in _ALWAYS or key in _AMONG_NUMBERS


def missing_labels(labels: Collection[str], has_numbers: bool) -> set[str]:
    """Return those of a column's text labels that mean 'not recorded'."""
    markers = {label for label in labels if is_marker(label)}
    words = [label for label in labels if label not in markers]
    if has_numbers and not words:
        return markers
    missing = {label for label in markers if name_key(label) in _ALWAYS}
    if len(words) > 1 and all(_TWO_CAPITALS.fullmatch(word) for word in words):
        missing.discard("NA")  # Beside EU and AS it is North America.
    return missing

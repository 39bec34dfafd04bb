"""How the label of a category is spelt, compared and ordered."""

import re
from collections.abc import Iterable

from feddag.names import name_key

Label = bool | int | float | str

# Whole numbers of 16 digits or more are not numbers here: a float would merge neighbours.
PLAIN_NUMBER = r"[+-]?(?:\d{1,15}|\d+\.\d*|\.\d+|(?:\d+\.?\d*|\.\d+)[eE][+-]?\d+)"
_PLAIN_NUMBER = re.compile(PLAIN_NUMBER)
_TRUTH = {"false": "0", "true": "1"}

BLANK = "(blank)"  # As a declared level, it stands for the empty cells.


def label_number(label: str) -> float | None:
    """Return the number that `label` spells, if it spells one."""
    return float(label) if _PLAIN_NUMBER.fullmatch(label) else None


def label_text(label: Label) -> str:
    """Spell a label for display, so that 1, 1.0 and " 1 " all become "1"."""
    text = " ".join(str(label).split())
    number = label_number(text)
    # Fifteen digits survive a spreadsheet, and adding zero turns -0 into 0.
    return text if number is None else f"{number + 0.0:.15g}"


def label_key(label: Label) -> str:
    """Return what two spellings of one label have in common. True is 1, and false is 0."""
    key = name_key(label_text(label).rstrip("\0"))  # Fixed-width exports pad with NUL.
    return _TRUTH.get(key, key)


def label_code(label: Label) -> float | None:
    """Return the number that a label stands for, however it is spelt: True is 1."""
    return label_number(label_key(label))


def is_code(label: Label) -> bool:
    return label_code(label) is not None


def sorted_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Return each label once: numbers first and by value, then words alphabetically."""
    spellings = {label_key(label): label for label in sorted(labels, reverse=True)}

    def position(key: str) -> tuple[bool, float, str]:
        number = label_number(key)
        return number is None, number or 0.0, key

    return tuple(spellings[key] for key in sorted(spellings, key=position))

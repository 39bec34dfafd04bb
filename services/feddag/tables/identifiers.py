"""Recognise columns that say who a patient is, or when, rather than how they are."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

_WHO = "patient|pat|pt|subject|subj|participant|person|individual|record|member"
_WHAT = "case|study|sample|encounter|admission|hospital|chart|account|nhs|serial|row|phone"
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|identifier|mrn|ssn|uuid|guid|e ?mail|surname|pseudonym)|id .*"
    rf"|({_WHO}|{_WHAT}) ?(id|no|nr|num|number|key)|({_WHO}) ?(code|name)?"
    r"|((first|last|full|family|given) ?)?name|usubjid|[ep]id|(tele)?phone"
)
_DATE_NAME = re.compile(r"(.* )?(date|dob|birthdate|datetime|timestamp)|date of .*")
_YES_OR_NO = {"0", "1", "yes", "no", "true", "false", "y", "n"}
_SERIAL = re.compile(r"((?:[^\W\d]|#)(?:.*\D)?)(\d+)")
_LONG_CODE = re.compile(r"[\w#/-]*\d{5}[\w/-]*|\S+@\S+\.\w+|[\da-f-]{16,}", re.IGNORECASE)
# Measurements that should have tied this often by chance fail to in one column of 8,000.
_EXPECTED_TIES = 9
# More numbered labels than this are subjects (S1 to S30) rather than stages or grades.
_MOST_NUMBERED_LEVELS = 15


def named_as_identifier(name: str, labels: Collection[str]) -> bool:
    """Whether the header says that the column identifies people. A yes-or-no column cannot."""
    answers = bool(labels) and all(label.lower() in _YES_OR_NO for label in labels)
    return not answers and bool(_IDENTIFIER_NAME.fullmatch(_words(name)))


def named_as_date(name: str) -> bool:
    """Whether the header says that the column holds dates, as 20240131 or a day number may be."""
    return bool(_DATE_NAME.fullmatch(_words(name)))


def are_serial_numbers(distinct: NDArray[np.float64], rows: int) -> bool:
    """Whether sorted whole numbers lie too densely to have no ties by chance."""
    if len(distinct) < max(rows, 2):
        return False
    # The middle half is enough, and is not stretched by a second series of numbers.
    span = 2 * (distinct[3 * rows // 4] - distinct[rows // 4])
    return bool(rows * rows >= 2 * _EXPECTED_TIES * span)


def are_serial_labels(labels: Collection[str]) -> bool:
    """Whether labels are issued codes, such as P001, however often each is repeated."""
    if labels and all(_LONG_CODE.fullmatch(label) for label in labels):
        return True
    matches = [match for label in labels if (match := _SERIAL.fullmatch(label))]
    if len(matches) < max(len(labels), 2) or len({match[1].lower() for match in matches}) > 1:
        return False
    return (
        len(labels) > _MOST_NUMBERED_LEVELS
        or all(len(match[2]) >= 3 for match in matches)
        or any(len(match[2]) > 1 and match[2].startswith("0") for match in matches)
        or bool(_IDENTIFIER_NAME.fullmatch(_words(matches[0][1])))
    )


def _words(name: str) -> str:
    """Split PatientID, patient_id and "Patient #" into lower-case words."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name.replace("#", " no "))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))

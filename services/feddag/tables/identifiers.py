"""Recognise columns that say who a patient is, or when, rather than how they are."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from feddag.tables.markers import is_marker

_WHO = "patient|pat|pt|subject|subj|participant|person|individual|record|member"
_WHAT = "case|study|sample|encounter|admission|hospital|chart|account|nhs|serial|row|phone"
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|identifier|mrn|ssn|uuid|guid|e ?mail|surname|pseudonym)|id .*"
    rf"|({_WHO}|{_WHAT}) ?(id|no|nr|num|number|key)|({_WHO}) ?(code|name)?"
    r"|((first|last|full|family|given) ?)?name|usubjid|[ep]id|(tele)?phone"
)
_DATE_NAME = re.compile(r"(.* )?(date|dob|birthdate|datetime|timestamp)|date of .*")
# age_at_index_date and days_since_date are measurements that only mention a date.
_MENTIONS_DATE = re.compile(
    r"(.* )?(age|days|weeks|months|years) .*|.+ (at|on|to|by|from|since|before|after|until) .*"
)
# Days since 1900, 1960 or 1970; then YYYYMMDD; then seconds, or less, since one of those years.
_DATE_NUMBERS = ((5_000, 80_000), (19000101, 21001231), (1e8, np.inf))
_CODE_SYSTEM = "concept|icd|atc|loinc|snomed|rxnorm|rxcui|ndc|cpt|hcpcs|opcs|drg|meddra"
_CODED = (
    "diagnosis|diag|dx|condition|procedure|drug|medication|treatment|arm|cause"
    "|gender|sex|race|ethnicity|type|status|category|class|stage|grade|route"
)
_CODE_NAME = re.compile(
    rf"(.* )?({_CODE_SYSTEM}|{_CODED}) ?\d* ?(cm |pcs |ct )?(id|code|cd) ?\d*"
    r"|(icd ?\d+|snomed|rxnorm|rxcui|ndc)( ?(cm|pcs|ct))?"
)
_CLINICAL_NAME = re.compile(rf"(.* )?({_CODE_SYSTEM}|{_CODED})\d*(cm)?( \d+)?")
# ICD-10 with its dot, and ATC.
_CLINICAL_CODE = re.compile(r"[A-Z]\d\d(\.\d[\dA-Z]{0,3}|[A-Z]{2}\d\d)")
_PATIENT_NAME = re.compile(
    rf"(.* )?(({_WHO}) ?(id|identifier|key)|mrn|ssn|usubjid|pseudonym)"
    rf"|({_WHO}|nhs) ?(no|nr|num|number)|({_WHO})( ?code)?|[ep]?id"
)
_STAY_NAME = re.compile(
    r"(case|study|encounter|admission|hadm|stay|icu ?stay|visit occurrence|chart) ?(id|no|number)"
)
_PATIENT_CODE = re.compile(rf"(p|id|{_WHO})[ _#-]?\d+", re.IGNORECASE)
_MOST_ROWS_OF_A_STAY = 10  # on average; with more, `study_id` numbers the studies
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


def named_as_code(name: str) -> bool:
    """Whether the header says that the values are clinical codes, as gender_concept_id does."""
    return bool(_CODE_NAME.fullmatch(_words(name)))


def are_clinical_codes(name: str, labels: Collection[str]) -> bool:
    """Whether labels that look issued, such as I21.0 and I21.1, name diagnoses, drugs or such."""
    if named_as_code(name) or _CLINICAL_NAME.fullmatch(_words(name)):
        return True
    return 2 * sum(bool(_CLINICAL_CODE.fullmatch(label)) for label in labels) > len(labels)


def fewest_patients(name: str, labels: Collection[str], rows: int) -> int | None:
    """Return how many values the column needs to identify patients or stays; None if it cannot.

    The identifiers of hospitals, wards, doctors and households rightly repeat.
    """
    if _PATIENT_NAME.fullmatch(_words(name)):
        return 3  # Two may be an answer: a patient, or a control.
    issued = any(map(_PATIENT_CODE.fullmatch, labels)) and all(
        _PATIENT_CODE.fullmatch(label) or is_marker(label) for label in labels
    )
    if _STAY_NAME.fullmatch(_words(name)) or (issued and not are_clinical_codes(name, labels)):
        return max(_MOST_NUMBERED_LEVELS + 1, rows // _MOST_ROWS_OF_A_STAY)
    return None


def are_date_numbers(name: str, distinct: NDArray[np.float64]) -> bool:
    """Whether sorted whole numbers are dates, such as 20240131 or a day number, by their header."""
    if not _DATE_NAME.fullmatch(_words(name)):
        return False
    if _MENTIONS_DATE.fullmatch(_words(name)):
        return any(low <= distinct[0] and distinct[-1] <= high for low, high in _DATE_NUMBERS)
    return bool(distinct[0] > 1)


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

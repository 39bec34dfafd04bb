"""Mistakes in keys: where each belongs, and its words for the person who typed it."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic import ValidationError

from feddag.errors import InputError

MOST_MISTAKES = 20  # that one message names

Place = tuple[str | int, ...]

_LABEL = ("bool", "int", "float", "str")
# What pydantic adds to a place: the branch of a union, or that it means a table's key.
_BRANCH = re.compile(r"(tuple|function-\w+)\[.*\]|constrained-\w+|\[key\]", re.DOTALL)
# By pydantic's type of error (docs.pydantic.dev/latest/errors/validation_errors).
_WORDS = {
    "tuple_type list_type set_type frozen_set_type": "must be a list",
    "dict_type model_type model_attributes_type": "must be a table of names and values",
    "string_type": "must be text",
    "bool_type bool_parsing": "must be true or false",
    "int_type int_parsing int_from_float int_parsing_size": "must be a whole number",
    "float_type finite_number": "must be a number",
    "float_parsing": "must be a number such as 1200.5, not {given}",
    "greater_than": "must be greater than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "literal_error enum": "must be {expected}",
    "too_long": "may have at most {max_length} items",
    "too_short string_too_short": "cannot be empty",
    "string_too_long": "may have at most {max_length} characters",
    "string_pattern_mismatch": "cannot be {given}",
    "extra_forbidden": "there is no such key",
    "missing": "is required",
}
_BY_TYPE = {kind: words for kinds, words in _WORDS.items() for kind in kinds.split()}
_PAIRED = ("forbidden", "required", "true-edges", "dag")
_LISTS = {
    "tiers": 'must be lists of columns, earliest first, such as [["age", "sex"], ["died"]]',
    **dict.fromkeys(_PAIRED, 'must be [cause, effect] pairs, such as [["age", "died"]]'),
    "bounds": "must be [lowest, highest]",
}


@dataclass(frozen=True)
class Mistake:
    place: Place
    """The key, then the names and positions within it."""
    message: str
    rests_on: tuple[str, ...] = ()
    """Other keys whose absence could be the whole cause."""


def mistake(key: str, message: str, *rests_on: str) -> Mistake:
    return Mistake((key,), message, rests_on)


class SpecError(InputError):
    """Keys that cannot be run, whatever the data."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        found = list(islice(_distinct(mistakes), MOST_MISTAKES + 1))
        self.mistakes = tuple(found[:MOST_MISTAKES])
        more = ["and more"] * (len(found) > MOST_MISTAKES)
        super().__init__("; ".join([*dict.fromkeys(m.message for m in self.mistakes), *more]))
        self._found = found

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._found,)


def _distinct(mistakes: Iterable[Mistake]) -> Iterator[Mistake]:
    """Lazily, since a request may hold very many, and each may seek a nearest name."""
    seen = set()
    for each in mistakes:
        if each not in seen:
            seen.add(each)
            yield each


def refuse(mistakes: Iterable[Mistake]) -> None:
    if (error := SpecError(mistakes)).mistakes:
        raise error


def explain(error: ValidationError) -> str:
    """Word a validation failure for the person who typed the keys."""
    return str(SpecError(mistakes_in(error)))


def mistakes_in(error: ValidationError) -> Iterator[Mistake]:
    told: set[Place] = set()
    for problem in error.errors():
        if isinstance(cause := problem.get("ctx", {}).get("error"), SpecError):
            yield from cause.mistakes
            continue
        place, words = worded(problem)
        # Each branch of a union complains, and a list whose item is wrong is also too short.
        if place not in told:
            told.update(place[:end] for end in range(len(place) + 1))
            yield Mistake(place, f"{_named(place)}: {words}" if place else words)


def worded(problem: Any) -> tuple[Place, str]:
    """One of pydantic's errors, without its terms."""
    kind, given = problem["type"], problem["input"]
    place = tuple(part for part in problem["loc"] if not _BRANCH.fullmatch(str(part)))
    if len(place) > 2 and place[-1] in _LABEL:
        return place[:-1], "must be a number or a word"
    names = place[: next((at for at, part in enumerate(place) if isinstance(part, int)), None)]
    if kind in ("tuple_type", "too_long", "missing") and names and names[-1] in _LISTS:
        return names, _LISTS[str(names[-1])]
    if kind not in _BY_TYPE:
        message = problem["msg"].removeprefix("Value error, ")
        return place, message[0].lower() + message[1:]
    shown = json.dumps(given[:60], ensure_ascii=False) if isinstance(given, str) else given
    limits = {name: _spelt(limit) for name, limit in problem.get("ctx", {}).items()}
    words = _BY_TYPE[kind].format(**limits, given=shown)
    if kind == "tuple_type" and isinstance(given, str | float | int):
        words += f", such as [{shown}]"
    return place, words


def _spelt(limit: object) -> str:
    return f"{limit:,.15g}" if isinstance(limit, float) else str(limit)


def _named(place: Place) -> str:
    key = ".".join(part for part in place if isinstance(part, str))
    return f"key {key!r}" + "".join(f", item {at + 1}" for at in place if isinstance(at, int))

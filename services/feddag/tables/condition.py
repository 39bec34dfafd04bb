"""A condition of `where`, as data: one column against constants."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from feddag.errors import InputError
from feddag.names import listing, name_key
from feddag.tables.labels import is_code, label_key, label_number, label_text
from feddag.tables.table import NO_LABEL, Column
from feddag.tables.tokens import Tokens

MAX_CONSTANTS = 100

_EPOCH = datetime.date(1970, 1, 1)
_ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TESTS = "one of < <= > >= == != in, 'not in', 'is missing' or 'is not missing'"


@dataclass(frozen=True)
class Condition:
    column: str
    test: str
    """An order, `in`, `not in`, `missing` or `recorded`."""
    constants: tuple[str, ...] = ()

    @property
    def is_order(self) -> bool:
        return self.test in _ORDERS

    @property
    def meaning(self) -> list[object]:
        """The same for two conditions that differ only in spelling."""
        return [name_key(self.column), self.test, sorted(set(map(label_key, self.constants)))]

    def orders(self, values: np.ndarray, bound: float) -> np.ndarray:
        """Mark the values that pass an order. A missing one passes none."""
        return np.asarray(_ORDERS[self.test](snapped(values, [bound]), bound))

    def matches(self, column: Column, rows: int) -> np.ndarray:
        """Mark the cells that pass any other test, in a column without its missing codes."""
        keys = set(map(label_key, self.constants))
        codes = [number for key in keys if (number := label_number(key)) is not None]
        held, listed = np.zeros((2, rows), bool)
        if column.numbers is not None:
            held |= ~np.isnan(column.numbers)
            listed |= np.isin(snapped(column.numbers, codes), codes)
        if column.codes is not None:
            held |= column.codes != NO_LABEL
            named = [
                label_key(label) in keys or column.label_numbers.get(label) in codes
                for label in column.labels
            ]
            listed |= column.per_row(np.array(named, bool), False)
        marks = {"in": listed, "not in": held & ~listed, "recorded": held, "missing": ~held}
        return np.asarray(marks[self.test])

    def among(self, levels: Sequence[str]) -> "Condition":
        """An order among a column's levels, as the list of those that pass."""
        keys = list(map(label_key, levels))
        if (key := label_key(self.constants[0])) not in keys:
            raise InputError(
                f"key 'where': {self.constants[0]!r} is none of the levels of {self.column!r}, "
                f"{listing(levels)}."
            )
        passing = self.orders(np.arange(len(keys), dtype=float), keys.index(key))
        return Condition(self.column, "in", tuple(np.compress(passing, levels).tolist()))


def is_word(constant: str) -> bool:
    """Whether a condition's constant is neither a number nor a date."""
    return not is_code(constant) and not is_date(constant)


def is_date(constant: str) -> bool:
    return day_number(constant) is not None


def day_number(constant: str) -> float | None:
    with suppress(ValueError):
        return float((datetime.datetime.strptime(constant, "%Y-%m-%d").date() - _EPOCH).days)
    return None


def snapped(values: np.ndarray, constants: Sequence[float]) -> np.ndarray:
    """Make equal to a constant what only rounding, or single precision, keeps from it."""
    with np.errstate(all="ignore"):
        for constant in constants:
            near = np.isclose(values, constant, rtol=1e-12, atol=0)
            if not float(constant).is_integer():
                near |= values == float(np.float32(constant))
            values = np.where(near, constant, values)
    return values


def parse_conditions(source: str) -> list[Condition]:
    """Raise `ValueError` for anything outside the grammar. A range, or `and`, gives several."""
    tokens = Tokens(source)
    found = list(_conditions(tokens))
    while tokens.skip("and"):
        found += _conditions(tokens)
    if tokens.skip("or"):
        raise ValueError(f"{source!r}: all conditions must hold; for a choice, write `in [...]`")
    if tokens.take("end") is None:
        raise tokens.mistake("the end of the condition")
    return found


def _conditions(tokens: Tokens) -> Iterator[Condition]:
    mirrored = None
    if tokens.peek().kind not in ("name", "quoted"):
        bound = _constant(tokens, "a column")
        if not (mirrored := tokens.skip(*_ORDERS)):
            raise tokens.mistake("one of < <= > >=")
    if not (column := tokens.take("name", "quoted")):
        raise tokens.mistake("a column")
    if mirrored:
        yield Condition(column, _MIRRORED[mirrored], (bound,))
    if order := tokens.skip(*_ORDERS):
        yield Condition(column, order, (_constant(tokens),))
    elif mirrored:
        return
    elif sign := tokens.skip("==", "=", "!="):
        yield Condition(column, "not in" if sign == "!=" else "in", (_constant(tokens),))
    elif tokens.skip("is"):
        test = "recorded" if tokens.skip("not") else "missing"
        tokens.require("missing")
        yield Condition(column, test)
    else:
        test = "not in" if tokens.skip("not") else "in"
        if not tokens.skip("in"):
            raise tokens.mistake(f"{_TESTS}; a formula belongs in `derive`")
        yield Condition(column, test, _constants(tokens))


def _constants(tokens: Tokens) -> tuple[str, ...]:
    closing = ")" if tokens.skip("(") else "]"
    if closing == "]":
        tokens.require("[")
    found = [_constant(tokens)]
    while tokens.skip(","):
        found.append(_constant(tokens))
    tokens.require(closing)
    if len(found) > MAX_CONSTANTS:
        raise ValueError(f"a condition lists at most {MAX_CONSTANTS} constants")
    return tuple(found)


def _constant(tokens: Tokens, wanted: str = "a number, or a word in 'quotes'") -> str:
    if word := tokens.take("text") or tokens.skip("true", "false"):
        return word
    sign = tokens.skip("-", "+")
    if (number := tokens.number()) is None:
        raise tokens.mistake(wanted)
    return label_text(-number if sign == "-" else number)

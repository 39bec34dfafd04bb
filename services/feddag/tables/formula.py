"""A formula of `derive`, as data: columns, numbers, + - * / **, log, sqrt and abs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from feddag.names import name_key, with_nearest
from feddag.tables.tokens import Tokens

MAX_STEPS = 100  # columns, numbers and operations
MAX_DEPTH = 20

_FUNCTIONS = {"log": np.log, "sqrt": np.sqrt, "abs": np.abs}
_OPERATIONS: dict[str, np.ufunc] = {
    **_FUNCTIONS,
    "negative": np.negative,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
}


@dataclass(frozen=True)
class Operation:
    name: str


Step = Operation | str | float
"""Text is the name of a column."""


@dataclass(frozen=True)
class Formula:
    steps: tuple[Step, ...]
    """In postfix order."""

    @classmethod
    def parse(cls, source: str) -> "Formula":
        """Raise `ValueError` for anything outside the grammar."""
        parser = _Parser(source)
        parser.sum()
        if parser.tokens.take("end") is None:
            raise parser.tokens.mistake("one of + - * / **")
        if len(parser.steps) > MAX_STEPS:
            raise ValueError(f"a formula has at most {MAX_STEPS} columns, numbers and operations")
        if not (formula := cls(tuple(parser.steps))).columns:
            raise ValueError(f"{source!r} names no column")
        return formula

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple({name_key(s): s for s in self.steps if isinstance(s, str)}.values())

    @property
    def may_fail(self) -> bool:
        """Whether it can be undefined for some numbers."""
        return any(Operation(name) in self.steps for name in ("/", "**", "log", "sqrt"))

    @property
    def meaning(self) -> list[object]:
        """The same for two formulas that differ only in spelling."""
        return [name_key(step) if isinstance(step, str) else repr(step) for step in self.steps]

    def values(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """From the columns by `name_key`. NaN where a cell is, or where a step is undefined."""
        stack: list[np.ndarray] = []
        for step in self.steps:
            if isinstance(step, Operation):
                operation = _OPERATIONS[step.name]
                arguments = [stack.pop() for _ in range(operation.nin)][::-1]
                with np.errstate(all="ignore"):
                    found = operation(*arguments)
                # NumPy gives 1 for NaN ** 0, and 0 for 1 / infinity.
                known = np.isfinite(found) & ~np.isnan(arguments[0]) & ~np.isnan(arguments[-1])
                stack.append(np.where(known, found, np.nan))
            else:
                stack.append(columns[name_key(step)] if isinstance(step, str) else np.array(step))
        return stack.pop()


class _Parser:
    """Recursive descent, with Python's precedence."""

    def __init__(self, source: str) -> None:
        self.tokens = Tokens(source)
        self.steps: list[Step] = []
        self._depth = 0

    def sum(self) -> None:
        self._chain(self._product, "+", "-")

    def _product(self) -> None:
        self._chain(self._signed, "*", "/")

    def _chain(self, part: Callable[[], None], *signs: str) -> None:
        part()
        while sign := self.tokens.skip(*signs):
            part()
            self.steps.append(Operation(sign))

    def _signed(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError(f"a formula is nested at most {MAX_DEPTH} deep")
        if sign := self.tokens.skip("+", "-"):
            self._signed()
            self.steps += [Operation("negative")] * (sign == "-")
        else:
            self._atom()
            if self.tokens.skip("**", "^"):
                self._signed()
                self.steps.append(Operation("**"))
        self._depth -= 1

    def _atom(self) -> None:
        tokens = self.tokens
        function = tokens.take("name") if tokens.peek(1) == ("sign", "(") else None
        if function and function not in _FUNCTIONS:
            known = with_nearest(function, _FUNCTIONS)
            raise ValueError(f"the functions are log, sqrt and abs, not {known}")
        if tokens.skip("("):
            self.sum()
            tokens.require(")")
            self.steps += [Operation(function)] if function else []
        elif (number := tokens.number()) is not None:
            self.steps.append(number)
        elif name := tokens.take("name", "quoted"):
            self.steps.append(name)
        else:
            raise tokens.mistake("a column, a number or '('")

"""The words of a condition or a formula. Nothing that a user writes is ever run as code."""

import math
import re
from typing import Literal, NamedTuple

MAX_LENGTH = 1000  # characters of one condition or formula

Kind = Literal["number", "text", "name", "quoted", "sign", "end"]

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.]))
      | (?P<text>'[^']*'|"[^"]*"|\u2018[^\u2019]*\u2019|\u201c[^\u201d]*\u201d)
      | (?P<quoted>`[^`]+`)
      | (?P<name>[\w.]+)
      | (?P<sign>\*\*|[<>=!]=|[-+*/^()\[\],<>=\u2264\u2265\u2260\u2212\u00d7])
      | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
# What a word processor makes of signs, in text that is pasted from a protocol.
_TYPESET = {"\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u2212": "-", "\u00d7": "*"}
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")


class Lexeme(NamedTuple):
    kind: str
    text: str


class Tokens:
    """A cursor over the words. It raises `ValueError`, with a message for the person who typed."""

    def __init__(self, source: str) -> None:
        if len(source) > MAX_LENGTH:
            raise ValueError(f"{source[:30]!r}... has more than {MAX_LENGTH:,} characters")
        self._source = source
        self._tokens: list[Lexeme] = []
        self._place = position = 0
        while not self._tokens or self._tokens[-1].kind != "end":
            if not (match := _TOKEN.match(source, position)):
                raise ValueError(f"{source!r}: cannot read {source[position:].strip()[:20]!r}")
            kind, position = str(match.lastgroup), match.end()
            text = match[kind][1:-1] if kind in ("text", "quoted") else match[kind]
            self._tokens.append(Lexeme(kind, _TYPESET.get(text, text) if kind == "sign" else text))

    def peek(self, ahead: int = 0) -> Lexeme:
        return self._tokens[min(self._place + ahead, len(self._tokens) - 1)]

    def take(self, *kinds: Kind) -> str | None:
        """Pass the next word if it is of one of these kinds, and return it."""
        if (token := self.peek()).kind not in kinds:
            return None
        self._place += 1
        return token.text

    def skip(self, *words: str) -> str | None:
        """Pass the next word if it is one of these signs or keywords, and return it."""
        if (word := self.peek().text.lower()) in words and self.take("sign", "name"):
            return word
        return None

    def require(self, word: str) -> None:
        if not self.skip(word):
            raise self.mistake(repr(word))

    def number(self) -> float | None:
        if (text := self.take("number")) is None:
            return None
        if not math.isfinite(number := float(text)):
            raise ValueError(f"{self._source!r}: {text} is too large")
        return number

    def mistake(self, wanted: str) -> ValueError:
        kind, text = self.peek()
        found = "the end" if kind == "end" else repr(text)
        hint = " (write a name with spaces or signs in `backticks`)" * (kind == "name")
        return ValueError(f"{self._source!r}: expected {wanted}, but found {found}{hint}")


def spelt(name: str) -> str:
    """Return a column's name as a condition or a formula must write it."""
    return name if _PLAIN_NAME.fullmatch(name) else f"`{name}`"

"""The templates of the report, and how they write numbers."""

import functools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import jinja2
from markupsafe import Markup

from feddag.findings import probability
from feddag.graph.export import xml_safe
from feddag.names import count

VIRAMA = 9  # Unicode's combining class
LONGEST_WORD, PIECE = 28, 10  # letters. A longer word would push a table's columns off the paper.
_LONG_NAME = re.compile(r"[^ ]{19}")  # a shorter one needs no line break, even on a phone
# A quoted name, which may hold a backtick, or else code between backticks. As in web/dom.js.
_IN_DOUBLE = r'"(?:\\.|[^"\\])*"'
_MARKED = re.compile(rf"(?<![^\s(])(?:'(?:\\.|[^'\\])*'|{_IN_DOUBLE}|`((?:{_IN_DOUBLE}|[^`\"])+)`)")


def number(value: float | None, pad: bool = True) -> str:
    """Write three significant digits, with trailing zeros if `pad`, and rarely an exponent."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    whole = isinstance(value, int) or value == 0 or 99.95 <= abs(value) < 1e9
    text = f"{value:,.0f}" if whole else f"{value:{'#' * pad}.3g}"
    return text.replace("e-0", "e-").replace("e+0", "e+").replace("-", "\N{MINUS SIGN}")


def words(name: str) -> list[str]:
    """Divide a name where a line may end: after a space or a sign, but not in a number or a lag."""
    return re.split(r"(?<=[\s_/,;-])(?<!@-)(?=[^\s_/,;-])|(?<=\.)(?=[^\W\d])", name)


def letters(word: str) -> list[str]:
    """A letter keeps its accents and vowel signs, and one that a virama joins to it."""
    found: list[str] = []
    for character in word:
        joined = bool(found) and unicodedata.combining(found[-1][-1]) == VIRAMA
        if joined or (found and unicodedata.category(character).startswith("M")):
            found[-1] += character
        else:
            found.append(character)
    return found


def _pieces(name: str) -> Iterator[str]:
    for word in words(name):
        if len(own := letters(word)) <= LONGEST_WORD:
            yield word
        else:
            yield from ("".join(own[at : at + PIECE]) for at in range(0, len(own), PIECE))


def breakable(text: str) -> str:
    """A browser ends no line at an underscore, unless it is told that it may."""
    if not _LONG_NAME.search(text):
        return text
    return Markup(" ").join(
        Markup("<wbr>").join(_pieces(name)) if _LONG_NAME.search(name) else name
        for name in text.split(" ")
    )


def prose(text: str) -> Markup:
    """A message marks keys and commands with backticks."""
    parts, end = [], 0
    for match in filter(lambda match: match[1], _MARKED.finditer(text)):
        code = Markup("<code>{}</code>").format(breakable(match[1]))
        parts += [breakable(text[end : match.start()]), code]
        end = match.end()
    return Markup().join([*parts, breakable(text[end:])])


def css_string(text: str) -> str:
    return "'" + re.sub(r"[^\w ]", lambda sign: f"\\{ord(sign[0]):06x} ", text) + "'"


def render(template: str, **values: Any) -> str:
    """Fill a template; every value is escaped."""
    return xml_safe(_environment().get_template(template).render(**values))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("feddag.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, counted=count, name=breakable, css=css_string)
    environment.filters.update(prose=prose, probability=probability)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment

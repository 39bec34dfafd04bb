"""Reading the text in which dagitty saves a diagram (Textor et al. 2016)."""

import re
from itertools import product, takewhile

from feddag.errors import InputError
from feddag.graph.diagram import Arrow, Diagram, Mark

MOST_CHARACTERS = 1_000_000
MOST_ARROWS = 20_000
MOST_DEPTH = 20  # of braces

_TOKEN = re.compile(
    r"""[\s;,]+ | (?:\#|//)[^\n]*
    | (?P<mark> <-> | @-> | <-@ | @-@ | --@ | @-- | -> | <- | -- )
    | (?P<sign> [{}\[\]=] )
    | "(?P<quoted> (?:\\"|[^"])*+ )"
    | (?P<word> -?[\w.]+ (?:-\w[\w.]*)* (?:@-\d+)? )
    | (?P<stray> . )""",
    re.VERBOSE | re.DOTALL,
)
_FORWARD: dict[str, Mark] = {"->": "->", "<->": "<->", "@->": "@->"}
_BACKWARD: dict[str, Mark] = {"<-": "->", "<-@": "@->"}
_KINDS = ("dag", "pdag", "mag", "pag", "digraph", "graph")
_LEARNED = ("mag", "pag")
_LATENT = {"latent", "unobserved", "l", "u"}


def is_dagitty(text: str) -> bool:
    return bool(re.search(r"[{}]|->|<-", text))


def read_dagitty(text: str, where: str) -> Diagram:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{where}: a diagram may have {MOST_CHARACTERS:,} characters at most.")
    return _Reader(text, where).diagram()


class _Reader:
    def __init__(self, text: str, where: str) -> None:
        self._text, self._where = text, where
        self._tokens = [found for found in _TOKEN.finditer(text) if found.lastgroup][::-1]
        self._nodes: dict[str, set[str]] = {}
        self._arrows: list[Arrow] = []

    def diagram(self) -> Diagram:
        kind, opening = "dag", self._tokens[:-5:-1]
        header = list(takewhile(lambda token: token["word"] or token["quoted"], opening))
        words = [token[0].lower() for token in header if token[0].lower() != "strict"]
        if words and words[0] in _KINDS and [t[0] for t in opening[len(header) :][:1]] == ["{"]:
            kind = words[0]
            del self._tokens[-len(header) :]
        while self._tokens:
            self._statement(0)
        if not self._nodes:
            raise InputError(f"{self._where}: the diagram has no variables.")

        def having(*marks: str) -> list[str]:
            return [node for node, own in self._nodes.items() if own.intersection(marks)]

        exposures, outcomes = having("exposure", "source", "e"), having("outcome", "target", "o")
        return Diagram(
            tuple(self._nodes),
            tuple(dict.fromkeys(self._arrows)),
            frozenset(having(*_LATENT)),
            learned=kind in _LEARNED,
            exposure=exposures[0] if len(exposures) == 1 else None,
            outcome=outcomes[0] if len(outcomes) == 1 else None,
        )

    def _statement(self, depth: int) -> list[str]:
        """Read nodes, or a chain of edges, and return all that it names."""
        if len(self._tokens) > 1 and self._tokens[-2][0] == "=":  # of the drawing, such as `bb`
            self._name(), self._take("="), self._name()
            return []
        named = last = self._group(depth)
        alone = True
        while self._tokens and self._tokens[-1]["mark"]:
            mark, ends = self._tokens.pop()[0], self._group(depth)
            if len(self._arrows) + len(last) * len(ends) > MOST_ARROWS:
                raise InputError(
                    f"{self._where}: a diagram may have {MOST_ARROWS:,} edges at most."
                )
            self._arrows += (
                Arrow(b, _BACKWARD[mark], a)
                if mark in _BACKWARD
                else Arrow(a, _FORWARD.get(mark, "--"), b)
                for a, b in product(last, ends)
            )
            named, last, alone = named + ends, ends, False
        marks = self._attributes()
        for node in named if alone else ():
            self._nodes[node] |= marks
        return named

    def _group(self, depth: int) -> list[str]:
        if not self._take("{"):
            name = self._name()
            self._nodes.setdefault(name, set())
            return [name]
        if depth == MOST_DEPTH:
            raise self._error("too many braces within braces")
        named = []
        while not self._take("}"):
            named += self._statement(depth + 1)
        return list(dict.fromkeys(named))

    def _attributes(self) -> set[str]:
        marks: set[str] = set()
        if self._take("["):
            while not self._take("]"):
                marks.add(self._name().lower())
                if self._take("="):
                    self._name()
        return marks

    def _take(self, sign: str) -> bool:
        if found := bool(self._tokens) and self._tokens[-1]["sign"] == sign:
            self._tokens.pop()
        return found

    def _name(self) -> str:
        if not self._tokens or self._tokens[-1].lastgroup not in ("word", "quoted"):
            raise self._error("a name is due")
        token = self._tokens.pop()
        return token["word"] or token["quoted"].replace('\\"', '"')

    def _error(self, problem: str) -> InputError:
        if not self._tokens:
            return InputError(f"{self._where}: the diagram ends too soon; is a }} or ] missing?")
        line = self._text.count("\n", 0, self._tokens[-1].start()) + 1
        return InputError(f"{self._where}, line {line}: {problem} at {self._tokens[-1][0]!r}.")

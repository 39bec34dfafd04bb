"""Names in knowledge as Tetrad writes them: `*` for any characters, and dots for spaces."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from feddag.names import name_key

NameLists = Sequence[Sequence[str]]


class Patterns:
    """The columns that a name stands for. A column that has the very name comes first."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = {name_key(column): column for column in columns}
        self._dotted: dict[str, list[str]] = {}
        for key, column in self._columns.items():
            self._dotted.setdefault(_dotted(key), []).append(column)

    def is_wildcard(self, name: str) -> bool:
        return "*" in name and name_key(name) not in self._columns

    def matches(self, name: str) -> list[str]:
        """Return the columns meant. A name that fits none is returned, for the caller to refuse."""
        key = name_key(name)
        if key in self._columns:
            return [name]
        if not self.is_wildcard(name):
            return self._dotted.get(_dotted(key), [name])
        pattern = re.sub(r"[?[]", r"[\g<0>]", _dotted(key))  # Only the star is special.
        return [
            column
            for dotted, columns in self._dotted.items()
            # A plain name means the present step, so a wildcard reaches a lag only by saying so.
            if fnmatchcase(dotted, pattern) and ("@-" not in dotted or "@" in key)
            for column in columns
        ] or [name]

    def tiers(self, tiers: NameLists) -> tuple[tuple[str, ...], ...]:
        """Spell tiers out. A bare `*` stands for the columns that are named nowhere else."""
        spelt = [[x for name in tier if name != "*" for x in self.matches(name)] for tier in tiers]
        named = {name_key(column) for tier in spelt for column in tier}
        rest = [column for column in self.matches("*") if name_key(column) not in named]
        return tuple(
            (*columns, *rest) if "*" in tier else tuple(columns)
            for columns, tier in zip(spelt, tiers, strict=True)
        )


def are_distinct(names: Iterable[str]) -> bool:
    """Whether none of these names could be another one, with dots for its spaces."""
    keys = set(map(name_key, names))
    return len(set(map(_dotted, keys))) == len(keys)


def _dotted(key: str) -> str:
    return key.replace(" ", ".")

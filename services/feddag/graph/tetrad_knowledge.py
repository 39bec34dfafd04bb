"""Tetrad's knowledge files, as its `SimpleDataLoader.loadKnowledge` defines them."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from feddag.errors import InputError
from feddag.folders import read_text

Names = list[list[str]]

_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")
_TIER = re.compile(r"(?P<number>[0-9]{1,9})(?P<flags>[*-]*)(?:\s+(?P<names>.*))?")


@dataclass(frozen=True)
class _Line:
    text: str
    place: str
    separator: str

    def names(self, text: str | None = None) -> list[str]:
        spaced = (self.text if text is None else text).replace("\t", " ")
        try:
            cells = next(csv.reader([spaced], delimiter=self.separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{self.place}: {error}.") from error
        return [cell.strip() for cell in cells if cell.strip()]


def read_tetrad(path: Path | str) -> tuple[Names, Names, Names]:
    """Return the file's tiers, forbidden pairs and required pairs.

    `*` after a tier's number forbids edges within it, and `-` lets it cause only the next tier.
    """
    sections = _read_sections(Path(path))
    tiers, forbidden = _tiers(sections["addtemporal"])
    if len(tiers) == 1 and forbidden:  # Its flag is all that a lone tier says.
        tiers = []
    forbidden += [*_pairs(sections["forbiddirect"]), *_groups(sections["forbiddengroup"])]
    required = [*_pairs(sections["requiredirect"]), *_groups(sections["requiredgroup"])]
    return tiers, forbidden, required


def _read_sections(path: Path) -> dict[str, list[_Line]]:
    sections: dict[str, list[_Line]] = {name: [] for name in _SECTIONS}
    current = None
    separator = " "
    for number, raw in enumerate(read_text(path).splitlines(), start=1):
        line = _Line(raw.strip(), f"{path}, line {number}", separator)
        word = line.text.lower()
        if not word or word.startswith("//"):
            continue
        if word.startswith("/knowledge"):
            separator = "," if "comma" in word else " "
        elif word in sections:
            current = sections[word]
        elif word.split()[0] == "tierstructure":
            raise InputError(f"{line.place}: only one set of tiers, under addtemporal, is read.")
        elif current is None:
            raise InputError(f"{line.place}: expected one of {', '.join(_SECTIONS)}.")
        else:
            current.append(line)
    if current is None:
        raise InputError(f"{path} holds none of the sections {', '.join(_SECTIONS)}.")
    return sections


def _tiers(lines: list[_Line]) -> tuple[Names, Names]:
    """Return the tiers in the order of their numbers, and the pairs that their flags forbid."""
    members: dict[int, list[str]] = {}
    flags: dict[int, str] = {}
    for line in lines:
        match = _TIER.fullmatch(line.text)
        if match is None:
            raise InputError(f"{line.place}: a tier starts with its number, as in '1 age sex'.")
        number = int(match["number"])
        members.setdefault(number, []).extend(line.names(match["names"] or ""))
        flags[number] = flags.get(number, "") + match["flags"]

    forbidden: Names = []
    for number, names in members.items():
        if "*" in flags[number]:
            forbidden += map(list, itertools.permutations(names, 2))
            forbidden += [[name, name] for name in names if "*" in name]
        if "-" in flags[number]:
            beyond = [name for later in members if later > number + 1 for name in members[later]]
            forbidden += map(list, itertools.product(names, beyond))
    if any("*" in pair for pair in forbidden):  # In a pair it would stand for every column.
        raise InputError(
            f"{lines[0].place}: a tier's flag, * or -, cannot apply to a tier that holds a bare *. "
            "Name that tier's columns."
        )
    return [members[number] for number in sorted(members) if members[number]], forbidden


def _pairs(lines: list[_Line]) -> Iterator[list[str]]:
    for line in lines:
        names = line.names()
        if len(names) != 2:
            raise InputError(
                f"{line.place}: expected a cause and an effect, found {len(names)} names. "
                "Put a name that has spaces in double quotes."
            )
        yield names


def _groups(lines: list[_Line]) -> Iterator[list[str]]:
    if len(lines) % 2:
        raise InputError(f"{lines[-1].place}: a group's causes need a line of effects after them.")
    for causes, effects in zip(lines[::2], lines[1::2], strict=True):
        yield from map(list, itertools.product(causes.names(), effects.names()))

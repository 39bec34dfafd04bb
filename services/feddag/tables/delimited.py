"""Read CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import charset_normalizer

from feddag.errors import InputError
from feddag.tables.layout import HEAD_ROWS, Contents, find_layout, read_rows
from feddag.tables.limits import check_size

_SAMPLE_BYTES = 4 << 20
_SAMPLE_ROWS = 2_000
# Below this size Arrow takes longer to import than it saves.
BULK_BYTES = 4 << 20
# On a tie the earlier wins: commas also stand inside numbers and names.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def read_delimited(path: Path) -> Contents:
    """Read a text table, whatever its encoding and separator."""
    encoding = _encoding(path)
    try:
        with path.open(encoding=encoding) as file:
            lines = list(islice(file, HEAD_ROWS))
        separator = _separator(lines)
        rows = _rows(path, encoding, separator)
        head = list(islice(rows, HEAD_ROWS))
        check_size(str(path), 0, len(head[-1]))  # before thousands of such rows are parsed
        head += islice(rows, _SAMPLE_ROWS - HEAD_ROWS)
        # Semicolons are the mark of countries where 1.234 may well mean 1234.
        layout = find_layout(str(path), head, "unknown" if separator == ";" else "plain")
        if path.stat().st_size > BULK_BYTES:
            from feddag.tables.arrow import read_regular_csv

            if contents := read_regular_csv(path, encoding, separator, layout):
                return contents
        return read_rows(str(path), layout, chain(head, rows))
    except UnicodeError as error:
        raise InputError(f"{path} mixes text encodings. Save it as UTF-8.") from error


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
        # End on a whole character: at a line's end, and for UTF-16 on an even byte.
        if rest := file.readline(_SAMPLE_BYTES):
            sample += rest + b"\0" * (len(sample + rest) % 2)
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return match.encoding


def _separator(lines: list[str]) -> str:
    """Choose the separator that cuts the most lines into the same number of cells.

    `csv.Sniffer` is misled by title rows and by decimal commas.
    """
    if lines and (stated := _SEPARATOR_LINE.fullmatch(lines[0].lstrip("\ufeff"))):
        return stated[1]
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines)).split("\n")
    lines = [line for line in unquoted if line.strip() and not line.startswith("# ")]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return " " if 2 * agreement(best) < len(lines) <= 2 * agreement(" ") else best


def _rows(path: Path, encoding: str, separator: str) -> Iterator[list[str]]:
    with path.open(encoding=encoding, newline="") as file:
        first = file.readline().lstrip("\ufeff")
        lines = chain(["\n" if _SEPARATOR_LINE.fullmatch(first) else first], file)
        # Strict, or a stray quote would swallow the rows after it.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = 1
        try:
            for row in reader:
                yield row
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path}, line {line}: {error}. Look for a quotation mark that is not closed."
            ) from error

"""Read CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import charset_normalizer

from feddag.errors import InputError, LimitError
from feddag.tables.layout import HEAD_ROWS, Contents, find_layout, read_rows
from feddag.tables.limits import MAX_COLUMNS, MAX_LINE, check_size
from feddag.tables.packed import TextFile

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 4 << 20
_SAMPLE_ROWS = 2_000
# Below this size Arrow takes longer to import than it saves.
BULK_BYTES = 4 << 20
# On a tie the earlier wins: commas also stand inside numbers and names.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def read_delimited(file: TextFile) -> Contents:
    """Read a text table, whatever its encoding and separator."""
    encoding = _encoding(file)
    try:
        separator = _separator(list(islice(_lines(file, encoding, None), HEAD_ROWS)))
        rows = _rows(file, encoding, separator)
        head = list(islice(rows, _SAMPLE_ROWS))
        # Semicolons are the mark of countries where 1.234 may well mean 1234.
        layout = find_layout(file.source, head, "unknown" if separator == ";" else "plain")
        if file.size > BULK_BYTES:
            from feddag.tables.arrow import read_regular_csv

            if contents := read_regular_csv(file, encoding, separator, layout):
                return contents
        return read_rows(file.source, layout, chain(head, rows))
    except UnicodeError as error:
        raise InputError(f"{file.source} mixes text encodings. Save it as UTF-8.") from error


def _encoding(file: TextFile) -> str:
    with file.open() as stream:
        sample = stream.read(_SAMPLE_BYTES)
        # End on a whole character: at a line's end, and for UTF-16 on an even byte.
        if rest := stream.readline(_SAMPLE_BYTES):
            sample += rest + b"\0" * (len(sample + rest) % 2)
    # The first encoding that fits is wanted. With one character to judge, the library cannot
    # prefer a later one for reading more like prose, as a table in UTF-8 often does not.
    match = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(
            f"{file.source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return match.encoding


def _lines(file: TextFile, encoding: str, newline: str | None) -> Iterator[str]:
    with io.TextIOWrapper(file.open(), encoding, newline=newline) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), start=1):
            if len(line) > MAX_LINE:
                raise LimitError(
                    f"{file.source}, line {number}: more than {MAX_LINE:,} characters, the limit "
                    "for a line. Each patient should have a line of their own."
                )
            yield line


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


def _rows(file: TextFile, encoding: str, separator: str) -> Iterator[list[str]]:
    rest = _lines(file, encoding, "")
    first = next(rest, "").lstrip("\ufeff")
    lines = chain(["\n" if _SEPARATOR_LINE.fullmatch(first) else first], rest)
    # Strict, or a stray quote would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if len(row) > MAX_COLUMNS:  # before a batch of such rows is held
                check_size(f"{file.source}, line {line},", 0, len(row))
            yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file.source}, line {line}: {error}. Look for a quotation mark that is not closed."
        ) from error

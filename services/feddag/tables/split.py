"""Make the sites of a run in one process: from several tables, a folder, or one table."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from feddag.errors import InputError
from feddag.names import name_key
from feddag.tables.columns import UNDECLARED
from feddag.tables.labels import label_text
from feddag.tables.limits import check_site_count
from feddag.tables.packed import table_name
from feddag.tables.read import Source, read_table
from feddag.tables.table import NO_LABEL, Table
from feddag.tables.times import cell_codes
from feddag.tables.values import without_missing

Scheme = Literal["equal", "unequal"]

_CLIENT_FILE = re.compile(r"client_(\d+)\.npy")


def site_sizes(total: int, count: int, scheme: Scheme) -> list[int]:
    """Share `total` rows among `count` sites.

    Unequal sizes rise in equal steps from half the mean size to one and a half times it.
    """
    check_site_count(count)
    if total < count:
        raise InputError(f"{total} rows cannot be split among {count} sites. Lower `num-clients`.")
    shares = np.linspace(0.5, 1.5, count) if scheme == "unequal" and count > 1 else np.ones(count)
    sizes = np.floor(shares * total / count + 1e-9).astype(int)
    sizes[count - (total - sizes.sum()) :] += 1
    while sizes.min() == 0:
        sizes[[sizes.argmin(), sizes.argmax()]] += (1, -1)
    return sorted(sizes.tolist())


def split_table(table: Table, count: int, scheme: Scheme, seed: int) -> list[Table]:
    """Deal rows to sites at random, whatever the order of rows and columns or the units."""
    sizes = site_sizes(table.rows, count, scheme)
    order = np.random.default_rng(seed).permutation(np.argsort(table.rank_hashes()))
    parts = np.split(order, np.cumsum(sizes)[:-1])
    return [table.take(rows, f"site-{number}") for number, rows in enumerate(parts, start=1)]


def split_by_column(table: Table, name: str) -> list[Table]:
    """Make a site of each centre that a column names. The column itself goes."""
    column = without_missing(table.column(name), UNDECLARED)
    centres = cell_codes(column, table.rows)
    if (centres == NO_LABEL).any():
        place = table.place(column, int(centres.argmin()))
        raise InputError(f"{place}: the row names no centre. Fill it in, or remove the row.")
    found, first = np.unique(centres, return_index=True)
    check_site_count(len(found))
    rest = replace(table, data=tuple(c for c in table.data if c is not table.column(name)))

    def spelling(row: int) -> str:
        if column.codes is not None and column.codes[row] != NO_LABEL:
            return column.labels[column.codes[row]]
        assert column.numbers is not None
        return label_text(float(column.numbers[row]))

    return [
        rest.take(np.flatnonzero(centres == centre), spelling(row))
        for centre, row in zip(found, first, strict=True)
    ]


def read_sites(sources: Iterable[Source]) -> list[Table]:
    """Read one table per site, and give each site a name of its own."""
    sources = list(sources)
    check_site_count(len(sources))
    paths = [Path(s).expanduser() if isinstance(s, str | os.PathLike) else None for s in sources]
    seen: set[str] = set()
    for path in filter(None, paths):
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"{path} is given twice, so its patients would count twice.")
        seen.add(real)
    names = _site_names(paths)
    return [read_table(source, name) for source, name in zip(sources, names, strict=True)]


def read_data_dir(path: str | Path) -> list[Table]:
    """Read a folder's `client_<id>.npy` files in the order of their numbers."""
    files = sorted(
        (int(match[1]), file)
        for file in Path(path).expanduser().glob("client_*.npy")
        if (match := _CLIENT_FILE.fullmatch(file.name))
    )
    if not files:
        raise InputError(f"{path} is not a folder with files named client_0.npy, client_1.npy, ...")
    return read_sites(file for _, file in files)


def _site_names(paths: list[Path | None]) -> list[str]:
    """Name sites by file stem; where stems collide add the folder, and then a number."""
    stems = Counter(name_key(table_name(path)) for path in paths if path)
    names: dict[str, str] = {}
    for position, path in enumerate(paths, start=1):
        name = table_name(path) if path else f"site-{position}"
        if path and stems[name_key(name)] > 1:
            name = f"{path.absolute().parent.name}-{name}"
        while name_key(name) in names:
            name = f"{name}-{position}"
        names[name_key(name)] = name
    return list(names.values())

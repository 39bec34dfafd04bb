"""Reading a true graph, given as a matrix or as a list of edges."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from feddag.errors import InputError
from feddag.folders import read_text
from feddag.graph.dag import find_cycle
from feddag.graph.lookup import VariableIndex
from feddag.names import name_key

_EDGE_HEADERS = (("cause", "effect"), ("from", "to"), ("source", "target"), ("parent", "child"))
_FLAGS = {"true": "1", "false": "0"}


@dataclass(frozen=True, eq=False)
class _Labelled:
    causes: list[str]
    effects: list[str]
    matrix: np.ndarray


def read_truth(
    path: Path | str, variables: Sequence[str], columns: Sequence[str] = ()
) -> np.ndarray:
    """Return the true graph as a bool matrix in the order of `variables`.

    The file may also speak of the other `columns`, which the run leaves out. A matrix without
    labels is in the order of either list.
    """
    path, columns = Path(path), columns or variables
    found = _read_array(path) if path.suffix.lower() == ".npy" else _read_table(path, columns)
    if isinstance(found, np.ndarray):
        spanned = variables if found.shape[:1] == (len(variables),) else columns
        truth = _from_matrix(found, spanned, str(path))
    elif isinstance(found, _Labelled):
        named = VariableIndex([*variables, *found.causes, *found.effects])
        spanned = [name for name in columns if name in named]
        truth = _from_labelled(found, spanned, str(path))
    else:
        spanned, truth = columns, truth_from_edges(found, columns, str(path))
    return among(truth, spanned, variables)


def read_pairs(path: Path) -> list[list[str]]:
    """Return the rows of a list of edges, whose names are yet to be looked up."""
    pairs = _edge_list(_read_rows(path))
    for pair in (pair for pair in pairs if len(pair) != 2):
        raise InputError(f"{path}: {pair!r} is not a pair [cause, effect].")
    return pairs


def among(truth: np.ndarray, columns: Sequence[str], variables: Sequence[str]) -> np.ndarray:
    """Return the part of a graph over `columns` that joins `variables`."""
    index = VariableIndex(columns)
    kept = [index.position(name, "The true graph") for name in variables]
    return truth[np.ix_(kept, kept)]


def _read_table(path: Path, columns: Sequence[str]) -> np.ndarray | _Labelled | list[list[str]]:
    """Return a bare matrix, a labelled one, or pairs of names."""
    rows, index = _read_rows(path), VariableIndex(columns)
    if (numbers := _numbers(rows)) is not None and len(rows) == len(rows[0]):
        return numbers
    if labelled := _labelled_matrix(rows):
        # pandas numbers the rows and columns of a matrix that has no names.
        counted = [str(position) for position in range(len(labelled.matrix))]
        bare = labelled.causes == labelled.effects == counted and "0" not in index
        return labelled.matrix if bare else labelled
    return numbers if numbers is not None and rows[0][0] not in index else _edge_list(rows)


def truth_from_edges(
    pairs: Iterable[Sequence[str]], variables: Sequence[str], where: str = "The true graph"
) -> np.ndarray:
    """Return the bool matrix of `[cause, effect]` pairs of names."""
    index = VariableIndex(variables)
    truth = np.zeros((len(variables), len(variables)), dtype=bool)
    for pair in pairs:
        truth[index.edge(pair, where)] = True
    return _from_matrix(truth, variables, where)


def _from_matrix(matrix: np.ndarray, variables: Sequence[str], where: str) -> np.ndarray:
    size = len(variables)
    if matrix.shape != (size, size):
        raise InputError(
            f"{where}: the matrix has shape {matrix.shape}, but the data has {size} variables."
        )
    for row, column in np.argwhere(~np.isfinite(matrix)).tolist():
        raise InputError(f"{where}: row {row + 1}, column {column + 1} is not a finite number.")
    if cycle := find_cycle(matrix):
        raise InputError(
            f"{where}: a true graph must be a DAG, but this one has the cycle "
            f"{VariableIndex(variables).path(cycle)}."
        )
    return matrix != 0


def _from_labelled(table: _Labelled, variables: Sequence[str], where: str) -> np.ndarray:
    index, sides = VariableIndex(variables), (table.causes, table.effects)
    positions = [[index.position(name, where) for name in names] for names in sides]
    for side, found in zip(("row", "column"), positions, strict=True):
        for node, count in enumerate(np.bincount(found, minlength=len(variables))):
            if count != 1:
                raise InputError(f"{where}: {variables[node]!r} has {count} {side}s, not one.")
    ordered = np.empty_like(table.matrix)
    ordered[np.ix_(*positions)] = table.matrix
    return _from_matrix(ordered, variables, where)


def _read_array(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False).astype(float)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a .npy file of numbers.") from error


def _read_rows(path: Path) -> list[list[str]]:
    text = read_text(path).strip("\n")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    try:
        separator = csv.Sniffer().sniff(text.partition("\n")[0], ",;\t| ").delimiter
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path} is neither a matrix nor a list of cause,effect pairs.") from error
    rows = [[cell.strip() for cell in row if cell or separator != " "] for row in rows]
    if not (filled := [row for row in rows if any(row)]):
        raise InputError(f"{path} is empty.")
    return filled


def _numbers(rows: list[list[str]]) -> np.ndarray | None:
    """Return the rows as a matrix, unless they are ragged or hold text."""
    try:
        return np.array([[float(_FLAGS.get(cell.lower(), cell)) for cell in row] for row in rows])
    except ValueError:
        return None


def _labelled_matrix(rows: list[list[str]]) -> _Labelled | None:
    """Split a square table into row labels, column labels and numbers, if it is one."""
    header, *body = rows
    size = len(body)
    widths = {len(row) for row in body}
    if size < 2 or len(header) not in (size, size + 1) or widths not in ({size}, {size + 1}):
        return None
    cells = np.array([row[-size:] for row in body])
    unexamined = (cells == "").all(axis=0) & (cells == "").all(axis=1)  # as an export marks them
    cells[unexamined] = cells[:, unexamined] = "0"
    matrix = _numbers(cells.tolist())
    if matrix is None:
        return None
    effects = header[-size:]
    return _Labelled([row[0] for row in body] if widths == {size + 1} else effects, effects, matrix)


def _edge_list(rows: list[list[str]]) -> list[list[str]]:
    """Only a known header is skipped: any other first row might be a misspelt edge."""
    header = [name_key(cell) for cell in rows[0]]
    for names in _EDGE_HEADERS:
        if set(names) <= set(header):
            columns = [header.index(name) for name in names]
            return [[row[column] for column in columns if column < len(row)] for row in rows[1:]]
    return rows

"""Compiled count tables and their scores. A table runs over parent levels, the child's fastest."""

import math

import numpy as np

from feddag.kernels import entry
from feddag.models.priors import TABLE_PRIOR_ROWS

FIGURES = ("evidence", "likelihood", "parameters")


@entry
def count(
    codes: np.ndarray,
    levels: np.ndarray,
    children: np.ndarray,
    families: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Add each row to each family's table, unless it lacks a member. `cells` is spare room.

    A missing cell has a code so negative that its row's cell index stays below zero.
    """
    for index in range(len(children)):
        own, stride = codes[children[index]], levels[children[index]]
        for row in range(len(cells)):
            cells[row] = own[row]
        for slot in range(1, families[index, 0] + 1):
            parent = codes[families[index, slot]]
            for row in range(len(cells)):
                cells[row] += stride * parent[row]
            stride *= levels[families[index, slot]]
        table = tables[starts[index] : starts[index + 1]]
        for cell in cells:
            if cell >= 0:
                table[cell] += 1


@entry
def score_tables(
    tables: np.ndarray, starts: np.ndarray, levels: np.ndarray, margin: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out[figure, table]`, each against the child alone on the same rows.

    The `FIGURES` are -2 log BDeu, -2 log of the best likelihood, and the free parameters that the
    rows reach. `margin` is spare room for the child's own counts.
    """
    for index in range(len(levels)):
        table, width = tables[starts[index] : starts[index + 1]], levels[index]
        for level in range(width):
            margin[level] = 0
        for cell in range(len(table)):
            margin[cell % width] += table[cell]
        evidence = likelihood = parameters = 0.0
        for sign, counts in ((2.0, margin[:width]), (-2.0, table)):
            prior = TABLE_PRIOR_ROWS / len(counts)
            empty_cell, empty_line = math.lgamma(prior), math.lgamma(prior * width)
            for first in range(0, len(counts), width):
                rows = 0
                for seen in counts[first : first + width]:
                    if seen:
                        rows += seen
                        evidence += sign * (math.lgamma(prior + seen) - empty_cell)
                        likelihood += sign * seen * math.log(seen)
                if rows:
                    evidence += sign * (empty_line - math.lgamma(prior * width + rows))
                    likelihood -= sign * rows * math.log(rows)
                    parameters -= sign / 2 * (width - 1)
        out[0, index], out[1, index], out[2, index] = evidence, likelihood, parameters

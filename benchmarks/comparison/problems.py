"""One draw of a case, as sites for FedDAG and as pooled rows for everyone else."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.comparison.cases import Case
from feddag.graph.truth import read_truth
from feddag.lab.datasets import generate
from feddag.lab.mechanisms import standardised
from feddag.spec.run import parse_spec


@dataclass(frozen=True, eq=False)
class Problem:
    frames: list[pd.DataFrame]
    keys: dict[str, Any]
    """FedDAG's keys: the levels of discrete columns, and never the truth."""
    variables: list[str]
    truth: np.ndarray
    cells: np.ndarray
    """The pooled rows, with levels as their numbers and gaps as NaN."""
    discrete: np.ndarray
    raw: bool

    def filled(self) -> np.ndarray:
        """The pooled rows with each gap at its column's median, which no peer does for itself."""
        gaps = np.isnan(self.cells)
        if not gaps.any():
            return self.cells
        return np.where(gaps, np.nanquantile(self.cells, 0.5, axis=0, method="lower"), self.cells)

    def scaled(self) -> np.ndarray:
        """Centred rows for peers that heed units: raw ones help them, and random ones harm them."""
        rows = self.filled()
        return rows - rows.mean(axis=0) if self.raw else standardised(rows)

    def logged(self) -> "Problem":
        return replace(self, cells=np.log(self.cells))


def load(case: Case, seed: int, data_folder: Path) -> Problem:
    return _sachs(data_folder / "sachs") if case.real else _generated(case, seed)


def _generated(case: Case, seed: int) -> Problem:
    seeds = {"data_seed": seed} | ({} if case.network else {"graph_seed": seed})
    data = generate(parse_spec({**case.data, **seeds}))
    if case.log_normal:
        spread = np.concatenate(data.sites).std(axis=0)
        data = replace(data, sites=[np.exp(rows / spread) for rows in data.sites])
    columns = data.declare(parse_spec({})).given().get("columns", {})
    return Problem(
        data.frames(),
        {**case.keys, "columns": columns},
        data.variables,
        data.truth,
        np.concatenate(data.sites),
        np.array([bool(levels) for levels in data.levels]),
        case.raw,
    )


def _sachs(folder: Path) -> Problem:
    frames = [pd.read_csv(file) for file in sorted(folder.glob("*.csv"))]
    pooled = pd.concat(frames)
    variables = list(pooled)
    truth = read_truth(folder / "truth" / "edges.csv", variables) != 0
    return Problem(
        frames, {}, variables, truth, pooled.to_numpy(), np.zeros(len(truth), bool), False
    )

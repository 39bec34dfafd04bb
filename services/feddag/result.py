"""What a run gives, and its files."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from feddag.errors import InputError
from feddag.findings import Edge, Findings, Pair, Summary
from feddag.report.answers import graph_answer
from feddag.results.checks import Checks
from feddag.results.description import Description
from feddag.results.effects import Effects
from feddag.results.folder import (
    FILES,
    analysis_in,
    csv_bytes,
    read_rounds,
    rounds_csv,
    write_folder,
)
from feddag.results.tabular import TableResult

__all__ = ["Edge", "Result", "Summary", "npy_bytes"]

TABLE_RESULTS: dict[str, type[TableResult[Any]]] = {
    "describe": Description,
    "effect": Effects,
    "check": Checks,
}
RESAMPLED_FIELDS = ("stability", "sites", "direction_stability")


class Result(Findings):
    """A graph, which can be saved, loaded and handed on."""

    def to_bnlearn(self) -> dict[str, Any]:
        """Return the graph as a bnlearn model, for parameter learning and inference."""
        from feddag.graph.handover import to_bnlearn

        return to_bnlearn(self)

    def answer(self) -> list[str]:
        """What was found and how surely, in plain sentences. The report opens with them."""
        return list(graph_answer(self.summary))

    def files(self) -> dict[str, bytes]:
        """Return the result folder's files by name."""
        from feddag.report.page import render_report

        files = {
            "report.html": render_report(self).encode(),
            "W_final.npy": npy_bytes(self.weights),
            "edges.csv": self._edges_csv(),
            "rounds.csv": rounds_csv(self.rounds),
        }
        if self.summary.fit:  # Release 0.2.0 weighed no pairs.
            files["pairs.csv"] = csv_bytes(Pair._fields, self.pairs)
        if self.raw_weights is not None:
            files["W_raw.npy"] = npy_bytes(self.raw_weights)
        absent = set() if self.metrics else {"metrics"}
        files["result.json"] = self.summary.model_dump_json(indent=1, exclude=absent).encode()
        return files

    def save(self, folder: str | Path) -> Path:
        """Write the result folder, in place of an earlier result that is there."""
        return write_folder(Path(folder), self.files())

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Any:
        """Return a `Result` for a graph, and else the result of the analysis that wrote them."""
        if (analysis := analysis_in(files["result.json"])) in TABLE_RESULTS:
            return TABLE_RESULTS[analysis].from_files(files)
        summary = Summary.model_validate_json(files["result.json"])
        rounds = read_rounds(files["rounds.csv"])
        raw = np.load(io.BytesIO(files["W_raw.npy"])) if "W_raw.npy" in files else None
        return cls(summary, np.load(io.BytesIO(files["W_final.npy"])), rounds, raw)

    @classmethod
    def load(cls, folder: str | Path) -> Any:
        """Read the result folder of any analysis, as that analysis returned it."""
        present = (Path(folder, name) for name in FILES)
        try:
            return cls.from_files({p.name: p.read_bytes() for p in present if p.is_file()})
        except KeyError as error:
            raise InputError(f"{folder} is not a result folder: it has no {error}") from None
        except (OSError, EOFError, ValidationError, ValueError) as error:
            raise InputError(f"{folder} cannot be read as a result: {error}") from None

    def _edges_csv(self) -> bytes:
        absent = () if self.summary.spec.get("stability") else RESAMPLED_FIELDS
        header = [name for name in Edge._fields if name not in absent]
        return csv_bytes(header, ([getattr(edge, name) for name in header] for edge in self.edges))


AnyResult = Result | TableResult[Any]


def as_graph(result: AnyResult) -> Result:
    """Refuse the result of an analysis that gives no graph."""
    if not isinstance(result, Result):
        raise InputError(f"a result of {result.summary.analysis!r} holds no graph")
    return result


def npy_bytes(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array.astype(np.float64))
    return buffer.getvalue()

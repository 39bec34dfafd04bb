"""What a run gives, and its files."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from feddag.errors import InputError
from feddag.federation.rounds import Round
from feddag.findings import FORMAT_VERSION, Edge, Findings, Participant, Summary
from feddag.folders import publish
from feddag.names import spreadsheet_text

__all__ = ["FILES", "Edge", "Participant", "Result", "Summary", "npy_bytes", "rounds_csv"]

FILES = ("W_final.npy", "W_raw.npy", "edges.csv", "rounds.csv", "report.html", "result.json")
RESAMPLED_FIELDS = ("stability", "sites", "direction_stability")


class Result(Findings):
    """A run's findings, which can be saved, loaded and handed on."""

    def to_bnlearn(self) -> dict[str, Any]:
        """Return the graph as a bnlearn model, for parameter learning and inference."""
        from feddag.graph.handover import to_bnlearn

        return to_bnlearn(self)

    def files(self) -> dict[str, bytes]:
        """Return the result folder's files by name."""
        from feddag.report.page import render_report

        files = {
            "report.html": render_report(self).encode(),
            "W_final.npy": npy_bytes(self.weights),
            "edges.csv": self._edges_csv(),
            "rounds.csv": rounds_csv(self.rounds),
        }
        if self.raw_weights is not None:
            files["W_raw.npy"] = npy_bytes(self.raw_weights)
        absent = set() if self.metrics else {"metrics"}
        files["result.json"] = self.summary.model_dump_json(indent=1, exclude=absent).encode()
        return files

    def save(self, folder: str | Path) -> Path:
        """Write the result folder, in place of an earlier result that is there."""
        from feddag.report.files import discard_figures

        saved = publish(Path(folder), self.files(), FILES)
        discard_figures(saved)
        return saved

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Result":
        summary = Summary.model_validate_json(files["result.json"])
        if summary.format_version > FORMAT_VERSION:
            raise InputError(f"result format {summary.format_version} needs a newer feddag")
        rows = csv.DictReader(io.StringIO(files["rounds.csv"].decode()))
        rounds = (Round.model_validate({k: v for k, v in row.items() if v}) for row in rows)
        raw = np.load(io.BytesIO(files["W_raw.npy"])) if "W_raw.npy" in files else None
        return cls(summary, np.load(io.BytesIO(files["W_final.npy"])), tuple(rounds), raw)

    @classmethod
    def load(cls, folder: str | Path) -> "Result":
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
        return _csv(header, ([getattr(edge, name) for name in header] for edge in self.edges))


def npy_bytes(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array.astype(np.float64))
    return buffer.getvalue()


def rounds_csv(rounds: Iterable[Round]) -> bytes:
    return _csv(list(Round.model_fields), (list(row.model_dump().values()) for row in rounds))


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    def cell(value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        return spreadsheet_text(value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text).writerows([header, *([cell(value) for value in row] for row in rows)])
    return text.getvalue().encode()

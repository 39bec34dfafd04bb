"""What a folder of experiments has run: results.json, and results.csv as a view of it."""

from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from feddag.errors import InputError
from feddag.folders import check_destination, replace_file
from feddag.graph.metrics import Metrics
from feddag.workbench.grids import csv_bytes

FORMAT_VERSION = 1
FILES = ("results.csv", "results.json")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    run: str
    """Names the run and its folder: the experiment's id, the seed and a fingerprint."""
    exp_id: int
    status: Literal["ok", "failed"]
    given: dict[str, Any]
    resolved: dict[str, Any] = {}
    metrics: Metrics | None = None
    seconds: float = 0.0
    rounds: int | None = None
    stop_reason: str | None = None
    error: str = ""

    def supersedes(self, earlier: "Record") -> bool:
        """Whether this repeats a run on data that has changed, or mends one that failed."""
        same_row = (self.exp_id, self.given.get("seed")) == (
            earlier.exp_id,
            earlier.given.get("seed"),
        )
        return same_row and (self.given == earlier.given or earlier.status == "failed")


class Contents(BaseModel):
    format_version: int = FORMAT_VERSION
    records: list[Record] = []


class BatchRecord:
    """Any number of processes may read and add at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        (self.folder / "runs" / ".locks").mkdir(parents=True, exist_ok=True)
        with self.lock("results"):
            check_destination(self.folder, FILES)
            self._write(self.records())

    def lock(self, name: str) -> FileLock:
        return FileLock(self.folder / "runs" / ".locks" / name)

    def run_folder(self, run: str) -> Path:
        return self.folder / "runs" / run

    def records(self) -> dict[str, Record]:
        path = self.folder / FILES[-1]
        try:
            contents = Contents.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValidationError):
            raise InputError(f"{path} is damaged, or not from this release of feddag") from None
        if contents.format_version > FORMAT_VERSION:
            raise InputError(f"{path} has format {contents.format_version}: use a newer feddag")
        return {record.run: record for record in contents.records}

    def finished(self) -> dict[str, Record]:
        """Return the runs that succeeded, and whose result is still there."""
        return {
            run: record
            for run, record in self.records().items()
            if record.status == "ok" and (self.run_folder(run) / "result.json").is_file()
        }

    def add(self, record: Record) -> None:
        with self.lock("results"):
            kept = {run: old for run, old in self.records().items() if not record.supersedes(old)}
            self._write(kept | {record.run: record})

    def row(self, record: Record) -> dict[str, Any]:
        """Return a line of results.csv."""
        keys = record.given | record.resolved
        metrics = record.metrics.model_dump() if record.metrics else {}
        folder = self.run_folder(record.run)
        return {
            "exp_id": record.exp_id,
            "name": keys.get("name"),
            "strategy": keys.get("strategy", "search"),
            "status": record.status,
            **{name: metrics.get(name) for name in Metrics.model_fields},
            "seconds": round(record.seconds, 3),
            "rounds": record.rounds,
            "stop_reason": record.stop_reason,
            "result_dir": str(folder) if record.status == "ok" else None,
            "error": record.error,
        } | {name: value for name, value in keys.items() if value not in ([], {})}

    def _write(self, records: dict[str, Record]) -> None:
        ordered = sorted(records.values(), key=lambda r: (r.exp_id, r.given.get("seed", 0)))
        contents = Contents(records=ordered).model_dump_json().encode()
        # The record goes first, so that a kill between the two cannot leave a CSV without one.
        replace_file(self.folder / "results.json", contents)
        replace_file(self.folder / "results.csv", csv_bytes(map(self.row, ordered)))

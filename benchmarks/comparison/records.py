"""The measurements on disk: a CSV for each method, so that two commands can share a folder."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict


class Scores(BaseModel):
    model_config = ConfigDict(frozen=True)

    shd: int | None = None
    class_shd: int | None = None
    f1: float | None = None
    skeleton_f1: float | None = None
    false_adjacency_rate: float | None = None
    left_open: int | None = None
    """True edges whose direction the Gaussian class leaves open."""
    oriented: int | None = None
    """Those of them that the method found, and whose direction it vouches for."""
    rightly: int | None = None
    arrows: int | None = None
    """All edges whose direction the method vouches for."""
    backward: int | None = None
    """Those of them that are a true edge reversed."""


class Record(Scores):
    """One fit at one threshold; or, with a `failure`, a fit that gave no graph."""

    case: str
    seed: int
    setting: str
    threshold: float | None = None
    failure: str | None = None
    wall: float | None = None
    cpu: float | None = None
    rounds: int | None = None


def read(file: Path) -> list[Record]:
    if not file.exists():
        return []
    rows = csv.DictReader(io.StringIO(file.read_text()))
    return [Record.model_validate({k: v for k, v in row.items() if v}) for row in rows]


def append(file: Path, records: Iterable[Record]) -> None:
    with file.open("a", newline="") as stream:
        writer = csv.DictWriter(stream, list(Record.model_fields))
        if not stream.tell():
            writer.writeheader()
        writer.writerows(record.model_dump() for record in records)


def replace(file: Path, records: Iterable[Record]) -> None:
    draft = file.with_suffix(".new")
    draft.unlink(missing_ok=True)
    append(draft, records)
    draft.replace(file)


@dataclass(frozen=True)
class Figures:
    """One setting of one method, with a record for each seed."""

    records: Sequence[Record]
    metric: str

    @property
    def seeds(self) -> set[int]:
        return {record.seed for record in self.records}

    @property
    def error(self) -> float:
        return self.mean(self.metric)

    def total(self, name: str) -> float:
        return sum(getattr(record, name) for record in self.records)

    def mean(self, name: str) -> float:
        return self.total(name) / len(self.records)

    def on(self, seeds: set[int]) -> "Figures":
        return Figures([record for record in self.records if record.seed in seeds], self.metric)

"""The result of an analysis that gives a table, as all but `discover` do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel

from feddag.analyses.output import Output
from feddag.federation.rounds import Round
from feddag.findings import RunSummary
from feddag.results.folder import csv_bytes, read_rounds, rounds_csv, write_folder

if TYPE_CHECKING:
    from feddag.report.plots import Plot

OutputT = TypeVar("OutputT", bound=Output)


class TableSummary(RunSummary, Generic[OutputT]):
    """The content of result.json."""

    output: OutputT


@dataclass(frozen=True, eq=False)
class TableResult(Generic[OutputT]):
    """A subclass names its output and its template, and gives its tables and its words."""

    output_type: ClassVar[type[Output]]
    template: ClassVar[str]
    """Extends `analysis.html`, and sees this object as `result`."""

    summary: TableSummary[OutputT]
    rounds: tuple[Round, ...]

    def tables(self) -> dict[str, bytes]:
        """The analysis's own files, by the names that `OWN_FILES` lists."""
        raise NotImplementedError

    def lines(self) -> Iterable[str]:
        """What a command prints."""
        raise NotImplementedError

    def answer(self) -> list[str]:
        """What was found and how surely, in plain sentences. The report opens with them."""
        raise NotImplementedError

    def methods(self) -> str:
        """The report's methods paragraph."""
        raise NotImplementedError

    def plots(self) -> Mapping[str, "Plot"]:
        """The figures that `feddag report` writes as files, by names that `PLOTS` lists."""
        return {}

    @property
    def output(self) -> OutputT:
        return self.summary.output

    def report(self) -> str:
        """Return report.html."""
        from feddag.report.page import render_page

        return render_page(
            self.template,
            self.summary,
            self.rounds,
            self.methods(),
            answer=self.answer(),
            result=self,
        )

    def files(self) -> dict[str, bytes]:
        """Return the result folder's files by name."""
        return self.tables() | {
            "report.html": self.report().encode(),
            "rounds.csv": rounds_csv(self.rounds),
            "result.json": self.summary.model_dump_json(indent=1).encode(),
        }

    def save(self, folder: str | Path) -> Path:
        """Write the result folder, in place of an earlier result that is there."""
        return write_folder(Path(folder), self.files())

    @classmethod
    def of(cls, common: RunSummary, output: OutputT, rounds: Iterable[Round]) -> Self:
        return cls(cls._summary_type()(**dict(common), output=output), tuple(rounds))

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        summary = cls._summary_type().model_validate_json(files["result.json"])
        return cls(summary, read_rounds(files["rounds.csv"]))

    @classmethod
    def _summary_type(cls) -> Any:
        return TableSummary.__class_getitem__(cls.output_type)


def rows_csv(kind: type[BaseModel], rows: Iterable[BaseModel]) -> bytes:
    """A CSV with a column for each field of `kind`."""
    header = list(kind.model_fields)
    return csv_bytes(header, ([getattr(row, name) for name in header] for row in rows))

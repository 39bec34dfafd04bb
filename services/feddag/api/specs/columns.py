"""The consortium's columns, as the most fitting run of `describe` found them."""

import tomllib
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select

from feddag.analyses.describe.output import ALL, Described
from feddag.api.database import Database
from feddag.api.runs.reading import read_files
from feddag.api.schemas import Status
from feddag.api.specs.files import portable
from feddag.api.tables import RunRow
from feddag.cohort.differences import Difference
from feddag.cohort.levels import OTHER
from feddag.results.tabular import TableSummary
from feddag.spec.cohort import CohortKeys

MOST_CANDIDATES = 50  # of the latest runs of `describe`


class KnownColumn(BaseModel):
    name: str
    kind: str | None
    sites: tuple[str, ...] = Field(description="Those that hold it.")
    left_out: str | None = Field(description="Why it could not be described.")
    levels: tuple[str, ...] = Field((), description="Those that enough patients have to be named.")
    missing: float | None = Field(None, description="The share of rows without a value.")
    median: float | None = None
    q1: float | None = None
    q3: float | None = None


class Correction(BaseModel):
    finding: str
    lines: tuple[str, ...] = Field(description="TOML that would mend it, if it is a mistake.")
    keys: dict[str, Any] = Field(description="The same as keys.")


class KnownColumns(BaseModel):
    run_id: str | None = Field(None, description="Null if no `describe` has succeeded.")
    finished_at: datetime | None = None
    as_stored: bool = Field(True, description="False if that run chose or recoded anything.")
    sites: tuple[str, ...] = ()
    columns: tuple[KnownColumn, ...] = ()
    proposals: tuple[Correction, ...] = ()


def known_columns(database: Database, sites: Collection[str]) -> KnownColumns:
    """Prefer a run that asked all these sites, then one that changed nothing, then the latest."""
    latest = (
        select(RunRow.id, RunRow.finished_at, RunRow.request)
        .where(RunRow.strategy == "describe", RunRow.status == Status.SUCCEEDED)
        .order_by(RunRow.number.desc())
        .limit(MOST_CANDIDATES)
    )
    best = KnownColumns()
    for run in sorted(database.rows(latest), key=lambda run: not _is_as_stored(run.request)):
        stored = read_files(database, run.id, "result.json")["result.json"]
        summary = TableSummary[Described].model_validate_json(stored)
        asked = tuple(site.name for site in summary.sites)
        if (covers := set(sites) <= set(asked)) or best.run_id is None:
            best = KnownColumns(
                run_id=run.id,
                finished_at=run.finished_at,
                as_stored=_is_as_stored(run.request),
                sites=asked,
                columns=tuple(_columns(summary)),
                proposals=tuple(map(_proposal, summary.output.differences)),
            )
        if covers:
            break
    return best


def _proposal(difference: Difference) -> Correction:
    keys = portable(tomllib.loads("\n".join(difference.lines)))
    return Correction(finding=difference.sentence, lines=difference.lines, keys=keys)


def _is_as_stored(keys: Mapping[str, Any]) -> bool:
    return not any(keys.get(name) for name in CohortKeys.model_fields)


def _columns(summary: TableSummary[Described]) -> Iterator[KnownColumn]:
    # No cell holds the level that stands for the rare ones, so no key may name it.
    levels = {each.name: tuple(x for x in each.levels if x != OTHER) for each in summary.columns}
    figures = {
        row.variable: row.model_dump(include={"missing", "median", "q1", "q3"})
        for row in summary.output.table
        if row.group == ALL
    }
    for facts in summary.output.columns:
        own = figures.get(facts.name, {})
        yield KnownColumn(**facts.model_dump(), levels=levels.get(facts.name, ()), **own)

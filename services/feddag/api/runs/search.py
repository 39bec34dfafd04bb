"""Narrowing the list of runs."""

from typing import Annotated, get_args

from fastapi import Depends, Query
from sqlalchemy import ColumnElement, or_

from feddag.api.access.callers import Viewer
from feddag.api.schemas import Status
from feddag.api.tables import RunRow
from feddag.names import name_key
from feddag.spec.keys import AnalysisName, Strategy

LONGEST_SEARCH = 200


async def _conditions(
    caller: Viewer,
    status: Status | None = None,
    analysis: AnalysisName | None = None,
    mine: Annotated[bool, Query(description="Only the runs that this token submitted.")] = False,
    search: Annotated[
        str,
        Query(
            max_length=LONGEST_SEARCH,
            pattern=r"^[^\x00]*$",
            description="Each word is in the name, owner or strategy, or begins the id.",
        ),
    ] = "",
) -> list[ColumnElement[bool]]:
    found = [
        or_(RunRow.words.contains(w, autoescape=True), RunRow.id.startswith(w, autoescape=True))
        for w in name_key(search).split()
    ]
    if status:
        found.append(RunRow.status == status)
    if analysis:
        names = get_args(Strategy) if analysis == "discover" else [analysis]
        found.append(RunRow.strategy.in_(names))
    if mine:
        found.append(RunRow.owner_id == caller.id)
    return found


Search = Annotated[list[ColumnElement[bool]], Depends(_conditions)]

"""Lists come in pages, found by a cursor so that no page costs more than the first."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.orm import InstrumentedAttribute

from feddag.api.database import Database

MOST_ITEMS = 1000
PAST_ALL = 2**31 - 1
Item = TypeVar("Item", bound=BaseModel)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the next page; null on the last.")


@dataclass(frozen=True)
class Window:
    cursor: int | None
    limit: int


async def _window(
    cursor: Annotated[
        str | None, Query(pattern="^[0-9]{1,9}$", description="`next` of the page before.")
    ] = None,
    limit: Annotated[int, Query(ge=1, description=f"At most {MOST_ITEMS} are returned.")] = 100,
) -> Window:
    return Window(None if cursor is None else int(cursor), min(limit, MOST_ITEMS))


Paging = Annotated[Window, Depends(_window)]


class Listing(Generic[Item]):
    """The query for pages of `item`, whose fields are columns of `order`'s table or `computed`."""

    def __init__(
        self,
        item: type[Item],
        order: InstrumentedAttribute[int],
        *conditions: ColumnElement[bool],
        newest_first: bool = False,
        **computed: Any,
    ) -> None:
        self._names = list(item.model_fields)
        self._page = Page[item]  # type: ignore[valid-type]
        self._start = PAST_ALL if newest_first else 0
        columns = [computed[n] if n in computed else getattr(order.class_, n) for n in self._names]
        cursor = bindparam("cursor", type_=order.type)
        self._query = (
            select(*columns, order.label("place"))
            .where(*conditions, order < cursor if newest_first else order > cursor)
            .order_by(order.desc() if newest_first else order)
            .limit(bindparam("most"))
        )

    def read(
        self, database: Database, window: Window, *only: ColumnElement[bool], **parameters: Any
    ) -> Page[Item]:
        query = self._query.where(*only) if only else self._query
        cursor = self._start if window.cursor is None else window.cursor
        found = database.rows(query, cursor=cursor, most=window.limit + 1, **parameters)
        shown = found[: window.limit]
        return self._page(
            items=[dict(zip(self._names, row, strict=False)) for row in shown],
            next=str(shown[-1].place) if len(found) > len(shown) else None,
        )


def as_json(model: BaseModel) -> Response:
    """For busy routes: FastAPI would validate a returned model again, on another thread."""
    return Response(model.model_dump_json(), media_type="application/json")

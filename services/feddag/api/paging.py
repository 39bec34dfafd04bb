"""Lists come in pages, found by a cursor so that no page costs more than the first."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import InstrumentedAttribute, Session

MOST_ITEMS = 1000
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


def read_page(
    session: Session,
    item: type[Item],
    order: InstrumentedAttribute[int],
    window: Window,
    *conditions: ColumnElement[bool],
    newest_first: bool = False,
    **computed: Any,
) -> Page[Item]:
    """Read `item`'s fields from the table of `order`, or else from `computed` expressions."""
    names = list(item.model_fields)
    columns = [computed[n] if n in computed else getattr(order.class_, n) for n in names]
    query = select(*columns, order.label("place")).where(*conditions).limit(window.limit + 1)
    if window.cursor is not None:
        query = query.where(order < window.cursor if newest_first else order > window.cursor)
    rows = session.connection().execute(query.order_by(order.desc() if newest_first else order))
    found = rows.all()
    shown = found[: window.limit]
    return Page[item](  # type: ignore[valid-type]
        items=[dict(zip(names, row, strict=False)) for row in shown],
        next=str(shown[-1].place) if len(found) > len(shown) else None,
    )

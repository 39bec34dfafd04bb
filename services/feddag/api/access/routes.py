"""`/tokens`, `/audit` and `/me`."""

from typing import Literal

from fastapi import APIRouter

from feddag.api.access import store
from feddag.api.access.callers import Admin, Viewer
from feddag.api.access.store import AuditEntry, Caller, Identity, IssuedToken, Token
from feddag.api.paging import Page, Paging
from feddag.api.plane import Id, Plane
from feddag.api.problems import documented

router = APIRouter(prefix="/v1", tags=["access"])


@router.get("/me")
def show_caller(caller: Viewer) -> Identity:
    """The id, name and role of the token in use."""
    return caller


@router.get("/tokens")
def list_tokens(_: Admin, plane: Plane, window: Paging) -> Page[Token]:
    return store.TOKENS.read(plane.database, window)


@router.post("/tokens", status_code=201, responses=documented(409))
def create_token(caller: Admin, plane: Plane, holder: Caller) -> IssuedToken:
    return store.issue(plane.database, caller.name, holder)


@router.delete("/tokens/{token_id}", status_code=204, responses=documented(404, 409))
def revoke_token(caller: Admin, plane: Plane, token_id: Id) -> None:
    store.revoke(plane.database, caller.name, token_id)


@router.get("/audit")
def list_audit(
    _: Admin, plane: Plane, window: Paging, about: Literal["run", "site", "token"] | None = None
) -> Page[AuditEntry]:
    """Who did what, newest first."""
    return store.list_audit(plane.database, window, about)

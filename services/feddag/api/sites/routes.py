"""`/sites`."""

from fastapi import APIRouter

from feddag.api.access.callers import Admin, Viewer
from feddag.api.paging import Page, Paging
from feddag.api.plane import Id, Plane
from feddag.api.problems import documented
from feddag.api.schemas import NewSite, Site
from feddag.api.sites import store

router = APIRouter(prefix="/v1/sites", tags=["sites"])


@router.get("")
def list_sites(_: Viewer, plane: Plane, window: Paging) -> Page[Site]:
    """The registered sites, online or not."""
    return store.list_sites(plane.database, window)


@router.post("", status_code=201, responses=documented(409))
def register_site(caller: Admin, plane: Plane, site: NewSite) -> Site:
    """Let the holder of a key join. Repeating a registration changes nothing."""
    return store.register(plane, caller.name, site)


@router.delete("/{site_id}", status_code=204, responses=documented(404))
def revoke_site(caller: Admin, plane: Plane, site_id: Id) -> None:
    """Shut a site out. Its key can never be registered again."""
    store.revoke(plane, caller.name, site_id)

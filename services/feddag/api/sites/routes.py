"""`/sites`."""

from pathlib import Path

from fastapi import APIRouter, Response

from feddag.api.access.callers import Admin, Viewer
from feddag.api.paging import Page, Paging
from feddag.api.plane import ControlPlane, Id, Plane
from feddag.api.problems import Problem, documented
from feddag.api.schemas import Kit, NewSite, Site
from feddag.api.sites import store
from feddag.server import kit

TAR = "application/x-tar"

router = APIRouter(prefix="/v1/sites", tags=["sites"])


@router.get("")
def list_sites(_: Viewer, plane: Plane, window: Paging, revoked: bool = False) -> Page[Site]:
    """The registered sites, online or not. With `revoked`, also those that were shut out."""
    return store.list_sites(plane.database, window, revoked)


@router.get("/kit", responses=documented(409))
def describe_kit(_: Admin, plane: Plane) -> Kit:
    """What a hospital should confirm by a second channel before it trusts the kit."""
    address, ca_file = _kit_settings(plane)
    return Kit(address=kit.full_address(address), fingerprint=kit.fingerprint(ca_file))


@router.get(
    "/kit.tar", response_class=Response, responses={200: {"content": {TAR: {}}}, **documented(409)}
)
def download_kit(_: Admin, plane: Plane) -> Response:
    """What a hospital needs in order to join. It is the same for all, and holds no secret."""
    headers = {"Content-Disposition": 'attachment; filename="kit.tar"'}
    return Response(kit.archive(kit.make_kit(*_kit_settings(plane))), 200, headers, TAR)


def _kit_settings(plane: ControlPlane) -> tuple[str, Path]:
    if plane.settings.hub is None or plane.settings.ca_file is None:
        raise Problem(
            409,
            "the hub does not know how sites reach it: its operator must set FEDDAG_HUB to "
            "the gateway's HOST:PORT, and FEDDAG_CA_FILE",
        )
    return plane.settings.hub, plane.settings.ca_file


@router.post("", status_code=201, responses=documented(409))
def register_site(caller: Admin, plane: Plane, site: NewSite) -> Site:
    """Let the holder of a key join. Repeating a registration changes nothing."""
    return store.register(plane, caller.name, site)


@router.delete("/{site_id}", status_code=204, responses=documented(404))
def revoke_site(caller: Admin, plane: Plane, site_id: Id) -> None:
    """Shut a site out. Its key can never be registered again."""
    store.revoke(plane, caller.name, site_id)

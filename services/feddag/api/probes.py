"""`/healthz`, `/readyz` and `/metrics`."""

from fastapi import APIRouter, Request, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from feddag.api.access.callers import Bearer, is_secret, needs
from feddag.api.access.store import Role
from feddag.api.migration import check_schema
from feddag.api.plane import Plane
from feddag.api.problems import Problem, documented
from feddag.errors import RunError

LOOPBACK = ("127.0.0.1", "::1")

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz", responses=documented(503))
def readiness(plane: Plane) -> dict[str, str]:
    """The database answers, and has this release's schema."""
    try:
        check_schema(plane.database)
    except RunError as error:
        raise Problem(503, str(error)) from None
    return {"status": "ok"}


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **documented(401, 503)},
    openapi_extra={"security": [{}]},
)
def metrics(plane: Plane, token: Bearer, request: Request) -> Response:
    """Needs `FEDDAG_METRICS_TOKEN` or a user's token; without the former, not from loopback."""
    secret = plane.settings.metrics_token
    local = secret is None and request.client is not None and request.client.host in LOOPBACK
    if not local and not is_secret(token, secret):
        needs(Role.VIEWER)(plane, token)
    return Response(
        generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
